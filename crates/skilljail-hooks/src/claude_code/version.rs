//! Which version of Claude Code is running, and whether SkillJail supports it.

use anyhow::{Result, bail};
use skilljail_core::client::names::{PRODUCT, PROGRAM};
use skilljail_core::client::vars;
use skilljail_core::host_env::HostEnv;

use super::payload::{HookEvent, Payload};
use crate::event::Event;

type Version = [u32; 3];

/// The oldest version that a test runs against. hooks/launch and the docs name it too.
const OLDEST: Version = [2, 1, 280];
/// The version that all other tests run against.
const TESTED: Version = [2, 1, 358];

/// Claude Code names itself to a hook as in `claude-code_2-1-358_harness`.
fn running(host: &HostEnv) -> Option<Version> {
    let name = host.var(vars::AGENT_VERSION)?.strip_prefix("claude-code")?;
    let mut numbers = name.get(1..)?.split(['-', '.', '_', '/']).map(|it| it.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

pub fn is_tested(host: &HostEnv) -> bool {
    running(host) == Some(TESTED)
}

/// What to tell the user, if the client says that it is older than any supported version.
pub fn too_old(host: &HostEnv) -> Option<String> {
    let running = running(host).filter(|version| *version < OLDEST)?;
    let [running, oldest] = [running, OLDEST].map(|[a, b, c]| format!("{a}.{b}.{c}"));
    Some(format!(
        "skills are refused, because this is {PRODUCT} {running} and the oldest supported version is {oldest}. Run `{PROGRAM} update`, and restart it."
    ))
}

/// Refuses to load a skill in a client that is too old, where nothing has shown that it stays jailed.
pub fn check_may_load(host: &HostEnv, payload: &Payload, event: &Event) -> Result<()> {
    let loads_skill = matches!(event, Event::TypedSkill(_))
        || (payload.event() == HookEvent::PreToolUse && payload.tool_name == "Skill");
    match too_old(host) {
        Some(problem) if loads_skill => bail!(problem),
        _ => Ok(()),
    }
}
