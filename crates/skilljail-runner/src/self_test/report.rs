//! The lines of a failed self-test, which a user can paste into a bug report.

use skilljail_core::host_env::HostEnv;
use skilljail_core::text::{listed, printable};

use super::scratch::{End, Outcome, TIMEOUT};

/// The versions of SkillJail and of the system.
pub fn system_line() -> String {
    let system = rustix::system::uname();
    let parts = [system.sysname(), system.release(), system.machine()];
    let parts = parts.map(|part| part.to_string_lossy());
    format!("SkillJail {} on {}", env!("CARGO_PKG_VERSION"), parts.join(" "))
}

/// How a script ended, what it printed and what it was refused, without the user's name.
pub fn describe(host: &HostEnv, Outcome { end, output, refusals }: &Outcome) -> String {
    let mut text = match end {
        End::Exited(status) => format!("exit status {status}"),
        End::TimedOut => format!("no end after {TIMEOUT:?}"),
        End::Broke(error) => format!("{error:#}"),
    };
    if !output.trim().is_empty() {
        let lines = Vec::from_iter(output.trim().lines().map(printable));
        text += &format!("; it printed: {}", lines.join(" | "));
    }
    if !refusals.is_empty() {
        let latest = refusals.iter().rev().map(|attempt| format!("{attempt:?}"));
        text += &format!("; it was refused: {}", listed(Vec::from_iter(latest), 8));
    }
    text.replace(&*host.home.to_string_lossy(), "~")
}
