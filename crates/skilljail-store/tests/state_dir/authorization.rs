//! Sessions, `run`, `run --yes` and `mcp` get their jails by the same checks.

use skilljail_core::manifest::{Grant, GrantKind, Manifest};
use skilljail_store::effective::{Authorization, Purpose, SealReason};
use skilljail_store::session_state::{LoadedSkill, PendingChange};

use crate::Scratch;

fn name_of(authorization: Authorization) -> &'static str {
    match authorization {
        Authorization::Jailed { .. } => "jailed",
        Authorization::Trusted { .. } => "trusted",
        Authorization::Sealed(SealReason::NotApproved) => "not approved",
        Authorization::Sealed(SealReason::Changed { .. }) => "changed",
        Authorization::Sealed(SealReason::ApprovalsMoved { .. }) => "moved",
        Authorization::Sealed(SealReason::Banned(_)) => "banned",
    }
}

/// What a session, `run`, `run --yes` and `mcp` each get.
fn outcomes(it: &Scratch) -> [&'static str; 4] {
    let (state, loaded) = it.load();
    let alone = |purpose| it.store().authorize(&it.skill, &it.workspace, purpose);
    let in_session = it.session().authorize(&state, &loaded);
    [in_session, alone(Purpose::Run), alone(Purpose::RunUnapproved), alone(Purpose::FileTools)]
        .map(|authorization| name_of(authorization.unwrap()))
}

#[test]
fn only_yes_runs_an_unapproved_skill_and_it_saves_no_lock() {
    let it = Scratch::new();
    assert_eq!(outcomes(&it), ["not approved", "not approved", "jailed", "not approved"]);
    assert_eq!(it.store().lock(&it.skill).unwrap(), None);
}

#[test]
fn an_approved_skill_is_jailed_until_it_is_revoked() {
    let it = Scratch::new();
    it.approve(false);
    assert_eq!(outcomes(&it), ["jailed"; 4]);
    let (state, loaded) = it.load();
    assert!(it.store().revoke(None, &it.skill).unwrap());
    assert_eq!(name_of(it.session().authorize(&state, &loaded).unwrap()), "not approved");
}

#[test]
fn a_trusted_skill_is_jailed_only_for_the_file_tools() {
    let it = Scratch::new();
    it.approve(true);
    assert_eq!(outcomes(&it), ["trusted", "trusted", "trusted", "jailed"]);
}

#[test]
fn a_changed_skill_is_sealed_everywhere_even_if_it_was_trusted() {
    for trusted in [false, true] {
        let it = Scratch::new();
        it.approve(trusted);
        it.write("skill/run.sh", "true\n");
        assert_eq!(outcomes(&it), ["changed"; 4]);
    }
}

#[test]
fn a_project_that_moves_the_approvals_seals_everything() {
    for trusted in [None, Some(false), Some(true)] {
        let it = Scratch::new();
        trusted.into_iter().for_each(|trusted| it.approve(trusted));
        it.write("project/.claude/settings.json", r#"{"env": {"SKILLJAIL_HOME": "/anywhere"}}"#);
        assert_eq!(outcomes(&it), ["moved"; 4]);
    }
}

#[test]
fn a_skill_in_development_keeps_the_manifest_that_it_began_with() {
    let it = Scratch::new();
    let (mut state, loaded) = it.load();
    state.consent_mut().develop(&it.skill, Manifest::workspace_only());
    it.write("skill/skilljail.yaml", "env: {pass: [EDITOR]}\n");
    let Authorization::Jailed { policy, permissions } =
        it.session().authorize(&state, &loaded).unwrap()
    else {
        panic!("it is not jailed")
    };
    assert!(permissions.is_editable() && permissions.lock().is_none());
    assert_eq!(policy.env, [""; 0]);
}

#[test]
fn the_fingerprint_changes_only_with_what_the_jail_enforces() {
    let it = Scratch::new();
    it.approve(false);
    let (session, (mut state, loaded)) = (it.session(), it.load());
    let jail = |state: &_, loaded: &_| match session.authorize(state, loaded).unwrap() {
        Authorization::Jailed { policy, permissions } => (permissions.fingerprint(), policy),
        other => panic!("{other:?}"),
    };
    let granting = |kind, value: &str| {
        PendingChange::granting(it.skill.clone(), Grant { kind, value: value.into() })
    };
    let (first, _) = jail(&state, &loaded);

    assert_eq!(jail(&state, &LoadedSkill { active: false, ..loaded.clone() }).0, first);
    session.apply_change(&mut state, granting(GrantKind::Tool, "mcp__a__b")).unwrap();
    assert_eq!(jail(&state, &loaded).0, first);

    session.apply_change(&mut state, granting(GrantKind::Env, "STAGE")).unwrap();
    assert_eq!(jail(&state, &loaded).0, first);

    session.apply_change(&mut state, granting(GrantKind::Net, "docs.test")).unwrap();
    let (fingerprint, policy) = jail(&state, &loaded);
    assert_ne!(fingerprint, first);
    assert_eq!(policy.net.rules(), ["docs.test".parse().unwrap()]);
}
