//! `experimental_type`, which TensorFlow makes anew from the OpDef's templates.

use crate::graph::Node;
use crate::proto::full_type_def::Attr as Parameter;
use crate::proto::{DataType, FullTypeDef, FullTypeId, Value};

/// `None` unless an output of the op has a template that the attributes can fill.
pub fn of(node: &Node) -> Option<FullTypeDef> {
    let templates = || node.op.output_args().iter().map(|arg| arg.experimental_full_type.as_deref());
    // This one op has a type constructor, which says that it has no outputs, and no template.
    if node.op.name != "MakeIterator" {
        templates().flatten().next()?;
    }
    let args = templates()
        .map(|template| template.map_or(Some(FullTypeDef::default()), |template| fill(node, template, None)));
    Some(FullTypeDef { type_id: FullTypeId::TftProduct.into(), args: args.collect::<Option<_>>()?, attr: None })
}

/// The dtypes of the attribute that a variable names.
fn dtypes<'a>(node: &'a Node, variable: &FullTypeDef) -> Option<&'a [i32]> {
    let Some(Parameter::S(key)) = &variable.attr else { return None };
    match node.attr(key)?.value()? {
        Value::Type(dtype) => Some(std::slice::from_ref(dtype)),
        Value::List(list) => Some(&list.r#type),
        _ => None,
    }
}

/// `bound` is the value of the variable inside a "for each".
fn fill(node: &Node, template: &FullTypeDef, bound: Option<i32>) -> Option<FullTypeDef> {
    match (template.type_id(), &template.args[..]) {
        (FullTypeId::TftVar, _) => {
            let dtype = bound.or_else(|| <[i32; 1]>::try_from(dtypes(node, template)?).ok().map(|[only]| only))?;
            Some(FullTypeDef { type_id: element_id(DataType::from_number(dtype)).into(), ..FullTypeDef::default() })
        }
        (FullTypeId::TftForEach, [container, item, variable]) => {
            let args =
                dtypes(node, variable)?.iter().map(|&dtype| fill(node, item, Some(dtype))).collect::<Option<_>>()?;
            Some(FullTypeDef { args, ..container.clone() })
        }
        (_, args) => {
            let mut args: Vec<FullTypeDef> = args.iter().map(|arg| fill(node, arg, bound)).collect::<Option<_>>()?;
            // What holds a tensor of variants is left without arguments.
            let is_variant = |arg: &FullTypeDef| {
                arg.args.first().is_some_and(|element| element.type_id() == FullTypeId::TftLegacyVariant)
            };
            if args.iter().any(|arg| arg.type_id() == FullTypeId::TftTensor && is_variant(arg)) {
                args.clear();
            }
            Some(FullTypeDef { args, ..template.clone() })
        }
    }
}

/// The two enums spell most names alike.
fn element_id(dtype: DataType) -> FullTypeId {
    match dtype {
        DataType::DtVariant => FullTypeId::TftLegacyVariant,
        _ => FullTypeId::from_str_name(&dtype.as_str_name().replacen("DT", "TFT", 1)).unwrap_or_default(),
    }
}
