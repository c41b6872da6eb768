//! Small free blocks that a thread keeps, so that most allocations take no lock.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::null_mut;

use crate::shared;

const CLASSES: usize = 64;
const STEP: usize = 16;
/// With dlmalloc's header, a block of a class fills whole steps.
const SMALLEST: usize = 2 * STEP - size_of::<usize>();
/// What dlmalloc gives unasked.
const ALIGNMENT: usize = 2 * size_of::<usize>();
const BYTES_PER_CLASS: usize = 4096;

/// The layouts that share a size of block.
#[derive(Clone, Copy, PartialEq)]
pub struct Class(usize);

impl Class {
    #[inline]
    pub fn of(layout: Layout) -> Option<Self> {
        let index = (layout.size() + STEP - 1).saturating_sub(SMALLEST) / STEP;
        (index < CLASSES && layout.align() <= ALIGNMENT).then_some(Self(index))
    }

    #[inline]
    fn size(self) -> usize {
        SMALLEST + self.0 * STEP
    }
}

/// A stack of free blocks, each of which begins with the address of the next.
pub struct Stack(Cell<*mut u8>);

impl Stack {
    pub const fn new() -> Self {
        Self(Cell::new(null_mut()))
    }

    /// # Safety
    /// The block is the caller's to give away, and has the size and alignment for a pointer.
    #[inline]
    pub unsafe fn push(&self, block: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { block.cast::<*mut u8>().write(self.0.replace(block)) }
    }

    #[inline]
    pub fn pop(&self) -> Option<*mut u8> {
        let block = self.0.get();
        if block.is_null() {
            return None;
        }
        // SAFETY: `push` wrote the address, and the stack has owned the block since.
        self.0.set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }
}

struct Shelf {
    blocks: Stack,
    bytes: Cell<usize>,
}

struct Cache([Shelf; CLASSES]);

impl Cache {
    fn empty(&self) {
        for shelf in &self.0 {
            shelf.bytes.set(0);
            while let Some(block) = shelf.blocks.pop() {
                // SAFETY: every cached block came from the shared heap, and is free.
                unsafe { shared::free(block) }
            }
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.empty();
    }
}

thread_local! {
    // An ending thread finds it gone, and uses the shared heap.
    static CACHE: Cache = const { Cache([const { Shelf { blocks: Stack::new(), bytes: Cell::new(0) } }; CLASSES]) };
}

#[inline]
pub fn take(class: Class) -> *mut u8 {
    let cached = CACHE.try_with(|cache| {
        let shelf = &cache.0[class.0];
        shelf.blocks.pop().inspect(|_| shelf.bytes.update(|bytes| bytes - class.size()))
    });
    cached.ok().flatten().unwrap_or_else(|| shared::allocate(class.size(), ALIGNMENT))
}

/// # Safety
/// The block came from `take` with this class, on any thread, and is no longer used.
#[inline]
pub unsafe fn keep(class: Class, block: *mut u8) {
    let kept = CACHE.try_with(|cache| {
        let shelf = &cache.0[class.0];
        let has_room = shelf.bytes.get() < BYTES_PER_CLASS;
        if has_room {
            shelf.bytes.update(|bytes| bytes + class.size());
            // SAFETY: the caller's promise.
            unsafe { shelf.blocks.push(block) }
        }
        has_room
    });
    if kept != Ok(true) {
        // SAFETY: the caller's promise.
        unsafe { shared::free(block) }
    }
}

/// Returns this thread's blocks to the shared heap.
pub fn empty() {
    let _ = CACHE.try_with(Cache::empty);
}
