//! Figures on constants and variables, in place of their values.

use foldhash::HashMap;
use serde::Serialize;

use super::nodes::abridged;
use crate::base::error::{Error, Result, Warning};
use crate::base::parallel;
use crate::graph::{CallGraph, Node};
use crate::inspect::Statistics;
use crate::inspect::draw::scene::{Place, Scene};
use crate::model::Model;
use crate::model::variables::Variables;
use crate::tensor::{EncodedTensor, Tensor, TensorType, element_count};

const FIRST_VALUES: usize = 16;
const BINS: usize = 32;

pub struct Weights {
    pub all: Vec<Weight>,
    indexes: HashMap<Place, usize>,
}

#[derive(Default, Serialize)]
pub struct Weight {
    tensor_type: String,
    elements: u64,
    bytes: u64,
    /// A variable's, in the checkpoint.
    key: Option<String>,
    values: Vec<String>,
    statistics: Option<Statistics>,
    /// Counts of the finite values, in equal steps from the least to the greatest.
    histogram: Vec<u64>,
    why_unread: Option<String>,
}

impl Weights {
    /// With a warning if the checkpoint cannot be read.
    pub fn of(model: &Model) -> (Self, Option<Warning>) {
        let variables = model.checkpoint().and_then(|found| found.map(|found| model.variables_in(found)).transpose());
        let warning = variables.as_ref().err().map(|error| Warning::new(format!("variables have no values: {error}")));
        let variables = variables.ok().flatten();
        let (mut holders, mut indexes, mut by_value) = (Vec::new(), HashMap::default(), HashMap::default());
        for body in model.graph.body_ids() {
            for (id, node) in model.graph.body(body).iter().filter(|(_, node)| node.is("Const") || node.is_variable()) {
                let value = node.attrs.get("value").filter(|_| node.is("Const"));
                let index = value.map_or(holders.len(), |value| *by_value.entry(value.id()).or_insert(holders.len()));
                if index == holders.len() {
                    holders.push(node);
                }
                indexes.insert((body, id), index);
            }
        }
        let all = parallel::map(holders, |node| Weight::of(node, variables.as_ref()));
        (Self { all, indexes }, warning)
    }

    pub fn index(&self, place: Place) -> Option<usize> {
        self.indexes.get(&place).copied()
    }

    pub fn bytes(&self, place: Place) -> u64 {
        self.index(place).map_or(0, |index| self.all[index].bytes)
    }

    /// The variables with their keys in the checkpoint, in no order.
    pub fn keys(&self) -> impl Iterator<Item = (Place, &str)> {
        self.indexes.iter().filter_map(|(&place, &index)| Some((place, self.all[index].key.as_deref()?)))
    }

    /// For each body, the size of the weights that it and the functions that it calls hold themselves.
    pub fn bytes_in_bodies(&self, scene: &Scene) -> Vec<u64> {
        let (calls, mut sizes) = (CallGraph::new(scene.graph), vec![0; scene.graph.body_ids().len()]);
        for body in calls.callees_first() {
            let own = scene.graph.body(body).ids().map(|id| self.bytes((body, id)));
            sizes[body] =
                own.chain(calls.callees(body).iter().map(|&callee| sizes[callee])).fold(0, u64::saturating_add);
        }
        sizes
    }
}

impl Weight {
    fn of(node: &Node, variables: Option<&Variables>) -> Self {
        if !node.is_variable() {
            let value = node.attrs.get("value").and_then(EncodedTensor::of_attr);
            let value = value.unwrap_or_else(|| Err(Error::new("it has no tensor in the attribute 'value'")));
            return Self::default().with(value.and_then(|value| value.decode()));
        }
        let dtype = node.attr("dtype").and_then(|attr| attr.dtype()).unwrap_or_default().base();
        let dims = node.attr("shape").and_then(|attr| attr.shape()?.dims());
        let elements = dims.as_deref().and_then(|dims| element_count(dims).ok()).unwrap_or(0);
        let saved = variables.and_then(|variables| Some((variables, variables.stored_as(&node.storage())?)));
        let declared = Self {
            tensor_type: TensorType::new(dtype, dims.as_deref()).to_string(),
            elements,
            bytes: elements.saturating_mul(dtype.size().unwrap_or(0) as u64),
            key: saved.and_then(|(_, variable)| Some(variable.source.as_ref()?.key.clone())),
            ..Self::default()
        };
        declared.with(match saved {
            Some((variables, variable)) => variables.value(variable),
            None => Err(Error::new("no checkpoint with its value is beside the graph")),
        })
    }

    fn with(self, value: Result<Tensor>) -> Self {
        let tensor = match value {
            Ok(tensor) => tensor,
            Err(error) => return Self { why_unread: Some(error.message().to_owned()), ..self },
        };
        let statistics = Statistics::of(&tensor).filter(|_| tensor.count() > 1);
        let histogram = statistics.as_ref().map(|figures| figures.histogram(&tensor, BINS));
        Self {
            tensor_type: TensorType::new(tensor.dtype(), Some(tensor.shape())).to_string(),
            elements: tensor.count(),
            bytes: tensor.byte_size(),
            values: tensor.elements().take(FIRST_VALUES).map(|value| abridged(value.to_json().to_string())).collect(),
            statistics,
            histogram: histogram.unwrap_or_default(),
            ..self
        }
    }
}
