//! Passes: changes to MLIR. They have the names and options of TensorFlow's.
//!
//! ```
//! use graphdef::{ImportOptions, Model, ReadOptions, passes::Pipeline};
//!
//! let graph = r#"node { name: "a" op: "NoOp" } node { name: "b" op: "NoOp" input: "^a" }"#;
//! let mut module = Model::read(graph, &ReadOptions::default())?.import(&ImportOptions::default())?;
//! module.run(&"tf-executor-to-functional-conversion".parse::<Pipeline>()?)?;
//! let mut mlir = Vec::new();
//! module.print(&mut mlir)?;
//! assert!(!String::from_utf8_lossy(&mlir).contains("tf_executor"));
//! # Ok::<(), graphdef::Error>(())
//! ```

pub(crate) mod device;
mod effects;
pub(crate) mod executor_to_functional;
mod pass;
mod pipeline;
pub(crate) mod prepare_export;
mod registry;
mod rewriter;
mod saved_model;
pub(crate) mod verify_for_export;

pub(crate) use pass::{Aim, Context};
pub use pass::{Pass, PassOption};
pub use pipeline::Pipeline;
pub use registry::all;
