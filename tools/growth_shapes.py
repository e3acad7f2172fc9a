"""Graphs and modules of awkward shapes, as text of a given size. A graph's output is named `out`."""

FLOAT = "value { type: DT_FLOAT }"
T, DTYPE = f"attr {{ key: 'T' {FLOAT} }}", f"attr {{ key: 'dtype' {FLOAT} }}"
SCALAR = "attr { key: 'shape' value { shape {} } }"
TENSOR = "tensor<f32>"


def node(name: str, op: str, inputs: list[str], attrs: str = T, field: str = "node") -> str:
    return f"{field} {{ name: '{name}' op: '{op}' input: {inputs} {attrs} }}\n"


def placeholder(name: str) -> str:
    return node(name, "Placeholder", [], DTYPE + SCALAR)


def total(inputs: list[str]) -> str:
    return node("out", "AddN", inputs, f"{T} attr {{ key: 'N' value {{ i: {len(inputs)} }} }}")


def function(name: str, op: str, attrs: str) -> str:
    """Applies one op, which may be a function, to its argument."""
    signature = f"name: '{name}' input_arg {{ name: 'x' type: DT_FLOAT }} output_arg {{ name: 'y' type: DT_FLOAT }}"
    body = node("n", op, ["x"], attrs, "node_def")
    return f"function {{ signature {{ {signature} }} {body} ret {{ key: 'y' value: 'n:y:0' }} }}\n"


def library(functions: list[str]) -> str:
    return "library {\n" + "".join(functions) + "}\n"


def chain(size: int) -> str:
    links = (node(f"n{i + 1}", "Identity" if i % 2 else "Tanh", [f"n{i}"]) for i in range(size))
    return placeholder("n0") + "".join(links) + total([f"n{size}"])


def fan_in(size: int) -> str:
    names = [f"n{i}" for i in range(size)]
    return "".join(map(placeholder, names)) + total(names)


def fan_out(size: int) -> str:
    names = [f"n{i}" for i in range(size)]
    return placeholder("x") + "".join(node(name, "Tanh", ["x"]) for name in names) + total(names)


def many_functions(size: int) -> str:
    calls = "".join(node(f"n{i}", f"f{i}", ["x"], "") for i in range(size))
    functions = library([function(f"f{i}", "Tanh", T) for i in range(size)])
    return placeholder("x") + calls + total([f"n{i}" for i in range(size)]) + functions


def deep_calls(size: int) -> str:
    callers = (function(f"f{i + 1}", f"f{i}", "") for i in range(size))
    return placeholder("x") + node("out", f"f{size}", ["x"], "") + library([function("f0", "Tanh", T), *callers])


def variables(size: int) -> str:
    """The variables are `v0`, `v1` and so on. Each is a float."""
    handles = (node(f"v{i}", "VarHandleOp", [], DTYPE + SCALAR) for i in range(size))
    reads = (node(f"r{i}", "ReadVariableOp", [f"v{i}"], DTYPE) for i in range(size))
    return "".join([*handles, *reads]) + total([f"r{i}" for i in range(size)])


def one_name(size: int) -> str:
    ops = 'tf_executor.island wraps "tf.NoOp"() : () -> () loc("same")\n' * size
    return f"func.func @main() {{ tf_executor.graph {{\n{ops}}} return }}\n"


def replicas(size: int) -> str:
    operands = ", ".join(["%x"] * size)
    return f"""func.func @main(%x: {TENSOR}) {{ tf_executor.graph {{ %done = tf_executor.island {{
      tf_device.replicate([{operands}] as %one: {TENSOR}) {{n = {size} : i32}} {{
        %y = "tf.Tanh"(%one) : ({TENSOR}) -> {TENSOR}
        tf_device.return
      }} tf_executor.yield }} tf_executor.fetch %done : !tf_executor.control }} return }}"""
