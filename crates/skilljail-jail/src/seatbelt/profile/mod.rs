//! The compiler from a plan to a Seatbelt profile. It runs on any system.

mod files;
mod git;
mod names;
mod places;
mod regexes;
mod text;

use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest, Sha256};
use skilljail_core::policy::Access;
use skilljail_core::policy::system::Service;

pub use text::ProfileError;
use text::{Filter, Profile, any, literal, subpath};

use crate::plan::Plan;

/// Thousands of filters take seconds to compile.
const MAX_PORTS: usize = 256;

pub const TRUSTD: &str = "com.apple.trustd.agent";
pub const FILE_EVENTS: &str = "com.apple.FSEvents";

/// The keychain's services, Apple events and Launch Services are in no row: they act for the user.
fn names_of(service: Service) -> (&'static str, &'static str, &'static [&'static str]) {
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

/// A name for this one jail. Its refusals carry it, and only its processes may look it up.
pub fn tag(plan: &Plan) -> String {
    let own_folder = plan.private_dirs.as_ref().map(|places| places.provided.as_os_str());
    let digest = Sha256::digest(own_folder.unwrap_or_default().as_encoded_bytes());
    format!("skilljail.{}", hex::encode(&digest[..12]))
}

/// `init` is the program that `sandbox-exec` starts.
pub fn compile(plan: &Plan, init: &Path, proxy_port: u16) -> Result<String, ProfileError> {
    let tag = tag(plan);
    let mut profile = Profile::new(&tag)?;
    profile.verbatim(include_str!("baseline.sb"));

    profile.heading(
        "The name by which this jail's processes are found, and the services that presets open.",
    );
    profile.allow("mach-lookup", Filter::Test("global-name", tag.into()));
    for (operations, test, names) in plan.services.iter().copied().map(names_of) {
        profile.allow(operations, any(names.iter().map(|name| Filter::Test(test, name.into()))));
    }
    network(&mut profile, plan, proxy_port)?;
    files::write(&mut profile, &plan.files)?;
    profile.verbatim(include_str!("devices.sb"));

    profile.heading("Programs and libraries.");
    let programs = &plan.programs;
    let runnable =
        any(programs.runnable.iter().chain(&super::environment::own_programs(plan)).map(subpath));
    profile.allow("process-exec file-map-executable", any([runnable, literal(init)]));
    let for_init =
        ["/usr/lib", "/System/Library", "/System/Volumes/Preboot/Cryptexes"].map(subpath);
    profile
        .allow("file-map-executable", any(programs.loadable.iter().map(subpath).chain(for_init)));
    profile.allow("file-read*", literal(init));
    profile.deny("process-exec", any(programs.barred.iter().map(literal)));
    profile.finish()
}

/// Loopback is the host's own, so each port is named. Outbound rules go by the remote address: an
/// unbound socket's local one matches `localhost` whatever it dials.
fn network(profile: &mut Profile, plan: &Plan, proxy_port: u16) -> Result<(), ProfileError> {
    let served: BTreeSet<u16> = plan.listen.iter().cloned().flatten().collect();
    if served.len() > MAX_PORTS {
        return Err(ProfileError::TooManyPorts(MAX_PORTS));
    }
    let declared = plan.net.loopback_ports().into_iter().map(|(_, port)| port);
    let dialled = declared.chain(served.iter().copied()).chain([proxy_port]);
    let at = |side| move |port| Filter::Test(side, format!("localhost:{port}").into());
    profile.heading("The proxy and the declared ports. Names are looked up by the proxy alone.");
    profile.allow("network-outbound", any(dialled.map(at("remote tcp"))));
    profile.allow("network-bind network-inbound", any(served.into_iter().map(at("local tcp"))));

    profile
        .heading("Sockets in the jail's own folders. One in the project may be a host program's.");
    let own = plan.files.rules().iter().filter(|rule| rule.private && rule.access == Access::Write);
    let own = places::Reach::of(own);
    let sockets =
        |side| any(own.0.iter().map(|folder| Filter::Around(side, subpath(folder).into())));
    profile.allow("network-bind network-inbound", sockets("local unix-socket"));
    profile.allow("network-outbound", sockets("remote unix-socket"));
    Ok(())
}
