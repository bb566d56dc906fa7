use std::fs;
use std::path::PathBuf;

use super::*;
use crate::manifest::{Grant, GrantKind};
use crate::policy::Violation;
use crate::workspace::Workspace;

/// A home, a project and a skill in a scratch directory, with the state moved out of the home.
struct Fixture {
    root: CanonicalPath,
    host: HostEnv,
    workspace: Workspace,
    skill: Skill,
    manifest: Manifest,
    approved_files: Digest,
    _scratch: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = CanonicalPath::resolve(scratch.path()).unwrap();
        for directory in ["home", "state/manifests", "project/.claude", "skill"] {
            fs::create_dir_all(root.join(directory)).unwrap();
        }
        fs::write(root.join("skill/SKILL.md"), "Say hello.\n").unwrap();
        let env = [("HOME", "home"), ("SKILLJAIL_HOME", "state")]
            .map(|(name, directory)| (name.into(), root.join(directory).display().to_string()));
        let host = HostEnv::new(env.into(), root.join("bin")).unwrap();
        let workspace = Workspace::open(&host, &root.join("project"), &[]).unwrap();
        let skill = Skill {
            name: "hello".into(),
            id: root.join("skill").display().to_string(),
            root: CanonicalPath::resolve(&root.join("skill")).unwrap(),
            found_at: root.join("skill"),
            plugin: None,
        };
        let (manifest, approved_files) = (Manifest::workspace_only(), Digest::of(&skill).unwrap());
        Self { root, host, workspace, skill, manifest, approved_files, _scratch: scratch }
    }

    fn scope(&self) -> Scope<'_> {
        Scope::new(&self.host, &self.workspace, &self.skill)
    }

    fn approved<'a>(&'a self, observed: Observed<'a>) -> Evidence<'a> {
        let approval = Approval {
            manifest: &self.manifest,
            files: &self.approved_files,
            users_manifest: None,
        };
        Evidence::Approved { approval, observed }
    }

    fn authorize(&self, evidence: Evidence) -> Result<ApprovedPolicy, AuthorizeError> {
        authorize(evidence, &Additions::default(), self.scope())
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.root.join(file), text).unwrap();
    }

    fn allows(&self, policy: &Policy, access: Access, file: &str) -> bool {
        policy.files.decide(access, &CanonicalPath::resolve(&self.root.join(file)).unwrap()).is_ok()
    }
}

#[test]
fn an_unchanged_skill_gets_its_manifest_and_the_sessions_grants() {
    let it = Fixture::new();
    let grants = [Grant { kind: GrantKind::Env, value: "API_TOKEN".into() }];
    let evidence = it.approved(Observed::Now(&it.approved_files));
    let policy = authorize(evidence, &granting(&grants), it.scope()).unwrap();
    assert!(it.allows(&policy, Access::Write, "project/notes.txt"));
    assert_eq!(policy.env, ["API_TOKEN"]);
}

#[test]
fn changed_files_are_refused_and_named() {
    let it = Fixture::new();
    it.write("skill/run.sh", "true\n");
    let now = Digest::of(&it.skill).unwrap();
    for observed in [Observed::Now(&now), Observed::AtLoad { tree_sha256: &now.tree() }] {
        match it.authorize(it.approved(observed)).unwrap_err() {
            AuthorizeError::FilesChanged { changes } => {
                assert_eq!(listed(changes, 8), "run.sh (new)")
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_loaded_skill_is_accepted_if_it_was_approved_as_loaded_or_as_it_is() {
    let it = Fixture::new();
    it.authorize(it.approved(Observed::AtLoad { tree_sha256: "an older version" })).unwrap();
    it.write("skill/run.sh", "true\n");
    let tree_sha256 = &it.approved_files.tree();
    it.authorize(it.approved(Observed::AtLoad { tree_sha256 })).unwrap();
}

#[test]
fn a_changed_users_manifest_is_refused() {
    let it = Fixture::new();
    fs::write(it.skill.users_manifest(&it.host), "uses: [git]\n").unwrap();
    let refusal = it.authorize(it.approved(Observed::Now(&it.approved_files))).unwrap_err();
    assert!(matches!(refusal, AuthorizeError::UsersManifestChanged), "{refusal:?}");
}

#[test]
fn a_skill_that_cannot_be_hashed_is_refused() {
    let it = Fixture::new();
    fs::remove_dir_all(&it.skill.root).unwrap();
    let refusal = it.authorize(it.approved(Observed::AtLoad { tree_sha256: "" })).unwrap_err();
    assert!(matches!(refusal, AuthorizeError::Unreadable(_)), "{refusal:?}");
}

#[test]
fn a_project_that_moves_the_approvals_voids_all_evidence_that_grants() {
    let it = Fixture::new();
    it.write("project/.claude/settings.json", r#"{"env": {"SKILLJAIL_HOME": "/anywhere"}}"#);
    let manifest = &it.manifest;
    for evidence in [
        it.approved(Observed::Now(&it.approved_files)),
        it.approved(Observed::AtLoad { tree_sha256: &it.approved_files.tree() }),
        Evidence::RunOnce { manifest },
        Evidence::Development { manifest },
    ] {
        match it.authorize(evidence).unwrap_err() {
            AuthorizeError::ApprovalsMoved { settings_file } => {
                assert!(settings_file.ends_with("project/.claude/settings.json"))
            }
            other => panic!("{other:?}"),
        }
    }
    it.authorize(Evidence::Sealed).unwrap();
}

#[test]
fn a_manifest_that_does_not_resolve_is_refused() {
    let it = Fixture::new();
    let manifest = &Manifest { uses: vec!["no-such-preset".into()], ..Manifest::default() };
    let refusal = it.authorize(Evidence::RunOnce { manifest }).unwrap_err();
    assert!(matches!(refusal, AuthorizeError::Manifest(_)), "{refusal:?}");
}

#[test]
fn only_development_makes_the_skills_directory_writable() {
    let it = Fixture::new();
    let manifest = &it.manifest;
    let developed = it.authorize(Evidence::Development { manifest }).unwrap();
    assert!(it.allows(&developed, Access::Write, "skill/run.sh"));
    let scope = Scope { editable: true, ..it.scope() };
    let once = authorize(Evidence::RunOnce { manifest }, &Additions::default(), scope).unwrap();
    assert!(!it.allows(&once, Access::Write, "skill/run.sh"));
}

#[test]
fn a_sealed_skill_and_the_drafter_read_the_skill_and_take_no_grant() {
    let it = Fixture::new();
    let grants = [Grant { kind: GrantKind::Use, value: "workspace".into() }];
    let client_files: [(Access, PathBuf); 1] = [(Access::Read, it.root.join("home/output"))];
    let scope = Scope { client_files: &client_files, ..it.scope() };
    let program = &CanonicalPath::resolve("/bin/sh".as_ref()).unwrap();
    let readable = std::slice::from_ref(&scope.skill.root);
    for evidence in [Evidence::Sealed, Evidence::Helper(HelperJail::Drafter { program, readable })]
    {
        let policy = authorize(evidence, &granting(&grants), scope).unwrap();
        assert!(it.allows(&policy, Access::Read, "skill/SKILL.md"));
        assert!(!it.allows(&policy, Access::Write, "skill/SKILL.md"));
        assert!(!it.allows(&policy, Access::Read, "project/notes.txt"));
        assert!(!it.allows(&policy, Access::Read, "home/output"));
    }
}

#[test]
fn a_manifest_that_breaks_a_composition_rule_says_which() {
    let it = Fixture::new();
    for (path, violation) in [
        ("~/.bashrc", Some(Violation::UndeclaredPersistence)),
        ("$SKILL/run.sh", Some(Violation::RunsOutside)),
        ("/proc/sys", None),
        ("$WORKSPACE/notes.txt", None),
    ] {
        let manifest = Manifest::parse(&format!("fs: {{write: '{path}'}}")).unwrap();
        assert_eq!(Policy::violation(&manifest, it.scope()), violation, "{path}");
    }
}

#[test]
fn a_copy_of_an_approved_policy_cannot_change_its_references() {
    let it = Fixture::new();
    it.write("project/CLAUDE.md", "@imported.md\n");
    let policy = it.authorize(Evidence::RunOnce { manifest: &it.manifest }).unwrap();
    assert!(!it.allows(&policy, Access::Write, "project/imported.md"));
    policy.files.clone().detach_references().set(Default::default());
    assert!(!it.allows(&policy, Access::Write, "project/imported.md"));
}

fn granting(grants: &[Grant]) -> Additions {
    let mut additions = Additions::default();
    grants.iter().for_each(|grant| additions.add(grant));
    additions
}
