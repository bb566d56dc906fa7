//! What a skill is allowed.
//!
//! Data goes one way: `SKILL.md + skilljail.yaml -> Manifest -> Policy`. The hooks, the broker
//! and the proxy all ask that one policy. This crate reads files, but starts no process and
//! opens no socket; the home directory and the environment come in as a [`machine::Machine`].

#![forbid(unsafe_code)]

pub mod backend;
pub mod classes;
pub mod compose;
pub mod denial;
pub mod folder;
pub mod git;
pub mod input;
pub mod journal;
pub mod machine;
pub mod manifest;
pub mod mutex;
pub mod net;
pub mod path;
pub mod policy;
pub mod presets;
pub mod programs;
pub mod settings;
pub mod shell;
pub mod skill;
pub mod text;
pub mod workspace;
