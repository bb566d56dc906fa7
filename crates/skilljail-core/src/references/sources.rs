//! Finds the files that refer to others: the user's own, and the project's at any depth.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::collector::{By, Collector};
use super::commands::Site;
use super::imports::INSTRUCTION_FILES;
use super::{Relation, Target};
use crate::classes::REGISTRY;
use crate::client::Catalog;
use crate::client::names::MANAGED_DIR;
use crate::input::{consult, entries};
use crate::manifest::Frontmatter;
use crate::path::{CanonicalPath, Spelling};
use crate::skill::{INSTRUCTIONS, sha256};
use crate::{packages, record};

/// The walk goes breadth first, and ends here. What an earlier one found is remembered, so a jail
/// cannot hide a file by making others.
const MAX_ENTRIES: usize = 300_000;
/// How deep a rule, a command or an agent lies in its folder.
const MAX_DEPTH: usize = 8;

const CONFIGS: [&str; 3] = [".claude/settings.json", ".claude/settings.local.json", ".mcp.json"];

enum Source {
    Instructions,
    /// Settings or servers.
    Config,
    /// A skill, command or agent, whose frontmatter may have hooks.
    Definition,
}

/// What the file is to the client, and the project that it belongs to.
fn classify(path: &Path) -> Option<(Source, PathBuf)> {
    let spelling = Spelling::new(path);
    let named = |names: &[&str]| {
        let name = names.iter().rfind(|name| spelling.ends_with(name))?;
        Some(spelling.before(spelling.count() - name.split('/').count()))
    };
    let below = |folders: &[&str]| {
        let is_in = |index: &usize| folders.iter().any(|folder| spelling.has_at(*index, folder));
        let index = spelling.ends_with("*.md").then(|| (0..spelling.count()).rfind(is_in))?;
        index.map(|index| spelling.before(index))
    };
    let instructions = named(&INSTRUCTION_FILES).or_else(|| below(&[".claude/rules"]));
    (instructions.map(|project| (Source::Instructions, project)))
        .or_else(|| Some((Source::Config, named(&CONFIGS)?)))
        .or_else(|| {
            Some((
                Source::Definition,
                below(&[".claude/agents", ".claude/commands", ".claude/skills"])?,
            ))
        })
}

/// Whether a file at `path` could refer to others, going by its name.
pub fn is_source(path: &Path) -> bool {
    classify(path).is_some()
}

/// The Markdown files in `folder`, through symlinks too.
fn pages_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let inside = |path: PathBuf| match path.extension() {
        Some(extension) if extension == "md" && !path.is_dir() => vec![path],
        _ if depth > 0 => pages_in(&path, depth - 1),
        _ => Vec::new(),
    };
    entries(folder).into_iter().flat_map(inside).collect()
}

/// The rules and definitions in one of the client's `.claude` folders.
fn sources_in_config(folder: &Path) -> [Vec<PathBuf>; 2] {
    let skills = entries(folder.join("skills")).into_iter().map(|skill| skill.join(INSTRUCTIONS));
    let others = ["agents", "commands"].map(|kind| pages_in(&folder.join(kind), MAX_DEPTH));
    [pages_in(&folder.join("rules"), MAX_DEPTH), skills.chain(others.concat()).collect()]
}

impl Collector<'_> {
    pub(super) fn add_users_sources(&mut self) {
        let context = self.context;
        let (host, workspace) = (&context.machine, &context.workspace);
        let managed = Path::new(MANAGED_DIR);
        for folder in [&**host.client_dir(), &managed.join(".claude")] {
            let [rules, definitions] = sources_in_config(folder);
            for file in rules.iter().chain([&folder.join("CLAUDE.md")]) {
                self.add_source(file, Source::Instructions, workspace);
            }
            definitions
                .iter()
                .for_each(|file| self.add_source(file, Source::Definition, workspace));
        }
        self.add_source(&managed.join("CLAUDE.md"), Source::Instructions, workspace);
        let managed_configs =
            ["managed-settings.json", "managed-mcp.json"].map(|it| managed.join(it));
        let configs =
            managed_configs.into_iter().chain(entries(managed.join("managed-settings.d")));
        for file in configs.chain([host.client_dir().join("settings.json")]) {
            self.add_source(&file, Source::Config, workspace);
        }
        for file in [host.home.join(".claude.json"), host.client_dir().join(".claude.json")] {
            self.add_users_servers(&file);
        }

        let flags = Site::of(Path::new("Claude Code's command line"), workspace);
        for config in &context.invocation.configs {
            match serde_json::from_str(config) {
                Ok(json) => self.add_config(&json, &flags),
                Err(_) => {
                    let file = workspace[0].join(config);
                    self.add(&file, Target::File, flags.by);
                    self.add_source(&file, Source::Config, workspace);
                }
            }
        }
        context.invocation.prompts.iter().for_each(|file| self.add(file, Target::File, flags.by));
        let environment = Site::of(Path::new("the environment"), workspace);
        host.env.iter().for_each(|(name, value)| self.add_variable(name, value, &environment));

        let catalog = Catalog::new(host, &workspace[0]);
        let catalog = catalog.with_plugin_folders(&context.invocation.plugin_folders);
        let others = catalog.plugins().iter().filter(|it| Some(&*it.root) != host.plugin());
        others.for_each(|plugin| self.add_plugin(plugin));
        self.add_git_config();
    }

    pub(super) fn add_projects_sources(&mut self) {
        let context = self.context;
        let mut roots = [&context.workspace[..], &context.writable].concat();
        roots.sort();
        roots.dedup_by(|inner, outer| inner.is_within(outer));
        // The client reads instructions and servers in every folder above a project.
        let above = roots.iter().flat_map(|root| root.ancestors());
        let mut folders: BTreeSet<PathBuf> = above.map(Into::into).collect();
        let mut links = BTreeSet::new();
        for root in roots.iter().filter(|root| root.is_dir() && !root.ends_with(".git")) {
            let memory = context.machine.state.join("cache/sources");
            let memory = memory.join(&sha256(root.as_os_str().as_encoded_bytes())[..24]);
            let known: Found = record::load(&memory).ok().flatten().unwrap_or_default();
            let mut found = Found::below(root, &context.machine.state);
            let is_left =
                |path: &&PathBuf| !matches!(path.try_exists(), Ok(false)) || path.is_symlink();
            found.marks.extend(known.marks.iter().filter(is_left).cloned());
            if found != known {
                // Without it, only a project past the walk's limit is worse off.
                let _ = record::save(&memory, &found);
            }
            for mark in found.marks {
                folders.extend(mark.parent().map(Into::into));
                links.extend(mark.is_symlink().then_some(mark));
            }
        }

        links.iter().for_each(|link| self.add_link(link));
        // The client's own folder has been read already, as the user's.
        let is_projects = |path: &PathBuf| {
            !path.starts_with(context.machine.client_dir())
                || context.workspace[0].is_within(context.machine.client_dir())
        };
        for folder in &folders {
            let named = INSTRUCTION_FILES.iter().chain(&CONFIGS).map(|name| folder.join(name));
            let config = Some(folder.join(".claude")).filter(is_projects);
            let inside = config.iter().flat_map(|config| sources_in_config(config).concat());
            for file in named.filter(is_projects).chain(inside) {
                consult(&file).inspect(|text| self.add_source_text(&file, text));
            }
        }
    }

    /// What a symlink with a protected name leads to is what a tool will read under that name.
    fn add_link(&mut self, link: &Path) {
        let spelling = Spelling::new(link);
        let classes = REGISTRY.iter().filter(|members| members.class.is_persistence());
        for members in classes {
            let by = By { class: members.class, source: link, relation: Relation::LinksTo };
            if members.is_named_in(&spelling, 0) {
                self.add(link, Target::Tree, by);
            }
        }
    }

    /// For a file of the project's, whose name says what it is.
    pub(super) fn add_source_text(&mut self, file: &Path, text: &str) {
        if let Some((source, project)) = classify(file) {
            // One that lies above the workspace speaks for the workspace too.
            let below = self.context.workspace.iter().filter(|root| root.starts_with(&project));
            let mut projects = vec![CanonicalPath::assume(&project)];
            projects.extend(below.cloned());
            projects.dedup();
            self.add_text(file, text, source, &projects);
        }
    }

    fn add_source(&mut self, file: &Path, source: Source, projects: &[CanonicalPath]) {
        if let Some(text) = consult(file) {
            if file.is_symlink() {
                self.add(file, Target::File, By::agent(file, Relation::LinksTo));
            }
            self.add_text(file, &text, source, projects);
        }
    }

    fn add_text(&mut self, file: &Path, text: &str, source: Source, projects: &[CanonicalPath]) {
        let site = Site::of(file, projects);
        match source {
            Source::Instructions => self.add_imports_of(file, text),
            Source::Config => {
                self.add_config(&serde_json::from_str(text).unwrap_or_default(), &site);
            }
            Source::Definition if text.contains("command") => {
                let frontmatter = Frontmatter::of(text);
                let keys = ["hooks", "mcpServers"].map(|key| (key.into(), frontmatter.json(key)));
                self.add_config(&serde_json::Map::from_iter(keys).into(), &site);
            }
            Source::Definition => {}
        }
    }
}

/// What a walk found.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Found {
    /// Instruction files, `.mcp.json`, `.claude`, and symlinks with a protected name.
    marks: BTreeSet<PathBuf>,
}

impl Found {
    fn below(root: &CanonicalPath, state: &Path) -> Self {
        let (mut pending, mut found) = (VecDeque::from([root.to_path_buf()]), Self::default());
        let (from, mut count) = (root.iter().count() - 1, 0);
        while let Some(folder) = pending.pop_front().filter(|_| count < MAX_ENTRIES) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                count += 1;
                let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
                let mut marks = INSTRUCTION_FILES.iter().chain(&[".mcp.json", ".claude"]);
                let is_mark = marks.any(|mark| name.eq_ignore_ascii_case(mark));
                if kind.is_file() && !is_mark {
                    continue;
                }
                let path = entry.path();
                let is_protected = || {
                    let spelling = Spelling::new(&path);
                    REGISTRY
                        .iter()
                        .any(|it| it.class.is_persistence() && it.is_named_in(&spelling, from))
                };
                let is_package = || {
                    crate::classes::PACKAGE_FOLDERS.iter().any(|it| name == *it)
                        && packages::package_dir_index(&Spelling::new(&path), from).is_some()
                };
                if path.to_str().is_some() && (is_mark || (kind.is_symlink() && is_protected())) {
                    found.marks.insert(path.clone());
                }
                if kind.is_dir() && name != ".git" && path != state && !is_package() {
                    pending.push_back(path);
                }
            }
        }
        found
    }
}
