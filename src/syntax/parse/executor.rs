//! The custom forms of the `tf_executor` dialect.

use super::Parser;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::ir::{AttrData, NewOp, Op, OpKind, Type, TypeData};

impl Parser<'_> {
    pub(super) fn executor_op(&mut self, kind: OpKind, mut op: NewOp) -> Result<Op> {
        let mark = self.operands.len();
        match kind {
            OpKind::Graph => return self.graph_or_island(op, mark, OpKind::Fetch),
            OpKind::Sink => {
                self.lexer.expect("[")?;
                self.operand(mark)?;
                self.lexer.expect("]")?;
            }
            _ => {}
        }
        self.operand_list(mark)?;
        let outputs = match kind {
            OpKind::SwitchN => self.switch_n_clause(&mut op, mark)?,
            OpKind::Enter => self.enter_clause(&mut op).map(|()| 1)?,
            _ => 1,
        };
        let mut written = Type::CONTROL;
        if kind != OpKind::ControlTrigger {
            self.lexer.expect(":")?;
            written = self.ty()?;
        }
        op.attrs = self.optional_dictionary()?;
        if matches!(self.module[written], TypeData::Function { .. }) {
            return self.finish_op(op, mark, written);
        }
        let (mut inputs, mut results) = self.short_form(kind, written, outputs, mark);
        if self.operands.len() - mark < inputs.len() {
            return Err(Error::new(format!("{} expects at least {} operands", &self.module[op.name], inputs.len()))
                .at(op.offset));
        }
        inputs.resize(self.operands.len() - mark, Type::CONTROL);
        results.extend((kind != OpKind::Sink).then_some(Type::CONTROL));
        self.check_operands(mark, inputs.into_iter(), op.offset)?;
        self.add_op(NewOp { result_types: &results, ..op }, mark)
    }

    /// The data operand and result types that the one type of a short form stands for.
    fn short_form(&mut self, kind: OpKind, ty: Type, outputs: usize, mark: usize) -> (Vec<Type>, Vec<Type>) {
        let mut scalar = |bits| {
            let element = self.module.int_type(bits);
            self.module.tensor_type(Some(&[]), element)
        };
        match kind {
            OpKind::Switch => (vec![ty, scalar(1)], vec![ty, ty]),
            OpKind::Merge => (vec![ty, ty], vec![ty, scalar(32)]),
            OpKind::Source => (Vec::new(), vec![ty, Type::TOKEN]),
            OpKind::Sink => (vec![Type::TOKEN, ty], Vec::new()),
            OpKind::ControlTrigger => (Vec::new(), Vec::new()),
            // TensorFlow prints these two in short even where the operands have other types.
            OpKind::SwitchN | OpKind::Exit => {
                let actual =
                    |index: usize| self.operands.get(mark + index).map_or(ty, |&(value, _)| self.module.type_of(value));
                ((0..if kind == OpKind::Exit { 1 } else { 2 }).map(actual).collect(), vec![ty; outputs])
            }
            _ => (vec![ty], vec![ty]),
        }
    }

    /// "of" count [ "(" controls ")" ]
    fn switch_n_clause(&mut self, op: &mut NewOp, mark: usize) -> Result<usize> {
        self.lexer.expect_keyword("of")?;
        let (start, count) = (self.lexer.position(), self.lexer.decimal::<usize>("a number of outputs")?);
        if !(1..=limits::RESULTS_OF_ONE).contains(&count) {
            return Err(Error::new(format!(
                "expects a positive number of outputs, at most {}",
                limits::RESULTS_OF_ONE
            ))
            .at(start));
        }
        if self.lexer.eat("(") {
            self.list(")", |parser| parser.operand(mark))?;
        }
        let value = self.module.int_attr(count as i64, 64);
        op.properties = self.module.named_dict([("num_outs", value)]);
        Ok(count)
    }

    /// "frame" string [ "parallel_iterations" integer ] [ "constant" ]
    fn enter_clause(&mut self, op: &mut NewOp) -> Result<()> {
        self.lexer.expect_keyword("frame")?;
        let frame = AttrData::String(self.string_bytes()?);
        let int64 = self.module.int_type(64);
        let iterations = if self.lexer.eat_keyword("parallel_iterations") { self.scalar(int64)? as i64 } else { 10 };
        let entries = [
            ("frame_name", frame),
            ("parallel_iterations", AttrData::Int(iterations, int64)),
            ("is_constant", AttrData::Bool(self.lexer.eat_keyword("constant"))),
        ];
        let entries = entries.map(|(key, data)| (key, self.module.intern_attr(data)));
        op.properties = self.module.named_dict(entries);
        Ok(())
    }

    /// "tf_executor.island" [ "(" controls ")" ] ( "wraps" generic-op [ location ] | region [ dictionary ] )
    #[inline]
    pub(super) fn island(&mut self, op: NewOp) -> Result<Op> {
        let mark = self.operands.len();
        if self.lexer.eat("(") {
            self.list(")", |parser| parser.operand(mark))?;
            self.check_operands(mark, std::iter::repeat_n(Type::CONTROL, self.operands.len() - mark), op.offset)?;
        }
        if !self.lexer.eat_keyword("wraps") {
            return self.graph_or_island(op, mark, OpKind::Yield);
        }
        let inner = self.generic_op()?;
        self.module[inner].loc = self.trailing_location()?.unwrap_or_default();
        self.take_operands(mark);
        let island = self.module.wrap(inner, &self.scratch_values);
        if self.lexer.sees("{") || self.lexer.sees("loc") {
            self.module.spell_out(island);
            self.module[island].attrs = self.optional_dictionary()?;
        }
        Ok(island)
    }

    /// region [ dictionary ]. The terminator's operands give the result types.
    fn graph_or_island(&mut self, op: NewOp, mark: usize, terminator: OpKind) -> Result<Op> {
        let region = self.region(Vec::new(), false, Some(terminator))?;
        let last = *self.module.region_ops(&region).last().expect("the region has a terminator");
        let returned =
            if terminator == OpKind::Fetch { self.module.split_operands(last).0 } else { self.module.operands(last) };
        let mut result_types: Vec<Type> = returned.iter().map(|&value| self.module.type_of(value)).collect();
        result_types.extend((terminator == OpKind::Yield).then_some(Type::CONTROL));
        let attrs = self.optional_dictionary()?;
        self.add_op(NewOp { result_types: &result_types, regions: &[region], attrs, ..op }, mark)
    }
}
