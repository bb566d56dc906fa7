//! Lays a question out for Claude Code's dialog, which shows ten rows of it and cuts off the rest.

use crate::decision::FOOTNOTE_BREAK;

const ROWS: usize = 10;
/// What is left of an 80-column terminal, less what is lost at the end of a wrapped row.
const COLUMNS: usize = 72;
const LIST_ITEM: &str = "\n  - ";
const HOW_TO_READ: &str = "Cut off below? Say no, and type /skilljail question to read all of it.";

fn fits(question: &str) -> bool {
    // Footnotes grant nothing, so they may be cut off.
    let essential = question.split(FOOTNOTE_BREAK).next().unwrap_or_default();
    essential.lines().map(|line| line.chars().count().div_ceil(COLUMNS)).sum::<usize>() <= ROWS
}

/// `question` with each list run together if it is too long, and with a warning if it still is.
pub fn for_dialog(question: &str) -> String {
    if fits(question) {
        return question.into();
    }
    let packed = question.replace(&format!(":{LIST_ITEM}"), ": ").replace(LIST_ITEM, "; ");
    if fits(&packed) { packed } else { format!("{HOW_TO_READ}\n{packed}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_hosts(count: usize) -> String {
        let hosts = (0..count).map(|n| format!("  - connect to h{n}.example\n"));
        format!("It can only:\n{}\n{}", String::from_iter(hosts), "A footnote.\n".repeat(9))
    }

    #[test]
    fn a_long_question_is_packed_and_then_says_that_it_is_cut_off() {
        assert_eq!(for_dialog(&with_hosts(9)), with_hosts(9));
        let packed = for_dialog(&with_hosts(10));
        assert!(packed.starts_with("It can only: connect to h0.example; connect to h1."));
        assert!(for_dialog(&with_hosts(40)).starts_with(HOW_TO_READ));
    }
}
