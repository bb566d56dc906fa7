//! Lists every skill, agent and plugin that is installed, or that some directories hold.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::candidate::{Candidate, agents_of, all_of, is_markdown, markdown_in, styles_of};
use super::names::{MARKETPLACE_MANIFEST, PLUGIN_MANIFEST};
use super::plugin_code::{HOOKS_FILE, LSP_FILE, MCP_FILE};
use super::{Catalog, Plugin};
use crate::input::{list_dir, read_optional_json};
use crate::path::CanonicalPath;
use crate::skill::{INSTRUCTIONS, Skill, is_left_out_of_searches};
use crate::text::listed;

const MAX_DIRS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    Skill,
    Command,
    Agent,
    Style,
}

#[derive(Default)]
pub struct Inventory {
    pub skills: Vec<(TextKind, Skill)>,
    pub plugins: Vec<Plugin>,
    /// The places that may hold more, each with why it was not searched.
    pub unsearched: Vec<(PathBuf, String)>,
}

/// Whether the client could load `dir` as a plugin.
pub fn is_plugin_dir(dir: &Path) -> bool {
    let has = |name: &str| dir.join(name).exists();
    has(PLUGIN_MANIFEST)
        || ([HOOKS_FILE, MCP_FILE, LSP_FILE].into_iter().any(has) && !has(INSTRUCTIONS))
}

impl Catalog<'_> {
    /// What is installed, less SkillJail itself. Unlike [`Self::all`], it has the agents outside
    /// plugins, and the skills in the project's subdirectories.
    pub fn inventory(&self) -> Inventory {
        let is_ours = |plugin: &&Plugin| Some(&*plugin.root) == self.host.plugin();
        let plugins: Vec<_> = self.plugins().iter().filter(|it| !is_ours(it)).cloned().collect();
        let agents = self.config_dirs.iter().flat_map(|dir| markdown_in(&dir.join("agents"), None));
        let agents: Vec<_> = agents.filter_map(|agent| agent.resolve()).collect();
        let mut skills = self.all();
        skills.retain(|skill| !skill.is_skilljails_own(self.host));
        skills.extend(self.in_subdirectories().filter_map(|skill| skill.resolve()));
        let mut skills = with_kinds(skills, agents, &plugins);
        let mut seen = HashSet::new();
        skills.retain(|(_, skill)| seen.insert(skill.id.clone()));
        Inventory { skills, plugins, unsearched: Vec::new() }
    }

    /// What is at or below `paths`. Whatever of it is installed has its installed name and ID.
    pub fn inventory_of(&self, paths: &[CanonicalPath]) -> Inventory {
        let mut search = Search::default();
        paths.iter().for_each(|path| search.walk(path, paths));
        let Search { skills: loose, agents, mut plugins, unsearched, .. } = search;
        for plugin in &mut plugins {
            let is_same = |it: &&Plugin| it.root == plugin.root && it.name == plugin.name;
            self.plugins().iter().find(is_same).inspect(|it| plugin.clone_from(it));
        }
        let installed: HashMap<_, _> =
            self.all().into_iter().rev().map(|skill| (skill.root.to_path_buf(), skill)).collect();
        let shipped = plugins.iter().flat_map(all_of).filter_map(|skill| skill.resolve());
        let skills = shipped.chain(loose).map(|it| installed.get(&*it.root).cloned().unwrap_or(it));
        let mut skills = with_kinds(skills.collect(), agents, &plugins);
        let mut seen = HashSet::new();
        skills.retain(|(_, skill)| seen.insert(skill.root.to_path_buf()));
        let files: HashSet<_> = skills.iter().map(|(_, it)| it.instructions_file()).collect();
        skills.retain(|(_, skill)| !is_alias(skill, &files));
        Inventory { skills, plugins, unsearched }
    }
}

/// Whether the skill is nothing but a symlink to one of the instruction `files`.
fn is_alias(skill: &Skill, files: &HashSet<PathBuf>) -> bool {
    let file = skill.instructions_file();
    file.is_symlink()
        && list_dir(&*skill.root).len() == 1
        && file.canonicalize().is_ok_and(|target| files.contains(&target))
}

fn with_kinds(
    skills: Vec<Skill>,
    agents: Vec<Skill>,
    plugins: &[Plugin],
) -> Vec<(TextKind, Skill)> {
    let roots = |of: fn(&Plugin) -> Vec<Candidate<'_>>| -> HashSet<PathBuf> {
        plugins
            .iter()
            .flat_map(of)
            .filter_map(|it| Some(it.resolve()?.root.to_path_buf()))
            .collect()
    };
    let (shipped_agents, styles) = (roots(agents_of), roots(styles_of));
    let kind = |skill: &Skill| match &*skill.root {
        root if shipped_agents.contains(root) => TextKind::Agent,
        root if styles.contains(root) => TextKind::Style,
        _ if skill.is_command() => TextKind::Command,
        _ => TextKind::Skill,
    };
    let skills = skills.into_iter().map(|skill| (kind(&skill), skill));
    skills.chain(agents.into_iter().map(|agent| (TextKind::Agent, agent))).collect()
}

#[derive(Default)]
struct Search {
    /// The skills and commands that were found by themselves, and not through a plugin.
    skills: Vec<Skill>,
    agents: Vec<Skill>,
    plugins: Vec<Plugin>,
    unsearched: Vec<(PathBuf, String)>,
    visited: HashSet<PathBuf>,
}

impl Search {
    fn walk(&mut self, start: &Path, searched: &[CanonicalPath]) {
        let start = start.parent().filter(|_| start.ends_with(INSTRUCTIONS)).unwrap_or(start);
        if is_markdown(start) {
            return self
                .skills
                .extend(markdown_in(start, None).iter().filter_map(Candidate::resolve));
        }
        // Each directory is paired with whether it is inside a skill, which then covers its files.
        let mut pending = vec![(start.to_path_buf(), false)];
        while let Some((dir, in_skill)) = pending.pop() {
            if self.visited.len() == MAX_DIRS {
                return self
                    .unsearched
                    .push((dir, format!("past the limit of {MAX_DIRS} folders")));
            } else if !self.visited.insert(dir.clone()) {
                continue;
            } else if let Err(error) = fs::read_dir(&dir) {
                self.unsearched.push((dir, error.to_string()));
                continue;
            }
            let in_skill = self.visit(&dir, in_skill, searched);
            for path in list_dir(&dir).into_iter().rev().filter(|path| path.is_dir()) {
                let real =
                    Some(&path).filter(|it| it.is_symlink()).map(|it| CanonicalPath::resolve(it));
                match real {
                    _ if is_left_out_of_searches(&path) => {}
                    None => pending.push((path, in_skill)),
                    Some(Ok(real)) if in_skill || real.is_within_any(searched) => {}
                    Some(Ok(real)) if real.join(INSTRUCTIONS).exists() || is_plugin_dir(&real) => {
                        pending.push((real.to_path_buf(), false));
                    }
                    Some(_) => {
                        self.unsearched.push((path, "it is a link that leads elsewhere".into()))
                    }
                }
            }
        }
    }

    /// Returns whether `dir` is a skill's, or is inside one.
    fn visit(&mut self, dir: &Path, in_skill: bool, searched: &[CanonicalPath]) -> bool {
        if dir.join(MARKETPLACE_MANIFEST).exists() {
            self.add_marketplace(dir);
        }
        if is_plugin_dir(dir) && self.plugins.iter().all(|known| *known.root != *dir) {
            self.plugins.extend(Plugin::in_dir(dir));
        }
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        let file = dir.join(INSTRUCTIONS);
        // A symlink to a missing file outside the search may find one on another machine.
        let leads_out =
            || !CanonicalPath::resolve(&file).is_ok_and(|it| it.is_within_any(searched));
        let is_skill = file.exists() || (file.is_symlink() && leads_out());
        let files = || markdown_in(dir, None).into_iter().filter_map(|it| it.resolve());
        match &*name {
            _ if is_skill => self.skills.extend(Candidate::new(&name, dir, None).resolve()),
            _ if in_skill => {}
            "commands" => self.skills.extend(files()),
            "agents" => self.agents.extend(files()),
            _ => {}
        }
        is_skill || in_skill
    }

    /// An entry of a marketplace can declare hooks and servers that its plugin's own files do not.
    fn add_marketplace(&mut self, dir: &Path) {
        let file = dir.join(MARKETPLACE_MANIFEST);
        let listing = read_optional_json(&file);
        let Some(entries) = listing["plugins"].as_array() else {
            return self.unsearched.push((file, "it is not JSON with a list of plugins".into()));
        };
        let mut elsewhere = Vec::new();
        for entry in entries {
            let name = entry["name"].as_str().unwrap_or_default();
            let source = entry["source"].as_str().map(|source| dir.join(source));
            match source.and_then(|source| Plugin::with_default_name(&source, name)) {
                Some(plugin) if plugin.root.starts_with(dir) => {
                    self.plugins.push(plugin.with_marketplace_entry(entry.clone()));
                }
                _ => elsewhere.push(name),
            }
        }
        if !elsewhere.is_empty() {
            let reason =
                format!("it lists plugins that are kept elsewhere: {}", listed(elsewhere, 3));
            self.unsearched.push((file, reason));
        }
    }
}
