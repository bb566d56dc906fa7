//! A manifest as its author wrote it: checked for form, and not yet resolved on any host.
//!
//! Text becomes a tree in `yaml.rs`, and the tree becomes a [`Manifest`] in `schema.rs`, which has
//! `validate.rs` check each rule. `describe.rs` only puts rules into words.

mod describe;
mod error;
mod frontmatter;
mod grant;
#[cfg(test)]
mod json_schema;
mod limits;
mod model;
pub mod presets;
mod rule_path;
mod schema;
mod validate;
mod yaml;

pub use describe::describe_secret;
pub use error::ManifestError;
pub use frontmatter::Frontmatter;
pub use grant::{Grant, GrantKind};
pub use limits::{Limit, Limits, UNLIMITED, parse_duration};
pub use model::{Allow, Declaration, Entry, EnvRules, Exec, Fs, Manifest, Net, SecretRule};
pub use rule_path::{Anchor, RulePath};
pub use schema::{MAX_MANIFEST_BYTES, SIDECAR};
pub use validate::{is_program_path, port_range, split_secret};

#[allow(deprecated)]
pub use crate::compat::policy::secret_in_words;
