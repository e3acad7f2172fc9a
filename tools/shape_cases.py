"""Writes what TensorFlow infers for random nodes of each op, for the Rust tests to compare with.

    python tools/shape_cases.py                        # the sample in testdata/shapes
    python tools/shape_cases.py --all DIR [OP...]      # every case, of these ops or of all
    GRAPHDEF_SHAPE_CASES=DIR cargo test generated_nodes

A walk starts from a node with unknown inputs and keeps each random change that TensorFlow accepts.
A row has the op, its attributes, its inputs, the outputs that TensorFlow infers and, if the node
could be run, those that it computes. A tensor is `[2,?]` or `*`, then `=1,?` for its values and
`<[3]>` for each tensor that it holds.
"""

import argparse
import os
import random
import re
import resource
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework.cpp_shape_inference_pb2 import CppShapeInferenceResult
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops import handle_data_util

from shape_lax import is_lax
from shape_nodes import Input, Node, OpDef, Shape, changed, random_node

ROOT = Path(__file__).resolve().parent.parent
STEPS, RUNS_PER_WALK, SECONDS_PER_OP = 60, 2, 60
# The attributes that say what a resource or variant holds.
HELD_TYPES = ("element_dtype", "dtype", "Tout", "T")
NO_OPTIMISATION = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
NO_OPTIMISATION.graph_options.rewrite_options.disable_meta_optimizer = True
NO_OPTIMISATION.graph_options.optimizer_options.opt_level = -1


def spell(shape: Shape, values: tuple[float | None, ...] | None = None, held: tuple[Shape, ...] = ()) -> str:
    def numbers(items: tuple[float | None, ...]) -> str:
        return ",".join("?" if item is None else str(item) for item in items)

    dims = "*" if shape is None else f"[{numbers(shape)}]"
    return dims + (f"={numbers(values)}" if values else "") + "".join(f"<{spell(inner)}>" for inner in held)


def shape_of(shape: tf.TensorShape) -> Shape:
    return None if shape.rank is None else tuple(shape.as_list())


def make_tensor(node: Node, index: int) -> tf.Tensor:
    spec = node.inputs[index]
    if spec.values is not None and None not in spec.values:
        return tf.constant(np.array(spec.values, spec.dtype.as_numpy_dtype), shape=spec.shape or ())
    if spec.values is not None:
        unknown = tf.compat.v1.placeholder(spec.dtype, ())
        return tf.stack([unknown if value is None else tf.constant(value, spec.dtype) for value in spec.values])
    if spec.dtype != spec.dtype.base_dtype:
        return tf.raw_ops.VariableV2(shape=tf.TensorShape(spec.shape), dtype=spec.dtype.base_dtype)
    tensor = tf.compat.v1.placeholder(spec.dtype, spec.shape)
    if spec.held:
        dtype = next((node.attrs[key].type for key in HELD_TYPES if key in node.attrs), 0) or 1
        dtypes = [node.attrs["Tin"].type, dtype] if len(spec.held) == 2 and "Tin" in node.attrs else [dtype] * 2
        data = CppShapeInferenceResult.HandleData(is_set=True)
        for shape, dtype in zip(spec.held, dtypes):
            data.shape_and_type.add(shape=tf.TensorShape(shape).as_proto(), dtype=dtype)
        handle_data_util.set_handle_data(tensor, data)
    return tensor


def add_node(graph: tf.Graph, tensors: dict[Input, tf.Tensor], node: Node) -> tf.Operation | None:
    """None if TensorFlow refuses the node."""
    with graph.as_default():
        for index, spec in enumerate(node.inputs):
            if spec not in tensors:
                tensors[spec] = make_tensor(node, index)
        try:
            inputs = [tensors[spec] for spec in node.inputs]
            return graph.create_op(node.op.name, inputs, attrs=node.attrs, name="node")
        except (ValueError, TypeError, tf.errors.OpError):
            return None


def inferred(tensor: tf.Tensor) -> str:
    is_handle = tensor.dtype in (tf.resource, tf.variant)
    held = handle_data_util.get_resource_handle_data(tensor).shape_and_type if is_handle else ()
    return spell(shape_of(tensor.shape), None, tuple(shape_of(tf.TensorShape(inner.shape)) for inner in held))


def computed(node: Node, operation: tf.Operation) -> str:
    """Runs a node that only computes on numbers, with 1 for each unknown size and 0 for each unknown value."""
    dtypes = [tensor.dtype for tensor in (*operation.inputs, *operation.outputs)]
    is_numeric = all(dtype == dtype.base_dtype and (dtype.is_numeric or dtype.is_bool) for dtype in dtypes)
    if node.op.is_stateful or not is_numeric or any(spec.shape is None for spec in node.inputs):
        return ""
    specs = []
    for spec in node.inputs:
        shape = tuple(1 if size is None else size for size in spec.shape or ())
        values = spec.values and tuple(value or 0 for value in spec.values)
        specs.append(Input(spec.dtype, shape, values))
    graph = tf.Graph()
    if (concrete := add_node(graph, {}, Node(node.op, node.attrs, tuple(specs)))) is None:
        return ""
    fed = [tensor for tensor in concrete.inputs if tensor.op.type == "Placeholder"]
    try:
        with tf.compat.v1.Session(graph=graph, config=NO_OPTIMISATION) as session:
            results = session.run(concrete.outputs, {t: np.zeros(t.shape, t.dtype.as_numpy_dtype) for t in fed})
    except (tf.errors.OpError, ValueError):
        return ""

    def values_of(array: Any) -> tuple[float, ...] | None:
        is_plain = array.dtype in (np.int32, np.int64, np.bool_, np.float32) and np.isfinite(array).all()
        return tuple((array * 1).ravel().tolist()) if is_plain and array.size <= 24 else None

    return " ".join(spell(array.shape, values_of(array)) for array in map(np.asarray, results))


def walk(rng: random.Random, op: OpDef) -> Iterator[str]:
    graph, operation = tf.Graph(), None
    for _ in range(40):
        tensors: dict[Input, tf.Tensor] = {}
        node = random_node(rng, op)
        if operation := add_node(graph, tensors, node):
            break
    if operation is None:
        return
    defaults = {attr.name: attr.default_value for attr in op.attr}
    runs = 0
    for step in range(STEPS if len(op.input_arg) > 1 or len(op.attr) > 1 else STEPS // 6):
        candidate = changed(rng, node)
        if candidate == node and step or (operation := add_node(graph, tensors, candidate)) is None:
            continue
        node = candidate
        changes = sorted((key, value) for key, value in node.attrs.items() if value != defaults[key])
        attrs = ";".join(f"{key}={text_format.MessageToString(value, as_one_line=True)}" for key, value in changes)
        inputs = " ".join(spell(spec.shape, spec.values, spec.held) for spec in node.inputs)
        is_wanted = is_lax(node) or all(spec.values for spec in node.inputs)
        results = computed(node, operation) if is_wanted or runs < RUNS_PER_WALK and step % 5 == 4 else ""
        runs += bool(results)
        if not is_lax(node):
            yield "\t".join([op.name, attrs, inputs, " ".join(map(inferred, operation.outputs)), results])
        elif results:
            yield "\t".join([op.name, attrs, inputs, " ".join("*" * len(operation.outputs)), results])


def write_walks(op: OpDef, walks: int, out: TextIO) -> None:
    """Works in child processes, as some shape functions and kernels crash."""
    for batch in range(0, walks, 4):
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        try:
            signal.alarm(SECONDS_PER_OP)
            resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for seed in range(batch, min(batch + 4, walks)):
                for row in walk(random.Random(f"{op.name} {seed}"), op):
                    print(row, file=out, flush=True)
        finally:
            os._exit(0)


def families() -> dict[str, str]:
    """For each op that can have a case, the file that has its rule, or `other`."""
    names = [row.split("\t")[0] for row in (ROOT / "src/ops/definitions.tsv").read_text().splitlines()]
    found = {}
    for path in sorted((ROOT / "src/shapes/rules").glob("*.rs")):
        if table := re.search(r"const RULES.*?\];", path.read_text(), re.DOTALL):
            found.update(dict.fromkeys(re.findall(r"\w+", " ".join(re.findall(r'"([^"]*)"', table[0]))), path.stem))
    return {name: found.get(name, "other") for name in names if op_def_registry.get(name).output_arg}


def sample(rows: list[str]) -> list[str]:
    """A few rows for each op, more where it has more to vary; of those that know most, with distinct results."""
    by_op: dict[str, dict[str, str]] = {}
    for row in rows:
        op, _, _, outputs, results = row.split("\t")
        by_op.setdefault(op, {})[f"{outputs} {results}"] = row
    chosen = []
    for name, distinct in by_op.items():
        op = op_def_registry.get(name)
        count = min(10, 1 + 2 * sum(attr.type in ("int", "list(int)") for attr in op.attr) + len(distinct) // 40)
        best = sorted(distinct.values(), key=lambda row: row.count("*"))[: max(count, len(distinct) // 2)]
        chosen += random.Random(name).sample(best, min(count, len(best)))
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--all", type=Path, metavar="DIR", help="write every case there, in place of the sample")
    parser.add_argument("--sample-of", type=Path, metavar="DIR", help="take the sample from cases written earlier")
    parser.add_argument("--walks", type=int, default=4, help="for each op")
    parser.add_argument("ops", nargs="*")
    options = parser.parse_args()
    tf.compat.v1.disable_eager_execution()
    family_of = families()
    directory = options.all or options.sample_of or ROOT / "target/shape-cases"
    directory.mkdir(parents=True, exist_ok=True)
    for name in [] if options.sample_of else options.ops or family_of:
        with (directory / f"{name}.tsv").open("w") as out:
            write_walks(op_def_registry.get(name), options.walks, out)
    for family in [] if options.all else sorted(set(family_of.values()) - {"other"}):
        paths = [directory / f"{name}.tsv" for name in family_of if family_of[name] == family]
        rows = [row for path in paths if path.exists() for row in path.read_text().splitlines()]
        (ROOT / f"testdata/shapes/{family}.tsv").write_text("".join(f"{row}\n" for row in sample(rows)))


if __name__ == "__main__":
    main()
