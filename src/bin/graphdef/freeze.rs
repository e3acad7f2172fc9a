//! `graphdef freeze`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use graphdef::{Checkpoint, FreezeOptions, FreezeReport, Frozen, FrozenTensor, Model, Shipment, Target};

use super::destination::Destination;
use super::ends::EndFlags;
use super::open::OpenFlags;
use super::print::{self, printable};
use crate::shared::report::{At, Failure, warn};

/// Make one graph without variables or calls, with the checkpoint's values as constants
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  graphdef freeze saved_model/ -o frozen.pb
  graphdef freeze saved_model/ --signature classify --simplify -o frozen.pb
  graphdef freeze saved_model/ --for onnx -o frozen.pb
  graphdef freeze model.ckpt-3.meta --input features --output scores -o frozen.pb
  graphdef freeze graph.pbtxt --checkpoint train/ --output scores -o frozen.pb")]
pub struct Arguments {
    /// A SavedModel, a .meta file with its checkpoint beside it, or any graph with --checkpoint
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    ends: EndFlags,
    /// Strip what does nothing, and fold constants and batch norms
    #[arg(long)]
    simplify: bool,
    /// Simplify, make the rewrites that this runtime needs, and print the next step: onnx, tflite, opencv or tfjs
    #[arg(long = "for", value_name = "TARGET")]
    target: Option<Target>,
    /// Make an input NAME and an output NAME/next of each variable that the model writes
    #[arg(long)]
    state_as_io: bool,
    #[command(flatten)]
    freeze: FreezeFlags,
    /// Print the inputs, outputs and assets as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    open: OpenFlags,
}

/// The flags that `import --freeze` has too.
#[derive(clap::Args)]
pub struct FreezeFlags {
    /// Take the values from this checkpoint: its prefix, one of its files, or its folder
    #[arg(long, value_name = "PATH")]
    checkpoint: Option<PathBuf>,
    /// Leave this variable a variable, by name or checkpoint key [repeatable]
    #[arg(long = "keep-variable", value_name = "NAME")]
    keep_variables: Vec<String>,
    /// Make the graph read its asset files from this folder [default: hold a vocabulary's entries as constants]
    #[arg(long, value_name = "FOLDER")]
    asset_folder: Option<PathBuf>,
}

impl FreezeFlags {
    pub fn apply_checkpoint(&self, model: &mut Model) -> Result<(), Failure> {
        if let Some(path) = &self.checkpoint {
            model.set_checkpoint(Checkpoint::open(path).at(path)?);
        }
        Ok(())
    }

    pub fn apply(self, model: &mut Model, options: &mut FreezeOptions) -> Result<(), Failure> {
        self.apply_checkpoint(model)?;
        (options.keep_variables, options.asset_folder) = (self.keep_variables, self.asset_folder);
        Ok(())
    }

    /// Adds these flags to `options`, freezes the model of `file`, and prints the warnings.
    pub fn freeze(self, file: &Path, mut model: Model, mut options: FreezeOptions) -> Result<Frozen, Failure> {
        self.apply(&mut model, &mut options)?;
        let frozen = model.freeze(&options).at(file)?;
        warn(file, frozen.model.warnings());
        Ok(frozen)
    }
}

impl Arguments {
    pub fn run(mut self) -> Result<(), Failure> {
        let (file, model) = self.open.open_protobuf(&self.file)?;
        let mut options = FreezeOptions::default();
        EndFlags { signature: options.signature, inputs: options.inputs, outputs: options.outputs } = self.ends;
        (options.simplify, options.state_as_io, options.target) = (self.simplify, self.state_as_io, self.target);
        self.destination.suit(self.target);
        options.saved_model = self.destination.wants_saved_model();
        let Frozen { model, report, .. } = self.freeze.freeze(&file, model, options)?;
        self.destination.save_frozen(&file, model, &report)?;
        let next = self.target.map(|target| self.destination.next_step(&Shipment::of_frozen(target, &report)));
        let print = |out: &mut dyn Write| {
            if self.json {
                return print::json(out, &report);
            }
            describe(out, &report)?;
            next.map_or(Ok(()), |next| writeln!(out, "{next}"))
        };
        if self.destination.is_stdout() { to_stderr(print) } else { print::to_stdout(print) }
    }
}

/// For when the graph has standard output. As with a warning, failing to print is no failure.
pub fn to_stderr(print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    crate::shared::progress::suspend(|| print(&mut io::stderr().lock())).or(Ok(()))
}

fn describe(out: &mut dyn Write, report: &FreezeReport) -> io::Result<()> {
    for (role, tensors) in [("input", &report.inputs), ("output", &report.outputs)] {
        for FrozenTensor { name, key, same_as, tensor_type, .. } in tensors {
            let key = key.as_ref().filter(|&key| key != name).map(|key| format!("  (key {})", printable(key)));
            let alias = same_as.as_ref().map(|first| format!("  (the same as {})", printable(first)));
            writeln!(
                out,
                "{role:<7} {}  {tensor_type}{}{}",
                printable(name),
                key.unwrap_or_default(),
                alias.unwrap_or_default()
            )?;
        }
    }
    for (input, next) in &report.state {
        writeln!(out, "state   feed {} to {} in the next call", printable(next), printable(input))?;
    }
    report.targets.iter().try_for_each(|name| writeln!(out, "target  {}", printable(name)))?;
    describe_setup(out, report)?;
    let FreezeReport { frozen_variables, frozen_bytes, node_count, .. } = report;
    writeln!(out, "frozen  {frozen_variables} variables, {frozen_bytes} bytes; the graph has {node_count} nodes")
}

/// What the graph needs before its first use.
pub fn describe_setup(out: &mut dyn Write, report: &FreezeReport) -> io::Result<()> {
    report.kept_variables.iter().try_for_each(|name| writeln!(out, "kept    {}", printable(name)))?;
    report.assets.iter().try_for_each(|path| writeln!(out, "asset   {}", printable(path)))?;
    let filled = if report.kept_variables.is_empty() { "tables" } else { "tables and kept variables" };
    report.initializer.iter().try_for_each(|name| {
        writeln!(out, "run     {}  once before the first use, to fill the {filled}", printable(name))
    })
}
