//! `graphdef check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use graphdef::inspect::{self, Finding, Severity};
use serde::Serialize;

use crate::open::OpenAnyFlags;
use crate::print::{self, counted, printable};
use crate::shared::report::Failure;

/// List every problem of a model, each with its cure
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if there is an error, and with 0 if there are only warnings.

Examples:
  graphdef check frozen.pb
  graphdef check model.pb --op-defs custom_ops.pbtxt
  graphdef check frozen.pb --json | jq -r '.findings[].code'")]
pub struct Arguments {
    /// A model file, a SavedModel's folder, or - for standard input
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    open: OpenAnyFlags,
}

#[derive(Serialize)]
struct Report {
    error_count: usize,
    warning_count: usize,
    findings: Vec<Finding>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let findings = inspect::check(&self.open.open(&self.file)?);
        let error_count = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let report = Report { error_count, warning_count: findings.len() - error_count, findings };
        print::to_stdout(|out| if self.json { print::json(out, &report) } else { describe(out, &report) })?;
        Ok(if error_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn describe(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    // Findings in a row that have one cure share its line.
    for run in report.findings.chunk_by(|a, b| a.cure == b.cure) {
        for Finding { severity, code, function, node, message, .. } in run {
            let severity = if *severity == Severity::Error { "error" } else { "warning" };
            let place =
                print::place(node.as_deref(), function.as_deref()).map(|place| place + ": ").unwrap_or_default();
            writeln!(out, "{severity}[{code}]: {}{}", printable(&place), printable(message))?;
        }
        writeln!(out, "  cure: {}", printable(&run[0].cure))?;
    }
    writeln!(out, "{}, {}", counted(report.error_count, "error"), counted(report.warning_count, "warning"))
}
