//! `tf-executor-break-up-islands`: gives each operation an island of its own, with the control edges that
//! keep both its effects and the old islands in order.

use foldhash::{HashMap, HashSet};

use super::analysis::{Analysis, Order};
use super::islands::{dissolve, fill_empty, is_empty, islands_of, isolate, join, whole_graph};
use super::pass::{Aim, Context, Pass};
use super::rewriter::for_each_function;
use crate::base::error::{Error, Result};
use crate::dialect::tf;
use crate::dialect::tf_executor::{ISLAND, control, end_of, wrapped};
use crate::ir::{Ir, Operation, Place, Value};

pub const PASS: Pass = Pass {
    name: "tf-executor-break-up-islands",
    summary: "Give each operation an island of its own, and keep their order with control edges",
    options: &[],
    run,
};

fn run(ir: &mut Ir, context: &mut Context) -> Result<()> {
    let analysis = Analysis::of(ir, context);
    let has_stateful_control_flow = ir.all_made().any(|operation| is_stateful_control_flow(ir, operation));
    let plan = |ir: &Ir, function| {
        let graph = whole_graph(ir, function)?;
        let large = Vec::from_iter(islands_of(ir, graph).filter(|&island| wrapped(ir, island).is_none()));
        let order = large.iter().any(|&island| !is_empty(ir, island)).then(|| analysis.order(ir, function));
        Ok((graph, large, order))
    };
    for_each_function(ir, plan, |ir, _, (graph, large, order)| {
        // From the last on, so that each island finds its users as they will stay.
        let mut added_controls = HashMap::default();
        for island in large.into_iter().rev() {
            match &order {
                Some(order) if !is_empty(ir, island) => break_up(ir, context.aim, order, island, &mut added_controls)?,
                _ => fill_empty(ir, context.aim, island),
            }
        }
        added_controls.into_iter().for_each(|(user, controls)| add_controls(ir, user, controls));
        if has_stateful_control_flow {
            fetch_stateful_control_flow(ir, graph);
        }
        Ok(())
    })
}

/// TensorFlow's runtime lets the results of these go on before their effects are done, and prunes them if unused.
fn is_stateful_control_flow(ir: &Ir, operation: Operation) -> bool {
    matches!(ir[operation].name, tf::IF | tf::CASE | tf::WHILE)
        && ir.attr(operation, "is_stateless").and_then(|flag| ir.bool(flag)) == Some(false)
}

/// `added_controls` gathers what the island's users must wait for.
fn break_up(
    ir: &mut Ir,
    aim: Aim,
    order: &Order,
    island: Operation,
    added_controls: &mut HashMap<Operation, Vec<Value>>,
) -> Result<()> {
    let operations: Vec<Operation> = ir.body_before_terminator(island).collect();
    let (firsts, lasts) = firsts_and_lasts(ir, order, &operations);
    let entry = entry_controls(ir, aim, island)?;
    let entry = join(ir, aim, entry, island);
    let mut ends = Vec::new();
    for (index, operation) in operations.into_iter().enumerate() {
        let own_island = |&earlier: &Operation| control(ir, ir.parent(earlier).expect("it was given an island"));
        let controls = match firsts[index] {
            true => &entry,
            false => &order.predecessors(operation).iter().map(own_island).collect(),
        };
        let own = isolate(ir, operation, controls, Place::Before(island));
        ends.extend(lasts[index].then(|| control(ir, own)));
    }
    let done = join(ir, aim, ends, island)[0];
    ir.replace_uses(control(ir, island), done);
    let graph_block = ir.block_of(island).expect("it is in a graph");
    for user in ir[island].results.iter().flat_map(|output| ir.users(output)) {
        let item = ir.ancestor_in(graph_block, user).expect("a user is in the graph");
        let controls = added_controls.entry(item).or_default();
        controls.extend((controls.last() != Some(&done)).then_some(done));
    }
    dissolve(ir, island);
    Ok(())
}

/// For each operation, whether it must wait for what the island waited for, and whether what waited for
/// the island must wait for it. The others are covered by those that they follow or precede.
fn firsts_and_lasts(ir: &Ir, order: &Order, operations: &[Operation]) -> (Vec<bool>, Vec<bool>) {
    let positions: HashMap<Operation, u32> = operations.iter().copied().zip(0..).collect();
    let position = |operation| positions.get(&operation).map(|&position| position as usize);
    let is_stateful = Vec::from_iter(operations.iter().map(|&operation| is_stateful_control_flow(ir, operation)));
    let (mut firsts, mut lasts) = (vec![true; operations.len()], vec![true; operations.len()]);
    for (later, &operation) in operations.iter().enumerate() {
        for &predecessor in order.predecessors(operation) {
            firsts[later] = false;
            position(predecessor).into_iter().for_each(|earlier| lasts[earlier] = false);
        }
        for earlier in ir.operands(operation).iter().filter_map(|&operand| position(ir.producer(operand)?)) {
            firsts[later] &= is_stateful[later];
            lasts[earlier] &= is_stateful[earlier];
        }
    }
    (firsts, lasts)
}

/// The island's controls, and those of the islands whose outputs it only passes on.
fn entry_controls(ir: &Ir, aim: Aim, island: Operation) -> Result<Vec<Value>> {
    let mut controls = ir.operands(island).to_vec();
    let producers = ir.operands(end_of(ir, island)).iter().filter_map(|&yielded| ir.producer(yielded));
    for producer in producers.filter(|&producer| ir.parent(producer) != Some(island)) {
        if ir[producer].name != ISLAND && aim == Aim::SameBytes {
            return Err(Error::new("fetching non-island as dependency").at(ir[producer].offset));
        }
        controls.push(control(ir, producer));
    }
    Ok(controls)
}

/// `controls` are from the last island to the first. One is needless if the user takes anything of its island.
fn add_controls(ir: &mut Ir, user: Operation, mut controls: Vec<Value>) {
    let mut producers: HashSet<_> = ir.operands(user).iter().map(|&operand| ir.producer(operand)).collect();
    controls.reverse();
    controls.retain(|&control| producers.insert(ir.producer(control)));
    ir.append_operands(user, &controls);
}

fn fetch_stateful_control_flow(ir: &mut Ir, graph: Operation) {
    let fetch = end_of(ir, graph);
    let fetched: HashSet<Value> = ir.operands(fetch).iter().copied().collect();
    let stateful = islands_of(ir, graph)
        .filter(|&island| wrapped(ir, island).is_some_and(|inner| is_stateful_control_flow(ir, inner)));
    let controls =
        Vec::from_iter(stateful.map(|island| control(ir, island)).filter(|control| !fetched.contains(control)));
    ir.append_operands(fetch, &controls);
}
