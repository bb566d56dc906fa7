//! Reads `config.toml` as people write it: in any letter case, and perhaps pasted from a web page.

use std::path::Path;

use serde::de::DeserializeOwned;
use skilljail_core::input::{
    NO_BREAK_SPACE_HINT, NO_BREAK_SPACE_PROBLEM, line_with_no_break_space,
};
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::{Result, StoreError};

/// Tables whose keys the user chooses, and which therefore keep their case.
const NAMED_BY_USER: [&str; 1] = ["secrets"];
/// Keys whose value is one of a few names.
const CHOICES: [&str; 3] = ["after_turn", "backend", "reads"];
/// The names that can stand in place of an amount.
const AMOUNTS: [&str; 2] = ["forever", "none"];

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    let mut lowered = text.to_owned();
    if let Ok(table) = DeTable::parse(text) {
        lower_names(table.get_ref(), true, &mut lowered);
    }
    // `[Undo]` beside `[undo]` is reported as a duplicate, as it should be.
    let table = DeTable::parse(&lowered).map(lift_jail_reads);
    table.and_then(|table| T::deserialize(Deserializer::from(table))).map_err(|error| {
        let line =
            error.span().map_or(1, |span| text[..span.start].matches('\n').count() as u64 + 1);
        let problem = error.message().trim();
        match line_with_no_break_space(text, line) {
            Some(line) => {
                let cause = format!("line {line}: {NO_BREAK_SPACE_PROBLEM} ({problem})");
                StoreError::file(path, cause, NO_BREAK_SPACE_HINT)
            }
            None => StoreError::file(
                path,
                format!("line {line}: {problem}"),
                "correct or remove that line",
            ),
        }
    })
}

/// Moves `reads` out of the table `jail`, to a top-level key that is spelt `jail.reads`.
fn lift_jail_reads(mut table: Spanned<DeTable>) -> Spanned<DeTable> {
    if let Some(DeValue::Table(jail)) = table.get_mut().get_mut("jail").map(Spanned::get_mut)
        && let Some(value) = jail.remove("reads")
    {
        table.get_mut().insert(Spanned::new(value.span(), "jail.reads".into()), value);
    }
    table
}

/// Rewrites the names in `text`, from which `table` was parsed, so that every offset stays the same.
fn lower_names(table: &DeTable, has_fixed_keys: bool, text: &mut String) {
    for (key, value) in table {
        let is_one_of =
            |names: &[&str], name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        let is_key = |names: &[&str]| has_fixed_keys && is_one_of(names, key.get_ref());
        let is_name = match value.get_ref() {
            DeValue::String(name) => is_key(&CHOICES) || is_one_of(&AMOUNTS, name),
            DeValue::Table(inner) => {
                lower_names(inner, !is_key(&NAMED_BY_USER), text);
                false
            }
            _ => false,
        };
        for (span, is_lowered) in [(key.span(), has_fixed_keys), (value.span(), is_name)] {
            text.get_mut(span)
                .filter(|_| is_lowered)
                .into_iter()
                .for_each(str::make_ascii_lowercase);
        }
    }
}
