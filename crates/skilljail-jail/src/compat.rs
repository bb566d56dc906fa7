//! Deprecated names and interfaces of the first release. SkillJail itself uses none of them.

#![allow(deprecated)]

mod changes;
mod plan;

pub use changes::Changed;
pub use plan::{Groundwork, Plan};

use skilljail_core::backend::Backend;

use crate::{BackendConfig, Jail};

#[deprecated(note = "use `BackendConfig`")]
pub type Walls = BackendConfig;

#[cfg(target_os = "linux")]
#[deprecated(note = "use `MONITOR_PATH`")]
pub const KEEPER_NAME: &str = crate::MONITOR_PATH;

#[cfg(target_os = "linux")]
#[deprecated(note = "use `monitor_main`")]
pub fn keep_inside(first: &str) -> std::io::Result<i32> {
    crate::monitor_main(first)
}

#[cfg(target_os = "linux")]
#[deprecated(note = "use `bundle_config`")]
pub fn oci_config(plan: &Plan) -> std::io::Result<serde_json::Value> {
    crate::bundle_config(&plan.current(), plan.walls.backend)
}

impl BackendConfig {
    #[deprecated(note = "use `CONTAINERS`")]
    pub const OUTER: &[Backend] = Self::CONTAINERS;

    #[deprecated(note = "use `full_featured`")]
    pub fn ideal(backend: Backend) -> Self {
        Self::full_featured(backend)
    }
}

impl Jail {
    #[deprecated(note = "use `monitor_pid`")]
    pub fn keeper(&self) -> i32 {
        self.monitor_pid()
    }

    #[deprecated(note = "use `backend`")]
    pub fn walls(&self) -> &BackendConfig {
        self.backend()
    }
}

pub(crate) mod by_backend {
    use skilljail_core::host_env::HostEnv;

    use super::Plan;

    #[deprecated(note = "use `apparmor::profile_for`")]
    pub fn apparmor_compile(plan: &Plan, host: &HostEnv) -> String {
        crate::apparmor::profile_for(&plan.current(), host)
    }

    #[deprecated(note = "use `seatbelt::profile_for`")]
    pub fn seatbelt_compile(plan: &Plan) -> Result<String, crate::JailError> {
        crate::seatbelt::profile_for(&plan.current())
    }
}
