//! The `${NAME}` and `${NAME:-default}` in a plugin's commands.
//!
//! The client would expand them from its own environment, which has the user's credentials. For a
//! pinned copy SkillJail does it, from the jail's.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::vars;

const OPTION: &str = "user_config.";

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{([A-Za-z_][\w.]*)(?::-([^}]*))?\}").expect("the pattern is valid")
});

/// The environment variable that holds what `name` refers to.
fn variable(name: &str) -> String {
    let option = name.strip_prefix(OPTION).map(|key| key.to_uppercase());
    option.map_or_else(|| name.into(), |key| format!("{}{key}", vars::PLUGIN_OPTION))
}

/// Replaces each reference for which `value_of` has a value, or that has a default. `value_of` gets
/// the name of an environment variable.
pub fn expand(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    replace_references(text, |name, default| value_of(&variable(name)).or(default.map(Into::into)))
}

/// As [`expand`], for a hook, in which the client expands only its directories and the options.
pub fn expand_clients_own(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    replace_references(text, |name, default| {
        (is_clients_own(name) && default.is_none()).then(|| value_of(&variable(name)))?
    })
}

/// `replacement` gets each reference's name and default. With `None`, the reference stays.
fn replace_references(
    text: &str,
    mut replacement: impl FnMut(&str, Option<&str>) -> Option<String>,
) -> String {
    // Most texts have no reference, and need not pay for compiling the regex.
    if !text.contains("${") {
        return text.into();
    }
    let replace = |found: &Captures| {
        replacement(&found[1], found.get(2).map(|it| it.as_str()))
            .unwrap_or_else(|| found[0].into())
    };
    REFERENCE.replace_all(text, replace).into()
}

pub(super) fn names_in(text: &str) -> Vec<String> {
    let mut names = Vec::from_iter(REFERENCE.captures_iter(text).map(|found| found[1].to_owned()));
    names.sort();
    names.dedup();
    names
}

/// Whether the client fills this name in from what it knows of the plugin.
pub(super) fn is_clients_own(name: &str) -> bool {
    name.starts_with(OPTION) || vars::DIRECTORIES.contains(&name)
}

/// The `env` with which the client hands the wrapper each option that `text` refers to.
pub(super) fn option_variables(text: &str) -> BTreeMap<String, String> {
    let options = names_in(text).into_iter().filter(|name| name.starts_with(OPTION));
    options.map(|name| (variable(&name), format!("${{{name}}}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_takes_its_value_then_its_default_and_else_stays() {
        let value_of = |name: &str| {
            ["A", "CLAUDE_PLUGIN_OPTION_KEY"].contains(&name).then(|| "${B:-x}".to_owned())
        };
        let expanded = expand("${A} ${user_config.key} ${B:-b} ${C} $A", value_of);
        assert_eq!(expanded, "${B:-x} ${B:-x} b ${C} $A");
    }
}
