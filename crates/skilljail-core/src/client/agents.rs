//! Finds a subagent's definition. A plugin's agent is third-party text, so it is treated as a skill.

use unicode_normalization::UnicodeNormalization;

use super::Catalog;
use super::candidate::{Candidate, agents_of, markdown_in};
use crate::manifest::Frontmatter;
use crate::skill::Skill;

/// Unicode's `Dash_Punctuation` category, for text in NFKC form.
#[rustfmt::skip]
fn is_dash(c: char) -> bool {
    matches!(c, '-' | '\u{58a}' | '\u{5be}' | '\u{1400}' | '\u{1806}' | '\u{2010}'..='\u{2015}'
        | '\u{2e17}' | '\u{2e1a}' | '\u{2e3a}' | '\u{2e3b}' | '\u{2e40}' | '\u{2e5d}' | '\u{301c}'
        | '\u{3030}' | '\u{30a0}' | '\u{10d6e}' | '\u{10ead}')
}

/// The client compares a `subagent_type` ignoring case, spaces, dashes and underscores.
fn normalize(name: &str) -> String {
    let kept = name.nfkc().filter(|&c| !c.is_whitespace() && c != '_' && !is_dash(c));
    kept.collect::<String>().to_lowercase()
}

impl Catalog<'_> {
    /// The plugins' agents that `name` could mean. There is more than one only if names clash.
    pub fn plugin_agents(&self, name: &str) -> Vec<Skill> {
        // A plugin's agent always has a `PLUGIN:` prefix, so a bare name needs no search of plugins.
        let wanted = normalize(name);
        let plugins = if wanted.contains(':') { self.plugins() } else { &[] };
        let mut agents: Vec<_> = plugins.iter().flat_map(agents_of).collect();
        agents.retain(|agent| normalize(&agent.name) == wanted);
        if agents.iter().any(|agent| agent.name == name) {
            agents.retain(|agent| agent.name == name);
        }
        agents.iter().filter_map(Candidate::resolve).collect()
    }

    /// The definition of the subagent type `name`.
    pub fn agent(&self, name: &str) -> Option<String> {
        if let Some(shipped) = self.plugin_agents(name).first() {
            return shipped.instructions().ok();
        }
        let files =
            self.config_dirs.iter().flat_map(|config| markdown_in(&config.join("agents"), None));
        let named = files
            .map(|file| file.text())
            .filter_map(|text| Some((Frontmatter::of(&text).first_text("name")?, text)));
        let alike: Vec<_> = named.filter(|(own, _)| normalize(own) == normalize(name)).collect();
        alike.iter().find(|(own, _)| own == name).or(alike.first()).map(|(_, text)| text.clone())
    }

    /// Whether `name` has the form `PLUGIN:NAME`.
    pub fn is_name_of_plugin_agent(name: &str) -> bool {
        normalize(name).contains(':')
    }
}
