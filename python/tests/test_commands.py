"""The module gives what the commands print."""

import json
from pathlib import Path

import graphdef
import pytest
from graphdef import results

DENSE = "testdata/freeze/dense"
CONVNET = "testdata/models/convnet-frozen.pb"
MODEL, TUNED, BROKEN = (f"testdata/inspect/{name}.pbtxt" for name in ("model", "tuned", "broken"))


def assert_same(result, printed, declared):
    assert result == printed
    assert result.keys() == declared.__annotations__.keys()


@pytest.mark.parametrize("path", [DENSE, CONVNET, "testdata/models/loops-v1-shapes.pb"])
def test_summary(path, command_json):
    assert_same(graphdef.load(path).summary(), command_json(f"inspect {path}"), results.Summary)


def test_check(command_json):
    report = graphdef.load(BROKEN).check()
    assert_same(report, command_json(f"check {BROKEN}", status=1), results.Check)
    assert report["findings"][0].keys() == results.Finding.__annotations__.keys()


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [("", {}), ("--op MatMul", {"op": "MatMul"}), ("--main", {"main": True}), ("--all", {"everywhere": True})],
)
def test_nodes(flags, arguments, command):
    printed = [json.loads(line) for line in command(f"graphdef nodes {DENSE} --json {flags}").splitlines()]
    assert graphdef.load(DENSE).nodes(**arguments) == printed
    assert printed[0].keys() == results.Node.__annotations__.keys()


def test_diff(command_json):
    report = graphdef.diff(MODEL, graphdef.load(TUNED))
    assert_same(report, command_json(f"diff {MODEL} {TUNED}", status=1), results.Diff)
    assert report["differences"][0].keys() == results.Difference.__annotations__.keys()


def test_tensor_and_weights(command, command_json):
    model = graphdef.load(DENSE)
    assert_same(model.tensor("kernel"), command_json(f"tensor {DENSE} kernel"), results.Tensor)
    assert_same(model.weights.summary(), command_json(f"weights {DENSE}"), results.WeightList)
    model.weights.save("ours.safetensors")
    assert Path("ours.safetensors").read_bytes() == command(f"graphdef weights {DENSE} -o - --format safetensors")


def test_freeze(command_json):
    frozen = graphdef.load(DENSE).freeze(simplify=True)
    assert_same(frozen.freeze_report, command_json(f"freeze {DENSE} --simplify -o frozen.pb"), results.FreezeReport)
    assert frozen.to_bytes() == Path("frozen.pb").read_bytes()


def test_edit(command):
    path = "testdata/edit/frozen_classifier.pbtxt"
    edited = graphdef.load(path).edit(batch=8, rename={"Softmax": "odds"}, half_weights=True, clear_devices=True)
    flags = "--batch 8 --rename Softmax=odds --half-weights --clear-devices"
    assert edited.to_bytes() == command(f"graphdef edit {path} {flags}")
    assert edited.edit_report.keys() == results.EditReport.__annotations__.keys()


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("", {}),
        ("--signature serving_default --infer-shapes", {"signature": "serving_default", "infer_shapes": True}),
        ("--freeze --simplify --functional", {"freeze": True, "simplify": True, "functional": True}),
        ("--saved-model signatures", {"saved_model": "signatures"}),
    ],
)
@pytest.mark.filterwarnings("ignore::graphdef.ModelWarning")
def test_to_mlir(flags, arguments, command):
    assert graphdef.load(DENSE).to_mlir(**arguments).encode() == command(f"graphdef import {DENSE} {flags}")


@pytest.mark.filterwarnings("ignore:.*names no outputs")
def test_opt_and_from_mlir(command):
    model, passes = graphdef.load(CONVNET), ["tf-executor-island-coarsening"]
    text = graphdef.opt(model.to_mlir(), passes)
    assert text == graphdef.opt(model, passes) == command(f"graphdef opt {CONVNET} -p {passes[0]}").decode()
    Path("coarse.mlir").write_text(text)
    assert graphdef.from_mlir(text).to_bytes() == command("graphdef export coarse.mlir")
    assert passes[0] in [described["name"] for described in graphdef.passes()]


def test_convert_and_draw(command):
    assert graphdef.convert(CONVNET, "json") == command(f"graphdef convert {CONVNET} --format json")
    model = graphdef.load(CONVNET)
    assert model._repr_svg_().encode() == command(f"graphdef draw {CONVNET}")
    model.draw("graph.dot", depth=1)
    assert Path("graph.dot").read_bytes() == command(f"graphdef draw {CONVNET} --format dot --depth 1")


def test_tensorflows_tools(command):
    mlir = graphdef.tf_mlir_translate(Path(CONVNET), ["-graphdef-to-mlir", "-mlir-print-debuginfo"])
    assert mlir == command(f"tf-mlir-translate -graphdef-to-mlir -mlir-print-debuginfo {CONVNET}")
    Path("model.mlir").write_bytes(mlir)
    coarse = graphdef.tf_opt(mlir, "-tf-executor-island-coarsening")
    assert coarse.encode() == command("tf-opt -tf-executor-island-coarsening model.mlir")


def test_the_commands_keep_their_exit_statuses(command):
    assert command("graphdef --version").split() == [b"graphdef", graphdef.__version__.encode()]
    command("graphdef inspect missing.pb", status=1)
    command("graphdef inspekt", status=2)
    command("tf-opt -no-such-pass", status=1)
