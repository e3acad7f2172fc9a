//! What a MetaGraphDef holds around its graph, and the choice among a SavedModel's MetaGraphDefs.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use prost::Message;

use crate::base::error::{Error, Result, Warning, bail, nearest, quoted, quoted_list};
use crate::proto::container::Container;
use crate::proto::meta_graph_def::MetaInfoDef;
use crate::proto::wire::{self, DELIMITED, Reader};
use crate::proto::{OpDef, SignatureDef};

/// Empty for a bare GraphDef.
#[derive(Clone, Debug, Default)]
pub struct Meta {
    pub tags: Vec<String>,
    /// The tags of the file's other MetaGraphDefs.
    pub other_tags: Vec<Vec<String>>,
    pub tensorflow_version: String,
    pub signatures: BTreeMap<String, SignatureDef>,
    pub op_defs: Vec<OpDef>,
}

impl Meta {
    /// Says which MetaGraphDef was taken, if there were others.
    pub fn choice_warning(&self) -> Option<Warning> {
        let (own, others) =
            (quoted(&self.tags.join(",")), quoted_list(self.other_tags.iter().map(|tags| tags.join(","))));
        (!others.is_empty())
            .then(|| Warning::new(format!("took the MetaGraphDef tagged {own}; --tags picks one of {others}")))
    }
}

/// Returns the encoded GraphDef in `wire` and what is around it. Without `tags`, of several
/// MetaGraphDefs the one tagged just `serve` is taken, or else the first.
pub fn unpack(container: Container, wire: &Bytes, tags: Option<&[String]>) -> Result<(Bytes, Meta)> {
    let meta_graphs: Vec<&[u8]> = match container {
        Container::GraphDef if tags.is_some() => bail!("a bare GraphDef has no tags to choose by"),
        Container::GraphDef => return Ok((wire.clone(), Meta::default())),
        Container::MetaGraphDef => vec![wire],
        Container::SavedModel => wire::delimited(wire, 2).collect(),
    };
    let mut all = meta_graphs.iter().map(|meta_graph| read(&wire.slice_ref(meta_graph))).collect::<Result<Vec<_>>>()?;
    let find = |wanted: &[String]| {
        all.iter().position(|(_, meta)| BTreeSet::from_iter(&meta.tags) == BTreeSet::from_iter(wanted))
    };
    let index = match tags {
        _ if all.is_empty() => bail!("the SavedModel holds no MetaGraphDef"),
        None => find(&["serve".to_owned()]).unwrap_or(0),
        Some(tags) => find(tags).ok_or_else(|| {
            let offered: Vec<String> = all.iter().map(|(_, meta)| meta.tags.join(",")).collect();
            Error::new(format!(
                "no MetaGraphDef has the tags {}; the file has {}",
                quoted(&tags.join(",")),
                quoted_list(&offered)
            ))
            .with_hint(nearest(&tags.join(","), offered.iter().map(String::as_str)))
        })?,
    };
    let (graph, mut meta) = all.remove(index);
    meta.other_tags = all.into_iter().map(|(_, other)| other.tags).collect();
    Ok((graph, meta))
}

fn read(meta_graph: &Bytes) -> Result<(Bytes, Meta)> {
    let (mut graph, mut info, mut signatures) = (Bytes::new(), MetaInfoDef::default(), BTreeMap::new());
    let mut reader = Reader::new(meta_graph);
    while let Some(record) = reader.next_record()? {
        match (record.number, record.wire_type) {
            (1, DELIMITED) => info.merge(meta_graph.slice_ref(record.bytes))?,
            (2, DELIMITED) if graph.is_empty() => graph = meta_graph.slice_ref(record.bytes),
            (2, DELIMITED) => graph = [&graph[..], record.bytes].concat().into(),
            (5, DELIMITED) => {
                let part = |number| wire::delimited(record.bytes, number).last().unwrap_or_default();
                signatures.insert(String::from_utf8_lossy(part(1)).into_owned(), SignatureDef::decode(part(2))?);
            }
            _ => {}
        }
    }
    let op_defs = info.stripped_op_list.unwrap_or_default().op;
    Ok((
        graph,
        Meta {
            tags: info.tags,
            other_tags: Vec::new(),
            tensorflow_version: info.tensorflow_version,
            signatures,
            op_defs,
        },
    ))
}
