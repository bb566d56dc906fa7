//! What the user is told about plugins' code and their own hooks: by `doctor`, and as a session starts.

use std::fs::File;
use std::path::Path;

use skilljail_core::ceiling::{self, Ceiling};
use skilljail_core::client::originals::{Enabled, Original, key_of_copy, switch_in};
use skilljail_core::client::pinned::CopyRecord;
use skilljail_core::client::plugin_code::Declarations;
use skilljail_core::client::settings_check::{user_commands, user_servers};
use skilljail_core::client::wrapper::SetupPaths;
use skilljail_core::client::{Plugin, Settings, vars};
use skilljail_core::text::{listed, printable};

use super::{CodeStatus, Setup};
use crate::session_state::ClientInfo;
use crate::{Result, Store, create_private_dir};

/// Such as `Stop hook, MCP server db`. `None` for a plugin that runs nothing.
fn code_of(plugin: &Plugin) -> Option<String> {
    let declared = Declarations::of(plugin);
    let mut titles = Vec::from_iter(declared.commands().iter().map(|it| it.title()));
    titles.extend(declared.unjailable());
    titles.dedup();
    (!titles.is_empty()).then(|| listed(titles, 4))
}

impl Store<'_> {
    /// The plugins with code that the client loads as they are, each with what it runs.
    fn unpinned(&self, client: &ClientInfo) -> Vec<(Original, String)> {
        let pinned = client.pinned(self.machine);
        let is_loaded = |it: &Original| match it.enabled {
            Enabled::ByPolicy => true,
            Enabled::Nowhere | Enabled::Forbidden => false,
            _ => it.in_project != Some(false) && !pinned.contains(&it.plugin.name),
        };
        let loaded = client.catalog(self.machine).originals().into_iter().filter(is_loaded);
        loaded
            .filter_map(|original| code_of(&original.plugin).map(|code| (original, code)))
            .collect()
    }

    /// A line for each thing that the client starts with no jail in this project.
    pub fn unjailed_code(&self, client: &ClientInfo) -> Result<Vec<String>> {
        let (host, setup, mut lines) = (self.machine, self.setup()?, Vec::new());
        let fix = &*format!("`{} setup` jails it", host.command_name());
        for (original, code) in self.unpinned(client) {
            let why = if original.enabled == Enabled::ByPolicy {
                "your organisation turns it on"
            } else {
                fix
            };
            lines.push(format!("the plugin {} ({code}); {why}", printable(&original.key)));
        }
        let catalog = client.catalog(host);
        for plugin in
            catalog.plugins_from_flags().iter().filter(|it| Some(&*it.root) != host.plugin())
        {
            let part = if setup.is_some() {
                "the hooks in exec form and the language servers of "
            } else {
                ""
            };
            lines.extend(
                code_of(plugin).map(|code| {
                    format!("{part}the plugin in {} ({code})", host.show(&plugin.root))
                }),
            );
        }
        for plugin in catalog.plugins().iter().filter(|it| it.is_pinned()) {
            let (name, lock) = (&plugin.name, self.lock(&plugin.code())?);
            let lock =
                lock.filter(|_| CopyRecord::in_dir(&plugin.root).is_some_and(|it| it.has_code()));
            if lock.as_ref().is_some_and(|lock| lock.trusted) {
                lines.push(format!("the plugin {name}, which you trust"));
            } else if lock.is_some_and(|it| it.manifest_in(&client.project).allows_hook_decisions())
            {
                lines.push(format!(
                    "whatever the hooks of {name} approve or rewrite, which you have granted"
                ));
            }
            if plugin.root.join("bin").is_dir() {
                lines.push(format!(
                    "the programs in the bin folder of {name}, if the agent runs one outside a jail"
                ));
            }
        }
        for skill in catalog.all() {
            let has_hooks =
                self.lock(&skill).is_ok_and(|it| it.is_some_and(|it| it.runs_own_hooks()));
            let part = if setup.is_some() { "any hook in exec form" } else { "the hooks" };
            lines.extend(has_hooks.then(|| format!("{part} in the frontmatter of {}", skill.name)));
        }
        let (has_prefix, trusted) = (self.has_prefix(&client.project), self.trusted_hooks()?);
        for settings in self.settings_files(&client.project) {
            for command in user_commands(&settings) {
                let line = command.program.line();
                let why = match (command.is_wrapped, has_prefix) {
                    _ if trusted.contains(&line.trim().into()) => "you trust it",
                    (true, true) => continue,
                    (true, false) => fix,
                    (false, _) if !command.is_hook => "the client gives no way to jail it",
                    (false, _) if settings.file == Settings::of_user(host).file => fix,
                    (false, _) => "written with no `args`, it is jailed after `skilljail setup`",
                };
                lines.push(format!(
                    "your {} `{}` in {}; {why}",
                    command.title,
                    printable(line),
                    host.show(&settings.file)
                ));
            }
        }
        let servers = user_servers(host, &client.project);
        lines.extend(
            (!servers.is_empty()).then(|| format!("your own MCP servers: {}", listed(servers, 20))),
        );
        Ok(lines)
    }

    /// The entries of `[hooks] trusted`, unless the ceiling lets nothing run with no jail.
    pub fn trusted_hooks(&self) -> Result<Vec<String>> {
        let trusted = self.config()?.hooks.trusted.into_iter().map(|it| it.trim().into());
        Ok(if Ceiling::in_force().allows_unjailed() { trusted.collect() } else { Vec::new() })
    }

    fn settings_files(&self, project: &Path) -> Vec<Settings> {
        let mut files = Vec::from(Settings::all(self.machine, project));
        files.dedup_by(|a, b| a.file == b.file);
        files
    }

    /// Whether the wrapper is the shell prefix that the settings leave in force.
    fn has_prefix(&self, project: &Path) -> bool {
        let all =
            Vec::from_iter(self.settings_files(project).into_iter().chain(Settings::managed()));
        let prefix = all.iter().rev().find_map(|it| it.variable(vars::SHELL_PREFIX));
        prefix.map(Path::new) == Some(&SetupPaths::new(self.machine).wrapper)
    }

    /// What waits for the user, or has stopped working as `setup` left it.
    pub fn setup_notices(&self, client: &ClientInfo) -> Result<Vec<String>> {
        let Some(setup) = self.setup()? else { return Ok(Vec::new()) };
        let (host, project, mut lines) = (self.machine, &client.project, Vec::new());
        let pinned = client.pinned(host);
        let loaded = || setup.plugins.iter().filter(|(name, _)| pinned.contains(name));
        let names = |is_meant: fn(&super::PinnedPlugin) -> bool| {
            Some(listed(loaded().filter(|(_, it)| is_meant(it)).map(|(name, _)| name), 6))
                .filter(|it| !it.is_empty())
        };
        lines.extend(names(|it| it.code == CodeStatus::Withheld).map(|names| {
            format!("the hooks and servers of {names} are off until you accept them. Type /skilljail setup to see them.")
        }));
        lines.extend(names(|it| it.has_update()).map(|names| {
            format!("an update of {names} waits for you, and the version that you accepted runs meanwhile. Type /skilljail setup to see the change.")
        }));
        lines.extend(self.still_on(&setup, client));
        if !self.has_prefix(project) {
            lines.push(format!("{} is not as `skilljail setup` left it, so your own hooks are not jailed here. Remove it from this project's settings, and run setup again.", vars::SHELL_PREFIX));
        } else if self.has_changed(&[project]) {
            let trusted = self.trusted_hooks()?;
            for settings in self.settings_files(project) {
                let commands = user_commands(&settings).into_iter();
                let unwrapped = commands.filter(|it| !it.is_wrapped && it.is_hook);
                let hooks = Vec::from_iter(
                    unwrapped
                        .map(|it| it.program.line())
                        .filter(|it| !trusted.contains(&it.trim().into())),
                );
                lines.extend((!hooks.is_empty()).then(|| {
                    format!("jailed code has changed this project, and `{}` in {} cannot be jailed. Write it with no `args`, or list it under [hooks] trusted in config.toml.", listed(hooks, 3), host.show(&settings.file))
                }));
            }
        }
        Ok(lines)
    }

    /// A project turns a plugin off by the original's key, which its copy does not answer to.
    fn still_on(&self, setup: &Setup, client: &ClientInfo) -> Vec<String> {
        let [_, shared, local] = Settings::all(self.machine, &client.project);
        let is_off_here = |key: &str| {
            let is_ours = setup
                .files
                .get(&local.file)
                .is_some_and(|it| it.edits.iter().any(|it| it.path[1..] == [key]));
            let switch =
                local.plugin_switch(key).filter(|_| !is_ours).or(shared.plugin_switch(key));
            switch == Some(false) && shared.file != Settings::of_user(self.machine).file
        };
        let on = setup.plugins.iter().filter(|(name, plugin)| {
            client.pinned(self.machine).contains(name)
                && is_off_here(&plugin.key)
                && switch_in(self.machine, &client.project, &key_of_copy(name)).is_none()
        });
        on.map(|(name, _)| format!("this project turns {name} off, and its jailed copy is still on. Type /skilljail setup to turn that off here too.")).collect()
    }

    /// Warns of each plugin whose code the client has just started as it is.
    pub fn unpinned_warnings(&self, client: &ClientInfo) -> Result<Vec<String>> {
        let (is_set_up, ceiling) = (self.setup()?.is_some(), Ceiling::load().unwrap_or_default());
        if !is_set_up && !ceiling.limits_plugins() {
            return Ok(Vec::new());
        }
        let trusted = self.trusted_hooks()?;
        let mut unpinned = self.unpinned(client);
        unpinned.retain(|(it, _)| it.enabled != Enabled::ByPolicy && !trusted.contains(&it.key));
        if !is_set_up {
            let names = listed(unpinned.iter().map(|(original, _)| &original.key), 6);
            let line = format!(
                "the code of {names} runs with NO JAIL, and so beyond {}. Type /skilljail setup.",
                ceiling::NAME
            );
            return Ok(Vec::from_iter((!unpinned.is_empty()).then_some(line)));
        }
        let warn = |(original, code): &(Original, String)| {
            format!(
                "the plugin {} is on here, and you have not accepted its code ({code}). Hooks in exec form and language servers run with NO JAIL in this session, and the rest is held back. Type /skilljail setup, then restart.",
                printable(&original.key)
            )
        };
        Ok(unpinned.iter().map(warn).collect())
    }

    /// The one line that offers `setup`. It is given once to a person, and once with nobody there.
    pub fn offer_setup(&self, is_attended: bool) -> Option<String> {
        let mark = self.path(if is_attended { "setup-offered" } else { "setup-offered-headless" });
        create_private_dir(&self.machine.state).ok()?;
        File::create_new(mark).ok().filter(|_| self.setup().is_ok_and(|it| it.is_none()))?;
        Some(
            "skills are jailed. To jail plugins' hooks and servers as well, type /skilljail setup."
                .into(),
        )
    }
}
