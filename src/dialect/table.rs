//! The one table of all dialects' ops.

use std::io::{self, Write};
use std::sync::LazyLock;

use super::definition::{Count, Definition, Traits};
use super::{arith, builtin, cf, func, stablehlo, tensor, tf, tf_device, tf_executor, tf_saved_model, tfg};
use crate::base::error::Result;
use crate::ir::{Ir, Operation, Symbol};
use crate::syntax::{self, Form, Grammar, Input, Style};

/// Each dialect's symbols follow those of the one before it.
const DIALECTS: &[&[Definition]] = &[
    builtin::DEFINITIONS,
    func::DEFINITIONS,
    arith::DEFINITIONS,
    cf::DEFINITIONS,
    tensor::DEFINITIONS,
    tf::DEFINITIONS,
    tf_executor::DEFINITIONS,
    tf_device::DEFINITIONS,
    tf_saved_model::DEFINITIONS,
    stablehlo::DEFINITIONS,
    tfg::DEFINITIONS,
];

/// Any op that is not in the table: most of `tf`, and those of dialects that we do not know.
const OTHER: Definition = Definition {
    form: Form { name_results: Some(tf::name_results), ..Form::GENERIC },
    regions: Count::AtLeast(0),
    ..Definition::PLAIN
};

static BY_SYMBOL: LazyLock<Vec<Definition>> = LazyLock::new(|| DIALECTS.concat());

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    Grammar::new(BY_SYMBOL.iter().map(|definition| definition.form).collect(), OTHER.form).with_open_dialect(tfg::NODE)
});

#[inline]
pub(super) fn definition(op: Symbol) -> Option<&'static Definition> {
    BY_SYMBOL.get(op.index())
}

/// An empty module, in which the dialects' symbols hold.
pub fn new_ir() -> Ir {
    GRAMMAR.new_ir()
}

/// Reads the text, without verifying it. Errors carry a byte offset.
pub fn parse<'a>(input: impl Into<Input<'a>>) -> Result<Ir> {
    syntax::parse(input.into(), &GRAMMAR)
}

/// The module must have passed the verifier, or come from the importer.
pub fn print(ir: &Ir, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    syntax::print(ir, &GRAMMAR, &tfg::style_for(ir, style), out)
}

pub fn is_terminator(ir: &Ir, operation: Operation) -> bool {
    GRAMMAR.form(ir[operation].name).is_terminator
}

#[inline]
pub fn traits(ir: &Ir, operation: Operation) -> Traits {
    match definition(ir[operation].name) {
        Some(definition) => definition.traits,
        // As in MLIR: of an op that we do not know, nothing says that its regions have an order.
        None => Traits { has_graph_regions: !ir.op_name(operation).starts_with("tf."), ..Traits::NONE },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dialects_symbols_start_where_the_table_has_them() {
        let ir = new_ir();
        let firsts =
            [builtin::MODULE, func::FUNC, arith::CONSTANT, cf::BRANCH, tensor::CAST, tf::CONST, tf_executor::GRAPH];
        for (symbol, dialect) in
            firsts.into_iter().chain([tf_device::RETURN, tf_saved_model::GLOBAL_TENSOR]).zip(DIALECTS)
        {
            assert_eq!(&ir[symbol], dialect[0].form.name);
        }
    }
}
