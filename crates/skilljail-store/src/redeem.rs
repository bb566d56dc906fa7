//! Which errand a command that has reached the runner is on.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use crate::ledger::{Errand, Ledger, Ticket};
use crate::session::Session;
use crate::{Result, StoreError, guard};

/// How much of a transcript's end is searched for an Esc. Missing one only leaves a command jailed.
const TAIL_BYTES: u64 = 1 << 20;
const INTERRUPTED: &str = "[Request interrupted by user";

impl Session<'_> {
    /// Uses up the command's ticket, which leaves the receipt. `None` for a command of the user's own.
    pub fn redeem(&self, ledger: &mut Ledger, text: &str) -> Result<Option<Errand>> {
        ledger.client.has_handed_over = true;
        let token = guard::token_of(text);
        let has_token = |ticket: &&mut Ticket| token.is_some() && ticket.token.as_deref() == token;
        if let Some(ticket) = ledger.tickets.iter_mut().find(has_token) {
            if std::mem::replace(&mut ticket.taken, true) {
                return Err(StoreError::NotRun("this command's ticket has been used"));
            }
            let (call, errand) = (ticket.call.clone(), ticket.errand.clone());
            // The client runs a command only after a yes to any dialog about it.
            if let Some(effect) = ledger.take_pending(&call) {
                self.apply(ledger, effect)?;
            }
            return Ok(Some(errand));
        }
        let is_awaited = |ticket: &Ticket| ticket.outlives_turn() && !ticket.taken;
        if !ledger.tickets.iter().any(is_awaited)
            && is_interrupted(&ledger.client.transcript, &ledger.last_acted)
        {
            return Ok(None);
        }
        let is_for_text = |ticket: &&mut Ticket| {
            let same = matches!(&ticket.errand, Errand::Run { command, .. } if command.trim() == text.trim());
            same && ticket.token.is_none() && !ticket.taken
        };
        if let Some(ticket) = ledger.tickets.iter_mut().rfind(is_for_text) {
            ticket.taken = true;
            return Ok(Some(ticket.errand.clone()));
        }
        let under =
            match ledger.inline.iter().position(|(command, _)| command.trim() == text.trim()) {
                Some(index) => Some(ledger.inline.remove(index).1),
                None => {
                    ledger.unticketed += 1;
                    // Another hook has rewritten it, so it is most likely the latest that is awaited.
                    let agent = ledger
                        .tickets
                        .iter()
                        .rfind(|ticket| !ticket.taken)
                        .and_then(|ticket| ticket.agent.as_deref());
                    ledger.governing(agent).cloned()
                }
            };
        let under =
            under.ok_or(StoreError::NotRun("no skill is in play in this session; run it again"))?;
        Ok(Some(Errand::Run { command: text.into(), under }))
    }
}

/// An Esc fires no hook, so the client's note of it in the transcript is the only sign.
///
/// A prompt could imitate the note, but it is older than any command that it leads to.
fn is_interrupted(transcript: &Path, since: &str) -> bool {
    let mut tail = Vec::new();
    let _ = File::open(transcript).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.read_to_end(&mut tail)
    });
    let tail = String::from_utf8_lossy(&tail);
    let lines = tail.lines().filter(|line| line.contains(INTERRUPTED));
    lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()).any(|entry| {
        let text = entry["message"]["content"][0]["text"].as_str().unwrap_or_default();
        entry["type"] == "user"
            && text.starts_with(INTERRUPTED)
            && entry["timestamp"].as_str() > Some(since)
    })
}
