//! Drafts a manifest from a skill's files, with the evidence for each rule.
//!
//! Data goes one way: `files -> snippets -> findings -> Draft`. Nothing is run and no link is
//! followed. The skill's author chose every word that is read here, so a draft only proposes:
//! whatever goes beyond the `workspace` preset is written commented out.

#![forbid(unsafe_code)]

mod bash;
mod calls;
mod command;
mod draft;
pub mod drafter;
mod findings;
mod functions;
mod hidden;
mod hosts;
mod limits;
mod markdown;
mod operands;
mod places;
mod presets;
mod programs;
mod prose;
mod render;
mod script;
mod settle;
mod sources;
mod syntax;
mod value;
mod variables;

use skilljail_core::skill::{Skill, SkillError};

pub use draft::{Draft, Evidence, Flag, FlagKind, Rule, Skipped};

use findings::{Findings, Site, Weight};
use sources::{Format, Sources};
use syntax::{Language, Parsers, Snippet, Trust};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Drops the rules that were seen only in prose. Risk flags always stay.
    pub minimal: bool,
}

/// Fails only if the instructions cannot be read. Trouble with any other file is a [`Skipped`].
pub fn infer(skill: &Skill, options: Options) -> Result<Draft, SkillError> {
    let sources = Sources::of(skill)?;
    let mut findings = Findings::new(&sources);
    let mut parsers = Parsers::new();
    findings.path(skilljail_core::manifest::GrantKind::Read, places::SKILL);

    for (file, source) in sources.files.iter().enumerate() {
        let weight = if source.in_use { Weight::Code } else { Weight::Unused };
        findings.at = Site { file, line: 1, weight };
        hidden::scan(source, &mut findings);
        findings.at.line = 1;
        match source.format {
            Format::Markdown => markdown::scan(&source.text, &mut findings),
            Format::Script(language) => {
                command::shebang(&source.text, &mut findings);
                findings.enqueue(language, source.text.clone(), Trust::Script);
            }
            Format::Other => command::shebang(&source.text, &mut findings),
        }
        // A page's fences share their variables, as they do when an agent runs them in turn.
        let mut shell = bash::Scope::default();
        while let Some(snippet) = findings.next_snippet() {
            scan(&snippet, &mut shell, &mut parsers, &mut findings);
        }
    }
    Ok(settle::draft(findings, options))
}

fn scan(snippet: &Snippet, shell: &mut bash::Scope, parsers: &mut Parsers, out: &mut Findings) {
    let tree = match parsers.parse(snippet) {
        Ok(tree) => tree,
        Err(reason) => return out.skip(reason),
    };
    if snippet.trust == Trust::Script && snippet.embedding == 0 && tree.root_node().has_error() {
        out.skip("parts of it do not parse");
    }
    match snippet.language {
        Language::Bash => bash::scan(&tree, snippet, shell, out),
        _ => script::scan(&tree, snippet, out),
    }
}
