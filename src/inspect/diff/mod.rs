//! Compares two models by meaning: not by the order of nodes, functions or control inputs, by `:0`, by
//! how a tensor's bits are encoded, or by the numbers that TensorFlow puts into the names of functions.

mod containers;
mod graphs;
pub(crate) mod numbering;
mod values;

use super::DifferenceKind;
use prost::Message;
use serde::Serialize;

use self::numbering::Renumbering;
use crate::base::error::{Error, Result, Warning};
use crate::model::Model;
use crate::proto::schema::MessageType;
use crate::proto::text;
use crate::proto::unknown::Original;

/// One way in which two models differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What differs.
    pub kind: DifferenceKind,
    /// The tags of the MetaGraphDef that it is in, unless that is the one that was opened.
    pub tags: Option<String>,
    /// The function that it is in.
    pub function: Option<String>,
    /// The node, or the function's argument.
    pub node: Option<String>,
    /// Which one of its kind: an attribute's key, an input's position, a result's name, a
    /// checkpoint's key.
    pub key: Option<String>,
    /// What the first model has, for people to read. `None` if it has nothing there.
    pub a: Option<String>,
    /// The same for the second model.
    pub b: Option<String>,
    /// For tensors of one dtype and shape: how many elements differ.
    pub differing_elements: Option<u64>,
    /// For those, the largest absolute difference; `a` and `b` are the elements that have it.
    /// `None` for strings, and where it is not finite.
    pub largest_difference: Option<f64>,
}

impl Difference {
    fn of(kind: DifferenceKind) -> Self {
        let (tags, function, node, key, a, b) = Default::default();
        Self { kind, tags, function, node, key, a, b, differing_elements: None, largest_difference: None }
    }
}

/// What [`compare`] finds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comparison {
    /// Nothing if the models are the same.
    pub differences: Vec<Difference>,
    /// What was not compared. If any is a [fault](Warning::is_fault), there may be more differences.
    pub warnings: Vec<Warning>,
}

/// What tells the two graphs apart; nothing if they are the same. [`compare`] takes in their containers too.
pub fn compare_graphs(a: &Model, b: &Model) -> Vec<Difference> {
    graphs::differences(&a.graph, &Renumbering::between(&a.graph, &b.graph).apply(&b.graph))
}

/// What tells two whole models apart: graphs, signatures, collections, other MetaGraphDefs, the values
/// in their checkpoints, and assets. If one is a bare graph, only the graphs are compared.
///
/// Fails if a checkpoint or an asset cannot be read. It also fails if it finds no difference and could not
/// compare all that the models compute with, as when only one of them has a place for the values of variables.
pub fn compare(a: &Model, b: &Model) -> Result<Comparison> {
    let comparison = containers::compare(a, b)?;
    let gap =
        [&comparison.warnings, a.warnings(), b.warnings()].into_iter().flatten().find(|warning| warning.is_fault());
    match gap {
        Some(gap) if comparison.differences.is_empty() => {
            Err(Error::new(format!("no difference was found, but not all could be compared: {gap}"))
                .with_option("graphs_only"))
        }
        _ => Ok(comparison),
    }
}

/// Matches items by key, in order of key. Items that share a key are matched in their order.
fn pair_up<K: Ord + Clone, T>(
    a: impl IntoIterator<Item = (K, T)>,
    b: impl IntoIterator<Item = (K, T)>,
) -> impl Iterator<Item = (K, Option<T>, Option<T>)> {
    let [mut a, mut b] = [Vec::from_iter(a), Vec::from_iter(b)].map(|mut items| {
        items.sort_by(|a, b| a.0.cmp(&b.0));
        items.into_iter().peekable()
    });
    std::iter::from_fn(move || {
        let key = [a.peek(), b.peek()].into_iter().flatten().map(|item| &item.0).min()?.clone();
        let [a, b] = [&mut a, &mut b].map(|side| side.next_if(|item| item.0 == key).map(|item| item.1));
        Some((key, a, b))
    })
}

/// The unknown protobuf fields that differ between two parts: a key for each, and its bytes on both sides.
fn unknown_fields(both: [Option<&Original>; 2]) -> impl Iterator<Item = (String, [Option<String>; 2])> + use<> {
    let [a, b] = both.map(|original| original.map(Original::by_path).unwrap_or_default());
    pair_up(a, b).filter(|(_, a, b)| a != b).map(|(path, a, b)| {
        (format!("unknown field {path}"), [a, b].map(|bytes| Some(abridged(&const_hex::encode(bytes?), 100))))
    })
}

/// `None` for an empty message, which is the same as none.
fn message_text(schema: &'static MessageType, message: &impl Message) -> Option<String> {
    Some(text::one_line(schema, message).unwrap_or_else(|_| const_hex::encode(message.encode_to_vec())))
        .filter(|text| !text.is_empty())
}

fn abridged(text: &str, longest: usize) -> String {
    if text.len() > longest { format!("{}...", &text[..text.floor_char_boundary(longest)]) } else { text.to_owned() }
}
