//! The function into which others are merged.

use crate::base::error::Error;
use crate::dialect::func::Head;
use crate::dialect::tf_executor::{self, control, end_of, only_graph};
use crate::ir::{Attribute, Ir, Loc, Mapping, NewOperation, Operation, Place, Type, Value};

pub fn not_found(ir: &Ir) -> Error {
    Error::new("Main function op not found.").at(ir[ir.root].offset)
}

/// An argument that the main function gains.
pub struct Input {
    pub ty: Type,
    pub attrs: Attribute,
    pub loc: Loc,
    /// Its name in `tf.entry_function`.
    pub tensor: String,
}

#[derive(Clone, Copy)]
pub struct MainGraph {
    pub function: Operation,
    pub graph: Operation,
}

impl MainGraph {
    /// `None` unless the function holds just a graph.
    pub fn of(ir: &Ir, function: Operation) -> Option<Self> {
        only_graph(ir, function).map(|graph| Self { function, graph })
    }

    pub fn add_arguments(self, ir: &mut Ir, inputs: &[Input]) -> Vec<Value> {
        if inputs.is_empty() {
            return Vec::new();
        }
        let mut head = Head::of(ir, self.function);
        head.inputs.extend(inputs.iter().map(|input| (input.ty, input.attrs)));
        head.apply(ir, self.function);
        if let Some(entry) = ir.attr(self.function, "tf.entry_function")
            && let Some(listed) = ir.lookup(entry, "inputs").and_then(|listed| ir.text(listed))
        {
            let names =
                listed.split(',').filter(|name| !name.is_empty()).chain(inputs.iter().map(|input| &*input.tensor));
            let names = ir.string_attr(Vec::from_iter(names).join(","));
            let entry = ir.with_entry(entry, "inputs", names);
            ir.set_attr(self.function, "tf.entry_function", entry);
        }
        let block = ir.entry_block(self.function).expect("the function holds a graph");
        inputs.iter().map(|input| ir.add_argument(block, input.ty, input.loc)).collect()
    }

    /// Copies another graph's operations to this one's end, and returns what stands for those that it fetched.
    pub fn copy(self, ir: &mut Ir, source: Operation, mut mapping: Mapping) -> Vec<Value> {
        for item in Vec::from_iter(ir.body_before_terminator(source)) {
            let copy = ir.clone_operation(item, &mut mapping);
            ir.put(Place::Before(end_of(ir, self.graph)), copy);
        }
        ir.operands(end_of(ir, source)).iter().map(|&fetched| mapping.value(fetched)).collect()
    }

    /// Adds an operation of this name that waits for `controls`, and fetches its control.
    pub fn add_target(self, ir: &mut Ir, name: &str, new: NewOperation, controls: &[Value]) {
        let (loc, fetch) = (ir.name_location(&[name.as_bytes()], Loc::UNKNOWN), end_of(ir, self.graph));
        let inner = ir.add_operation(NewOperation { loc, offset: ir[fetch].offset, ..new });
        let island = tf_executor::wrap(ir, inner, controls);
        ir.put(Place::Before(fetch), island);
        ir.append_operands(fetch, &[control(ir, island)]);
    }
}
