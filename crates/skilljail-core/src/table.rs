//! Reads the tab-separated tables in `data/`, which are compiled in.

/// The rows of `table`, less comments and blank lines. Each table's test reads all of its rows.
pub(crate) fn rows<const COLUMNS: usize>(
    table: &'static str,
) -> impl Iterator<Item = [&'static str; COLUMNS]> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        let columns = Vec::from_iter(line.split('\t').filter(|column| !column.is_empty()));
        columns.try_into().unwrap_or_else(|_| panic!("`{line}` must have {COLUMNS} columns"))
    })
}
