//! `graphdef export`

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use graphdef::{ExportOptions, Module};

use crate::destination::Destination;
use crate::open::{self, OpDefFlags};
use crate::shared::input;
use crate::shared::report::{At, Failure, warn};

/// Translate MLIR to a GraphDef: islands of any size, or plain functions
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  graphdef export model.mlir -o model.pb
  graphdef export compiled.mlir --entry serve --strip-default-attrs -o model.pbtxt")]
pub struct Export {
    /// MLIR text
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    destination: Destination,
    /// The function that becomes the main graph [default: main]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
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
        // Exiting frees it faster.
        let mut model = ManuallyDrop::new(Module::parse(text).and_then(|module| module.export(&options)).at(&file)?);
        warn(&file, model.warnings());
        if self.strip_default_attrs {
            model.strip_default_attrs();
        }
        self.destination.write(&file, |encoding, out| model.write(encoding, out))
    }
}
