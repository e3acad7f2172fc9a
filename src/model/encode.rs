//! Encodes a MetaGraphDef or a SavedModel around a graph, field by field, so that no weight is copied.

use prost::Message;

use super::meta::{GRAPH_FIELD, META_GRAPHS_FIELD, Meta, OBJECT_GRAPH_FIELD};
use crate::base::error::Result;
use crate::graph::{self, Graph};
use crate::proto::container::Container;
use crate::proto::sink::{Sink, SizeSink};
use crate::proto::{MetaGraphDef, SavedModel};

pub fn container(container: Container, graph: &Graph, meta: &Meta, sink: &mut impl Sink) -> Result<()> {
    match container {
        Container::SavedModel => saved_model(graph, meta, sink),
        Container::MetaGraphDef => meta_graph(graph, meta, sink),
        Container::GraphDef | Container::TfJs | Container::EventFile => graph::encode(graph, sink),
    }
}

fn size_of(write: impl FnOnce(&mut SizeSink) -> Result<()>) -> Result<usize> {
    let mut sink = SizeSink::default();
    write(&mut sink).map(|()| sink.size)
}

fn encoded_message(number: u32, wire: &[u8], sink: &mut impl Sink) -> Result<()> {
    sink.stream(number, || Ok(wire.len()), |sink| sink.encoded(wire))
}

fn saved_model(graph: &Graph, meta: &Meta, sink: &mut impl Sink) -> Result<()> {
    let saved_model_schema_version = meta.siblings.schema_version as i64;
    sink.encoded(&SavedModel { saved_model_schema_version, meta_graphs: Vec::new() }.encode_to_vec())?;
    let (earlier, later) = meta.siblings.meta_graphs.split_at(meta.siblings.earlier);
    earlier.iter().try_for_each(|other| encoded_message(META_GRAPHS_FIELD, &other.wire, sink))?;
    let size = || size_of(|sink| meta_graph(graph, meta, sink));
    sink.stream(META_GRAPHS_FIELD, size, |sink| meta_graph(graph, meta, sink))?;
    later.iter().try_for_each(|other| encoded_message(META_GRAPHS_FIELD, &other.wire, sink))
}

fn meta_graph(graph: &Graph, meta: &Meta, sink: &mut impl Sink) -> Result<()> {
    sink.encoded(&MetaGraphDef { meta_info_def: meta.info.clone(), ..MetaGraphDef::default() }.encode_to_vec())?;
    sink.stream(GRAPH_FIELD, || size_of(|sink| graph::encode(graph, sink)), |sink| graph::encode(graph, sink))?;
    let after_graph = MetaGraphDef {
        saver_def: meta.saver.clone(),
        collection_def: meta.collections.clone(),
        signature_def: meta.signatures.clone(),
        asset_file_def: meta.asset_defs.clone(),
        ..MetaGraphDef::default()
    };
    sink.encoded(&after_graph.encode_to_vec())?;
    meta.object_graph.iter().try_for_each(|objects| encoded_message(OBJECT_GRAPH_FIELD, objects, sink))
}
