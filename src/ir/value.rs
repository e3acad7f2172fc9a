//! Values: where each comes from, and where it is used.

use std::ops::Range;

use super::block::ArgumentData;
use super::{Block, Ir, Operation, Slot, Span, Type, Value};

/// Values that were made together, as an operation's results are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values(pub(super) Span);

impl Values {
    pub fn len(self) -> usize {
        self.0.len as usize
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn get(self, index: usize) -> Option<Value> {
        (index < self.len()).then(|| Value(self.0.start + index as u32))
    }

    /// Panics past the end, like indexing.
    pub fn at(self, index: usize) -> Value {
        self.get(index).expect("the value exists")
    }

    pub fn last(self) -> Option<Value> {
        self.iter().next_back()
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        Self(Span { start: self.0.start + range.start as u32, len: range.len() as u32 })
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        (self.0.start..self.0.start + self.0.len).map(Value)
    }

    /// Whether `values` are these, in order.
    #[inline]
    pub fn are(self, values: &[Value]) -> bool {
        values.len() == self.len() && values.iter().zip(self.0.start..).all(|(value, number)| value.0 == number)
    }

    pub fn to_vec(self) -> Vec<Value> {
        self.iter().collect()
    }
}

impl From<Value> for Values {
    fn from(value: Value) -> Self {
        Self(Span { start: value.0, len: 1 })
    }
}

/// What defines a value, and the value's place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Result(Operation, usize),
    Argument(Block, usize),
}

/// One operand of one operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub user: Operation,
    pub index: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ValueData {
    /// `None` for an argument.
    producer: Option<Operation>,
    first_use: Option<Slot>,
}

/// An operand's place in the list of its value's uses.
#[derive(Clone, Copy, Debug)]
pub(super) struct UseLink {
    pub user: Operation,
    pub previous: Option<Slot>,
    pub next: Option<Slot>,
}

impl Ir {
    #[inline]
    pub(super) fn add_value(&mut self, producer: Option<Operation>, ty: Type) -> Value {
        self.values.push(ValueData { producer, first_use: None });
        self.value_types.push(ty);
        Value(self.values.len() as u32 - 1)
    }

    pub fn value_count(&self) -> usize {
        self.value_types.len()
    }

    /// The type of each value, by its index.
    pub fn value_types(&self) -> &[Type] {
        &self.value_types
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.value_types[value.index()]
    }

    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.value_types[value.index()] = ty;
    }

    pub fn types_of(&self, values: Values) -> &[Type] {
        &self.value_types[values.0.range()]
    }

    pub fn types_of_each(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }

    pub fn is_control(&self, value: Value) -> bool {
        self.type_of(value) == Type::CONTROL
    }

    #[inline]
    pub fn source(&self, value: Value) -> Source {
        match self.producer(value) {
            Some(operation) => Source::Result(operation, (value.0 - self[operation].results.0.start) as usize),
            None => {
                let argument = self.argument(value);
                Source::Argument(argument.block, argument.position as usize)
            }
        }
    }

    /// Few values are arguments, so this stays out of its callers.
    #[inline(never)]
    pub(super) fn argument(&self, value: Value) -> &ArgumentData {
        &self.arguments[&value]
    }

    /// The operation that the value is a result of.
    #[inline]
    pub fn producer(&self, value: Value) -> Option<Operation> {
        self.values[value.index()].producer
    }

    /// The block that the value is defined in. `None` for a result of an operation that is in none.
    #[inline]
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.producer(value) {
            Some(operation) => self.block_of(operation),
            None => Some(self.argument(value).block),
        }
    }

    fn slots(&self, value: Value) -> impl Iterator<Item = Slot> {
        std::iter::successors(self.values[value.index()].first_use, |slot| self.use_links[slot.index()].next)
    }

    fn use_at(&self, slot: Slot) -> Use {
        let user = self.use_links[slot.index()].user;
        Use { user, index: slot.index() - self[user].operands.start as usize }
    }

    /// The newest use comes first, as in MLIR.
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> {
        self.slots(value).map(|slot| self.use_at(slot))
    }

    /// An operation is there once for each of its operands that is the value.
    pub fn users(&self, value: Value) -> impl Iterator<Item = Operation> {
        self.slots(value).map(|slot| self.use_links[slot.index()].user)
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.values[value.index()].first_use.is_some()
    }

    /// The value's user, if it has exactly one use.
    pub fn only_user(&self, value: Value) -> Option<Operation> {
        let mut users = self.users(value);
        users.next().filter(|_| users.next().is_none())
    }

    pub fn replace_uses(&mut self, old: Value, new: Value) {
        self.replace_uses_where(old, new, |_, _| true);
    }

    /// `applies` is asked about the user.
    pub fn replace_uses_where(&mut self, old: Value, new: Value, applies: impl Fn(&Self, Operation) -> bool) {
        let mut next = self.values[old.index()].first_use.filter(|_| old != new);
        while let Some(slot) = next {
            let link = self.use_links[slot.index()];
            next = link.next;
            if applies(self, link.user) {
                self.unlink(slot);
                self.link(slot, new);
            }
        }
    }

    /// Replaces the uses of each of the operation's results by the value at its place.
    pub fn replace_results(&mut self, operation: Operation, new: impl IntoIterator<Item = Value>) {
        for (old, new) in self[operation].results.iter().zip(new) {
            self.replace_uses(old, new);
        }
    }

    /// Makes a new slot in which `user` uses `value`.
    #[inline(always)]
    pub(super) fn add_use(&mut self, user: Operation, value: Value) {
        let slot = Slot::at(self.operands.len());
        let next = self.values[value.index()].first_use.replace(slot);
        if let Some(next) = next {
            self.use_links[next.index()].previous = Some(slot);
        }
        self.operands.push(value);
        self.use_links.push(UseLink { user, previous: None, next });
    }

    /// Fills a slot that is in no list.
    pub(super) fn link(&mut self, slot: Slot, value: Value) {
        self.operands[slot.index()] = value;
        let next = self.values[value.index()].first_use.replace(slot);
        if let Some(next) = next {
            self.use_links[next.index()].previous = Some(slot);
        }
        let link = &mut self.use_links[slot.index()];
        (link.previous, link.next) = (None, next);
    }

    pub(super) fn unlink(&mut self, slot: Slot) {
        let UseLink { previous, next, .. } = self.use_links[slot.index()];
        match previous {
            Some(previous) => self.use_links[previous.index()].next = next,
            None => self.values[self.operands[slot.index()].index()].first_use = next,
        }
        if let Some(next) = next {
            self.use_links[next.index()].previous = previous;
        }
    }
}
