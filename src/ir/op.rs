//! Operations and their regions.

use std::ops::{Index, IndexMut};

use super::{Attr, Loc, Module, Op, Span, Symbol, Type, Value, Values};

/// The ops that have a syntax or rules of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpKind {
    Module,
    Func,
    Return,
    Call,
    Constant,
    Graph,
    Island,
    Yield,
    Fetch,
    Switch,
    SwitchN,
    Merge,
    Enter,
    Exit,
    Source,
    Sink,
    LoopCond,
    ControlTrigger,
    Other,
}

impl OpKind {
    /// In the order of the enum. Every module starts with these as its first symbols.
    pub const NAMED: [(Self, &str); 18] = [
        (Self::Module, "builtin.module"),
        (Self::Func, "func.func"),
        (Self::Return, "func.return"),
        (Self::Call, "func.call"),
        (Self::Constant, "arith.constant"),
        (Self::Graph, "tf_executor.graph"),
        (Self::Island, "tf_executor.island"),
        (Self::Yield, "tf_executor.yield"),
        (Self::Fetch, "tf_executor.fetch"),
        (Self::Switch, "tf_executor.Switch"),
        (Self::SwitchN, "tf_executor._SwitchN"),
        (Self::Merge, "tf_executor.Merge"),
        (Self::Enter, "tf_executor.Enter"),
        (Self::Exit, "tf_executor.Exit"),
        (Self::Source, "tf_executor.NextIteration.Source"),
        (Self::Sink, "tf_executor.NextIteration.Sink"),
        (Self::LoopCond, "tf_executor.LoopCond"),
        (Self::ControlTrigger, "tf_executor.ControlTrigger"),
    ];

    pub fn of(name: Symbol) -> Self {
        Self::NAMED.get(name.index()).map_or(Self::Other, |&(kind, _)| kind)
    }

    pub fn symbol(self) -> Symbol {
        assert_ne!(self, Self::Other);
        Symbol(self as u32)
    }

    pub fn is_executor(self) -> bool {
        (Self::Graph as u8..=Self::ControlTrigger as u8).contains(&(self as u8))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OpData {
    pub name: Symbol,
    pub(super) operands: Span,
    pub results: Values,
    /// The dictionary in `<{}>`. Text may have any attribute in either, so read with [`Module::attr`].
    pub properties: Attr,
    pub attrs: Attr,
    pub(super) inside: Inside,
    pub loc: Loc,
    /// Where the op is in the text that it was parsed from.
    pub offset: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Inside {
    Nothing,
    /// An island's one op, whose results it yields. Nearly every node is such an island, so this
    /// stands for the region and its yield. The island has the op's location and no attributes.
    Wrapped(Op),
    /// An index into the module's `regions`.
    Regions(u32),
}

impl OpData {
    pub fn kind(&self) -> OpKind {
        OpKind::of(self.name)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RegionData {
    pub arguments: Values,
    pub(super) argument_locations: Span,
    pub(super) ops: Span,
}

/// What an op is made from.
#[derive(Clone, Copy, Default)]
pub struct NewOp<'a> {
    pub name: Symbol,
    pub operands: &'a [Value],
    pub result_types: &'a [Type],
    pub properties: Attr,
    pub attrs: Attr,
    pub regions: &'a [RegionData],
    pub loc: Loc,
    pub offset: usize,
}

impl NewOp<'_> {
    pub fn of(kind: OpKind) -> Self {
        Self { name: kind.symbol(), ..Self::default() }
    }
}

impl Module {
    #[inline]
    pub fn add_op(&mut self, op: NewOp) -> Op {
        let NewOp { name, operands, result_types, properties, attrs, regions, loc, offset } = op;
        let operands = Span::push(&mut self.operand_lists, operands.iter().copied());
        let results = self.new_values(result_types.iter().copied());
        let inside = if regions.is_empty() { Inside::Nothing } else { self.add_regions(regions) };
        self.push_op(OpData { name, operands, results, properties, attrs, inside, loc, offset })
    }

    fn add_regions(&mut self, regions: &[RegionData]) -> Inside {
        self.regions.push(regions.into());
        Inside::Regions(super::narrow(self.regions.len() - 1))
    }

    pub fn op_count(&self) -> usize {
        self.ops.len()
    }

    #[inline]
    fn push_op(&mut self, data: OpData) -> Op {
        self.ops.push(data);
        Op(super::narrow(self.ops.len() - 1))
    }

    /// Adds an island that waits for `controls` and yields the results of `inner`, its one op.
    #[inline]
    pub fn wrap(&mut self, inner: Op, controls: &[Value]) -> Op {
        let OpData { results, loc, offset, .. } = self[inner];
        let start = self.value_types.len() as u32;
        results.0.range().for_each(|index| self.value_types.push(self.value_types[index]));
        let end = self.new_values([Type::CONTROL]).0.end;
        let island = OpData {
            name: OpKind::Island.symbol(),
            operands: Span::push(&mut self.operand_lists, controls.iter().copied()),
            results: Values(Span { start, end }),
            properties: Attr::default(),
            attrs: Attr::default(),
            inside: Inside::Wrapped(inner),
            loc,
            offset,
        };
        self.push_op(island)
    }

    /// Gives an island that [`Self::wrap`] made a real region, with a yield.
    pub fn spell_out(&mut self, island: Op) {
        let OpData { inside: Inside::Wrapped(inner), loc, offset, .. } = self[island] else { return };
        let operands = &Vec::from_iter(self[inner].results.iter());
        let terminator = self.add_op(NewOp { operands, loc, offset, ..NewOp::of(OpKind::Yield) });
        let region = self.new_region(Values::default(), &[], &[inner, terminator]);
        self[island].inside = self.add_regions(&[region]);
    }

    pub fn spell_out_islands(&mut self) {
        (0..self.ops.len() as u32).for_each(|index| self.spell_out(Op(index)));
    }

    pub fn new_region(&mut self, arguments: Values, argument_locations: &[Loc], ops: &[Op]) -> RegionData {
        let argument_locations = Span::push(&mut self.location_lists, argument_locations.iter().copied());
        RegionData { arguments, argument_locations, ops: Span::push(&mut self.op_lists, ops.iter().copied()) }
    }

    pub fn operands(&self, op: Op) -> &[Value] {
        &self.operand_lists[self[op].operands.range()]
    }

    pub fn operands_mut(&mut self, op: Op) -> &mut [Value] {
        let range = self[op].operands.range();
        &mut self.operand_lists[range]
    }

    pub fn set_operands(&mut self, op: Op, operands: &[Value]) {
        self[op].operands = Span::push(&mut self.operand_lists, operands.iter().copied());
    }

    /// The operands before the first control, and the rest.
    pub fn split_operands(&self, op: Op) -> (&[Value], &[Value]) {
        let operands = self.operands(op);
        operands.split_at(operands.iter().position(|&operand| self.is_control(operand)).unwrap_or(operands.len()))
    }

    /// An island that [`Self::wrap`] made has none.
    #[inline]
    pub fn regions(&self, op: Op) -> &[RegionData] {
        if let Inside::Regions(index) = self[op].inside { &self.regions[index as usize] } else { &[] }
    }

    pub fn region_ops(&self, region: &RegionData) -> &[Op] {
        &self.op_lists[region.ops.range()]
    }

    pub fn argument_locations(&self, region: &RegionData) -> &[Loc] {
        self.location_parts(region.argument_locations)
    }

    /// The ops of the first region, or the op that an island wraps; else none.
    #[inline]
    pub fn body(&self, op: Op) -> &[Op] {
        match &self[op].inside {
            Inside::Wrapped(inner) => std::slice::from_ref(inner),
            _ => self.regions(op).first().map_or(&[], |region| self.region_ops(region)),
        }
    }

    /// Replaces the ops of the first region.
    pub fn set_body(&mut self, op: Op, ops: &[Op]) {
        let Inside::Regions(index) = self[op].inside else { unreachable!("the op has a region") };
        self.regions[index as usize][0].ops = Span::push(&mut self.op_lists, ops.iter().copied());
    }

    pub fn attr(&self, op: Op, name: &str) -> Option<Attr> {
        self.lookup(self[op].properties, name).or_else(|| self.lookup(self[op].attrs, name))
    }

    /// The op of an island that [`Self::wrap`] made.
    #[inline]
    pub fn wrapped_without_region(&self, island: Op) -> Option<Op> {
        if let Inside::Wrapped(inner) = self[island].inside { Some(inner) } else { None }
    }

    /// The one op of an island that yields exactly that op's results.
    #[inline]
    pub fn wrapped_op(&self, island: Op) -> Option<Op> {
        let &[inner, terminator] = self.body(island) else { return self.wrapped_without_region(island) };
        let forwards = self[terminator].kind() == OpKind::Yield
            && self.operands(terminator).iter().copied().eq(self[inner].results.iter());
        forwards.then_some(inner)
    }
}

impl Index<Op> for Module {
    type Output = OpData;

    fn index(&self, op: Op) -> &OpData {
        &self.ops[op.index()]
    }
}

impl IndexMut<Op> for Module {
    fn index_mut(&mut self, op: Op) -> &mut OpData {
        &mut self.ops[op.index()]
    }
}
