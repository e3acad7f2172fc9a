//! The custom forms of the `tf_executor` dialect.

use std::io;

use super::{Printer, Style};
use crate::ir::{Attr, AttrData, Module, Op, OpKind};

/// The op that `island` is printed as wrapping. That form has room for one location only.
#[inline]
pub fn wraps(module: &Module, style: &Style, island: Op) -> Option<Op> {
    if let Some(inner) = module.wrapped_without_region(island) {
        return Some(inner);
    }
    let data = &module[island];
    let is_plain = data.kind() == OpKind::Island && !style.generic && data.attrs == Attr::default();
    let inner = is_plain.then(|| module.wrapped_op(island))??;
    module.body(island).iter().all(|&op| module.same_location(module[op].loc, data.loc)).then_some(inner)
}

impl Printer<'_> {
    pub(super) fn executor_op(&mut self, op: Op) -> io::Result<()> {
        let (module, data) = (self.module, &self.module[op]);
        let (kind, name, operands) = (data.kind(), &module[data.name], module.operands(op));
        match kind {
            OpKind::Yield | OpKind::Fetch => return self.terminator(op, name),
            OpKind::Graph | OpKind::Island => return self.graph_or_island(op),
            // These two have no longer custom form.
            OpKind::SwitchN | OpKind::Exit if !self.fits_short_form(op) => return self.generic_op(op),
            _ => self.put(name),
        }
        let mut shown: &[&str] = &[];
        match kind {
            OpKind::Source => {}
            OpKind::Sink => {
                self.put("[");
                self.value(operands[0]);
                self.put("] ");
                self.values(&operands[1..]);
            }
            OpKind::SwitchN => {
                self.put(" ");
                self.values(&operands[..2]);
                self.put(" of ");
                self.number(data.results.len() - 1);
                self.controls(" (", &operands[2..]);
                shown = &["num_outs"];
            }
            _ => {
                self.put(" ");
                self.values(operands);
            }
        }
        if kind == OpKind::Enter {
            self.enter_clause(op);
            shown = &["frame_name", "is_constant", "parallel_iterations"];
        }
        if kind != OpKind::ControlTrigger {
            self.put(" : ");
            match data.results.get(0).or(operands.get(1).copied()) {
                Some(value) if self.fits_short_form(op) => self.ty(module.type_of(value)),
                _ => self.op_type(op),
            }
        }
        self.other_attrs(op, " ", shown)
    }

    fn fits_short_form(&self, op: Op) -> bool {
        let (module, keep_types) = (self.module, self.style.keep_types);
        let results = module.types_of(module[op].results);
        let inputs: Vec<_> = module.split_operands(op).0.iter().map(|&value| module.type_of(value)).collect();
        match (module[op].kind(), &inputs[..], results) {
            (OpKind::Switch, &[data, predicate], &[first, second, _]) => {
                let is_implied =
                    if keep_types { module.is_scalar_int(predicate, 1) } else { module.dims(predicate).is_some() };
                data == first && data == second && is_implied
            }
            (OpKind::Merge, &[first, second], &[output, index, _]) => {
                first == output && second == output && (!keep_types || module.is_scalar_int(index, 32))
            }
            (OpKind::SwitchN, &[data, index], [outputs @ .., _]) if keep_types => {
                outputs.iter().all(|&output| output == data) && module.is_scalar_int(index, 32)
            }
            (OpKind::SwitchN | OpKind::Exit, ..) if !keep_types => true,
            (OpKind::Enter | OpKind::Exit | OpKind::LoopCond, &[data], &[output, _]) => data == output,
            (kind, ..) => matches!(kind, OpKind::Source | OpKind::Sink),
        }
    }

    fn controls(&mut self, opener: &str, controls: &[crate::ir::Value]) {
        if !controls.is_empty() {
            self.put(opener);
            self.values(controls);
            self.put(")");
        }
    }

    fn enter_clause(&mut self, op: Op) {
        let module = self.module;
        self.put(" frame ");
        match module.attr(op, "frame_name").map(|name| &module[name]) {
            Some(AttrData::String(name)) => self.string(name),
            _ => self.string(b""),
        }
        if let Some(iterations) =
            module.attr(op, "parallel_iterations").and_then(|value| module.int(value)).filter(|&value| value != 10)
        {
            self.put(" parallel_iterations ");
            self.number(iterations);
        }
        if module.attr(op, "is_constant").and_then(|value| module.bool(value)) == Some(true) {
            self.put(" constant ");
        }
    }

    #[inline]
    fn graph_or_island(&mut self, op: Op) -> io::Result<()> {
        let module = self.module;
        self.put(&module[module[op].name]);
        self.controls("(", module.operands(op));
        if let Some(inner) = wraps(module, self.style, op) {
            self.put(" wraps ");
            return self.generic_op(inner);
        }
        self.put(" ");
        self.region(&module.regions(op)[0], false)?;
        self.other_attrs(op, " ", &[])
    }
}
