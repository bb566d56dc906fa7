//! Compiles a plan to a Seatbelt profile. The compiler runs on any system.
//!
//! `sbpl` writes the profile language, and `regexes`, `alternation` and `paths` build its filters.
//! `files` has the file rules, with `class_names` for sensitive names and `git` for git directories.

mod alternation;
mod class_names;
mod files;
mod git;
mod paths;
mod regexes;
mod sbpl;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use sha2::{Digest, Sha256};
use skilljail_core::policy::Access;
use skilljail_core::policy::system::Service;

pub use sbpl::{CompiledProfile, ProfileError};
use sbpl::{Filter, Profile, any, literal, subpath};

use super::{key_sockets, wrappers};
use crate::plan::Plan;

/// Each port needs a filter, and `sandbox-exec` takes seconds to compile thousands of them.
const MAX_PORTS: usize = 256;

pub const TRUSTD: &str = "com.apple.trustd.agent";
pub const FILE_EVENTS: &str = "com.apple.FSEvents";

/// The operations, the predicate and the Mach service names that open `service`. The keychain,
/// Apple events and Launch Services are never opened, since they act with the user's rights.
fn mach_services(service: Service) -> (&'static str, &'static str, &'static [&'static str]) {
    let look_up = |names| ("mach-lookup", "global-name", names);
    match service {
        Service::Certificates => look_up(&[TRUSTD][..]),
        Service::NetworkSettings => look_up(&[
            "com.apple.SystemConfiguration.configd",
            "com.apple.SystemConfiguration.DNSConfiguration",
        ]),
        Service::FileEvents => look_up(&[FILE_EVENTS]),
        Service::Fonts => look_up(&["com.apple.fonts", "com.apple.FontObjectsServer"]),
        Service::Browser => (
            "mach-lookup mach-register",
            "global-name-prefix",
            &[
                "org.chromium.Chromium.MachPortRendezvousServer.",
                "com.google.Chrome.MachPortRendezvousServer.",
                "com.google.chrome.for.testing.MachPortRendezvousServer.",
            ],
        ),
    }
}

/// A unique name for this jail. It marks the jail's violations in the unified log. It is also a
/// Mach service name that only this jail may look up, which identifies the jail's processes.
pub fn tag(plan: &Plan) -> String {
    let private_dir = plan.private_dirs.as_ref().map(|dirs| dirs.provided.as_os_str());
    let digest = Sha256::digest(private_dir.unwrap_or_default().as_encoded_bytes());
    format!("skilljail.{}", hex::encode(&digest[..12]))
}

/// `init` is the program that `sandbox-exec` starts.
pub fn compile(plan: &Plan, init: &Path, proxy_port: u16) -> Result<CompiledProfile, ProfileError> {
    let tag = tag(plan);
    let mut profile = Profile::new(&tag)?;
    profile.verbatim(include_str!("baseline.sb"));

    profile.heading(
        "The Mach name that identifies this jail's processes, and the services that presets open.",
    );
    profile.allow("mach-lookup", Filter::Predicate("global-name", tag.into()));
    for (operations, predicate, names) in plan.services.iter().copied().map(mach_services) {
        profile.allow(
            operations,
            any(names.iter().map(|name| Filter::Predicate(predicate, name.into()))),
        );
    }
    network(&mut profile, plan, proxy_port)?;
    files::write(&mut profile, &plan.files)?;
    profile.verbatim(include_str!("devices.sb"));

    profile.heading("Programs and libraries.");
    let programs = &plan.programs;
    let runnable = any(programs.runnable.iter().chain(&wrappers::directory(plan)).map(subpath));
    profile.allow("process-exec file-map-executable", any([runnable, literal(init)]));
    let for_init =
        ["/usr/lib", "/System/Library", "/System/Volumes/Preboot/Cryptexes"].map(subpath);
    profile
        .allow("file-map-executable", any(programs.loadable.iter().map(subpath).chain(for_init)));
    profile.allow("file-read*", literal(init));
    profile.deny("process-exec", any(programs.barred.iter().map(literal)));
    profile.finish()
}

/// The jail shares the host's loopback, so each allowed port is listed. Outbound rules test the
/// remote address, because the local address of an unbound socket matches `localhost` wherever it
/// connects. To Seatbelt, `localhost` is every address that the machine has.
fn network(profile: &mut Profile, plan: &Plan, proxy_port: u16) -> Result<(), ProfileError> {
    let at = |side, port: &dyn Display| Filter::Predicate(side, format!("localhost:{port}").into());
    let mut listening: BTreeSet<u16> = plan.listen.iter().cloned().flatten().collect();
    if plan.has_open_loopback {
        profile.heading("Every port of this machine, since Seatbelt cannot name a range of them.");
        profile.allow("network-outbound", at("remote tcp", &'*'));
        profile.allow("network-bind network-inbound", at("local tcp", &'*'));
        listening.clear();
    }
    if listening.len() > MAX_PORTS {
        return Err(ProfileError::TooManyPorts(MAX_PORTS));
    }
    let declared = plan.net.loopback_ports().into_iter().map(|(_, port)| port);
    let outbound = declared.chain(listening.iter().copied()).chain([proxy_port]);
    profile.heading("The proxy and the declared ports. Only the proxy makes DNS lookups.");
    profile.allow("network-outbound", any(outbound.map(|port| at("remote tcp", &port))));
    profile.allow(
        "network-bind network-inbound",
        any(listening.iter().map(|port| at("local tcp", port))),
    );

    profile
        .heading("Unix sockets, only in the jail's private directories: one in the project may be a host program's.");
    let private =
        plan.files.rules().iter().filter(|rule| rule.private && rule.access == Access::Write);
    let private = paths::GrantRoots::of(private);
    let sockets = |side| {
        any(private.0.iter().map(|directory| Filter::Nested(side, subpath(directory).into())))
    };
    profile.allow("network-bind network-inbound", sockets("local unix-socket"));
    profile.allow("network-outbound", sockets("remote unix-socket"));
    profile.heading("The sockets through which the supervisor uses the user's keys.");
    let keys = key_sockets::directory(plan).map(subpath);
    profile.allow(
        "network-outbound",
        any(keys.map(|it| Filter::Nested("remote unix-socket", it.into()))),
    );
    Ok(())
}
