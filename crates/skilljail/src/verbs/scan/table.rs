//! A scan as a table for the terminal, with each item's worst flags under its row.

use super::Summary;
use super::item::{Item, describe_unread};
use crate::risk_flags::{MAX_SHOWN, describe};

/// A longer cell pushes the rest of its own row to the right.
const MAX_COLUMN_WIDTH: usize = 44;
pub const HEADINGS: [&str; 6] = ["Level", "Name", "Kind", "State", "Code", "Reach"];

pub fn cells(item: &Item) -> [String; 6] {
    [
        item.verdict().unwrap_or("-").into(),
        item.name.clone(),
        item.kind.name().into(),
        item.state.name().unwrap_or("-").into(),
        item.code_in_words(),
        item.reach_in_words(),
    ]
}

pub fn render(items: &[Item], summary: &Summary) -> String {
    if items.is_empty() {
        return "No skills are installed here.".into();
    }
    let rows: Vec<_> =
        [HEADINGS.map(str::to_uppercase)].into_iter().chain(items.iter().map(cells)).collect();
    let widths: [usize; 6] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(MAX_COLUMN_WIDTH)
    });
    let line = |row: &[String; 6]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  "));
        format!("{}\n", String::from_iter(cells).trim_end())
    };
    let (indent, max) =
        (" ".repeat(widths[0] + 4), if items.len() == 1 { usize::MAX } else { MAX_SHOWN });
    let mut text = line(&rows[0]);
    for (item, row) in items.iter().zip(&rows[1..]) {
        text += &line(row);
        let flags =
            item.flags.iter().map(|flag| format!("{}: {}", flag.level.name(), describe(flag)));
        let unread = item.unread.iter().map(|it| format!("unread: {}", describe_unread(it)));
        for lines in [Vec::from_iter(flags), Vec::from_iter(unread)] {
            text.extend(lines.iter().take(max).map(|line| format!("{indent}{line}\n")));
            text.extend(
                (lines.len() > max).then(|| format!("{indent}and {} more\n", lines.len() - max)),
            );
        }
    }
    format!("{text}\n{}", summary.in_words())
}
