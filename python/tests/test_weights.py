"""Tensors as NumPy arrays."""

import gc
import shutil
from pathlib import Path

import graphdef
import numpy
import pytest

DENSE = "testdata/freeze/dense"


def constant(dtype, shape, values):
    dims = "".join(f"dim {{ size: {size} }}" for size in shape)
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {values} }}"
    attrs = f'attr {{ key: "dtype" value {{ type: {dtype} }} }} attr {{ key: "value" value {{ {tensor} }} }}'
    return graphdef.load(f'node {{ name: "c" op: "Const" {attrs} }}'.encode())


@pytest.mark.parametrize(
    ("dtype", "shape", "values", "expected"),
    [
        ("DT_FLOAT", [], "float_val: 1.5", numpy.array(1.5, "float32")),
        ("DT_DOUBLE", [2, 2], "double_val: 3", numpy.full((2, 2), 3.0)),
        ("DT_INT64", [0, 3], "", numpy.zeros((0, 3), "int64")),
        ("DT_UINT8", [2], "int_val: [1, 255]", numpy.array([1, 255], "uint8")),
        ("DT_QINT8", [2], "int_val: [1, -2]", numpy.array([1, -2], "int8")),
        ("DT_BOOL", [2], "bool_val: [true, false]", numpy.array([True, False])),
        ("DT_HALF", [1], "half_val: 15360", numpy.array([1], "float16")),
        ("DT_BFLOAT16", [1], "half_val: 16256", numpy.array([1], "float32")),
        ("DT_COMPLEX64", [1], "scomplex_val: [1, 2]", numpy.array([1 + 2j], "complex64")),
        ("DT_STRING", [2, 1], r'string_val: ["a\000", "\377"]', numpy.array([[b"a\0"], [b"\xff"]], object)),
    ],
)
def test_each_dtype_has_its_array(dtype, shape, values, expected):
    array = constant(dtype, shape, values).weights["c"]
    numpy.testing.assert_array_equal(array, expected, strict=True)
    assert not array.flags.writeable


def test_an_array_is_a_view_of_the_bytes_that_were_loaded():
    content = Path("testdata/models/convnet-frozen.pb").read_bytes()
    largest = max(graphdef.load(content).weights.values(), key=numpy.size)
    assert numpy.shares_memory(largest, numpy.frombuffer(content, "uint8"))
    with pytest.raises(ValueError, match="WRITEABLE"):
        largest.flags.writeable = True


def test_an_array_outlives_its_model_and_its_file():
    model = graphdef.load(DENSE)
    row, expected = model.weights["kernel"][1], model.tensor("kernel")["values"][2:4]
    assert numpy.shares_memory(row, model.weights["kernel/.ATTRIBUTES/VARIABLE_VALUE"])
    del model
    gc.collect()
    Path(DENSE, "variables/variables.data-00000-of-00001").write_bytes(b"")
    shutil.rmtree(DENSE)
    assert row.tolist() == pytest.approx(expected)


def test_weights_are_a_mapping():
    weights = graphdef.load(DENSE).weights
    assert list(weights) == ["bias", "kernel"]
    assert "kernel/.ATTRIBUTES/VARIABLE_VALUE" in weights
    assert "kernal" not in weights
    assert weights.get("kernal") is None


def test_a_checkpoint_opens_without_a_graph():
    shutil.copytree(f"{DENSE}/variables", "train")
    weights = graphdef.load_weights("train/variables")
    weights.save("all.npz")
    with numpy.load("all.npz") as saved:
        numpy.testing.assert_array_equal(
            saved["kernel/.ATTRIBUTES/VARIABLE_VALUE"], graphdef.load(DENSE).weights["kernel"]
        )


@pytest.mark.parametrize(
    "value",
    [
        [[0, 1], [2, 3.0]],
        [numpy.arange(2), numpy.arange(2, 4)],
        numpy.arange(4, dtype=">f4").reshape(2, 2),
        numpy.array([[0, 2], [1, 3]], "float32").T,
    ],
)
def test_numbers_are_set_from_lists_and_arrays(value):
    edited = constant("DT_FLOAT", [2, 2], "").edit(set={"c": value})
    assert edited.weights["c"].tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("value", "expected"), [("[1]", b"[1]"), (b"\xff\0", b"\xff\0"), (numpy.array("é"), "é".encode())]
)
def test_a_string_is_set_exactly(value, expected):
    assert constant("DT_STRING", [], "").edit(set={"c": value}).weights["c"].item() == expected
