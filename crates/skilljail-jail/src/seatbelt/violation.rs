//! Parses a sandbox violation from the unified log into the access that was attempted.
//!
//! A jailed process chooses its own name and its paths, so it can forge any of this. The result is
//! only used to explain a refusal, never to grant anything.

use std::path::Path;

use skilljail_core::denial::Explanation;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FsPolicy, Refusal};

use skilljail_broker::protocol::{Attempt, Refused};

use super::GitLimit;
use crate::command::Command;

/// The reason given when the policy allows an access and the profile does not.
const STRICTER: &str = "macOS's sandbox cannot tell this from something unsafe; see docs/macos.md";

/// Most programs try this socket as they start, so a refusal is not reported.
const SYSLOG: &str = "/private/var/run/syslog";

/// The socket of macOS's DNS resolver. It is reported as a service, since no rule can grant it.
pub const RESOLVER: &str = "/private/var/run/mDNSResponder";
/// An application aborts if it cannot register here, even one with no window.
pub const LAUNCH_SERVICES: &str = "com.apple.coreservices.launchservicesd";

#[derive(Debug, PartialEq)]
pub struct Violation {
    pub operation: String,
    pub target: String,
}

impl Violation {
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
            "network-outbound" if target == SYSLOG => None,
            "network-outbound" if target == RESOLVER => Some(Attempt::Service(RESOLVER.into())),
            // The log gives the port, and `*` for any address.
            "network-outbound" => {
                path.map(Attempt::Socket).or_else(|| Some(Attempt::Dial("*".into(), port()?)))
            }
            "network-bind" if path.is_none() => port().map(Attempt::Listen),
            "mach-lookup" => Some(Attempt::Service(target.split(' ').next()?.into())),
            _ => None,
        }
    }

    /// The refusal to report, with the policy's reason for it.
    pub fn refused<'a>(
        &self,
        files: &FsPolicy,
        mut running: impl Iterator<Item = &'a Command>,
    ) -> Option<Refused> {
        let attempt = self.attempt()?;
        let (access, path) = match &attempt {
            Attempt::Read(path) | Attempt::Look(path) => {
                (Access::Read, CanonicalPath::lexical(path))
            }
            Attempt::Write(path) => (Access::Write, CanonicalPath::lexical(path)),
            _ => {
                return Some(Refused { attempt, why: (&Refusal::NotGranted).into(), named: false });
            }
        };
        let stricter = |it: &str| Explanation { reason: it.into(), class: None, grantable: false };
        let git_limit = (access == Access::Write).then(|| GitLimit::at(files, &path)).flatten();
        let why = match (git_limit, files.decide(access, &path)) {
            (Some(limit), _) => stricter(limit.reason()),
            (None, Err(refusal)) => (&refusal).into(),
            (None, Ok(_)) => stricter(STRICTER),
        };
        let named = running.any(|command| mentions(command, &path, files.home()));
        Some(Refused { attempt, why, named })
    }
}

/// Whether `command` has `path` in an argument. The log does not give the arguments of the process
/// that was refused, so those of the whole command are searched.
fn mentions(command: &Command, path: &Path, home: &Path) -> bool {
    let below =
        |directory: &Path| path.strip_prefix(directory).ok().filter(|rest| *rest != Path::new(""));
    let rest =
        below(command.cwd.as_ref()).or_else(|| below(home)).or_else(|| below("/private".as_ref()));
    let text = rest.unwrap_or(path).to_string_lossy();
    command.arguments.iter().any(|argument| argument.to_string_lossy().contains(&*text))
}
