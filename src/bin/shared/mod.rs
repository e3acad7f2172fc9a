//! What all commands need around the library: files, the terminal, and error reports.

mod endings;
pub mod input;
pub mod output;
pub mod progress;
pub mod report;

use std::path::Path;
use std::process::ExitCode;

/// A translation makes several small allocations for each node, which with the system's allocator
/// takes half its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The name of standard input and output on the command line.
pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

/// Runs a command with progress on the terminal, and reports its failure.
pub fn run(command: impl FnOnce() -> Result<ExitCode, report::Failure>) -> ExitCode {
    endings::handle_limits();
    progress::start();
    let outcome = command();
    progress::stop();
    outcome.unwrap_or_else(|failure| {
        if failure.is_closed_pipe() {
            return ExitCode::SUCCESS;
        }
        failure.report();
        ExitCode::FAILURE
    })
}
