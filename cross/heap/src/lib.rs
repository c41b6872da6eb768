//! The allocator of the static builds. musl's is slow, and the fast ones keep megabytes for each thread.
//!
//! Like glibc's, this is one dlmalloc heap behind a small cache for each thread. It works with any size of page.
#![allow(unsafe_code)]

mod cache;
mod shared;
#[cfg(test)]
mod tests;

use std::alloc::{GlobalAlloc, Layout, System};

use cache::Class;

/// Blocks of `LARGE` bytes or more come from the C library, which maps them alone and unmaps them when freed.
pub struct Heap<const LARGE: usize>;

/// Where a block comes from, which its layout alone decides.
#[derive(Clone, Copy, PartialEq)]
enum Tier {
    Cached(Class),
    Shared,
    Mapped,
}

impl<const LARGE: usize> Heap<LARGE> {
    #[inline]
    fn tier(layout: Layout) -> Tier {
        match Class::of(layout) {
            Some(class) => Tier::Cached(class),
            None if layout.size() < LARGE => Tier::Shared,
            None => Tier::Mapped,
        }
    }
}

/// Gives the free pages back to the system.
pub fn trim() {
    cache::empty();
    shared::release_free_pages();
}

// SAFETY: each tier hands out blocks that fit the layout and overlap no other, and a block returns to its own tier.
unsafe impl<const LARGE: usize> GlobalAlloc for Heap<LARGE> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Self::tier(layout) {
            Tier::Cached(class) => cache::take(class),
            Tier::Shared => shared::allocate(layout.size(), layout.align()),
            // SAFETY: the caller's promise is the same.
            Tier::Mapped => unsafe { System.alloc(layout) },
        }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same, and only the new block is written.
        unsafe {
            if Self::tier(layout) == Tier::Mapped {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the tier of its layout, and the caller is done with it.
        unsafe {
            match Self::tier(layout) {
                Tier::Cached(class) => cache::keep(class, block),
                Tier::Shared => shared::free(block),
                Tier::Mapped => System.dealloc(block, layout),
            }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a valid size, and a block of `layout`, which names its tier.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (Self::tier(layout), Self::tier(wanted)) {
                (Tier::Cached(old), Tier::Cached(new)) if old == new => block,
                (Tier::Shared, Tier::Shared) => shared::resize(block, layout, size),
                (Tier::Mapped, Tier::Mapped) => System.realloc(block, layout, size),
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
