"""Writes proto/ and the op tables in src/ops/ from the installed TensorFlow wheel.

Usage: $(tools/reference/setup)/venv/bin/python tools/regenerate.py
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from google.protobuf import descriptor, descriptor_pb2, text_format
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from tensorflow.compiler.xla import xla_data_pb2
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import control_flow_pb2, saved_model_pb2, tensor_bundle_pb2
from tensorflow.core.util import saved_tensor_slice_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import test_ops
from tensorflow.python.training import checkpoint_state_pb2

ROOT = Path(__file__).resolve().parent.parent
HEADERS = Path(tf.__file__).parent / "include/tensorflow/compiler/mlir/tensorflow/ir"

# Derived attributes that the OpDef ties to no operand or result; the headers do not give their source.
SOURCES_OUTSIDE_OPDEF = {
    ("VarHandleOp", "dtype"): "subtype",
    ("VarHandleOp", "shape"): "subtype-shape",
    ("_XlaAotOnlyVarHandleOp", "dtype"): "subtype",
    ("_XlaAotOnlyVarHandleOp", "shape"): "subtype-shape",
    ("TensorListReserve", "element_dtype"): "subtype",
    ("EmptyTensorList", "element_dtype"): "subtype",
}

# The dialect has these ops too, but the wheel does not ship their header.
ROWS_OUTSIDE_HEADERS = [
    "CalibrationStatisticsSaver\tcalibration_methods!,ids!,output_file_path!\tTin=operand",
    "CustomAggregator\tcalibration_method!,id!,max_percentile!,min_percentile!,num_bins!\t",
    "DumpTensor\tenabled!,file_name!,func_name!,log_dir_path!,node_name!\tT=operand",
]


def type_name(field: Field) -> str:
    return str(field.type_name or Field.Type.Name(field.type).removeprefix("TYPE_").lower())


def enum_lines(enum: descriptor_pb2.EnumDescriptorProto) -> Iterator[str]:
    yield f"enum {enum.name} {{"
    if enum.options.allow_alias:
        yield "  option allow_alias = true;"
    yield from (f"  {value.name} = {value.number};" for value in enum.value)
    yield "}"


def field_line(field: Field, message: descriptor_pb2.DescriptorProto, syntax: str) -> str:
    maps = {nested.name: nested for nested in message.nested_type if nested.options.map_entry}
    if entry := maps.get(field.type_name.rpartition(".")[2]):
        return f"map<{type_name(entry.field[0])}, {type_name(entry.field[1])}> {field.name} = {field.number};"
    label = ""
    if field.label == Field.LABEL_REPEATED:
        label = "repeated "
    elif field.proto3_optional or (syntax == "proto2" and not field.HasField("oneof_index")):
        label = "optional "
    packed = f" [packed = {str(field.options.packed).lower()}]" if field.options.HasField("packed") else ""
    return f"{label}{type_name(field)} {field.name} = {field.number}{packed};"


def message_lines(message: descriptor_pb2.DescriptorProto, syntax: str) -> Iterator[str]:
    body = [line for enum in message.enum_type for line in enum_lines(enum)]
    for nested in message.nested_type:
        if not nested.options.map_entry:
            body += message_lines(nested, syntax)
    choices: dict[int, list[str]] = {}
    for field in message.field:
        in_oneof = field.HasField("oneof_index") and not field.proto3_optional
        (choices.setdefault(field.oneof_index, []) if in_oneof else body).append(field_line(field, message, syntax))
    for index, lines in choices.items():
        body += [f"oneof {message.oneof_decl[index].name} {{", *(f"  {line}" for line in lines), "}"]
    yield from (f"message {message.name} {{", *(f"  {line}" for line in body), "}")


def reachable_types(message: descriptor.Descriptor, found: set[str]) -> set[str]:
    """The top-level messages and enums that `message` needs."""
    for field in message.fields:
        used = field.message_type or field.enum_type
        if used and used.full_name not in found:
            found.add(used.full_name)
            if field.message_type:
                reachable_types(used, found)
    return found


def write_schema(file: descriptor.FileDescriptor, only: set[str] | None = None) -> None:
    proto = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    syntax = "proto3" if proto.syntax == "proto3" else "proto2"

    def wanted(name: str) -> bool:
        return only is None or any(f"{used}.".startswith(f"{proto.package}.{name}.") for used in only)

    blocks = [
        [f"// Written by tools/regenerate.py from the descriptors of TensorFlow {tf.__version__} (Apache-2.0)."],
        [f'syntax = "{syntax}";'],
        [f"package {proto.package};"],
        [f'import "{name}";' for name in proto.dependency],
        *(list(enum_lines(enum)) for enum in proto.enum_type if wanted(enum.name)),
        *(list(message_lines(message, syntax)) for message in proto.message_type if wanted(message.name)),
    ]
    path = ROOT / "proto" / file.name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join("\n".join(block) for block in blocks if block) + "\n")


def write_schemas() -> None:
    shutil.rmtree(ROOT / "proto", ignore_errors=True)
    roots = (saved_model_pb2, control_flow_pb2, tensor_bundle_pb2, saved_tensor_slice_pb2, checkpoint_state_pb2)
    pending = [root.DESCRIPTOR for root in roots]
    while pending:
        file = pending.pop()
        write_schema(file)
        pending += [used for used in file.dependencies if not used.name.startswith("google/")]
    write_schema(xla_data_pb2.DESCRIPTOR, reachable_types(xla_data_pb2.OpSharding.DESCRIPTOR, {"xla.OpSharding"}))


def op_definitions() -> dict[str, op_def_pb2.OpDef]:
    ops = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())).op
    for op in ops:
        op.ClearField("summary")
        for described in (op, *op.input_arg, *op.output_arg, *op.attr):
            described.ClearField("description")
    return {op.name: op for op in ops}


def source(op: op_def_pb2.OpDef, attribute: str) -> str:
    """Where export finds the value of a derived attribute."""
    if special := SOURCES_OUTSIDE_OPDEF.get((op.name, attribute)):
        return special
    for side, arguments in (("operand", op.input_arg), ("result", op.output_arg)):
        if any(attribute in (a.type_attr, a.number_attr, a.type_list_attr) for a in arguments):
            return side
    kind = next((a.type for a in op.attr if a.name == attribute), "")
    return {"shape": "result-shape", "list(shape)": "result-shapes"}.get(kind, "none")


def dialect_rows(ops: dict[str, op_def_pb2.OpDef]) -> Iterator[str]:
    """Name, properties (`!` marks a required one), and derived attributes with their sources."""
    text = "".join((HEADERS / name).read_text() for name in ("tf_all_ops.h.inc", "host_runtime/tfrt_ops.h.inc"))
    classes = dict(re.findall(r"^class (\w+)(?: : [^\n]*)? \{\n(.*?)^\};", text, re.MULTILINE | re.DOTALL))
    for class_name, body in classes.items():
        if not (named := re.search(r'StringLiteral\("tf\.([\w.]+)"\)', body)):
            continue
        adaptor = classes[f"{class_name}GenericAdaptorBase"]
        properties = re.findall(r"using (\w+)Ty = ", adaptor)
        required = re.findall(r"propStorage = this->(\w+);\s+return ::llvm::cast<", adaptor)
        listed = re.search(r"attrNames\[\] = \{(.*)\};", body)
        names = re.findall(r'"(\w+)"', listed[1]) if listed else []
        op = ops.get(named[1], op_def_pb2.OpDef())
        yield "\t".join(
            [
                named[1],
                ",".join(name + "!" * (name in required) for name in sorted(properties)),
                ",".join(f"{name}={source(op, name)}" for name in sorted(names) if name not in properties),
            ]
        )


def write_table(name: str, rows: list[str]) -> None:
    """Rows are sorted so that the library can bisect the file."""
    (ROOT / "src/ops" / name).write_text("".join(f"{row}\n" for row in sorted(rows)))


def main() -> None:
    write_schemas()
    ops = op_definitions()
    write_table("dialect.tsv", [*dialect_rows(ops), *ROWS_OUTSIDE_HEADERS])
    write_table("test_ops.tsv", [f"{name}\t" for name in ops if hasattr(test_ops, name)])
    rows = []
    for name, op in ops.items():
        op.ClearField("name")
        rows.append(f"{name}\t{text_format.MessageToString(op, as_one_line=True, use_short_repeated_primitives=True)}")
    write_table("definitions.tsv", rows)


if __name__ == "__main__":
    main()
