//! The user's own hooks and status line. A formatter or `python3 -c` loads files from the project,
//! so they run in the project's jail once a skill may have written such a file.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, bail};
use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::pinned::withheld_in;
use skilljail_core::client::plugin_code::{CodeKind, PluginCommand, Program};
use skilljail_core::denial::rule_for;
use skilljail_core::manifest::{Grant, GrantKind, Manifest};
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;
use skilljail_core::workspace::Workspace;
use skilljail_store::effective::{Authorization, SealReason, Voucher};

use super::jailed::{Advice, Confined, fork_early_monitor};
use super::{Call, hook};

pub fn hook(call: &Call, program: Program) -> Result<u8> {
    let (cli, line) = (call.cli, program.line());
    let is_off = || {
        let state = cli.session.as_ref().and_then(|session| session.load_state().ok());
        state.is_some_and(|state| state.off_for(SystemTime::now()).is_some())
    };
    if call.setup.is_undone()
        || !cli.store.has_changed(&[cli.project(), &cli.cwd])
        || is_trusted(call, &line)?
        || (is_off() && Ceiling::load()?.allows_off())
    {
        return call.unjailed(&program);
    }
    let owner = Skill::users_hooks(call.host());
    let early_monitor = fork_early_monitor(call, &owner);
    let (input, workspace) = (hook::Input::read(call)?, cli.workspace()?);
    let scripts = scripts_named(call, &workspace, &line);
    let mut manifest = Manifest::workspace_only();
    for path in &scripts {
        let value = rule_for(call.host(), workspace.project(), path);
        manifest.add(&Grant { kind: GrantKind::Exec, value });
    }
    let voucher = Voucher::Nobody(&manifest);
    let (policy, permissions) =
        match cli.store.authorize_code(&owner, voucher, &workspace, &input.files)? {
            Authorization::Jailed { policy, permissions } => (policy, permissions),
            Authorization::Sealed(SealReason::Banned(ban)) => bail!(ban),
            _ => bail!("this project's jail cannot be started; run `skilljail doctor`"),
        };
    let kind = if input.is_status_line() { CodeKind::StatusLine } else { CodeKind::Hook };
    let mut withheld = withheld_in(scripts.iter().map(|it| &**it));
    withheld.extend(Some(skilljail_core::client::vars::ENV_FILE).filter(|it| line.contains(it)));
    withheld.retain(|name| call.host().var(name).is_some());
    let command = PluginCommand {
        kind,
        name: input.event().into(),
        program,
        env: Default::default(),
        cwd: None,
    };
    let advice = Advice::Trust { line, withheld };
    let variables = Default::default();
    let confined =
        Confined { owner, policy, permissions, command, variables, advice, early_monitor };
    hook::run(call, confined, input)
}

/// Whether `[hooks] trusted` has this entry, and the organisation lets it count.
pub fn is_trusted(call: &Call, entry: &str) -> Result<bool> {
    Ok(call.cli.store.trusted_hooks()?.contains(&entry.trim().into()))
}

/// The files outside the project that the command names, such as its own script. A script in the
/// client's `hooks` directory may use the others there.
fn scripts_named(call: &Call, workspace: &Workspace, line: &str) -> Vec<PathBuf> {
    let host = call.host();
    let line = line.replace("${HOME}", "~").replace("$HOME", "~");
    let words = shlex::split(&line).unwrap_or_default();
    let mut paths: Vec<_> = words.iter().map(|it| host.expand(it.trim_end_matches(';'))).collect();
    paths.retain(|path| {
        let is_outside = |it: CanonicalPath| {
            !it.is_within_any(workspace.roots()) && !it.starts_with(&host.state)
        };
        path.is_absolute() && path.is_file() && CanonicalPath::resolve(path).is_ok_and(is_outside)
    });
    let hooks = host.client_dir().join("hooks");
    let is_among_hooks = paths.iter().any(|path| path.starts_with(&hooks));
    paths.extend(is_among_hooks.then_some(hooks));
    paths
}
