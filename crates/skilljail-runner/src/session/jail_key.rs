//! Which of a session's jails a command belongs in.

use serde_json::json;
use skilljail_core::manifest::{Anchor, GrantKind, RulePath};
use skilljail_core::skill::Skill;
use skilljail_store::config::{Config, Reads};
use skilljail_store::effective::Permissions;
use skilljail_store::session::{self, Session};
use skilljail_store::session_state::SessionState;

use crate::skill_copy;

/// A hash of all that the jail is built from, so skills whose policy is the same get the same key.
/// It grants nothing: a supervisor authorizes its own policy.
pub fn jail_key(
    session: &Session,
    state: &SessionState,
    config: &Config,
    skill: &Skill,
    permissions: &Permissions,
) -> String {
    let own_files =
        if can_share(skill, permissions, config) { json!(skill.plugin) } else { json!(skill) };
    let (client, data) = (state.client(), session.store.data_dir_with(skill, permissions));
    let spec =
        json!([own_files, permissions.fingerprint(), client.project, client.added, config.limits]);
    let reads = if config.reads() == Reads::Direct { " direct" } else { "" };
    session::jail_key(skill, &format!("{spec} {data:?} {}{reads}", permissions.is_tight()))
}

/// `workspace` opens the whole plugin, so such a skill's policy differs from its siblings' only
/// where something singles out its own directory or name.
fn can_share(skill: &Skill, permissions: &Permissions, config: &Config) -> bool {
    let manifest = permissions.manifest();
    let is_path = |kind| matches!(kind, GrantKind::Read | GrantKind::Write | GrantKind::Exec);
    let granted = manifest.grants().into_iter().filter(|it| is_path(it.kind)).map(|it| it.value);
    let mut paths = granted.chain(manifest.fs.deny.iter().map(|entry| entry.text.clone()));
    skill.plugin.as_ref().is_some_and(|plugin| skill.root.is_within(plugin))
        && !permissions.is_tight()
        && !permissions.is_editable()
        && config.jail.outer_wall.is_empty()
        && !paths.any(|path| RulePath::parse(&path).is_ok_and(|it| it.anchor == Anchor::Skill))
        && !skill_copy::may_be_needed(skill, manifest)
}
