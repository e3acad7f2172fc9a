//! MLIR's text form. Knows nothing of protobuf.

mod lexer;
mod name;
mod parse;
mod print;

pub use parse::parse;
pub use print::{Locations, Style, print, type_text};

#[cfg(test)]
mod tests;
