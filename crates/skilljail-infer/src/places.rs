//! Turns a path as a skill spells it into a path as a manifest spells it.

use std::path::Path;

use skilljail_core::classes::{Class, REGISTRY};
use skilljail_core::git::layout::{self, Role};
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::path::Spelling;
use skilljail_core::policy::system::{DATA_FOLDERS, PROGRAM_FOLDERS};

use crate::sources::Sources;
use crate::syntax::Language;
use crate::value::UNKNOWN;

pub const SKILL: &str = "$SKILL";
pub const PLUGIN: &str = "$PLUGIN";
pub const WORKSPACE: &str = "$WORKSPACE";
pub const TMP: &str = "$TMP";
pub const DATA: &str = "$DATA";
const LOCAL: [&str; 5] = [SKILL, PLUGIN, WORKSPACE, TMP, DATA];

/// Any other absolute path is a URL's path, a slash command or `/path/to/file`.
#[rustfmt::skip]
const ROOTS: [&str; 12] = [
    "etc", "var", "opt", "usr", "run", "srv", "mnt", "media", "Library", "Applications", "Volumes", "System",
];

/// Other spellings of an anchor. `*` is any one name.
const ALIASES: [(&str, &str); 10] = [
    ("$HOME", "~"),
    ("${HOME}", "~"),
    ("/home/*", "~"),
    ("/Users/*", "~"),
    ("/root", "~"),
    ("/tmp", TMP),
    ("/var/tmp", TMP),
    ("/private/tmp", TMP),
    // What some clients substitute in a skill's text.
    ("{baseDir}", SKILL),
    ("{SKILL_DIR}", SKILL),
];

/// The narrowest rule that covers `text`, if it needs one.
pub fn locate(kind: GrantKind, text: &str, cwd: Option<&str>, skill: &Sources) -> Option<String> {
    if text.is_empty() || text.len() > 1024 || text.contains("://") || text.contains('\n') {
        return None;
    }
    let is_own_file = kind != GrantKind::Write && names_own_file(text, skill);
    let text = anchored(text, cwd);
    let (anchor, rest) = text.split_once('/').unwrap_or((&text, ""));
    let mut parts: Vec<&str> = Vec::new();
    for part in rest.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." {
            parts.push(part);
        } else if parts.pop().is_none() {
            return (is_own(anchor) && skill.in_plugin).then(|| PLUGIN.into());
        }
    }
    let known = parts.iter().take_while(|part| !is_blank(part)).count();
    let place = [&[anchor], &parts[..known]].concat().join("/");
    let sensitive = |path: &str| !classes(&Grant { kind, value: path.into() }).is_empty();
    match anchor {
        // A skill cannot hide `~/.ssh/run.sh` by shipping a file of that name.
        _ if is_own_file && !sensitive(&place) => Some(SKILL.into()),
        SKILL | PLUGIN | TMP | DATA => Some(anchor.into()),
        // `$dir/.env` is a secret wherever `$dir` is.
        WORKSPACE if known < parts.len() && !sensitive(&place) => {
            let tail = parts.iter().rposition(|part| is_blank(part)).map_or(0, |last| last + 1);
            let named = format!("{WORKSPACE}/{}", parts[tail..].join("/"));
            Some(if sensitive(&named) { named } else { place })
        }
        WORKSPACE => Some(place),
        "" if !parts.first().is_some_and(|root| ROOTS.contains(root)) => None,
        _ if sensitive(&place) => Some(place),
        // Widening `~/$name` to the whole home directory would be a guess, and a costly one.
        "~" => (known > 0 || parts.is_empty()).then_some(place),
        "" if known > 1 => {
            let mut system = PROGRAM_FOLDERS.iter().chain(&DATA_FOLDERS);
            let readable = system.any(|folder| Path::new(&place).starts_with(folder));
            (kind == GrantKind::Write || !readable).then_some(place)
        }
        _ => None,
    }
}

/// `text` from one of a manifest's anchors. A path that starts with an unknown part is most often
/// an argument, and so in the project.
pub fn anchored(text: &str, cwd: Option<&str>) -> String {
    for (alias, anchor) in ALIASES {
        let rest = match alias.strip_suffix('*') {
            Some(parent) => {
                text.strip_prefix(parent).map(|it| &it[it.find('/').unwrap_or(it.len())..])
            }
            None => text.strip_prefix(alias),
        };
        if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            return format!("{anchor}{rest}");
        }
    }
    match text.split('/').next().unwrap_or_default() {
        first if matches!(first, "" | "~") || LOCAL.contains(&first) => text.into(),
        first if first.starts_with(UNKNOWN) => format!("{WORKSPACE}/{text}"),
        _ => format!("{}/{text}", cwd.unwrap_or(WORKSPACE)),
    }
}

/// Whether a string of unknown use is plainly a path, and one that `workspace` may not cover.
pub fn is_outside(text: &str) -> bool {
    let rooted = ["~/", "$HOME/", "${HOME}/", "/"].iter().any(|start| text.starts_with(start));
    // `~/Library/Application Support` has a space, but a sentence that starts with a path has more.
    rooted && text.matches(' ').count() <= usize::from(text.contains("/Library/"))
}

/// Authors spell the way to their own files as `scripts/a.py`, or with the place where they
/// expect to be installed before it.
pub fn names_own_file(text: &str, skill: &Sources) -> bool {
    let text = text.trim_start_matches("./");
    let holds = |name: &str| skill.names.contains(name.trim_end_matches('/'));
    let mut tails = text.match_indices('/').map(|(slash, _)| &text[slash + 1..]);
    // A bare `package.json` or `README.md` is the project's, even if the skill has one too.
    let is_script = text.rsplit_once('.').is_some_and(|(_, end)| Language::named(end).is_some());
    let installed = is_script || text.starts_with(UNKNOWN) || text.contains("skills/");
    ((is_script || text.contains('/')) && holds(text))
        || (installed && tails.any(|tail| tail.contains('/') && holds(tail)))
        || (is_script && holds(&format!("scripts/{text}")))
        || (text.starts_with("scripts/") && holds("scripts"))
}

pub fn is_own(place: &str) -> bool {
    place == SKILL || place == PLUGIN
}

pub fn is_local(place: &str) -> bool {
    LOCAL.contains(&place.split('/').next().unwrap_or_default())
}

/// A name that is filled in later: a variable, a wildcard, or a blank such as `FILE` or `{name}`.
fn is_blank(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-+@ ".contains(c);
    !name.chars().all(plain)
        || name.chars().all(|c| c.is_ascii_uppercase() || "_-".contains(c))
        || name.starts_with(['-', ' '])
        || name.contains("...")
        || name == "path"
}

/// The classes that a manifest must declare to hold this rule, the most specific first.
pub fn classes(Grant { kind, value }: &Grant) -> Vec<Class> {
    let writes = *kind == GrantKind::Write;
    let anchor = value.split('/').next().unwrap_or_default();
    if !(writes || *kind == GrantKind::Read) || !matches!(anchor, "" | "~" | WORKSPACE) {
        return Vec::new();
    }
    // Core asks the volume about near misses in case. No volume answers for this root, so the
    // draft does not depend on the machine.
    let rooted = Path::new("/dev/null").join(value.trim_start_matches('/'));
    let spelling = Spelling::new(&rooted);
    let steers_git = || {
        matches!(layout::role(&rooted), Role::Forbidden | Role::Checked(_))
            || rooted.ends_with(".git/hooks")
    };
    let within = |place: &&str| {
        value.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let mut found: Vec<_> = REGISTRY
        .iter()
        .filter(|members| writes || members.read_is_sensitive)
        .filter(|members| {
            members.places.iter().any(within)
                || members.is_named_in(&spelling, 0)
                || (members.class == Class::GitHooks && steers_git())
        })
        .collect();
    found.sort_by_key(|members| !members.read_is_sensitive);
    found.iter().map(|members| members.class).collect()
}
