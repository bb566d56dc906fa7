//! What inference knows about Claude Code: the variables, tools and syntax that skills use for it.

use skilljail_core::client::vars;

use crate::paths::{DATA, PLUGIN, SKILL, WORKSPACE};

/// The client's variables that name a directory, with that directory as a manifest writes it.
pub const DIRECTORY_VARIABLES: [(&str, &str); 4] = [
    (vars::PROJECT_DIR, WORKSPACE),
    (vars::PLUGIN_DATA, DATA),
    (vars::PLUGIN_ROOT, PLUGIN),
    ("CLAUDE_SKILL_*", SKILL),
];

/// The client substitutes these in a skill's text, so they are not environment variables.
pub const SUBSTITUTED_VARIABLES: [&str; 2] = ["ARGUMENTS", "CLAUDE_SESSION_ID"];

/// The client's tools that reach the web.
pub const WEB_TOOLS: [&str; 2] = ["WebFetch", "WebSearch"];

/// The client runs a code fence with this tag when it loads the skill.
pub const RUN_ON_LOAD_TAG: &str = "!";

/// Whether inline code that follows the text `before` is !`command`, which the client runs when it
/// loads the skill.
pub fn runs_on_load(before: &str) -> bool {
    before.strip_suffix('!').is_some_and(|rest| !rest.ends_with(|c: char| !c.is_whitespace()))
}

/// The commands of the hooks in a Markdown file's frontmatter, each with its line.
pub fn frontmatter_hooks(text: &str) -> Vec<(usize, String)> {
    let lines: Vec<&str> = match text.strip_prefix("---\n") {
        Some(rest) => rest.lines().take_while(|line| line.trim_end() != "---").collect(),
        None => Vec::new(),
    };
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let command = |(index, line): (usize, &&str)| {
        let value = line[indent(line)..].strip_prefix("command:")?.trim();
        let script = match value.chars().next() {
            Some('"') => {
                serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches('"').into())
            }
            Some('\'') => value.trim_matches('\'').replace("''", "'"),
            Some('|' | '>') | None => {
                let block = lines[index + 1..].iter().take_while(|it| indent(it) > indent(line));
                block.map(|it| format!("\n{it}")).collect()
            }
            Some(_) => value.into(),
        };
        Some((index + 2, script))
    };
    lines.iter().enumerate().filter_map(command).collect()
}

/// Whether `word` holds one of the client's variables, as in `${CLAUDE_SKILL_DIR}/run`.
pub fn has_variable(word: &str) -> bool {
    word.contains("${CLAUDE_")
}

/// Whether `word` has the form `mcp__server__tool`.
pub fn is_mcp_tool(word: &str) -> bool {
    word.strip_prefix("mcp__").is_some_and(|rest| !rest.ends_with('_') && rest.contains("__"))
}
