//! Writing a graph, alone or in its container's message.

use std::io::{self, Write};

use crate::base::error::{Result, Warning, quoted, refuse_faults};
use crate::graph::{self, Graph, Memo};
use crate::model::Model;
use crate::open::encode;
use crate::open::meta::Meta;
use crate::ops::Attr;
use crate::proto::container::{Container, Encoding};
use crate::proto::json;
use crate::proto::sink::{BinarySink, SizeSink};
use crate::proto::text::TextSink;

/// The C++ protobuf library, and so TensorFlow, reads no larger message.
const LARGEST_LOADABLE: u64 = i32::MAX as u64;
/// So much of a file is written in a moment, so a refusal after it is still quick.
const LARGEST_UNMEASURED: usize = 64 << 20;

impl Model {
    /// Writes the graph as a bare GraphDef. Weights are streamed, not copied, except into JSON.
    pub fn write(&self, encoding: Encoding, out: &mut dyn Write) -> Result<Vec<Warning>> {
        let mut warnings = self.vouch()?;
        warnings.extend(self.write_loadable(Container::GraphDef, encoding, out)?);
        Ok(warnings)
    }

    /// The kind that the model is written as: the one that it came from, or a GraphDef if that cannot be written.
    pub fn written_container(&self) -> Container {
        let is_writable = |container: &Container| matches!(container, Container::MetaGraphDef | Container::SavedModel);
        self.container().filter(is_writable).unwrap_or(Container::GraphDef)
    }

    /// Writes the message of [`Self::written_container`]. [`Self::save`] writes the files beside it too.
    pub fn write_container(&self, encoding: Encoding, out: &mut dyn Write) -> Result<Vec<Warning>> {
        let mut warnings = self.vouch()?;
        warnings.extend(self.unless_faults(self.new_values_fault())?);
        warnings.extend(self.write_message(encoding, out)?);
        Ok(warnings)
    }

    /// [`Self::write_container`], for a model that has passed the gate.
    pub(super) fn write_message(&self, encoding: Encoding, out: &mut dyn Write) -> Result<Vec<Warning>> {
        self.write_loadable(self.written_container(), encoding, out)
    }

    /// Measures the message first, so that a refusal leaves nothing in a pipe either.
    fn write_loadable(&self, container: Container, encoding: Encoding, out: &mut dyn Write) -> Result<Vec<Warning>> {
        let mut warnings = Vec::from_iter(self.vouch_for_unknown_fields(container, encoding)?);
        warnings.extend(self.vouch_for_size(container, encoding)?);
        message(container, &self.graph, &self.meta, encoding, out).map(|_| warnings)
    }

    /// [`Self::write_message`] in binary, to a file that a refusal removes. So measuring, which costs half as much as
    /// writing, can wait until the message has turned out to be large.
    pub(super) fn write_binary_to_new_file(&self, out: &mut dyn Write) -> Result<Vec<Warning>> {
        let (container, encoding) = (self.written_container(), Encoding::Binary);
        let mut warnings = Vec::from_iter(self.vouch_for_unknown_fields(container, encoding)?);
        let vouch = &|| self.vouch_for_size(container, encoding);
        let mut file = MeasuredWhenLarge { out, written: 0, vouch, verdict: None };
        let outcome = message(container, &self.graph, &self.meta, encoding, &mut file);
        warnings.extend(file.verdict.transpose()?.into_iter().flatten());
        outcome.map(|_| warnings)
    }

    /// Refuses a message that TensorFlow cannot load. If the model is forced, returns that fault.
    fn vouch_for_size(&self, container: Container, encoding: Encoding) -> Result<Vec<Warning>> {
        let mut wire = SizeSink::default();
        encode::container(container, &self.graph, &self.meta, &mut wire)?;
        let text_size = || message(container, &self.graph, &self.meta, encoding, &mut io::sink());
        let size = unloadable_size(wire.size, encoding, text_size)?;
        self.unless_faults(size.map(|size| too_large(&self.graph, size)))
    }

    /// Removes each attribute that has its op's default value, so that a runtime which is older
    /// than the attribute can load the graph.
    pub fn strip_default_attrs(&mut self) {
        let mut stripped = Memo::default();
        for node in self.graph.bodies_mut().flat_map(|body| &mut body.nodes) {
            let is_default =
                |attr: &Attr| node.op.defaults.get(attr.key()).is_some_and(|default| default.has_value_of(attr));
            let general = stripped.get(node, || node.attrs.general().filtered(|attr| !is_default(attr)));
            node.attrs.set_general(general);
        }
    }
}

/// Asks `vouch` once, before the output passes [`LARGEST_UNMEASURED`], and stops if that refuses.
struct MeasuredWhenLarge<'a> {
    out: &'a mut dyn Write,
    written: usize,
    vouch: &'a dyn Fn() -> Result<Vec<Warning>>,
    verdict: Option<Result<Vec<Warning>>>,
}

impl Write for MeasuredWhenLarge<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.written + bytes.len() > LARGEST_UNMEASURED && self.verdict.get_or_insert_with(self.vouch).is_err() {
            return Err(io::Error::other("the message is refused"));
        }
        self.out.write(bytes).inspect(|len| self.written = LARGEST_UNMEASURED.min(self.written + len))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Writes a graph of any size, as TensorFlow's translator does.
pub(crate) fn graph(graph: &Graph, encoding: Encoding, out: &mut dyn Write) -> Result<Vec<Warning>> {
    let size = message(Container::GraphDef, graph, &Meta::default(), encoding, out)?;
    Ok(Vec::from_iter((size > LARGEST_LOADABLE).then(|| too_large(graph, size))))
}

/// Returns the size of the text, or else that of the wire format.
fn message(container: Container, graph: &Graph, meta: &Meta, encoding: Encoding, out: &mut dyn Write) -> Result<u64> {
    match encoding {
        Encoding::Binary => {
            let mut sink = BinarySink::new(out);
            encode::container(container, graph, meta, &mut sink)?;
            sink.finish()
        }
        Encoding::Text => {
            let mut sink = TextSink::new(container.message(), out);
            encode::container(container, graph, meta, &mut sink)?;
            sink.finish()
        }
        Encoding::Json => {
            let mut wire = Vec::new();
            let size = message(container, graph, meta, Encoding::Binary, &mut wire)?;
            json::print(container.message(), wire.into(), out).map(|()| size)
        }
    }
}

/// The size of a message, if it is more than TensorFlow loads. Text has to be printed to be measured, which is
/// only done where it could be that large.
pub fn unloadable_size(
    wire_size: usize,
    encoding: Encoding,
    text_size: impl FnOnce() -> Result<u64>,
) -> Result<Option<u64>> {
    /// A byte in a list of numbers becomes an indented line.
    const TEXT_GROWTH: u64 = 32;
    let wire_size = wire_size as u64;
    let is_open = (LARGEST_LOADABLE / TEXT_GROWTH..=LARGEST_LOADABLE).contains(&wire_size);
    let size = if encoding == Encoding::Text && is_open { text_size()? } else { wire_size };
    Ok((size > LARGEST_LOADABLE).then_some(size))
}

pub fn too_large(graph: &Graph, size: u64) -> Warning {
    let nodes = graph.bodies().flat_map(|(_, body)| &body.nodes);
    let stored = |node: &graph::Node| {
        node.attrs
            .iter()
            .filter_map(Attr::tensor)
            .map(|(proto, content)| content.len().max(prost::Message::encoded_len(proto)))
            .sum()
    };
    let mut sizes: Vec<(usize, &str)> =
        nodes.map(|node| (stored(node), &*node.name)).filter(|&(size, _)| size > 0).collect();
    sizes.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
    let largest: Vec<String> =
        sizes.iter().take(5).map(|(size, name)| format!("{} ({} MB)", quoted(name), size / 1_000_000)).collect();
    Warning::fault(format!(
        "the output has {size} bytes, and TensorFlow cannot load more than 2 GiB; the largest tensors: {}",
        largest.join(", ")
    ))
}

impl Model {
    /// Refuses to write what would leave unknown protobuf fields out. If the model is forced, returns that fault.
    pub(crate) fn vouch_for_unknown_fields(&self, container: Container, encoding: Encoding) -> Result<Option<Warning>> {
        let fault = encode::unknown_fields_fault(container, &self.graph, &self.meta, encoding)?;
        if !self.is_forced {
            refuse_faults(fault.as_slice())?;
        }
        Ok(fault)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::content::Content;
    use crate::graph::Node;
    use crate::proto::DataType;
    use crate::tensor::empty_proto;

    #[test]
    fn a_graph_past_two_gibibytes_is_written_only_by_force() {
        // Pages of zeros that are never touched take no memory.
        let weights = |size: usize| {
            Attr::of_tensor("value", empty_proto(DataType::DtInt8, &[size as i64]), Content::raw(vec![0; size]))
        };
        let mut large = Graph::default();
        for (name, size) in [("small", 700_000_000), ("big", 1_500_000_000)] {
            large.main.push(Node::builtin(name, "Const", [weights(size)], Vec::new()));
        }
        let (mut model, mut written) = (Model::bare(large, Vec::new()), Vec::new());
        assert!(model.write(Encoding::Binary, &mut written).unwrap_err().can_be_forced() && written.is_empty());
        let folder = tempfile::tempdir().unwrap();
        assert!(model.save(folder.path().join("large.pb"), &Default::default()).unwrap_err().can_be_forced());
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        model.force();
        let warnings = model.write(Encoding::Binary, &mut io::sink()).unwrap();
        assert_eq!(model.write_binary_to_new_file(&mut io::sink()).unwrap()[0].to_string(), warnings[0].to_string());
        assert!(warnings[0].to_string().ends_with("2 GiB; the largest tensors: 'big' (1500 MB), 'small' (700 MB)"));
    }
}
