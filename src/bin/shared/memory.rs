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

/// Allows 2 MB pages if the input is large.
pub fn prepare_for(input_len: usize) {
    if input_len >= 1 << 18 {
        #[cfg(target_os = "linux")]
        super::huge_pages::allow();
    }
}

/// An import leaves the second core idle for most of its time. In a virtual machine a new huge page
/// can take milliseconds, so that core fetches the first ones. An export has no core to spare.
pub fn prepare_for_import(input_len: usize) {
    // A larger input gains nothing that shows, and if it is weights it never uses the pages.
    if (1 << 20..32 << 20).contains(&input_len) {
        #[cfg(target_os = "linux")]
        super::huge_pages::fetch_ahead(input_len.saturating_mul(4).min(18 << 20));
    }
}

/// Keeps the allocator from handing pages back one by one just before the process ends.
pub fn before_exit() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
}
