//! One of the sandbox's lines in the log, and the attempt that it tells of.
//!
//! A jailed process chooses its own name and its paths, so this explains and never grants.

use std::path::Path;

use skilljail_core::denial::Why;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Files, Refusal};

use skilljail_broker::protocol::{Attempt, Refused};

use crate::command::Command;

const STRICTER: &str = "macOS's sandbox cannot tell this from something unsafe; see docs/macos.md";

/// Most programs try these as they start. The first is name lookup, which is the proxy's work.
const NOISY_SOCKETS: [&str; 2] = ["/private/var/run/mDNSResponder", "/private/var/run/syslog"];

#[derive(Debug, PartialEq)]
pub struct Report {
    pub operation: String,
    pub target: String,
}

impl Report {
    /// `line` is a JSON object, whose message reads `Sandbox: NAME(PID) deny(1) OPERATION TARGET`,
    /// perhaps after a count of duplicates, and then the tag on a line of its own.
    pub fn parse(line: &[u8], tag: &str) -> Option<Self> {
        let event: serde_json::Value = serde_json::from_slice(line).ok()?;
        let message = event["eventMessage"].as_str()?.strip_suffix(tag)?.strip_suffix('\n')?;
        let refusal =
            message.split_once("Sandbox: ")?.1.split_once(") deny(")?.1.split_once(") ")?.1;
        let (operation, target) = refusal.split_once(' ').unwrap_or((refusal, ""));
        Some(Self { operation: operation.into(), target: target.into() })
    }

    pub fn attempt(&self) -> Option<Attempt> {
        let Self { operation, target } = self;
        let path = target.starts_with('/').then(|| target.into());
        let port = || target.rsplit_once(':')?.1.parse().ok();
        match operation.as_str() {
            "file-read-metadata" => path.map(Attempt::Look),
            "file-read-data" => path.map(Attempt::Read),
            name if name.starts_with("file-write") => path.map(Attempt::Write),
            name if name.starts_with("process-exec") => path.map(Attempt::Run),
            "network-outbound" if NOISY_SOCKETS.contains(&target.as_str()) => None,
            // The log gives the port, and `*` for any address.
            "network-outbound" => {
                path.map(Attempt::Socket).or_else(|| Some(Attempt::Dial("*".into(), port()?)))
            }
            "network-bind" if path.is_none() => port().map(Attempt::Listen),
            "mach-lookup" => Some(Attempt::Service(target.split(' ').next()?.into())),
            _ => None,
        }
    }

    pub fn refused<'a>(
        &self,
        files: &Files,
        mut running: impl Iterator<Item = &'a Command>,
    ) -> Option<Refused> {
        let attempt = self.attempt()?;
        let (access, path) = match &attempt {
            Attempt::Read(path) | Attempt::Look(path) => {
                (Access::Read, CanonicalPath::assume(path))
            }
            Attempt::Write(path) => (Access::Write, CanonicalPath::assume(path)),
            _ => {
                return Some(Refused { attempt, why: (&Refusal::NotGranted).into(), named: false });
            }
        };
        let why = match files.decide(access, &path) {
            Err(refusal) => (&refusal).into(),
            Ok(_) => Why { reason: STRICTER.into(), class: None, grantable: false },
        };
        let named = running.any(|command| names(command, &path, files.home()));
        Some(Refused { attempt, why, named })
    }
}

/// The log does not give the refused process's arguments, so the whole command's stand in.
fn names(command: &Command, path: &Path, home: &Path) -> bool {
    let below =
        |folder: &Path| path.strip_prefix(folder).ok().filter(|rest| *rest != Path::new(""));
    let rest =
        below(command.cwd.as_ref()).or_else(|| below(home)).or_else(|| below("/private".as_ref()));
    let spelling = rest.unwrap_or(path).to_string_lossy();
    command.arguments.iter().any(|argument| argument.to_string_lossy().contains(&*spelling))
}
