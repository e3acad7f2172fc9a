//! Answers questions about a [`Model`](crate::Model), whose graph may be broken.
//!
//! | Function | Command | Answer |
//! |---|---|---|
//! | [`summarize`] | `graphdef inspect` | What the model holds, with its inputs and outputs ranked |
//! | [`layers`] | `graphdef inspect --layers` | Its layers, with their shapes, parameters and work |
//! | [`nodes`] | `graphdef nodes` | Nodes with their edges and attributes |
//! | [`constant`] | `graphdef tensor` | The values of one constant or variable |
//! | [`Weights`] | `graphdef weights` | All of them, also from a checkpoint alone |
//! | [`check`], [`check_with`] | `graphdef check` | Every problem, with its cure |
//! | [`compare`], [`compare_graphs`] | `graphdef diff` | What tells two models apart, or two graphs |
//! | [`draw`] | `graphdef draw` | A picture |
//!
//! Only [`constant`], [`Weights`], a comparison and a deep check read weights. The answers serialize to the JSON that
//! `docs/json.md` describes. Names in them are as the file has them, control characters included.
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

pub(crate) mod attrs;
mod check;
mod choices;
mod constant;
pub(crate) mod cost;
pub(crate) mod diff;
pub(crate) mod draw;
mod ends;
mod example;
mod gate;
mod inventory;
pub(crate) mod layers;
mod nodes;
mod reach;
mod reports;
mod statistics;
mod summary;
mod unsafe_ops;
mod view;
mod weights;
mod xla_modules;

pub use crate::model::guess::likely_outputs;
pub use crate::tensor::TensorType;
pub use check::{CheckOptions, Finding, Severity, check, check_with};
pub use choices::{DifferenceKind, FindingCode, Format};
pub use constant::{Constant, constant};
pub use cost::{CountedNode, MultiplyAdds, UncountedNode};
pub use diff::{Comparison, Difference, compare, compare_graphs};
pub use draw::{DrawOptions, Drawing, draw};
pub use ends::{Endpoint, Signature};
pub use inventory::{Condition, FunctionSummary, Loop, Sharding, StoredTensor, Totals};
pub use layers::{Layer, layers};
pub use nodes::{NodeFilter, NodeInfo, no_match_remark, nodes};
pub use reports::{CheckReport, DiffReport, Document, TensorReport, WeightList};
pub use statistics::Statistics;
pub use summary::{Callable, Summary, summarize};
pub use unsafe_ops::{Hazard, UnsafeOp};
pub use weights::{Weight, WeightFilter, Weights, WeightsFormat};
pub use xla_modules::XlaModule;

/// The `schema_version` of every JSON document. It rises when a key goes away or changes its
/// meaning, and not when one is added.
pub const SCHEMA_VERSION: u32 = 1;
