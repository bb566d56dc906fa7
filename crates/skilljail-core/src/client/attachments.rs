//! How the client preprocesses a skill's text as it loads it: it substitutes variables, runs inline
//! shell commands, and then attaches each file that an `@path` mentions.

use std::path::Path;

use super::is_js_whitespace;

/// `text` after variable substitution, preceded by the skill's directory as the client announces it.
///
/// Substitution comes before the search for `@`, so a directory's name can introduce a mention.
pub fn substitute(text: &str, skill_dir: &Path, plugin_root: &Path, project: &Path) -> String {
    format!("${{CLAUDE_SKILL_DIR}}\n{text}")
        .replace("${CLAUDE_SKILL_DIR}", &skill_dir.to_string_lossy())
        .replace("${CLAUDE_PLUGIN_ROOT}", &plugin_root.to_string_lossy())
        .replace("${CLAUDE_PROJECT_DIR}", &project.to_string_lossy())
}

/// Whether `mention` still holds a variable, whose value only the client knows.
pub fn has_unknown_variable(mention: &str) -> bool {
    mention.contains("${CLAUDE_") || mention.contains("${user_config")
}

/// Whether `text` has an inline shell command: `` !`command` ``, or a code fence marked `!`.
pub fn has_inline_shell(text: &str) -> bool {
    // A `!` that ends a word, as in `hello!`, starts no command.
    let ends_word = |at: usize| text[..at].ends_with(|c: char| c.is_ascii_graphic() && c != '-');
    text.contains("```!") || text.match_indices("!`").any(|(at, _)| !ends_word(at))
}

/// Every path that the client could take an `@` in `text` to mean, and some that it would not.
pub fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let starts = text
        .match_indices('@')
        .filter(|(at, _)| !text[..*at].ends_with(|c: char| c.is_ascii_alphanumeric()));
    starts.flat_map(|(at, _)| {
        let rest = &text[at + 1..];
        let rest = &rest[..rest.floor_char_boundary(4096)];
        let whole = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(is_js_whitespace).next(),
        };
        let whole = whole.unwrap_or_default();
        // The client drops a line range such as `#L3-9`, and whatever follows the last word character.
        let trimmed = whole.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let mut spellings = vec![whole, trimmed, whole.split('#').next().unwrap_or_default()];
        spellings.dedup();
        spellings
            .into_iter()
            .filter(|path| path.contains(char::is_alphanumeric) || path.starts_with('~'))
    })
}
