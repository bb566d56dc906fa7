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
mod broker_confinement;
#[cfg(target_os = "linux")]
mod choosing;
mod containment;
#[cfg(target_os = "linux")]
mod hold_ups;
mod site;
mod work;

use site::Site;

/// Declares the whole suite for each site.
macro_rules! sites {
    ($($name:ident: $site:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn its_report_is_true() {
                containment::check($site);
            }

            #[test]
            fn ordinary_work_succeeds() {
                work::check($site);
            }

            #[cfg(target_os = "linux")]
            #[test]
            fn nothing_holds_up_the_broker() {
                hold_ups::check($site);
            }
        }
    )*};
}

#[cfg(target_os = "linux")]
sites! {
    native: Site::chosen("native"),
    native_on_landlock_1: Site::chosen("native").landlock_abi(1),
    bwrap: Site::named("bwrap"),
    oci: Site::named("oci"),
    gvisor: Site::named("gvisor").without_broker(),
    landlock: Site::named("landlock"),
    landlock_1: Site::named("landlock").landlock_abi(1),
    landlock_3: Site::named("landlock").landlock_abi(3),
    ubuntu: Site::chosen("landlock").under("ubuntu").landlock_abi(4),
    docker: Site::chosen("landlock").under("docker"),
    wsl: Site::chosen("native").under("wsl").landlock_abi(3).without_broker(),
    bwrap_on_wsl: Site::named("bwrap").under("wsl").without_broker(),
    docker_on_wsl: Site::chosen("landlock").under("docker,wsl").landlock_abi(3).without_broker(),
    docker_on_wsl_with_landlock_1: Site::chosen("landlock").under("docker,wsl").landlock_abi(1).without_broker(),
}

#[cfg(target_os = "macos")]
sites! {
    seatbelt: Site::chosen("seatbelt").without_broker(),
}
