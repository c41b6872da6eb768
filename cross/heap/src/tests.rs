use std::alloc::{GlobalAlloc, Layout};
use std::sync::Mutex;
use std::{slice, thread};

use fastrand::Rng;

use crate::shared::page_size;
use crate::{Heap, trim};

const LARGE: usize = 256 << 10;

#[global_allocator]
static HEAP: Heap<LARGE> = Heap;

/// One test's blocks must not land in the pages that the other has freed.
static ALONE: Mutex<()> = Mutex::new(());

/// Every byte of it holds `mark`.
struct Block {
    start: *mut u8,
    layout: Layout,
    mark: u8,
}

// SAFETY: it owns its bytes.
unsafe impl Send for Block {}

fn any_size(rng: &mut Rng) -> usize {
    let most = [64, 64, 1100, 1100, 1100, 20_000, 2 * LARGE][rng.usize(..7)];
    rng.usize(1..most)
}

impl Block {
    fn zeroed(rng: &mut Rng) -> Self {
        let alignment = [1, 1, 8, 8, 16, 64, 4096][rng.usize(..7)];
        let layout = Layout::from_size_align(any_size(rng), alignment).unwrap();
        // SAFETY: the size is not zero.
        Self { start: unsafe { HEAP.alloc_zeroed(layout) }, layout, mark: 0 }
    }

    fn assert_intact(&self, length: usize) {
        assert!(!self.start.is_null() && self.start.addr().is_multiple_of(self.layout.align()));
        // SAFETY: this many bytes were written.
        assert!(unsafe { slice::from_raw_parts(self.start, length) } == vec![self.mark; length], "{:?}", self.layout);
    }

    fn resize_and_mark(&mut self, size: usize, mark: u8) {
        let kept = size.min(self.layout.size());
        // SAFETY: the block has this layout, and the size is not zero.
        self.start = unsafe { HEAP.realloc(self.start, self.layout, size) };
        self.layout = Layout::from_size_align(size, self.layout.align()).unwrap();
        self.assert_intact(kept);
        self.mark = mark;
        // SAFETY: the block now has this size.
        unsafe { self.start.write_bytes(mark, size) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.assert_intact(self.layout.size());
        // SAFETY: the block has this layout.
        unsafe { HEAP.dealloc(self.start, self.layout) }
    }
}

#[test]
fn blocks_keep_their_bytes_through_resizing_trimming_and_other_threads() {
    let _alone = ALONE.lock().unwrap();
    let places: Vec<Mutex<Option<Block>>> = (0..300).map(|_| Mutex::default()).collect();
    let churn = |mut rng: Rng| {
        for _ in 0..5000 {
            match (rng.u8(..), &mut *places[rng.usize(..places.len())].lock().unwrap()) {
                (0, _) => trim(),
                (1..150, Some(block)) => block.resize_and_mark(any_size(&mut rng), rng.u8(1..)),
                (_, place) => *place = Some(Block::zeroed(&mut rng)),
            }
        }
    };
    thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || churn(Rng::with_seed(seed)));
        }
    });
}

#[test]
fn trimming_gives_back_the_pages_between_living_blocks() {
    let _alone = ALONE.lock().unwrap();
    let page = page_size();
    let is_in_memory = |address: usize| {
        let mut state = 0;
        // SAFETY: one page takes one byte of answer.
        assert_eq!(unsafe { libc::mincore((address / page * page) as _, page, &mut state) }, 0);
        state & 1 == 1
    };
    let mut blocks: Vec<_> = (0..2000).map(|_| vec![1_u8; 4000]).collect();
    let addresses: Vec<_> = blocks.iter().map(|block| block.as_ptr().addr()).collect();
    let living: Vec<_> = blocks.drain(..).step_by(500).collect();
    let in_memory = || addresses.iter().filter(|&&address| is_in_memory(address)).count();
    assert_eq!(in_memory(), 2000);

    trim();
    assert!(in_memory() < 500, "{} of 2000 are still in memory", in_memory());
    assert!(living.iter().flatten().all(|&byte| byte == 1));
}
