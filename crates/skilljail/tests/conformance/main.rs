//! One suite for every backend, on this machine and on restricted ones that it simulates.
//!
//! `doctor` reports what a jail enforces and what it lacks. Each property has attacks, all of which
//! first succeed with no jail. None may succeed where it is enforced, and one must where it is not.

#[allow(dead_code)]
#[path = "../it/harness"]
mod harness {
    pub mod http;
    pub mod process;
    pub mod server;
    pub mod stage;
    pub mod world;
}

#[cfg(target_os = "linux")]
mod backend_selection;
#[cfg(target_os = "linux")]
mod broker_confinement;
#[cfg(target_os = "linux")]
mod broker_stalls;
mod containment;
mod platform;
mod self_test;
mod work;

use platform::Platform;

/// Declares the whole suite for each platform.
macro_rules! platforms {
    ($($name:ident: $platform:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn its_enforcement_report_is_true() {
                containment::check($platform);
            }

            #[test]
            fn ordinary_work_succeeds() {
                work::check($platform);
            }

            #[cfg(target_os = "linux")]
            #[test]
            fn no_open_blocks_the_broker() {
                broker_stalls::check($platform);
            }
        }
    )*};
}

#[cfg(target_os = "linux")]
platforms! {
    native: Platform::chosen("native"),
    native_on_landlock_1: Platform::chosen("native").landlock_abi(1),
    bwrap: Platform::named("bwrap"),
    oci: Platform::named("oci"),
    gvisor: Platform::named("gvisor").without_broker(),
    landlock: Platform::named("landlock"),
    landlock_1: Platform::named("landlock").landlock_abi(1),
    landlock_3: Platform::named("landlock").landlock_abi(3),
    ubuntu: Platform::chosen("landlock").under("ubuntu").landlock_abi(4),
    docker: Platform::chosen("landlock").under("docker"),
    wsl: Platform::chosen("native").under("wsl").landlock_abi(3).without_broker(),
    bwrap_on_wsl: Platform::named("bwrap").under("wsl").without_broker(),
    docker_on_wsl: Platform::chosen("landlock").under("docker,wsl").landlock_abi(3).without_broker(),
    docker_on_wsl_with_landlock_1: Platform::chosen("landlock").under("docker,wsl").landlock_abi(1).without_broker(),
}

#[cfg(target_os = "macos")]
platforms! {
    seatbelt: Platform::chosen("seatbelt").without_broker(),
}
