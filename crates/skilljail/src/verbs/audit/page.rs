//! The log as one page: each skill against what it touched and was refused.

use std::collections::{BTreeMap, BTreeSet};

use skilljail_store::audit::{Event, LogEntry, Verdict};

use super::text::{latest, time_of};
use crate::page::{self, escape};

/// The most rows in one list, and in the timeline. A page with more is too slow to open.
const MAX_ROWS: usize = 200;
const MAX_TIMELINE: usize = 2000;
const TOUCHED: [&str; 4] = ["Commands", "Files written", "Files read", "Hosts"];

/// How often each command, path or host occurs.
type Tally = BTreeMap<String, usize>;

#[derive(Default)]
struct Activity<'a> {
    versions: BTreeSet<&'a str>,
    /// In the order of [`TOUCHED`].
    touched: [Tally; 4],
    refused: Tally,
}

impl<'a> Activity<'a> {
    fn add(&mut self, entry: &'a LogEntry) {
        self.versions.extend(entry.skill_sha256.as_deref());
        let [commands, written, read, hosts] = &mut self.touched;
        let (tally, things) = match &entry.event {
            event if event.is_denial() => (&mut self.refused, vec![event.describe()]),
            Event::Command { command, .. } | Event::Start { command, .. } => {
                (commands, vec![command.clone()])
            }
            Event::Write { paths } => (written, paths.clone()),
            Event::Read { paths } => (read, paths.clone()),
            Event::Request { host, port, .. } => (hosts, vec![format!("{host}:{port}")]),
            _ => return,
        };
        things.into_iter().for_each(|thing| *tally.entry(thing).or_default() += 1);
    }

    fn row(&self, index: usize, name: &str) -> String {
        let cell = |tally: &Tally| format!("<td>{}", tally.values().sum::<usize>());
        format!(
            "<tr><th><a href=#skill-{index}>{}</a>{}<td{}>{}\n",
            escape(name),
            self.touched.iter().map(cell).collect::<String>(),
            if self.refused.is_empty() { "" } else { " class=bad" },
            self.refused.values().sum::<usize>()
        )
    }

    fn section(&self, index: usize, name: &str) -> String {
        let short = |hash: &&str| escape(hash.get(..12).unwrap_or(hash));
        let used = TOUCHED.iter().zip(&self.touched).filter(|(_, tally)| !tally.is_empty());
        let touched: String =
            used.map(|(title, it)| format!("<h4>{title}</h4>{}", list(it))).collect();
        let or_nothing =
            |html: String| if html.is_empty() { "<p class=dim>Nothing</p>".into() } else { html };
        format!(
            "<section id=skill-{index}><h2>{} <code class=dim>{}</code></h2><div class=sides>\n\
             <div class=touched><h3>Touched</h3>{}</div>\n\
             <div class=refused><h3{}>Refused</h3>{}</div></div></section>\n",
            escape(name),
            self.versions.iter().map(short).collect::<Vec<_>>().join(", "),
            or_nothing(touched),
            if self.refused.is_empty() { "" } else { " class=bad" },
            or_nothing(list(&self.refused)),
        )
    }
}

fn list(tally: &Tally) -> String {
    let item = |(thing, count): (&String, &usize)| match count {
        1 => format!("<li><code>{}</code>\n", escape(thing)),
        _ => format!("<li><code>{}</code> <span class=dim>×{count}</span>\n", escape(thing)),
    };
    let items: String = tally.iter().take(MAX_ROWS).map(item).collect();
    match tally.len() {
        0 => String::new(),
        1..=MAX_ROWS => format!("<ul>{items}</ul>"),
        all => {
            format!("<ul>{items}<li class=dim>and {} more; --json has them</ul>", all - MAX_ROWS)
        }
    }
}

fn integrity(tampered: &[&Verdict]) -> String {
    if tampered.is_empty() {
        return "<p class=intact>The hash chain of every log leads to its signed head.</p>\n"
            .into();
    }
    let findings = tampered.iter().flat_map(|verdict| {
        verdict.findings.iter().map(|finding| (format!("{}: {finding}", verdict.log), 1))
    });
    format!(
        "<div class=tampered><b>Tampered with. Do not trust what follows.</b>{}</div>\n",
        list(&findings.collect())
    )
}

fn timeline(entries: &[LogEntry]) -> String {
    let shown = latest(entries, MAX_TIMELINE);
    let row = |entry: &LogEntry| {
        format!(
            "<tr{}><td>{}<td>{}<td><code>{}</code>\n",
            if entry.event.is_denial() { " class=bad" } else { "" },
            escape(time_of(entry)),
            escape(entry.subject()),
            escape(&entry.event)
        )
    };
    format!(
        "<section><h2>Timeline <span class=dim>the latest {} of {} entries</span></h2>\n\
         <table class=timeline><tr><th>UTC<th>Skill<th>Event\n{}</table></section>\n",
        shown.len(),
        entries.len(),
        shown.iter().map(row).collect::<String>()
    )
}

pub fn render(entries: &[LogEntry], tampered: &[&Verdict]) -> String {
    let start = page::start("SkillJail audit log");
    let Some((first, last)) = entries.first().zip(entries.last()) else {
        return format!("{start}{}<p>There are no entries.</p>\n", integrity(tampered));
    };
    let mut skills: BTreeMap<&str, Activity> = BTreeMap::new();
    for entry in entries {
        if let Some(name) = entry.skill_name() {
            skills.entry(name).or_default().add(entry);
        }
    }
    let mut skills: Vec<_> = skills.into_iter().collect();
    skills.sort_by_key(|(_, activity)| activity.refused.is_empty());
    let each = || skills.iter().enumerate();
    format!(
        "{start}<p class=dim>{} to {} UTC</p>\n{}\
         <section><table class=overview><tr><th>Skill<th>{}<th>Refused\n{}</table></section>\n{}{}",
        escape(time_of(first)),
        escape(time_of(last)),
        integrity(tampered),
        TOUCHED.join("<th>").replace("Hosts", "Requests"),
        each().map(|(index, (name, activity))| activity.row(index, name)).collect::<String>(),
        each().map(|(index, (name, activity))| activity.section(index, name)).collect::<String>(),
        timeline(entries)
    )
}
