//! Which errand a command that has reached the runner is on.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use serde_json::Value;
use skilljail_core::denial::Denial;
use subtle::ConstantTimeEq;

use crate::ledger::{Errand, Ledger, Ticket};
use crate::session::Session;
use crate::{Result, StoreError, guard};

/// How much of a transcript's end is searched for an Esc. Missing one only leaves a command jailed.
const TAIL_BYTES: u64 = 1 << 20;
const INTERRUPTED: &str = "[Request interrupted by user";

/// What becomes of a command. A refusal is no error, since the ledger must keep what led to it.
pub enum Redemption {
    Errand(Errand),
    UsersOwn,
    /// Why not, as the agent is told it.
    Refused(String),
}

impl Session<'_> {
    /// Uses up the command's ticket, which leaves the receipt.
    pub fn redeem(&self, ledger: &mut Ledger, text: &str) -> Result<Redemption> {
        ledger.client.has_handed_over = true;
        // Text that the hook has seen may quote a token, and is not thereby showing one.
        let is_announced = ledger.tickets.iter().any(|ticket| is_for_text(ticket, text))
            || ledger.inline.iter().any(|(command, _)| command.trim() == text.trim());
        let is_token = |token: &&str| token.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (errand, call) = match guard::token_of(text).filter(is_token).filter(|_| !is_announced)
        {
            Some(token) => match take_ticket(ledger, token) {
                Some(ticket) => (ticket.errand, Some(ticket.call)),
                None => {
                    ledger.lockout.fail(SystemTime::now());
                    return self.fail(ledger, "its ticket is unknown, or has been used");
                }
            },
            None => match errand_without_token(ledger, text)? {
                Some(errand) => (errand, None),
                None => return Ok(Redemption::UsersOwn),
            },
        };
        if ledger.lockout.left(SystemTime::now()).is_some() {
            return self.fail(ledger, "too many bad tickets have locked the session out");
        }
        if let Some(why) = ledger.state.standstill().filter(|_| ledger.is_in_play()) {
            self.log_refusal(ledger, &format!("the session is {}", ledger.state))?;
            return Ok(Redemption::Refused(format!("not run, because {why}.")));
        }
        if let Some(call) = call {
            ledger.lockout = Default::default();
            // The client runs a command only after a yes to any dialog about it.
            if let Some(effect) = ledger.take_pending(&call) {
                self.apply(ledger, effect)?;
            }
        }
        Ok(Redemption::Errand(errand))
    }

    /// The reason is for the user's log. Whoever showed the ticket learns nothing of it.
    fn fail(&self, ledger: &Ledger, reason: &str) -> Result<Redemption> {
        let _ = self.log_refusal(ledger, reason);
        Ok(Redemption::Refused("authentication failed".into()))
    }

    fn log_refusal(&self, ledger: &Ledger, reason: &str) -> Result<()> {
        let skill = ledger.governing(None).map_or("", |entry| &entry.skill.name);
        self.audit().record(skill, (&Denial::new("run a command".into(), reason, None)).into())
    }
}

/// Compares every byte of every ticket, so that the time taken tells nothing of any.
fn take_ticket(ledger: &mut Ledger, token: &str) -> Option<Ticket> {
    let fits = |ticket: &&mut Ticket| {
        ticket.token.as_ref().is_some_and(|own| own.as_bytes().ct_eq(token.as_bytes()).into())
    };
    let ticket = ledger.tickets.iter_mut().filter(fits).last()?;
    (!std::mem::replace(&mut ticket.taken, true)).then(|| ticket.clone())
}

fn is_for_text(ticket: &Ticket, text: &str) -> bool {
    let same =
        matches!(&ticket.errand, Errand::Run { command, .. } if command.trim() == text.trim());
    same && ticket.token.is_none() && !ticket.taken
}

/// `None` for a command of the user's own.
fn errand_without_token(ledger: &mut Ledger, text: &str) -> Result<Option<Errand>> {
    let is_awaited = |ticket: &Ticket| ticket.outlives_turn() && !ticket.taken;
    if !ledger.tickets.iter().any(is_awaited)
        && is_interrupted(&ledger.client.transcript, &ledger.last_acted)
    {
        return Ok(None);
    }
    if let Some(ticket) = ledger.tickets.iter_mut().rfind(|ticket| is_for_text(ticket, text)) {
        ticket.taken = true;
        return Ok(Some(ticket.errand.clone()));
    }
    let under = match ledger.inline.iter().position(|(command, _)| command.trim() == text.trim()) {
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
