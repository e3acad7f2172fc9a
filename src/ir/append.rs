//! Joins two modules that were built apart.

use super::op::Inside;
use super::{Attr, AttrData, Elements, Loc, LocData, Module, Op, OpData, RegionData};
use super::{Span, Symbol, Type, TypeData, Value, Values, narrow};

/// The ids that the parts of an appended module have now.
#[derive(Default)]
pub struct Renumbering {
    symbols: Vec<Symbol>,
    types: Vec<Type>,
    attrs: Vec<Attr>,
    first_location: u32,
    first_value: u32,
    first_op: u32,
}

impl Renumbering {
    pub fn op(&self, op: Op) -> Op {
        Op(self.first_op + op.0)
    }

    pub fn value(&self, value: Value) -> Value {
        Value(self.first_value + value.0)
    }

    pub fn location(&self, loc: Loc) -> Loc {
        if loc == Loc::UNKNOWN { loc } else { Loc(self.first_location + loc.0) }
    }

    fn type_data(&self, mut data: TypeData) -> TypeData {
        let renumber = |ty: &mut Type| *ty = self.types[ty.index()];
        match &mut data {
            TypeData::Complex(element) | TypeData::Tensor { element, .. } => renumber(element),
            TypeData::Function { inputs, results } => inputs.iter_mut().chain(results).for_each(renumber),
            TypeData::Tf { subtypes, .. } => subtypes.iter_mut().for_each(renumber),
            TypeData::Control | TypeData::Token | TypeData::Float(_) | TypeData::Int { .. } | TypeData::Opaque(_) => {}
        }
        data
    }

    fn attr_data(&self, mut data: AttrData) -> AttrData {
        let symbol = |symbol: &mut Symbol| *symbol = self.symbols[symbol.index()];
        let ty = |ty: &mut Type| *ty = self.types[ty.index()];
        let attr = |attr: &mut Attr| *attr = self.attrs[attr.index()];
        match &mut data {
            AttrData::Int(_, own) | AttrData::Float(_, own) | AttrData::Type(own) => ty(own),
            AttrData::Array(items) => items.iter_mut().for_each(attr),
            AttrData::Dict(entries) => {
                for (key, value) in entries {
                    symbol(key);
                    attr(value);
                }
            }
            AttrData::SymbolRef(parts) => parts.iter_mut().for_each(symbol),
            AttrData::DenseArray(element, items) => {
                ty(element);
                items.iter_mut().for_each(attr);
            }
            AttrData::Elements(elements, own) => {
                ty(own);
                match elements {
                    Elements::Sparse(_, values) => attr(values),
                    Elements::Resource(key) => symbol(key),
                    Elements::Splat(_) | Elements::Dense(_) | Elements::Strings(_) | Elements::Proto(_) => {}
                }
            }
            AttrData::Func(name, attrs) => {
                symbol(name);
                attr(attrs);
            }
            AttrData::Unit | AttrData::Bool(_) | AttrData::String(_) => {}
            AttrData::Shape(_) | AttrData::Placeholder(_) | AttrData::Opaque(_) => {}
        }
        data
    }
}

impl Span {
    fn after(self, before: u32) -> Self {
        Self { start: before + self.start, end: before + self.end }
    }
}

/// Where the items of `later` will start in `pool`.
fn first_of<T>(pool: &[T], later: &[T]) -> u32 {
    narrow(pool.len() + later.len()) - narrow(later.len())
}

impl Module {
    /// Takes in all that `later` holds. Its ops are in no region of this module yet.
    ///
    /// Where they use the first of a pair in `replacements`, they get the second, a value of this module.
    pub fn append(&mut self, later: Self, replacements: &[(Value, Value)]) -> Renumbering {
        let mut new = Renumbering {
            symbols: later.symbols.iter().map(|name| self.symbol(name)).collect(),
            first_location: first_of(&self.locations, &later.locations),
            first_value: first_of(&self.value_types, &later.value_types),
            first_op: first_of(&self.ops, &later.ops),
            ..Renumbering::default()
        };
        // The parts of a type or an attribute were interned before it.
        for data in later.types {
            new.types.push(self.intern_type(new.type_data(data)));
        }
        for data in later.attrs {
            new.attrs.push(self.intern_attr(new.attr_data(data)));
        }
        self.resources.extend(later.resources.into_iter().map(|(key, blob)| (new.symbols[key.index()], blob)));

        let first_byte = first_of(&self.location_text, &later.location_text);
        let first_part = first_of(&self.location_lists, &later.location_lists);
        if self.location_text.is_empty() {
            self.location_text = later.location_text;
        } else {
            self.location_text.extend(later.location_text);
        }
        self.location_lists.extend(later.location_lists.iter().map(|&loc| new.location(loc)));
        self.locations.extend(later.locations.iter().map(|&data| match data {
            LocData::Unknown => data,
            LocData::File { path, line, column } => LocData::File { path: path.after(first_byte), line, column },
            LocData::Name { name, child } => LocData::Name { name: name.after(first_byte), child: new.location(child) },
            LocData::CallSite { callee, caller } => {
                LocData::CallSite { callee: new.location(callee), caller: new.location(caller) }
            }
            LocData::Fused { metadata, parts } => LocData::Fused {
                metadata: metadata.map(|metadata| new.attrs[metadata.index()]),
                parts: parts.after(first_part),
            },
        }));

        let mut values: Vec<Value> = (0..later.value_types.len() as u32).map(|index| new.value(Value(index))).collect();
        replacements.iter().for_each(|&(theirs, own)| values[theirs.index()] = own);
        let first_operand = first_of(&self.operand_lists, &later.operand_lists);
        let first_listed = first_of(&self.op_lists, &later.op_lists);
        let first_regions = first_of(&self.regions, &later.regions);
        self.value_types.extend(later.value_types.iter().map(|ty| new.types[ty.index()]));
        self.operand_lists.extend(later.operand_lists.iter().map(|value| values[value.index()]));
        self.op_lists.extend(later.op_lists.iter().map(|&op| new.op(op)));
        let region = |region: RegionData| RegionData {
            arguments: Values(region.arguments.0.after(new.first_value)),
            argument_locations: region.argument_locations.after(first_part),
            ops: region.ops.after(first_listed),
        };
        self.regions.extend(later.regions.into_iter().map(|regions| regions.into_iter().map(region).collect()));
        self.ops.extend(later.ops.iter().map(|op| OpData {
            name: new.symbols[op.name.index()],
            operands: op.operands.after(first_operand),
            results: Values(op.results.0.after(new.first_value)),
            properties: new.attrs[op.properties.index()],
            attrs: new.attrs[op.attrs.index()],
            inside: match op.inside {
                Inside::Nothing => Inside::Nothing,
                Inside::Wrapped(inner) => Inside::Wrapped(new.op(inner)),
                Inside::Regions(index) => Inside::Regions(first_regions + index),
            },
            loc: new.location(op.loc),
            offset: op.offset,
        }));
        new
    }
}
