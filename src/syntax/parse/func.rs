//! The custom forms of `module`, the `func` dialect, `arith.constant` and `tf_device`.

use super::Parser;
use crate::base::error::{Error, Result};
use crate::ir::{Attr, AttrData, NewOp, Op, RegionData, Signature, Type};

impl Parser<'_> {
    /// "module" [ "@" name ] [ "attributes" dictionary ] region
    pub(super) fn module_op(&mut self, mut op: NewOp) -> Result<Op> {
        if self.lexer.sees("@") {
            let name = self.symbol_name().map(|name| self.module[name].to_owned())?;
            let name = self.module.string_attr(name);
            op.properties = self.module.named_dict([("sym_name", name)]);
        }
        let attrs = self.attributes_clause()?;
        let regions = &[self.region(Vec::new(), true, None)?];
        Ok(self.module.add_op(NewOp { attrs, regions, ..op }))
    }

    fn attributes_clause(&mut self) -> Result<Attr> {
        if self.lexer.eat_keyword("attributes") { self.remembered_dictionary() } else { Ok(Attr::default()) }
    }

    /// "func.func" [ visibility ] "@" name "(" arguments ")" [ "->" results ] [ "attributes" dictionary ] [ region ]
    pub(super) fn func_op(&mut self, op: NewOp) -> Result<Op> {
        let visibility = ["private", "public", "nested"].into_iter().find(|keyword| self.lexer.eat_keyword(keyword));
        let name = self.symbol_name().map(|name| self.module[name].to_owned())?;
        let mut arguments = Vec::new();
        self.lexer.expect("(")?;
        let inputs = self.collect(")", |parser| {
            if !parser.lexer.sees("%") {
                return parser.type_with_attrs();
            }
            let (argument, attrs) = parser.argument()?;
            arguments.push(argument);
            Ok((argument.2, attrs))
        })?;
        let results = match self.lexer.eat("->") {
            true if self.lexer.eat("(") => self.collect(")", Self::type_with_attrs)?,
            true => vec![(self.ty()?, Attr::default())],
            false => Vec::new(),
        };
        let attrs = self.attributes_clause()?;
        let has_body = self.lexer.sees("{") && !self.lexer.sees("{-#");
        let regions = &[if has_body { self.region(arguments, true, None)? } else { RegionData::default() }];
        let properties = self.module.signature_properties(&Signature {
            name,
            visibility: visibility.map(str::to_owned),
            inputs,
            results,
        });
        Ok(self.module.add_op(NewOp { properties, attrs, regions, ..op }))
    }

    fn type_with_attrs(&mut self) -> Result<(Type, Attr)> {
        Ok((self.remembered_type()?, self.optional_dictionary()?))
    }

    /// ( "return" | "tf_executor.yield" | "tf_executor.fetch" ) [ operands ":" types ], with a dictionary at either end
    pub(super) fn terminator(&mut self, mut op: NewOp) -> Result<Op> {
        let mark = self.operands.len();
        op.attrs = self.optional_dictionary()?;
        self.operand_list(mark)?;
        if self.operands.len() > mark {
            self.lexer.expect(":")?;
            let types = self.types()?;
            self.check_operands(mark, types.into_iter(), op.offset)?;
            op.attrs = op.attrs.max(self.optional_dictionary()?);
        }
        self.add_op(op, mark)
    }

    /// "func.call" "@" name "(" operands ")" [ dictionary ] ":" function-type
    pub(super) fn call_op(&mut self, mut op: NewOp) -> Result<Op> {
        let callee = AttrData::SymbolRef([self.symbol_name()?].into());
        let callee = self.module.intern_attr(callee);
        op.properties = self.module.named_dict([("callee", callee)]);
        let mark = self.operands.len();
        self.lexer.expect("(")?;
        self.list(")", |parser| parser.operand(mark))?;
        op.attrs = self.optional_dictionary()?;
        self.lexer.expect(":")?;
        let (inputs, results) = self.function_type()?;
        let signature = self.module.function_type(&inputs, &results);
        self.finish_op(op, mark, signature)
    }

    /// "arith.constant" [ dictionary ] attribute
    pub(super) fn constant_op(&mut self, mut op: NewOp) -> Result<Op> {
        op.attrs = self.optional_dictionary()?;
        let value = self.attribute()?;
        let ty = match self.module[value] {
            AttrData::Elements(_, ty) | AttrData::Int(_, ty) | AttrData::Float(_, ty) => ty,
            AttrData::Bool(_) => self.module.int_type(1),
            _ => return Err(Error::new("'arith.constant' needs a number or a tensor").at(op.offset)),
        };
        op.properties = self.module.named_dict([("value", value)]);
        Ok(self.module.add_op(NewOp { result_types: &[ty], ..op }))
    }

    /// "tf_device.replicate" [ "(" input "as" argument, ... ")" ] [ dictionary ] region;  input = operand | "[" operands "]"
    ///
    /// No graph can hold this op. It is read so that the error can say what lowers it.
    pub(super) fn device_op(&mut self, mut op: NewOp) -> Result<Op> {
        let mark = self.operands.len();
        let mut arguments = Vec::new();
        if self.lexer.eat("(") {
            arguments = self.collect(")", |parser| {
                if parser.lexer.eat("[") {
                    parser.list("]", |parser| parser.operand(mark))
                } else {
                    parser.operand(mark)
                }?;
                parser.lexer.expect_keyword("as")?;
                parser.argument().map(|(argument, _)| argument)
            })?;
        }
        op.attrs = self.optional_dictionary()?;
        let region = self.region(arguments, false, None)?;
        let replicas = self.module.lookup(op.attrs, "n").and_then(|n| self.module.int(n)).unwrap_or(1);
        let returned = self.module.region_ops(&region).last().map_or(&[][..], |&last| self.module.operands(last));
        let types = returned
            .iter()
            .flat_map(|&value| std::iter::repeat_n(self.module.type_of(value), replicas.max(0) as usize));
        let result_types: Vec<Type> = types.take(2 * crate::base::limits::RESULTS_OF_ONE).collect();
        self.add_op(NewOp { result_types: &result_types, regions: &[region], ..op }, mark)
    }
}
