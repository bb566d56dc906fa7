//! What a process's children have used.

/// Bytes sent towards a disk by every child that has been reaped, and by their own children.
pub fn written_by_children() -> u64 {
    // SAFETY: `rusage` holds only integers, and the kernel writes nothing beyond it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_oublock as u64 * 512
}
