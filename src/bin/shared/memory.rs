//! The allocator. A translation makes several small allocations for each node and touches a few
//! times its input's size in new memory, which with the system's allocator takes half its time.

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: FewSizes = FewSizes;

/// For each size that a thread asks for, mimalloc sets 64 kB aside, or half a megabyte from 10 kB on.
/// Growing lists pass through all 38 sizes between 128 bytes and 80 kB, and huge pages make all of
/// that real memory. This uses ten.
struct FewSizes;

#[inline(always)]
fn rounded(size: usize) -> usize {
    if 128 < size && size < (80 << 10) { size.next_power_of_two().min(80 << 10) } else { size }
}

#[inline(always)]
fn rounded_layout(layout: Layout) -> Layout {
    // SAFETY: the alignment is a layout's, and a size that changes is far from overflowing.
    unsafe { Layout::from_size_align_unchecked(rounded(layout.size()), layout.align()) }
}

// SAFETY: each call goes to mimalloc, with sizes that are no smaller and always rounded the same way.
#[expect(clippy::undocumented_unsafe_blocks)]
unsafe impl GlobalAlloc for FewSizes {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc(rounded_layout(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(rounded_layout(layout)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, rounded_layout(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { MiMalloc.realloc(block, rounded_layout(layout), rounded(size)) }
    }
}

/// The allocator asks for 2 MB pages, which for a small input cost more to clear than they save.
#[cfg(target_os = "linux")]
mod huge_pages {
    use std::num::NonZero;
    use std::ptr::NonNull;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread;

    use nix::sys::mman::{MmapAdvise, madvise};
    use nix::sys::prctl;

    use crate::shared::placement::Core;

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
        let first = (&raw const *Box::new(0u8)).addr().next_multiple_of(HUGE_PAGE);
        let fetch = move || {
            for page in (first..first + len).step_by(HUGE_PAGE).filter_map(NonZero::new) {
                // SAFETY: this advice changes no byte, and fails where nothing writable is mapped.
                let _ = unsafe { madvise(NonNull::without_provenance(page), 1, MmapAdvise::MADV_POPULATE_WRITE) };
            }
        };
        if WERE_ALLOWED.load(Ordering::Relaxed) {
            let core = Core::current();
            let _ = thread::Builder::new().spawn(move || core.avoid(fetch));
            // The new thread can move only once it runs.
            thread::yield_now();
        }
    }
}

/// Allows 2 MB pages if the input is large.
pub fn prepare_for(input_len: usize) {
    if input_len >= 1 << 18 {
        #[cfg(target_os = "linux")]
        huge_pages::allow();
    }
}

/// An import leaves the second core idle for most of its time. In a virtual machine a new huge page
/// can take milliseconds, so that core fetches the first ones. An export has no core to spare.
pub fn prepare_for_import(input_len: usize) {
    if input_len >= 1 << 20 {
        #[cfg(target_os = "linux")]
        huge_pages::fetch_ahead(input_len.saturating_mul(4).min(18 << 20));
    }
}

/// Keeps the allocator from handing pages back one by one just before the process ends.
pub fn before_exit() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
}
