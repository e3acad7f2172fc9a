"""Writes random MLIR modules with variables, other effects, calls, control flow and islands."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

FLOAT, HANDLE, FLAG = "tensor<f32>", "tensor<!tf_type.resource<tensor<f32>>>", "tensor<i1>"
# Every function, branch and loop body takes and gives these, so that any fits anywhere.
STATE = f"{FLOAT}, {HANDLE}, {HANDLE}"
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


@dataclass
class Block:
    """The lines so far, and the values that the next may use."""

    numbers: list[str]
    handles: list[str]
    depth: int = 0
    lines: list[str] = field(default_factory=list)

    def inner(self) -> "Block":
        return Block(list(self.numbers), list(self.handles), self.depth + 1)

    def text(self) -> str:
        return "{\n" + "\n".join(self.lines) + "\n}"


class Writer:
    def __init__(self, seed: int, has_regions: bool, has_graphs: bool) -> None:
        self.random, self.has_regions, self.has_graphs = random.Random(seed), has_regions, has_graphs
        self.value_count = 0
        self.callees: list[str] = []
        self.functions: list[str] = []

    def name(self) -> str:
        self.value_count += 1
        return f"%v{self.value_count}"

    def number(self, block: Block) -> str:
        return self.random.choice(block.numbers[-3:] if self.random.random() < 0.7 else block.numbers)

    def handle(self, block: Block) -> str:
        return self.random.choice(block.handles)

    def state(self, block: Block) -> str:
        return f"{self.number(block)}, {self.handle(block)}, {self.handle(block)}"

    def add(self, block: Block, op: str, operands: str, takes: str, gives: str = "", rest: str = "") -> str:
        """`rest` is the regions and attributes. Returns the name of the results."""
        name = self.name()
        results = {"": "", STATE: f"{name}:3 = "}.get(gives, f"{name} = ")
        block.lines.append(f'{results}"tf.{op}"({operands}) {rest} : ({takes}) -> ({gives})')
        block.numbers += {FLOAT: [name], STATE: [f"{name}#0"]}.get(gives, [])
        block.handles += {HANDLE: [name], STATE: [f"{name}#1", f"{name}#2"]}.get(gives, [])
        return name

    def fill(self, block: Block, most: int) -> Block:
        steps: list[Callable[[Block], object]] = [self.plain] * 8
        if self.callees:
            steps += [self.calling] * 3
        if self.has_regions and block.depth < 2:
            steps += [self.if_region, self.while_region]
        if self.has_graphs and block.depth < 2:
            steps.append(self.graph)
        for _ in range(self.random.randint(0, most)):
            self.random.choice(steps)(block)
        return block

    def plain(self, block: Block) -> None:
        value, handle = self.number(block), self.handle(block)
        variable = self.random.choice(["p", "q", ANONYMOUS])
        choices = [
            *[("AddV2", f"{value}, {self.number(block)}", f"{FLOAT}, {FLOAT}", FLOAT, "")] * 3,
            *[("ReadVariableOp", handle, HANDLE, FLOAT, "")] * 3,
            *[("AssignVariableOp", f"{handle}, {value}", f"{HANDLE}, {FLOAT}", "", "")] * 3,
            ("Const", "", "", FLOAT, f"{{value = dense<1.0> : {FLOAT}}}"),
            ("VarHandleOp", "", "", HANDLE, f'{{container = "", shared_name = "{variable}"}}'),
            ("Identity", handle, HANDLE, HANDLE, ""),
            self.random.choice([("Acme", value, FLOAT, FLOAT, ""), ("Acme", handle, HANDLE, HANDLE, "")]),
        ]
        if self.random.random() < 0.9:
            self.add(block, *self.random.choice(choices))
        else:
            shape = self.add(block, "Const", "", "", "tensor<0xi32>", "{value = dense<> : tensor<0xi32>}")
            op = self.random.choice(["RandomUniform", "RandomStandardNormal"])
            self.add(block, op, shape, "tensor<0xi32>", FLOAT)

    def predicate(self, block: Block) -> str:
        return self.add(block, "Less", f"{self.number(block)}, {self.number(block)}", f"{FLOAT}, {FLOAT}", FLAG)

    def statelessness(self) -> str:
        return f"is_stateless = {self.random.choice(['true', 'false', 'false'])}"

    def calling(self, block: Block) -> None:
        first, second = self.random.choices(self.callees, k=2)
        operands, takes = self.state(block), STATE
        op = self.random.choice(["If", "While", "PartitionedCall", "StatefulPartitionedCall"])
        if op == "If":
            operands, takes = f"{self.predicate(block)}, {operands}", f"{FLAG}, {takes}"
            attrs = f"then_branch = {first}, else_branch = {second}, {self.statelessness()}"
        elif op == "While":
            attrs = f"cond = {self.condition()}, body = {first}, {self.statelessness()}"
        else:
            attrs = f'f = {first}, config = "", config_proto = "", executor_type = ""'
        self.add(block, op, operands, takes, STATE, f"{{{attrs}}}")

    def if_region(self, block: Block) -> None:
        branches = [self.fill(block.inner(), 2) for _ in range(2)]
        for branch in branches:
            self.add(branch, "Yield", self.state(branch), STATE)
        rest = f"({branches[0].text()}, {branches[1].text()}) {{{self.statelessness()}}}"
        self.add(block, "IfRegion", self.predicate(block), FLAG, STATE, rest)

    def while_region(self, block: Block) -> None:
        condition, body = block.inner(), block.inner()
        for region in (condition, body):
            value, *handles = (self.name() for _ in range(3))
            region.lines.append(f"^bb0({value}: {FLOAT}, {handles[0]}: {HANDLE}, {handles[1]}: {HANDLE}):")
            region.numbers.append(value)
            region.handles += handles * 2
            self.fill(region, 2)
        self.add(condition, "Yield", self.predicate(condition), FLAG)
        self.add(body, "Yield", self.state(body), STATE)
        rest = f"({condition.text()}, {body.text()}) {{{self.statelessness()}}}"
        self.add(block, "WhileRegion", self.state(block), STATE, STATE, rest)

    def graph(self, block: Block) -> str:
        """Adds a graph of several islands, and returns its result."""
        graph, controls = block.inner(), list[str]()
        for _ in range(self.random.randint(1, 5)):
            island = self.fill(Block(list(graph.numbers), list(graph.handles), graph.depth), 3)
            island.lines.append(f"tf_executor.yield {self.number(island)} : {FLOAT}")
            output, control = self.name(), self.name()
            awaited = ", ".join(earlier for earlier in controls if self.random.random() < 0.3)
            graph.lines.append(f"{output}, {control} = tf_executor.island({awaited}) {island.text()}")
            graph.numbers.append(output)
            controls.append(control)
        fetched = f"{self.number(graph)}, {self.random.choice(controls)} : {FLOAT}, !tf_executor.control"
        graph.lines.append(f"tf_executor.fetch {fetched}")
        block.numbers.append(self.name())
        block.lines.append(f"{block.numbers[-1]} = tf_executor.graph {graph.text()}")
        return block.numbers[-1]

    def function(self, body: Block, returned: str, gives: str) -> str:
        name = f"@f{len(self.functions)}"
        body.lines.append(f"return {returned} : {gives}")
        self.functions.append(f"func.func {name}(%x: {FLOAT}, %a: {HANDLE}, %b: {HANDLE}) -> ({gives}) {body.text()}\n")
        return name

    def condition(self) -> str:
        body = entry_block()
        self.plain(body)
        return self.function(body, self.predicate(body), FLAG)

    def module(self) -> str:
        """The reference loads the `tf` dialect only for a text that mentions it, hence the attribute."""
        return "module attributes {tf.versions = {producer = 1 : i32}} {\n" + "".join(self.functions) + "}\n"


def entry_block() -> Block:
    return Block(["%x"], ["%a", "%b"])


def functions(seed: int, has_regions: bool = True) -> str:
    """Functions without graphs. Each may call those before it."""
    writer = Writer(seed, has_regions, has_graphs=False)
    for most in (2, 3, 7):
        body = writer.fill(entry_block(), most)
        returned = writer.state(body) if writer.random.random() < 0.3 else f"{writer.number(body)}, %a, %b"
        writer.callees.append(writer.function(body, returned, STATE))
    return writer.module()


def graph(seed: int) -> str:
    """A function that is one graph, with others inside."""
    writer, body = Writer(seed, has_regions=True, has_graphs=True), entry_block()
    writer.function(body, writer.graph(body), FLOAT)
    return writer.module()
