//! `quant-merge-initializer-function-ops-to-main`: the graphs of the initializers move into `@main`.

use super::main_graph::{Input, MainGraph, not_found};
use crate::base::error::{Error, Result, Severity};
use crate::dialect::func::{FUNC, Head};
use crate::dialect::tf::NO_OP;
use crate::dialect::tf_executor::{end_of, only_graph};
use crate::dialect::tf_saved_model::{INIT_OP, INITIALIZER_TYPE, RESTORE_OP, initializers, session_initializer};
use crate::ir::{Ir, Mapping, NewOperation, Operation, SymbolTable};
use crate::passes::pass::Pass;
use crate::syntax::type_text;

pub const PASS: Pass = Pass {
    name: "quant-merge-initializer-function-ops-to-main",
    summary: "Move the graphs of a SavedModel's initializers into @main",
    options: &[],
    run: |ir, _| run(ir),
};

fn run(ir: &mut Ir) -> Result<()> {
    let mut symbols = SymbolTable::of(ir, ir.root);
    let is_public = |&found: &Operation| {
        ir[found].name == FUNC && ir.text_attr(found, "sym_visibility").is_none_or(|word| word == "public")
    };
    let main = ["main", "serving_default"].into_iter().filter_map(|name| symbols.get(name)).find(is_public);
    let main = MainGraph::of(ir, main.ok_or_else(|| not_found(ir))?);
    let Some((main, session)) = main.zip(session_initializer(ir, ir.root)) else { return Ok(()) };
    let mut functions = initializers(ir, &symbols, session);
    functions.iter().try_for_each(|&function| validate(ir, function, main)).map_err(|error| {
        let summary = Error::new("Validation on initializer functions failed.").at(ir[ir.root].offset);
        error.followed_by(Severity::Error, summary)
    })?;
    // Variables are restored first, and the restorer's argument must precede any that is bound.
    for kind in [RESTORE_OP, INIT_OP] {
        let Some(&function) =
            functions.iter().find(|&&function| ir.text_attr(function, INITIALIZER_TYPE) == Some(kind))
        else {
            continue;
        };
        if !merge(ir, function, kind, main) {
            break;
        }
        functions.retain(|&other| other != function);
        symbols.erase(ir, function);
    }
    let names = Vec::from_iter(functions.into_iter().map(|function| ir.symbol_name(function).to_owned()));
    let remaining = ir.array_attr(names, |ir, name| ir.symbol_attr(&name));
    ir.set_attr(session, "initializers", remaining);
    Ok(())
}

fn validate(ir: &Ir, function: Operation, main: MainGraph) -> Result<()> {
    let Some(fetch) = only_graph(ir, function).map(|graph| end_of(ir, graph)) else { return Ok(()) };
    let name = ir.symbol_name(function);
    let (message, place) = if let Some(&data) = ir.split_operands(fetch).0.first() {
        let (rule, ty) =
            ("All initializer function's fetches should be tf_executor::ControlType", type_text(ir, ir.type_of(data)));
        (
            format!("Validation failed for the initializer function: {name}. {rule}. Got: {}.", ty.trim_matches('\'')),
            fetch,
        )
    } else if ir.attr(function, INITIALIZER_TYPE).is_none() {
        (format!("Initializer func op does not have {INITIALIZER_TYPE} attribute. Func op: {name}"), function)
    } else if function == main.function {
        (format!("The main function is itself an initializer: {name}"), function)
    } else {
        return Ok(());
    };
    Err(Error::new(message).at(ir[place].offset))
}

/// Returns whether `main` now runs it: only a graph that fetches something can be run.
fn merge(ir: &mut Ir, initializer: Operation, kind: &str, main: MainGraph) -> bool {
    let Some(graph) = only_graph(ir, initializer) else { return false };
    let head = Head::of(ir, initializer);
    let arguments = ir.entry_arguments(initializer).iter().zip(head.inputs).enumerate();
    let input = |(position, (&argument, (ty, attrs)))| {
        (argument, Input { ty, attrs, loc: ir.location_of(argument), tensor: format!("{kind}_{position}:0") })
    };
    let (used, inputs): (Vec<_>, Vec<_>) = arguments.map(input).filter(|&(argument, _)| ir.is_used(argument)).unzip();
    let mut mapping = Mapping::default();
    mapping.values.extend(used.into_iter().zip(main.add_arguments(ir, &inputs)));
    let controls = main.copy(ir, graph, mapping);
    if !controls.is_empty() {
        main.add_target(ir, &format!("{kind}_{}", head.name), NewOperation::named(NO_OP), &controls);
        let fetch = end_of(ir, main.graph);
        ir[fetch].loc = ir[main.graph].loc;
    }
    !controls.is_empty()
}
