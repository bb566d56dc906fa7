//! The adapter for Claude Code: all that the hooks know of its JSON, tools, shell and transcript.
//!
//! A hook call goes through `program`, which reads the `payload`, translates it with `events` and
//! `tools`, has it decided, and writes the `reply`. `client` answers the decisions' questions.

mod client;
mod dialogs;
mod directories;
mod events;
mod paths;
mod payload;
mod process;
mod program;
mod question;
mod reply;
mod settings;
mod shell;
mod skills;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;

pub use payload::Payload;
pub use program::main;
pub(crate) use program::run;
