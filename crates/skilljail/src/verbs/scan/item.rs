//! One row of a scan. Every string in it is already escaped, and safe to print.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Serialize, Serializer};
use skilljail_core::client::Plugin;
use skilljail_core::client::inventory::TextKind;
use skilljail_core::client::located_code::LocatedCode;
use skilljail_core::manifest::{Manifest, SIDECAR};
use skilljail_core::path::{CanonicalPath, relative};
use skilljail_core::policy::{Policy, Risk, Scope};
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable, printable_whole};
use skilljail_core::workspace::Workspace;
use skilljail_infer::drafter::Outcome;
use skilljail_infer::{Evidence, Level, RiskFlag, RiskKind, Skipped, Subject};
use skilljail_store::approval::Offer;
use skilljail_store::lock::ApprovalStatus;

use crate::context::CliContext;
use crate::risk_flags;

/// In place of a file's name, for something that is true of the whole item.
const WHOLE: &str = ".";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text(TextKind),
    Plugin,
    /// A place that could not be searched.
    Path,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unapproved,
    Approved,
    Changed,
    Trusted,
    Own,
    /// Its files or its manifest cannot be read.
    Broken,
    /// A plugin whose hooks and servers are accepted, and run in a jail.
    Jailed,
    /// A plugin whose hooks or servers run with all the user's rights.
    Unjailed,
    /// A plugin that has no code of its own, or an agent outside any plugin. Neither is approved.
    NotApplicable,
}

#[derive(Serialize)]
pub struct Item {
    pub name: String,
    pub kind: Kind,
    #[serde(serialize_with = "as_printable")]
    pub path: PathBuf,
    pub state: State,
    /// That of its worst flag.
    pub level: Option<Level>,
    /// What it has beyond the project, or would have once approved.
    pub reach: Vec<String>,
    /// The reach that its code seems to need, whether or not it has it.
    pub needs: Vec<String>,
    pub scripts: usize,
    /// What a plugin has the client start.
    pub commands: Vec<String>,
    pub flags: Vec<RiskFlag>,
    pub unread: Vec<Skipped>,
    /// The directory that the files in `flags` and `unread` are relative to.
    #[serde(skip)]
    base: PathBuf,
}

impl Item {
    fn new(name: &str, kind: Kind, path: &Path, base: PathBuf) -> Self {
        let (reach, needs, commands, flags, unread) = Default::default();
        let (name, path, state) = (printable(name), path.into(), State::NotApplicable);
        Self {
            name,
            kind,
            path,
            state,
            level: None,
            reach,
            needs,
            scripts: 0,
            commands,
            flags,
            unread,
            base,
        }
    }

    /// All that is known without `drafter`, and what to ask it for.
    pub fn of_skill(
        cli: &CliContext,
        workspace: &Workspace,
        kind: TextKind,
        skill: &Skill,
    ) -> (Self, Subject) {
        let subject = Subject::of_skill(skill);
        let mut item = Self::new(&skill.name, Kind::Text(kind), &skill.root, subject.base());
        if kind != TextKind::Agent || skill.plugin.is_some() {
            match cli.store.offer(skill, workspace) {
                Ok(offer) => item.add_offer(cli, offer),
                Err(error) => item.mark_broken(error),
            }
        }
        (item, subject)
    }

    fn add_offer(&mut self, cli: &CliContext, Offer { skill, lock, standing }: Offer) {
        let (state, lock) = match standing {
            ApprovalStatus::Unapproved => (State::Unapproved, lock),
            ApprovalStatus::Changed(..) => (State::Changed, lock),
            ApprovalStatus::Approved(lock) if cli.store.is_own(&skill, &lock) => (State::Own, lock),
            ApprovalStatus::Approved(lock) if lock.trusted => (State::Trusted, lock),
            ApprovalStatus::Approved(lock) => (State::Approved, lock),
        };
        self.state = state;
        let instructions = skill.instructions_file();
        let manifest = Some(skill.root.join(SIDECAR)).filter(|file| file.exists());
        self.add_risk(&lock.risk_summary, manifest.as_ref().unwrap_or(&instructions));
        self.reach.extend(lock.grants.iter().map(|granted| printable(&granted.grant)));
        for effect in lock.load_effects() {
            self.add_flag(RiskKind::LoadEffect, format!("it would {effect}"), &instructions);
        }
    }

    pub fn of_plugin(cli: &CliContext, workspace: &Workspace, plugin: &Plugin) -> (Self, Subject) {
        let code = LocatedCode::of(cli.host(), plugin);
        let subject = risk_flags::plugin_subject(plugin, &code);
        let mut item = Self::new(&plugin.name, Kind::Plugin, &plugin.root, subject.base());
        item.commands.extend(code.commands.iter().map(|it| printable(&it.what)));
        item.commands.extend(code.unjailable);
        item.reach.extend(
            code.servers.iter().map(|it| printable(format_args!("MCP at {}", it.what.url))),
        );
        let unreadable = |file| Skipped { file, reason: "it is not JSON inside the plugin".into() };
        item.unread.extend(code.unreadable.into_iter().map(unreadable));
        if !item.commands.is_empty()
            && let Err(error) = item.add_state_of_code(cli, workspace, plugin)
        {
            item.mark_broken(error);
        }
        (item, subject)
    }

    /// Only the code of a copy that `setup` has pinned runs in a jail. Any other gets the reach that
    /// it would have there.
    fn add_state_of_code(
        &mut self,
        cli: &CliContext,
        workspace: &Workspace,
        plugin: &Plugin,
    ) -> Result<()> {
        let (owner, file) = (plugin.code(), plugin.root.join(SIDECAR));
        if plugin.is_pinned() {
            self.add_offer(cli, cli.store.offer(&owner, workspace)?);
            if self.state == State::Approved {
                self.state = State::Jailed;
            }
            return Ok(());
        }
        self.state = State::Unjailed;
        if file.exists() {
            let scope = Scope::new(cli.host(), workspace, &owner);
            let policy = Policy::resolve(&Manifest::read(&file)?, scope);
            self.add_risk(&policy.map_err(|error| error.in_file(&file))?.risk, &file);
        }
        Ok(())
    }

    pub fn unsearched(cli: &CliContext, path: &Path, reason: &str) -> Self {
        let name = path
            .strip_prefix(&cli.cwd)
            .map_or_else(|_| cli.host().show(path), |it| it.display().to_string());
        let mut item = Self::new(&name, Kind::Path, path, path.into());
        item.add_unread(reason);
        item
    }

    pub fn with(mut self, outcome: Outcome) -> Self {
        match outcome {
            Ok(found) => {
                self.flags.extend(found.flags);
                self.unread.extend(found.unread);
                (self.needs, self.scripts) = (found.needs, found.scripts);
            }
            Err(reason) => self.add_unread(reason),
        }
        self.flags.sort_by_key(RiskFlag::rank);
        self.level = self.flags.first().map(|flag| flag.level);
        self
    }

    fn add_risk(&mut self, risk: &Risk, manifest: &Path) {
        self.reach.extend(risk.reach.iter().map(printable));
        for rule in &risk.over_broad {
            self.add_flag(RiskKind::OverBroad, format!("it asks for {rule}"), manifest);
        }
    }

    fn add_flag(&mut self, kind: RiskKind, detail: String, file: &Path) {
        let at = Evidence { file: printable(relative(&self.base, file).display()), line: 1 };
        self.flags.push(RiskFlag { kind, level: kind.level(), detail: printable(detail), at });
    }

    fn add_unread(&mut self, reason: impl std::fmt::Display) {
        let whole = Skipped { file: WHOLE.into(), reason: printable(reason) };
        self.unread.extend((!self.unread.contains(&whole)).then_some(whole));
    }

    fn mark_broken(&mut self, error: impl std::fmt::Display) {
        self.state = State::Broken;
        self.add_unread(error);
    }

    /// Where a file of its flags is.
    pub fn path_of(&self, file: &str) -> PathBuf {
        if file == WHOLE {
            return self.path.clone();
        }
        CanonicalPath::lexical(self.base.join(file)).to_path_buf()
    }

    fn is_unjailed(&self) -> bool {
        matches!(self.state, State::Trusted | State::Own | State::Unjailed)
    }

    /// Greater for an item that should be looked at sooner. What could not be read at all may be as
    /// bad as anything.
    pub fn concern(&self) -> impl Ord + use<> {
        let is_unknown = self.unread.iter().any(|it| it.file == WHOLE);
        let worst = (self.level == Some(Level::High), is_unknown, self.level > Some(Level::Low));
        let rest =
            (!self.unread.is_empty(), self.level, self.is_unjailed(), self.state == State::Changed);
        (worst, rest, self.reach.len())
    }

    /// Its worst level. It is `unread` if a file that was left out could hide a worse one than `low`.
    pub fn verdict(&self) -> Option<&'static str> {
        let is_unknown = !self.unread.is_empty() && self.level <= Some(Level::Low);
        if is_unknown { Some("unread") } else { self.level.map(Level::name) }
    }

    pub fn code_in_words(&self) -> String {
        let counts = [(self.commands.len(), "command"), (self.scripts, "script")];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts =
            counts.map(|(n, noun)| format!("{n} {noun}{}", if *n == 1 { "" } else { "s" }));
        Some(listed(counts, 2)).filter(|text| !text.is_empty()).unwrap_or("-".into())
    }

    pub fn reach_in_words(&self) -> String {
        match self.state {
            _ if self.is_unjailed() => "all that you have".into(),
            _ if !self.reach.is_empty() => listed(&self.reach, 3),
            State::NotApplicable | State::Broken => "-".into(),
            _ => "the project".into(),
        }
    }
}

/// A file that was left out, as one line.
pub fn describe_unread(Skipped { file, reason }: &Skipped) -> String {
    if file == WHOLE { reason.clone() } else { format!("{file}: {reason}") }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text(TextKind::Skill) => "skill",
            Self::Text(TextKind::Command) => "command",
            Self::Text(TextKind::Agent) => "agent",
            Self::Text(TextKind::Style) => "style",
            Self::Plugin => "plugin",
            Self::Path => "path",
        }
    }
}

impl State {
    pub fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::Unapproved => "unapproved",
            Self::Approved => "approved",
            Self::Changed => "changed",
            Self::Trusted => "trusted",
            Self::Own => "own",
            Self::Broken => "broken",
            Self::Jailed => "jailed",
            Self::Unjailed => "unjailed",
            Self::NotApplicable => return None,
        })
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name().serialize(serializer)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name().serialize(serializer)
    }
}

fn as_printable<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    printable_whole(&path.to_string_lossy()).serialize(serializer)
}
