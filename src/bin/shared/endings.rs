//! The ways in which a process is ended from outside: signals, and limits on memory and file size.
//! None of them leaves a temporary file behind.

use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use graphdef::files;

use super::progress;

/// Makes an error, with status 1, of what would otherwise kill the process.
pub fn handle_limits() {
    // SAFETY: the callback takes no argument of ours, and may run on any thread.
    unsafe { mimalloc::sys::mi_register_error(Some(on_allocator_error), std::ptr::null_mut()) };
    #[cfg(unix)]
    // SAFETY: a bus error comes from reading a mapped file, so its handler interrupts neither the
    // allocator nor a holder of the locks that it takes.
    unsafe {
        // A write past the limit on file size then fails as it does on a full disk.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::signal(libc::SIGBUS, on_bus_error as *const () as libc::sighandler_t);
    }
}

extern "C" fn on_allocator_error(code: c_int, _: *mut c_void) {
    if code == libc::ENOMEM {
        fail("error: out of memory\n");
    }
}

#[cfg(unix)]
extern "C" fn on_bus_error(_: c_int) {
    fail("error: an input file was cut short, or its device failed, while it was being read\n");
}

fn fail(message: &str) -> ! {
    // Cleaning up may run out of memory too, and so come here again.
    static IS_FAILING: AtomicBool = AtomicBool::new(false);
    if !IS_FAILING.swap(true, Ordering::Relaxed) {
        let _ = io::stderr().write_all(message.as_bytes());
        files::remove_unfinished();
    }
    // SAFETY: this ends the process, and runs nothing first.
    unsafe { libc::_exit(1) }
}

/// From now on an interrupt removes unfinished output first. That takes a thread, so it waits until
/// there is output.
pub fn handle_interrupts() {
    static HANDLED: Once = Once::new();
    HANDLED.call_once(|| {
        keeping_ignored_signals(|| {
            ctrlc::set_handler(|| {
                files::remove_unfinished();
                progress::stop();
                std::process::exit(130);
            })
            .is_ok()
        })
    });
}

/// `install` takes over three signals. One that was ignored, as `nohup` does with SIGHUP, stays so;
/// and if no thread could start to serve them, all are as they were.
#[cfg(unix)]
fn keeping_ignored_signals(install: impl FnOnce() -> bool) {
    let action_of = |signal| {
        // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            (signal, action.sa_sigaction)
        }
    };
    let before = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(action_of);
    let is_installed = install();
    for (signal, action) in before.into_iter().filter(|&(_, action)| action == libc::SIG_IGN || !is_installed) {
        // SAFETY: the action is the one that the process started with: to ignore, or the default.
        unsafe { libc::signal(signal, action) };
    }
}

#[cfg(not(unix))]
fn keeping_ignored_signals(install: impl FnOnce() -> bool) {
    install();
}
