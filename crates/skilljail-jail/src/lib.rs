//! Starts a jail from an [`ApprovedPolicy`](skilljail_core::authorize::ApprovedPolicy).
//!
//! ```text
//! supervisor   on the host: holds the `Jail` and its `Events`
//!   monitor    builds the jail, and on Linux then confines itself and runs the broker
//!     init     confined like the commands that it starts and reaps
//! ```
//!
//! A policy is first turned into a [`plan::Plan`], which is plain data. One backend then applies
//! that. Each backend's `launch` reads top to bottom as its order of confinement; start with
//! `backend/native.rs`.

#![forbid(unsafe_code)]
// The plan and the steps of confinement also describe what only the Linux backends use.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

pub mod apparmor;
mod backend;
mod change_observer;
mod command;
mod compat;
mod early_monitor;
mod error;
mod events;
#[cfg(test)]
mod fixture;
mod forked;
mod inbound;
mod jail;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod message;
pub mod plan;
mod readiness;
mod responder;
mod scratch;
pub mod seatbelt;
mod streams;

pub use backend::config::BackendConfig;
pub use backend::enforcement::{Enforcement, Property};
#[cfg(target_os = "linux")]
pub use backend::{bundle_config, container::MONITOR_PATH, monitor_main};
pub use change_observer::ChangeObserver;
pub use command::{Command, Rlimits};
pub use compat::*;
pub use early_monitor::EarlyMonitor;
pub use error::JailError;
pub use events::{Events, Listeners, Received};
pub use inbound::{Inbound, PublishedPort};
pub use jail::{Jail, LaunchOptions};
pub use message::Event;
pub use plan::{LAYER_SOURCE, Layer, Mount, Source, Storage};
pub use scratch::remove_abandoned;
pub use skilljail_broker::protocol::{
    Attempt, Binding, Change, Notice, Port, Refused, SensitiveRefusal, Staging, Unsupported,
};
pub use skilljail_sys::Channel;
#[cfg(target_os = "linux")]
pub use skilljail_sys::{has_writer, session_of};
