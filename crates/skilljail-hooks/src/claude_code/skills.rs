//! Claude Code's bundled skills, and the frontmatter keys by which it starts subagents.

use skilljail_core::manifest::Frontmatter;

use super::tools;
use crate::adapter::AgentDefinition;

/// The skills that are compiled into Claude Code, and so have no directory.
#[rustfmt::skip]
pub const BUNDLED: [&str; 24] = [
    "batch", "claude-api", "code-review", "dataviz", "debug", "deep-research", "doctor", "fewer-permission-prompts",
    "init", "insights", "keybindings-help", "loop", "plugin-authoring", "review", "run", "run-skill-generator",
    "schedule", "security-review", "simplify", "statusline", "team-onboarding", "update-config", "verify",
    "workflow-authoring",
];

/// `context: fork` runs a skill in a subagent.
pub fn may_run_in_subagent(instructions: &str) -> bool {
    Frontmatter::of(instructions).may_have("context")
}

pub fn agent_definition(text: &str) -> AgentDefinition {
    let frontmatter = Frontmatter::of(text);
    AgentDefinition {
        preloads: frontmatter.names("skills"),
        isolation: frontmatter.first_text("isolation").as_deref().map(tools::isolation),
    }
}
