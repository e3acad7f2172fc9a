//! `tf_device.replicate`: one block that runs `n` times.
//!
//! Its operands are `n` for each of the first arguments, which are replicated, then one for each of the
//! rest, which are packed. Its results are `n` for each value that the block returns.

use std::io;
use std::ops::Range;

use super::RETURN;
use super::verify::{ends_in_return, last_of};
use crate::base::error::Result;
use crate::base::limits;
use crate::dialect::definition::require;
use crate::dialect::tf::have_compatible_shapes;
use crate::dialect::verifier::Verifier;
use crate::ir::{AttributeData, Ir, NewOperation, Operation, Sign, Type, TypeData, Value};
use crate::syntax::{Argument, Parser, Printer};

pub(super) const SEGMENTS: &str = "operandSegmentSizes";

/// How the operands of a verified `tf_device.replicate` belong to its block's arguments.
#[derive(Clone, Copy)]
pub struct Replicate {
    operation: Operation,
    pub replicas: usize,
    replicated_arguments: usize,
}

impl Replicate {
    pub fn of(ir: &Ir, operation: Operation) -> Self {
        let replicas = ir.attr(operation, "n").and_then(|n| ir.int(n)).expect("the verifier has seen 'n'") as usize;
        Self { operation, replicas, replicated_arguments: segments(ir, operation).unwrap_or_default()[0] / replicas }
    }

    fn operands_of(self, argument: usize) -> Range<usize> {
        match argument.checked_sub(self.replicated_arguments) {
            None => argument * self.replicas..(argument + 1) * self.replicas,
            Some(packed) => {
                let position = self.replicated_arguments * self.replicas + packed;
                position..position + 1
            }
        }
    }

    /// What the argument at this position is in one replica.
    pub fn input(self, ir: &Ir, argument: usize, replica: usize) -> Value {
        let offset = if argument < self.replicated_arguments { replica } else { 0 };
        ir.operands(self.operation)[self.operands_of(argument).start + offset]
    }
}

/// The numbers of replicated and of packed operands. `None` if the attribute is malformed.
fn segments(ir: &Ir, replicate: Operation) -> Option<[usize; 2]> {
    ir.attr(replicate, SEGMENTS).map_or(Some([0, 0]), |sizes| ir.sizes(sizes)?.try_into().ok())
}

/// One `... as %argument: type` of the custom form.
struct Input<'a> {
    is_packed: bool,
    /// Positions in the order of the text.
    operands: Range<usize>,
    argument: Argument<'a>,
}

/// input = ( operand | "[" operands "]" ) "as" argument
fn parse_input<'a>(parser: &mut Parser<'a>) -> Result<Input<'a>> {
    let (first, is_packed) = (parser.operands_so_far().len(), !parser.lexer.eat("["));
    if is_packed { parser.operand() } else { parser.list("]", Parser::operand) }?;
    parser.lexer.expect_keyword("as")?;
    Ok(Input { is_packed, operands: first..parser.operands_so_far().len(), argument: parser.argument()? })
}

/// "tf_device.replicate" [ "(" input, ... ")" ] [ dictionary ] region
pub(super) fn parse(parser: &mut Parser, new: NewOperation<'static>) -> Result<Operation> {
    let mut inputs = if parser.lexer.eat("(") { parser.collect(")", parse_input)? } else { Vec::new() };
    let mut attrs = parser.optional_dictionary()?;
    let n = parser.ir.lookup(attrs, "n").and_then(|n| parser.ir.int(n)).unwrap_or(0);
    let Ok(replicas @ 2..) = usize::try_from(n) else {
        return Err(parser.refusal(&new, &format!("expects 'n' to be at least 2, got {n}")));
    };
    let mut counts = inputs.iter().filter(|input| !input.is_packed).map(|input| input.operands.len()).enumerate();
    if let Some((index, count)) = counts.find(|&(_, count)| count != replicas) {
        let cause = format!("expects number of operands for replicated input {index} to be 'n' ({n}), got {count}");
        return Err(parser.refusal(&new, &cause));
    }
    let types = Vec::from_iter(inputs.iter().flat_map(|input| input.operands.clone().map(|_| input.argument.ty)));
    parser.check_operands_from(0, types.iter().copied(), new.offset)?;
    if parser.ir.lookup(attrs, SEGMENTS).is_none() {
        let packed = inputs.iter().filter(|input| input.is_packed).count();
        let sizes = parser.ir.sizes_attr(&[types.len() - packed, packed]);
        attrs = parser.ir.with_entry(attrs, SEGMENTS, sizes);
    }
    inputs.sort_by_key(|input| input.is_packed);
    let arguments = inputs.iter().map(|input| input.argument).collect();
    let (region, block) = parser.implicit_block(&new, arguments, Some(RETURN))?;
    let end = parser.ir.last(block).filter(|&last| parser.ir[last].name == RETURN);
    let end = end.ok_or_else(|| parser.refusal(&new, "expects a tf_device.return terminator"))?;
    let returned = parser.ir.types_of_each(parser.ir.operands(end));
    // Enough to be refused as too many, whatever `n` says.
    let copies = returned.into_iter().flat_map(|ty| std::iter::repeat_n(ty, replicas));
    let result_types: &Vec<Type> = &copies.take(2 * limits::RESULTS_OF_ONE).collect();
    let positions = inputs.into_iter().flat_map(|input| input.operands);
    let operands = Vec::from_iter(positions.map(|position| parser.operands_so_far()[position]));
    let replicate = parser.finish(NewOperation { result_types, attrs, regions: &[region], ..new })?;
    parser.ir.set_operands(replicate, &operands);
    Ok(replicate)
}

pub(super) fn print(printer: &mut Printer, operation: Operation) -> io::Result<()> {
    let (ir, replicate) = (printer.ir, Replicate::of(printer.ir, operation));
    printer.op_name(operation);
    if !ir.operands(operation).is_empty() {
        printer.put("(");
        printer.comma_separated(ir.entry_arguments(operation).iter().enumerate(), |printer, (position, &argument)| {
            let is_replicated = position < replicate.replicated_arguments;
            printer.put(if is_replicated { "[" } else { "" });
            printer.values(&ir.operands(operation)[replicate.operands_of(position)]);
            printer.put(if is_replicated { "] as " } else { " as " });
            printer.value(argument);
            printer.put(": ");
            printer.ty(ir.type_of(argument));
        });
        printer.put(")");
    }
    printer.other_attrs(operation, " ", &[SEGMENTS])?;
    printer.put(" ");
    printer.region(ir.regions(operation)[0])
}

pub(super) fn verify(verifier: &Verifier, operation: Operation) -> Result<()> {
    let ir = verifier.ir;
    let is_count = |data: &AttributeData| matches!(*data, AttributeData::Int(2.., ty) if ir[ty] == TypeData::Int { bits: 32, sign: Sign::Signless });
    verifier.required_attr(operation, "n", "32-bit signless integer attribute whose minimum value is 2", is_count)?;
    let end = last_of(verifier, operation, 0, "body")?;
    verify_operand_counts(verifier, operation)?;
    let replicate = Replicate::of(ir, operation);
    verify_devices(verifier, replicate)?;
    verify_arguments(verifier, replicate)?;
    verify_results(verifier, replicate, ir.operands(end))?;
    ends_in_return(verifier, operation, end)
}

fn verify_operand_counts(verifier: &Verifier, operation: Operation) -> Result<()> {
    let Some([replicated, packed]) = segments(verifier.ir, operation) else {
        return Err(verifier.error(operation, format!("'{SEGMENTS}' attribute must hold 2 sizes")));
    };
    let (count, total) = (verifier.ir.operands(operation).len(), replicated + packed);
    let mismatch = format_args!("does not match with the total size ({total}) specified in attribute '{SEGMENTS}'");
    require!(verifier, operation, count == total, "operand count ({count}) {mismatch}");
    Ok(())
}

fn verify_devices(verifier: &Verifier, Replicate { operation, replicas, .. }: Replicate) -> Result<()> {
    let ir = verifier.ir;
    let Some(devices) = ir.attr(operation, "devices") else { return Ok(()) };
    let is_dictionary = |data: &AttributeData| matches!(data, AttributeData::Dict(_));
    verifier.required_attr(operation, "devices", "dictionary of named attribute values", is_dictionary)?;
    for &(_, list) in ir.entries(devices) {
        let AttributeData::Array(names) = &ir[list] else {
            return Err(verifier.plain_error(operation, "expects 'devices' to be a map alias and device name list."));
        };
        let are_strings = names.iter().all(|&name| matches!(ir[name], AttributeData::String(_)));
        require!(verifier, operation, are_strings, "expects 'devices' to be a consists of string list as values.");
        let count = names.len();
        let is_complete = count == replicas;
        require!(
            verifier,
            operation,
            is_complete,
            "expects number of devices ({count}) to be equal to 'n' ({replicas})"
        );
    }
    Ok(())
}

fn are_compatible(ir: &Ir, a: Type, b: Type) -> bool {
    ir.element_type(a) == ir.element_type(b) && ir.is_tensor(a) == ir.is_tensor(b) && have_compatible_shapes(ir, a, b)
}

fn verify_arguments(verifier: &Verifier, replicate: Replicate) -> Result<()> {
    let (ir, Replicate { operation, replicas, replicated_arguments }) = (verifier.ir, replicate);
    let ([replicated, packed], arguments) =
        (segments(ir, operation).unwrap_or_default(), ir.entry_arguments(operation));
    let inputs = format_args!("number of replicated inputs ({replicated})");
    let divides = replicated.is_multiple_of(replicas);
    require!(verifier, operation, divides, "expects {inputs} to be evenly divisible by 'n' ({replicas})");
    let (count, sum) =
        (arguments.len(), format_args!("{inputs} / 'n' ({replicas}) + number of packed inputs ({packed})"));
    let adds_up = count == replicated_arguments + packed;
    require!(verifier, operation, adds_up, "expects number of block arguments ({count}) to be equal to {sum}");
    for (position, &argument) in arguments.iter().enumerate() {
        for index in replicate.operands_of(position) {
            let (given, taken) = (ir.type_of(ir.operands(operation)[index]), ir.type_of(argument));
            if !are_compatible(ir, given, taken) {
                let (given, taken) = (verifier.text(given), verifier.text(taken));
                let pair = format!("operand {index} ({given}) and block argument {position} ({taken})");
                return Err(verifier.error(operation, format!("expects {pair} to have compatible types")));
            }
        }
    }
    Ok(())
}

fn verify_results(
    verifier: &Verifier,
    Replicate { operation, replicas, .. }: Replicate,
    returned: &[Value],
) -> Result<()> {
    let (ir, results) = (verifier.ir, verifier.ir.result_types(operation));
    let (count, each) = (results.len(), returned.len());
    let product = format_args!("'n' * number of terminator operands ({replicas} * {each})");
    require!(
        verifier,
        operation,
        count == replicas * each,
        "expects number of results ({count}) to be equal to {product}"
    );
    for (index, &ty) in results.iter().enumerate() {
        let position = index / replicas;
        let fits = are_compatible(ir, ty, ir.type_of(returned[position]));
        require!(verifier, operation, fits, "incompatible types for result {index} and terminator operand {position}");
    }
    Ok(())
}
