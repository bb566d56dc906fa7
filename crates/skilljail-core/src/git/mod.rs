//! Keeps a repository that a jail can write from making the host's git run a program, or restore a
//! protected file that the jail made.
//!
//! - [`layout`] allowlists the names under `.git`, and [`submodule`] finds the repositories in there.
//! - [`checked`] validates the content of the few files there that control what git runs, and
//!   `settings_check` that of a config.
//! - [`config`] parses git's config format, and `user_config` finds the user's files.
//! - [`jail_config`] builds the config that a jail gets from those, with `redact` and
//!   [`missing_program`].
//! - [`signing`] says what `git-sign` signs, and with which key.
//! - [`history`] decides which versions of a protected file git may restore. It reads objects and
//!   refs through `repository`, and never runs git.

pub mod checked;
pub mod config;
mod entry;
mod harmless;
pub mod history;
pub mod identity;
pub mod jail_config;
pub mod layout;
pub mod missing_program;
mod redact;
mod repository;
mod settings_check;
pub mod signing;
pub mod submodule;
pub(crate) mod user_config;

pub use entry::Entry;
pub use repository::ReadError;
