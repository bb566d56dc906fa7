//! Holds a log against its head, and says what was done to it and where.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use skilljail_core::skill::sha256;

use super::head::{Head, Locked};
use super::keys::{self, PublicKey};
use super::{Audit, line};
use crate::{Result, Store, StoreError};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// A whole chain under a signed head is proof enough, and a hundred times as fast to check.
    Chain,
    EverySignature,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "fault", rename_all = "kebab-case")]
pub enum Fault {
    Edited {
        seq: u64,
    },
    Inserted,
    Removed {
        from: u64,
        to: u64,
    },
    Reordered {
        seq: u64,
        after: u64,
    },
    /// Well signed, but from another history of this log.
    Replaced {
        seq: u64,
    },
    CutOff {
        from: u64,
        to: u64,
    },
    Deleted {
        entries: u64,
    },
    NoHead,
    Uncertified,
    HeadLost {
        after: u64,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct TamperFinding {
    /// In the log as it is now.
    pub line: Option<u64>,
    #[serde(flatten)]
    pub fault: Fault,
}

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub log: String,
    pub entries: u64,
    /// The last hash that the head vouches for.
    pub head: Option<String>,
    /// An unfinished last line past the head: a crash, and no tampering.
    pub torn_line: Option<u64>,
    pub findings: Vec<TamperFinding>,
}

/// A line that the log's key signed.
struct Genuine {
    line: u64,
    prev: String,
    hash: String,
}

impl Store<'_> {
    /// The public half of the install's key. There is none before the first entry.
    pub fn install_key(&self) -> Result<Option<PublicKey>> {
        keys::install_public(&self.machine.state)
    }
}

impl Audit {
    /// `None` if this log was never begun. Writers wait only while the head is read.
    ///
    /// With no `install` key given, the one in the state directory is trusted.
    pub fn verify(&self, install: Option<&PublicKey>, depth: Depth) -> Result<Option<Verdict>> {
        let place = &self.place;
        // These are made after the head, so one that is seen first has a head to be seen second.
        let has_begun = place.log().exists() || place.key().exists();
        let lock = Locked::for_reading(place)?;
        let text = lock.as_ref().map(Locked::read).transpose()?.unwrap_or_default();
        let length = place.log().metadata().ok().map(|file| file.len());
        drop(lock);

        let mut verdict = Verdict { log: place.name.clone(), ..Verdict::default() };
        let Some((head, key)) = Head::self_signed(&text) else {
            verdict.note(None, Fault::NoHead);
            return Ok((has_begun || !text.is_empty()).then_some(verdict));
        };
        verdict.head = Some(head.hash.clone());
        let trusted =
            install.map_or_else(|| keys::install_public(&place.state), |key| Ok(Some(*key)))?;
        if !trusted.is_some_and(|install| head.is_certified(&place.name, &install)) {
            verdict.note(None, Fault::Uncertified);
        }
        if let Some(after) = head.lost_at {
            verdict.note(None, Fault::HeadLost { after });
        }
        if length.is_none() && head.entries > 0 {
            verdict.note(None, Fault::Deleted { entries: head.entries });
            return Ok(Some(verdict));
        }

        let (path, mut genuine, mut strangers) = (place.log(), BTreeMap::new(), Vec::new());
        let mut latest = 0;
        for (number, line) in (1..).zip(line::read(&path, 0..length.unwrap_or(0))?) {
            let line = line.map_err(StoreError::io(&path))?;
            if !line.is_whole {
                verdict.torn_line = Some(number);
                break;
            }
            let link = line.link().filter(|link| {
                (depth == Depth::Chain && (1..=head.entries).contains(&link.seq))
                    || line::is_signed_by(&line.bytes, &key)
            });
            match link {
                None => strangers.push((number, latest)),
                Some(link) if genuine.contains_key(&link.seq) => {
                    verdict.note(Some(number), Fault::Inserted);
                }
                Some(line::Link { seq, prev }) => {
                    if seq < latest {
                        verdict.note(Some(number), Fault::Reordered { seq, after: latest });
                    }
                    genuine.insert(seq, Genuine { line: number, prev, hash: sha256(&line.bytes) });
                    latest = seq;
                }
            }
        }
        verdict.entries = genuine.len() as u64;
        verdict.check_chain(&head, &genuine);
        verdict.account(&head, &genuine, &strangers);
        verdict.findings.sort_by_key(|finding| finding.line);
        if depth == Depth::Chain && !verdict.findings.is_empty() {
            return self.verify(install, Depth::EverySignature);
        }
        Ok(Some(verdict))
    }
}

impl Verdict {
    fn note(&mut self, line: Option<u64>, fault: Fault) {
        self.findings.push(TamperFinding { line, fault });
    }

    fn check_chain(&mut self, head: &Head, genuine: &BTreeMap<u64, Genuine>) {
        for (&seq, entry) in genuine {
            let next = genuine.get(&(seq + 1)).map(|next| &next.prev);
            let mut witnesses = next.into_iter().chain((seq == head.entries).then_some(&head.hash));
            if witnesses.any(|hash| *hash != entry.hash) {
                self.note(Some(entry.line), Fault::Replaced { seq });
            }
        }
    }

    /// An unsigned line that stands where an entry is missing is that entry, edited.
    ///
    /// Each stranger comes with the entry that was last seen before it.
    fn account(&mut self, head: &Head, genuine: &BTreeMap<u64, Genuine>, strangers: &[(u64, u64)]) {
        let mut lines: BTreeMap<_, _> = genuine.iter().map(|(seq, it)| (*seq, it.line)).collect();
        let last = head.entries.max(lines.last_key_value().map_or(0, |(seq, _)| *seq));
        for run in strangers.chunk_by(|a, b| a.1 == b.1) {
            let missing = (run[0].1 + 1..=last).take_while(|seq| !genuine.contains_key(seq));
            let mut missing = missing.fuse();
            for &(line, _) in run {
                let seq = missing.next();
                self.note(Some(line), seq.map_or(Fault::Inserted, |seq| Fault::Edited { seq }));
                lines.extend(seq.map(|seq| (seq, line)));
            }
        }
        let (mut expected, mut end) = (1, 0);
        for (seq, line) in lines {
            if seq > expected {
                self.note(Some(line), Fault::Removed { from: expected, to: seq - 1 });
            }
            (expected, end) = (seq + 1, end.max(line));
        }
        if expected <= last {
            // The head had vouched for that line, so no crash tore it.
            self.torn_line = None;
            self.note(Some(end + 1), Fault::CutOff { from: expected, to: last });
        }
    }
}

impl fmt::Display for TamperFinding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let span = |from, to| match from == to {
            true => format!("entry {from} was"),
            false => format!("entries {from} to {to} were"),
        };
        self.line.map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        f.write_str(&match self.fault {
            Fault::Edited { seq } => format!("entry {seq} was edited"),
            Fault::Inserted => "this line was inserted".into(),
            Fault::Removed { from, to } => format!("{} removed before this line", span(from, to)),
            Fault::Reordered { seq, after } => {
                format!("reordered: entry {seq} follows entry {after}")
            }
            Fault::Replaced { seq } => {
                format!("entry {seq} was replaced by another of that number")
            }
            Fault::CutOff { from, to } => format!("{} cut off the end", span(from, to)),
            Fault::Deleted { entries } => format!("the log was deleted, up to entry {entries}"),
            Fault::NoHead => "its head was deleted or edited, so nothing in it is proven".into(),
            Fault::Uncertified => "the install's key did not certify this log's key".into(),
            Fault::HeadLost { after } => {
                format!(
                    "its head or key was lost after entry {after}, so entries may be missing there"
                )
            }
        })
    }
}
