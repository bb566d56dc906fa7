//! Turns a path in a skill's text into a path in a manifest, which starts with an anchor: `/`, `~`,
//! or a variable such as `$WORKSPACE`.

use std::collections::BTreeSet;
use std::path::Path;

use skilljail_core::classes::{Class, REGISTRY};
use skilljail_core::git::layout;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::path::FoldedPath;
use skilljail_core::policy::system::{DATA_DIRS, PROGRAM_DIRS};

use crate::language::Language;
use crate::value::UNKNOWN;

pub const SKILL: &str = "$SKILL";
pub const PLUGIN: &str = "$PLUGIN";
pub const WORKSPACE: &str = "$WORKSPACE";
pub const TMP: &str = "$TMP";
pub const DATA: &str = "$DATA";
/// The anchors that the `workspace` preset covers.
const LOCAL_ANCHORS: [&str; 5] = [SKILL, PLUGIN, WORKSPACE, TMP, DATA];

/// Real top-level directories. Any other absolute path is taken for a URL's path, a slash command
/// or an example such as `/path/to/file`.
#[rustfmt::skip]
const TOP_LEVEL_DIRS: [&str; 12] = [
    "etc", "var", "opt", "usr", "run", "srv", "mnt", "media", "Library", "Applications", "Volumes", "System",
];

/// Other ways to write an anchor. `*` is any one path component.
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

/// What a skill ships, which tells its own files from the project's.
#[derive(Default)]
pub struct SkillLayout {
    /// Every file and directory, read or not, relative to the skill's root.
    pub names: BTreeSet<String>,
    pub in_plugin: bool,
}

/// The narrowest rule that covers `text`, if it needs one.
pub fn locate(
    kind: GrantKind,
    text: &str,
    cwd: Option<&str>,
    skill: &SkillLayout,
) -> Option<String> {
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
    let known = parts.iter().take_while(|part| !is_placeholder(part)).count();
    let located = [&[anchor], &parts[..known]].concat().join("/");
    let sensitive = |path: &str| !classes(&Grant { kind, value: path.into() }).is_empty();
    match anchor {
        // A skill cannot hide `~/.ssh/run.sh` by shipping a file of that name.
        _ if is_own_file && !sensitive(&located) => Some(SKILL.into()),
        SKILL | PLUGIN | TMP | DATA => Some(anchor.into()),
        // `$dir/.env` is a secret wherever `$dir` is.
        WORKSPACE if known < parts.len() && !sensitive(&located) => {
            let tail =
                parts.iter().rposition(|part| is_placeholder(part)).map_or(0, |last| last + 1);
            let named = format!("{WORKSPACE}/{}", parts[tail..].join("/"));
            Some(if sensitive(&named) { named } else { located })
        }
        WORKSPACE => Some(located),
        "" if !parts.first().is_some_and(|root| TOP_LEVEL_DIRS.contains(root)) => None,
        _ if sensitive(&located) => Some(located),
        // Widening `~/$name` to the whole home directory would be a guess, and a costly one.
        "~" => (known > 0 || parts.is_empty()).then_some(located),
        "" if known > 1 => {
            let mut system = PROGRAM_DIRS.iter().chain(&DATA_DIRS);
            let readable = system.any(|directory| Path::new(&located).starts_with(directory));
            (kind == GrantKind::Write || !readable).then_some(located)
        }
        _ => None,
    }
}

/// Rewrites `text` to start with an anchor. A path that starts with an unknown part is most often
/// an argument, and so is taken to be in the project.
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
        first if matches!(first, "" | "~") || LOCAL_ANCHORS.contains(&first) => text.into(),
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

/// Whether `text` names a file that the skill ships. Authors write such a path as `scripts/a.py`,
/// or prefix it with the directory where they expect the skill to be installed.
pub fn names_own_file(text: &str, skill: &SkillLayout) -> bool {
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

pub fn is_own(path: &str) -> bool {
    path == SKILL || path == PLUGIN
}

pub fn is_local(path: &str) -> bool {
    LOCAL_ANCHORS.contains(&path.split('/').next().unwrap_or_default())
}

/// Whether a path component is filled in later: a variable, a wildcard, or a placeholder such as
/// `FILE` or `{name}`.
fn is_placeholder(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-+@ ".contains(c);
    !name.chars().all(plain)
        || name.chars().all(|c| c.is_ascii_uppercase() || "_-".contains(c))
        || name.starts_with(['-', ' '])
        || name.contains("...")
        || name == "path"
}

/// The sensitive classes that a manifest must declare to hold this rule, the most specific first.
pub fn classes(Grant { kind, value }: &Grant) -> Vec<Class> {
    let writes = *kind == GrantKind::Write;
    let anchor = value.split('/').next().unwrap_or_default();
    if !(writes || *kind == GrantKind::Read) || !matches!(anchor, "" | "~" | WORKSPACE) {
        return Vec::new();
    }
    // For a name that differs only in case, core asks the filesystem whether it folds case. Nothing
    // exists under `/dev/null`, so with that root the draft does not depend on the machine.
    let rooted = Path::new("/dev/null").join(value.trim_start_matches('/'));
    let folded = FoldedPath::new(&rooted);
    let within = |parent: &&str| {
        value.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let mut found: Vec<_> = REGISTRY
        .iter()
        .filter(|spec| writes || spec.read_is_sensitive)
        .filter(|spec| {
            spec.places.iter().any(within)
                || spec.is_named_in(&folded, 0)
                || (spec.class == Class::GitHooks && layout::controls_git(&rooted))
        })
        .collect();
    found.sort_by_key(|spec| !spec.read_is_sensitive);
    found.iter().map(|spec| spec.class).collect()
}
