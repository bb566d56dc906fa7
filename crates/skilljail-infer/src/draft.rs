//! The result of inference. Every string in it is already escaped, and safe to print.

use std::fmt;

use serde::{Deserialize, Serialize};
use skilljail_core::classes::Class;
use skilljail_core::manifest::{Grant, GrantKind, is_program_path};
use skilljail_core::text::printable;

use crate::paths;

/// Presets that grant nothing beyond `workspace`.
const LOCAL_PRESETS: [&str; 2] = ["workspace", "coreutils"];

/// A proposed manifest: the rules that a skill seems to need, and what to check before granting
/// them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Draft {
    /// Sorted by kind, then by value.
    pub rules: Vec<Rule>,
    pub flags: Vec<Flag>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rule {
    #[serde(flatten)]
    pub grant: Grant,
    /// Whether the rule goes beyond the `workspace` preset, so only a person may grant it.
    pub reach: bool,
    pub class: Option<Class>,
    /// Empty for a rule that is known only from a denial.
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// Relative to the skill's directory.
    pub file: String,
    pub line: usize,
}

/// A risk that a person should review before approving the skill.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Flag {
    pub kind: FlagKind,
    pub detail: String,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagKind {
    DownloadAndRun,
    EncodeAndSend,
    HiddenUnicode,
    SensitivePath,
}

/// A file that was not read in full, or a need of that file's that no rule can meet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Skipped {
    pub file: String,
    pub reason: String,
}

impl Draft {
    pub fn reach(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.reach)
    }

    /// Adds a grant that a jailed run was refused. The skill chose what to try, so this too only
    /// proposes.
    pub fn add_observed(&mut self, grant: Grant, class: Option<Class>) {
        if !is_proposable(&grant) {
            let reason = printable(format_args!("`{grant}` cannot be written as a rule"));
            self.skipped.push(Skipped { file: "a jailed run".into(), reason });
            return;
        }
        let index = self.rules.binary_search_by(|rule| rule.grant.cmp(&grant));
        let index = index.unwrap_or_else(|index| {
            self.rules.insert(index, Rule::new(grant, Vec::new()));
            index
        });
        let rule = &mut self.rules[index];
        // A preset declares its own classes.
        rule.class = class.filter(|_| rule.grant.kind != GrantKind::Use).or(rule.class);
        rule.reach |= rule.class.is_some();
    }
}

impl Rule {
    pub(crate) fn new(grant: Grant, evidence: Vec<Evidence>) -> Self {
        let class = paths::classes(&grant).first().copied();
        let reach = match grant.kind {
            GrantKind::Exec if !is_program_path(&grant.value) => false,
            GrantKind::Read | GrantKind::Write | GrantKind::Exec => {
                class.is_some() || !paths::is_local(&grant.value)
            }
            GrantKind::Use => !LOCAL_PRESETS.contains(&grant.value.as_str()),
            GrantKind::Net | GrantKind::Listen | GrantKind::Env | GrantKind::Tool => true,
            GrantKind::Secret => true,
        };
        Self { grant, reach, class, evidence }
    }
}

/// Whether a rule is valid, and has no invisible character that could mislead its reviewer.
pub(crate) fn is_proposable(Grant { kind, value }: &Grant) -> bool {
    kind.check(value).is_ok() && printable(value) == *value && value.trim() == value
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for FlagKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::DownloadAndRun => "download-and-run",
            Self::EncodeAndSend => "encode-and-send",
            Self::HiddenUnicode => "hidden-unicode",
            Self::SensitivePath => "sensitive-path",
        })
    }
}
