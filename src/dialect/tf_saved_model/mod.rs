//! The `tf_saved_model` dialect: what a SavedModel offers to its callers, and the state that it holds.

mod attributes;
mod verify;

pub use self::attributes::{verify_attributes, verify_module};
use super::definition::{Count, Definition, ops};
use super::tf_device;
use crate::ir::{Attribute, AttributeData, Ir, Operation, SymbolTable, Type, TypeData};

/// An op that stands in a module and has only attributes.
const MEMBER: Definition = Definition { operands: Count::Exactly(0), results: Count::Exactly(0), ..Definition::PLAIN };

ops! {
    after tf_device::END;
    GLOBAL_TENSOR = "tf_saved_model.global_tensor" =>
        Definition { properties: &["is_mutable", "sym_name", "type", "value"], verify: verify::global_tensor, ..MEMBER };
    ASSET = "tf_saved_model.asset" =>
        Definition { properties: &["filename", "sym_name"], verify: verify::asset, ..MEMBER };
    SESSION_INITIALIZER = "tf_saved_model.session_initializer" =>
        Definition { properties: &["initializers"], verify: verify::session_initializer, ..MEMBER };
}

/// How the names of its ops and attributes start.
pub const PREFIX: &str = "tf_saved_model.";
// On a module.
pub const SEMANTICS: &str = "tf_saved_model.semantics";
pub const UNDER_CONSTRUCTION: &str = "tf_saved_model.under_construction";
// On functions, and the first also on global tensors.
pub const EXPORTED_NAMES: &str = "tf_saved_model.exported_names";
pub const INITIALIZER_TYPE: &str = "tf_saved_model.initializer_type";
// On arguments, and the first also on results.
pub const INDEX_PATH: &str = "tf_saved_model.index_path";
pub const BOUND_INPUT: &str = "tf_saved_model.bound_input";

/// The values of [`INITIALIZER_TYPE`], in the order in which a loader runs them.
pub const RESTORE_OP: &str = "restore_op";
pub const INIT_OP: &str = "init_op";

/// The index path of the argument that says where a checkpoint is.
pub const FILE_PREFIX: &str = "__tf_file_prefix";

pub fn is_own(ir: &Ir, operation: Operation) -> bool {
    (GLOBAL_TENSOR..=SESSION_INITIALIZER).contains(&ir[operation].name)
}

pub fn exported_names(ir: &Ir, operation: Operation) -> Vec<&str> {
    let names = ir.attr(operation, EXPORTED_NAMES).and_then(|names| ir.items(names)).unwrap_or_default();
    names.iter().filter_map(|&name| ir.text(name)).collect()
}

pub fn session_initializer(ir: &Ir, module: Operation) -> Option<Operation> {
    ir.body(module).find(|&member| ir[member].name == SESSION_INITIALIZER)
}

/// The functions that a session initializer names, as far as they exist.
pub fn initializers(ir: &Ir, symbols: &SymbolTable, session_initializer: Operation) -> Vec<Operation> {
    let references = ir.attr(session_initializer, "initializers").and_then(|list| ir.items(list)).unwrap_or_default();
    references.iter().filter_map(|&reference| symbols.resolve(ir, reference)).collect()
}

/// Whether an argument with these attributes says where a checkpoint is.
pub fn is_file_prefix(ir: &Ir, argument_attrs: Attribute) -> bool {
    let first_step = ir.lookup(argument_attrs, INDEX_PATH).and_then(|path| ir.items(path)?.first());
    first_step.and_then(|&step| ir.text(step)) == Some(FILE_PREFIX)
}

/// The type of the values that a global tensor may hold.
pub fn held_type(ir: &Ir, global_tensor: Operation) -> Option<Type> {
    if let AttributeData::Type(ty) = ir[ir.attr(global_tensor, "type")?] { Some(ty) } else { None }
}

/// The type of an argument that is bound to an asset, or is the file prefix.
pub fn path_type(ir: &mut Ir) -> Type {
    let string = ir.intern_type(TypeData::Tf { name: "string", subtypes: Box::default() });
    ir.tensor_type(Some(&[]), string)
}
