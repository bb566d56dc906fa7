//! A plugin's hooks and servers: those of a pinned copy, and those that only the shell prefix catches.

use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::names::PRODUCT;
use skilljail_core::client::originals::{Enabled, data_dir, key_of_copy};
use skilljail_core::client::pinned::CopyRecord;
use skilljail_core::client::plugin_code::{CodeKind, PluginCommand, Program};
use skilljail_core::client::wrapper::{self, SetupPaths};
use skilljail_core::client::{Plugin, vars};
use skilljail_core::host_env::Env;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::text::printable;
use skilljail_store::approval::default_manifest;
use skilljail_store::audit::{Event, RefusalReason};
use skilljail_store::effective::{Authorization, Voucher};
use skilljail_store::messages;
use skilljail_store::setup::CodeStatus;

use super::jailed::{Advice, Confined, as_typed, expanded, fork_early_monitor};
use super::{Call, argv_of, hook, is_hook, server, user};

/// Runs the command `id` of the pinned copy of the plugin `name`.
pub fn pinned(call: &Call, name: &str, id: &str) -> Result<u8> {
    let host = call.host();
    let find = || {
        let entry = call.setup.plugins.get(name)?;
        let root = CanonicalPath::resolve(&SetupPaths::new(host).plugins.join(name)).ok()?;
        let command = CopyRecord::in_dir(&root)?.commands.into_iter().find(|it| it.id() == id)?;
        let CodeStatus::Accepted { tree_sha256, .. } = &entry.code else { return None };
        let is_gone = !call.setup.is_undone() && entry.is_uninstalled(host, call.cli.project());
        (!is_gone).then_some((entry, root, command, tree_sha256))
    };
    let Some((entry, root, command, tree_sha256)) = find() else {
        let name = printable(name);
        call.alert(&format!("SkillJail: {name} has been changed or removed, and what this session loaded of its code is not run. Restart {PRODUCT}."));
        return Ok(0);
    };
    let data = data_dir(host, &entry.key);
    skilljail_store::create_private_dir(&data)?;
    let owner = Skill::code_of_plugin(name, &entry.origin, root);
    start(call, owner, Voucher::Lock { tree_sha256 }, command, Some(&data))
}

/// Runs a command of a plugin that has no pinned copy, and that the shell prefix has caught.
///
/// `root` comes from an environment variable, which a server's own `env` can forge. That gains the
/// plugin nothing, since it could use a hook in exec form, to which no prefix applies. A pinned copy
/// can do neither.
pub fn unpinned(call: &Call, root: &Path, program: Program) -> Result<u8> {
    let (cli, host) = (call.cli, call.host());
    let kind = if wrapper::is_for_server(host) { CodeKind::McpServer } else { CodeKind::Hook };
    let command = PluginCommand { kind, name: "shell".into(), program, env: Env::new(), cwd: None };
    let (catalog, root) = (cli.catalog(), CanonicalPath::resolve(root)?);
    let is_installed =
        root.starts_with(host.client_dir().join("plugins")) || root.starts_with(host.standalone());
    let original = catalog.originals().into_iter().find(|it| it.plugin.root == root);
    if let Some(original) = &original
        && (original.enabled == Enabled::ByPolicy || user::is_trusted(call, &original.key)?)
    {
        return call.unjailed(&command.program);
    }
    // Only a hook in a skill's frontmatter has no data directory. The skill's approval covers it.
    if let Some(skill) = catalog.at(&root).ok().filter(|_| host.var(vars::PLUGIN_DATA).is_none()) {
        let tree_sha256 = &Digest::of(&skill)?.tree();
        return start(call, skill, Voucher::Lock { tree_sha256 }, command, None);
    }
    let plugin = Plugin::in_dir(&root).context("its plugin is gone")?;
    if original.is_some() || is_installed {
        return refuse(call, &original.map_or(plugin, |it| it.plugin).code(), &command);
    }
    // The user has named it with `--plugin-dir`. Its own manifest counts once they approve it.
    let (owner, key) = (plugin.code(), key_of_copy(&plugin.name));
    let tree_sha256 =
        &cli.store.lock(&owner)?.map(|_| Digest::of(&owner)).transpose()?.map(|it| it.tree());
    let voucher = match tree_sha256 {
        Some(tree_sha256) => Voucher::Lock { tree_sha256 },
        None => Voucher::Nobody(&default_manifest(&owner)),
    };
    start(call, owner, voucher, command, Some(&data_dir(host, &key)))
}

fn start(
    call: &Call,
    owner: Skill,
    voucher: Voucher,
    command: PluginCommand,
    data: Option<&Path>,
) -> Result<u8> {
    let (cli, text) = (call.cli, |path: &Path| path.to_string_lossy().into_owned());
    let mut variables = call.host().env.clone();
    variables.retain(|name, _| name.starts_with(vars::PLUGIN_OPTION));
    variables.insert(vars::PLUGIN_ROOT.into(), text(&owner.root));
    variables.extend(data.map(|data| (vars::PLUGIN_DATA.into(), text(data))));

    // A hook's input names the files that it may read. An unjailed one must get that input itself.
    let is_hook = is_hook(command.kind);
    let lock = cli.store.lock(&owner)?;
    if call.setup.is_undone() && lock.is_none() {
        return unjailed(call, &command, variables);
    }
    let may_be_jailed = lock.is_none_or(|lock| !lock.trusted);
    let early_monitor = may_be_jailed.then(|| fork_early_monitor(call, &owner)).flatten();
    let mut input = (is_hook && may_be_jailed).then(|| hook::Input::read(call)).transpose()?;
    let mut files = input.as_ref().map(|input| input.files.clone()).unwrap_or_default();
    files.extend(data.map(|data| (Access::Write, data.into())));
    match cli.store.authorize_code(&owner, voucher, &cli.workspace()?, &files)? {
        Authorization::Sealed(_) => refuse(call, &owner, &command),
        Authorization::Trusted { tree_sha256 } => {
            let start = Event::Start { command: printable(&command), trusted: true };
            cli.store
                .audit(cli.session_id())
                .with_skill_hash(&tree_sha256)
                .record(&owner.name, start)?;
            drop(early_monitor);
            unjailed(call, &command, variables)
        }
        Authorization::Jailed { policy, permissions } => {
            let confined = Confined {
                owner,
                policy,
                permissions,
                command,
                variables,
                advice: Advice::Grant,
                early_monitor,
            };
            if !is_hook {
                return server::run(call, confined);
            }
            let input = input.take().map_or_else(|| hook::Input::read(call), Ok)?;
            hook::run(call, confined, input)
        }
    }
}

/// Starts `command` with no jail and all of the client's environment, as if there were no pinned copy.
fn unjailed(call: &Call, command: &PluginCommand, variables: Env) -> Result<u8> {
    let mut env = call.host().env.clone();
    env.extend(variables);
    env.insert(vars::PROJECT_DIR.into(), call.cli.project().to_string_lossy().into());
    let command = expanded(command, |name| env.get(name).cloned());
    let argv = argv_of(&command.program);
    let mut process = std::process::Command::new(&argv[0]);
    process.args(&argv[1..]).envs(env).envs(&command.env);
    let error = process.current_dir(call.cli.cwd.join(command.cwd.unwrap_or_default())).exec();
    Err(error).with_context(|| format!("cannot start {}", printable(argv[0].display())))
}

/// A hook that is not run has not failed, so it exits 0 and the client adds no error of its own.
fn refuse(call: &Call, owner: &Skill, command: &PluginCommand) -> Result<u8> {
    let ban = Ceiling::admitting(call.host(), owner, None).err();
    let banned = ban.map(|ban| format!("SkillJail: {}.", messages::banned(owner, &ban)));
    let unapproved = format!(
        "SkillJail: {} is not approved as it is now, so its hooks and servers are not run. Type /skilljail {}.",
        owner.name,
        if owner.has_path_id() { format!("approve {}", as_typed(owner)) } else { "setup".into() }
    );
    let line = banned.unwrap_or(unapproved);
    if call.is_first_mention(&format!("refused {command}")) {
        let refusal = Event::refusal(format!("run {}", printable(command)), RefusalReason::Sealed);
        call.cli.store.audit(call.cli.session_id()).record(&owner.name, refusal)?;
    }
    call.alert(&line);
    if command.kind != CodeKind::Hook {
        bail!(line);
    }
    Ok(0)
}
