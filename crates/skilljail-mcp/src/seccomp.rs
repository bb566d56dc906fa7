//! The server's own seccomp allowlist, on top of the jail's filter. Other syscalls fail with
//! `EPERM`.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, ensure};
use libc::c_long;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Resource, Rlimit};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const MAX_MEMORY_BYTES: u64 = 512 << 20;

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // The standard streams and open files. Rust's standard library checks descriptors with `fcntl`.
    libc::SYS_read, libc::SYS_write, libc::SYS_writev, libc::SYS_lseek, libc::SYS_close, libc::SYS_fcntl,
    // Finding and listing files.
    libc::SYS_openat, libc::SYS_getdents64, libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_statx,
    libc::SYS_readlinkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_readlink,
    // `write_file`. No syscall for links, `unlink`, `rename` or `chmod` is allowed.
    libc::SYS_mkdirat, libc::SYS_pwrite64, libc::SYS_ftruncate,
    // Memory.
    libc::SYS_brk, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_madvise,
    // Two threads that wait for each other, the clock, and seeds for hash tables.
    libc::SYS_futex, libc::SYS_sched_yield, libc::SYS_restart_syscall, libc::SYS_clock_gettime, libc::SYS_getrandom,
    // Exiting, normally or by `abort`.
    libc::SYS_exit, libc::SYS_exit_group, libc::SYS_sigaltstack, libc::SYS_rt_sigaction, libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn, libc::SYS_getpid, libc::SYS_gettid, libc::SYS_tgkill,
];
/// Allowed only without `PROT_EXEC`.
const MEMORY_MAPPING: [c_long; 2] = [libc::SYS_mmap, libc::SYS_mprotect];

/// Limits this process's memory, and irreversibly applies the filter to all of its threads.
pub fn confine() -> Result<()> {
    let inherited = rustix::process::getrlimit(Resource::Data).current;
    let max = Some(inherited.unwrap_or(u64::MAX).min(MAX_MEMORY_BYTES));
    rustix::process::setrlimit(Resource::Data, Rlimit { current: max, maximum: max })
        .context("cannot limit the file tools' memory")?;
    seccompiler::apply_filter_all_threads(&build_filter()?)
        .context("cannot install the file tools' seccomp filter")?;
    verify_enforced()
}

fn build_filter() -> Result<BpfProgram> {
    let executable = SeccompCmpOp::MaskedEq(libc::PROT_EXEC as u64);
    let not_executable =
        SeccompRule::new(vec![SeccompCondition::new(2, SeccompCmpArgLen::Dword, executable, 0)?])?;
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|syscall| (*syscall, Vec::new())).collect();
    rules.extend(MEMORY_MAPPING.map(|syscall| (syscall, vec![not_executable.clone()])));
    let (otherwise, architecture) =
        (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    Ok(SeccompFilter::new(rules, otherwise, SeccompAction::Allow, architecture.try_into()?)?
        .try_into()?)
}

/// Checks that the filter is enforced, since an emulated kernel may accept one and ignore it. The
/// syscalls tried here are harmless if they get through.
fn verify_enforced() -> Result<()> {
    let socket =
        |family| rustix::net::socket(family, SocketType::STREAM, None).err().map(io::Error::from);
    for (syscall, error) in [
        ("execve", Some(std::process::Command::new("/").exec())),
        ("socket", socket(AddressFamily::INET)),
        ("socket", socket(AddressFamily::UNIX)),
        ("symlink", std::os::unix::fs::symlink("", "").err()),
    ] {
        ensure!(
            error.and_then(|error| error.raw_os_error()) == Some(libc::EPERM),
            "this kernel let `{syscall}` past the file tools' seccomp filter, so nothing is served"
        );
    }
    Ok(())
}
