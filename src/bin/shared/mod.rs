//! What both commands need around the library: files, the terminal, and error reports.

#[cfg(target_os = "linux")]
mod huge_pages;
pub mod input;
pub mod memory;
pub mod output;
mod placement;
mod progress;
mod relay;
pub mod report;
mod worker;

use std::process::ExitCode;

// With the unwinder linked in, libgcc_s need not be loaded: a twentieth of a small translation's time.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// Runs a command with progress on the terminal, and reports its failure.
pub fn run(command: impl FnOnce() -> Result<ExitCode, report::Failure>) -> ExitCode {
    progress::start();
    let outcome = command();
    progress::stop();
    memory::before_exit();
    outcome.unwrap_or_else(|failure| {
        if failure.is_closed_pipe() {
            return ExitCode::SUCCESS;
        }
        failure.report();
        ExitCode::FAILURE
    })
}
