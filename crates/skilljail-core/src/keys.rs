//! The services through which a jail uses the user's keys and never sees them. The supervisor
//! provides each, to a jail whose policy has its preset.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::classes::Class;
use crate::host_env::HostEnv;
use crate::manifest::{Grant, GrantKind};
use crate::path::{CanonicalPath, name_matches_any};

/// What the jail reads as `/etc/ssh/ssh_config`.
pub const SSH_CONFIG: &str = "/run/skilljail/ssh/ssh_config";

/// Names the socket of [`KeyService::GitSign`] in a jail that has no broker to answer at the usual path.
pub const GIT_SIGN_SOCKET_VARIABLE: &str = "SKILLJAIL_GIT_SIGN_SOCKET";

/// The files in `~/.ssh` that hold no private key.
pub(crate) const PUBLIC_SSH_FILES: [&str; 5] =
    ["config", "known_hosts*", "authorized_keys*", "allowed_signers", "*.pub"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeyService {
    GitSign,
    SshAgent,
}

impl KeyService {
    /// The Unix socket at which a jail reaches it. No such file exists: the broker answers the `connect`.
    pub fn socket(self) -> &'static str {
        match self {
            Self::GitSign => "/run/jail/git-sign",
            Self::SshAgent => "/run/jail/ssh-agent",
        }
    }

    pub fn at(socket: &Path) -> Option<Self> {
        [Self::GitSign, Self::SshAgent].into_iter().find(|it| socket == Path::new(it.socket()))
    }

    pub fn preset(self) -> Grant {
        let name = match self {
            Self::GitSign => "git-sign",
            Self::SshAgent => "ssh-agent",
        };
        Grant { kind: GrantKind::Use, value: name.into() }
    }

    /// What the service lets a skill do with a key.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::GitSign => "sign commits and tags",
            Self::SshAgent => "log in to allowed hosts",
        }
    }

    /// The service to advise in place of `grant`, if that could hand over a private key.
    pub(crate) fn in_place_of(grant: &Grant, class: Option<Class>) -> Option<Self> {
        let path = Path::new(&grant.value);
        let name = path.file_name()?.to_string_lossy();
        match (grant.kind, class?) {
            (GrantKind::Read | GrantKind::Write, _) if path.iter().any(|it| it == ".gnupg") => {
                Some(Self::GitSign)
            }
            (GrantKind::Read | GrantKind::Write, Class::Ssh) => {
                let is_public = name_matches_any(&PUBLIC_SSH_FILES, &name);
                (!is_public).then_some(Self::SshAgent)
            }
            _ => None,
        }
    }
}

/// The program that a jail's git runs in place of gpg or ssh-keygen. It asks the supervisor to sign.
pub(crate) fn signing_client(host: &HostEnv) -> CanonicalPath {
    let program = host.install.join("skilljail");
    CanonicalPath::resolve(&program).unwrap_or_else(|_| CanonicalPath::lexical(program))
}
