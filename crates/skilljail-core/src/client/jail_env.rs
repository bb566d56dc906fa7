//! The client's environment variables, as they concern a jail.

/// Tells a program that the client started it. Every jail gets it.
pub(crate) const MARKER: &str = "CLAUDECODE";

pub(crate) const API_KEY: &str = "ANTHROPIC_API_KEY";

/// The client's own credentials and sockets, which no jail gets.
pub(crate) const RESERVED: [&str; 4] =
    [API_KEY, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_*"];

/// What the client sets for its own shell, and no project needs.
pub(crate) const AMBIENT: &[&str] =
    &["CLAUDE*", "ANTHROPIC_*", "AI_AGENT", "COREPACK_ENABLE_AUTO_PIN"];
