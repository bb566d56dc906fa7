//! `scan`: every skill, agent and plugin with its state, reach, code and risk flags, the worst first.

mod item;
mod page;
mod sarif;
mod table;

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;
use skilljail_core::client::inventory::Inventory;
use skilljail_core::path::CanonicalPath;
use skilljail_core::text::{listed, printable};
use skilljail_core::workspace::Workspace;
use skilljail_infer::Level;

use crate::arguments::ScanArgs;
use crate::context::CliContext;
use crate::risk_flags::{self, BATCH_SIZE};
use item::Item;

/// Where stderr is a log and no terminal, progress is a line after this many items.
const ITEMS_PER_PROGRESS_LINE: usize = 5 * BATCH_SIZE;

/// How many items there are, how many have each level as their worst, and how many were not read in full.
#[derive(Serialize)]
struct Summary {
    scanned: usize,
    high: usize,
    medium: usize,
    low: usize,
    unread: usize,
}

pub fn scan(cli: &CliContext, arguments: &ScanArgs) -> Result<bool> {
    let Inventory { skills, plugins, unsearched } = inventory(cli, &arguments.paths)?;
    // A manifest resolves only in some project, and a scan may start where none can be, as at home.
    let empty = tempfile::tempdir().context("cannot make a scratch folder; check TMPDIR")?;
    let workspace = cli.workspace().or_else(|_| Workspace::open(cli.host(), empty.path(), &[]))?;

    let total = skills.len() + plugins.len();
    let skills = skills.iter().map(|(kind, skill)| Item::of_skill(cli, &workspace, *kind, skill));
    let mut pending = skills.chain(plugins.iter().map(|it| Item::of_plugin(cli, &workspace, it)));
    let mut items = Vec::new();
    while items.len() < total {
        show_progress(items.len(), total);
        let (batch, subjects): (Vec<_>, Vec<_>) = pending.by_ref().take(BATCH_SIZE).unzip();
        let outcomes = risk_flags::assess(cli, &subjects, None);
        items.extend(batch.into_iter().zip(outcomes).map(|(item, outcome)| item.with(outcome)));
    }
    show_progress(total, total);
    items.extend(unsearched.iter().map(|(path, reason)| Item::unsearched(cli, path, reason)));
    items.sort_by(|a, b| b.concern().cmp(&a.concern()).then_with(|| a.name.cmp(&b.name)));

    let fails = |item: &&Item| {
        arguments.fail_on.is_some_and(|level| item.level >= Some(level) || !item.unread.is_empty())
    };
    let failed: Vec<_> = items.iter().filter(fails).map(|item| &item.name).collect();
    let summary = Summary::of(&items);
    if arguments.sarif {
        let _ = writeln!(std::io::stdout(), "{:#}", sarif::render(&items, &cli.cwd));
    } else if arguments.html {
        let _ = std::io::stdout().write_all(page::render(cli.host(), &items, &summary).as_bytes());
    } else {
        let report = json!({"ok": failed.is_empty(), "summary": summary, "items": items});
        cli.report(report, table::render(&items, &summary));
    }
    if let Some(level) = arguments.fail_on.filter(|_| !failed.is_empty()) {
        let (level, names) = (level.name(), listed(&failed, 5));
        eprintln!("skilljail: flagged {level} or worse, or not read in full: {names}");
    }
    Ok(failed.is_empty())
}

fn inventory(cli: &CliContext, texts: &[String]) -> Result<Inventory> {
    let catalog = cli.catalog();
    if texts.is_empty() {
        return Ok(catalog.inventory());
    }
    let locate = |text: &String| -> Result<_> {
        let path = cli.cwd.join(cli.host().expand(text));
        if path.exists() {
            return Ok(CanonicalPath::resolve(&path)?);
        }
        let plugin = catalog.plugins().iter().find(|plugin| plugin.name == *text);
        let root = cli.skill(text).map(|it| it.root).ok().or(plugin.map(|it| it.root.clone()));
        root.with_context(|| {
            format!("`{}` is no folder, and no installed skill or plugin", printable(text))
        })
    };
    let paths: Vec<_> = texts.iter().map(locate).collect::<Result<_>>()?;
    let found = catalog.inventory_of(&paths);
    // A mistyped path in a pipeline must not pass.
    ensure!(
        found.skills.len() + found.plugins.len() + found.unsearched.len() > 0,
        "there is no skill, agent or plugin in {}",
        listed(texts, 5)
    );
    Ok(found)
}

fn show_progress(done: usize, total: usize) {
    let mut stderr = std::io::stderr();
    let _ = match stderr.is_terminal() {
        true if done == total => write!(stderr, "\r\x1b[K"),
        true => write!(stderr, "\rScanned {done} of {total}"),
        false if (1..total).contains(&done) && done.is_multiple_of(ITEMS_PER_PROGRESS_LINE) => {
            writeln!(stderr, "skilljail: scanned {done} of {total}")
        }
        false => Ok(()),
    };
}

impl Summary {
    fn of(items: &[Item]) -> Self {
        let [low, medium, high] =
            Level::ALL.map(|level| items.iter().filter(|it| it.level == Some(level)).count());
        let unread = items.iter().filter(|item| !item.unread.is_empty()).count();
        Self { scanned: items.len(), high, medium, low, unread }
    }

    fn in_words(&self) -> String {
        let Self { scanned, high, medium, low, unread } = self;
        format!(
            "Scanned {scanned}: {high} high, {medium} medium, {low} low; {unread} not read in full. Flags come from reading the files, so having none does not make a skill safe."
        )
    }
}
