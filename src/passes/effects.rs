//! Which ops of a module have effects.

use foldhash::{HashMap, HashSet};

use crate::ir::{AttrData, Module, Op, OpKind, Symbol};
use crate::ops::Registry;

pub struct Effects {
    registry: Registry,
    by_name: HashMap<Symbol, bool>,
    stateful_functions: HashSet<String>,
}

impl Effects {
    /// A function is stateful if it says so, or holds an op that is.
    pub fn of(module: &Module, registry: Registry) -> Self {
        let mut effects = Self { registry, by_name: HashMap::default(), stateful_functions: HashSet::default() };
        let mut callers: HashMap<&str, Vec<&str>> = HashMap::default();
        let mut pending = Vec::new();
        for function in module.functions() {
            let name = module.function_name(function);
            let mut is_stateful = module.attr(function, "tf.signature.is_stateful").is_some();
            let mut ops = module.body(function).to_vec();
            while let Some(op) = ops.pop() {
                is_stateful |= effects.is_stateful_itself(module, op);
                callees(module, op).for_each(|callee| callers.entry(callee).or_default().push(name));
                ops.extend(module.body(op));
            }
            pending.extend(is_stateful.then_some(name));
        }
        while let Some(name) = pending.pop() {
            effects.stateful_functions.insert(name.to_owned());
            pending.extend(callers.remove(name).unwrap_or_default());
        }
        effects
    }

    pub fn is_stateful(&mut self, module: &Module, op: Op) -> bool {
        self.is_stateful_itself(module, op)
            || callees(module, op).any(|callee| self.stateful_functions.contains(callee))
    }

    /// By its OpDef. An op without one counts.
    fn is_stateful_itself(&mut self, module: &Module, op: Op) -> bool {
        let name = module[op].name;
        let by_definition = *self.by_name.entry(name).or_insert_with(|| match module[name].strip_prefix("tf.") {
            Some("LegacyCall") => false,
            Some(name) => self.registry.get(name).is_stateful(),
            None => module[op].kind() == OpKind::Other,
        });
        by_definition && module.attr(op, "is_stateless").and_then(|flag| module.bool(flag)) != Some(true)
    }
}

/// The functions that the op's attributes name.
fn callees(module: &Module, op: Op) -> impl Iterator<Item = &str> {
    let entries = module.entries(module[op].properties).iter().chain(module.entries(module[op].attrs));
    let items = entries.flat_map(|(_, value)| module.items(*value).unwrap_or(std::slice::from_ref(value)));
    items.filter_map(|&item| match module[item] {
        AttrData::Func(name, _) => Some(&module[name]),
        _ => module.referenced(item),
    })
}
