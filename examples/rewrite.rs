//! A rewrite of one's own: spells each LeakyRelu as `Maximum(x, alpha * x)`, for a runtime that lacks the op.
//!
//! `cargo run --example rewrite -- model.pb rewritten.pb`

use graphdef::nodes::{Attribute, GraphEditor, NodeId};
use graphdef::{DataType, Model, ReadOptions, Result, SaveOptions, Tensor};

fn main() -> Result<()> {
    let [_, input, output] = &Vec::from_iter(std::env::args())[..] else {
        eprintln!("usage: rewrite MODEL OUTPUT");
        std::process::exit(2);
    };
    let mut model = Model::open(input, &ReadOptions::default())?;
    let mut count = model.edit_graph(expand_all)?;
    for function in Vec::from_iter(model.functions().filter_map(|function| function.name().map(str::to_owned))) {
        count += model.edit_function(&function, expand_all)?;
    }
    model.save(output, &SaveOptions::default())?;
    println!("rewrote {count} nodes");
    Ok(())
}

fn expand_all(graph: &mut GraphEditor) -> Result<usize> {
    let floats = graph.nodes().filter(|node| node.op() == "LeakyRelu" && node.output_types() == [DataType::DtFloat]);
    // With a steeper slope the Maximum would pick the other side.
    let found = Vec::from_iter(floats.filter_map(|node| match node.attr("alpha") {
        Some(Attribute::Float(alpha @ ..=1.0)) => Some((node.id(), alpha)),
        _ => None,
    }));
    found.iter().try_for_each(|&(id, alpha)| expand(graph, id, alpha))?;
    Ok(found.len())
}

fn expand(graph: &mut GraphEditor, old: NodeId, alpha: f32) -> Result<()> {
    let node = graph.node(old)?;
    let (name, x, controls) = (node.name().to_owned(), node.inputs()[0], node.control_inputs().to_vec());
    let alpha = graph.constant(&format!("{name}/alpha"), &Tensor::scalar(alpha))?;
    // Inside a TF1 loop, a constant needs a control input to be in the loop's frame.
    graph.add_control_input(alpha.node, x.node)?;
    let scaled = graph.add(&format!("{name}/scaled"), "Mul", &[alpha, x], &[])?;
    let new = graph.add(&format!("{name}/maximum"), "Maximum", &[x, scaled.output(0)], &[])?;
    controls.into_iter().try_for_each(|control| graph.add_control_input(new, control))?;

    graph.replace_uses(old.output(0), new.output(0))?;
    for user in graph.users(old)? {
        graph.remove_control_input(user, old)?;
        graph.add_control_input(user, new)?;
    }
    graph.remove(old)?;
    graph.rename(new, &name)
}
