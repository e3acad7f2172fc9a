//! `graphdef quantize`

use std::io::{self, Write};
use std::path::PathBuf;

use graphdef::{QuantizeOptions, QuantizeReport, Quantized, RangeMethod, Tensor};

use super::destination::Destination;
use super::ends::EndFlags;
use super::feeds::read_feeds;
use super::freeze::{FreezeFlags, describe_setup, to_stderr};
use super::open::OpenFlags;
use super::print::{self, printable};
use crate::shared::report::{At, Failure, warn};
use crate::shared::{input, progress};

/// How many of the layers that lose most are printed.
const WORST_LAYERS: usize = 5;

/// Store the weights as int8, or calibrate the model for an integer runtime
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  graphdef quantize saved_model/ -o small.pb
  graphdef quantize frozen.pb --feed inputs.npz --min-snr 35 -o small.pb
  graphdef quantize saved_model/ --calibration data.npz -o for_tflite.pb")]
pub struct Arguments {
    /// Any model. It is frozen and simplified first
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    destination: Destination,
    /// Examples for each input, in a .npz or .safetensors file. Weights and activations then get FakeQuant nodes
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// How calibration chooses ranges: min-max, percentile or mse [default: min-max]
    #[arg(long, value_name = "METHOD", requires = "calibration")]
    method: Option<RangeMethod>,
    /// Leave a layer float if the name of its op or of its weights matches
    #[arg(long, value_name = "REGEX")]
    except: Option<String>,
    /// Leave the worst layers float until each output has this signal-to-noise ratio
    #[arg(long, value_name = "DB")]
    min_snr: Option<f64>,
    /// Measure the error on these inputs, given as to `run` [repeatable] [default: the calibration data, or random]
    #[arg(long = "feed", value_name = "FILE|NAME=VALUE")]
    feeds: Vec<String>,
    #[command(flatten)]
    ends: EndFlags,
    #[command(flatten)]
    freeze: FreezeFlags,
    /// Print the report as JSON, with every layer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    open: OpenFlags,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let (file, mut model) = self.open.open_protobuf(&self.file)?;
        let mut options = QuantizeOptions::default();
        let freeze = &mut options.freeze;
        EndFlags { signature: freeze.signature, inputs: freeze.inputs, outputs: freeze.outputs } = self.ends;
        freeze.saved_model = self.destination.wants_saved_model();
        self.freeze.apply(&mut model, freeze)?;
        if let Some(path) = &self.calibration {
            options.calibration = Some(Tensor::from_named(input::read(path)?).at(path)?);
        }
        (options.method, options.except, options.min_snr) =
            (self.method.unwrap_or_default(), self.except, self.min_snr);
        options.feeds = read_feeds(&self.feeds)?;
        options.progress = Some(progress::count_batches);
        let Quantized { model, report, .. } = model.quantize(&options).at(&file)?;
        warn(&file, model.warnings());
        self.destination.save_frozen(&file, model, &report.frozen)?;
        let print = |out: &mut dyn Write| if self.json { print::json(out, &report) } else { describe(out, &report) };
        if self.destination.is_stdout() { to_stderr(print) } else { print::to_stdout(print) }
    }
}

fn describe(out: &mut dyn Write, report: &QuantizeReport) -> io::Result<()> {
    let (quantized, left): (Vec<_>, Vec<_>) = report.layers.iter().partition(|layer| layer.quantized);
    let [before, after] = [report.bytes_before, report.bytes_after].map(print::size);
    writeln!(out, "size    {before} -> {after}; layers quantized: {}", quantized.len())?;
    let inputs = if report.random_inputs.is_empty() { "" } else { ", on random inputs" };
    for output in &report.outputs {
        let loss =
            output.snr_db.map_or(format!("{:.1}% changed", output.changed * 100.0), |snr| format!("{snr:.1} dB"));
        writeln!(out, "output  {}  {loss}{inputs}", printable(&output.name))?;
    }
    for (role, layers) in [("float", &left[..]), ("worst", &quantized[..quantized.len().min(WORST_LAYERS)])] {
        layers
            .iter()
            .try_for_each(|layer| writeln!(out, "{role}   {}  {:.1} dB", printable(&layer.name), layer.snr_db))?;
    }
    describe_setup(out, &report.frozen)
}
