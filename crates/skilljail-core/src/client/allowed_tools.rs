//! The `allowed-tools` key of a skill's frontmatter, which turns off the client's permission prompts.

use crate::manifest::Frontmatter;
use crate::skill::{Skill, SkillError};
use crate::text::printable;

const KEY: &str = "allowed-tools";

/// The tools that the client runs without asking while `skill` is active, worded for the user.
pub fn unprompted_tools(skill: &Skill) -> Result<Option<String>, SkillError> {
    let text = skill.instructions()?;
    let frontmatter = Frontmatter::of(&text);
    let listed = Some(frontmatter.names(KEY).join(" ")).filter(|tools| !tools.is_empty());
    // The client's YAML parser may find the key in frontmatter that ours rejects.
    let is_unreadable =
        || frontmatter.is_broken() && text.contains(KEY) && frontmatter.may_have(KEY);
    let tools = listed.or_else(|| frontmatter.first_text(KEY)).map(printable);
    Ok(tools.or_else(|| is_unreadable().then(|| "some tools".into())))
}
