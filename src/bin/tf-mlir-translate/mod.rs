//! `tf-mlir-translate`: takes TensorFlow's flags and prints TensorFlow's bytes.

pub mod arguments;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use graphdef::compat;

use crate::llvm_flags;
use crate::shared::report::{Failure, warn};
use crate::shared::{self, input, is_dash, output};
use arguments::{Job, Mode};

fn run(mut job: Job) -> Result<ExitCode, Failure> {
    if let Some(path) = &job.debug_info {
        job.flags.debug_info = input::read(path)?;
    }
    // Exiting frees them faster.
    let (mut translations, mut has_failed) = (ManuallyDrop::new(Vec::new()), false);
    let outcomes = match job.mode {
        Mode::File(direction) => compat::translate(input::read(&job.input)?, direction, &job.flags),
        Mode::Folder(_) if is_dash(&job.input) => {
            return Err(Failure::because(&job.input, "a SavedModel is a folder; give its path"));
        }
        Mode::Folder(mode) => vec![compat::translate_saved_model(&job.input, mode, &job.flags)],
    };
    for outcome in outcomes {
        match outcome {
            Ok(translation) => translations.push(translation),
            Err(error) => {
                Failure::new(&job.input, error).report();
                has_failed = true;
            }
        }
    }
    // A test reads the pieces that worked from standard output, but a file is written whole or not at all.
    if !has_failed || is_dash(&job.output) {
        if job.flags.binary && output::is_terminal(&job.output) {
            return Err(Failure::because(&job.input, "binary is not written to a terminal; give -o FILE"));
        }
        let write =
            |out: &mut dyn std::io::Write| translations.iter().map(|translation| translation.write(out)).collect();
        let warnings: Vec<_> = output::write(&job.output, &job.input, write)?;
        warn(&job.input, &warnings.concat());
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Runs the command line `words`, which start with the command's name.
pub fn main(words: impl Iterator<Item = OsString>) -> ExitCode {
    match arguments::parse(words) {
        Ok(job) => shared::run(|| run(job)),
        Err(error) => llvm_flags::report(&error),
    }
}
