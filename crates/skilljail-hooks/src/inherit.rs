//! A forked session has a new id and an old conversation, so it rebuilds its skills from the transcript.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use skilljail_core::skill::Digest;
use skilljail_store::ledger::{InPlay, Ledger, remember};

use crate::Call;

/// Begins the note that the model gets with each skill, and so finds the ledger that governed it.
pub const SESSION_MARK: &str = "[SkillJail session ";
/// How the client begins a skill's text. It is all there is for a conversation from before SkillJail.
const SKILL_MARK: &str = "\"text\":\"Base directory for this skill: ";

pub fn from_transcript(call: &Call, ledger: &mut Ledger) -> Result<()> {
    let (mut sessions, mut folders) = (Vec::new(), Vec::new());
    for line in BufReader::new(open_when_written(&call.input.transcript_path)?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        for (mark, end, found) in
            [(SESSION_MARK, "]", &mut sessions), (SKILL_MARK, "\\n", &mut folders)]
        {
            let values = line.split(mark).skip(1).filter_map(|rest| rest.split_once(end));
            values.for_each(|(value, _)| remember(found, value.to_owned()));
        }
    }

    let others = sessions
        .iter()
        .filter(|id| **id != call.session.id)
        .filter_map(|id| call.session.store.session(id).ok());
    let mut earlier = others.map(|session| session.read()).collect::<Result<Vec<_>, _>>()?;
    let mut inherited = Vec::new();
    match earlier.iter_mut().rfind(|earlier| earlier.client.project == ledger.client.project) {
        Some(earlier) => {
            inherited.append(&mut earlier.skills);
            ledger.flows.append(&mut earlier.flows);
        }
        None => {
            let catalog = call.session.catalog(ledger);
            for skill in folders.iter().filter_map(|folder| catalog.at(Path::new(folder)).ok()) {
                inherited.push(InPlay {
                    tree: Digest::of(&skill)?.tree(),
                    skill,
                    active: false,
                    agent: None,
                });
            }
        }
    }
    inherited.retain(|entry| ledger.entry(&entry.skill).is_none());
    ledger.skills.splice(
        ..0,
        inherited.into_iter().map(|entry| InPlay { active: false, agent: None, ..entry }),
    );
    ledger.inherits = false;
    Ok(())
}

/// The client writes the transcript a moment after it has started the hook, and in one piece.
fn open_when_written(transcript: &Path) -> Result<File> {
    let size = || transcript.metadata().map_or(0, |file| file.len());
    let mut last = 0;
    for _ in 0..100 {
        match size() {
            now if now > 0 && now == last => break,
            now => last = now,
        }
        std::thread::sleep(Duration::from_millis(30));
    }
    File::open(transcript).context("this session continues another, and without its transcript SkillJail cannot tell which skills it holds; type /skilljail release")
}
