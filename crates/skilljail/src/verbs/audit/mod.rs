//! `audit`: the log as a timeline or a page, its verification, and its pruning.

mod filter;
mod page;
mod text;

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::Write as _;

use anyhow::{Result, ensure};
use serde_json::json;
use skilljail_core::text::{listed, printable};
use skilljail_store::audit::{Depth, Event, LogEntry, PublicKey, Summary, Verdict};

use crate::arguments::{AuditArgs, AuditTask};
use crate::context::CliContext;
use text::{latest, time_of};

/// Without `--last`, the text shows this many of the latest entries.
const MAX_SHOWN: usize = 200;
const MAX_FINDINGS_SHOWN: usize = 20;

pub fn audit(cli: &CliContext, arguments: &AuditArgs) -> Result<bool> {
    let session = cli.session.as_ref().filter(|_| !arguments.all);
    let logs = session.map_or_else(|| cli.store.audits(), |session| vec![session.audit()]);
    let verdicts = |key: Option<PublicKey>, depth| {
        let each = logs.iter().filter_map(|log| log.verify(key.as_ref(), depth).transpose());
        each.collect::<Result<Vec<_>, _>>()
    };
    match &arguments.task {
        Some(AuditTask::Verify { key }) => {
            let key = key.as_deref().map(str::parse).transpose().map_err(anyhow::Error::msg)?;
            let verdicts = verdicts(key, Depth::EverySignature)?;
            let key = if key.is_some() { key } else { cli.store.install_key()? };
            ensure!(
                session.is_none() || !verdicts.is_empty(),
                "this session has no log; `{} audit verify --all` checks those that there are",
                cli.host().command_name()
            );
            Ok(verify(cli, key, &verdicts))
        }
        Some(AuditTask::Prune) => {
            let removed = cli.store.expire_logs()?;
            let names = if removed.is_empty() { "none".into() } else { listed(&removed, 10) };
            cli.report(json!({"removed": removed}), format!("Old logs removed: {names}."));
            Ok(true)
        }
        None => {
            let log = session.map_or_else(|| cli.store.whole_log(), |it| it.audit().read())?;
            let verdicts = verdicts(None, Depth::Chain)?;
            let logged = log.entries.len();
            let entries = filter::apply(cli, &arguments.filter, log.entries);
            let lines = without_repeats(&entries);
            let tampered: Vec<_> = verdicts.iter().filter(|it| !it.findings.is_empty()).collect();
            let summary = Summary::of(&entries);
            let latest = |entries, max| latest(entries, arguments.last.unwrap_or(max));
            if arguments.html {
                let _ = std::io::stdout()
                    .write_all(page::render(latest(&lines, usize::MAX), &tampered).as_bytes());
            } else {
                let shown = latest(&lines, MAX_SHOWN);
                cli.report(
                    json!({"entries": latest(&entries, usize::MAX), "summary": summary, "unreadable": log.unreadable, "tampered": tampered}),
                    timeline(shown, lines.len() - shown.len()) + &totals(&entries, logged, &summary) + &tamper_warning(cli, &tampered),
                );
            }
            let is_clean = summary.denials == 0 && log.unreadable == 0 && tampered.is_empty();
            Ok(is_clean || !arguments.fail_on_denial)
        }
    }
}

/// Drops the `Start` entry of each command whose end is logged too.
fn without_repeats(entries: &[LogEntry]) -> Vec<LogEntry> {
    let mut ended: HashMap<_, usize> = HashMap::new();
    let is_shown = |LogEntry { session, skill, event, .. }: &&LogEntry| {
        let (Event::Command { command, .. } | Event::Start { command, trusted: false }) = event
        else {
            return true;
        };
        let ends = ended.entry((session.clone(), skill.clone(), command.clone())).or_default();
        if matches!(event, Event::Command { .. }) {
            *ends += 1;
            return true;
        }
        ends.checked_sub(1).map(|left| *ends = left).is_none()
    };
    let mut shown: Vec<_> = entries.iter().rev().filter(is_shown).cloned().collect();
    shown.reverse();
    shown
}

fn timeline(shown: &[LogEntry], hidden: usize) -> String {
    let mut text = String::new();
    if hidden > 0 {
        let _ = writeln!(text, "({hidden} earlier entries; --last N shows more)");
    }
    let width = shown.iter().map(|entry| entry.subject().len()).max().unwrap_or(0).min(24);
    for entry in shown {
        let (skill, event) = (printable(entry.subject()), printable(&entry.event));
        let _ = writeln!(text, "{}  {skill:width$}  {event}", time_of(entry));
    }
    text
}

/// `entries` are those of the `logged` ones that passed the filter.
fn totals(entries: &[LogEntry], logged: usize, summary: &Summary) -> String {
    let mut text = match entries.len() {
        0 => "No entry of the log matches.\n".into(),
        all if all == logged => format!("In all: {summary}.\n"),
        _ => format!("In the entries that match: {summary}.\n"),
    };
    let had_no_jail = |entry: &LogEntry| {
        matches!(entry.event, Event::Start { trusted: true, .. } | Event::Unjailed { .. })
    };
    if entries.iter().any(had_no_jail) {
        text += "What ran with no jail may have used the network too; that is not logged.\n";
    }
    text
}

fn tamper_warning(cli: &CliContext, tampered: &[&Verdict]) -> String {
    if tampered.is_empty() {
        return String::new();
    }
    let names = listed(tampered.iter().map(|verdict| &verdict.log), 5);
    format!("TAMPERED: {names}. `{} audit verify` says where.\n", cli.host().command_name())
}

fn verify(cli: &CliContext, key: Option<PublicKey>, verdicts: &[Verdict]) -> bool {
    let mut text = String::new();
    for Verdict { log, entries, head, torn_line, findings } in verdicts {
        let _ = match head.as_ref().filter(|_| findings.is_empty()) {
            Some(head) => writeln!(
                text,
                "{}: intact up to entry {entries}, head {}",
                printable(log),
                printable(head)
            ),
            None => writeln!(text, "{}: TAMPERED", printable(log)),
        };
        for finding in findings.iter().take(MAX_FINDINGS_SHOWN) {
            let _ = writeln!(text, "  {finding}");
        }
        if findings.len() > MAX_FINDINGS_SHOWN {
            let _ = writeln!(
                text,
                "  and {} more; --json has them",
                findings.len() - MAX_FINDINGS_SHOWN
            );
        }
        if let Some(line) = torn_line {
            let _ =
                writeln!(text, "  line {line} is torn, as by a crash; it was never acknowledged");
        }
    }
    let failed = verdicts.iter().filter(|verdict| !verdict.findings.is_empty()).count();
    let key = key.map(|key| key.to_string());
    let _ = write!(
        text,
        "Logs checked: {}, tampered with: {failed}. Install key: {}",
        verdicts.len(),
        key.as_deref().unwrap_or("none")
    );
    cli.report(json!({"intact": failed == 0, "key": key, "logs": verdicts}), text);
    failed == 0
}
