"""Damages graphs at random, and compares the verdict of `graphdef check` with TensorFlow's.

Usage: python tools/check_mutants.py GRAPHDEF COUNT GRAPH.pb...

It needs TensorFlow, which imports each of COUNT mutants, runs it on zeros, and translates it to MLIR. Give it
small graphs that run so. It prints each kind of disagreement with an example, which it keeps in a folder, and
then the totals. The mutants are the same in every run.
"""

import collections
import json
import multiprocessing
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import types_pb2
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.graph_pb2 import GraphDef

# A mutation that finds nothing to change raises IndexError, as `Random.choice` does.
Mutation = Callable[[Any, random.Random], None]
MUTATIONS: list[Mutation] = []
DTYPES = [0, 1, 2, 3, 7, 9, 10, 20, 21, 77, types_pb2.DT_FLOAT_REF]
SECONDS_FOR_ONE = 10
# Python's part of the importer raises errors of every type.
TROUBLE = (tf.errors.OpError, ValueError, TypeError, LookupError, AttributeError, RuntimeError)


def mutation(function: Mutation) -> Mutation:
    MUTATIONS.append(function)
    return function


def body(graph: Any, rng: random.Random) -> Any:
    return rng.choice([graph.node, *([rng.choice(graph.library.function).node_def] if graph.library.function else [])])


def node(graph: Any, rng: random.Random) -> Any:
    return rng.choice(body(graph, rng))


def attr(graph: Any, rng: random.Random, kind: str | None = None) -> Any:
    values = [one.attr[key] for one in body(graph, rng) for key in sorted(one.attr)]
    return rng.choice([value for value in values if kind in (None, value.WhichOneof("value"))])


def odd_value(rng: random.Random) -> Any:
    shape = {"dim": [{"size": rng.choice([-5, -1, 0, 3])}], "unknown_rank": rng.random() < 0.3}
    lists = [{}, {"i": [1]}, {"s": [b"x"]}, {"type": [rng.choice(DTYPES)]}, {"shape": [shape]}]
    values = {"i": rng.choice([-1, 0, 7]), "s": b"x", "b": True, "type": rng.choice(DTYPES), "shape": shape}
    values |= {"placeholder": "T", "func": {"name": "gone"}, "list": rng.choice(lists)}
    return AttrValue(**dict([rng.choice(list(values.items()))])) if rng.random() < 0.95 else AttrValue()


@mutation
def rename_node(graph: Any, rng: random.Random) -> None:
    chosen = node(graph, rng)
    old, chosen.name = chosen.name, rng.choice(["_{}", "{}>", "{}>a", "{}>_", "{} ", "-{}", ".{}"]).format(chosen.name)
    for other in [*graph.node, *(one for function in graph.library.function for one in function.node_def)]:
        other.input[:] = [re.sub(rf"^(\^?){re.escape(old)}(?=:|$)", rf"\g<1>{chosen.name}", i) for i in other.input]


@mutation
def remove_or_repeat_node(graph: Any, rng: random.Random) -> None:
    nodes = body(graph, rng)
    rng.choice([nodes.remove, nodes.append])(rng.choice(nodes))


@mutation
def change_op(graph: Any, rng: random.Random) -> None:
    node(graph, rng).op = rng.choice([node(graph, rng).op, "Identity", "Mystery", ""])


@mutation
def change_input(graph: Any, rng: random.Random) -> None:
    nodes = body(graph, rng)
    inputs = rng.choice([one for one in nodes if one.input]).input
    place, other = rng.randrange(len(inputs)), rng.choice([name for one in nodes for name in one.input])
    changes = [[], [other], [other], [inputs[place], other], [f"{inputs[place]}:1"], [f"^{rng.choice(nodes).name}"]]
    inputs[place : place + 1] = rng.choice(changes)


@mutation
def add_control_input(graph: Any, rng: random.Random) -> None:
    nodes = body(graph, rng)
    rng.choice(nodes).input.append(f"^{rng.choice(nodes).name}")


@mutation
def change_device(graph: Any, rng: random.Random) -> None:
    node(graph, rng).device = rng.choice(["/gpu:0/cpu:0", "cpu", "/cpu", "/task:x", "/device:CPU:0/"])


@mutation
def remove_attr(graph: Any, rng: random.Random) -> None:
    attrs = node(graph, rng).attr
    del attrs[rng.choice(sorted(attrs))]


@mutation
def replace_attr(graph: Any, rng: random.Random) -> None:
    attr(graph, rng).CopyFrom(odd_value(rng))


@mutation
def add_attr(graph: Any, rng: random.Random) -> None:
    node(graph, rng).attr[rng.choice(["_class", "_output_shapes", "_other", "other"])].CopyFrom(odd_value(rng))


@mutation
def change_dtype(graph: Any, rng: random.Random) -> None:
    attr(graph, rng, "type").type = rng.choice(DTYPES)


@mutation
def change_list(graph: Any, rng: random.Random) -> None:
    items = rng.choice([items for _, items in attr(graph, rng, "list").list.ListFields()])
    rng.choice([items.remove, items.append])(rng.choice(items))


@mutation
def change_tensor(graph: Any, rng: random.Random) -> None:
    changes: list[Any] = [{"dtype": rng.choice(DTYPES)}, {"tensor_content": b"\2\0\0\0"}, {"float_val": [1, 2]}]
    changes += [{"tensor_shape": {"unknown_rank": True}}, {"tensor_shape": {"dim": [{"size": rng.choice([-1, 0, 1])}]}}]
    tensor = attr(graph, rng, "tensor").tensor
    tensor.MergeFrom(type(tensor)(**rng.choice(changes)))


@mutation
def change_callee(graph: Any, rng: random.Random) -> None:
    attr(graph, rng, "func").func.name = rng.choice(graph.library.function).signature.name


@mutation
def change_function_type(graph: Any, rng: random.Random) -> None:
    signature = rng.choice(graph.library.function).signature
    args = rng.choice([signature.input_arg, signature.output_arg])
    arg, change = rng.choice(args), rng.randrange(5)
    if change == 0:
        arg.type = rng.choice(DTYPES)
    elif change == 1:
        arg.name = rng.choice([rng.choice(args).name, ""])
    elif change == 2:
        arg.type_attr = "T"
    else:
        (args.remove if change == 3 else args.append)(arg)


@mutation
def change_function(graph: Any, rng: random.Random) -> None:
    function, change = rng.choice(graph.library.function), rng.randrange(7)
    if change == 0:
        del function.ret[rng.choice(sorted(function.ret))]
    elif change == 1:
        function.signature.control_output.append("extra")
    elif change == 2:
        function.control_ret["extra"] = rng.choice(function.node_def).name
    elif change == 3:
        function.signature.attr.add(name="U", type="type")
    elif change == 4:
        function.attr["_input_shapes"].CopyFrom(odd_value(rng))
    elif change == 5:
        function.arg_attr[rng.choice([0, 99])].attr["_output_shapes"].CopyFrom(odd_value(rng))
    else:
        function.ret["extra"] = function.ret[rng.choice(sorted(function.ret))]


@mutation
def change_library(graph: Any, rng: random.Random) -> None:
    names = [function.signature.name for function in graph.library.function]
    if rng.random() < 0.5:
        graph.library.function.append(rng.choice(graph.library.function))
        graph.library.function[-1].signature.name = rng.choice(["Relu", "", "a b", *names[:2]])
    else:
        graph.library.gradient.add(function_name=rng.choice(names), gradient_func=rng.choice(["gone", names[0]]))


@mutation
def change_versions(graph: Any, rng: random.Random) -> None:
    setattr(graph.versions, rng.choice(["producer", "min_consumer"]), rng.choice([-1, 0, 21, 99999]))


def mutants(graphs: list[Any], count: int) -> Iterator[tuple[str, bytes]]:
    rng = random.Random(0)
    while count:
        original, mutate, graph = rng.choice(graphs), rng.choice(MUTATIONS), GraphDef()
        graph.CopyFrom(original)
        try:
            mutate(graph, rng)
        except IndexError:
            continue
        if graph != original:
            count -= 1
            yield mutate.__name__, graph.SerializeToString(deterministic=True)


def judge(wire: bytes) -> tuple[str, str]:
    """Whether TensorFlow `refuses` to import the graph, `fails` to run it, `cannot translate` it, or `runs` it."""
    graph_def = GraphDef.FromString(wire)
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(graph_def, name="")
        except TROUBLE as error:
            return "refuses", str(error)
    read = {name.lstrip("^").split(":")[0] for one in graph_def.node for name in one.input}
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    try:
        with tf.compat.v1.Session(graph=graph, config=config) as session:
            inputs = [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]
            sizes = [[size or 1 for size in tensor.shape] if tensor.shape.rank else [] for tensor in inputs]
            feeds = {tensor: np.zeros(size, tensor.dtype.as_numpy_dtype) for tensor, size in zip(inputs, sizes)}
            session.run([op for op in graph.get_operations() if op.name not in read and graph.is_fetchable(op)], feeds)
    except TROUBLE as error:
        return "fails", re.sub(r"(?s)^Graph execution error.*\n(?=Node: )", "", str(error).split("\n\nOriginal")[0])
    try:
        tf.mlir.experimental.convert_graph_def(graph_def, pass_pipeline="")
    except TROUBLE as error:
        return "cannot translate", str(error)
    return "runs", ""


def serve(connection: Connection) -> None:
    while True:
        connection.send(judge(connection.recv()))


class Judge:
    """TensorFlow in a process of its own, since a mutant can make it crash or loop."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def verdict(self, wire: bytes) -> tuple[str, str]:
        self.connection.send(wire)
        try:
            if self.connection.poll(SECONDS_FOR_ONE):
                verdict, message = self.connection.recv()
                return verdict, message
        except EOFError:
            pass
        self.process.kill()
        self.start()
        return "fails", "it crashes or does not end"


def disagreement(verdict: str, findings: list[dict[str, str]]) -> str | None:
    has_error = any(finding["severity"] == "error" for finding in findings)
    if verdict == "runs":
        return "an error, and it runs" if has_error else None
    if verdict == "cannot translate":
        return None  # It runs, so an error is right and so is none.
    if verdict == "refuses" and not has_error:
        return "only warnings, and it is refused" if findings else "no finding, and it is refused"
    return None if findings else "no finding, and running it fails"


def main(command: str, count: str, *paths: str) -> None:
    tensorflow, folder = Judge(), Path(tempfile.mkdtemp(prefix="mutants"))
    wires = [Path(path).read_bytes() for path in paths]
    graphs = [
        GraphDef.FromString(wire) for wire in wires if tensorflow.verdict(wire)[0] in ("runs", "cannot translate")
    ]
    totals: collections.Counter[str] = collections.Counter()
    kinds = collections.defaultdict(list)
    for number, (name, wire) in enumerate(mutants(graphs, int(count))):
        verdict, message = tensorflow.verdict(wire)
        checked = subprocess.run([command, "check", "-", "--json"], input=wire, capture_output=True, check=False)
        report = json.loads(checked.stdout)
        findings = report.get("findings", [{"severity": "error", "code": "unreadable"}])
        found = disagreement(verdict, findings)
        totals[found or f"agreement: it {verdict}"] += 1
        if found:
            (folder / f"{number}.pb").write_bytes(wire)
            codes = " ".join(sorted({finding["code"] for finding in findings}))
            kinds[found, name, codes].append(f"{number}.pb {' '.join(message.split())[-200:]}")
    for (found, name, codes), examples in sorted(kinds.items()):
        print(f"{found}: {len(examples)} of {name} [{codes}], such as {examples[0]}")
    print(f"{count} mutants of {len(graphs)} graphs; those without agreement are in {folder}")
    print(*(f"{total:6} {outcome}" for outcome, total in sorted(totals.items())), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
