//! Settings for glibc's allocator, each chosen by the benchmark. Other allocators are left as they are.

pub fn tune() {
    // SAFETY: these take no pointer, and may be called at any time.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        // Large lists get pages of their own, and leave no holes behind as they grow.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TOP_PAD, 4 << 20);
        // Facts are freed by the thousand, and these bins would be merged again after each batch.
        libc::mallopt(libc::M_MXFAST, 0);
    }
}

/// Gives freed memory back, after a large read or send.
pub fn release() {
    // SAFETY: as above.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
