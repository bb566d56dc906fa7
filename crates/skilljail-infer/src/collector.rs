//! Collects the candidate rules and risk flags of a skill, each with the locations where it was
//! seen, and queues the snippets that are still to be parsed.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fmt::Display;

use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::policy::is_reserved;
use skilljail_core::text::printable;

use crate::assessment::{Level, RiskKind};
use crate::credentials::Credentials;
use crate::draft::{Skipped, is_proposable};
use crate::language::Language;
use crate::skill_files::SkillFiles;
use crate::snippet::{Confidence, EvidenceKind, Location, Snippet};
use crate::value::{Taint, UNKNOWN};
use crate::{env_vars, hosts, limits, paths};

/// What the rest of the skill must show for a candidate rule to be proposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Always,
    /// A program or variable: no shell code of the skill's defines that name.
    IfUndefined,
    /// A URL in a string: some script of the skill's has a network client.
    IfNetworkClient,
    /// A path in a string: it is not a parent of another path that was seen, and is not written.
    IfNotPrefix,
}

pub struct Collector<'a> {
    pub skill_files: &'a SkillFiles,
    /// The location being scanned, which becomes the evidence for whatever is added.
    pub at: Location,
    pub confidence: Confidence,
    /// The working directory, after a `cd` in the current snippet.
    pub cwd: Option<String>,
    pub rules: BTreeMap<(Grant, Condition), BTreeSet<Location>>,
    pub flags: BTreeMap<(RiskKind, Level, String), BTreeSet<Location>>,
    /// What was not read in full.
    pub skipped: BTreeSet<Skipped>,
    /// The needs that no rule can meet.
    pub ungrantable: BTreeSet<Skipped>,
    pub credentials: Credentials,
    /// The shell functions and variables that the skill defines.
    pub defined: BTreeSet<String>,
    /// Whether any script connects to the network.
    pub has_network_client: bool,
    /// Files that hold downloaded or encoded data, by their base name.
    tainted: HashMap<String, Taint>,
    queue: VecDeque<Snippet>,
    queued_bytes: usize,
    embedding: u8,
}

impl<'a> Collector<'a> {
    pub fn new(skill_files: &'a SkillFiles) -> Self {
        Self {
            skill_files,
            at: Location { evidence_kind: EvidenceKind::Code, file: 0, line: 1 },
            confidence: Confidence::Script,
            cwd: None,
            rules: BTreeMap::new(),
            flags: BTreeMap::new(),
            skipped: skill_files.skipped.iter().cloned().collect(),
            ungrantable: BTreeSet::new(),
            credentials: Credentials::default(),
            defined: BTreeSet::new(),
            has_network_client: false,
            tainted: HashMap::new(),
            queue: VecDeque::new(),
            queued_bytes: 0,
            embedding: 0,
        }
    }

    pub fn file_name(&self) -> &'a str {
        &self.skill_files.files[self.at.file].name
    }

    pub fn enqueue(&mut self, language: Language, text: String, confidence: Confidence) {
        self.queued_bytes += text.len();
        if self.embedding > limits::MAX_EMBEDDING || self.queued_bytes > limits::MAX_SKILL_BYTES {
            return self.skip("code past the limits on size and on code within strings");
        }
        let (start, embedding) = (self.at, self.embedding);
        self.queue.push_back(Snippet { language, text, confidence, start, embedding });
    }

    /// Queues code that was found in a string, such as the argument of `bash -c`.
    pub fn embed(&mut self, language: Language, text: &str) {
        if text.chars().any(char::is_alphabetic) {
            let placeholder = if language == Language::Bash { "${_}" } else { "\u{1}" };
            self.enqueue(language, text.replace(UNKNOWN, placeholder), self.confidence);
        }
    }

    pub fn next_snippet(&mut self) -> Option<Snippet> {
        let snippet = self.queue.pop_front();
        self.cwd = None;
        self.embedding = snippet.as_ref().map_or(0, |snippet| snippet.embedding + 1);
        snippet.inspect(|snippet| (self.at, self.confidence) = (snippet.start, snippet.confidence))
    }

    pub fn add_rule(&mut self, kind: GrantKind, value: &str, condition: Condition) {
        let is_plugins_own = self.skill_files.is_plugin && value == paths::SKILL;
        let value = if is_plugins_own { paths::PLUGIN } else { value };
        let key = (Grant { kind, value: value.into() }, condition);
        if !self.rules.contains_key(&key) && !is_proposable(&key.0) {
            return;
        }
        if !add_evidence(&mut self.rules, key, self.at) {
            self.skip("rules past the limit on their number");
        }
    }

    pub fn add_flag(&mut self, kind: RiskKind, detail: impl Display) {
        self.add_flag_at(kind.level(), kind, detail);
    }

    pub fn add_flag_at(&mut self, level: Level, kind: RiskKind, detail: impl Display) {
        if !add_evidence(&mut self.flags, (kind, level, printable(detail)), self.at) {
            self.skip("flags past the limit on their number");
        }
    }

    pub fn skip(&mut self, reason: impl Display) {
        if self.skipped.len() < limits::MAX_FINDINGS {
            self.skipped
                .insert(Skipped { file: printable(self.file_name()), reason: printable(reason) });
        }
    }

    /// Reports a need that no rule can grant, unless it was seen only in prose.
    pub fn report_ungrantable(&mut self, reason: impl Display) {
        if self.at.evidence_kind == EvidenceKind::Code
            && self.ungrantable.len() < limits::MAX_FINDINGS
        {
            let file = printable(self.file_name());
            self.ungrantable.insert(Skipped { file, reason: printable(reason) });
        }
    }

    /// Adds a path that is read or written.
    pub fn add_path(&mut self, kind: GrantKind, text: &str) {
        match paths::locate(kind, text, self.cwd.as_deref(), &self.skill_files.layout) {
            Some(path) if kind == GrantKind::Write && paths::is_own(&path) => {
                self.report_ungrantable(
                    "it writes in the skill's own folder, which is read-only; use $DATA",
                );
            }
            Some(path) => self.add_rule(kind, &path, Condition::Always),
            None => {}
        }
    }

    /// Takes a string whose use is not known. It counts as a read if it is plainly a path outside
    /// the project.
    pub fn add_possible_path(&mut self, text: &str) {
        // A bare `~/` is a prefix to test for, or to join to.
        if paths::is_outside(text)
            && text != "~/"
            && let Some(path) = paths::locate(GrantKind::Read, text, None, &self.skill_files.layout)
        {
            self.add_rule(GrantKind::Read, &path, Condition::IfNotPrefix);
        }
    }

    /// Adds a URL or a host that is connected to.
    pub fn add_host(&mut self, target: &str) {
        self.note_connection(target);
        self.has_network_client |= self.confidence == Confidence::Script;
        if let Some(host) = hosts::rule(target) {
            self.add_rule(GrantKind::Net, &host, Condition::Always);
        } else if self.confidence == Confidence::Script && target.starts_with(UNKNOWN) {
            self.report_ungrantable("it connects to a host that could not be worked out");
        }
    }

    /// Takes a string in a script, which may be a URL that another line fetches.
    pub fn add_possible_url(&mut self, text: &str) {
        if let Some(host) = hosts::rule_for_literal(text) {
            self.add_rule(GrantKind::Net, &host, Condition::IfNetworkClient);
        }
    }

    pub fn add_env_var(&mut self, name: &str, condition: Condition) {
        if env_vars::is_provided(name) {
            return;
        }
        if !is_reserved(name) {
            self.add_rule(GrantKind::Env, name, condition);
        } else if env_vars::is_credential(name) {
            self.report_ungrantable(format_args!(
                "it reads {name}, which is never passed to a jail"
            ));
        }
    }

    pub fn add_presets(&mut self, names: impl IntoIterator<Item = &'static str>) {
        for name in names {
            self.add_rule(GrantKind::Use, name, Condition::Always);
        }
    }

    pub fn taint_file(&mut self, path: &str, taint: Taint) {
        if taint != Taint::default() && base_name(path).contains(char::is_alphabetic) {
            self.tainted.insert(base_name(path).into(), taint);
        }
    }

    pub fn taint_of_file(&self, path: &str) -> Taint {
        self.tainted.get(base_name(path)).copied().unwrap_or_default()
    }
}

/// The last component of `path`, without curl's `@` or `name=@`. It is empty for a device.
fn base_name(path: &str) -> &str {
    if path.starts_with("/dev/") { "" } else { path.rsplit(['/', '@']).next().unwrap_or(path) }
}

/// Adds a location to `key`'s evidence. Returns false if `key` is new and `seen` is full.
fn add_evidence<K: Ord>(
    seen: &mut BTreeMap<K, BTreeSet<Location>>,
    key: K,
    location: Location,
) -> bool {
    if seen.len() >= limits::MAX_FINDINGS && !seen.contains_key(&key) {
        return false;
    }
    let locations = seen.entry(key).or_default();
    locations.insert(location);
    if locations.len() > limits::MAX_EVIDENCE {
        locations.pop_last();
    }
    true
}
