//! Finds the active output styles. A plugin's style is third-party text in the system prompt, so it
//! is treated as a skill.

use serde_json::Value;

use super::candidate::{Candidate, styles_of};
use super::{Catalog, Invocation, Plugin, paths};
use crate::input::read_optional_json;
use crate::manifest::Frontmatter;
use crate::skill::Skill;

/// The frontmatter key that activates a style whenever its plugin is enabled.
const FORCED: &str = "force-for-plugin";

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
        let styles: Vec<_> = self.plugins().iter().flat_map(styles_of).collect();
        if styles.is_empty() {
            return Vec::new();
        }
        // In order of precedence, lowest first.
        let mut settings = vec![read_optional_json(paths::user_settings(self.host))];
        settings.extend(paths::project_settings(&self.project).map(read_optional_json));
        settings.extend(invocation.configs.iter().map(|config| {
            serde_json::from_str(config)
                .unwrap_or_else(|_| read_optional_json(self.project.join(config)))
        }));
        settings.extend(paths::managed_settings_files().into_iter().map(read_optional_json));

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
