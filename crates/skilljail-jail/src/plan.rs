//! What a jail is made of, as plain data: planned first, applied second.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skilljail_core::git::identity::Identity;
use skilljail_core::input::entries;
use skilljail_core::machine::Machine;
use skilljail_core::net::{Host, NetPolicy};
use skilljail_core::path::{CanonicalPath, Link, name_matches};
use skilljail_core::policy::system::{
    DATA, GIT_CONFIG, GIT_IGNORE, PROVIDED, PROXY_PORT, SHM, TMP,
};
use skilljail_core::policy::{Access, Files, Policy};
use skilljail_core::programs::Programs;

/// The jail has its own of these, so no rule shows the host's.
const REPLACED: [&str; 5] = ["/", "/proc", "/dev", TMP, "/run"];

/// The first of the addresses that stand in for declared names. It is also the loopback's second
/// address, without which the C library takes the jail to have no IPv4 and looks nothing up.
pub(crate) const STAND_INS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);

/// Name lookup knows loopback and the broker's name server, whatever the host's files link to.
pub(crate) const NAME_SERVICE: [(&str, &str); 3] = [
    ("hosts", "127.0.0.1 localhost skilljail\n::1 localhost\n"),
    ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
    ("resolv.conf", "nameserver 127.0.0.1\n"),
];

/// The host folders behind the jail's private ones. Without one, it is kept in memory.
#[derive(Clone, Debug, Default)]
pub struct Storage {
    pub tmp: Option<PathBuf>,
    pub data: Option<PathBuf>,
    /// The skill's folder, and a copy that stands in for it.
    pub skill_copy: Option<(CanonicalPath, PathBuf)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The same path on the host.
    Host,
    /// A host folder that only this skill sees.
    Private(PathBuf),
    Memory,
}

#[derive(Clone, Debug, Serialize)]
pub struct Mount {
    pub at: CanonicalPath,
    pub source: Source,
    pub writable: bool,
    pub executable: bool,
}

/// A port on the jail's loopback whose connections the supervisor accepts.
#[derive(Clone, Debug, Serialize)]
pub struct Port {
    pub address: SocketAddr,
    /// The declared host, on the real loopback, that it stands for. With none, it is the proxy.
    #[serde(skip)]
    pub forwards_to: Option<Host>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    /// Parents come before what is mounted inside them.
    pub mounts: Vec<Mount>,
    /// Empty folders, so that `$HOME` and the working directory exist.
    pub folders: Vec<CanonicalPath>,
    pub links: Vec<Link>,
    pub ports: Vec<Port>,
    pub net: NetPolicy,
    pub listen: Vec<RangeInclusive<u16>>,
    /// The skill's folder, where it is a copy, with the names that may be written in it.
    pub installs: Option<(CanonicalPath, Vec<String>)>,
    #[serde(skip)]
    pub provided: Vec<(PathBuf, String)>,
    pub files: Files,
    pub programs: Programs,
    /// An installed git, with which the broker reads history.
    #[serde(skip)]
    pub git: Option<PathBuf>,
}

impl Plan {
    pub fn new(policy: &Policy, machine: &Machine, storage: Storage) -> Self {
        let Policy { files, programs, .. } = policy;
        let installs =
            storage.skill_copy.as_ref().map(|(root, _)| (root.clone(), policy.installs.clone()));
        let mounts = mounts(policy, storage);
        let shown = |path: &Path| shows(&mounts, &CanonicalPath::assume(path));
        let replaced = |path: &Path| {
            ["/proc", "/dev"].iter().any(|own| path.starts_with(own))
                || REPLACED.iter().any(|own| path == Path::new(own))
        };
        let links = policy
            .links
            .iter()
            .filter(|link| !shown(&link.at) && !replaced(&link.at))
            .cloned()
            .collect();
        let folders = [files.home(), files.project()]
            .into_iter()
            .filter(|folder| !shown(folder))
            .cloned()
            .collect();

        let identity = Identity::of(machine, files.git_directory(), GIT_IGNORE);
        let mut provided =
            vec![(GIT_CONFIG.into(), identity.config), (GIT_IGNORE.into(), identity.ignore)];
        provided
            .extend(NAME_SERVICE.map(|(name, text)| (Path::new(PROVIDED).join(name), text.into())));

        let git = programs.find("git").and_then(|git| CanonicalPath::resolve(&git).ok());
        let git = git.filter(|git| {
            programs.may_run(git)
                && !files.in_workspace(git)
                && files.decide(Access::Write, git).is_err()
        });
        let git = git.map(|git| git.to_path_buf());
        Self {
            mounts,
            folders,
            links,
            ports: ports(policy),
            net: policy.net.clone(),
            listen: policy.listen.clone(),
            installs,
            provided,
            files: files.clone(),
            programs: programs.clone(),
            git,
        }
    }

    /// Whether `path` is something that a package manager writes, in the private copy of the skill.
    pub(crate) fn is_installed_at(&self, path: &CanonicalPath) -> bool {
        self.installs.as_ref().is_some_and(|(root, names)| {
            let is_named = |part: &std::ffi::OsStr| {
                names.iter().any(|name| name_matches(name, &part.to_string_lossy()))
            };
            path.below(root).is_some_and(|rest| rest.iter().any(is_named))
        })
    }

    /// Whether the jail sees at `path` what the host has there, so that missing means missing.
    pub(crate) fn shows(&self, path: &CanonicalPath) -> bool {
        shows(&self.mounts, path)
    }
}

fn shows(mounts: &[Mount], path: &CanonicalPath) -> bool {
    mounts
        .iter()
        .rfind(|mount| path.is_within(&mount.at))
        .is_some_and(|mount| mount.source == Source::Host)
}

fn ports(policy: &Policy) -> Vec<Port> {
    let both = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
    let mut ports =
        vec![Port { address: (Ipv4Addr::LOCALHOST, PROXY_PORT).into(), forwards_to: None }];
    for (host, port) in policy.net.loopback_ports() {
        let ips = match &host {
            Host::Ip(ip) if !both.contains(ip) => std::slice::from_ref(ip),
            _ => &both,
        };
        for address in ips.iter().map(|ip| SocketAddr::new(*ip, port)) {
            if ports.iter().all(|taken| taken.address != address) {
                ports.push(Port { address, forwards_to: Some(host.clone()) });
            }
        }
    }
    ports
}

/// The host places that must be in view for a rule on `base`.
fn places_for(base: &CanonicalPath, access: Access) -> Vec<CanonicalPath> {
    let is_replaced = |path: &Path| REPLACED.iter().any(|own| path == Path::new(own));
    if base.parent().is_none() {
        let real =
            entries("/").into_iter().filter(|entry| !is_replaced(entry) && !entry.is_symlink());
        return real.map(CanonicalPath::assume).collect();
    }
    // A place that is yet to be made is reached through the folder that will hold it. The broker
    // keeps the rest of that folder closed, so no placeholder is needed on the host.
    let reach = if access == Access::Write { usize::MAX } else { 1 };
    let existing = base.ancestors().take(reach).find(|path| path.exists());
    let existing = existing.filter(|path| !is_replaced(path) && !path.starts_with(PROVIDED));
    existing.map(CanonicalPath::assume).into_iter().collect()
}

fn mounts(policy: &Policy, storage: Storage) -> Vec<Mount> {
    let Policy { files, programs, .. } = policy;
    let (mut places, mut writable) = (BTreeSet::new(), Vec::new());
    for rule in files.rules().iter().filter(|rule| !rule.private) {
        let needed = places_for(rule.path.base(), rule.access);
        writable.extend(needed.iter().filter(|_| rule.access == Access::Write).cloned());
        places.extend(needed);
    }
    let on_host = |place: &&CanonicalPath| !files.is_private(place);
    let code: Vec<_> =
        programs.runnable.iter().chain(&programs.loadable).filter(on_host).cloned().collect();
    places.extend(
        code.iter().chain(&programs.barred).flat_map(|place| places_for(place, Access::Read)),
    );

    let mut mounts: Vec<Mount> = Vec::new();
    for at in places {
        let executable = at.is_within_any(&code) && !programs.barred.contains(&at);
        let mount =
            Mount { writable: at.is_within_any(&writable), executable, source: Source::Host, at };
        // A needless mount costs time, and makes a rename across it fail.
        let parent = mounts.iter().rfind(|parent| mount.at.is_within(&parent.at));
        if parent.is_none_or(|parent| {
            (parent.writable, parent.executable) != (mount.writable, mount.executable)
        }) {
            mounts.push(mount);
        }
    }

    if let Some((at, copy)) = storage.skill_copy {
        mounts.retain(|mount| !mount.at.is_within(&at));
        let executable = code.iter().any(|place| at.is_within(place) || place.is_within(&at));
        mounts.push(Mount { at, source: Source::Private(copy), writable: true, executable });
    }
    for at in files.host_in_tmp() {
        let taken = mounts.iter().any(|mount| mount.at == *at)
            || policy.links.iter().any(|link| link.at == **at);
        mounts.extend((!taken).then(|| Mount {
            at: at.clone(),
            source: Source::Memory,
            writable: false,
            executable: false,
        }));
    }
    for (at, folder) in [(TMP, storage.tmp), (DATA, storage.data), (SHM, None)] {
        let at = CanonicalPath::assume(at);
        let inside = |place: &CanonicalPath| place.is_within(&at) && files.is_private(place);
        let used = files.rules().iter().any(|rule| rule.private && inside(rule.path.base()));
        if used || *at == *Path::new(TMP) {
            let source = folder.map_or(Source::Memory, Source::Private);
            mounts.push(Mount {
                executable: programs.runnable.iter().any(inside),
                at,
                source,
                writable: true,
            });
        }
    }
    mounts.sort_by(|a, b| a.at.cmp(&b.at));
    mounts
}
