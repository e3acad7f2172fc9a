//! `graphdef export`

use std::path::{Path, PathBuf};

use graphdef::{Container, ExportOptions, Module, ReadOptions};

use super::destination::{self, Destination};
use super::open::{self, OpDefFlags};
use crate::shared::input;
use crate::shared::report::{At, Failure, warn};

/// Translate MLIR to a GraphDef: islands of any size, or plain functions
#[derive(clap::Args)]
#[command(
    mut_arg("destination", destination::with_long_name),
    after_help = "\
Examples:
  graphdef export model.mlir -o model.pb
  graphdef export compiled.mlir --entry serve --strip-default-attrs -o model.pbtxt
  graphdef export edited.mlir --container saved_model/ -o new_model/
  graphdef export tf_saved_model.mlir --format saved-model --files-from saved_model/ -o new_model/"
)]
pub struct Export {
    /// MLIR text
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    destination: Destination,
    /// The function that becomes the main graph [default: main]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Put the graph back into this SavedModel or MetaGraphDef, and write that with its variables and assets
    #[arg(long, value_name = "MODEL")]
    container: Option<PathBuf>,
    /// Pick the MetaGraph whose graph is replaced [default: serve, untagged, or the first]
    #[arg(long, value_name = "TAG,...", value_delimiter = ',', requires = "container")]
    tags: Option<Vec<String>>,
    /// Read the assets and checkpoint that a tf_saved_model module names from this SavedModel [default: the MLIR's folder]
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["container", "entry"])]
    files_from: Option<PathBuf>,
    /// Leave out attributes that have their default value, for older runtimes
    #[arg(long)]
    strip_default_attrs: bool,
    #[command(flatten)]
    op_defs: OpDefFlags,
}

impl Export {
    pub fn run(self) -> Result<(), Failure> {
        let mut options = ExportOptions::default();
        options.entry = self.entry.as_deref().map(open::function_name);
        options.op_defs = self.op_defs.read()?;
        let (text, file) = (input::read(&self.file)?, self.file);
        options.files_from = self.files_from.or_else(|| file.parent().map(Path::to_owned));
        let module = Module::parse(text).at(&file)?;
        let is_whole_model = self.destination.wants_saved_model() && self.container.is_none() && self.entry.is_none();
        let mut model = match is_whole_model && module.is_saved_model() {
            true => module.export_saved_model(&options),
            false => module.export(&options),
        }
        .at(&file)?;
        warn(&file, model.warnings());
        if self.strip_default_attrs {
            model.strip_default_attrs();
        }
        if let Some(path) = &self.container {
            let mut options = ReadOptions::default();
            (options.tags, options.refuse_mlir) = (self.tags, true);
            let (path, container) = open::decode(path, &options)?;
            if container.written_container() == Container::GraphDef {
                return Err(Failure::because(
                    &path,
                    "this is no SavedModel or MetaGraphDef, so it has no place for a graph",
                ));
            }
            model = container.with_graph_of(model).at(&file)?;
            warn(&file, model.warnings());
        }
        self.destination.save(&file, model, &[], &[])
    }
}
