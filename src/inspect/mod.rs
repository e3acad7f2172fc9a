//! Answers questions about a [`Model`](crate::Model), whose graph may be broken.
//!
//! | Function | Command | Answer |
//! |---|---|---|
//! | [`summarize`] | `graphdef inspect` | What the model holds, with its inputs and outputs ranked |
//! | [`nodes`] | `graphdef nodes` | Nodes with their edges and attributes |
//! | [`constant`] | `graphdef tensor` | The values of one constant or variable |
//! | [`Weights`] | `graphdef weights` | All of them, also from a checkpoint alone |
//! | [`check`] | `graphdef check` | Every problem, with its cure |
//! | [`diff`] | `graphdef diff` | What tells two graphs apart |
//! | [`draw`] | `graphdef draw` | A picture |
//!
//! Only [`constant`], [`Weights`] and [`diff`] read weights. The answers serialize to the JSON that
//! `docs/inspect.md` describes. Names in them are as the file has them, control characters included.
//!
//! ```
//! use graphdef::{Model, ReadOptions, inspect};
//!
//! let text = r#"
//!     node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
//!     node { name: "y" op: "Relu" input: "x" attr { key: "T" value { type: DT_FLOAT } } }"#;
//! let model = Model::read(text, &ReadOptions::default())?;
//!
//! let summary = inspect::summarize(&model);
//! assert_eq!((&*summary.inputs[0].name, &*summary.outputs[0].name), ("x", "y"));
//! assert!(inspect::check(&model).is_empty());
//! # Ok::<(), graphdef::Error>(())
//! ```

mod attrs;
mod check;
mod constant;
mod diff;
mod draw;
pub(crate) mod ends;
mod guess;
mod inventory;
mod nodes;
mod roles;
mod summary;
mod view;
mod weights;

pub use check::{Finding, Severity, check};
pub use constant::{Constant, Statistics, constant};
pub use diff::{Difference, diff};
pub use draw::{DrawOptions, Drawing, draw};
pub use ends::{Endpoint, Signature, likely_outputs};
pub use inventory::{Condition, FunctionSummary, Loop, Sharding, StoredTensor, Totals};
pub use nodes::{NodeFilter, NodeInfo, nodes};
pub use summary::{Summary, summarize};
pub use view::TensorType;
pub use weights::{Weight, WeightFilter, Weights, WeightsFormat};

/// The `schema_version` of every JSON document. It rises when a key goes away or changes its
/// meaning, and not when one is added.
pub const SCHEMA_VERSION: u32 = 1;
