//! The one heap of all threads, so that what one frees another reuses.

use std::alloc::Layout;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

use dlmalloc::{Allocator, Dlmalloc};

use crate::cache::Stack;

/// The heap grows in multiples of this, which whole pages of every size fill.
const GROWTH: usize = 1 << 20;

static HEAP: Mutex<Dlmalloc<Pages>> = Mutex::new({
    let mut heap = Dlmalloc::new_with_allocator(Pages { may_grow: true });
    assert!(heap.set_granularity(GROWTH));
    heap
});

fn lock() -> MutexGuard<'static, Dlmalloc<Pages>> {
    HEAP.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(never)]
pub fn allocate(size: usize, alignment: usize) -> *mut u8 {
    // SAFETY: both come from a layout.
    unsafe { lock().malloc(size, alignment) }
}

/// # Safety
/// The block came from this heap, and is no longer used.
#[inline(never)]
pub unsafe fn free(block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { lock().c_free(block) }
}

/// # Safety
/// The block came from this heap with this layout.
pub unsafe fn resize(block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe { lock().realloc(block, layout.size(), layout.align(), size) }
}

/// dlmalloc cannot list its free space. So this allocates all of it, largest pieces first, and discards their pages.
pub fn release_free_pages() {
    let (mut heap, taken, page) = (lock(), Stack::new(), page_size());
    heap.allocator_mut().may_grow = false;
    for size in [256 * page, 32 * page, 8 * page] {
        // SAFETY: the discarded pages lie within a block that we own, behind the word that the stack uses.
        unsafe {
            loop {
                let block = heap.c_malloc(size);
                if block.is_null() {
                    break;
                }
                let first_page = block.add(page - block.addr() % page);
                libc::madvise(first_page.cast(), size - page, libc::MADV_DONTNEED);
                taken.push(block);
            }
        }
    }
    heap.allocator_mut().may_grow = true;
    while let Some(block) = taken.pop() {
        // SAFETY: it was allocated above.
        unsafe { heap.c_free(block) }
    }
}

pub fn page_size() -> usize {
    // SAFETY: the call takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Address space for the heap. It is never unmapped: `release_free_pages` gives back the memory behind it.
struct Pages {
    may_grow: bool,
}

// SAFETY: `alloc` gives a fresh mapping of the size that it states, and every other request is declined.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_ANONYMOUS | libc::MAP_PRIVATE);
        // SAFETY: a mapping at an address of the kernel's choice replaces nothing.
        match self.may_grow.then(|| unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) }) {
            None | Some(libc::MAP_FAILED) => (null_mut(), 0, 0),
            Some(start) => (start.cast(), size, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        page_size()
    }
}
