//! What the importer leaves to its caller: which attributes an operation shows, and what locations carry.

use super::scope::Scope;
use crate::base::error::Result;
use crate::graph::traces::Traces;
use crate::graph::{Function, Graph, Node, NodeId};
use crate::ir::{Ir, Loc, Type};
use crate::ops::{Attr, DialectOp};
use crate::proto::FunctionDefLibrary;
use crate::tensor::ValueShape;
use crate::translate::notes::NoteWriter;

/// What is known of a node's operation before its attributes are chosen. Nodes that agree in all of it share one.
pub struct Sketch<'a> {
    pub node: &'a Node,
    /// How the `tf` dialect declares the op that the node is shown as.
    pub dialect: Option<&'a DialectOp>,
    /// How many operands, and how many results, belong to each argument of the op, if the operation says.
    pub segments: [Option<&'a [usize]>; 2],
    pub declared: &'a DeclaredResults,
    pub surroundings: Surroundings<'a>,
}

/// What a node's op and attributes say about its results.
pub struct DeclaredResults {
    pub types: Box<[Type]>,
    /// Whether the types stand for an `_output_shapes` attribute.
    pub has_output_shapes: bool,
    /// The shapes without that attribute.
    pub baseline: Vec<ValueShape>,
}

/// What a node's operation depends on, besides the node.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub result_types: &'a [Type],
    /// Whether most nodes of the body have `_output_shapes`.
    pub has_output_shapes_by_default: bool,
    pub has_untyped_input: bool,
}

/// The shape of an argument, and where it could have come from.
pub struct ArgumentShape<'a> {
    pub shape: &'a ValueShape,
    /// What it would be without `_output_shapes`.
    pub baseline: &'a ValueShape,
    pub is_recorded: bool,
}

/// The defaults show every attribute as it is, and leave no notes.
pub trait Convention {
    /// The shapes of a node that has no `_output_shapes`.
    fn baseline(&self, node: &Node, producer: i32) -> Result<Vec<ValueShape>>;

    /// The node's attributes without those that its types stand for.
    fn underived_attrs(&self, ir: &mut Ir, sketch: &Sketch, notes: &mut NoteWriter) -> Result<Vec<Attr>>;

    /// Takes out of `attrs` what cannot be shown. `reserved` keys mean something else on this operation.
    fn retain_showable(
        &self,
        _: &mut Ir,
        _attrs: &mut Vec<&Attr>,
        _reserved: &[&str],
        _: &mut NoteWriter,
    ) -> Result<()> {
        Ok(())
    }

    /// The `shared` notes with those that this node has of its own, if it has any.
    fn own_notes(&self, _: &mut Ir, _: Scope, _: NodeId, _shared: &NoteWriter) -> Result<Option<NoteWriter>> {
        Ok(None)
    }

    /// How many bytes of stack traces all locations together may show.
    fn trace_allowance(&self, _: &[Traces]) -> usize {
        usize::MAX
    }

    /// The names, each with its function, that a node's location shows before the node's own.
    fn earlier_names<'a>(&self, _: &'a Node) -> Vec<(&'a str, &'a str)> {
        Vec::new()
    }

    fn argument_location(&self, _: &mut Ir, _: Scope, _: &Node, _: ArgumentShape, _: NoteWriter) -> Loc {
        Loc::UNKNOWN
    }

    /// `library_entry` is the function and its symbol, unless the body is the main graph.
    fn function_location(
        &self,
        _: &mut Ir,
        _: Scope,
        _library_entry: Option<(&Function, &str)>,
        _: NoteWriter,
    ) -> Result<Loc> {
        Ok(Loc::UNKNOWN)
    }

    /// `rest` is the part of the library that no function can carry.
    fn module_location(&self, _: &mut Ir, _: &Graph, _rest: FunctionDefLibrary) -> Result<Loc> {
        Ok(Loc::UNKNOWN)
    }
}
