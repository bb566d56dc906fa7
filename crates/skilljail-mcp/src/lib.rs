//! `file-tools`, an MCP server that offers file tools from inside a jail, and its protocol with
//! the supervisor.
//!
//! ```text
//! MCP client <-- stdin, stdout --> file-tools (in the jail) <-- stderr --> skilljail mcp
//! ```
//!
//! The server asks the supervisor before each access, which gives rate limits, audit records and
//! clear refusals. The jail enforces the policy even if the server stops asking.

#![forbid(unsafe_code)]

mod program;
mod project;
mod protocol;
#[cfg(target_os = "linux")]
mod seccomp;
mod server;
mod stdio;
mod tools;
mod walk;

pub use program::{PROGRAM, main, run};
pub use protocol::{Answer, MAX_FILE_BYTES, MAX_QUESTION_BYTES, MAX_TARGETS, Question, Target};
