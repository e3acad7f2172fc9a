//! Import shows an unknown dtype as `variant`. Export tells those from real variants.

use foldhash::HashMap;

use crate::graph::{Body, NodeId, Output};
use crate::proto::DataType;

/// Makes the dtype unknown again wherever a variant only stands for that.
pub fn forget_variants(body: &mut Body) {
    let is_argument = body.argument_mask();
    let has_variant = |&id: &NodeId| !is_argument[id.index()] && body[id].outputs.contains(&DataType::DtVariant);
    let (defined, undefined): (Vec<_>, Vec<_>) =
        body.ids().filter(has_variant).partition(|&id| body[id].op.def.is_some());
    forget_undeclared(body, &defined);
    if !undefined.is_empty() {
        forget_unexpected(body, &undefined);
    }
}

/// A variant stands in where the op's definition gives no type.
fn forget_undeclared(body: &mut Body, nodes: &[NodeId]) {
    for &id in nodes {
        let node = &mut body[id];
        let declared = node.op.arg_types(node.op.output_args(), &node.attrs).unwrap_or_default();
        let known = |(port, &dtype): (usize, &DataType)| match (dtype, declared.get(port)) {
            (DataType::DtVariant, None | Some(DataType::DtInvalid)) => DataType::DtInvalid,
            _ => dtype,
        };
        node.outputs = node.outputs.iter().enumerate().map(known).collect();
    }
}

/// Import may have had a definition that export lacks. Then a variant stands in where a consumer expects another type.
fn forget_unexpected(body: &mut Body, nodes: &[NodeId]) {
    let mut outputs: HashMap<NodeId, Vec<DataType>> = nodes.iter().map(|&id| (id, body[id].outputs.to_vec())).collect();
    let is_variant = |input: &Output| body.dtype(*input) == DataType::DtVariant;
    for consumer in body.nodes.iter().filter(|node| node.inputs.iter().any(is_variant)) {
        let expected = consumer.op.arg_types(consumer.op.input_args(), &consumer.attrs).unwrap_or_default();
        for (input, dtype) in consumer.inputs.iter().zip(expected) {
            if is_variant(input)
                && !matches!(dtype.base(), DataType::DtVariant | DataType::DtInvalid)
                && let Some(dtypes) = outputs.get_mut(&input.node)
            {
                dtypes[input.port as usize] = DataType::DtInvalid;
            }
        }
    }
    outputs.into_iter().for_each(|(id, dtypes)| body[id].outputs = dtypes.into());
}
