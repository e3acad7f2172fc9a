//! The custom forms of the ops that reach other hosts.

use std::io;

use super::{SEND, transfer_keys};
use crate::base::error::Result;
use crate::dialect::func;
use crate::ir::{Attribute, AttributeData, NewOperation, Operation};
use crate::syntax::{Parser, Printer};

fn parse_string(parser: &mut Parser) -> Result<Attribute> {
    let text = AttributeData::String(parser.string_bytes()?);
    Ok(parser.ir.intern_attr(text))
}

fn print_attrs(printer: &mut Printer, operation: Operation, keys: [&str; 2]) -> io::Result<()> {
    keys.into_iter().try_for_each(|key| {
        printer.put(" ");
        printer.attribute(printer.ir.attr(operation, key).unwrap_or_default())
    })
}

/// "tf_device.remote_run" string "@" name "(" operands ")" [ dictionary ] ":" function-type
pub fn parse_remote_run(parser: &mut Parser, new: NewOperation<'static>) -> Result<Operation> {
    let host = parse_string(parser)?;
    let callee = AttributeData::SymbolRef([parser.symbol_name()?].into());
    let callee = parser.ir.intern_attr(callee);
    let properties = parser.ir.named_dict([("host", host), ("callee", callee)]);
    func::parse_arguments_and_type(parser, NewOperation { properties, ..new })
}

pub fn print_remote_run(printer: &mut Printer, run: Operation) -> io::Result<()> {
    const SHOWN: [&str; 2] = ["host", "callee"];
    printer.op_name(run);
    print_attrs(printer, run, SHOWN)?;
    func::print_arguments_and_type(printer, run, &SHOWN)
}

/// ( "tf_device.send" operand | "tf_device.receive" ) key host [ dictionary ] ":" type
pub fn parse_transfer(parser: &mut Parser, new: NewOperation<'static>) -> Result<Operation> {
    if new.name == SEND {
        parser.operand()?;
    }
    let strings = [parse_string(parser)?, parse_string(parser)?];
    let properties = parser.ir.named_dict(transfer_keys(new.name).into_iter().zip(strings));
    let attrs = parser.optional_dictionary()?;
    parser.lexer.expect(":")?;
    let carried = [parser.ty()?];
    let ty = match new.name {
        SEND => parser.ir.function_type(&carried, &[]),
        _ => parser.ir.function_type(&[], &carried),
    };
    parser.finish_with_type(NewOperation { properties, attrs, ..new }, ty)
}

pub fn print_transfer(printer: &mut Printer, transfer: Operation) -> io::Result<()> {
    let (ir, keys) = (printer.ir, transfer_keys(printer.ir[transfer].name));
    let sent = ir.operands(transfer).first().copied();
    printer.op_name(transfer);
    if let Some(value) = sent {
        printer.put(" ");
        printer.value(value);
    }
    print_attrs(printer, transfer, keys)?;
    printer.other_attrs(transfer, " ", &keys)?;
    printer.put(" : ");
    printer.ty(ir.type_of(sent.unwrap_or_else(|| ir[transfer].results.at(0))));
    Ok(())
}
