//! Brings any function into the form that the exporter takes: one graph of islands that each wrap one operation.
//!
//! Operations with effects keep the order that they need through control edges, and become control results.

use foldhash::{HashMap, HashSet};

use super::analysis::{Analysis, BRANCH_IDS, Branches, Order, parse_branches};
use super::islands::{
    clear_controls, dissolve, has_tf1_branches, is_empty, islands_of, isolate, join, no_op_after, whole_graph,
};
use super::pass::Context;
use super::quirks::Quirks;
use super::verify_for_export::{MORE_THAN_A_GRAPH, SEVERAL_BLOCKS, irregular, irregularity};
use super::{functional_to_executor, region_control_flow_to_functional};
use crate::base::error::{Error, Result};
use crate::dialect::tf_executor::{self, GRAPH, control, end_of, wrapped};
use crate::dialect::{func, tf};
use crate::ir::{AttributeData, Ir, NewOperation, Operation, Place, Value};

/// Up to this many control edges stand between two sets of operations without a NoOp in the middle.
const MOST_DIRECT_EDGES: usize = 64;

/// The module must have passed the verifier.
pub fn prepare(ir: &mut Ir, context: &mut Context) -> Result<()> {
    region_control_flow_to_functional::run(ir, context)?;
    let unready = Vec::from_iter(
        func::functions(ir).filter(|&function| ir.entry_block(function).is_some() && !is_ready(ir, function)),
    );
    if unready.is_empty() {
        return Ok(());
    }
    unready.iter().try_for_each(|&function| make_one_graph(ir, function))?;
    let analysis = Analysis::of(ir, context);
    unready.into_iter().try_for_each(|function| {
        let order = analysis.order_with_branches(ir, function, &parallel_branches(ir, function));
        split_by_effects(ir, function, &order)
    })
}

/// The operations that say which parallel branches they are in.
fn parallel_branches(ir: &Ir, function: Operation) -> HashMap<Operation, Branches> {
    let marked =
        ir.find_symbol(BRANCH_IDS).map(|_| ir.innermost_first(function, |inner| ir.attr(inner, BRANCH_IDS).is_some()));
    let branches = |operation| Some((operation, parse_branches(ir.text_attr(operation, BRANCH_IDS)?)?));
    marked.into_iter().flatten().filter_map(branches).collect()
}

fn is_ready(ir: &Ir, function: Operation) -> bool {
    irregularity(ir, function).is_none()
        && tf_executor::only_graph(ir, function).is_none_or(|graph| returns_all_of(ir, graph))
}

fn returns_all_of(ir: &Ir, graph: Operation) -> bool {
    ir.next(graph).is_some_and(|terminator| ir[graph].results.are(ir.operands(terminator)))
}

/// Makes the function's body one graph whose results it returns.
fn make_one_graph(ir: &mut Ir, function: Operation) -> Result<()> {
    if ir.only_block(ir.regions(function)[0]).is_none() {
        return Err(irregular(ir, SEVERAL_BLOCKS, function));
    }
    let first_graph = ir.body(function).position(|operation| ir[operation].name == GRAPH);
    match (tf_executor::only_graph(ir, function), first_graph) {
        (Some(graph), _) => fetch_what_is_returned(ir, graph),
        (None, None) => {
            let island = functional_to_executor::enclose(ir, Quirks::default(), function);
            let fetch = ir.next(island).expect("a fetch follows");
            clear_controls(ir, fetch);
        }
        (None, Some(position)) => {
            let stray = ir.body(function).nth(usize::from(position == 0)).unwrap_or(function);
            return Err(Error::new(MORE_THAN_A_GRAPH).at(ir[stray].offset));
        }
    }
    Ok(())
}

fn fetch_what_is_returned(ir: &mut Ir, graph: Operation) {
    let (fetch, terminator) = (end_of(ir, graph), ir.next(graph).expect("a return follows"));
    ir.replace_results(graph, ir.operands(fetch).to_vec());
    let returned = ir.operands(terminator).to_vec();
    ir.set_operands(fetch, &[&returned, ir.split_operands(fetch).1].concat());
    let (result_types, regions) = (&ir.types_of_each(&returned), &[ir.take_region(ir.regions(graph)[0])]);
    let new = ir.replace(graph, NewOperation { result_types, regions, ..ir.like(graph) });
    ir.set_operands(terminator, &ir[new].results.to_vec());
}

/// Splits the islands of a function that is one graph, and keeps only the order that effects need.
pub fn split_by_effects(ir: &mut Ir, function: Operation, order: &Order) -> Result<()> {
    let graph = whole_graph(ir, function)?;
    let mut with_effects = Vec::new();
    let is_only = |island| ir.previous(island).is_none() && ir.next(island) == ir.terminator(graph);
    for island in
        Vec::from_iter(islands_of(ir, graph).filter(|&island| is_only(island) || wrapped(ir, island).is_none()))
    {
        split_island(ir, order, island, &mut with_effects)?;
    }
    // An operation in a branch that is not taken never finishes, so nothing may wait for it.
    if with_effects.is_empty() || has_tf1_branches(ir, graph) {
        return Ok(());
    }
    let fetch = end_of(ir, graph);
    let fetched: HashSet<Value> = ir.operands(fetch).iter().copied().collect();
    with_effects.retain(|control| !fetched.contains(control));
    ir.append_operands(fetch, &with_effects);
    let flag = ir.intern_attr(AttributeData::Unit);
    ir.set_attr(function, "tf.signature.is_stateful", flag);
    Ok(())
}

/// What is known of an operation that has its island.
#[derive(Clone, Copy, Default)]
struct Placed {
    /// The last operation with an effect that it is or waits for, after its position.
    follows: Option<(usize, Operation)>,
    is_awaited: bool,
}

/// Gives each operation of the island one of its own, and adds the controls of those with effects to `with_effects`.
fn split_island(ir: &mut Ir, order: &Order, island: Operation, with_effects: &mut Vec<Value>) -> Result<()> {
    if !ir.operands(island).is_empty() {
        hold_back_what_passes_through(ir, island);
    }
    let operations: Vec<Operation> = ir.body_before_terminator(island).collect();
    let mut entry = ir.operands(island).to_vec();
    if entry.len() * operations.len() > MOST_DIRECT_EDGES && operations.len() > 1 {
        entry = join(ir, Quirks::default(), entry, island);
    }
    let (mut placed, mut islands) = (HashMap::<Operation, Placed>::default(), Vec::new());
    for (position, operation) in operations.into_iter().enumerate() {
        if tf_executor::is_own(ir, operation) {
            return Err(Error::new(MORE_THAN_A_GRAPH).at(ir[operation].offset));
        }
        let producers = ir.operands(operation).iter().filter_map(|&operand| ir.producer(operand));
        let mut earlier: Vec<Operation> = producers.filter(|producer| placed.contains_key(producer)).collect();
        let by_data = earlier.iter().filter_map(|producer| placed[producer].follows).max();
        let data_count = earlier.len();
        let awaited =
            order.predecessors(operation).iter().filter(|&&other| by_data.is_none_or(|(_, last)| last != other));
        earlier.extend(awaited.filter_map(|&other| ir.parent(other)));
        for other in &earlier {
            placed.entry(*other).or_default().is_awaited = true;
        }
        let controls = match earlier[..] {
            [] => entry.clone(),
            _ => earlier[data_count..].iter().map(|&other| control(ir, other)).collect(),
        };
        let own = isolate(ir, operation, &controls, Place::Before(island));
        let follows = order.has_effect(operation).then_some((position, operation)).or(by_data);
        placed.insert(own, Placed { follows, is_awaited: false });
        with_effects.extend(order.has_effect(operation).then(|| control(ir, own)));
        islands.push(own);
    }
    let ends = islands.into_iter().filter(|own| !placed[own].is_awaited).map(|own| control(ir, own));
    pass_on_control(ir, island, ends.collect());
    dissolve(ir, island);
    Ok(())
}

/// A value from outside that is only passed on must still wait for the island's controls, and so must the
/// control of an empty island.
fn hold_back_what_passes_through(ir: &mut Ir, island: Operation) {
    let end = end_of(ir, island);
    for (index, value) in ir.operands(end).to_vec().into_iter().enumerate() {
        if ir.defining_block(value) != ir.entry_block(island) {
            let (operands, result_types) = (&[value], &[ir.type_of(value)]);
            let new = NewOperation { operands, result_types, ..Quirks::default().helper(ir, island, tf::IDENTITY) };
            let identity = ir.create(Place::Before(end), new);
            ir.set_operand(end, index, ir[identity].results.at(0));
        }
    }
    if is_empty(ir, island) {
        ir.create(Place::Before(end), ir.made_from(island, tf::NO_OP));
    }
}

/// Lets what waited for the island wait for `ends` in its place.
fn pass_on_control(ir: &mut Ir, island: Operation, mut ends: Vec<Value>) {
    let old = control(ir, island);
    let mut users = Vec::from_iter(ir.users(old));
    // Rewriting a user costs all its operands, and it may wait for very many islands.
    let has_wide_user = users.iter().any(|&user| ir.operands(user).len() > MOST_DIRECT_EDGES);
    if ends.len() != 1 && (has_wide_user || (users.len() > 1 && users.len() * ends.len() > MOST_DIRECT_EDGES)) {
        ends = vec![no_op_after(ir, Quirks::default(), &ends, island)];
    }
    if let [only] = ends[..] {
        return ir.replace_uses(old, only);
    }
    users.dedup();
    for user in users {
        let replaced = |operand: &Value| if *operand == old { ends.clone() } else { vec![*operand] };
        ir.set_operands(user, &Vec::from_iter(ir.operands(user).iter().flat_map(replaced)));
    }
}
