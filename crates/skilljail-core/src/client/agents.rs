//! Subagents' definitions. One that a plugin ships is a third party's text, and so is a skill.

use unicode_normalization::UnicodeNormalization;

use super::candidate::{Candidate, markdown_in};
use super::{Catalog, Plugin};
use crate::manifest::Frontmatter;
use crate::skill::Skill;

/// `agents/sub/file.md` is called `PLUGIN:sub:NAME`, where `NAME` is from its frontmatter or its file.
pub(super) fn shipped_by(plugin: &Plugin) -> Vec<Candidate<'_>> {
    let files =
        plugin.places("agents").into_iter().flat_map(|place| markdown_in(&place, Some(plugin)));
    let rename = |mut agent: Candidate<'_>| {
        let (text, end) = (agent.text(), agent.name.rfind(':').map_or(0, |colon| colon + 1));
        if let Some(name) = Frontmatter::of(&text).first_text("name") {
            agent.name.replace_range(end.., &name);
        }
        agent.name
    };
    let named = |file: Candidate<'_>| (file.path.clone(), rename(file));
    let agent = |(path, name)| Candidate { name, path, plugin: Some(plugin), id_prefix: "agents/" };
    files.map(named).map(agent).collect()
}

/// The client takes a `subagent_type` in any case, and with any spaces, dashes or underscores.
fn loose(name: &str) -> String {
    let is_dash = |c: &char| {
        matches!(
            c,
            '-' | '\u{58a}' | '\u{5be}' | '\u{1400}' | '\u{1806}' | '\u{2010}'
                ..='\u{2015}'
                    | '\u{2e17}'
                    | '\u{2e1a}'
                    | '\u{2e3a}'
                    | '\u{2e3b}'
                    | '\u{2e40}'
                    | '\u{2e5d}'
                    | '\u{301c}'
                    | '\u{3030}'
                    | '\u{30a0}'
                    | '\u{10d6e}'
                    | '\u{10ead}'
        )
    };
    let kept = name.nfkc().filter(|c| !c.is_whitespace() && *c != '_' && !is_dash(c));
    kept.collect::<String>().to_lowercase()
}

impl Catalog<'_> {
    /// The plugins' agents that `name` could mean. There is more than one only if names clash.
    pub fn plugin_agents(&self, name: &str) -> Vec<Skill> {
        // A plugin's agent has no bare name, so this spares a search for the client's own agents.
        let wanted = loose(name);
        let plugins = if wanted.contains(':') { self.plugins() } else { &[] };
        let mut agents: Vec<_> = plugins.iter().flat_map(shipped_by).collect();
        agents.retain(|agent| loose(&agent.name) == wanted);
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
            self.configs.iter().flat_map(|config| markdown_in(&config.join("agents"), None));
        let named = files
            .map(|file| file.text())
            .filter_map(|text| Some((Frontmatter::of(&text).first_text("name")?, text)));
        let alike: Vec<_> = named.filter(|(own, _)| loose(own) == loose(name)).collect();
        alike.iter().find(|(own, _)| own == name).or(alike.first()).map(|(_, text)| text.clone())
    }

    /// Whether `name` is spelled as a plugin's agent is.
    pub fn is_name_of_plugin_agent(name: &str) -> bool {
        loose(name).contains(':')
    }
}
