"""Exceptions and warnings."""

import contextlib
import errno
import pickle
import random
from pathlib import Path

import graphdef
import numpy
import pytest

DENSE = "testdata/freeze/dense"


def test_a_missing_file_is_pythons_own_error_too():
    with pytest.raises(FileNotFoundError) as raised:
        graphdef.load("missing.pb")
    assert isinstance(raised.value, graphdef.FileError)
    assert (raised.value.file, raised.value.errno) == ("missing.pb", errno.ENOENT)


def test_an_error_in_text_has_its_file_and_place_even_in_another_process():
    Path("bad.pbtxt").write_text('node {\n  nmae: "x"\n}')
    with pytest.raises(graphdef.ModelError) as raised:
        graphdef.load("bad.pbtxt")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.file, error.line, error.column) == ("bad.pbtxt", 2, 3)
    assert str(error).startswith("bad.pbtxt:2:3: ")
    assert "'name'" in error.hint


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (graphdef.NotFoundError, lambda model: model.weights["kernal"]),
        (graphdef.NotFoundError, lambda model: model.freeze(signature="classify")),
        (graphdef.NotFoundError, lambda model: model.edit(rename={"nothing": "x"})),
        (graphdef.NotFoundError, lambda model: model.nodes(function="nothing")),
        (graphdef.NotFoundError, lambda model: graphdef.load(DENSE, tags="train")),
        (graphdef.ArgumentError, lambda model: model.nodes(name="(")),
        (graphdef.ArgumentError, lambda model: model.nodes(main=True, everywhere=True)),
        (graphdef.ArgumentError, lambda model: model.freeze(inputs="features=f33")),
        (graphdef.ArgumentError, lambda model: model.edit(batch=0)),
        (graphdef.ArgumentError, lambda model: model.to_bytes("xml")),
        (graphdef.ArgumentError, lambda model: model.draw("graph.png")),
        (graphdef.ArgumentError, lambda model: graphdef.opt("module {}", "no-such-pass")),
        (graphdef.ArgumentError, lambda model: graphdef.tf_opt("module {}", ["-o", "out.mlir"])),
        (graphdef.RefusedError, lambda model: model.edit(set={"bias": numpy.zeros(5, "float32")})),
        (graphdef.ModelError, lambda model: graphdef.from_mlir("module {")),
        (graphdef.ModelError, lambda model: graphdef.tf_opt("module {")),
        (graphdef.FileError, lambda model: model.freeze().save("no/such/folder/frozen.pb")),
        (TypeError, lambda model: graphdef.load(3)),
        (TypeError, lambda model: model.freeze(signature=3)),
    ],
)
def test_each_fault_has_its_kind(kind, call):
    with pytest.raises(kind):
        call(graphdef.load(DENSE))


def test_a_warning_points_at_the_caller_and_comes_once():
    with pytest.warns(graphdef.ModelWarning, match=f"^{DENSE}: .*variable") as caught:
        graphdef.load(DENSE).to_graph_def().strip_default_attrs().to_bytes()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("ignore::graphdef.ModelWarning")
def test_damaged_input_is_an_exception_and_no_panic():
    whole, chance, loaded = Path("testdata/models/branches.pb").read_bytes(), random.Random(1), 0
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        with contextlib.suppress(graphdef.ModelError, graphdef.RefusedError):
            model = graphdef.load(damaged)
            loaded += 1
            model.check()
            graphdef.from_mlir(model.simplify().to_mlir())
    assert 0 < loaded < 40


def test_deep_nesting_is_refused_before_the_stack_ends():
    with pytest.raises(graphdef.ModelError, match="deep"):
        graphdef.from_mlir("module attributes {a = " + "[" * 100_000)
