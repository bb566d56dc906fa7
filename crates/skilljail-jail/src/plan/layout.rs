//! The plan itself: the jail's files and ports.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_broker::protocol::Port;
use skilljail_core::directory::create_private_dir;
use skilljail_core::git::jail_config;
use skilljail_core::host_env::HostEnv;
use skilljail_core::keys::KeyService;
use skilljail_core::net::{Host, NetPolicy};
use skilljail_core::path::{CanonicalPath, Symlink};
use skilljail_core::policy::system::{PROVIDED, PROXY_PORT, SHM, Service};
use skilljail_core::policy::{FsPolicy, Policy, PrivateDirs};
use skilljail_core::programs::Programs;

use super::layers::Layer;
use super::mask_scan::{Masking, add_mask_mounts};
use super::mounts::{self, Mount, Source, Storage, WritableMounts, is_replaced};
use crate::error::{During, JailError, Step};
use crate::scratch::{Scratch, ScratchGuard};

/// The jail's DNS server gives each declared name a fake address above this one. It is also an alias
/// of the loopback, without which the C library takes the jail to have no IPv4 and looks nothing up.
pub(crate) const FAKE_IP_BASE: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);

/// The jail's own files for `/etc`. They know only loopback and the jail's DNS server.
const NAME_SERVICE: [(&str, &str); 3] = [
    ("hosts", "127.0.0.1 localhost skilljail\n::1 localhost\n"),
    ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
    ("resolv.conf", "nameserver 127.0.0.1\n"),
];

/// The devices that a jail has. None holds anything of the user's.
pub(crate) const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// What the jail sees. Parents come before what is mounted inside them.
    pub mounts: Vec<Mount>,
    /// The private mounts that show one of the user's caches beneath what the jail writes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<Layer>,
    /// Empty directories, so that `$HOME` and the working directory exist.
    pub empty_dirs: Vec<CanonicalPath>,
    /// The host's symlinks on the way to granted paths.
    pub symlinks: Vec<Symlink>,
    /// Read-only files that SkillJail writes for the jail, each as its path and its text.
    pub provided: Vec<(PathBuf, String)>,
    /// Where `/tmp` and the like really are, if they are not mounted. `files` and `programs` then
    /// name the real paths.
    pub private_dirs: Option<PrivateDirs>,
    /// The private copy of the skill's directory, and the names that may be written in it.
    pub installs: Option<(CanonicalPath, Vec<String>)>,
    pub files: FsPolicy,
    pub programs: Programs,
    pub ports: Vec<Port>,
    #[serde(deserialize_with = "net_policy_from_text")]
    pub net: NetPolicy,
    pub listen: Vec<RangeInclusive<u16>>,
    pub services: Vec<Service>,
    /// Under Seatbelt, the jail may bind and connect to every port of this machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_open_loopback: bool,
    /// The key services that have a real socket, in a jail with no broker to answer for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key_sockets: Vec<KeyService>,
    /// Short symlinks on the host to `private_dirs`, whose own paths may be too long for a socket.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) short_links: Vec<Symlink>,
    /// The kernel opens files for reading by itself, and mounts cover those that are closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_direct_reads: bool,
    pub(crate) scratch: Scratch,
}

impl Plan {
    pub(crate) fn new(
        policy: &Policy,
        host: &HostEnv,
        storage: &Storage,
        writable: WritableMounts,
    ) -> Self {
        let mut provided = jail_config::files(host, policy);
        provided
            .extend(NAME_SERVICE.map(|(name, text)| (Path::new(PROVIDED).join(name), text.into())));
        let skill_copy = storage.skill_copy.as_ref();
        let mut plan = Self {
            mounts: mounts::for_policy(policy, storage, writable),
            layers: Vec::new(),
            empty_dirs: Vec::new(),
            symlinks: Vec::new(),
            provided,
            private_dirs: None,
            installs: skill_copy.map(|(root, _)| (root.clone(), policy.installs.clone())),
            files: policy.files.clone(),
            programs: policy.programs.clone(),
            ports: ports(&policy.net),
            net: policy.net.clone(),
            listen: policy.listen.clone(),
            services: policy.services.clone(),
            has_open_loopback: policy.has_open_loopback,
            key_sockets: Vec::new(),
            short_links: Vec::new(),
            has_direct_reads: false,
            scratch: Scratch::new(host),
        };
        plan.list_unmounted_entries(policy);
        plan
    }

    /// For a jail with no broker: covers what is protected inside the granted directories.
    pub(crate) fn mask_protected(
        &mut self,
        policy: &Policy,
        masking: Masking,
    ) -> Result<(), JailError> {
        add_mask_mounts(&mut self.mounts, &policy.files, masking).during(Step::ScanForMasks)?;
        self.list_unmounted_entries(policy);
        Ok(())
    }

    /// For a root that is filled in before it is mounted, which a fresh tmpfs cannot be.
    pub(crate) fn replace_tmpfs_with_scratch(&mut self) {
        let is_tmpfs =
            |mount: &&mut Mount| mount.source == Source::Memory && *mount.at != *Path::new(SHM);
        for (index, mount) in self.mounts.iter_mut().filter(is_tmpfs).enumerate() {
            mount.source = Source::Private(self.scratch.path(&format!("memory-{index}")));
        }
    }

    /// For a jail with no mounts: makes the rules for `/tmp` and the like name real directories.
    pub(crate) fn relocate_private_dirs(&mut self, storage: &Storage) {
        let real = |dir: &Option<PathBuf>, name| {
            CanonicalPath::assume(dir.clone().unwrap_or_else(|| self.scratch.path(name)))
        };
        let dirs = PrivateDirs {
            tmp: real(&storage.tmp, "tmp"),
            shm: real(&None, "shm"),
            data: real(&storage.data, "data"),
            provided: real(&None, "provided"),
        };
        for path in self.programs.runnable.iter_mut().filter(|path| self.files.is_private(path)) {
            *path = dirs.real_path(path).unwrap_or_else(|| path.clone());
        }
        self.files.relocate(&dirs);
        self.private_dirs = Some(dirs);
    }

    /// For a jail in which nothing can listen on UDP port 53. The broker can intercept a `connect`.
    pub(crate) fn use_dns_over_tcp(&mut self) {
        let resolv_conf =
            self.provided.iter_mut().filter(|(path, _)| path.ends_with("resolv.conf"));
        resolv_conf.for_each(|(_, text)| text.push_str("options use-vc\n"));
    }

    /// Creates the scratch directory, with all that this plan expects in it.
    pub(crate) fn create_scratch(&self) -> Result<ScratchGuard, JailError> {
        let guard = self.scratch.create().during(Step::CreateScratch)?;
        self.fill_scratch().during(Step::CreateScratch).map(|()| guard)
    }

    fn fill_scratch(&self) -> io::Result<()> {
        for mount in &self.mounts {
            if let Source::Private(dir) = &mount.source
                && self.scratch.contains(dir)
            {
                create_private_dir(dir)?;
            }
        }
        let Some(dirs) = &self.private_dirs else { return Ok(()) };
        dirs.pairs().iter().try_for_each(|(_, real)| create_private_dir(real))?;
        for (path, text) in &self.provided {
            let real = dirs.real_path(path).ok_or(io::ErrorKind::InvalidInput)?;
            real.parent().map_or(Ok(()), create_private_dir)?;
            std::fs::write(real, dirs.rewrite_paths(text))?;
        }
        Ok(())
    }

    /// Lists the symlinks and directories that no mount shows, and that must therefore be created.
    fn list_unmounted_entries(&mut self, policy: &Policy) {
        let is_shown = |path: &Path| {
            let mount = self.mounts.iter().rfind(|mount| path.starts_with(&mount.at));
            mount.is_some_and(|mount| mount.source == Source::Host)
        };
        let is_jails_own = |path: &Path| {
            is_replaced(path) || ["/proc", "/dev"].iter().any(|own| path.starts_with(own))
        };
        let symlinks =
            policy.links.iter().filter(|link| !is_shown(&link.at) && !is_jails_own(&link.at));
        self.symlinks = symlinks.cloned().collect();
        let dirs = [policy.files.home(), policy.files.project()];
        self.empty_dirs = dirs.into_iter().filter(|dir| !is_shown(dir)).cloned().collect();
    }
}

/// The proxy's port, and one for each declared port on the host's loopback.
fn ports(net: &NetPolicy) -> Vec<Port> {
    let both = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
    let mut ports =
        vec![Port { address: (Ipv4Addr::LOCALHOST, PROXY_PORT).into(), forwards_to: None }];
    for (host, port) in net.loopback_ports() {
        let ips = match &host {
            Host::Ip(ip) if !both.contains(ip) => std::slice::from_ref(ip),
            _ => &both,
        };
        for address in ips.iter().map(|ip| SocketAddr::new(*ip, port)) {
            if ports.iter().all(|taken| taken.address != address) {
                ports.push(Port { address, forwards_to: Some(host.to_string()) });
            }
        }
    }
    ports
}

/// Network rules are serialized as they are written in a manifest.
pub(crate) fn net_policy_from_text<'de, D: serde::Deserializer<'de>>(
    source: D,
) -> Result<NetPolicy, D::Error> {
    let written = Vec::<String>::deserialize(source)?;
    let rules = written.iter().map(|rule| rule.parse()).collect::<Result<_, _>>();
    rules.map(NetPolicy::new).map_err(serde::de::Error::custom)
}
