//! Verifies a log against its signed head, and says how and where it was tampered with.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use skilljail_core::skill::sha256;

use super::head::{Head, LockedHead};
use super::keys::{self, PublicKey};
use super::{Audit, line};
use crate::{Result, Store, StoreError};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Checks only the hashes and the head's signature. That proves an intact log, about a hundred
    /// times as fast. On any finding, every signature is checked to locate it.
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
    /// The entry has a valid signature, but comes from a copy of this log that went another way.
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
    /// The head is missing, or its signature is bad.
    NoHead,
    /// The installation's key did not certify the log's key.
    Uncertified,
    /// A writer found the head or the key gone, and went on with a new head.
    HeadLost {
        after: u64,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct TamperFinding {
    /// The line number in the file as it was found.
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
    /// An unfinished last line beyond what the head covers. That comes from a crash, and is not a finding.
    pub torn_line: Option<u64>,
    pub findings: Vec<TamperFinding>,
}

/// A line that the log's key signed.
struct SignedLine {
    line: u64,
    prev: String,
    hash: String,
}

impl Store<'_> {
    /// The public half of the installation's key. There is none before the first entry.
    pub fn install_key(&self) -> Result<Option<PublicKey>> {
        keys::install_public(&self.machine.state)
    }
}

impl Audit {
    /// `None` if the log never existed. Writers are kept out only while the head is read.
    ///
    /// With no `install` key given, the one in the state directory is trusted.
    pub fn verify(&self, install: Option<&PublicKey>, depth: Depth) -> Result<Option<Verdict>> {
        let files = &self.files;
        // A writer creates these after the head. Testing them first means that a log which is being
        // created at this moment is not reported as having lost its head.
        let has_begun = files.log().exists() || files.key().exists();
        let lock = LockedHead::for_reading(files)?;
        let text = lock.as_ref().map(LockedHead::read).transpose()?.unwrap_or_default();
        let length = files.log().metadata().ok().map(|file| file.len());
        drop(lock);

        let mut verdict = Verdict { log: files.name.clone(), ..Verdict::default() };
        let Some((head, key)) = Head::self_signed(&text) else {
            verdict.note(None, Fault::NoHead);
            return Ok((has_begun || !text.is_empty()).then_some(verdict));
        };
        verdict.head = Some(head.hash.clone());
        let trusted =
            install.map_or_else(|| keys::install_public(&files.state), |key| Ok(Some(*key)))?;
        if !trusted.is_some_and(|install| head.is_certified(&files.name, &install)) {
            verdict.note(None, Fault::Uncertified);
        }
        if let Some(after) = head.lost_at {
            verdict.note(None, Fault::HeadLost { after });
        }
        if length.is_none() && head.entries > 0 {
            verdict.note(None, Fault::Deleted { entries: head.entries });
            return Ok(Some(verdict));
        }

        let (path, mut signed, mut unsigned) = (files.log(), BTreeMap::new(), Vec::new());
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
                None => unsigned.push((number, latest)),
                Some(link) if signed.contains_key(&link.seq) => {
                    verdict.note(Some(number), Fault::Inserted);
                }
                Some(line::Link { seq, prev }) => {
                    if seq < latest {
                        verdict.note(Some(number), Fault::Reordered { seq, after: latest });
                    }
                    signed
                        .insert(seq, SignedLine { line: number, prev, hash: sha256(&line.bytes) });
                    latest = seq;
                }
            }
        }
        verdict.entries = signed.len() as u64;
        verdict.check_chain(&head, &signed);
        verdict.classify_gaps(&head, &signed, &unsigned);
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

    fn check_chain(&mut self, head: &Head, signed: &BTreeMap<u64, SignedLine>) {
        for (&seq, entry) in signed {
            let next = signed.get(&(seq + 1)).map(|next| &next.prev);
            let mut expected_hashes =
                next.into_iter().chain((seq == head.entries).then_some(&head.hash));
            if expected_hashes.any(|hash| *hash != entry.hash) {
                self.note(Some(entry.line), Fault::Replaced { seq });
            }
        }
    }

    /// Explains each missing entry and each unsigned line. An unsigned line where an entry is missing
    /// is that entry, edited.
    ///
    /// `unsigned` holds line numbers, each with the `seq` of the last signed entry before it.
    fn classify_gaps(
        &mut self,
        head: &Head,
        signed: &BTreeMap<u64, SignedLine>,
        unsigned: &[(u64, u64)],
    ) {
        let mut lines: BTreeMap<_, _> = signed.iter().map(|(seq, it)| (*seq, it.line)).collect();
        let last = head.entries.max(lines.last_key_value().map_or(0, |(seq, _)| *seq));
        for run in unsigned.chunk_by(|a, b| a.1 == b.1) {
            let missing = (run[0].1 + 1..=last).take_while(|seq| !signed.contains_key(seq));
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
            // The head covers the unfinished line, so it was cut off and not torn by a crash.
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
