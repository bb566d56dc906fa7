//! `install` and `uninstall`: SkillJail's hooks and its command, without the plugin.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skilljail_core::input::read_bytes;
use skilljail_core::machine::{BINARIES, Machine};
use skilljail_core::path::CanonicalPath;
use skilljail_core::settings::Settings;
use skilljail_core::text::listed;

use super::hook_entries;
use crate::context::CliContext;

const HOOKS: &str = include_str!("../../../../hooks/hooks.json");
const LAUNCHER: (&str, &str) = ("hooks/launch", include_str!("../../../../hooks/launch"));
const COMMAND: (&str, &str) =
    ("commands/skilljail.md", include_str!("../../../../commands/skilljail.md"));

const MAX_SETTINGS_BYTES: u64 = 4 << 20;

pub fn check_binaries(machine: &Machine) -> Result<()> {
    let missing: Vec<_> =
        BINARIES.iter().filter(|name| !machine.install.join(name).exists()).collect();
    ensure!(
        missing.is_empty(),
        "{} has no {}; SkillJail's binaries must be side by side, as `cargo install` or `cargo build --release` leaves them",
        machine.show(&machine.install),
        listed(missing, 7)
    );
    Ok(())
}

pub fn install(cli: &CliContext) -> Result<bool> {
    let machine = cli.machine();
    check_binaries(machine)?;
    if Settings::of_user(machine).enables_plugin() {
        eprintln!(
            "skilljail: nothing was changed, because the plugin is installed and has the same hooks. To do without it, first run `claude plugin uninstall skilljail`."
        );
        return Ok(false);
    }
    let edit = Edit::of_settings(machine, &hooks(machine)?)?;
    let (own, link) = (machine.standalone(), machine.claude.join(COMMAND.0));
    ensure!(
        is_our_link(&link) || link.symlink_metadata().is_err(),
        "{} is not SkillJail's, and would be replaced; move it away",
        machine.show(&link)
    );

    // The settings come last, so that they never name a launcher that is not there.
    for ((name, text), mode) in [(LAUNCHER, 0o755), (COMMAND, 0o644)] {
        let file = own.join(name);
        replace(&file, text, mode).with_context(|| cannot_write(machine, &file))?;
    }
    // The hooks know their own command from one that merely has its name by where this leads.
    let linked = || {
        fs::create_dir_all(machine.claude.join("commands"))?;
        remove(&link)?;
        symlink(own.join(COMMAND.0), &link)
    };
    linked().with_context(|| cannot_write(machine, &link))?;
    let outcome = if edit.changes() {
        "SkillJail's hooks are now in {}. Restart Claude Code, and type /skilljail doctor."
    } else {
        "SkillJail's hooks are already in {}."
    };
    edit.apply(cli, outcome)?;
    Ok(true)
}

pub fn uninstall(cli: &CliContext) -> Result<bool> {
    let machine = cli.machine();
    let edit = Edit::of_settings(machine, &json!({}))?;
    let outcome = if edit.changes() {
        "SkillJail's hooks are out of {}. Skills will run with no jail; your approvals are kept."
    } else {
        "There are no hooks of SkillJail's in {}."
    };
    edit.apply(cli, outcome)?;

    let (own, link) = (machine.standalone(), machine.claude.join(COMMAND.0));
    let files = [own.join(LAUNCHER.0), own.join(COMMAND.0)];
    for file in files.iter().chain(is_our_link(&link).then_some(&link)) {
        remove(file).with_context(|| format!("cannot remove {}", machine.show(file)))?;
    }
    // One that holds anything else stays.
    for folder in files.iter().filter_map(|file| file.parent()).chain([&*own]) {
        let _ = fs::remove_dir(folder);
    }
    Ok(true)
}

/// The plugin's hooks by event, with the launcher told where the binaries are.
fn hooks(machine: &Machine) -> Result<Value> {
    let paths = [machine.standalone().join(LAUNCHER.0), machine.install.clone()];
    let [launcher, binaries] = paths.each_ref().map(|path| {
        let problem = || format!("{} is not valid UTF-8, which JSON needs", machine.show(path));
        path.to_str().with_context(problem)
    });
    let (launcher, binaries) = (launcher?, binaries?);
    let mut events = serde_json::from_str::<Value>(HOOKS)?["hooks"].take();
    let lists = events.as_object_mut().into_iter().flat_map(|events| events.values_mut());
    let groups = lists.filter_map(Value::as_array_mut).flatten();
    for handler in groups.filter_map(|group| group["hooks"].as_array_mut()).flatten() {
        handler["command"] = launcher.into();
        handler["args"] = json!([handler["args"][0], binaries]);
    }
    Ok(events)
}

/// A change to the user's settings, worked out before anything is written.
struct Edit {
    /// Where a link leads, so that the link stays one.
    file: PathBuf,
    before: String,
    after: String,
}

impl Edit {
    fn of_settings(machine: &Machine, hooks: &Value) -> Result<Self> {
        let named = machine.claude.join("settings.json");
        let plan = || {
            let file = CanonicalPath::resolve(&named)?.to_path_buf();
            let before = read(&file)?;
            let edit = Self { after: hook_entries::set(&before, hooks)?, before, file };
            let is_read_only = edit.file.metadata().is_ok_and(|file| file.permissions().readonly());
            ensure!(!is_read_only || !edit.changes(), "it is read-only; make it writable");
            Ok(edit)
        };
        plan().with_context(|| format!("{} was left as it is", machine.show(&named)))
    }

    fn changes(&self) -> bool {
        self.before != self.after
    }

    /// `outcome` has `{}` for the file's name.
    fn apply(&self, cli: &CliContext, outcome: &str) -> Result<()> {
        let shown = cli.machine().show(&self.file);
        if self.changes() {
            ensure!(read(&self.file)? == self.before, "{shown} has just changed; try again");
            let mode = self.file.metadata().map_or(0o600, |file| file.mode());
            replace(&self.file, &self.after, mode)
                .with_context(|| cannot_write(cli.machine(), &self.file))?;
        }
        let report = json!({"settings": self.file.to_string_lossy(), "changed": self.changes()});
        cli.report(report, outcome.replacen("{}", &shown, 1));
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

/// By a rename, so that the client, or a crash, finds the old text or the new.
fn replace(file: &Path, text: &str, mode: u32) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = file.metadata() {
        fchown(draft.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist(file).map(drop).map_err(|error| error.error)
}

fn remove(file: &Path) -> std::io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// It may lead into a home that has since been moved.
fn is_our_link(link: &Path) -> bool {
    link.read_link().is_ok_and(|target| target.ends_with(Path::new("skilljail").join(COMMAND.0)))
}

fn cannot_write(machine: &Machine, file: &Path) -> String {
    format!(
        "cannot write {}; check its folder's permissions and the free space",
        machine.show(file)
    )
}
