"""Measures the inspecting commands against TensorFlow's Python, on a folder of models.

Usage: python tools/inspect_measure.py GRAPHDEF FOLDER...

It needs TensorFlow. It prints each disagreement and then the totals, and exits 1 if there is one.
"""

import collections
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

# Every constant of a file takes a run of the command, so only the largest and the first of each kind are read.
LARGEST_CONSTANTS = 5
MOST_ELEMENTS = 1 << 24


class Measurement:
    def __init__(self, command: str, scratch: Path) -> None:
        self.command = command
        self.scratch = scratch
        self.tried: collections.Counter[str] = collections.Counter()
        self.held: collections.Counter[str] = collections.Counter()
        self.has_failed = False

    def note(self, claim: str, holds: bool, subject: object, is_required: bool = True) -> None:
        self.tried[claim] += 1
        self.held[claim] += holds
        if not holds:
            self.has_failed |= is_required
            print(f"not so: {claim}: {subject}", flush=True)

    def run(self, *arguments: object) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([self.command, *map(str, arguments)], capture_output=True, check=False)

    def ask(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "--json").stdout)

    def model(self, path: Path) -> None:
        try:
            graph, signatures = load(path)
        except (message.DecodeError, text_format.ParseError, UnicodeError):
            print(f"TensorFlow does not parse {path}")
            return
        bare = self.scratch / "bare.pb"
        bare.write_bytes(graph.SerializeToString())
        self.counts(path, graph)
        self.constants(path, graph)
        self.problems(path, graph)
        self.note("diff finds TensorFlow's copy the same", self.run("diff", path, bare).returncode == 0, path)
        picture = self.run("draw", path)
        self.note("draw writes XML", picture.returncode == 0 and len(ElementTree.fromstring(picture.stdout)) > 0, path)
        self.note("text output", all(self.run(verb, path).returncode == 0 for verb in ("inspect", "nodes")), path)
        if signatures:
            self.ranking(path, bare, signatures)

    def counts(self, path: Path, graph: Any) -> None:
        summary = self.ask("inspect", path)
        constants: dict[str, dict[str, int]] = {}
        for _, _, tensor in constants_of(graph):
            totals = constants.setdefault(tf.as_dtype(tensor.dtype).name, {"tensors": 0, "elements": 0})
            totals["tensors"] += 1
            totals["elements"] += element_count(tensor)
        expected = {
            "node_count": len(graph.node),
            "function_count": len(graph.library.function),
            "op_counts": collections.Counter(node.op for node in graph.node),
            "function_op_counts": collections.Counter(n.op for f in graph.library.function for n in f.node_def),
            "constants": constants,
        }
        for totals in summary["constants"].values():
            del totals["bytes"]
        self.note("counts agree", all(summary[key] == value for key, value in expected.items()), path)
        listed = [json.loads(line) for line in self.run("nodes", path, "--main", "--json").stdout.splitlines()]
        found = [(node["name"], node["op"], sorted(node["attrs"])) for node in listed]
        self.note("nodes agree", found == [(node.name, node.op, sorted(node.attr)) for node in graph.node], path)

    def constants(self, path: Path, graph: Any) -> None:
        every = [entry for entry in constants_of(graph) if element_count(entry[2]) <= MOST_ELEMENTS]
        every.sort(key=lambda entry: -element_count(entry[2]))
        kinds = {(entry[2].dtype, bool(entry[2].tensor_content)): entry for entry in reversed(every)}
        chosen = {(function, name): tensor for function, name, tensor in [*every[:LARGEST_CONSTANTS], *kinds.values()]}
        for (function, name), tensor in chosen.items():
            try:
                expected = np.asarray(tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype).numpy())
            except (tf.errors.OpError, TypeError, ValueError):
                continue
            if expected.dtype.names:
                expected = expected[expected.dtype.names[0]]
            arguments = ["tensor", path, name, *(["--function", function] if function else [])]
            saved = self.run(*arguments, "-o", "-")
            if tensor.dtype == tf.string.as_datatype_enum:
                values = self.ask(*arguments, "--all")["values"]
                strings = [text.encode() if isinstance(text, str) else bytes.fromhex(text["hex"]) for text in values]
                flat = tf.reshape(tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype), [-1])
                self.note("tensor values agree", strings == list(flat.numpy()), arguments)
            elif saved.returncode == 0:
                array = np.load(io.BytesIO(saved.stdout))
                is_same = array.shape == expected.shape and array.tobytes() == expected.astype(array.dtype).tobytes()
                self.note("tensor values agree", is_same, arguments)
                self.note("statistics agree", has_statistics(array, self.ask(*arguments)["statistics"]), arguments)
            else:
                self.note("tensor values agree", False, saved.stderr)

    def problems(self, path: Path, graph: Any) -> None:
        errors = {found["code"] for found in self.ask("check", path)["findings"] if found["severity"] == "error"}
        # Importing a graph reads no checkpoint.
        errors.discard("missing-checkpoint")
        try:
            with tf.Graph().as_default():
                tf.graph_util.import_graph_def(graph, name="")
        except (tf.errors.OpError, ValueError, TypeError) as refusal:
            self.note("check finds an error where TensorFlow refuses", bool(errors), (path, refusal), False)
        else:
            self.note("check finds no error where TensorFlow loads", not errors, (path, errors))

    def ranking(self, path: Path, bare: Path, signatures: dict[str, Any]) -> None:
        summary = self.ask("inspect", bare)
        hits: dict[tuple[str, int], list[str]] = {}
        for side, count in [("outputs", 1), ("outputs", 3), ("inputs", 3)]:
            first = {end["name"] for end in summary[side][:count]}
            hits[side, count] = [
                key
                for key, signature in signatures.items()
                if any(info.name.removesuffix(":0") in first for info in getattr(signature, side).values())
            ]
            self.note(
                f"models with one of a signature's {side} in the first {count}", bool(hits[side, count]), path, False
            )
        for key in signatures:
            self.note("signatures with an output in the first 3", key in hits["outputs", 3], (path, key), False)


def load(path: Path) -> tuple[Any, dict[str, Any]]:
    """The graph in a file, and the signatures of a SavedModel."""
    kind = MetaGraphDef if path.suffix == ".meta" else SavedModel if path.stem == "saved_model" else GraphDef
    data = path.read_bytes()
    parsed = text_format.Merge(data, kind()) if path.suffix == ".pbtxt" else kind.FromString(data)
    if kind is not SavedModel:
        return (parsed if kind is GraphDef else parsed.graph_def), {}
    meta = parsed.meta_graphs[0]
    return meta.graph_def, {key: value for key, value in meta.signature_def.items() if not key.startswith("__")}


def constants_of(graph: Any) -> list[tuple[str, str, Any]]:
    """The function, the node's name and the tensor of each constant."""
    bodies = [("", graph.node), *((f.signature.name, f.node_def) for f in graph.library.function)]
    nodes = [(function, node) for function, body in bodies for node in body if node.op in ("Const", "HostConst")]
    return [(function, node.name, node.attr["value"].tensor) for function, node in nodes if "value" in node.attr]


def element_count(tensor: Any) -> int:
    return int(np.prod([dim.size for dim in tensor.tensor_shape.dim], dtype=object))


def has_statistics(array: Any, figures: dict[str, Any]) -> bool:
    numbers = np.abs(array.astype(np.complex128)) if np.iscomplexobj(array) else array.astype(np.float64)
    finite = numbers[np.isfinite(numbers)].astype(np.longdouble)
    counts = {"zeros": (numbers == 0).sum(), "nans": np.isnan(numbers).sum(), "infinities": np.isinf(numbers).sum()}
    if any(figures[name] != count for name, count in counts.items()):
        return False
    if finite.size == 0:
        return figures["mean"] is None
    expected = {"min": finite.min(), "max": finite.max(), "mean": finite.mean(), "std": finite.std()}
    return all(abs(figures[name] - value) <= 1e-9 * np.abs(finite).max() for name, value in expected.items())


def main() -> int:
    command, *folders = sys.argv[1:]
    paths = sorted(p for folder in folders for p in Path(folder).rglob("*") if p.suffix in (".pb", ".pbtxt", ".meta"))
    with tempfile.TemporaryDirectory() as scratch:
        measurement = Measurement(command, Path(scratch))
        for path in paths:
            measurement.model(path)
    for claim, tried in sorted(measurement.tried.items()):
        print(f"{measurement.held[claim]:5} of {tried:5}  {claim}")
    return int(measurement.has_failed)


if __name__ == "__main__":
    sys.exit(main())
