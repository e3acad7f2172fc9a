//! What the `tf_saved_model` dialect adds to a module of plain functions, and the two steps that
//! put it on and take it off.

mod attach;
mod detach;

use crate::proto::{DataType, Dims};
use crate::tensor::Tensor;

/// All that a `tf_saved_model` module says beyond its functions' bodies.
#[derive(Default)]
pub struct Interface {
    /// Of the initializers among them, the earlier runs first.
    pub functions: Vec<Exported>,
    pub globals: Vec<Global>,
    pub assets: Vec<Asset>,
}

/// A function that is called from outside.
#[derive(Default)]
pub struct Exported {
    /// Its name in the graph's library.
    pub function: String,
    pub names: Vec<String>,
    pub role: Role,
    /// Its first arguments, which the caller passes.
    pub inputs: Vec<Leaf>,
    /// The rest.
    pub bound: Vec<Bound>,
    pub outputs: Vec<Leaf>,
    /// For a signature: the tensors that it fed and fetched, each list joined by commas.
    pub tensor_names: Option<[String; 2]>,
}

/// When an exported function runs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Once, as soon as the global tensors have their values.
    Restore,
    /// Once, after that.
    Initialize,
    #[default]
    Serve,
}

/// A tensor among the nested lists and dictionaries that a function takes or gives.
#[derive(Clone, Default)]
pub struct Leaf {
    pub path: Vec<Step>,
    pub dims: Dims,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(i64),
}

/// An argument that the model itself supplies, by its place in [`Interface`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bound {
    Global(usize),
    Asset(usize),
}

pub struct Global {
    pub symbol: String,
    /// `None` where the attribute is absent.
    pub names: Option<Vec<String>>,
    pub is_mutable: bool,
    pub dtype: DataType,
    pub dims: Dims,
    pub value: Option<Tensor>,
}

pub struct Asset {
    pub symbol: String,
    /// Relative to the SavedModel's folder.
    pub path: String,
}

impl Interface {
    pub fn symbol_of(&self, bound: Bound) -> &str {
        match bound {
            Bound::Global(index) => &self.globals[index].symbol,
            Bound::Asset(index) => &self.assets[index].symbol,
        }
    }
}
