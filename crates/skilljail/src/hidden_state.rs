//! A jail hides SkillJail's records and the client's settings. A verb that ran there would take them
//! to be absent, and report that there are no approvals, no log or no hooks.

use anyhow::{Result, bail};
use skilljail_core::host_env::HostEnv;
use skilljail_core::text::shell_line;

use crate::arguments::{ProjectTask, Verb};

/// Refuses a verb that needs those files, if this process is in a jail. That only prevents a wrong
/// answer: a skill can unset the variable, and it is the jail that keeps it from the files.
pub fn refuse_in_jail(host: &HostEnv, verb_name: &str, verb: &Verb) -> Result<()> {
    if host.var("SKILLJAIL_SKILL").is_none() {
        return Ok(());
    }
    let how = match verb {
        // These need none of the hidden files.
        Verb::Completions { .. } | Verb::Project { task: Some(ProjectTask::Init { .. }) } => {
            return Ok(());
        }
        Verb::Request { words, .. } if words[0] != "apply" => return Ok(()),
        // SkillJail starts these itself. A plugin's server can give `wrapped` any environment.
        Verb::Exec { .. } | Verb::Supervise { .. } | Verb::Wrapped { .. } | Verb::RiskFlags => {
            return Ok(());
        }
        // `/skilljail` does not offer these.
        Verb::Run { .. }
        | Verb::Mcp(_)
        | Verb::Compile { .. }
        | Verb::Request { .. }
        | Verb::Install
        | Verb::Uninstall => "run it in a terminal: skilljail",
        _ => "type: /skilljail",
    };
    // `/skilljail` takes the verb first, and a global flag may have come before it.
    let mut words = Vec::from_iter(std::env::args_os().skip(1));
    let verb_at = words.iter().position(|word| word == verb_name).unwrap_or_default();
    words[..=verb_at].rotate_right(1);
    bail!(
        "`{verb_name}` needs SkillJail's own files, which a jail hides. The user can {how} {}",
        shell_line(words.iter().map(|word| word.display()))
    )
}
