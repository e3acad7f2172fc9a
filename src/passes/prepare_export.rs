//! Plain functions, and islands of any size, to one graph of single-op islands.

use foldhash::{HashMap, HashSet};

use super::effects::Effects;
use super::verify_for_export::{MORE_THAN_A_GRAPH, SEVERAL_BLOCKS, irregular, irregularity};
use crate::base::error::{Error, Result};
use crate::dialect::tf_executor::{self, FETCH, GRAPH, ISLAND, SWITCH, SWITCH_N, YIELD, control, end_of};
use crate::dialect::{func, tf};
use crate::ir::{AttributeData, Ir, NewOperation, Operation, Place, Type, Value};
use crate::ops::Registry;

/// Brings every function of a verified module into the form that the exporter takes.
///
/// Stateful operations that had a program order keep it through control edges, and become control results.
pub fn split(ir: &mut Ir, registry: &Registry) -> Result<()> {
    let returns_graph = |function| {
        let returned =
            |graph: Operation| ir.operands(end_of(ir, function)).iter().copied().eq(ir[graph].results.iter());
        tf_executor::only_graph(ir, function).is_none_or(returned)
    };
    let is_irregular = |&function: &Operation| irregularity(ir, function).is_some() || !returns_graph(function);
    let irregular: Vec<Operation> = func::functions(ir).filter(is_irregular).collect();
    if irregular.is_empty() {
        return Ok(());
    }
    let mut effects = Effects::of(ir, registry.clone());
    irregular.into_iter().try_for_each(|function| split_function(ir, &mut effects, function))
}

fn split_function(ir: &mut Ir, effects: &mut Effects, function: Operation) -> Result<()> {
    let is_plain = ir.body(function).all(|operation| ir[operation].name != GRAPH);
    let graph = graph_of(ir, function)?;
    let mut stateful = Vec::new();
    let is_large =
        |&item: &Operation| ir[item].name == ISLAND && (is_plain || tf_executor::wrapped(ir, item).is_none());
    for island in Vec::from_iter(ir.body(graph).filter(is_large)) {
        split_island(ir, effects, island, &mut stateful)?;
    }
    // An operation in a branch that is not taken never finishes, so nothing may wait for it.
    if stateful.is_empty() || ir.body(graph).any(|item| matches!(ir[item].name, SWITCH | SWITCH_N)) {
        return Ok(());
    }
    let fetch = end_of(ir, graph);
    let fetched: HashSet<Value> = ir.operands(fetch).iter().copied().collect();
    stateful.retain(|control| !fetched.contains(control));
    ir.append_operands(fetch, &stateful);
    let flag = ir.intern_attr(AttributeData::Unit);
    ir.set_attr(function, "tf.signature.is_stateful", flag);
    Ok(())
}

/// Makes the function's body one graph whose results it returns. Plain operations go into one island.
fn graph_of(ir: &mut Ir, function: Operation) -> Result<Operation> {
    if ir.only_block(ir.regions(function)[0]).is_none() {
        return Err(irregular(ir, SEVERAL_BLOCKS, function));
    }
    let operations: Vec<Operation> = ir.body_before_terminator(function).collect();
    let terminator = end_of(ir, function);
    let mut fetched = ir.operands(terminator).to_vec();
    let result_types = &ir.types_of_each(&fetched);
    let (region, block) = ir.add_region_with_block();
    match operations.iter().position(|&operation| ir[operation].name == GRAPH) {
        None => {
            let (island_region, island_block) = ir.add_region_with_block();
            operations.into_iter().for_each(|operation| ir.put(Place::End(island_block), operation));
            ir.create(Place::End(island_block), NewOperation { operands: &fetched, ..NewOperation::named(YIELD) });
            let (result_types, regions) = (&[result_types, &[Type::CONTROL][..]].concat(), &[island_region]);
            let island =
                ir.create(Place::End(block), NewOperation { result_types, regions, ..NewOperation::named(ISLAND) });
            fetched = ir[island].results.iter().take(fetched.len()).collect();
        }
        Some(0) if let [old] = operations[..] => {
            let (data, controls) = ir.split_operands(end_of(ir, old));
            let (data, controls) = (data.to_vec(), controls.to_vec());
            ir.replace_results(old, data);
            fetched = [ir.operands(terminator), &controls].concat();
            Vec::from_iter(ir.body_before_terminator(old)).into_iter().for_each(|item| ir.put(Place::End(block), item));
            ir.erase(old);
        }
        Some(index) => return Err(Error::new(MORE_THAN_A_GRAPH).at(ir[operations[usize::from(index == 0)]].offset)),
    }
    ir.create(Place::End(block), NewOperation { operands: &fetched, ..NewOperation::named(FETCH) });
    let new = NewOperation { result_types, regions: &[region], ..NewOperation::named(GRAPH) };
    let graph = ir.create(Place::Before(terminator), new);
    ir.set_operands(terminator, &ir[graph].results.to_vec());
    Ok(graph)
}

/// Gives each operation of the island one of its own, and adds the controls of the stateful ones to `stateful`.
fn split_island(ir: &mut Ir, effects: &mut Effects, island: Operation, stateful: &mut Vec<Value>) -> Result<()> {
    let (controls, end) = (ir.operands(island).to_vec(), end_of(ir, island));
    if !controls.is_empty() {
        hold_back_what_passes_through(ir, island);
    }
    // For each new island: the last stateful one that it is or waits for, and whether any other waits for it.
    let mut placed: HashMap<Operation, (Option<u64>, bool)> = HashMap::default();
    let (mut islands, mut last_stateful) = (Vec::new(), None::<(u64, Operation)>);
    for (position, operation) in (0..).zip(Vec::from_iter(ir.body_before_terminator(island))) {
        if tf_executor::is_own(ir, operation) {
            return Err(Error::new(MORE_THAN_A_GRAPH).at(ir[operation].offset));
        }
        let producers = ir.operands(operation).iter().filter_map(|&operand| ir.producer(operand));
        let mut before: Vec<Operation> = producers.filter(|producer| placed.contains_key(producer)).collect();
        let mut reaches = before.iter().map(|earlier| placed[earlier].0).max().flatten();
        let (mut waits_for, is_stateful) = (Vec::new(), effects.is_stateful(ir, operation));
        if let Some((_, previous)) = last_stateful.filter(|&(last, _)| is_stateful && reaches != Some(last)) {
            waits_for.push(control(ir, previous));
            before.push(previous);
        }
        before.iter().for_each(|earlier| placed.entry(*earlier).or_default().1 = true);
        let own = tf_executor::wrap(ir, operation, if before.is_empty() { &controls } else { &waits_for });
        ir.put(Place::Before(island), own);
        let own_yield = end_of(ir, own);
        for (inner, outer) in ir[operation].results.iter().zip(ir[own].results.iter()) {
            ir.replace_uses_where(inner, outer, |_, found| found.user != own_yield);
        }
        if is_stateful {
            (reaches, last_stateful) = (Some(position), Some((position, own)));
            stateful.push(control(ir, own));
        }
        placed.insert(own, (reaches, false));
        islands.push(own);
    }
    let ends: Vec<Value> = islands.into_iter().filter(|own| !placed[own].1).map(|own| control(ir, own)).collect();
    ir.replace_results(island, ir.operands(end).to_vec());
    pass_on_control(ir, island, &ends);
    ir.erase(island);
    Ok(())
}

/// A value from outside that is only passed on must still wait for the island's inputs, and so must the
/// control of an empty island.
fn hold_back_what_passes_through(ir: &mut Ir, island: Operation) {
    let (end, offset) = (end_of(ir, island), ir[island].offset);
    for (index, value) in ir.operands(end).to_vec().into_iter().enumerate() {
        if ir.defining_block(value) != ir.entry_block(island) {
            let (operands, result_types) = (&[value], &[ir.type_of(value)]);
            let new = NewOperation { operands, result_types, offset, ..NewOperation::named(tf::IDENTITY) };
            let identity = ir.create(Place::Before(end), new);
            ir.set_operand(end, index, ir[identity].results.at(0));
        }
    }
    if ir.previous(end).is_none() {
        ir.create(Place::Before(end), ir.made_from(island, tf::NO_OP));
    }
}

/// Lets what waited for the island wait for `ends` in its place.
fn pass_on_control(ir: &mut Ir, island: Operation, ends: &[Value]) {
    let old = control(ir, island);
    let mut users: Vec<Operation> = ir.users(old).collect();
    users.dedup();
    for user in users {
        let replaced = |operand: &Value| if *operand == old { ends.to_vec() } else { vec![*operand] };
        ir.set_operands(user, &Vec::from_iter(ir.operands(user).iter().flat_map(replaced)));
    }
}
