//! Output styles. A plugin's is a third party's text in the system prompt, and so is a skill.

use serde_json::Value;

use super::candidate::{Candidate, markdown_in};
use super::{Catalog, Invocation, Plugin};
use crate::client::names::MANAGED_DIR;
use crate::input::consult_json;
use crate::manifest::Frontmatter;
use crate::skill::Skill;

const FORCED: &str = "force-for-plugin";

/// Each is called `PLUGIN:NAME`, whichever folder it is in.
pub(super) fn shipped_by(plugin: &Plugin) -> Vec<Candidate<'_>> {
    let listed = plugin.places("outputStyles").into_iter().skip(1);
    let places = listed.chain([plugin.root.join("output-styles")]);
    let style = |file: Candidate<'_>| {
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = Frontmatter::of(&file.text()).first_text("name").unwrap_or(stem);
        Candidate { id_prefix: "output-styles/", ..Candidate::new(&name, &file.path, Some(plugin)) }
    };
    places.flat_map(|place| markdown_in(&place, Some(plugin))).map(style).collect()
}

fn is_forced(style: &Candidate) -> bool {
    let text = style.text();
    let frontmatter = Frontmatter::of(&text);
    let is_off = match frontmatter.json(FORCED) {
        Value::Bool(on) => !on,
        Value::String(word) => ["false", "no", "off", "0"].contains(&&*word.trim().to_lowercase()),
        _ => false,
    };
    frontmatter.may_have(FORCED) && !is_off
}

impl Catalog<'_> {
    /// The plugins' styles that the client may be using: forced ones, and the one that a setting names.
    pub fn styles_in_force(&self, invocation: &Invocation) -> Vec<Skill> {
        let styles: Vec<_> = self.plugins().iter().flat_map(shipped_by).collect();
        if styles.is_empty() {
            return Vec::new();
        }
        let of_project = ["settings.json", "settings.local.json"]
            .map(|it| self.project.join(".claude").join(it));
        let mut settings = vec![consult_json(self.host.client_dir().join("settings.json"))];
        settings.extend(of_project.map(consult_json));
        settings.extend(invocation.configs.iter().map(|config| {
            serde_json::from_str(config).unwrap_or_else(|_| consult_json(self.project.join(config)))
        }));
        settings.push(consult_json(format!("{MANAGED_DIR}/managed-settings.json")));

        let chosen = settings.iter().rev().find_map(|json| json["outputStyle"].as_str());
        let is_enabled = |plugin: &Plugin| {
            let key = plugin.setting_key(self.host);
            settings
                .iter()
                .rev()
                .find_map(|json| json["enabledPlugins"][&key].as_bool())
                .unwrap_or(true)
        };
        let in_force =
            styles.iter().filter(|style| chosen == Some(&style.name) || is_forced(style));
        in_force
            .filter(|style| style.plugin.is_some_and(is_enabled))
            .filter_map(Candidate::resolve)
            .collect()
    }
}
