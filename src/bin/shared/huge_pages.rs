//! The allocator asks Linux for 2 MB pages, which for a small input cost more to clear than they save.

use std::hint::black_box;
use std::num::NonZero;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::mman::{MmapAdvise, madvise};
use nix::sys::prctl;

use super::worker;

/// Whoever started the process may have refused them for good.
static WERE_ALLOWED: AtomicBool = AtomicBool::new(false);

/// Rust allocates before `main`, so they are refused earlier than that.
#[used]
// SAFETY: the section holds pointers to functions, and this one needs nothing set up.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = refuse;

extern "C" fn refuse() {
    let were_allowed = prctl::get_thp_disable() == Ok(false);
    WERE_ALLOWED.store(were_allowed && prctl::set_thp_disable(true).is_ok(), Ordering::Relaxed);
}

pub fn allow() {
    if WERE_ALLOWED.load(Ordering::Relaxed) {
        let _ = prctl::set_thp_disable(false);
    }
}

/// Has another core fault in the heap's next `len` bytes, which the allocator hands out in order.
pub fn fetch_ahead(len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let first = (&raw const *black_box(Box::new(0u8))).addr().next_multiple_of(HUGE_PAGE);
    let fetch = move || {
        for page in (first..first + len).step_by(HUGE_PAGE).filter_map(NonZero::new) {
            // SAFETY: this advice changes no byte, and fails where nothing writable is mapped.
            let _ = unsafe { madvise(NonNull::without_provenance(page), 1, MmapAdvise::MADV_POPULATE_WRITE) };
        }
    };
    if WERE_ALLOWED.load(Ordering::Relaxed) {
        let _ = worker::spawn(fetch);
    }
}
