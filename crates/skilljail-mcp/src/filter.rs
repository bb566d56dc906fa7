//! The server's own seccomp filter, on top of the jail's: a call that is not listed here fails.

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
    // The three streams, and open files. The standard library checks descriptors with `fcntl`.
    libc::SYS_read, libc::SYS_write, libc::SYS_writev, libc::SYS_lseek, libc::SYS_close, libc::SYS_fcntl,
    // Finding and listing files.
    libc::SYS_openat, libc::SYS_getdents64, libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_statx,
    libc::SYS_readlinkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_readlink,
    // `write_file`. Nothing here makes a link, removes, renames or changes a mode.
    libc::SYS_mkdirat, libc::SYS_pwrite64, libc::SYS_ftruncate,
    // Memory.
    libc::SYS_brk, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_madvise,
    // Two threads that wait for each other, the clock, and seeds for hash tables.
    libc::SYS_futex, libc::SYS_sched_yield, libc::SYS_restart_syscall, libc::SYS_clock_gettime, libc::SYS_getrandom,
    // Ending, by choice or by `abort`.
    libc::SYS_exit, libc::SYS_exit_group, libc::SYS_sigaltstack, libc::SYS_rt_sigaction, libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn, libc::SYS_getpid, libc::SYS_gettid, libc::SYS_tgkill,
];
/// Allowed for memory that cannot be run.
const MAPPING: [c_long; 2] = [libc::SYS_mmap, libc::SYS_mprotect];

/// Confines every thread of this process, for good.
pub fn confine() -> Result<()> {
    let given = rustix::process::getrlimit(Resource::Data).current;
    let most = Some(given.unwrap_or(u64::MAX).min(MAX_MEMORY_BYTES));
    rustix::process::setrlimit(Resource::Data, Rlimit { current: most, maximum: most })
        .context("cannot limit the file tools' memory")?;
    seccompiler::apply_filter_all_threads(&program()?)
        .context("cannot install the file tools' seccomp filter")?;
    prove()
}

fn program() -> Result<BpfProgram> {
    let executable = SeccompCmpOp::MaskedEq(libc::PROT_EXEC as u64);
    let not_executable =
        SeccompRule::new(vec![SeccompCondition::new(2, SeccompCmpArgLen::Dword, executable, 0)?])?;
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|call| (*call, Vec::new())).collect();
    rules.extend(MAPPING.map(|call| (call, vec![not_executable.clone()])));
    let (otherwise, architecture) =
        (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    Ok(SeccompFilter::new(rules, otherwise, SeccompAction::Allow, architecture.try_into()?)?
        .try_into()?)
}

/// A kernel that is emulated may accept a filter and not apply it. Unfiltered, these do no harm.
fn prove() -> Result<()> {
    let socket =
        |family| rustix::net::socket(family, SocketType::STREAM, None).err().map(io::Error::from);
    for (call, error) in [
        ("execve", Some(std::process::Command::new("/").exec())),
        ("socket", socket(AddressFamily::INET)),
        ("socket", socket(AddressFamily::UNIX)),
        ("symlink", std::os::unix::fs::symlink("", "").err()),
    ] {
        ensure!(
            error.and_then(|error| error.raw_os_error()) == Some(libc::EPERM),
            "this kernel let `{call}` past the file tools' seccomp filter, so nothing is served"
        );
    }
    Ok(())
}
