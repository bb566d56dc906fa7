//! `install` and `uninstall`: SkillJail's hooks and its command, without the plugin.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skilljail_core::client::install::{InstallPaths, hook_groups};
use skilljail_core::client::names::{PRODUCT, PROGRAM};
use skilljail_core::client::{Settings, hook_entries, paths};
use skilljail_core::host_env::{BINARIES, HostEnv};
use skilljail_core::input::read_bytes;
use skilljail_core::path::CanonicalPath;
use skilljail_core::text::listed;

use crate::context::CliContext;

const HOOKS: &str = include_str!("../../../../hooks/hooks.json");
const LAUNCHER: &str = include_str!("../../../../hooks/launch");
const COMMAND: &str = include_str!("../../../../commands/skilljail.md");

const MAX_SETTINGS_BYTES: u64 = 4 << 20;

pub fn check_binaries(host: &HostEnv) -> Result<()> {
    let missing: Vec<_> =
        BINARIES.iter().filter(|name| !host.install.join(name).exists()).collect();
    ensure!(
        missing.is_empty(),
        "{} has no {}; SkillJail's binaries must be side by side, as `cargo install` or `cargo build --release` leaves them",
        host.show(&host.install),
        listed(missing, 7)
    );
    Ok(())
}

pub fn install(cli: &CliContext) -> Result<bool> {
    let host = cli.host();
    check_binaries(host)?;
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
    let file = host.show(&edit.file);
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
    let edit = SettingsEdit::plan(host, &json!({}))?;
    let file = host.show(&edit.file);
    let outcome = if edit.changes() {
        format!(
            "SkillJail's hooks are out of {file}. Skills will run with no jail; your approvals are kept."
        )
    } else {
        format!("There are no hooks of SkillJail's in {file}.")
    };
    edit.apply(cli, &outcome)?;

    let paths = InstallPaths::new(host);
    let files = [&paths.launcher, &paths.command];
    let link = paths.owns_command_symlink().then_some(&paths.command_symlink);
    for file in files.into_iter().chain(link) {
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
    /// With symlinks resolved, so that a symlinked settings file stays a symlink.
    file: PathBuf,
    before: String,
    after: String,
}

impl SettingsEdit {
    fn plan(host: &HostEnv, hooks: &Value) -> Result<Self> {
        let named = paths::user_settings(host);
        let plan = || {
            let file = CanonicalPath::resolve(&named)?.to_path_buf();
            let before = read(&file)?;
            let edit = Self { after: hook_entries::set(&before, hooks)?, before, file };
            let is_read_only = edit.file.metadata().is_ok_and(|file| file.permissions().readonly());
            ensure!(!is_read_only || !edit.changes(), "it is read-only; make it writable");
            Ok(edit)
        };
        plan().with_context(|| format!("{} was left as it is", host.show(&named)))
    }

    fn changes(&self) -> bool {
        self.before != self.after
    }

    fn apply(&self, cli: &CliContext, outcome: &str) -> Result<()> {
        let shown = cli.host().show(&self.file);
        if self.changes() {
            ensure!(read(&self.file)? == self.before, "{shown} has just changed; try again");
            let mode = self.file.metadata().map_or(0o600, |file| file.mode());
            write_atomically(&self.file, &self.after, mode)
                .with_context(|| cannot_write(cli.host(), &self.file))?;
        }
        let report = json!({"settings": self.file.to_string_lossy(), "changed": self.changes()});
        cli.report(report, outcome);
        Ok(())
    }
}

/// A missing file counts as an empty one.
fn read(file: &Path) -> Result<String> {
    match read_bytes(file, MAX_SETTINGS_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        bytes => String::from_utf8(bytes?).ok().context("it is not UTF-8; save it as that"),
    }
}

/// Writes a temp file and renames it, so that a reader finds either the old text or the new.
fn write_atomically(file: &Path, text: &str, mode: u32) -> std::io::Result<()> {
    let directory = file.parent().unwrap_or(file);
    fs::create_dir_all(directory)?;
    let mut temp = tempfile::NamedTempFile::new_in(directory)?;
    temp.write_all(text.as_bytes())?;
    if let Ok(old) = file.metadata() {
        fchown(temp.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    temp.as_file().set_permissions(Permissions::from_mode(mode))?;
    temp.as_file().sync_all()?;
    temp.persist(file).map(drop).map_err(|error| error.error)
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
