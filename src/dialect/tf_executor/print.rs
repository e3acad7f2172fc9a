//! Prints the custom forms of the `tf_executor` dialect.

use std::io;

use super::{
    CONTROL_TRIGGER, ENTER, ENTER_PROPERTIES, EXIT, LOOP_COND, MERGE, SINK, SOURCE, SWITCH, SWITCH_N, wrapped,
};
use crate::ir::{Attribute, AttributeData, Ir, Operation, Value};
use crate::syntax::Printer;

pub fn graph(printer: &mut Printer, graph: Operation) -> io::Result<()> {
    printer.put("tf_executor.graph");
    body(printer, graph)
}

pub fn island(printer: &mut Printer, island: Operation) -> io::Result<()> {
    printer.put("tf_executor.island");
    controls(printer, "(", printer.ir.operands(island));
    let Some(inner) = printer.shown_inside(island) else { return body(printer, island) };
    printer.put(" wraps ");
    printer.generic(inner)
}

/// The operation that `island` is printed as wrapping. That form has room for one location only.
#[inline]
pub fn wraps(ir: &Ir, island: Operation) -> Option<Operation> {
    let inner = wrapped(ir, island).filter(|_| ir[island].attrs == Attribute::default())?;
    let is_here = |operation: Operation| ir.same_location(ir[operation].loc, ir[island].loc);
    (is_here(inner) && ir.next(inner).is_some_and(is_here)).then_some(inner)
}

fn body(printer: &mut Printer, operation: Operation) -> io::Result<()> {
    printer.put(" ");
    printer.region(printer.ir.regions(operation)[0])?;
    printer.other_attrs(operation, " ", &[])
}

fn controls(printer: &mut Printer, opener: &str, controls: &[Value]) {
    if !controls.is_empty() {
        printer.put(opener);
        printer.values(controls);
        printer.put(")");
    }
}

pub fn routing(printer: &mut Printer, operation: Operation) -> io::Result<()> {
    let ir = printer.ir;
    let (name, results, operands) = (ir[operation].name, ir[operation].results, ir.operands(operation));
    let is_short = fits_short_form(ir, operation, printer.style.keep_types);
    // These two have no longer custom form.
    if matches!(name, SWITCH_N | EXIT) && !is_short {
        return printer.generic(operation);
    }
    printer.put(&ir[name]);
    let mut shown: &[&str] = &[];
    match name {
        SOURCE => {}
        SINK => {
            printer.put("[");
            printer.value(operands[0]);
            printer.put("] ");
            printer.values(&operands[1..]);
        }
        SWITCH_N => {
            printer.put(" ");
            printer.values(&operands[..2]);
            printer.put(" of ");
            printer.number(results.len() - 1);
            controls(printer, " (", &operands[2..]);
            shown = &["num_outs"];
        }
        _ => {
            printer.put(" ");
            printer.values(operands);
        }
    }
    if name == ENTER {
        enter_clause(printer, operation);
        shown = &ENTER_PROPERTIES;
    }
    if name != CONTROL_TRIGGER {
        printer.put(" : ");
        match results.get(0).or(operands.get(1).copied()) {
            Some(value) if is_short => printer.ty(ir.type_of(value)),
            _ => printer.operation_type(operation),
        }
    }
    printer.other_attrs(operation, " ", shown)
}

fn fits_short_form(ir: &Ir, operation: Operation, keep_types: bool) -> bool {
    let inputs = ir.types_of_each(ir.split_operands(operation).0);
    match (ir[operation].name, &inputs[..], ir.result_types(operation)) {
        (SWITCH, &[data, predicate], &[first, second, _]) => {
            let is_implied = if keep_types { ir.is_scalar_int(predicate, 1) } else { ir.dims(predicate).is_some() };
            data == first && data == second && is_implied
        }
        (MERGE, &[first, second], &[output, index, _]) => {
            first == output && second == output && (!keep_types || ir.is_scalar_int(index, 32))
        }
        (SWITCH_N, &[data, index], [outputs @ .., _]) if keep_types => {
            outputs.iter().all(|&output| output == data) && ir.is_scalar_int(index, 32)
        }
        (SWITCH_N | EXIT, ..) if !keep_types => true,
        (ENTER | EXIT | LOOP_COND, &[data], &[output, _]) => data == output,
        (name, ..) => matches!(name, SOURCE | SINK),
    }
}

fn enter_clause(printer: &mut Printer, enter: Operation) {
    let ir = printer.ir;
    printer.put(" frame ");
    match ir.attr(enter, "frame_name").map(|name| &ir[name]) {
        Some(AttributeData::String(name)) => printer.string(name),
        _ => printer.string(b""),
    }
    let iterations = ir.attr(enter, "parallel_iterations").and_then(|value| ir.int(value));
    if let Some(iterations) = iterations.filter(|&value| value != 10) {
        printer.put(" parallel_iterations ");
        printer.number(iterations);
    }
    if ir.flag_attr(enter, "is_constant") == Some(true) {
        printer.put(" constant ");
    }
}
