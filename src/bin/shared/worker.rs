//! Starts a thread that works beside the translation.

use std::io;
use std::thread::{self, JoinHandle};

use super::placement::Core;

/// Runs `work` on a new thread, off this thread's core.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    let core = Core::current();
    let thread = thread::Builder::new().spawn(move || core.avoid(work))?;
    // The new thread can move only once it runs.
    thread::yield_now();
    Ok(thread)
}
