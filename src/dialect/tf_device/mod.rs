//! The `tf_device` dialect. No graph can hold its ops. They are read so that an error can say what lowers them.

use super::definition::{Count, Definition, ops};
use super::{builtin, tf_executor};
use crate::base::error::Result;
use crate::base::limits;
use crate::ir::{NewOperation, Operation, Type};
use crate::syntax::{Form, Parser};

ops! {
    after tf_executor::END;
    RETURN = "tf_device.return" => Definition::terminator(builtin::RETURN, &[]);
    REPLICATE = "tf_device.replicate" => Definition {
        form: Form { parse: Some(parse_replicate), ..Form::GENERIC },
        regions: Count::Exactly(1),
        ..Definition::PLAIN
    };
}

/// "tf_device.replicate" [ "(" input "as" argument, ... ")" ] [ dictionary ] region;  input = operand | "[" operands "]"
fn parse_replicate(parser: &mut Parser, new: NewOperation<'static>) -> Result<Operation> {
    let mut arguments = Vec::new();
    if parser.lexer.eat("(") {
        arguments = parser.collect(")", |parser| {
            if parser.lexer.eat("[") { parser.list("]", Parser::operand) } else { parser.operand() }?;
            parser.lexer.expect_keyword("as")?;
            parser.argument()
        })?;
    }
    let attrs = parser.optional_dictionary()?;
    let (region, block) = parser.implicit_block(&new, arguments, Some(RETURN))?;
    let ir = &parser.ir;
    let replicas = ir.lookup(attrs, "n").and_then(|n| ir.int(n)).unwrap_or(1).max(0) as usize;
    let returned = ir.last(block).map_or(&[][..], |last| ir.operands(last));
    let types = returned.iter().flat_map(|&value| std::iter::repeat_n(ir.type_of(value), replicas));
    let result_types: &Vec<Type> = &types.take(2 * limits::RESULTS_OF_ONE).collect();
    parser.finish(NewOperation { result_types, attrs, regions: &[region], ..new })
}
