//! The client's own file tools. They run in its process, so this is policy and not containment.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use skilljail_core::classes::REGISTRY;
use skilljail_core::denial::Denial;
use skilljail_core::path::{CanonicalPath, split_glob};
use skilljail_core::policy::system::{DATA, PROVIDED, SHM, TMP};
use skilljail_core::policy::{Access, Files, Kind, Refusal};
use skilljail_core::skill::Skill;
use skilljail_store::force::Force;
use skilljail_store::ledger::{Ledger, remember};

use crate::holding::{self, CannotHold};
use crate::{Call, Reply, client, loading};

/// Each tool, what it does, and the field that names its path.
const TOOLS: [(&str, Access, &str); 7] = [
    ("Read", Access::Read, "file_path"),
    ("Glob", Access::Read, "path"),
    ("Grep", Access::Read, "path"),
    ("Write", Access::Write, "file_path"),
    ("Edit", Access::Write, "file_path"),
    ("MultiEdit", Access::Write, "file_path"),
    ("NotebookEdit", Access::Write, "notebook_path"),
];

pub fn is_file_tool(tool: &str) -> bool {
    TOOLS.iter().any(|(name, ..)| *name == tool)
}

pub fn judge(call: &Call) -> Result<Reply> {
    let &(_, access, field) =
        TOOLS.iter().find(|(name, ..)| *name == call.tool()).context("not a file tool")?;
    let mut path =
        call.input.cwd.join(call.machine().expand(call.field(field).unwrap_or(".").trim()));
    let mut ledger = call.ledger()?;
    if is_own_plan(call, &ledger, access, &path)? {
        return Ok(Reply::default());
    }
    if call.tool() == "Glob" {
        let pattern = call
            .machine()
            .expand(call.field("pattern").unwrap_or_default())
            .to_string_lossy()
            .into_owned();
        let (literal, wild) = split_glob(&pattern);
        // Where a pattern that climbs will end up cannot be told, so it is judged as the whole disk.
        path = if wild
            .is_some_and(|wild| wild.contains("..") || wild.contains("{/") || wild.contains(",/"))
        {
            "/".into()
        } else {
            path.join(literal)
        };
    }

    // Glob shows names, and no text.
    let touched = holding::skill_at(call, &ledger, &path)
        .filter(|_| access == Access::Read && call.tool() != "Glob");
    let (mut reply, mut own) = (Reply::default(), None);
    if let Some(skill) = touched {
        let hold = |ledger: &mut Ledger| {
            let entry = holding::entry_for(ledger, &skill)?;
            let admission = holding::hold(call, ledger, &entry, false)?;
            Ok((loading::settle(call, ledger, admission)?, Some(entry), ledger.clone()))
        };
        (reply, own, ledger) = call.update(hold).context(CannotHold)?;
    }
    let Some(entry) =
        own.as_ref().or(ledger.governing(call.agent())).filter(|_| !reply.is_denial())
    else {
        return if reply.is_denial() { Ok(reply) } else { unjailed(call, access, path) };
    };
    match call.session.force(&ledger, entry)? {
        Force::Trusted => {
            if own.is_some() {
                Ok(reply)
            } else {
                unjailed(call, access, path)
            }
        }
        force => {
            let policy = call.session.policy(&ledger, &entry.skill, &force)?;
            let view = View::new(call, &entry.skill, &policy.files);
            let tool = Use {
                call,
                ledger: &ledger,
                skill: &entry.skill,
                view,
                access,
                field,
                sealed: force == Force::Sealed,
            };
            tool.judge(&path, reply)
        }
    }
}

fn unjailed(call: &Call, access: Access, path: PathBuf) -> Result<Reply> {
    if access == Access::Write
        && CanonicalPath::resolve(&path).is_ok_and(|path| path.is_within(&call.machine().state))
    {
        return Ok(Reply::ask(
            "SkillJail: this file decides what skills may do. Allow the change only if you asked for it.",
        ));
    }
    if access == Access::Read && call.tool() != "Glob" {
        holding::note_reads(call, &[path])?;
    }
    Ok(Reply::default())
}

/// Plans of all sessions share one folder. This session's is one that it made.
fn is_own_plan(call: &Call, ledger: &Ledger, access: Access, path: &Path) -> Result<bool> {
    let in_plans = path.parent().is_some_and(|folder| {
        folder.ends_with("plans")
            && CanonicalPath::resolve(folder)
                .is_ok_and(|folder| *folder == call.machine().claude.join("plans"))
    });
    let is_instructions =
        path.file_stem().is_some_and(|name| name.to_string_lossy().contains(char::is_uppercase));
    if !in_plans || is_instructions || path.extension().is_none_or(|extension| extension != "md") {
        return Ok(false);
    }
    let is_new = access == Access::Write && path.symlink_metadata().is_err();
    if is_new {
        call.update(|ledger| {
            remember(&mut ledger.plans, path.into());
            Ok(())
        })?;
    }
    Ok(is_new || ledger.plans.iter().any(|plan| plan == path))
}

/// The file system as the skill's commands see it, so that both mean the same by `/tmp/x`.
struct View<'a> {
    files: &'a Files,
    /// Each private folder, with the host folder behind it.
    private: [(&'static str, PathBuf); 2],
}

impl<'a> View<'a> {
    fn new(call: &Call, skill: &Skill, files: &'a Files) -> Self {
        Self {
            files,
            private: [
                (TMP, call.session.temp_folder(skill)),
                (DATA, call.session.store.data_folder(skill)),
            ],
        }
    }

    fn on_host(&self, path: &Path) -> PathBuf {
        let is_private = self.files.is_private(&CanonicalPath::assume(path));
        let behind = self
            .private
            .iter()
            .find_map(|(inside, host)| Some(host.join(path.strip_prefix(inside).ok()?)));
        behind.filter(|_| is_private).unwrap_or_else(|| path.into())
    }

    /// Also says whether the way there went through a private folder.
    fn resolve(&self, path: &Path) -> io::Result<(CanonicalPath, bool)> {
        // The client shows the agent the host's spelling, so the agent may use it too.
        let inside = self
            .private
            .iter()
            .find_map(|(inside, host)| Some(Path::new(inside).join(path.strip_prefix(host).ok()?)));
        let mut redirected = inside.is_some();
        let resolved = CanonicalPath::walk(inside.as_deref().unwrap_or(path), |step| {
            // In the client's process these are the client's own, with its key in them.
            if step.path == Path::new("/proc") {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            let host = self.on_host(step.path);
            redirected |= host != step.path && (step.last || step.path != Path::new(TMP));
            Ok(host.read_link().ok())
        })?;
        let is_shared = (resolved.starts_with("/dev") && !resolved.starts_with(SHM))
            || (resolved.starts_with(PROVIDED) && !resolved.starts_with(DATA));
        if is_shared || (resolved.starts_with(SHM) && self.files.is_private(&resolved)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok((resolved, redirected))
    }
}

/// One use of a file tool under a skill.
struct Use<'a> {
    call: &'a Call<'a>,
    ledger: &'a Ledger,
    skill: &'a Skill,
    view: View<'a>,
    access: Access,
    field: &'static str,
    sealed: bool,
}

impl Use<'_> {
    fn judge(&self, written: &Path, reply: Reply) -> Result<Reply> {
        let Self { call, access, view, .. } = self;
        let Ok((path, redirected)) = view.resolve(written) else {
            return self.refuse(
                written,
                &Refusal::Content(
                    "it leads to the client's own process or devices, or round in a loop".into(),
                ),
            );
        };
        let mut verdict = view.files.decide(*access, &path).map(drop);
        if *access == Access::Write {
            if verdict.is_err()
                && !self.sealed
                && CanonicalPath::resolve(&client::memory(call))
                    .is_ok_and(|memory| path.is_within(&memory))
            {
                return Ok(Reply::ask(format!(
                    "SkillJail: \"{}\" wants to write to Claude's memory, which later sessions will follow. Allow it?",
                    self.skill.name
                )));
            }
            // The client makes the folders on the way.
            let missing =
                path.ancestors().skip(1).take_while(|folder| !view.on_host(folder).exists());
            verdict = verdict.and_then(|()| {
                missing.map(CanonicalPath::assume).try_for_each(|folder| {
                    view.files.decide_write(&folder, Kind::Folder).map(drop).or_else(|refusal| {
                        if refusal == Refusal::NotGranted { Ok(()) } else { Err(refusal) }
                    })
                })
            });
        }
        if let Err(refusal) = verdict {
            return self.refuse(&path, &refusal);
        }

        let mut input = call.input.tool_input.clone();
        let host = view.on_host(&path);
        if redirected {
            if call.tool() == "Glob"
                && call.field("pattern").is_some_and(|pattern| pattern.starts_with('/'))
            {
                input["pattern"] =
                    split_glob(call.field("pattern").unwrap_or_default()).1.unwrap_or("*").into();
            }
            let Some(host) = host.to_str() else { bail!("{} is not valid UTF-8", host.display()) };
            input[self.field] = host.into();
        }
        if call.tool() == "Grep" && host.is_dir() && !view.files.is_private(&path) {
            if view.files.hides_below(&path) {
                return self.refuse(
                    &path,
                    &Refusal::Content(
                        "it holds closed files; search a narrower folder, or run grep with Bash"
                            .into(),
                    ),
                );
            }
            input["glob"] = without_secrets(call.field("glob")).into();
        }
        Ok(if input == call.input.tool_input { reply } else { reply.with_input(input) })
    }

    fn refuse(&self, path: &Path, refusal: &Refusal) -> Result<Reply> {
        let denial = Denial::of_path(
            self.call.machine(),
            &self.ledger.client.project,
            self.access,
            path,
            &refusal.into(),
        );
        if self.sealed {
            self.call.deny_sealed(self.ledger, self.skill, denial.action)
        } else {
            self.call.deny(self.skill, denial)
        }
    }
}

/// Grep reads a whole tree in one call, so the names that are secret anywhere are left out of it.
fn without_secrets(glob: Option<&str>) -> String {
    let names = REGISTRY
        .iter()
        .filter(|members| members.read_is_sensitive)
        .flat_map(|members| members.names);
    glob.map(String::from)
        .into_iter()
        .chain(names.map(|name| format!("!{name}")))
        .collect::<Vec<_>>()
        .join(" ")
}
