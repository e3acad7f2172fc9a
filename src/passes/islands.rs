//! Plain functions, and islands of any size, to one graph of single-op islands.

use foldhash::HashMap;

use super::effects::Effects;
use crate::base::error::{Error, Result};
use crate::ir::{AttrData, Module, NewOp, Op, OpKind, Value, Values};
use crate::ops::Registry;

/// Why a function is not one graph of single-op islands, in TensorFlow's words, and the op to blame.
pub fn irregularity(module: &Module, function: Op) -> Option<(&'static str, Op)> {
    match *module.body(function) {
        [] => None,
        [first, ..] if module[first].kind() != OpKind::Graph => {
            Some(("first op in function is not a tf_executor.graph", first))
        }
        [graph, _] => (module.body(graph).iter())
            .find(|&&item| module[item].kind() == OpKind::Island && module.wrapped_op(item).is_none())
            .map(|&island| ("tf_executor.island must perfectly wrap a single op", island)),
        [_, second, ..] => Some(("function does not only contain a single tf_executor.graph", second)),
        [only] => Some(("function does not only contain a single tf_executor.graph", only)),
    }
}

/// Brings every function of a verified module into the form that the exporter takes.
///
/// Stateful ops that had a program order keep it through control edges, and become control results.
pub fn split(module: &mut Module, registry: &Registry) -> Result<()> {
    let returns_graph = |function| match *module.body(function) {
        [graph, terminator] => module.operands(terminator).iter().copied().eq(module[graph].results.iter()),
        _ => true,
    };
    let irregular: Vec<Op> = module
        .functions()
        .filter(|&function| irregularity(module, function).is_some() || !returns_graph(function))
        .collect();
    if irregular.is_empty() {
        return Ok(());
    }
    let mut effects = Effects::of(module, registry.clone());
    for function in irregular {
        let splitter = Splitter {
            module,
            effects: &mut effects,
            items: Vec::new(),
            data: HashMap::default(),
            controls: HashMap::default(),
            stateful: Vec::new(),
        };
        splitter.function(function)?;
    }
    Ok(())
}

struct Splitter<'a> {
    module: &'a mut Module,
    effects: &'a mut Effects,
    /// The new graph's ops.
    items: Vec<Op>,
    /// What stands for each old value in the new graph.
    data: HashMap<Value, Value>,
    controls: HashMap<Value, Vec<Value>>,
    /// The control results of the stateful ops that were put in order.
    stateful: Vec<Value>,
}

impl Splitter<'_> {
    fn function(mut self, function: Op) -> Result<()> {
        let mut ops = self.module.body(function).to_vec();
        let terminator = ops.pop().expect("a function ends in a return");
        let mut waited_for = Vec::new();
        match ops.iter().position(|&op| self.module[op].kind() == OpKind::Graph) {
            None => _ = self.sequence(&ops, &[])?,
            Some(0) if ops.len() == 1 => waited_for = self.graph(ops[0])?,
            Some(index) => {
                let stray = self.module[ops[usize::from(index == 0)]].offset;
                return Err(Error::new("function does not only contain a single tf_executor.graph").at(stray));
            }
        }
        let mut fetched = self.replaced(self.module.operands(terminator));
        let result_types: Vec<_> = fetched.iter().map(|&value| self.module.type_of(value)).collect();
        let is_stateful = !self.stateful.is_empty();
        fetched.extend(distinct(waited_for.into_iter().chain(self.stateful)));
        let module = self.module;
        self.items.push(module.add_op(NewOp { operands: &fetched, ..NewOp::of(OpKind::Fetch) }));
        let regions = &[module.new_region(Values::default(), &[], &self.items)];
        let graph = module.add_op(NewOp { result_types: &result_types, regions, ..NewOp::of(OpKind::Graph) });
        module.set_operands(terminator, &module[graph].results.iter().collect::<Vec<_>>());
        module.set_body(function, &[graph, terminator]);
        if is_stateful {
            let flag = (module.symbol("tf.signature.is_stateful"), module.intern_attr(AttrData::Unit));
            module[function].attrs = module.dict_attr([module.entries(module[function].attrs), &[flag]].concat());
        }
        Ok(())
    }

    /// Returns the controls that the graph fetches.
    fn graph(&mut self, graph: Op) -> Result<Vec<Value>> {
        let mut items = self.module.body(graph).to_vec();
        let fetch = items.pop().expect("a graph ends in a fetch");
        for &item in &items {
            let operands = self.replaced(self.module.operands(item));
            match self.module.wrapped_op(item) {
                None if self.module[item].kind() == OpKind::Island => self.island(item, &operands)?,
                inner => {
                    inner.into_iter().for_each(|inner| self.replace_operands(inner));
                    self.module.set_operands(item, &operands);
                    self.items.push(item);
                }
            }
        }
        // An op in a branch that is not taken never finishes, so nothing may wait for it.
        if items.iter().any(|&item| matches!(self.module[item].kind(), OpKind::Switch | OpKind::SwitchN)) {
            self.stateful.clear();
        }
        let mut fetched = self.replaced(self.module.operands(fetch));
        self.data.extend(self.module[graph].results.iter().zip(fetched.iter().copied()));
        Ok(fetched.split_off(self.module[graph].results.len()))
    }

    fn island(&mut self, island: Op, controls: &[Value]) -> Result<()> {
        let mut ops = self.module.body(island).to_vec();
        let terminator = ops.pop().expect("an island ends in a yield");
        let offset = self.module[island].offset;
        let made: foldhash::HashSet<Value> = ops.iter().flat_map(|&op| self.module[op].results.iter()).collect();
        let mut yielded = self.module.operands(terminator).to_vec();
        // A value from outside that is only passed on must still wait for the island's inputs.
        for value in yielded.iter_mut().filter(|value| !controls.is_empty() && !made.contains(value)) {
            let (name, result_types) = (self.module.symbol("tf.Identity"), &[self.module.type_of(*value)]);
            ops.push(self.module.add_op(NewOp { name, operands: &[*value], result_types, offset, ..NewOp::default() }));
            *value = self.module[ops[ops.len() - 1]].results.at(0);
        }
        if ops.is_empty() && !controls.is_empty() {
            let (name, loc) = (self.module.symbol("tf.NoOp"), self.module[island].loc);
            ops.push(self.module.add_op(NewOp { name, loc, offset, ..NewOp::default() }));
        }
        let ends = self.sequence(&ops, controls)?;
        let (results, yielded) = (self.module[island].results, self.replaced(&yielded));
        self.data.extend(results.iter().zip(yielded));
        self.controls.extend(results.last().map(|control| (control, ends)));
        Ok(())
    }

    /// Gives each of `ops`, which run in this order after `controls`, an island of its own.
    /// Returns the control results of those that no other waits for.
    fn sequence(&mut self, ops: &[Op], controls: &[Value]) -> Result<Vec<Value>> {
        let mut producers: HashMap<Value, usize> = HashMap::default();
        // For each op: its control result, the last stateful op that it is or waits for, and whether any op waits for it.
        let mut placed: Vec<(Value, Option<usize>, bool)> = Vec::with_capacity(ops.len());
        let mut last_stateful = None;
        for (index, &op) in ops.iter().enumerate() {
            if self.module[op].kind().is_executor() {
                return Err(
                    Error::new("function does not only contain a single tf_executor.graph").at(self.module[op].offset)
                );
            }
            let mut before: Vec<usize> =
                self.module.operands(op).iter().filter_map(|operand| producers.get(operand).copied()).collect();
            let mut reaches = before.iter().map(|&earlier| placed[earlier].1).max().flatten();
            let mut waits_for = Vec::new();
            let is_stateful = self.effects.is_stateful(self.module, op);
            if is_stateful {
                if let Some(previous) = last_stateful.filter(|_| reaches != last_stateful) {
                    waits_for.push(placed[previous].0);
                    before.push(previous);
                }
                (reaches, last_stateful) = (Some(index), Some(index));
            }
            before.iter().for_each(|&earlier| placed[earlier].2 = true);
            self.replace_operands(op);
            let island = self.module.wrap(op, if before.is_empty() { controls } else { &waits_for });
            let (old, new) = (self.module[op].results, self.module[island].results);
            self.data.extend(old.iter().zip(new.iter()));
            producers.extend(old.iter().map(|value| (value, index)));
            placed.push((new.at(old.len()), reaches, false));
            self.stateful.extend(is_stateful.then_some(new.at(old.len())));
            self.items.push(island);
        }
        Ok(placed.into_iter().filter(|&(.., is_waited_for)| !is_waited_for).map(|(control, ..)| control).collect())
    }

    fn replace_operands(&mut self, op: Op) {
        self.module
            .operands_mut(op)
            .iter_mut()
            .for_each(|operand| *operand = self.data.get(operand).copied().unwrap_or(*operand));
    }

    fn replaced(&self, values: &[Value]) -> Vec<Value> {
        let one = |value| self.data.get(value).unwrap_or(value);
        values
            .iter()
            .flat_map(|value| self.controls.get(value).map_or(std::slice::from_ref(one(value)), Vec::as_slice))
            .copied()
            .collect()
    }
}

fn distinct(values: impl Iterator<Item = Value>) -> impl Iterator<Item = Value> {
    let mut seen = foldhash::HashSet::default();
    values.filter(move |&value| seen.insert(value))
}
