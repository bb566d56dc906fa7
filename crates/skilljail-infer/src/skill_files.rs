//! Lists and reads a skill's files, and identifies the language of each.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use skilljail_core::client::names::PLUGIN_MANIFEST;
use skilljail_core::input;
use skilljail_core::manifest::SIDECAR;
use skilljail_core::path::{CanonicalPath, relative};
use skilljail_core::skill::{INSTRUCTIONS, Skill, SkillError, UNHASHED};
use skilljail_core::text::printable;

use crate::draft::Skipped;
use crate::language::Language;
use crate::paths::SkillLayout;
use crate::subject::{DeclaredCommand, Subject};
use crate::{claude_code, limits, named_files, shebang};

/// Directories of third-party packages, whose many findings would drown out the skill's own.
const PACKAGE_DIRS: [&str; 4] = ["node_modules", "site-packages", ".venv", "venv"];
/// Extensions of scripts that have no grammar here. They are listed as skipped, so that the draft
/// does not look complete.
const UNPARSED_EXTENSIONS: [&str; 9] =
    ["ps1", "bat", "cmd", "rb", "pl", "php", "lua", "swift", "fish"];
/// Extensions of files that hold code in a form that is not read.
const OPAQUE_EXTENSIONS: [&str; 12] =
    ["pyc", "wasm", "jar", "class", "node", "exe", "dll", "dylib", "whl", "zip", "tgz", "gz"];
/// How an ELF and a Mach-O program begin.
const PROGRAM_MAGIC: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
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
    /// The commands that it declares for the client to run, each with its line.
    pub commands: Vec<(usize, String)>,
}

impl SourceFile {
    fn new(name: String, text: String, format: Format) -> Self {
        Self { name, text, format, in_use: false, commands: Vec::new() }
    }
}

#[derive(Default)]
pub struct SkillFiles {
    /// `SKILL.md` comes first.
    pub files: Vec<SourceFile>,
    pub layout: SkillLayout,
    pub skipped: Vec<Skipped>,
    /// Whether these are the files of a plugin's own code, and of no skill.
    pub is_plugin: bool,
    bytes: usize,
    /// The directory that the files' names are relative to.
    base: PathBuf,
    /// The paths that a symlink may lead into, to be followed. A draft for a skill follows none.
    linkable: Vec<CanonicalPath>,
    seen: HashSet<PathBuf>,
}

impl SkillFiles {
    pub fn of(skill: &Skill) -> Result<Self, SkillError> {
        let mut skill_files = Self { base: skill.root.to_path_buf(), ..Self::default() };
        skill_files.add_skill(skill)?;
        skill_files.follow_references();
        Ok(skill_files)
    }

    pub fn of_subject(subject: &Subject) -> Result<Self, SkillError> {
        let (skill, linkable) = (subject.skill(), subject.readable().collect());
        let mut skill_files = Self { base: subject.base(), linkable, ..Self::default() };
        if let Some(commands) = &subject.commands {
            skill_files.add_plugin(commands);
            return Ok(skill_files);
        }
        skill_files.add_skill(&skill)?;
        skill_files.files[0].commands = claude_code::frontmatter_hooks(&skill_files.files[0].text);
        subject.shared().filter(|path| path.is_dir()).for_each(|dir| skill_files.walk(dir));
        if let Some(plugin) = &skill.plugin {
            let texts = skill_files.files.iter().map(|source| &source.text);
            let named = texts.flat_map(|text| named_files::below_root(text, plugin)).collect();
            skill_files.add_named(named, plugin);
        }
        skill_files.follow_references();
        Ok(skill_files)
    }

    fn add_skill(&mut self, skill: &Skill) -> Result<(), SkillError> {
        self.layout.in_plugin = skill.plugin.is_some();
        let file = skill.instructions_file();
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let real = file.canonicalize().unwrap_or(file);
        let text = if real.starts_with(&*skill.root) || self.is_linkable(&real) {
            skill.instructions()?
        } else {
            self.skip(&name, "it is a link that leads out of the skill");
            String::new()
        };
        self.seen.insert(real);
        self.files
            .push(SourceFile { in_use: true, ..SourceFile::new(name, text, Format::Markdown) });
        if !skill.is_command() {
            self.walk(&skill.root);
        }
        Ok(())
    }

    /// Adds the files that declare `commands`, and those that the commands name.
    fn add_plugin(&mut self, commands: &[DeclaredCommand]) {
        let root = self.base.clone();
        (self.is_plugin, self.layout.in_plugin) = (true, true);
        for DeclaredCommand { file, line, script } in commands {
            let index = self.files.iter().position(|it| it.name == *file).unwrap_or_else(|| {
                let text = input::read_optional(root.join(file)).unwrap_or_default();
                self.seen.insert(root.join(file));
                self.files.push(SourceFile::new(file.clone(), text, Format::Other));
                self.files.len() - 1
            });
            self.files[index].commands.push((*line, script.clone()));
            self.files[index].in_use = true;
        }
        let named = commands.iter().flat_map(|it| named_files::by_command(&it.script, &root));
        self.add_named(named.collect(), &root);
    }

    /// Adds the rest of a plugin's scripts, which can raise flags and propose no rule.
    pub fn with_unnamed_scripts(mut self) -> Self {
        if self.is_plugin {
            self.walk(&self.base.clone());
        }
        self
    }

    /// Reads these files of `plugin`, and those that they name in turn.
    fn add_named(&mut self, mut pending: VecDeque<PathBuf>, plugin: &Path) {
        while let Some(path) = pending.pop_front() {
            let (name, before) = (self.name_of(&path), self.files.len());
            if self.seen.contains(&path) {
                continue;
            } else if self.is_full(&name) {
                return;
            }
            self.read(&path, &name, true).unwrap_or_else(|error| self.skip(&name, error));
            self.layout.names.insert(name);
            let Some(source) = self.files.get_mut(before) else { continue };
            source.in_use = true;
            pending.extend(named_files::below_root(&source.text, plugin));
            if source.format != Format::Markdown {
                let dir = path.parent().unwrap_or(plugin);
                pending.extend(named_files::by_code(&source.text, dir, plugin));
            }
        }
    }

    fn name_of(&self, path: &Path) -> String {
        relative(&self.base, path).to_string_lossy().into_owned()
    }

    fn is_linkable(&self, real: &Path) -> bool {
        self.linkable.iter().any(|path| real.starts_with(&**path))
    }

    fn is_full(&mut self, next: &str) -> bool {
        let is_full = self.layout.names.len() >= limits::MAX_ENTRIES;
        if is_full {
            self.skip(
                next,
                format!("from here on, past the limit of {} files", limits::MAX_ENTRIES),
            );
        }
        is_full
    }

    fn walk(&mut self, root: &Path) {
        // Breadth first, so that a limit cuts off the deepest files.
        let mut directories = VecDeque::from([(root.to_path_buf(), 1)]);
        while let Some((directory, depth)) = directories.pop_front() {
            if !self.seen.insert(directory.clone()) {
                continue;
            }
            let paths = input::list_dir(&directory);
            if let Some(Err(error)) = paths.is_empty().then(|| fs::read_dir(&directory)) {
                self.skip(&(self.name_of(&directory) + "/"), error);
            }
            for path in paths {
                let name = self.name_of(&path);
                let last = name.rsplit('/').next().unwrap_or_default();
                if UNHASHED.contains(&last) || name == INSTRUCTIONS || name == SIDECAR {
                    continue;
                }
                if self.is_full(&name) {
                    return;
                }
                let real = Some(&path)
                    .filter(|it| it.is_symlink())
                    .and_then(|it| CanonicalPath::resolve(it).ok());
                let real = real.map(|it| it.to_path_buf()).filter(|real| self.is_linkable(real));
                match fs::symlink_metadata(real.as_ref().unwrap_or(&path)) {
                    _ if self.seen.contains(&path) => {}
                    // A symlink to nothing hides nothing.
                    Err(error) if real.is_some() && error.kind() == ErrorKind::NotFound => {}
                    Err(error) => self.skip(&name, error),
                    Ok(it) if it.is_symlink() => self.skip(&name, "links are not followed"),
                    Ok(it) if !it.is_dir() => {
                        let read = self.read(&path, &name, !self.is_plugin);
                        read.unwrap_or_else(|error| self.skip(&name, error));
                    }
                    // A plugin's skills, and a plugin inside it, are each a subject of their own.
                    Ok(_) if self.is_plugin && is_subject(&path) => {}
                    Ok(_) if PACKAGE_DIRS.contains(&last) => self.skip(&name, "installed packages"),
                    Ok(_) if depth == limits::MAX_DIRECTORY_DEPTH => {
                        self.skip(&name, "nested too deeply")
                    }
                    Ok(_) => directories.push_back((real.unwrap_or(path), depth + 1)),
                }
                self.layout.names.insert(name);
            }
        }
    }

    /// Without `any_text`, the file is left out unless it is code.
    fn read(&mut self, path: &Path, name: &str, any_text: bool) -> std::io::Result<()> {
        self.seen.insert(path.into());
        let bytes = input::read_prefix(path, SNIFFED_BYTES)?;
        let start = input::decode(&bytes);
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let interpreter = shebang::interpreters(&start).pop();
        let language = interpreter.and_then(Language::named).or(Language::named(&extension));
        let format = match language {
            Some(language) => Format::Script(language),
            None if matches!(&*extension, "md" | "mdx" | "markdown") => Format::Markdown,
            None if PROGRAM_MAGIC.iter().any(|magic| bytes.starts_with(magic)) => {
                return Err(std::io::Error::other("a compiled program"));
            }
            None if OPAQUE_EXTENSIONS.contains(&&*extension) => {
                return Err(std::io::Error::other("compiled code or an archive"));
            }
            None => Format::Other,
        };
        if format == Format::Other {
            if interpreter.is_some() || UNPARSED_EXTENSIONS.contains(&&*extension) {
                self.skip(name, "its language is not parsed");
            } else if start.contains(['\0', '\u{fffd}']) && extension != "txt" {
                return Ok(());
            }
        }
        if !any_text && !matches!(format, Format::Script(_)) {
            return Ok(());
        }
        if self.bytes > limits::MAX_SKILL_BYTES {
            return Err(std::io::Error::other("past the limit on a skill's text"));
        }
        let text = input::decode(&input::read_bytes(path, limits::MAX_FILE_BYTES)?);
        self.bytes += text.len();
        self.files.push(SourceFile::new(name.into(), text, format));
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

fn is_subject(dir: &Path) -> bool {
    [INSTRUCTIONS, PLUGIN_MANIFEST].iter().any(|name| dir.join(name).symlink_metadata().is_ok())
}
