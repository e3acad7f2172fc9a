"""Tensors as NumPy arrays, and back. NumPy is imported only once an array is wanted."""

from __future__ import annotations

import io
import json
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"

# The dtypes that NumPy stores as TensorFlow does.
_TYPE_STRINGS = {
    "bool": "|b1",
    **{f"float{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"complex{bits}": f"<c{bits // 8}" for bits in (64, 128)},
    **{f"{q}int{bits}": f"<i{bits // 8}" for q in ("", "q") for bits in (8, 16, 32, 64)},
    **{f"{q}uint{bits}": f"<u{bits // 8}" for q in ("", "q") for bits in (8, 16, 32, 64)},
}


class _View:
    """The base of an array, which keeps the tensor's memory alive."""

    def __init__(self, tensor: _native.Tensor) -> None:
        self._tensor = tensor
        is_read_only = True
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape()),
            "typestr": _TYPE_STRINGS[tensor.dtype()],
            "data": (tensor.address(), is_read_only),
        }


def to_array(tensor: _native.Tensor) -> Array:
    import numpy

    if tensor.dtype() in _TYPE_STRINGS:
        return numpy.asarray(_View(tensor))
    if tensor.dtype() == "string":
        array = numpy.array(tensor.strings(), dtype=object).reshape(tensor.shape())
    else:
        array = numpy.load(io.BytesIO(tensor.to_npy()))
    array.flags.writeable = False
    return array


def to_value(value: object) -> str | bytes | tuple[list[int], list[bytes]]:
    """Python's numbers become JSON, which takes the dtype of its place. Arrays keep theirs."""
    if isinstance(value, str | bytes):
        return [], [_to_bytes(value)]
    if isinstance(value, bool | int | float | list | tuple):
        return json.dumps(value, default=_to_json)

    import numpy

    array = numpy.asarray(value)
    if array.dtype.kind in "OSU":
        return list(array.shape), [_to_bytes(string) for string in array.flat]
    file = io.BytesIO()
    numpy.save(file, array)
    return file.getvalue()


def _to_bytes(string: object) -> bytes:
    if not isinstance(string, str | bytes):
        raise TypeError(f"a tensor cannot hold a {type(string).__name__}")
    return string.encode() if isinstance(string, str) else string


def _to_json(element: object) -> object:
    """An element of a list that is none of JSON's types."""
    return element.tolist() if hasattr(element, "tolist") else _to_bytes(element).decode()
