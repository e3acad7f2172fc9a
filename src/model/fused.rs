//! `_FusedConv2D` has gained the attribute `TArgs`, without a default. Before, all its arguments had
//! the type `T`. Older graphs, above all those of TensorFlow.js, lack it, and TensorFlow refuses them.

use crate::proto::{ListValue, Value};

pub const OP: &str = "_FusedConv2D";
pub const TYPES_KEY: &str = "TArgs";

/// The value for [`TYPES_KEY`] of a node that lacks it. `attr` gives the node's attributes.
pub fn missing_types<'a>(attr: impl Fn(&str) -> Option<&'a Value>, input_count: usize) -> Option<Value> {
    let (None, Some(&Value::Type(dtype)), Some(&Value::I(count))) = (attr(TYPES_KEY), attr("T"), attr("num_args"))
    else {
        return None;
    };
    let count = usize::try_from(count).ok().filter(|&count| count < input_count)?;
    Some(Value::List(Box::new(ListValue { r#type: vec![dtype; count], ..ListValue::default() })))
}
