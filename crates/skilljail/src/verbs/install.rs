//! `install` and `uninstall`: SkillJail's hooks and its command, without the plugin.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skilljail_core::client::install::{InstallPaths, hook_groups};
use skilljail_core::client::names::{PRODUCT, PROGRAM};
use skilljail_core::client::{Settings, hook_entries, paths};
use skilljail_core::host_env::HostEnv;
use skilljail_store::setup::{SettingsFile, write_atomically};

use crate::context::CliContext;

const HOOKS: &str = include_str!("../../../../hooks/hooks.json");
const LAUNCHER: &str = include_str!("../../../../hooks/launch");
const COMMAND: &str = include_str!("../../../../commands/skilljail.md");

/// The launcher and the hooks start the program by this name, so a renamed copy cannot work.
pub fn check_program(host: &HostEnv) -> Result<()> {
    ensure!(
        host.install.join("skilljail").exists(),
        "{} has no program named skilljail, which the hooks start; give this program that name",
        host.show(&host.install)
    );
    Ok(())
}

pub fn install(cli: &CliContext) -> Result<bool> {
    let host = cli.host();
    check_program(host)?;
    if Settings::of_user(host).enables_plugin() {
        eprintln!(
            "skilljail: nothing was changed, because the plugin is installed and has the same hooks. To do without it, first run `{PROGRAM} plugin uninstall skilljail`."
        );
        return Ok(false);
    }
    let paths = InstallPaths::new(host);
    let edit = SettingsEdit::plan(host, &hooks(host, &paths)?)?;
    let link = &paths.command_symlink;
    ensure!(
        paths.owns_command_symlink() || link.symlink_metadata().is_err(),
        "{} is not SkillJail's, and would be replaced; move it away",
        host.show(link)
    );

    // The settings come last, so that they never name a launcher that is not there.
    for (file, text, mode) in [(&paths.launcher, LAUNCHER, 0o755), (&paths.command, COMMAND, 0o644)]
    {
        write_atomically(file, text, mode).with_context(|| cannot_write(host, file))?;
    }
    let create_symlink = || {
        link.parent().map_or(Ok(()), fs::create_dir_all)?;
        remove_if_present(link)?;
        symlink(&paths.command, link)
    };
    create_symlink().with_context(|| cannot_write(host, link))?;
    let file = host.show(&edit.file.path);
    let outcome = if edit.changes() {
        format!(
            "SkillJail's hooks are now in {file}. Restart {PRODUCT}, and type /skilljail doctor."
        )
    } else {
        format!("SkillJail's hooks are already in {file}.")
    };
    edit.apply(cli, &outcome)?;
    Ok(true)
}

pub fn uninstall(cli: &CliContext) -> Result<bool> {
    let host = cli.host();
    let undone = super::setup::undo(cli)?.map(|text| text + "\n").unwrap_or_default();
    let edit = SettingsEdit::plan(host, &json!({}))?;
    let file = host.show(&edit.file.path);
    let outcome = if edit.changes() {
        format!(
            "SkillJail's hooks are out of {file}. Skills will run with no jail; your approvals are kept."
        )
    } else {
        format!("There are no hooks of SkillJail's in {file}.")
    };
    edit.apply(cli, &(undone + &outcome))?;

    let paths = InstallPaths::new(host);
    let mut files = vec![&paths.launcher, &paths.command];
    files.extend(paths.owns_command_symlink().then_some(&paths.command_symlink));
    for file in &files {
        remove_if_present(file).with_context(|| format!("cannot remove {}", host.show(file)))?;
    }
    // A directory that holds anything else stays.
    for directory in files.iter().filter_map(|file| file.parent()).chain([&*paths.root]) {
        let _ = fs::remove_dir(directory);
    }
    Ok(true)
}

fn hooks(host: &HostEnv, paths: &InstallPaths) -> Result<Value> {
    let [launcher, binaries] = [&paths.launcher, &host.install].map(|path| {
        let problem = || format!("{} is not valid UTF-8, which JSON needs", host.show(path));
        path.to_str().with_context(problem)
    });
    Ok(hook_groups(HOOKS, launcher?, binaries?)?)
}

/// A change to the user's settings, worked out before anything is written.
struct SettingsEdit {
    file: SettingsFile,
    after: String,
}

impl SettingsEdit {
    fn plan(host: &HostEnv, hooks: &Value) -> Result<Self> {
        let named = paths::user_settings(host);
        let plan = || {
            let file = SettingsFile::open(&named)?;
            let after = hook_entries::set(&file.before, hooks)?;
            file.check(&after)?;
            anyhow::Ok(Self { file, after })
        };
        plan().with_context(|| format!("{} was left as it is", host.show(&named)))
    }

    fn changes(&self) -> bool {
        self.file.before != self.after
    }

    fn apply(&self, cli: &CliContext, outcome: &str) -> Result<()> {
        let path = &self.file.path;
        self.file.replace(&self.after).with_context(|| cannot_write(cli.host(), path))?;
        cli.report(json!({"settings": path.to_string_lossy(), "changed": self.changes()}), outcome);
        Ok(())
    }
}

fn remove_if_present(file: &Path) -> std::io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn cannot_write(host: &HostEnv, file: &Path) -> String {
    format!("cannot write {}; check its folder's permissions and the free space", host.show(file))
}
