//! Drafts a manifest from a skill's files by static analysis, with the evidence for each rule.
//!
//! Nothing is run, and no symlink is followed out of the skill, its shared directories or its plugin.
//! The skill's author chose every word that is read here, so a draft only proposes: whatever goes
//! beyond the `workspace` preset is commented out.
//!
//! Data goes one way:
//!
//! 1. `skill_files` reads the files, and `markdown` splits them into `prose` and code snippets;
//! 2. `parser` makes a syntax tree of each snippet;
//! 3. `bash` (with `command` and `operands`) and `script` (with `calls`) evaluate the trees as far
//!    as constants allow, using the tables in `programs`, `functions`, `presets`, `hosts`, `paths`
//!    and `env_vars`;
//! 4. `collector` gathers the candidate rules and risk flags, with `credentials` and `instructions`
//!    for those about exfiltration;
//! 5. `finalize` makes the [`Draft`] or the [`Assessment`], and `render` writes a draft as YAML.

#![forbid(unsafe_code)]

mod assessment;
mod bash;
mod calls;
mod claude_code;
mod collector;
mod command;
mod credentials;
mod draft;
pub mod drafter;
mod env_vars;
mod finalize;
mod functions;
mod hidden_unicode;
mod hosts;
mod instructions;
mod language;
mod limits;
mod markdown;
mod named_files;
mod operands;
mod parser;
mod paths;
mod presets;
mod programs;
mod prose;
mod render;
mod script;
mod shebang;
mod skill_files;
mod snippet;
mod subject;
mod tree_walk;
mod value;

use skilljail_core::manifest::GrantKind;
use skilljail_core::skill::{Skill, SkillError};

pub use assessment::{Assessment, Level, RiskFlag, RiskKind};
pub use draft::{Draft, Evidence, Flag, FlagKind, Rule, Skipped};
pub use finalize::Options;
pub use subject::{DeclaredCommand, Subject};

use collector::Collector;
use language::Language;
use parser::Parsers;
use skill_files::{Format, SkillFiles};
use snippet::{Confidence, EvidenceKind, Location, Snippet};

/// Fails only if `SKILL.md` cannot be read. A problem with any other file is listed as [`Skipped`].
pub fn infer(skill: &Skill, options: Options) -> Result<Draft, SkillError> {
    Ok(finalize::build_draft(collect(&SkillFiles::of(skill)?), options))
}

/// A draft for a plugin's hooks and servers, from their commands and the files that those name.
pub fn infer_for_plugin(plugin: &Subject, options: Options) -> Result<Draft, SkillError> {
    Ok(finalize::build_draft(collect(&SkillFiles::of_subject(plugin)?), options))
}

/// The risk flags of all that a subject may run, which for a skill includes its shared directories
/// and the files of its plugin that it names.
pub fn assess(subject: &Subject) -> Result<Assessment, SkillError> {
    Ok(finalize::build_assessment(collect(
        &SkillFiles::of_subject(subject)?.with_unnamed_scripts(),
    )))
}

fn collect(skill_files: &SkillFiles) -> Collector<'_> {
    let mut out = Collector::new(skill_files);
    let mut parsers = Parsers::new();
    out.add_path(GrantKind::Read, paths::SKILL);

    for (file, source) in skill_files.files.iter().enumerate() {
        let evidence_kind =
            if source.in_use { EvidenceKind::Code } else { EvidenceKind::Unreferenced };
        out.at = Location { file, line: 1, evidence_kind };
        hidden_unicode::scan(source, &mut out);
        if source.format == Format::Markdown || source.name.ends_with(".txt") {
            instructions::scan(&source.text, &mut out);
        }
        for (line, script) in &source.commands {
            out.at.line = *line;
            out.enqueue(Language::Bash, script.clone(), Confidence::Script);
        }
        out.at.line = 1;
        match source.format {
            Format::Markdown => markdown::scan(&source.text, &mut out),
            Format::Script(language) => {
                command::scan_shebang(&source.text, &mut out);
                out.enqueue(language, source.text.clone(), Confidence::Script);
            }
            Format::Other => command::scan_shebang(&source.text, &mut out),
        }
        // The code fences of one file share their shell variables, since an agent runs them in
        // turn.
        let mut shell = bash::Scope::default();
        while let Some(snippet) = out.next_snippet() {
            scan_snippet(&snippet, &mut shell, &mut parsers, &mut out);
        }
    }
    credentials::check_reads_beside_connections(&mut out);
    out
}

fn scan_snippet(
    snippet: &Snippet,
    shell: &mut bash::Scope,
    parsers: &mut Parsers,
    out: &mut Collector,
) {
    let tree = match parsers.parse(snippet) {
        Ok(tree) => tree,
        Err(reason) => return out.skip(reason),
    };
    if snippet.confidence == Confidence::Script
        && snippet.embedding == 0
        && tree.root_node().has_error()
    {
        out.skip("parts of it do not parse");
    }
    match snippet.language {
        Language::Bash => bash::scan(&tree, snippet, shell, out),
        _ => script::scan(&tree, snippet, out),
    }
}
