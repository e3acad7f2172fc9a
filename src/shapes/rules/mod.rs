//! The table from op to rule. Each family has a file, with its part of the table at the top.

mod array;
mod convolution;
mod elementwise;
mod flow;
mod image;
mod list;
mod lookup;
mod matrix;
mod parsing;
mod quantized;
mod queue;
mod random;
mod recurrent;
mod reduction;
mod scatter;
mod signal;
mod slice;
mod source;
mod sparse;
mod string;
mod training;
mod window;
mod xla;

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

pub use source::{listed, output_shapes};

use super::pattern::PatternRule;
use crate::eval::dims::Step;
use crate::eval::site::Site;
use crate::ops::{OpType, Origin};
use crate::proto::DataType;

pub enum Rule {
    /// See [`PatternRule`].
    Patterns(&'static str),
    Code(fn(&mut Site) -> Step),
}

/// Rules, each with the names of its ops.
type Family = &'static [(Rule, &'static str)];

/// `source` comes first.
const FAMILIES: &[Family] = &[
    source::RULES,
    array::RULES,
    convolution::RULES,
    elementwise::RULES,
    flow::RULES,
    image::RULES,
    list::RULES,
    lookup::RULES,
    matrix::RULES,
    parsing::RULES,
    quantized::RULES,
    queue::RULES,
    random::RULES,
    recurrent::RULES,
    reduction::RULES,
    scatter::RULES,
    signal::RULES,
    slice::RULES,
    sparse::RULES,
    string::RULES,
    training::RULES,
    xla::RULES,
];

/// A rule that is ready to run.
pub struct Entry {
    rule: &'static Rule,
    /// Boxed, since few of the table's are ever parsed.
    parsed: OnceLock<Box<PatternRule>>,
}

impl Entry {
    pub fn apply(&self, site: &mut Site) -> Step {
        match *self.rule {
            Rule::Patterns(text) => self.parsed.get_or_init(|| PatternRule::parse(text).into()).apply(site),
            Rule::Code(code) => code(site),
        }
    }
}

fn rules(families: &'static [Family]) -> impl Iterator<Item = (&'static str, &'static Rule)> {
    let rows = families.iter().copied().flatten();
    rows.flat_map(|(rule, names)| names.split_ascii_whitespace().map(move |name| (name, rule)))
}

fn table(families: &'static [Family]) -> HashMap<&'static str, Entry> {
    rules(families).map(|(name, rule)| (name, Entry { rule, parsed: OnceLock::new() })).collect()
}

pub fn find(op: &OpType) -> Option<&'static Entry> {
    // Without inference few ops but sources are looked up, and then the large table is never made.
    static TABLES: [LazyLock<HashMap<&str, Entry>>; 2] =
        [LazyLock::new(|| table(&FAMILIES[..1])), LazyLock::new(|| table(&FAMILIES[1..]))];
    static DATASET: Entry = Entry { rule: &Rule::Patterns("-> []"), parsed: OnceLock::new() };
    let makes_dataset = || matches!(op.output_args(), [only] if only.r#type() == DataType::DtVariant);
    let dataset = || (op.name.contains("Dataset") && makes_dataset()).then_some(&DATASET);
    TABLES.iter().find_map(|table| table.get(&*op.name)).or_else(dataset).filter(|_| op.origin == Origin::TensorFlow)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_names_an_op_once_and_fits_it() {
        let mut seen = foldhash::HashSet::default();
        let is_wrong = |&(name, rule): &(&'static str, &Rule)| match (crate::ops::builtin(name), rule) {
            (None, _) => true,
            (Some(op), Rule::Patterns(text)) if !PatternRule::parse(text).fits(&op) => true,
            _ => !seen.insert(name),
        };
        assert_eq!(rules(FAMILIES).filter(is_wrong).map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
    }
}
