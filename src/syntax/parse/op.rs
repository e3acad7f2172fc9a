//! Operations in general, their generic form, and regions.

use super::repeats::Tail;
use super::split::Borrowed;
use super::{Parser, ascii};
use crate::base::error::{Error, Result, nearest, quoted};
use crate::base::limits;
use crate::ir::{Attr, Loc, NewOp, Op, OpKind, RegionData, Symbol, Type, TypeData, Value};
use crate::syntax::name::Name;
use crate::syntax::type_text;

/// An argument of a region: its name, the name's place, its type and its location.
pub type Argument<'a> = (Name<'a>, usize, Type, Loc);

const ONE_BLOCK: &str =
    "functions must be of a single Graph with single op Islands: only single block functions are supported";

impl<'a> Parser<'a> {
    /// operation = [ result { "," result } "=" ] ( generic-op | custom-op ) [ location ];  result = "%" name [ ":" count ]
    pub(super) fn operation(&mut self) -> Result<Op> {
        let start = self.lexer.position();
        let mark = self.result_names.len();
        let mut has_more = self.lexer.sees("%");
        while has_more {
            let name = self.lexer.prefixed(b'%', "the name of a result")?;
            let count = if self.lexer.eat(":") { self.lexer.decimal::<u32>("a number of results")? } else { 1 };
            self.result_names.push((name, count as usize));
            has_more = self.lexer.eat(",");
            if !has_more {
                self.lexer.expect("=")?;
            }
        }
        let op =
            self.nested(|parser| if parser.lexer.sees("\"") { parser.generic_op() } else { parser.custom_op() })?;
        if let Some(loc) = self.trailing_location()? {
            self.module[op].loc = loc;
        }
        let results = self.module[op].results;
        let named: usize = self.result_names[mark..].iter().map(|&(_, count)| count).sum();
        if self.result_names.len() > mark && named != results.len() {
            return Err(Error::new(format!(
                "operation defines {} results but was provided {named} to bind",
                results.len()
            ))
            .at(start));
        }
        let mut next = 0;
        for &(name, count) in &self.result_names[mark..] {
            self.scopes.define(name, results.slice(next..next + count), start)?;
            next += count;
        }
        self.result_names.truncate(mark);
        Ok(op)
    }

    fn custom_op(&mut self) -> Result<Op> {
        let before = self.lexer;
        if self.lexer.eat_keyword("tf_executor.island") {
            return self.island(NewOp { offset: before.position(), ..NewOp::of(OpKind::Island) });
        }
        let name = self.lexer.word();
        let kind = match name {
            b"module" => OpKind::Module,
            b"func" => OpKind::Func,
            b"return" | b"std.return" => OpKind::Return,
            b"call" => OpKind::Call,
            b"constant" => OpKind::Constant,
            [] => return Err(before.expected("an operation")),
            _ => OpKind::NAMED
                .iter()
                .find(|(_, known)| known.as_bytes() == name)
                .map_or(OpKind::Other, |&(kind, _)| kind),
        };
        let op = NewOp {
            name: if kind == OpKind::Other { self.module.symbol(&ascii(name)) } else { kind.symbol() },
            ..NewOp::default()
        };
        let op = NewOp { offset: before.position(), ..op };
        match kind {
            OpKind::Module => self.module_op(op),
            OpKind::Func => self.func_op(op),
            OpKind::Return | OpKind::Yield | OpKind::Fetch => self.terminator(op),
            OpKind::Call => self.call_op(op),
            OpKind::Constant => self.constant_op(op),
            OpKind::Other if name == b"tf_device.return" => self.terminator(op),
            OpKind::Other if name.starts_with(b"tf_device.") => self.device_op(op),
            OpKind::Other if name.starts_with(b"cf.") => Err(Error::new(ONE_BLOCK).at(op.offset)),
            OpKind::Other => {
                let hint = match name.starts_with(b"tf.") {
                    true => {
                        Some(format!("tf ops have the generic form: \"{}\"(%operand) : (TYPE) -> TYPE", ascii(name)))
                    }
                    false => nearest(&ascii(name), OpKind::NAMED.map(|(_, name)| name)),
                };
                Err(Error::new(format!("custom op {} is unknown", quoted(&ascii(name)))).with_hint(hint).at(op.offset))
            }
            _ => self.executor_op(kind, op),
        }
    }

    /// generic-op = string "(" operands ")" [ "<" dictionary ">" ] [ "(" regions ")" ] [ dictionary ] ":" function-type
    pub(super) fn generic_op(&mut self) -> Result<Op> {
        let offset = self.lexer.position();
        if !self.lexer.sees("\"") {
            return Err(self.lexer.expected("operation name in quotes"));
        }
        let name = self.remembered_op_name()?;
        let mark = self.operands.len();
        self.lexer.expect("(")?;
        self.list(")", |parser| parser.operand(mark))?;
        let mut regions = Vec::new();
        let Tail { properties, attrs, signature } = self.remembered_tail(|parser| parser.tail(name, &mut regions))?;
        let op = NewOp { name, properties, attrs, regions: &regions, offset, ..NewOp::default() };
        self.finish_op(op, mark, signature)
    }

    fn tail(&mut self, name: Symbol, regions: &mut Vec<RegionData>) -> Result<Tail> {
        if self.lexer.sees("[") {
            return Err(Error::new(ONE_BLOCK).at(self.lexer.position()));
        }
        let mut properties = Attr::default();
        if self.lexer.eat("<") {
            properties = self.remembered_dictionary()?;
            self.lexer.expect(">")?;
        }
        if self.lexer.eat("(") {
            let is_isolated = matches!(OpKind::of(name), OpKind::Module | OpKind::Func);
            *regions = self.collect(")", |parser| parser.region(Vec::new(), is_isolated, None))?;
        }
        let attrs = self.optional_dictionary()?;
        self.lexer.expect(":")?;
        let start = self.lexer.position();
        let signature = self.remembered_signature()?;
        if !matches!(self.module[signature], TypeData::Function { .. }) {
            return Err(Error::new("expected function type").at(start));
        }
        Ok(Tail { properties, attrs, signature })
    }

    /// operand = "%" name [ "#" number ]. The op's operands so far are those from `mark` on.
    #[inline]
    pub(super) fn operand(&mut self, mark: usize) -> Result<()> {
        let start = self.lexer.position();
        let name = self.lexer.prefixed(b'%', "an SSA operand")?;
        let is_numbered = matches!(self.lexer.rest(), [b'#', b'0'..=b'9', ..]) && self.lexer.eat("#");
        let number = if is_numbered { self.lexer.decimal::<u32>("a result number")? as usize } else { 0 };
        let value = match self.scopes.get(name) {
            Some(values) => values.get(number).ok_or_else(|| {
                Error::new(format!("reference to invalid result number: {} has {}", ascii(name.text), values.len()))
                    .at(start)
            })?,
            None => {
                let stand_in = self.module.new_values([Type::CONTROL]).at(0);
                match self.borrowed.as_mut().filter(|_| self.scopes.is_outermost()) {
                    Some(borrowed) => borrowed.push(Borrowed { name, number, stand_in }),
                    None => self.scopes.note_early_use(name.text, start, self.operands.len() - mark),
                }
                stand_in
            }
        };
        self.operands.push((value, start));
        Ok(())
    }

    /// [ operand { "," operand } ]
    pub(super) fn operand_list(&mut self, mark: usize) -> Result<()> {
        let mut has_more = self.lexer.sees("%");
        while has_more {
            self.operand(mark)?;
            has_more = self.lexer.eat(",");
        }
        Ok(())
    }

    /// Checks the operands from `mark` on against the types that the text gives them.
    #[inline]
    pub(super) fn check_operands(
        &mut self,
        mark: usize,
        types: impl ExactSizeIterator<Item = Type>,
        offset: usize,
    ) -> Result<()> {
        let count = self.operands.len() - mark;
        if count != types.len() {
            return Err(Error::new(format!("expected {count} operand types but had {}", types.len())).at(offset));
        }
        for (index, ty) in (mark..).zip(types) {
            let (value, start) = self.operands[index];
            if self.module.type_of(value) != ty && !self.scopes.has_early_use() && !self.type_stand_in(value, ty) {
                return Err(self.type_mismatch(value, start, ty));
            }
        }
        Ok(())
    }

    #[cold]
    fn type_mismatch(&self, value: Value, start: usize, written: Type) -> Error {
        let name = ascii(Name::at_start_of(&self.text[start..]).text);
        let [written, actual] = [written, self.module.type_of(value)].map(|ty| type_text(&self.module, ty));
        Error::new(format!("use of value '{name}' expects different type than prior uses: {written} vs {actual}"))
            .at(start)
    }

    /// Makes the op from the operands from `mark` on and a function type.
    #[inline]
    pub(super) fn finish_op(&mut self, op: NewOp, mark: usize, signature: Type) -> Result<Op> {
        let TypeData::Function { inputs, results } = &self.module[signature] else { unreachable!("callers check it") };
        let (mut types, input_count) = (std::mem::take(&mut self.scratch_types), inputs.len());
        types.clear();
        types.extend(inputs.iter().chain(results));
        let (inputs, result_types) = types.split_at(input_count);
        self.check_operands(mark, inputs.iter().copied(), op.offset)?;
        let made = self.add_op(NewOp { result_types, ..op }, mark);
        self.scratch_types = types;
        made
    }

    /// Makes the op with the operands from `mark` on, which it uses up.
    #[inline]
    pub(super) fn add_op(&mut self, op: NewOp, mark: usize) -> Result<Op> {
        let count = op.result_types.len();
        let Some(spare) = self.spare_results.checked_sub(count).filter(|_| count <= limits::RESULTS_OF_ONE + 1) else {
            let (one, spare) = (limits::RESULTS_OF_ONE, limits::SPARE_RESULTS);
            return Err(Error::new(format!(
                "too many results: the limits are {one} an op, and {spare} and one a byte in all"
            ))
            .at(op.offset));
        };
        self.spare_results = spare;
        self.take_operands(mark);
        Ok(self.module.add_op(NewOp { operands: &self.scratch_values, ..op }))
    }

    /// Moves the operands from `mark` on to `scratch_values`.
    #[inline]
    pub(super) fn take_operands(&mut self, mark: usize) {
        self.scratch_values.clear();
        self.scratch_values.extend(self.operands.drain(mark..).map(|(value, _): (Value, usize)| value));
    }

    /// region = "{" [ "^" label [ "(" arguments ")" ] ":" ] { operation } "}"
    ///
    /// An isolated region sees no outer values. `terminator` is added if the text leaves it out.
    pub(super) fn region(
        &mut self,
        mut arguments: Vec<Argument<'a>>,
        is_isolated: bool,
        terminator: Option<OpKind>,
    ) -> Result<RegionData> {
        self.lexer.expect("{")?;
        if self.lexer.sees("^") && arguments.is_empty() {
            self.lexer.prefixed(b'^', "a block label")?;
            if self.lexer.eat("(") {
                arguments = self.collect(")", |parser| parser.argument().map(|(argument, _)| argument))?;
            }
            self.lexer.expect(":")?;
        }
        let outer = self.scopes.enter_region(is_isolated);
        let values = self.module.new_values(arguments.iter().map(|&(_, _, ty, _)| ty));
        for (index, &(name, start, ..)) in arguments.iter().enumerate() {
            self.scopes.define(name, values.slice(index..index + 1), start)?;
        }
        let mut ops = Vec::new();
        if let Some(split) = self.split.take_if(|split| split.region < self.lexer.position()) {
            self.ops_in_two_parts(split, &mut ops)?;
        }
        self.ops_before(usize::MAX, &mut ops)?;
        let is_ended = |op: &Op| matches!(self.module[*op].kind(), OpKind::Yield | OpKind::Fetch | OpKind::Return);
        if let Some(kind) = terminator.filter(|_| !ops.last().is_some_and(is_ended)) {
            ops.push(self.module.add_op(NewOp { offset: self.lexer.position(), ..NewOp::of(kind) }));
        }
        self.lexer.expect("}")?;
        self.scopes.leave_region(outer)?;
        let locations: Vec<Loc> = arguments.iter().map(|&(.., loc)| loc).collect();
        Ok(self.module.new_region(values, &locations, &ops))
    }

    /// The ops of a region, up to its end or to byte `end`.
    pub(super) fn ops_before(&mut self, end: usize, ops: &mut Vec<Op>) -> Result<()> {
        while !self.lexer.sees("}") && self.lexer.position() < end {
            if self.lexer.sees("^") {
                return Err(Error::new(ONE_BLOCK).at(self.lexer.position()));
            }
            ops.push(self.operation()?);
        }
        Ok(())
    }

    /// argument = "%" name ":" type [ dictionary ] [ location ]
    pub(super) fn argument(&mut self) -> Result<(Argument<'a>, Attr)> {
        let (start, name) = (self.lexer.position(), self.lexer.prefixed(b'%', "the name of an argument")?);
        self.lexer.expect(":")?;
        let (ty, attrs) = (self.remembered_type()?, self.optional_dictionary()?);
        Ok(((name, start, ty, self.trailing_location()?.unwrap_or_default()), attrs))
    }
}
