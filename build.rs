//! Compiles `proto/` into prost messages and the static tables that drive protobuf text, and encodes
//! the op definitions.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROOTS: [&str; 6] = [
    "tensorflow/core/protobuf/saved_model.proto",
    "tensorflow/core/protobuf/control_flow.proto",
    "tensorflow/core/protobuf/tensor_bundle.proto",
    "tensorflow/core/util/saved_tensor_slice.proto",
    "tensorflow/python/training/checkpoint_state.proto",
    "xla/xla_data.proto",
];
const OP_DEFINITIONS: &str = "src/ops/definitions.tsv";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=proto");
    println!("cargo::rerun-if-changed={OP_DEFINITIONS}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut schemas = compile_schemas()?;
    for file in &mut schemas.file {
        file.source_code_info = None;
    }
    fs::write(out.join("descriptors.bin"), schemas.encode_to_vec())?;
    fs::write(out.join("schema.rs"), schema_tables(&schemas)?)?;
    encode_op_definitions(&schemas, &out)?;
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        .boxed(".tensorflow.AttrValue.value.tensor")
        .boxed(".tensorflow.AttrValue.value.list")
        .boxed(".tensorflow.AttrValue.value.func")
        .boxed(".tensorflow.OpDef.ArgDef.experimental_full_type")
        .enum_attribute(
            ".tensorflow.DataType",
            "/// The type of a tensor's elements: TensorFlow's `DataType`.\n#[non_exhaustive]\n#[allow(missing_docs)]",
        )
        // prost's own Debug has a helper type for each field, which is slow to compile.
        .skip_debug(["."])
        .type_attribute(".", "#[derive(Debug)]")
        .enable_type_names()
        .compile_well_known_types()
        .include_file("messages.rs")
        .compile_fds(schemas)?;
    Ok(())
}

#[cfg(not(feature = "protobuf-src"))]
fn compile_schemas() -> Result<FileDescriptorSet> {
    Ok(protox::compile(ROOTS, ["proto"])?)
}

#[cfg(feature = "protobuf-src")]
fn compile_schemas() -> Result<FileDescriptorSet> {
    Ok(prost_build::Config::new()
        .protoc_executable(protobuf_src::protoc())
        .load_fds(&ROOTS, &[PathBuf::from("proto"), protobuf_src::include()])?)
}

/// Writes the OpDefs in a row, each after its length, and a table of where each starts. Parsing
/// their text would be a tenth of a small translation's time.
fn encode_op_definitions(schemas: &FileDescriptorSet, out: &Path) -> Result<()> {
    let pool = DescriptorPool::from_file_descriptor_set(schemas.clone())?;
    let op_def = pool.get_message_by_name("tensorflow.OpDef").ok_or("the schemas have no OpDef")?;
    let (mut starts, mut encoded) = (String::new(), Vec::new());
    for row in fs::read_to_string(OP_DEFINITIONS)?.lines() {
        let (name, text) = row.split_once('\t').ok_or("a row has no tab")?;
        writeln!(starts, "{name}\t{}", encoded.len())?;
        DynamicMessage::parse_text_format(op_def.clone(), text)?.encode_length_delimited(&mut encoded)?;
    }
    fs::write(out.join("op_starts.tsv"), starts)?;
    Ok(fs::write(out.join("op_defs.bin"), encoded)?)
}

/// One static for each message and enum, in the shape that `src/proto/schema.rs` declares.
fn schema_tables(schemas: &FileDescriptorSet) -> Result<String> {
    let mut tables = Tables::default();
    for file in &schemas.file {
        let is_proto2 = file.syntax() != "proto3";
        tables.add_scope(file.package(), &file.message_type, &file.enum_type, is_proto2)?;
    }
    let Tables { mut code, messages } = tables;
    writeln!(code, "static MESSAGES: &[&MessageType] = &[{messages}];")?;
    Ok(code)
}

#[derive(Default)]
struct Tables {
    code: String,
    messages: String,
}

impl Tables {
    fn add_scope(
        &mut self,
        scope: &str,
        messages: &[DescriptorProto],
        enums: &[EnumDescriptorProto],
        is_proto2: bool,
    ) -> Result<()> {
        for enumeration in enums {
            let name = format!("{scope}.{}", enumeration.name());
            let values: Vec<_> = enumeration.value.iter().map(|v| (v.name(), v.number())).collect();
            writeln!(
                self.code,
                "pub static {}: EnumType = EnumType {{ name: {name:?}, values: &{values:?} }};",
                static_name(&name)
            )?;
        }
        for message in messages {
            let name = format!("{scope}.{}", message.name());
            self.add_message(&name, message, is_proto2)?;
            self.add_scope(&name, &message.nested_type, &message.enum_type, is_proto2)?;
        }
        Ok(())
    }

    fn add_message(&mut self, name: &str, message: &DescriptorProto, is_proto2: bool) -> Result<()> {
        let is_map_entry = message.options.as_ref().is_some_and(|options| options.map_entry());
        let mut fields: Vec<_> = message.field.iter().collect();
        fields.sort_by_key(|field| field.number());
        let mut rows = String::new();
        for field in fields {
            let kind = match field.r#type() {
                nested @ (Type::Message | Type::Enum) => format!("{nested:?}(&{})", static_name(field.type_name())),
                scalar => format!("{scalar:?}"),
            };
            let has_presence =
                is_proto2 || is_map_entry || field.oneof_index.is_some() || field.r#type() == Type::Message;
            let presence = match field.label() {
                Label::Repeated => "Repeated",
                _ if has_presence => "Explicit",
                _ => "Implicit",
            };
            writeln!(
                rows,
                "Field {{ name: {:?}, number: {}, kind: Kind::{kind}, presence: Presence::{presence}, oneof: {:?} }},",
                field.name(),
                field.number(),
                field.oneof_index,
            )?;
        }
        let ident = static_name(name);
        write!(self.messages, "&{ident},")?;
        writeln!(
            self.code,
            "pub static {ident}: MessageType = \
             MessageType {{ name: {name:?}, is_map_entry: {is_map_entry}, fields: &[{rows}] }};"
        )?;
        Ok(())
    }
}

/// `.tensorflow.AttrValue.ListValue` gives `ATTR_VALUE__LIST_VALUE`.
fn static_name(full_name: &str) -> String {
    let name = full_name.trim_start_matches('.').trim_start_matches("tensorflow.");
    let mut result = String::new();
    let mut after_lower_case = false;
    for letter in name.replace('.', "__").chars() {
        if letter.is_ascii_uppercase() && after_lower_case {
            result.push('_');
        }
        after_lower_case = letter.is_ascii_lowercase();
        result.push(letter.to_ascii_uppercase());
    }
    result
}
