//! What loading a skill does with no tool call, and so out of any jail's reach.

use std::path::Path;

use super::{INSTRUCTIONS, Skill, SkillError};
use crate::machine::Machine;
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::policy::{Access, Files, Kind, Policy};
use crate::text::printable;

impl Skill {
    /// Each such act, in words: its frontmatter `hooks:`, and each `@` attachment that `policy` refuses.
    ///
    /// `policy` is called only if there is an attachment to judge.
    pub fn acts_outside(
        &self,
        machine: &Machine,
        project: &Path,
        cwd: &Path,
        policy: impl FnOnce() -> Option<Policy>,
    ) -> Result<Vec<String>, SkillError> {
        let text = self.instructions()?;
        let mut acts = Vec::new();
        if Frontmatter::of(&text).may_have("hooks") {
            acts.push("run its own hooks, outside the jail".into());
        }
        let mut files = Vec::new();
        for folder in [&*self.found_at, &*self.root] {
            for mention in mentions(&self.as_loaded(&text, folder, project)) {
                // Where a variable that only the client knows would lead cannot be told.
                if mention.contains("${CLAUDE_") || mention.contains("${user_config") {
                    acts.push(printable(format!("attach {mention} to the conversation")));
                }
                // The client drops `x/..` whether or not there is an `x`.
                files.push(CanonicalPath::assume(cwd.join(machine.expand(mention))));
            }
        }
        // The instructions themselves are loaded through a link, wherever it leads.
        let linked = self.instructions_file().read_link().is_ok()
            || (self.is_command() && self.found_at.is_symlink());
        let loaded = CanonicalPath::resolve(&self.instructions_file()).ok().filter(|_| linked);
        if let Some(loaded) =
            loaded.filter(|file| file.extension().is_none_or(|extension| extension != "md"))
        {
            acts.push(format!("load {} as its {INSTRUCTIONS}", machine.show(&loaded)));
        }
        let has_shell = has_inline_shell(&text);
        files.retain(|file| has_shell || file.exists());
        let policy = if files.is_empty() { None } else { policy() };
        let allowed = policy.as_ref().map(|policy| &policy.files);
        for written in &files {
            let file = CanonicalPath::resolve(written).unwrap_or_else(|_| written.clone());
            // Inline shell runs after this check and before the client attaches.
            if has_shell
                && allowed
                    .is_some_and(|files| can_relink(files, written) || can_relink(files, &file))
            {
                acts.push("attach files that its own shell can first point anywhere".into());
            } else if file.exists() && !allowed.is_some_and(|files| can_read(files, &file)) {
                acts.push(printable(format!("attach {} to the conversation", machine.show(&file))));
            }
        }
        acts.sort();
        acts.dedup();
        Ok(acts)
    }

    /// The client fills these in before it looks for an `@`, so a folder's name can bring one.
    fn as_loaded(&self, text: &str, folder: &Path, project: &Path) -> String {
        let plugin = self.plugin.as_ref().unwrap_or(&self.root);
        format!("${{CLAUDE_SKILL_DIR}}\n{text}")
            .replace("${CLAUDE_SKILL_DIR}", &folder.to_string_lossy())
            .replace("${CLAUDE_PLUGIN_ROOT}", &plugin.to_string_lossy())
            .replace("${CLAUDE_PROJECT_DIR}", &project.to_string_lossy())
    }
}

/// The client reads the host's `/tmp`, and not the jail's.
fn can_read(files: &Files, file: &CanonicalPath) -> bool {
    !files.is_private(file) && files.decide(Access::Read, file).is_ok()
}

/// Whether the jail can put a link anywhere on the way to `file`.
fn can_relink(files: &Files, file: &CanonicalPath) -> bool {
    let mut way = file.ancestors().map(CanonicalPath::assume);
    way.any(|step| !files.is_private(&step) && files.decide_write(&step, Kind::Special).is_ok())
}

fn has_inline_shell(text: &str) -> bool {
    // Such as the end of `hello!`, which is not one.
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
            None => rest.split(|c: char| c.is_whitespace() || c == '\u{feff}').next(),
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
