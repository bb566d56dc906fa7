//! A jail hides SkillJail's records and the client's settings. A verb that ran there would take them
//! to be absent, and report that there are no approvals, no log or no hooks.

use anyhow::{Result, bail};
use skilljail_core::host_env::HostEnv;

use crate::arguments::{ProjectTask, Verb};

/// Refuses a verb that needs those files, if this process is in a jail. That only prevents a wrong
/// answer: a skill can unset the variable, and it is the jail that keeps it from the files.
pub fn refuse_in_jail(host: &HostEnv, verb_name: &str, verb: &Verb) -> Result<()> {
    if host.var("SKILLJAIL_SKILL").is_none() {
        return Ok(());
    }
    let advice = match verb {
        // These need only the files that they are given.
        Verb::Check { .. }
        | Verb::Completions { .. }
        | Verb::Project { task: Some(ProjectTask::Init { .. }) } => return Ok(()),
        Verb::Request { words, .. } if words[0] != "apply" => return Ok(()),
        // These start a jail, and say so if they cannot.
        Verb::Run { .. }
        | Verb::Exec { .. }
        | Verb::Supervise { .. }
        | Verb::Wrapped { .. }
        | Verb::Mcp(_)
        | Verb::Infer(_)
        | Verb::RiskFlags => return Ok(()),
        // `/skilljail` does not offer these.
        Verb::Compile { .. } | Verb::Request { .. } | Verb::Install | Verb::Uninstall => {
            "run it in a terminal".into()
        }
        _ => format!("type /skilljail {verb_name}"),
    };
    bail!("`{verb_name}` needs SkillJail's own files, which a jail hides; the user can {advice}")
}
