//! A scan as SARIF 2.1.0, for a code host to show on a pull request.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use skilljail_infer::{Level, RiskKind};

use super::item::{Item, describe_unread};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// The rule for a file that was not read in full.
const UNREAD: &str = "unread";
/// All but RFC 3986's unreserved characters and `/`.
const ENCODED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The files below `cwd` get relative URIs, which is what a code host matches to its repository.
pub fn render(items: &[Item], cwd: &Path) -> Value {
    let rule = |id: &str, level, text: &str| json!({"id": id, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level_name(level)}});
    let rules = RiskKind::ALL.iter().map(|kind| rule(kind.name(), kind.level(), kind.about()));
    let rules = rules.chain([rule(UNREAD, Level::Medium, "A file was not read in full.")]);
    let mut results = Vec::new();
    for item in items {
        let result = |id: &str, level, text: &str, file: &str, line: usize| {
            json!({
                "ruleId": id,
                "level": level_name(level),
                "message": {"text": literal(&format!("{}: {text}", item.name))},
                "locations": [{"physicalLocation": {
                    "artifactLocation": {"uri": uri(&item.path_of(file), cwd)},
                    "region": {"startLine": line.max(1)},
                }}],
            })
        };
        let (flags, unread) = (item.flags.iter(), item.unread.iter());
        results.extend(
            flags.map(|it| result(it.kind.name(), it.level, &it.detail, &it.at.file, it.at.line)),
        );
        results.extend(
            unread.map(|it| result(UNREAD, Level::Medium, &describe_unread(it), &it.file, 1)),
        );
    }
    let driver = json!({"name": "SkillJail", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules)});
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]})
}

fn level_name(level: Level) -> &'static str {
    match level {
        Level::Low => "note",
        Level::Medium => "warning",
        Level::High => "error",
    }
}

/// Even a plain SARIF message has syntax: `{0}` is a placeholder, and `[text](uri)` is a link.
fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace("](", "] (")
}

fn uri(path: &Path, cwd: &Path) -> String {
    let (scheme, path) = match path.strip_prefix(cwd) {
        Ok(below) if below.as_os_str().is_empty() => ("", Path::new(".")),
        Ok(below) => ("", below),
        Err(_) => ("file://", path),
    };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ENCODED_IN_URI))
}
