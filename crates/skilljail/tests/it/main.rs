//! Black-box tests: the built binaries, a scratch home and the real Claude Code client.
//!
//! | Variable | Replaces |
//! |---|---|
//! | `SKILLJAIL_TEST_BACKEND` | the backend that is otherwise chosen |
//! | `SKILLJAIL_TEST_CLIENT` | the client that is otherwise installed from npm on first use |
//! | `SKILLJAIL_TEST_OLDEST_CLIENT` | the same for the oldest supported client |
//! | `SKILLJAIL_TEST_PROGRAMS` | the directory of the programs under test, which is otherwise `target/debug` |
//! | `SKILLJAIL_TEST_RELEASED` | the directory in which `scripts/build-released` leaves its programs |
//! | `SKILLJAIL_TEST_REPO` | the checkout that this binary was compiled in |
#![cfg(target_os = "linux")]

mod audit;
mod cli;
mod client_tools;
mod control;
mod diagnostics;
mod drafter;
mod edge;
mod examples;
mod govern;
mod harness;
mod install;
mod jail;
mod keys;
mod limits;
mod manual;
mod mcp;
mod moved_approvals;
mod parity;
mod plugin;
mod presets;
mod project;
mod scan;
mod secrets;
mod session;
mod setup;
mod shell;
mod unaudited;
mod undo;
mod upgrade;
