//! Lists and reads a skill's files, and identifies the language of each.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::Path;

use skilljail_core::input;
use skilljail_core::manifest::SIDECAR;
use skilljail_core::skill::{INSTRUCTIONS, Skill, SkillError, UNHASHED};
use skilljail_core::text::printable;

use crate::draft::Skipped;
use crate::language::Language;
use crate::paths::SkillLayout;
use crate::{limits, shebang};

/// Directories of third-party packages, whose many findings would drown out the skill's own.
const PACKAGE_DIRS: [&str; 4] = ["node_modules", "site-packages", ".venv", "venv"];
/// Extensions of scripts that have no grammar here. They are listed as skipped, so that the draft
/// does not look complete.
const UNPARSED_EXTENSIONS: [&str; 9] =
    ["ps1", "bat", "cmd", "rb", "pl", "php", "lua", "swift", "fish"];
/// How much of a file is read to identify its format.
const SNIFFED_BYTES: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Markdown,
    Script(Language),
    Other,
}

pub struct SourceFile {
    pub name: String,
    pub text: String,
    pub format: Format,
    /// False for a Markdown file that nothing refers to, such as a README with installation steps.
    pub in_use: bool,
}

#[derive(Default)]
pub struct SkillFiles {
    /// `SKILL.md` comes first.
    pub files: Vec<SourceFile>,
    pub layout: SkillLayout,
    pub skipped: Vec<Skipped>,
    bytes: usize,
}

impl SkillFiles {
    pub fn of(skill: &Skill) -> Result<Self, SkillError> {
        let mut skill_files = Self::default();
        skill_files.layout.in_plugin = skill.plugin.is_some();
        let file = skill.instructions_file();
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let text = if file.canonicalize().is_ok_and(|real| !real.starts_with(&*skill.root)) {
            skill_files.skip(&name, "it is a link that leads out of the skill");
            String::new()
        } else {
            skill.instructions()?
        };
        skill_files.files.push(SourceFile { name, text, format: Format::Markdown, in_use: true });
        if !skill.is_command() {
            skill_files.walk(&skill.root);
        }
        skill_files.follow_references();
        Ok(skill_files)
    }

    fn walk(&mut self, root: &Path) {
        // Breadth first, so that a limit cuts off the deepest files.
        let mut directories = VecDeque::from([(root.to_path_buf(), 1)]);
        while let Some((directory, depth)) = directories.pop_front() {
            for path in input::list_dir(directory) {
                let name = path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned();
                let last = name.rsplit('/').next().unwrap_or_default();
                if UNHASHED.contains(&last) || name == INSTRUCTIONS || name == SIDECAR {
                    continue;
                }
                if self.layout.names.len() == limits::MAX_ENTRIES {
                    let reason =
                        format!("from here on, past the limit of {} files", limits::MAX_ENTRIES);
                    return self.skip(&name, reason);
                }
                match fs::symlink_metadata(&path) {
                    Err(error) => self.skip(&name, error),
                    Ok(it) if it.is_symlink() => self.skip(&name, "links are not followed"),
                    Ok(it) if !it.is_dir() => {
                        self.read(&path, &name).unwrap_or_else(|error| self.skip(&name, error));
                    }
                    Ok(_) if PACKAGE_DIRS.contains(&last) => self.skip(&name, "installed packages"),
                    Ok(_) if depth == limits::MAX_DIRECTORY_DEPTH => {
                        self.skip(&name, "nested too deeply")
                    }
                    Ok(_) => directories.push_back((path, depth + 1)),
                }
                self.layout.names.insert(name);
            }
        }
    }

    fn read(&mut self, path: &Path, name: &str) -> std::io::Result<()> {
        let start = input::decode(&input::read_prefix(path, SNIFFED_BYTES)?);
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let interpreter = shebang::interpreters(&start).pop();
        let language = interpreter.and_then(Language::named).or(Language::named(&extension));
        let format = match language {
            Some(language) => Format::Script(language),
            None if matches!(&*extension, "md" | "mdx" | "markdown") => Format::Markdown,
            None if start.starts_with("\x7fELF") => {
                return Err(std::io::Error::other("a compiled program"));
            }
            None if start.contains(['\0', '\u{fffd}']) && interpreter.is_none() => return Ok(()),
            None => Format::Other,
        };
        if format == Format::Other
            && (interpreter.is_some() || UNPARSED_EXTENSIONS.contains(&&*extension))
        {
            self.skip(name, "its language is not parsed");
        }
        if self.bytes > limits::MAX_SKILL_BYTES {
            return Err(std::io::Error::other("past the limit on a skill's text"));
        }
        let text = input::decode(&input::read_bytes(path, limits::MAX_FILE_BYTES)?);
        self.bytes += text.len();
        self.files.push(SourceFile { name: name.into(), text, format, in_use: false });
        Ok(())
    }

    /// Marks the files that are in use: every script, and each Markdown file that a file in use
    /// names, itself or by its directory.
    fn follow_references(&mut self) {
        let mut pages: HashMap<String, Vec<usize>> = HashMap::new();
        let mut pending = Vec::new();
        for (index, source) in self.files.iter().enumerate() {
            if source.in_use || source.format != Format::Markdown {
                pending.push(index);
                continue;
            }
            let mut parts = source.name.rsplit('/').map(str::to_lowercase);
            let keys = parts.next().into_iter().chain(parts.map(|directory| directory + "/"));
            keys.for_each(|key| pages.entry(key).or_default().push(index));
        }
        let mut visited = vec![false; self.files.len()];
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut visited[index], true) {
                continue;
            }
            let source = &mut self.files[index];
            source.in_use = true;
            let words = source.text.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c));
            for word in words.filter(|word| word.contains(['.', '/'])) {
                if pages.is_empty() {
                    break;
                }
                let last = word.trim_end_matches('.').split_inclusive('/').next_back();
                pending
                    .extend(pages.remove(&last.unwrap_or("").to_lowercase()).unwrap_or_default());
            }
        }
    }

    fn skip(&mut self, file: &str, reason: impl std::fmt::Display) {
        self.skipped.push(Skipped { file: printable(file), reason: printable(reason) });
    }
}
