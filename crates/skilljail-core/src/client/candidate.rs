//! The files that could be a skill, with the names that the client gives them.

use std::path::{Path, PathBuf};

use super::Plugin;
use crate::input::{consult, entries};
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::skill::{INSTRUCTIONS, Skill};
use crate::text::printable;

const MAX_COMMAND_DEPTH: usize = 8;

/// A skill's folder, or the file of a command, an agent or a style, not yet resolved.
pub struct Candidate<'a> {
    pub name: String,
    pub path: PathBuf,
    pub plugin: Option<&'a Plugin>,
    /// Keeps the id of an agent or a style apart from that of a command with its name.
    pub id_prefix: &'static str,
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md") && path.is_file()
}

pub fn shipped_by(plugin: &Plugin) -> Vec<Candidate<'_>> {
    let mut places = plugin.places("skills");
    if plugin.lists_all_its_skills() {
        places.remove(0);
    }
    places.extend(plugin.root.join(INSTRUCTIONS).exists().then(|| plugin.root.to_path_buf()));
    let skills = places.into_iter().flat_map(|place| skills_in(&place, Some(plugin)));
    skills
        .chain(
            plugin
                .places("commands")
                .into_iter()
                .flat_map(|place| markdown_in(&place, Some(plugin))),
        )
        .collect()
}

pub fn skills_in<'a>(place: &Path, plugin: Option<&'a Plugin>) -> Vec<Candidate<'a>> {
    let is_skill = |folder: &PathBuf| folder.join(INSTRUCTIONS).exists();
    // A plugin may list a skill's own folder, where elsewhere there is a folder of skills.
    let own = plugin.map(|_| place.to_path_buf()).filter(is_skill);
    let folders = own.map_or_else(|| entries(place), |own| vec![own]).into_iter().filter(is_skill);
    folders
        .map(|path| {
            Candidate::new(&path.file_name().unwrap_or_default().to_string_lossy(), &path, plugin)
        })
        .collect()
}

/// `sub/deep.md` is called `sub:deep`.
pub fn markdown_in<'a>(place: &Path, plugin: Option<&'a Plugin>) -> Vec<Candidate<'a>> {
    let base = if place.is_file() { place.parent().unwrap_or(place) } else { place };
    let (mut pending, mut found) = (vec![(place.to_path_buf(), 0)], Vec::new());
    while let Some((path, depth)) = pending.pop() {
        let name = |path: &Path| {
            path.strip_prefix(base).unwrap_or(path).to_string_lossy().replace('/', ":")
        };
        if is_markdown(&path) {
            found.push(Candidate::new(&name(&path.with_extension("")), &path, plugin));
        } else if depth > 0 && path.join(INSTRUCTIONS).exists() {
            found.push(Candidate::new(&name(&path), &path, plugin));
        } else if depth < MAX_COMMAND_DEPTH {
            pending.extend(entries(&path).into_iter().rev().map(|entry| (entry, depth + 1)));
        }
    }
    found
}

impl<'a> Candidate<'a> {
    pub fn new(name: &str, path: &Path, plugin: Option<&'a Plugin>) -> Self {
        let name = plugin.map_or_else(|| name.into(), |plugin| format!("{}:{name}", plugin.name));
        Self { name, path: path.into(), plugin, id_prefix: "" }
    }

    pub fn text(&self) -> String {
        let file =
            if self.path.is_dir() { self.path.join(INSTRUCTIONS) } else { self.path.clone() };
        consult(file).unwrap_or_default()
    }

    /// The frontmatter's `name`, with or without the plugin's prefix.
    pub fn has_alias(&self, name: &str) -> bool {
        let text = self.text();
        let bare =
            self.plugin.and_then(|plugin| name.strip_prefix(&plugin.name)?.strip_prefix(':'));
        Frontmatter::of(&text)
            .text("name")
            .is_some_and(|alias| alias == name || Some(alias) == bare)
    }

    pub fn resolve(&self) -> Option<Skill> {
        let root = CanonicalPath::resolve(&self.path).ok()?;
        let in_plugin = self.plugin.and_then(|plugin| {
            Some((plugin.origin.as_ref()?, self.name.strip_prefix(&plugin.name)?))
        });
        let id = match in_plugin {
            Some((origin, name)) => {
                format!(
                    "{origin}/{}{}{}",
                    self.id_prefix,
                    &name[1..],
                    if root.is_file() { ".md" } else { "" }
                )
            }
            None => root.to_string_lossy().into(),
        };
        let plugin = self.plugin.map(|plugin| plugin.root.clone());
        Some(Skill { name: printable(&self.name), id, root, found_at: self.path.clone(), plugin })
    }
}
