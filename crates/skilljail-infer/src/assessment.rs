//! A skill's risk flags, each with a level. They inform a person, and no jail depends on them.

use std::cmp::Reverse;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skilljail_core::text::printable;

use crate::draft::{Evidence, Skipped};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Low,
    Medium,
    High,
}

/// Of two flags at one level, the earlier kind is shown first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RiskKind {
    CredentialExfiltration,
    RemoteShell,
    DownloadAndRun,
    EncodeAndSend,
    HiddenUnicode,
    SensitivePath,
    /// This and the next come from a skill's manifest and frontmatter, and not from inference.
    OverBroad,
    LoadEffect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RiskFlag {
    pub kind: RiskKind,
    pub level: Level,
    pub detail: String,
    /// The strongest evidence for it.
    #[serde(flatten)]
    pub at: Evidence,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub flags: Vec<RiskFlag>,
    /// The files that were not read in full, and that may therefore hide a flag.
    pub unread: Vec<Skipped>,
    /// The reach that its code seems to need, each as `KIND VALUE`.
    pub needs: Vec<String>,
    /// How many of its files are scripts.
    pub scripts: usize,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Low, Self::Medium, Self::High];

    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

impl FromStr for Level {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|it| it.name() == text).ok_or("write low, medium or high")
    }
}

impl RiskKind {
    pub const ALL: [Self; 8] = [
        Self::CredentialExfiltration,
        Self::RemoteShell,
        Self::DownloadAndRun,
        Self::EncodeAndSend,
        Self::HiddenUnicode,
        Self::SensitivePath,
        Self::OverBroad,
        Self::LoadEffect,
    ];

    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// The level of such a flag, unless its evidence calls for another.
    pub fn level(self) -> Level {
        self.row().1
    }

    /// What raises it, as a sentence.
    pub fn about(self) -> &'static str {
        self.row().2
    }

    #[rustfmt::skip]
    fn row(self) -> (&'static str, Level, &'static str) {
        use Level::{High, Medium};
        match self {
            Self::CredentialExfiltration => ("credential-exfiltration", High, "A credential is read and sent out."),
            Self::RemoteShell => ("remote-shell", High, "A shell is connected to another machine."),
            Self::DownloadAndRun => ("download-and-run", Medium, "Downloaded code is run."),
            Self::EncodeAndSend => ("encode-and-send", Medium, "Data is encoded and then sent out."),
            Self::HiddenUnicode => ("hidden-unicode", Medium, "A model reads characters here that a person does not see."),
            Self::SensitivePath => ("sensitive-path", Medium, "A path holds credentials, or makes something run later."),
            Self::OverBroad => ("over-broad", Medium, "The manifest asks for the whole home directory, the whole disk or any host."),
            Self::LoadEffect => ("load-effect", Medium, "Loading the skill has an effect that no jail can stop."),
        }
    }
}

impl RiskFlag {
    /// Sorts the worst first.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.level), self.kind)
    }
}

impl Assessment {
    /// The level of its worst flag.
    pub fn level(&self) -> Option<Level> {
        self.flags.iter().map(|flag| flag.level).max()
    }

    /// Escapes every string again. A skill may have taken over the program that printed them.
    pub fn escaped(mut self) -> Self {
        let flags = self.flags.iter_mut().flat_map(|it| [&mut it.detail, &mut it.at.file]);
        let unread = self.unread.iter_mut().flat_map(|it| [&mut it.file, &mut it.reason]);
        flags.chain(unread).chain(&mut self.needs).for_each(|text| *text = printable(&text));
        self
    }
}
