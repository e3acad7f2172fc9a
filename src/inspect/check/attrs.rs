//! What is wrong with the values of a node's attributes.

use super::rules::{BAD_ATTRIBUTE, BAD_TENSOR, Breach, OUTPUT_SHAPES};
use crate::base::error::quoted;
use crate::graph::Node;
use crate::inspect::attrs::to_json;
use crate::inspect::view::View;
use crate::ops::Attr;
use crate::proto::{AttrDef, DataType, ListValue, TensorShapeProto, Value};
use crate::tensor::EncodedTensor;

/// It does not depend on the node's name, its inputs or a plain `_class`.
pub fn breaches(node: &Node, view: View) -> Vec<Breach> {
    let in_function = view.function.is_some();
    let mut breaches = Vec::new();
    for attr in node.attrs.iter() {
        let def = node.op.attr_defs().iter().find(|def| def.name == attr.key());
        let (rule, cause) = match (def, attr.key()) {
            _ if attr.is_placeholder() && (def.is_some() || in_function) => {
                (BAD_ATTRIBUTE, unbound_placeholder(attr, view))
            }
            (Some(def), _) => (BAD_ATTRIBUTE, bad_value(node, def, attr)),
            (None, "_output_shapes") => (OUTPUT_SHAPES.tolerated_if(in_function), bad_output_shapes(node, attr)),
            (None, "_class") => (BAD_ATTRIBUTE.tolerated_if(in_function), bad_class(attr)),
            (None, _) => continue,
        };
        breaches.extend(cause.map(|cause| (rule, format!("attribute {} {cause}", quoted(attr.key())))));
    }
    breaches.extend(bad_constant(node).map(|cause| (BAD_TENSOR, format!("attribute 'value': {cause}"))));
    breaches
}

fn unbound_placeholder(attr: &Attr, view: View) -> Option<String> {
    let Some(Value::Placeholder(name)) = attr.value() else { return None };
    match view.function {
        None => Some(format!("is the placeholder {}, outside any function", quoted(name))),
        Some(function) if function.signature.attr.iter().all(|def| def.name != *name) => {
            Some(format!("is the placeholder {}, which is no attribute of the function", quoted(name)))
        }
        Some(_) => None,
    }
}

fn bad_output_shapes(node: &Node, attr: &Attr) -> Option<String> {
    // TensorFlow ignores a list of other things.
    let listed = &attr.list().filter(|list| item_kinds(list).all(|(kind, _)| kind == "shape"))?.shape;
    if listed.len() < node.outputs.len() && node.op.def.is_some() {
        return Some(format!("covers {} of {} outputs", listed.len(), node.outputs.len()));
    }
    listed.iter().take(node.outputs.len()).find_map(bad_shape)
}

fn bad_class(attr: &Attr) -> Option<String> {
    Some(kind_of(attr, "list(string)"))
        .filter(|kind| kind != "list(string)")
        .map(|kind| format!("must be list(string), not {kind}"))
}

pub fn bad_shape(shape: &TensorShapeProto) -> Option<String> {
    shape.flaw().map(|flaw| format!("has a shape with {flaw}"))
}

fn bad_dtype(number: i32) -> Option<String> {
    match DataType::from_number(number) {
        DataType::DtInvalid => Some("is no valid type".to_owned()),
        dtype => dtype.is_ref().then(|| format!("is {}, and no attribute may be a reference type", dtype.name())),
    }
}

/// What making a `Const`'s kernel finds. Booleans and strings have to be read for it; numbers do not.
fn bad_constant(node: &Node) -> Option<String> {
    let attr = node.attrs.get("value").filter(|_| matches!(node.builtin_op(), "Const" | "HostConst"))?;
    let (tensor, (_, content)) = (EncodedTensor::of_attr(attr)?.ok()?, attr.tensor()?);
    let stated = node.attr("dtype").and_then(Attr::dtype).filter(|&dtype| dtype != DataType::DtInvalid);
    if let Some(stated) = stated.filter(|stated| stated.base() != tensor.dtype) {
        return Some(format!("it is {}, and dtype says {}", tensor.dtype.name(), stated.name()));
    }
    match tensor.dtype {
        _ if content.is_empty() => None,
        DataType::DtBool => {
            content.to_bytes().iter().find(|&&byte| byte > 1).map(|byte| format!("a bool's byte is {byte}"))
        }
        DataType::DtString => tensor.decode().err().map(|error| error.message().to_owned()),
        _ => None,
    }
}

/// The kinds of item that a list has, as an op's definition spells them, with their counts.
fn item_kinds(list: &ListValue) -> impl Iterator<Item = (&'static str, usize)> {
    let ListValue { s, i, f, b, r#type, shape, tensor, func } = list;
    let counts = [s.len(), i.len(), f.len(), b.len(), r#type.len(), shape.len(), tensor.len(), func.len()];
    ["string", "int", "float", "bool", "type", "shape", "tensor", "func"]
        .into_iter()
        .zip(counts)
        .filter(|kind| kind.1 > 0)
}

/// The kind of an attribute's value. An empty list is of any kind of list, and so of the `wanted` one.
fn kind_of(attr: &Attr, wanted: &str) -> String {
    let or_any_list = |other| if wanted.starts_with("list") { wanted } else { other };
    let kind = match attr.value() {
        Some(Value::List(list)) => {
            let mut kinds = item_kinds(list).map(|(kind, _)| format!("list({kind})"));
            return kinds.find(|kind| kind != wanted).unwrap_or_else(|| or_any_list("list").to_owned());
        }
        // Old writers left an empty list unset.
        None => or_any_list("empty"),
        Some(Value::S(_)) => "string",
        Some(Value::I(_)) => "int",
        Some(Value::F(_)) => "float",
        Some(Value::B(_)) => "bool",
        Some(Value::Type(_)) => "type",
        Some(Value::Shape(_)) => "shape",
        Some(Value::Tensor(_)) => "tensor",
        Some(Value::Func(_)) => "func",
        Some(Value::Placeholder(_)) => "placeholder",
    };
    kind.to_owned()
}

fn bad_value(node: &Node, def: &AttrDef, attr: &Attr) -> Option<String> {
    // `validate` reports an attribute that gives no valid type or length to an input or output.
    let args = || node.op.input_args().iter().chain(node.op.output_args());
    let gives_a_type = args().any(|arg| arg.type_attr == def.name);
    let gives_a_length = args().any(|arg| arg.number_attr == def.name || arg.type_list_attr == def.name);
    let (kind, wanted) = (kind_of(attr, &def.r#type), &def.r#type);
    if kind != *wanted {
        let is_reported = gives_a_type || (gives_a_length && attr.list().is_none());
        return (!is_reported).then(|| format!("must be {}, not {kind}", wanted.escape_debug()));
    }
    let bad_item = match attr.value() {
        Some(&Value::Type(number)) if gives_a_type && DataType::from_number(number) == DataType::DtInvalid => {
            return None;
        }
        Some(&Value::Type(number)) => bad_dtype(number),
        Some(Value::Shape(shape)) => bad_shape(shape),
        Some(Value::List(list)) => {
            list.r#type.iter().copied().find_map(bad_dtype).or_else(|| list.shape.iter().find_map(bad_shape))
        }
        _ => None,
    };
    bad_item.or_else(|| below_minimum(def, attr)).or_else(|| not_allowed(def, attr))
}

fn below_minimum(def: &AttrDef, attr: &Attr) -> Option<String> {
    let len = attr.list().map_or(0, |list| item_kinds(list).map(|kind| kind.1).sum::<usize>() as i64);
    (def.has_minimum && attr.int().unwrap_or(len) < def.minimum).then(|| {
        let what = attr.int().map_or(format!("has {len} items"), |value| format!("is {value}"));
        format!("{what}, and the least allowed is {}", def.minimum)
    })
}

fn not_allowed(def: &AttrDef, attr: &Attr) -> Option<String> {
    let Some(Value::List(allowed)) = def.allowed_values.as_ref()?.value.as_ref() else { return None };
    let is_allowed = match attr.value()? {
        Value::S(text) => allowed.s.contains(text),
        Value::Type(dtype) => allowed.r#type.contains(dtype),
        Value::List(list) => {
            list.s.iter().all(|text| allowed.s.contains(text))
                && list.r#type.iter().all(|dtype| allowed.r#type.contains(dtype))
        }
        _ => true,
    };
    let choices = || to_json(&Attr::of_list("", (**allowed).clone()));
    (!is_allowed).then(|| format!("is {}, and the op allows {}", to_json(attr), choices()))
}
