//! How MLIR's `tf` dialect sorts an op's attributes.

use super::table;

#[derive(Debug)]
pub struct DialectOp {
    /// Attributes printed in `<{}>`, and whether TensorFlow's parser requires each.
    properties: Vec<(&'static str, bool)>,
    /// Attributes that are not printed, because types give them.
    pub derived: Vec<(&'static str, Source)>,
}

/// What a derived attribute is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The types or the number of the operands or results that the OpDef ties it to.
    Signature,
    /// The first result's shape.
    ResultShape,
    /// Every result's shape.
    ResultShapes,
    /// The element type inside the result's resource or variant type.
    Subtype,
    /// The shape inside the result's resource type.
    SubtypeShape,
}

impl DialectOp {
    /// The dialect's op `tf.NAME`.
    pub fn find(name: &str) -> Option<Self> {
        let (properties, derived) = table::find(table::DIALECT, name)?.split_once('\t')?;
        let source = |word| match word {
            "result-shape" => Source::ResultShape,
            "result-shapes" => Source::ResultShapes,
            "subtype" => Source::Subtype,
            "subtype-shape" => Source::SubtypeShape,
            _ => Source::Signature,
        };
        let properties = properties.split_terminator(',').map(|key| (key.trim_end_matches('!'), key.ends_with('!')));
        let derived = derived.split(',').filter_map(|pair| pair.split_once('=')).map(|(key, word)| (key, source(word)));
        Some(Self { properties: properties.collect(), derived: derived.collect() })
    }

    pub fn is_property(&self, key: &str) -> bool {
        self.properties.iter().any(|&(property, _)| property == key)
    }

    pub fn required_properties(&self) -> impl Iterator<Item = &'static str> {
        self.properties.iter().filter(|(_, is_required)| *is_required).map(|&(key, _)| key)
    }

    pub fn source(&self, key: &str) -> Option<Source> {
        self.derived.iter().find(|&&(derived, _)| derived == key).map(|&(_, source)| source)
    }
}
