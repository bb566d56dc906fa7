//! The settings of this machine that get in a jail's way, each described with its fix.

use std::path::Path;

use skilljail_core::host_env::HostEnv;
use skilljail_core::policy::system::PRIVATE_STORE;
use skilljail_jail::BackendConfig;
use skilljail_store::config::{Config, Reads};
use skilljail_store::disk::FreeSpace;

const PTRACE_SCOPE: &str = "kernel.yama.ptrace_scope";
/// Debian's switch for unprivileged user namespaces, and the one that every kernel has.
const USERNS_SWITCHES: [(&str, &str); 2] =
    [("kernel.unprivileged_userns_clone", "1"), ("user.max_user_namespaces", "15000")];
/// Ubuntu's, which an AppArmor profile gets round.
const APPARMOR_USERNS: &str = "kernel.apparmor_restrict_unprivileged_userns";

fn sysctl(name: &str) -> Option<String> {
    let value = std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")));
    Some(value.ok()?.trim().into())
}

/// The values of the sysctls that decide which backends work.
pub(crate) fn backend_sysctls() -> [Option<String>; 4] {
    [PTRACE_SCOPE, USERNS_SWITCHES[0].0, USERNS_SWITCHES[1].0, APPARMOR_USERNS].map(sysctl)
}

/// The sysctl that turns user namespaces off, if one does. No AppArmor profile helps then.
pub fn namespaces_switched_off() -> Option<String> {
    let is_off = |(name, _): &(&str, &str)| sysctl(name).is_some_and(|value| value == "0");
    let (name, on) = USERNS_SWITCHES.into_iter().find(is_off)?;
    Some(format!(
        "the sysctl {name} is 0, which turns user namespaces off; run `sudo sysctl {name}={on}`, and put that setting in /etc/sysctl.d to keep it"
    ))
}

/// Yama's setting, if it can keep the broker from reading the arguments of the jail's syscalls.
pub fn ptrace_restricted() -> Option<String> {
    let scope = sysctl(PTRACE_SCOPE).filter(|scope| matches!(&**scope, "2" | "3"))?;
    let reboot = if scope == "3" { ", and reboot" } else { "" };
    Some(format!(
        "the sysctl {PTRACE_SCOPE} is {scope}, which keeps the broker from reading the jail's syscalls; set it to 1 in /etc/sysctl.d{reboot}"
    ))
}

/// What `jail.reads = "direct"` gives up, if it is set.
pub fn direct_reads(config: &Config, backend: &BackendConfig) -> Option<&'static str> {
    (config.reads() == Reads::Direct).then(|| match backend.can_read_directly() {
        true => "a secret or a FIFO that appears in a granted folder while the jail runs, or that you save anew, can be read, and so can one in node_modules or site-packages; a refused read is neither explained nor logged",
        false => "it has no effect, since only the native backend with a broker has it",
    })
}

#[cfg(target_os = "linux")]
fn is_noexec(path: &Path) -> bool {
    let mount = path.ancestors().find_map(|dir| rustix::fs::statvfs(dir).ok());
    mount.is_some_and(|it| it.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
}

#[cfg(not(target_os = "linux"))]
fn is_noexec(_: &Path) -> bool {
    false
}

/// A jail cannot lift `noexec` from a mount of the host's.
pub fn noexec_state(host: &HostEnv) -> Option<String> {
    is_noexec(&host.state).then(|| {
        format!(
            "{} is on a noexec mount, and holds the jails' /tmp and $DATA, so programs there cannot run; set SKILLJAIL_HOME to a directory on another mount",
            host.show(&host.state)
        )
    })
}

/// The disk of the state directory, if it is full.
pub fn full_state_disk(host: &HostEnv) -> Option<String> {
    let private = host.show(&host.state.join(PRIVATE_STORE));
    full_disk(host, &host.state).map(|problem| {
        format!("{problem}; free some space. The jails' /tmp and $DATA are in {private}, and /skilljail release empties a session's /tmp")
    })
}

pub fn full_disk(host: &HostEnv, path: &Path) -> Option<String> {
    let FreeSpace { bytes, inodes } = FreeSpace::at(path).filter(|free| free.is_full())?;
    let inodes = if inodes == u64::MAX { String::new() } else { format!(" and {inodes} inodes") };
    Some(format!(
        "the disk that holds {} is full, with {} KiB{inodes} free",
        host.show(path),
        bytes >> 10
    ))
}
