//! Collects what the extractors see, each with the place where it was seen.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fmt::Display;

use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::policy::is_reserved;
use skilljail_core::text::printable;

use crate::draft::{FlagKind, Skipped, is_proposable};
use crate::sources::Sources;
use crate::syntax::{Language, Snippet, Trust};
use crate::value::{Taint, UNKNOWN};
use crate::{hosts, limits, places, variables};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Code,
    /// Sentences, and the inline code in them.
    Prose,
    /// A page that nothing refers to. It can raise a flag, but proposes no rule.
    Unused,
}

/// Ordered so that the strongest evidence comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub weight: Weight,
    pub file: usize,
    pub line: usize,
}

/// What the rest of the skill must show for a sighting to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Always,
    /// A program or variable: no shell code of the skill's defines that name.
    Undefined,
    /// A URL in a string: some script of the skill's has a network client.
    Online,
    /// A path in a string: it is not just a step towards another path.
    Whole,
}

pub struct Findings<'a> {
    pub sources: &'a Sources,
    /// Where the extractor is.
    pub at: Site,
    pub trust: Trust,
    /// The folder that a `cd` has moved to.
    pub cwd: Option<String>,
    pub rules: BTreeMap<(Grant, Condition), BTreeSet<Site>>,
    pub flags: BTreeMap<(FlagKind, String), BTreeSet<Site>>,
    pub skipped: BTreeSet<Skipped>,
    /// Shell functions and variables.
    pub defined: BTreeSet<String>,
    pub online: bool,
    /// Files that hold downloaded or encoded data, by their last name.
    tainted: HashMap<String, Taint>,
    queue: VecDeque<Snippet>,
    queued_bytes: usize,
    embedding: u8,
}

impl<'a> Findings<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self {
            sources,
            at: Site { weight: Weight::Code, file: 0, line: 1 },
            trust: Trust::Script,
            cwd: None,
            rules: BTreeMap::new(),
            flags: BTreeMap::new(),
            skipped: sources.skipped.iter().cloned().collect(),
            defined: BTreeSet::new(),
            online: false,
            tainted: HashMap::new(),
            queue: VecDeque::new(),
            queued_bytes: 0,
            embedding: 0,
        }
    }

    pub fn file_name(&self) -> &'a str {
        &self.sources.files[self.at.file].name
    }

    pub fn enqueue(&mut self, language: Language, text: String, trust: Trust) {
        self.queued_bytes += text.len();
        if self.embedding > limits::EMBEDDING || self.queued_bytes > limits::SKILL_BYTES {
            return self.skip("code past the limits on size and on code within strings");
        }
        let (start, embedding) = (self.at, self.embedding);
        self.queue.push_back(Snippet { language, text, trust, start, embedding });
    }

    /// Code that was found in a string, such as the argument of `bash -c`.
    pub fn embed(&mut self, language: Language, text: &str) {
        if text.chars().any(char::is_alphabetic) {
            let blank = if language == Language::Bash { "${_}" } else { "\u{1}" };
            self.enqueue(language, text.replace(UNKNOWN, blank), self.trust);
        }
    }

    pub fn next_snippet(&mut self) -> Option<Snippet> {
        let snippet = self.queue.pop_front();
        self.cwd = None;
        self.embedding = snippet.as_ref().map_or(0, |snippet| snippet.embedding + 1);
        snippet.inspect(|snippet| (self.at, self.trust) = (snippet.start, snippet.trust))
    }

    pub fn rule(&mut self, kind: GrantKind, value: &str, condition: Condition) {
        let key = (Grant { kind, value: value.into() }, condition);
        if !self.rules.contains_key(&key) && !is_proposable(&key.0) {
            return;
        }
        if !note(&mut self.rules, key, self.at) {
            self.skip("rules past the limit on their number");
        }
    }

    pub fn flag(&mut self, kind: FlagKind, detail: impl Display) {
        if !note(&mut self.flags, (kind, printable(detail)), self.at) {
            self.skip("flags past the limit on their number");
        }
    }

    pub fn skip(&mut self, reason: impl Display) {
        if self.skipped.len() < limits::FINDINGS {
            self.skipped
                .insert(Skipped { file: printable(self.file_name()), reason: printable(reason) });
        }
    }

    /// A need that no rule can meet. Only code is worth the remark.
    pub fn unmet(&mut self, reason: impl Display) {
        if self.at.weight == Weight::Code {
            self.skip(reason);
        }
    }

    /// A path that is read or written.
    pub fn path(&mut self, kind: GrantKind, text: &str) {
        match places::locate(kind, text, self.cwd.as_deref(), self.sources) {
            Some(place) if kind == GrantKind::Write && places::is_own(&place) => {
                self.unmet("it writes in the skill's own folder, which is read-only; use $DATA");
            }
            Some(place) => self.rule(kind, &place, Condition::Always),
            None => {}
        }
    }

    /// A string whose use is not known. It counts if it is plainly a path outside the project.
    pub fn mention(&mut self, text: &str) {
        // A bare `~/` is a prefix to test for, or to join to.
        if places::is_outside(text)
            && text != "~/"
            && let Some(place) = places::locate(GrantKind::Read, text, None, self.sources)
        {
            self.rule(GrantKind::Read, &place, Condition::Whole);
        }
    }

    /// A URL or a host that is connected to.
    pub fn connect(&mut self, target: &str) {
        self.online |= self.trust == Trust::Script;
        if let Some(host) = hosts::rule(target) {
            self.rule(GrantKind::Net, &host, Condition::Always);
        } else if self.trust == Trust::Script && target.starts_with(UNKNOWN) {
            self.unmet("it connects to a host that could not be worked out");
        }
    }

    /// A string in a script, which may be the URL that another line fetches.
    pub fn literal_url(&mut self, text: &str) {
        if let Some(host) = hosts::rule_for_literal(text) {
            self.rule(GrantKind::Net, &host, Condition::Online);
        }
    }

    pub fn variable(&mut self, name: &str, condition: Condition) {
        if variables::is_provided(name) {
        } else if !is_reserved(name) {
            self.rule(GrantKind::Env, name, condition);
        } else if variables::is_credential(name) {
            self.unmet(format_args!("it reads {name}, which is never passed to a jail"));
        }
    }

    pub fn presets(&mut self, names: impl IntoIterator<Item = &'static str>) {
        for name in names {
            self.rule(GrantKind::Use, name, Condition::Always);
        }
    }

    pub fn taint_file(&mut self, path: &str, taint: Taint) {
        if taint != Taint::default() && last_name(path).contains(char::is_alphabetic) {
            self.tainted.insert(last_name(path).into(), taint);
        }
    }

    pub fn taint_of_file(&self, path: &str) -> Taint {
        self.tainted.get(last_name(path)).copied().unwrap_or_default()
    }
}

/// Also drops curl's `@` and `name=@`.
fn last_name(path: &str) -> &str {
    if path.starts_with("/dev/") { "" } else { path.rsplit(['/', '@']).next().unwrap_or(path) }
}

/// False when there is no room for another key.
fn note<K: Ord>(seen: &mut BTreeMap<K, BTreeSet<Site>>, key: K, site: Site) -> bool {
    if seen.len() >= limits::FINDINGS && !seen.contains_key(&key) {
        return false;
    }
    let sites = seen.entry(key).or_default();
    sites.insert(site);
    if sites.len() > limits::EVIDENCE {
        sites.pop_last();
    }
    true
}
