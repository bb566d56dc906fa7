//! Differential tests: the compiled profile must allow nothing that the policy refuses.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;
use skilljail_core::backend::Backend;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, Refusal};

use super::evaluator::Sandbox;
use crate::fixture::{Home, SKILL};
use crate::plan::Plan;

#[rustfmt::skip]
const PROJECTS: [&str; 6] = [
    "project", "a (b) [c]* \"d\" \\é$", ".codex/worktrees/x", "node_modules/x", "p/.claude/worktrees/x", ".ssh/x",
];
#[rustfmt::skip]
const READS: [&str; 9] = [
    "$WORKSPACE", "~", "/", "~/.aws", "~/.claude/projects", "$WORKSPACE/**/.env", "~/{a,sub}/*.key", "$TMP", "~/[!a]/?",
];
#[rustfmt::skip]
const WRITES: [&str; 11] = [
    "$WORKSPACE", "$WORKSPACE", "~", "$TMP", "$DATA/a/sub", "~/new/a/sub", "$WORKSPACE/.vscode", "$WORKSPACE/.git/hooks",
    "$WORKSPACE/.vscode/**/.env", "~/.config/gh", "~/sub/[a-c$]*",
];
const DENIALS: [&str; 6] = [
    "$WORKSPACE/sub/a",
    "$WORKSPACE/**/*.key",
    "~/a",
    "$TMP/sub/a",
    "$WORKSPACE/*/sub/**/b.key",
    "$WORKSPACE/**/a/sub",
];
const CLASSES: [&str; 7] =
    ["secrets", "ssh", "cloud-creds", "history", "editor-config", "git-hooks", "agent-config"];

#[rustfmt::skip]
const NAMES: [&str; 54] = [
    "a", "a", "sub", "sub", "b.key", "é", "new", ".env", ".env.local", ".env.example", "id_rsa", ".ssh", ".aws", ".config",
    "gh", "git", "autostart", ".zshrc", ".claude", "worktrees", "work", "projects", "CLAUDE.md", ".mcp.json", ".vscode",
    "x.code-workspace", ".husky", "node_modules", "site-packages", ".skilljail", "install", "skilljail", "__pycache__",
    ".git", "hooks", "config", "config.lock", "index.lock", "HEAD", "ORIG_HEAD", "objects", "refs", "logs", "lfs", "info",
    "alternates", "exclude", "commondir", "gitdir", "modules", "rebase-merge", "git-rebase-todo", "tAbCdEf", "a.sample",
];

#[derive(Clone, Debug)]
struct Case {
    project: &'static str,
    manifest: String,
    regexes_ignore_case: bool,
    /// Each is a starting directory, and the path components below it.
    paths: Vec<(Index, Vec<&'static str>)>,
}

fn cases() -> impl Strategy<Value = Case> {
    let manifest = (
        subsequence(&READS[..], 0..4),
        subsequence(&WRITES[..], 1..6),
        subsequence(&DENIALS[..], 0..3),
    );
    let manifest = manifest.prop_map(|(read, write, deny)| {
        let declare =
            CLASSES.map(|class| serde_json::json!({"class": class, "why": "it is tested"}));
        serde_json::json!({"fs": {"read": read, "write": write, "deny": deny}, "declare": declare})
            .to_string()
    });
    let path = (any::<Index>(), prop::collection::vec(select(&NAMES[..]), 0..4));
    (select(&PROJECTS[..]), manifest, any::<bool>(), prop::collection::vec(path, 150)).prop_map(
        |(project, manifest, regexes_ignore_case, paths)| Case {
            project,
            manifest,
            regexes_ignore_case,
            paths,
        },
    )
}

struct Subject {
    home: Home,
    plan: Plan,
    sandbox: Sandbox,
    paths: Vec<(PathBuf, PathBuf)>,
}

fn subject(case: &Case) -> Subject {
    let home = Home::with_project(case.project);
    for directory in [".git", ".git/modules/lib/x", "vendor/bare"] {
        ["HEAD", "objects/a", "refs/a"]
            .iter()
            .for_each(|file| _ = home.write(home.project.join(directory).join(file), ""));
    }
    [".git/logs/HEAD", ".git/logs/refs/a", "half/objects/a", "half/refs/a"]
        .iter()
        .for_each(|file| _ = home.write(home.project.join(file), ""));
    let plan = home.plan(&case.manifest, Backend::Seatbelt);
    let sandbox = Sandbox::of(&plan, case.regexes_ignore_case);
    #[rustfmt::skip]
    let in_project = [
        "", "", "", "sub", "a/sub", ".vscode", "node_modules/a", ".claude", ".claude/worktrees/a", ".git", ".git", ".git/objects",
        ".git/logs", ".git/worktrees/a", ".git/modules/lib/x", "vendor/bare", "half",
    ];
    let mut starts = Vec::from(in_project.map(|directory| home.project.join(directory)));
    starts.extend(
        ["", "", ".config", ".claude", "sub", SKILL].map(|directory| home.path.join(directory)),
    );
    starts.extend(plan.private_dirs.as_ref().unwrap().pairs().map(|(_, real)| real.to_path_buf()));
    starts.extend(["/usr", "/private/etc", "/etc"].map(PathBuf::from));
    let paths = case
        .paths
        .iter()
        .map(|(start, names)| (start.get(&starts).clone(), names.iter().collect()))
        .collect();
    Subject { home, plan, sandbox, paths }
}

/// Each Seatbelt operation, with the matching question to the policy.
const QUESTIONS: [(&str, Access, FileKind); 8] = [
    ("file-read-data", Access::Read, FileKind::File),
    ("file-clone", Access::Read, FileKind::File),
    ("file-write-data", Access::Write, FileKind::File),
    ("file-link", Access::Write, FileKind::File),
    ("file-write-unlink", Access::Write, FileKind::File),
    ("file-write-create", Access::Write, FileKind::File),
    ("file-write-create", Access::Write, FileKind::Folder),
    ("file-write-create", Access::Write, FileKind::Special),
];

impl Subject {
    fn verdict(&self, access: Access, kind: FileKind, path: &CanonicalPath) -> Result<(), Refusal> {
        let files = &self.plan.files;
        if access == Access::Read {
            files.decide(access, path)
        } else {
            files.decide_write(path, kind)
        }
        .map(drop)
    }

    /// Where the profile may allow what the policy refuses.
    fn may_be_looser(&self, kind: FileKind, path: &CanonicalPath) -> bool {
        // The sweep after the command gives such a file its inert name.
        self.plan.files.inert_name(path).is_some()
            // git takes no directory for a repository's `HEAD`.
            || (kind == FileKind::Folder && *path == CanonicalPath::lexical(self.home.project.join("half/HEAD")))
    }

    /// Where the profile may refuse what the policy allows. `docs/macos.md` has the same list.
    fn may_be_stricter(&self, operation: &str, access: Access, path: &CanonicalPath) -> bool {
        let files = &self.plan.files;
        let rest = path.strip_prefix(&self.home.project).unwrap_or(path);
        let has = |names: &[&str]| rest.iter().any(|part| names.iter().any(|name| part == *name));
        let in_package = has(&["node_modules", "site-packages"]);
        let is_secret = has(&[".env", ".env.local", "id_rsa", ".ssh"]);
        let is_move = ["file-write-create", "file-write-unlink"].contains(&operation);
        let is_own_root = self
            .plan
            .private_dirs
            .iter()
            .flat_map(|places| places.pairs())
            .any(|(_, root)| root == path);
        let holds_bare = self.home.project.join("vendor/bare/HEAD").starts_with(path);
        let mut globs = files.denied().iter().filter(|rule| rule.path.is_glob());
        let leads_into_class = files
            .rules()
            .iter()
            .any(|rule| !rule.opens.is_empty() && rule.path.base().is_within(path));
        (is_move && leads_into_class)
            || (is_secret && (in_package || files.is_private(path)))
            || (access == Access::Write
                && (has(&[".git", "HEAD"]) || rest.starts_with("vendor/bare")))
            || (access == Access::Write
                && in_package
                && has(&[".claude", ".vscode", ".husky", ".config"]))
            || (is_move
                && (is_own_root
                    || holds_bare
                    || files.protected_paths().any(|place| place.is_within(path))))
            || globs.any(|rule| {
                let is_spread = rule.path.glob().is_some_and(|glob| glob.starts_with("**/"));
                (is_spread && has(&["b.key", "sub"]))
                    || (is_move && (has(&["a"]) || path.is_within(rule.path.base())))
            })
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(12, |count| count.parse().unwrap()),
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_profile_is_never_looser_than_the_policy_and_stricter_only_as_documented(case in cases()) {
        let subject = subject(&case);
        for (start, rest) in &subject.paths {
            let path = CanonicalPath::lexical(start.join(rest));
            for (operation, access, kind) in QUESTIONS {
                let (policy, profile) = (subject.verdict(access, kind, &path), subject.sandbox.allows_for(operation, &path, kind));
                let story = || format!("{operation} {kind:?} {path:?}: {policy:?} under {}", case.manifest);
                assert!(policy.is_ok() || !profile || subject.may_be_looser(kind, &path), "looser for {}", story());
                assert!(profile || policy.is_err() || subject.may_be_stricter(operation, access, &path), "stricter for {}", story());
            }
        }
    }

    #[test]
    fn what_is_protected_is_refused_in_any_case(case in cases()) {
        let subject = subject(&case);
        for (start, rest) in &subject.paths {
            let path = CanonicalPath::lexical(start.join(rest));
            let shouted = CanonicalPath::lexical(start.join(rest.as_os_str().to_ascii_uppercase()));
            for (operation, access, kind) in QUESTIONS {
                if !subject.may_be_looser(kind, &path) && subject.verdict(access, kind, &path).is_err_and(|refusal| refusal != Refusal::NotGranted) {
                    let is_allowed = subject.sandbox.allows_for(operation, &shouted, kind);
                    assert!(!is_allowed, "{operation} {kind:?} {shouted:?} under {}", case.manifest);
                }
            }
        }
    }

    #[test]
    fn no_folder_can_be_moved_to_where_a_secret_in_it_is_readable(case in cases()) {
        let Subject { home, plan, sandbox, paths } = &subject(&case);
        let tmp = &plan.private_dirs.as_ref().unwrap().tmp;
        let havens = [home.project.join("moved"), home.project.join("node_modules/moved"), home.path.join("moved"), tmp.join("moved")];
        let havens = havens.iter().filter(|haven| sandbox.allows_for("file-write-create", haven, FileKind::Folder));
        let havens: Vec<_> = havens.collect();
        for path in paths.iter().map(|(start, rest)| CanonicalPath::lexical(start.join(rest))) {
            if !matches!(plan.files.decide(Access::Read, &path), Err(Refusal::Denied(_) | Refusal::Sensitive { .. } | Refusal::SkillJail)) {
                continue;
            }
            assert!(!sandbox.allows("file-write-unlink", &path), "{path:?} can be renamed under {}", case.manifest);
            let can_move = |directory: &&Path| sandbox.allows_for("file-write-unlink", directory, FileKind::Folder);
            for directory in path.ancestors().skip(1).filter(can_move) {
                for haven in &havens {
                    let moved = CanonicalPath::lexical(haven.join(path.strip_prefix(directory).unwrap()));
                    let is_declared = plan.files.decide(Access::Read, &moved).is_ok_and(|rule| !rule.opens.is_empty());
                    assert!(is_declared || !sandbox.allows("file-read-data", &moved), "{path:?} to {moved:?} under {}", case.manifest);
                }
            }
        }
    }
}
