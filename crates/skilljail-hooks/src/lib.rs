//! SkillJail's hooks: what an agent's client calls around each prompt and tool call.
//!
//! They decide which skill governs a call, send shell commands to that skill's jail, and apply the
//! same policy to the client's own file and web tools. The crate has two halves:
//!
//! - [`claude_code`] is the adapter. It alone knows Claude Code's JSON, tools and transcript.
//! - `decide` makes every decision, and knows no client.
//!
//! They meet in three modules. `event` is what happened, `decision` is the answer, and `adapter`
//! is what a decision may ask about the client on the way.

#![forbid(unsafe_code)]

mod adapter;
pub mod claude_code;
mod compat;
mod decide;
mod decision;
mod event;

pub use compat::*;
pub use decide::{HookContext, decide};
pub use decision::Decision;
