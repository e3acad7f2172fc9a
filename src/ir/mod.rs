//! MLIR in memory: operations, regions, values, and interned types and attributes. Plain data.
//!
//! Everything lives in the arrays of one [`Module`] and is named by a typed index. A region has
//! one block, since TensorFlow's dialects do not branch.

mod append;
mod attr;
mod func;
mod location;
mod op;
mod types;

use std::ops::{Index, Range};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

pub use append::Renumbering;
pub use attr::{AttrData, Blob, Elements};
pub use func::Signature;
pub use location::LocData;
pub use op::{NewOp, OpData, OpKind, RegionData};
pub use types::{FLOAT_TYPES, Sign, TF_TYPES, TypeData};

use crate::base::content::Content;

fn narrow(index: usize) -> u32 {
    u32::try_from(index).expect("four billion entries do not fit in memory")
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// An interned name: of an op, an attribute or a function.
    Symbol,
    Type,
    /// The default is the empty dictionary.
    Attr,
    /// The default is the unknown location.
    Loc,
    Value,
    Op
}

/// A run of entries in one of the module's arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Appends `items` to `pool` and names them.
    fn push<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = narrow(pool.len());
        pool.extend(items);
        Self { start, end: narrow(pool.len()) }
    }

    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Values that were made together: an op's results or a region's arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values(Span);

impl Values {
    pub fn len(self) -> usize {
        self.0.range().len()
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
        Self(Span { start: self.0.start + range.start as u32, end: self.0.start + range.end as u32 })
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        (self.0.start..self.0.end).map(Value)
    }
}

#[derive(Clone, Debug)]
pub struct Module {
    symbols: IndexSet<Box<str>, RandomState>,
    types: IndexSet<TypeData, RandomState>,
    attrs: IndexSet<AttrData, RandomState>,
    locations: Vec<LocData>,
    location_lists: Vec<Loc>,
    location_text: Vec<u8>,
    ops: Vec<OpData>,
    op_lists: Vec<Op>,
    operand_lists: Vec<Value>,
    regions: Vec<Box<[RegionData]>>,
    value_types: Vec<Type>,
    /// The blobs that `dense_resource` attributes name.
    pub resources: HashMap<Symbol, Content>,
    /// The `builtin.module` op.
    pub root: Op,
}

impl Default for Module {
    fn default() -> Self {
        Self {
            symbols: OpKind::NAMED.iter().map(|&(_, name)| name.into()).collect(),
            types: [TypeData::Control, TypeData::Token].into_iter().collect(),
            attrs: [AttrData::Dict(Box::default())].into_iter().collect(),
            locations: vec![LocData::Unknown],
            location_lists: Vec::new(),
            location_text: Vec::new(),
            ops: Vec::new(),
            op_lists: Vec::new(),
            operand_lists: Vec::new(),
            regions: Vec::new(),
            value_types: Vec::new(),
            resources: HashMap::default(),
            root: Op::default(),
        }
    }
}

impl Module {
    /// An empty module that holds the ops of this many nodes without growing, which would copy.
    pub fn with_room(nodes: usize) -> Self {
        let mut module = Self::default();
        module.ops.reserve(2 * nodes + nodes / 16);
        module.op_lists.reserve(nodes + nodes / 16);
        module.operand_lists.reserve(3 * nodes);
        module.value_types.reserve(4 * nodes);
        module
    }

    pub fn symbol(&mut self, name: &str) -> Symbol {
        self.find_symbol(name).unwrap_or_else(|| Symbol(narrow(self.symbols.insert_full(name.into()).0)))
    }

    pub fn find_symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get_index_of(name).map(|index| Symbol(narrow(index)))
    }

    pub fn new_values(&mut self, types: impl IntoIterator<Item = Type>) -> Values {
        Values(Span::push(&mut self.value_types, types))
    }

    pub fn value_count(&self) -> usize {
        self.value_types.len()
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

    pub fn is_control(&self, value: Value) -> bool {
        self.type_of(value) == Type::CONTROL
    }
}

impl Index<Symbol> for Module {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.symbols[symbol.index()]
    }
}
