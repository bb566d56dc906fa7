//! What each backend really enforces. The conformance suite checks both what is claimed and what is not.

use serde::Serialize;
use skilljail_core::backend::Backend;

use super::config::BackendConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Property {
    Files,
    ProtectedFiles,
    NewNames,
    Attributes,
    HiddenFiles,
    Programs,
    Loader,
    PrivateTmp,
    Network,
    PrivateLoopback,
    HostSockets,
    Signals,
    HiddenProcesses,
    Cleanup,
    Explanations,
    MovedFolders,
    LateFiles,
    Links,
}

/// Each property, with what can happen where it is lacking.
#[rustfmt::skip]
const LOSSES: [(Property, &str); 18] = [
    (Property::Files, "files outside the grants can be read or written"),
    (Property::ProtectedFiles, "secrets and agent settings inside a granted folder are open"),
    (Property::NewNames, "a protected name that does not exist yet, such as .mcp.json or .git/commondir, can be made; it is moved away after each command and before each step of Claude Code's, but a program that looks while the jail has a process running, such as your editor or a hook of yours, can find it first"),
    (Property::Attributes, "modes and times can be changed outside the grants"),
    (Property::HiddenFiles, "the names, sizes and dates of your files can be learnt"),
    (Property::Programs, "a program that is not in exec.allow can be started"),
    (Property::Loader, "an installed program that is not allowed can be started by a trick, such as through the dynamic loader, still inside the jail"),
    (Property::PrivateTmp, "a name that the skill enters or runs in its /tmp is taken in yours meanwhile, by a link that leads nowhere"),
    (Property::Network, "connections can be made that the proxy does not judge"),
    (Property::PrivateLoopback, "a server that the skill starts takes a port of your loopback, even without net.listen"),
    (Property::HostSockets, "sockets of programs outside the jail can be reached"),
    (Property::Signals, "your other processes can be signalled"),
    (Property::HiddenProcesses, "the command lines of your other processes can be read"),
    (Property::Cleanup, "a process can outlive the jail"),
    (Property::Explanations, "a refused file or program fails with no note of why"),
    (Property::MovedFolders, "a folder that is prepared in $TMP or node_modules and moved into the project can bring in protected names, such as sub/.claude or sub/.git, until they are moved away after the command"),
    (Property::LateFiles, "a secret or a program's socket that appears in a granted folder while the jail runs, or that you save anew, is open"),
    (Property::Links, "a hard link in a writable folder changes the file's other names too, and a protected name that is a symbolic link can be replaced"),
];

impl Property {
    pub fn loss(self) -> &'static str {
        LOSSES[self as usize].1
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Enforcement {
    pub enforces: Vec<Property>,
    pub lacks: Vec<Property>,
    /// Grants that cannot be confined here, and so are not given.
    pub refuses: Vec<&'static str>,
}

impl BackendConfig {
    pub fn enforcement(&self) -> Enforcement {
        use Property::*;
        let mut lacks = match self.backend {
            Backend::Native | Backend::Oci => vec![],
            // bwrap cannot mount anything `noexec`, and gVisor lets a file on such a mount be mapped.
            Backend::Bwrap | Backend::Gvisor => vec![Loader],
            Backend::Landlock if self.broker => {
                vec![HiddenFiles, Loader, PrivateTmp, PrivateLoopback]
            }
            Backend::Landlock => {
                vec![HiddenFiles, Loader, HiddenProcesses, Explanations, LateFiles]
            }
            // Refusals come from a log that drops lines, and that only an administrator may read.
            Backend::Seatbelt => vec![HiddenFiles, Explanations, MovedFolders, Links],
        };
        let mut refuses = Vec::new();
        if self.is_landlock_alone() {
            refuses.extend([
                "writing anywhere but $TMPDIR and $DATA",
                "all network access",
                "changing modes and dates, and before Landlock 6 all signals",
            ]);
        } else if self.backend == Backend::Seatbelt {
            refuses.extend([
                "/tmp by that name; programs must use $TMPDIR",
                "servers on ports that are not in net.listen, unless it has the macos-loopback preset, and connections that ignore the proxy variables",
                "git init, clone, config, rebase and worktree add in the project, and installing packages in the skill's folder",
                "applications such as LibreOffice and Chrome, other than Chromium's headless shell",
            ]);
        } else if self.has_namespaces() && !self.broker {
            lacks.extend([NewNames, Explanations, MovedFolders, LateFiles, Links]);
            refuses.extend([
                "writing to a glob, or to a path that does not exist yet",
                "net.listen, and connections that ignore the proxy variables",
            ]);
        }
        // gVisor's file server uses `linkat` with `AT_EMPTY_PATH`, which needed `CAP_DAC_READ_SEARCH`.
        refuses.extend(
            (self.backend == Backend::Gvisor).then_some("before Linux 6.10, new hard links"),
        );
        let all = LOSSES.into_iter().map(|(property, _)| property);
        Enforcement { enforces: all.filter(|each| !lacks.contains(each)).collect(), lacks, refuses }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_property_has_its_own_row() {
        let mut rows = super::LOSSES.iter().enumerate();
        assert!(rows.all(|(index, (property, _))| *property as usize == index));
    }
}
