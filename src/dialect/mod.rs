//! The dialects. Each has a module with its ops' names, text and rules, and a place in `table.rs`.

pub mod arith;
pub mod builtin;
pub mod cf;
mod definition;
mod dominance;
pub mod func;
mod properties;
pub mod stablehlo;
mod table;
pub mod tensor;
#[cfg(test)]
mod text_tests;
pub mod tf;
pub mod tf_device;
pub mod tf_executor;
pub mod tf_saved_model;
pub mod tfg;
mod verifier;
mod verify;

pub use properties::settle_properties;
pub use table::{is_terminator, new_ir, parse, print, traits};
pub use verifier::Rules;
pub use verify::verify;
