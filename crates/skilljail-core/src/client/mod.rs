//! Everything that this crate knows about the client, Claude Code.
//!
//! The rest of the crate asks this module where the client keeps its files, which environment
//! variables it sets, and how it finds skills. Supporting another agent starts here.

mod agents;
mod allowed_tools;
pub(crate) mod atomic_write;
pub(crate) mod attachments;
mod candidate;
mod catalog;
pub mod command_shell;
pub(crate) mod config_entries;
pub(crate) mod config_files;
pub mod expansion;
pub mod hook_entries;
pub mod hook_reply;
pub(crate) mod imports;
pub mod install;
pub mod inventory;
mod invocation;
pub(crate) mod jail_env;
pub mod located_code;
pub mod managed;
pub mod names;
mod nested_skills;
pub mod originals;
mod output_styles;
pub mod paths;
pub mod pinned;
pub mod plugin_code;
mod plugin_command;
pub mod plugin_state;
mod plugins;
pub(crate) mod programs;
pub(crate) mod protected_paths;
pub mod sandbox;
pub mod settings;
pub mod settings_check;
pub mod settings_edit;
pub mod shell_shim;
pub(crate) mod state_file;
mod synced;
pub mod task_output;
pub mod transcript;
pub mod vars;
pub mod wrapper;

pub use allowed_tools::unprompted_tools;
pub use attachments::mentions;
pub use catalog::Catalog;
pub use invocation::Invocation;
pub use plugins::Plugin;
pub use settings::Settings;

/// Whether the client takes `c` for white space. Unlike Rust, JavaScript counts a BOM.
fn is_js_whitespace(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}
