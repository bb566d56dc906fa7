//! What a skill is allowed.
//!
//! Data goes one way: `SKILL.md + skilljail.yaml -> Manifest -> Policy`. The hooks, the broker
//! and the proxy all ask that one policy. This crate opens no socket and starts no process;
//! the home directory and the environment come in as a [`host_env::HostEnv`].

#![forbid(unsafe_code)]

mod access;
pub mod alert;
pub mod authorize;
pub mod backend;
pub mod ceiling;
pub mod classes;
pub mod client;
mod compat;
pub mod compose;
pub mod credentials;
pub mod denial;
pub mod diagnostics;
pub mod directory;
pub mod dotenv;
pub mod env_vars;
pub mod git;
pub mod host_env;
pub mod input;
pub mod keys;
pub mod load_effects;
pub mod manifest;
pub mod mutex;
pub mod net;
pub mod packages;
pub mod path;
pub mod pins;
pub mod policy;
pub mod profile;
pub mod programs;
mod record;
pub mod references;
pub mod run_later;
mod scope;
pub mod shell;
pub mod skill;
pub mod system;
mod table;
pub mod text;
pub mod toolchain;
pub mod workspace;

pub use manifest::presets;

#[allow(deprecated)]
pub use compat::journal;
pub use compat::policy::folder;
pub use compat::{machine, settings};
