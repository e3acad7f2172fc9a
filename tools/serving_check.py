"""Runs in TensorFlow what comes back from the tf_saved_model and tf_device dialects.

python tools/serving_check.py models SAVED_MODEL...   each mode there and back must serve the same values
python tools/serving_check.py devices                 the programs in testdata/device on two CPU devices
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model import loader_impl

v1 = tf.compat.v1
Values = dict[str, Any]
ROOT = Path(__file__).resolve().parent.parent
MODES = ["signaturedefs-to-mlir", "signaturedefs-to-mlir-lite", "objectgraph-to-mlir"]
EXAMPLE = tf.train.Example(features={"feature": {key: {"float_list": {"value": [1.5]}} for key in ("x", "x2")}})
TENSORFLOW_ERRORS = (tf.errors.OpError, KeyError, ValueError, TypeError, RuntimeError, OSError, AttributeError)


class Failure(Exception):
    pass


class Skip(Exception):
    pass


def run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if "no object graph" in result.stderr:
        raise Skip("it has no object graph")
    if result.returncode:
        raise Failure(result.stderr.strip())


def samples(specs: dict[str, Any]) -> Iterator[Values]:
    """Inputs to try in turn: with other unknown sizes, and with strings that parse as Examples."""
    for size, words in [(2, [b"w0", b"w1", b"w2", b"w3"]), (2, [EXAMPLE.SerializeToString()]), (1, [b"w1"])]:
        numbers, values = np.random.default_rng(0), {}
        for key, spec in specs.items():
            shape = [size] if spec.shape.rank is None else [size if dim is None else dim for dim in spec.shape]
            if spec.dtype == tf.string:
                values[key] = numbers.choice(np.array(words, object), shape)
            else:
                drawn = numbers.integers(0, 4, shape) if spec.dtype.is_integer else numbers.normal(size=shape)
                values[key] = np.asarray(drawn).astype(spec.dtype.as_numpy_dtype)
        yield values


def compare(what: str, wanted: Any, found: Any) -> None:
    wanted, found = np.asarray(wanted), np.asarray(found)
    if wanted.dtype.kind in "SO":
        wanted, found = wanted.astype(object), found.astype(object)
    if (wanted.shape, wanted.dtype) != (found.shape, found.dtype):
        raise Failure(f"{what} is {found.dtype}{found.shape}, not {wanted.dtype}{wanted.shape}")
    is_close = wanted.dtype.kind == "f" and np.allclose(wanted, found, rtol=1e-5, atol=1e-6, equal_nan=True)
    if not is_close and wanted.tolist() != found.tolist():
        raise Failure(f"{what} has other values")


class Server:
    """A SavedModel in a session, as TensorFlow Serving has it."""

    def __init__(self, folder: Path) -> None:
        tags = loader_impl.parse_saved_model(str(folder)).meta_graphs[0].meta_info_def.tags
        self.session = v1.Session(graph=tf.Graph(), config=v1.ConfigProto(allow_soft_placement=True))
        with self.session.graph.as_default():
            signatures = v1.saved_model.load(self.session, list(tags), str(folder)).signature_def
        self.signatures = {key: signatures[key] for key in sorted(signatures) if not key.startswith("__saved_model_")}

    def inputs(self, key: str) -> dict[str, Any]:
        infos = self.signatures[key].inputs
        return {name: self.session.graph.get_tensor_by_name(infos[name].name) for name in sorted(infos)}

    def call(self, key: str, values: Values) -> Values:
        outputs = {name: info.name for name, info in self.signatures[key].outputs.items()}
        results: Values = self.session.run(outputs, {self.inputs(key)[name]: values[name] for name in values})
        return results


def compare_signatures(original: Path, returned: Path) -> int:
    """Those with dense tensors. Both are called in the same order, so that those which keep state agree too."""
    try:
        before = Server(original)
    except TENSORFLOW_ERRORS as error:
        raise Skip(f"TensorFlow cannot load the original: {str(error)[:100]}") from None
    after, count = Server(returned), 0
    if list(before.signatures) != list(after.signatures):
        raise Failure(f"it has the signatures {list(after.signatures)}")
    for key, signature in before.signatures.items():
        if not all(info.name for info in [*signature.inputs.values(), *signature.outputs.values()]):
            continue
        for drawn in samples(before.inputs(key)):
            # Several keys may name one tensor.
            by_tensor = {signature.inputs[name].name: value for name, value in drawn.items()}
            values = {name: by_tensor[signature.inputs[name].name] for name in drawn}
            try:
                wanted = before.call(key, values)
            except TENSORFLOW_ERRORS:
                continue
            found = after.call(key, values)
            for name in wanted:
                compare(f"{key} {name}", wanted[name], found[name])
            count += 1
            break
    # The loader of TensorFlow 2 must take it too.
    tf.saved_model.load(str(returned))
    return count


def compare_functions(original: Path, returned: Path) -> int:
    """Each function of the root object that has one trace. Its inputs and outputs go by the order of their keys."""
    try:
        root = tf.saved_model.load(str(original))
    except TENSORFLOW_ERRORS as error:
        raise Skip(f"TensorFlow cannot load the original: {str(error)[:100]}") from None
    after, count = Server(returned), 0
    for key in after.signatures:
        traces = getattr(getattr(root, key, None), "concrete_functions", [])
        for values in samples(after.inputs(key)) if len(traces) == 1 else []:
            try:
                tensors = [tf.constant(value) for value in values.values()]
                positional, keywords = tf.nest.pack_sequence_as(traces[0].structured_input_signature, tensors)
                wanted = traces[0](*positional, **keywords)
            except TENSORFLOW_ERRORS:
                continue
            found = after.call(key, values)
            for value, name in zip(tf.nest.flatten(wanted), sorted(found), strict=True):
                compare(f"{key} {name}", value, found[name])
            count += 1
            break
    return count


def check_model(binaries: Path, folder: Path, mode: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        module, returned = Path(scratch) / "model.mlir", Path(scratch) / "model"
        run(binaries / "tf-mlir-translate", f"-savedmodel-{mode}", folder, "-o", module)
        run(binaries / "graphdef", "export", module, "--format", "saved-model", "--files-from", folder, "-o", returned)
        count = (compare_functions if mode.startswith("objectgraph") else compare_signatures)(folder, returned)
    if not count:
        raise Skip("it loads, and the original has nothing that runs on made-up inputs")
    return f"{count} compared"


X, Y = np.array([1, 2, 3], np.float32), np.array([10, 20, 30], np.float32)
# For each program: its results for the inputs X and Y, and the op that must run on both devices.
PROGRAMS = {
    "replicated.mlir": ([2 * X * X, 2 * Y * Y, 2 * (X * X + Y * Y), 2 * (X * X + Y * Y)], "CollectiveReduceV2"),
    "parallel.mlir": ([X + Y, X * Y, 2 * (X + Y + X * Y)], "AssignAddVariableOp"),
}


def check_program(binaries: Path, name: str) -> str:
    wanted, op = PROGRAMS[name]
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(scratch) / "graph.pb"
        run(binaries / "graphdef", "export", ROOT / "testdata/device" / name, "-o", exported)
        graph_def = v1.GraphDef.FromString(exported.read_bytes())
    config, metadata = v1.ConfigProto(device_count={"CPU": 2}), v1.RunMetadata()
    options = v1.RunOptions(output_partition_graphs=True, timeout_in_ms=20_000)
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        fetches = [f"out{index}:0" for index in range(len(wanted))]
        found = session.run(fetches, {"x:0": X, "y:0": Y}, options=options, run_metadata=metadata)
    for fetch, value, result in zip(fetches, wanted, found, strict=True):
        compare(fetch, value, result)
    devices = sorted({node.device[-5:] for part in metadata.partition_graphs for node in part.node if node.op == op})
    if devices != ["CPU:0", "CPU:1"]:
        raise Failure(f"{op} ran on {devices}")
    return f"{op} ran on both devices"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["models", "devices"])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release", help="where the commands are")
    arguments = parser.parse_intermixed_args()
    checks: dict[str, Callable[[], str]]
    if arguments.what == "devices":
        checks = {name: partial(check_program, arguments.bin, name) for name in PROGRAMS}
    else:
        pairs = [(folder, mode) for folder in arguments.folders for mode in MODES]
        checks = {f"{folder.name} {mode}": partial(check_model, arguments.bin, folder, mode) for folder, mode in pairs}
    failures = 0
    for label, check in checks.items():
        try:
            print(f"ok   {label}: {check()}", flush=True)
        except Skip as reason:
            print(f"skip {label}: {reason}", flush=True)
        except (Failure, *TENSORFLOW_ERRORS) as error:
            print(f"FAIL {label}: {str(error)[:400]}", flush=True)
            failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
