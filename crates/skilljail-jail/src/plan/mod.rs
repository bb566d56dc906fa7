//! What a jail is made of, as plain data. A plan knows no backend.
//!
//! [`Plan::new`] describes a jail with mounts and a network of its own. A backend that lacks either
//! adapts the plan with the methods beside it.

mod direct_reads;
mod layers;
mod layout;
mod mask_scan;
mod mounts;

pub use layers::{LAYER_SOURCE, Layer};
pub use layout::Plan;
pub(crate) use layout::net_policy_from_text;
#[cfg(target_os = "linux")]
pub(crate) use layout::{DEVICES, FAKE_IP_BASE};
pub(crate) use mask_scan::Masking;
pub(crate) use mounts::WritableMounts;
pub use mounts::{Mount, Source, Storage};
