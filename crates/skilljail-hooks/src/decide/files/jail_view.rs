//! The filesystem as a skill's jail sees it, so that `/tmp/x` means the same file to a file tool
//! as to a shell command.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use skilljail_core::path::CanonicalPath;
use skilljail_core::pins::Pin;
use skilljail_core::policy::system::{DATA, PROVIDED, SHM, TMP};
use skilljail_core::policy::{Access, FsPolicy, PrivateDirs, Refusal};
use skilljail_core::skill::Skill;
use skilljail_store::effective::Confinement;

use super::pins::add_step;
use crate::decide::context::HookContext;

pub struct JailView<'a> {
    pub files: &'a FsPolicy,
    /// Each private directory of the jail, with the host directory behind it.
    private: [(&'static str, PathBuf); 2],
    /// `$TMPDIR` on macOS, which is a symlink to the first of those.
    short_tmp: PathBuf,
}

pub struct Resolved {
    /// The path inside the jail, with no symlink left in it.
    pub path: CanonicalPath,
    /// The resolution went through a private directory, so the client would not reach the same file.
    pub is_redirected: bool,
}

impl<'a> JailView<'a> {
    pub fn new(
        context: &HookContext,
        skill: &Skill,
        confinement: &Confinement,
        files: &'a FsPolicy,
    ) -> Self {
        let (session, store) = (&context.session, context.session.store);
        let (tmp, data) = match confinement {
            Confinement::Jailed(it) => {
                (session.temp_dir_with(skill, it), store.data_dir_with(skill, it))
            }
            _ => (session.temp_dir(skill), store.data_dir(skill)),
        };
        let short_tmp = PrivateDirs::short_path(&store.machine.state, &tmp);
        Self { files, private: [(TMP, tmp), (DATA, data)], short_tmp }
    }

    /// Where the jail's `path` is on the host.
    pub fn on_host(&self, path: &Path) -> PathBuf {
        let is_private = self.files.is_private(&CanonicalPath::lexical(path));
        let behind = self
            .private
            .iter()
            .find_map(|(inside, host)| Some(host.join(path.strip_prefix(inside).ok()?)));
        behind.filter(|_| is_private).unwrap_or_else(|| path.into())
    }

    /// Asks the policy about `path`. A hard link to a secret is refused for a write too, since a
    /// writing tool reads the file and shows the model part of it.
    pub fn check(&self, access: Access, path: &CanonicalPath) -> Result<(), Refusal> {
        self.files.decide_hard_link(path)?;
        self.files.decide(access, path).map(drop)
    }

    /// Resolves `path`, and keeps every jail from redirecting it until this tool call has ended.
    /// The outer error is a failure to store the pin.
    pub fn resolve_and_pin(
        &self,
        context: &HookContext,
        path: &Path,
    ) -> Result<io::Result<Resolved>> {
        Ok(context.session.update_pins(|pins| {
            let mut pin = Pin::default();
            pin.call = Some(context.origin.call_id.clone());
            let resolved = self.resolve(path, &mut pin);
            pins.push(pin);
            resolved
        })?)
    }

    /// Follows symlinks as the jail would, and adds each step to `pin`. It fails on a symlink loop,
    /// and on a path that names one thing in the jail and another in the client's process.
    pub fn resolve(&self, path: &Path, pin: &mut Pin) -> io::Result<Resolved> {
        // The agent is shown the host paths of private files, so it may use them too.
        let inside = self
            .private
            .iter()
            .find_map(|(inside, host)| Some(Path::new(inside).join(path.strip_prefix(host).ok()?)))
            .or_else(|| Some(Path::new(TMP).join(path.strip_prefix(&self.short_tmp).ok()?)));
        let mut is_redirected = inside.is_some();
        let resolved = CanonicalPath::walk(inside.as_deref().unwrap_or(path), |step| {
            // To a file tool, `/proc/self` is the client, whose environment holds its API key.
            if step.path == Path::new("/proc") {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            let on_host = self.on_host(step.path);
            // Passing through `/tmp` alone is no redirection, since the project may be below it.
            is_redirected |= on_host != step.path && (step.last || step.path != Path::new(TMP));
            let target = on_host.read_link().ok();
            add_step(pin, step.path, target.is_some());
            if on_host != step.path {
                add_step(pin, &on_host, target.is_some());
            }
            Ok(target)
        })?;
        // The jail has its own devices and shared memory, with no host directory to redirect to.
        let exists_only_in_jail = (resolved.starts_with("/dev") && !resolved.starts_with(SHM))
            || (resolved.starts_with(PROVIDED) && !resolved.starts_with(DATA))
            || (resolved.starts_with(SHM) && self.files.is_private(&resolved));
        if exists_only_in_jail {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(Resolved { path: self.files.normalize_spelling(resolved), is_redirected })
    }
}
