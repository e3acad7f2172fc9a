//! `-mlir-to-graphdef`: the exporter's lowering, finished TensorFlow's way.

mod full_type;
mod function;
mod library;
mod names;
mod node;

use bytes::Bytes;
use prost::Message;

use self::function::Exporter;
use super::{Flags, Output, Translation};
use crate::base::error::{Error, Result};
use crate::base::parallel;
use crate::graph::Graph;
use crate::ir::{Module, Op};
use crate::ops;
use crate::passes::islands;
use crate::proto::container::Encoding;
use crate::proto::{GradientDef, GraphDef, VersionDef};
use crate::syntax;
use crate::translate::attr::{Reader, Renames, Strictness};
use crate::translate::export::{self, lower};
use crate::verify;

/// Translates `text` from byte `start` on. Errors carry a byte offset.
pub fn translate(text: &Bytes, start: usize, flags: &Flags) -> Result<Translation> {
    let module = syntax::parse(text, start)?;
    verify::verify(&module)?;
    let graph = graph(&module, flags)?;
    Ok(Translation {
        graph,
        module,
        output: Output::Graph(if flags.binary { Encoding::Binary } else { Encoding::Text }),
    })
}

fn graph(module: &Module, flags: &Flags) -> Result<Graph> {
    if let Some((cause, op)) = module.functions().find_map(|function| islands::irregularity(module, function)) {
        return Err(Error::new(format!("functions must be of a single Graph with single op Islands: {cause}"))
            .with_hint("`graphdef export` takes plain functions and islands of any size".to_owned())
            .at(module[op].offset));
    }
    let functions = export::functions(module)?;
    let versions = export::versions(module).map_err(|error| error.at(module[module.root].offset))?;
    let new_exporter = || {
        Exporter::new(
            module,
            Reader::new(module, original_names(module, flags), Strictness::Loose),
            name_hash(&versions),
        )
    };
    let mut exporter = new_exporter();
    let is_main = |&function: &Op| module.function_name(function) == "main" && !flags.export_entry_to_library;
    let mut graph = Graph {
        has_library: true,
        versions: Some(VersionDef { producer: ops::PRODUCER, ..VersionDef::default() }),
        ..Graph::default()
    };
    let library: Vec<Op> = functions.iter().copied().filter(|function| !is_main(function)).collect();
    let main = functions.into_iter().find(is_main);
    let in_op = |op: Op| move |error: Error| error.at(module[op].offset);
    let ((first, body), second) = parallel::halves(
        main.map_or(0, |main| lower::node_count(module, main)),
        &library,
        |&function| lower::node_count(module, function),
        |part| (exporter.functions(part), main.map(|main| exporter.main(main).map_err(in_op(main)))),
        |part| {
            let mut other = new_exporter();
            other.functions(part).map(|functions| (functions, other.lowerer.has_calls()))
        },
    );
    graph.functions = first?;
    let (later, later_has_calls) = second.transpose()?.unwrap_or_default();
    graph.functions.extend(later);
    // The gradient keeps its symbol even where functions get their original names back.
    graph.gradients.extend(library.iter().zip(&graph.functions).filter_map(|(&op, function)| {
        let gradient_func = export::gradient(module, op)?.to_owned();
        Some(GradientDef { function_name: function.name().to_owned(), gradient_func })
    }));
    match body {
        Some(body) => (graph.main, graph.versions) = (body?, Some(versions)),
        None if flags.export_entry_to_library => {}
        None => return Err(Error::new("entry function `main` must be present")),
    }
    let has_calls = later_has_calls || exporter.lowerer.has_calls();
    if has_calls {
        export::link_calls(&mut graph);
    }
    library::put_in_table_order(&mut graph, has_calls, 1 + usize::from(flags.export_entry_to_library));
    Ok(graph)
}

fn original_names(module: &Module, flags: &Flags) -> Renames {
    let original = |function| {
        Some((
            module.function_name(function).to_owned(),
            module.text(module.attr(function, "tf._original_func_name")?)?.to_owned(),
        ))
    };
    module.functions().filter(|_| flags.export_original_function_names).filter_map(original).collect()
}

/// The number in the suffix of a repeated name. TensorFlow hashes the graph before it has any nodes.
fn name_hash(versions: &VersionDef) -> i32 {
    let empty = GraphDef { library: Some(Default::default()), versions: Some(versions.clone()), ..GraphDef::default() };
    farmhash::fingerprint64(&empty.encode_to_vec()) as i32
}
