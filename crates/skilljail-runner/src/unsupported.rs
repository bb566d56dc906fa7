//! Reports the kernel features that a command tried, and that no rule can give a jail.
//!
//! Programs try most of them in passing, and fall back. So most are reported only if the command fails.

use std::collections::BTreeSet;
use std::sync::Mutex;

use skilljail_core::denial::Denial;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_jail::Unsupported;

#[derive(Default)]
pub struct UnsupportedUses(Mutex<BTreeSet<Unsupported>>);

impl UnsupportedUses {
    pub fn add(&self, feature: Unsupported) {
        lock(&self.0).insert(feature);
    }

    /// For a command that has just ended.
    pub fn take_denials(&self, has_failed: bool) -> Vec<Denial> {
        // Such a `chmod` or `cp -a` succeeds, so nothing else would show the difference.
        let is_silent = [Unsupported::SetIdBit, Unsupported::ExtendedAttributes];
        let is_told = |feature: &Unsupported| has_failed || is_silent.contains(feature);
        std::mem::take(&mut *lock(&self.0)).into_iter().filter(is_told).map(denial).collect()
    }
}

fn denial(feature: Unsupported) -> Denial {
    let (action, reason) = match feature {
        Unsupported::ExtendedAttributes => {
            ("use extended attributes or ACLs", "no jail has them, so none was set or copied")
        }
        Unsupported::UnixDatagrams => (
            "use a Unix datagram socket",
            "a jail has only stream and seqpacket ones, which may be why this failed",
        ),
        Unsupported::Udp => {
            ("use UDP or raw IP", "the landlock backend has only TCP, which may be why this failed")
        }
        Unsupported::UdpToOtherHosts => {
            ("send UDP to another machine", "only TCP leaves a jail, which may be why this failed")
        }
        Unsupported::SystemVIpc => (
            "use System V IPC or a POSIX message queue",
            "the landlock backend would share them with the host, which may be why this failed",
        ),
        Unsupported::Program32Bit => ("run a 32-bit program", "a jail runs only 64-bit ones"),
        Unsupported::SetIdBit => (
            "make a file setuid or setgid",
            "it would run with your rights outside the jail; the rest of the mode was set",
        ),
    };
    Denial::new(action.into(), reason, None)
}
