//! Which operations must keep their order.

use foldhash::{HashMap, HashSet};

use crate::dialect::{self, arith, func, tf, tf_executor};
use crate::ir::{Ir, Operation, Symbol};
use crate::ops::Registry;

pub struct Effects {
    registry: Registry,
    by_name: HashMap<Symbol, bool>,
    stateful_functions: HashSet<String>,
}

impl Effects {
    /// A function is stateful if it says so, or holds an operation that is.
    pub fn of(ir: &Ir, registry: Registry) -> Self {
        let mut effects = Self { registry, by_name: HashMap::default(), stateful_functions: HashSet::default() };
        let mut callers: HashMap<&str, Vec<&str>> = HashMap::default();
        let mut pending = Vec::new();
        for function in func::functions(ir) {
            let name = ir.symbol_name(function);
            let mut is_stateful = ir.attr(function, "tf.signature.is_stateful").is_some();
            for operation in ir.innermost_first(function, |_| true) {
                is_stateful |= effects.is_stateful_itself(ir, operation);
                ir.for_each_reference(operation, &mut |callee| callers.entry(callee).or_default().push(name));
            }
            pending.extend(is_stateful.then_some(name));
        }
        while let Some(name) = pending.pop() {
            effects.stateful_functions.insert(name.to_owned());
            pending.extend(callers.remove(name).unwrap_or_default());
        }
        effects
    }

    pub fn is_stateful(&mut self, ir: &Ir, operation: Operation) -> bool {
        let mut calls_stateful = false;
        ir.for_each_reference(operation, &mut |callee| calls_stateful |= self.stateful_functions.contains(callee));
        calls_stateful || self.is_stateful_itself(ir, operation)
    }

    /// Whatever takes a reference reads the variable behind it.
    fn is_stateful_itself(&mut self, ir: &Ir, operation: Operation) -> bool {
        let name = ir[operation].name;
        let by_op = *self.by_name.entry(name).or_insert_with(|| match ir[name].strip_prefix("tf.") {
            _ if matches!(name, tf::LEGACY_CALL | func::CALL) || dialect::is_terminator(ir, operation) => false,
            Some(name) => !self.registry.get(name).effects().is_pure(),
            None => !arith::is_own(ir, operation) && !tf_executor::is_own(ir, operation),
        });
        let is_stateless = || ir.attr(operation, "is_stateless").and_then(|flag| ir.bool(flag)) == Some(true);
        (by_op && !is_stateless()) || ir.operands(operation).iter().any(|&value| ir.is_reference(ir.type_of(value)))
    }
}
