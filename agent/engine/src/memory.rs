//! Keeps the allocator from holding on to memory: glibc's is tuned, and musl's is replaced.

/// Content in memory is reused from the heap. Anything larger, such as a checkpoint, goes back when freed.
const MAPPED_ALONE: usize = weir_api::LARGE_CONTENT + 64 * 1024;

#[cfg(target_env = "musl")]
#[global_allocator]
static HEAP: weir_heap::Heap<MAPPED_ALONE> = weir_heap::Heap;

/// Threads share one heap, so that what one frees another reuses. Items come from pools, so they rarely contend.
/// Call it before any thread starts.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: the calls take no pointers, and lock the allocator themselves.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, MAPPED_ALONE as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * 1024 * 1024);
    }
}

/// Gives free memory back to the system.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: the call takes no pointers, and locks the allocator itself.
    unsafe {
        libc::malloc_trim(0);
    }
    #[cfg(target_env = "musl")]
    weir_heap::trim();
}
