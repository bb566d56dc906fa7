//! Observes `execve` and `stat`, which the kernel decides by itself, so that a refusal can be explained.

use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, Refusal};
use skilljail_core::programs;

use crate::caller::Caller;
use crate::fs::AccessControl;
use crate::protocol::{Attempt, Notice};
use crate::reply::SyscallResult;
use crate::resolve::Resolved;
use crate::syscall::PathArg;

/// These programs `lstat` their operands first. That syscall is not brokered, because `git status`
/// makes one for every file, so their operands are checked as they start.
const LSTAT_FIRST: [&str; 10] =
    ["ls", "find", "du", "tree", "tar", "stat", "rsync", "cp", "mv", "zip"];
/// These also list an operand that is a directory.
const LISTING: [&str; 4] = ["ls", "find", "du", "tree"];

#[derive(Default)]
pub struct DenialHints {
    /// The absolute operands of the latest `mkdir` program. They are saved at its `execve`, since
    /// `mkdir -p` truncates them in its own memory as it works.
    pub mkdir_operands: Vec<PathBuf>,
}

/// The interpreter of a git hook, if the jail may not run it. A hook can be allowed while its
/// interpreter is not, and the kernel starts that with no further `execve`.
fn refused_interpreter(
    access: &AccessControl,
    caller: &Caller,
    script: &Path,
) -> Option<CanonicalPath> {
    let interpreter = caller.is_git().then(|| programs::interpreter(script))??;
    let interpreter = Some(Path::new(&interpreter)).filter(|path| path.is_absolute())?;
    let interpreter = CanonicalPath::resolve(interpreter).ok()?;
    (!access.config.programs.may_run(&interpreter)).then_some(interpreter)
}

/// The paths that one of [`LSTAT_FIRST`] may look at, given its `arguments` and its directory.
fn inputs(program: &Path, mut arguments: Vec<PathBuf>, mut dir: PathBuf) -> Vec<PathBuf> {
    let is_option = |word: &PathBuf| word.as_os_str().as_encoded_bytes().starts_with(b"-");
    if program.ends_with("find") {
        // After its first option, an argument is as often a pattern as a path.
        arguments.truncate(arguments.iter().position(is_option).unwrap_or(usize::MAX));
    } else if program.ends_with("cp") || program.ends_with("mv") {
        // The destination is explained as a write.
        let after_flag = arguments.iter().position(|word| word == "-t").map(|at| at + 1);
        let destination = after_flag.or(arguments.iter().rposition(|word| !is_option(word)));
        if let Some(at) = destination.filter(|at| *at < arguments.len()) {
            arguments.remove(at);
        }
    }
    let (mut paths, mut is_directory_next) = (Vec::new(), false);
    for word in arguments {
        let attached = word.to_str().and_then(|word| word.strip_prefix("--directory="));
        if let Some(attached) = attached {
            dir.push(attached);
        } else if !is_option(&word) {
            paths.push(dir.join(&word));
        }
        if is_directory_next {
            dir.push(&word);
        }
        is_directory_next = program.ends_with("tar") && (word == *"-C" || word == *"--directory");
    }
    paths
}

impl DenialHints {
    pub fn note_exec(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        program: &CanonicalPath,
        argv: u64,
    ) -> SyscallResult<()> {
        let is_one_of = |names: &[&str]| names.iter().any(|name| program.ends_with(name));
        let operands = || caller.arguments(argv).into_iter().skip(1);
        if is_one_of(&["ssh"]) {
            let words = operands().map(|word| word.to_string_lossy().into());
            access.supervisor.notify(Notice::SshStarted(words.collect()));
        }
        if !access.config.programs.may_run(program) {
            let attempt = Attempt::Run(program.to_path_buf());
            let errno = access.deny(Some(caller), attempt, &Refusal::NotGranted);
            // Landlock cannot except one program from a runnable directory; only a mount can. This
            // check is racy, but a program that slips past it gains no right.
            if access.config.programs.barred.contains(program) {
                return Err(errno);
            }
        } else if let Some(interpreter) = refused_interpreter(access, caller, program) {
            access.deny(None, Attempt::Run(interpreter.to_path_buf()), &Refusal::NotGranted);
        } else if is_one_of(&["mkdir"]) {
            let absolute = operands().filter(|operand| operand.is_absolute());
            self.mkdir_operands =
                absolute.map(|path| CanonicalPath::assume(path).to_path_buf()).collect();
        } else if is_one_of(&LSTAT_FIRST) {
            let cwd = access.resolver(caller).file(&PathArg::from_cwd("."), true);
            let cwd = cwd.map(|it| it.path.to_path_buf()).unwrap_or_default();
            for path in inputs(program, operands().collect(), cwd) {
                let at = PathArg::from_cwd(path);
                Self::note_stat(access, caller, &at, None);
                if is_one_of(&LISTING) {
                    Self::note_listing(access, caller, &at);
                }
            }
        }
        Ok(())
    }

    /// Reports a listing of an ancestor of a granted path, which shows only the way to that path.
    fn note_listing(access: &AccessControl, caller: &Caller, at: &PathArg) {
        if let Ok(Resolved { path, file: Ok(file), .. }) = access.resolver(caller).file(at, true)
            && file.kind() == FileKind::Folder
            && !access.config.shows_host(&path)
            && let Err(refusal) = access.config.files.decide(Access::Read, &path)
        {
            access.deny(None, Attempt::List(path.to_path_buf()), &refusal);
        }
    }

    /// Reports a `stat` of a path that is not mounted. It gives `ENOENT`, from which a program may
    /// conclude that the file does not exist.
    ///
    /// `prober` is as for [`AccessControl::deny`].
    pub fn note_stat(
        access: &AccessControl,
        caller: &Caller,
        at: &PathArg,
        prober: Option<&Caller>,
    ) {
        let (config, Some(given)) = (&access.config, &at.path) else { return };
        let start: &Path = if given.is_absolute() { given } else { config.files.project() };
        let has_dot_dot = given.components().any(|part| part == Component::ParentDir);
        if !has_dot_dot && config.shows_host(&CanonicalPath::assume(start)) {
            return;
        }
        if let Ok(Resolved { path, file, .. }) = access.resolver(caller).file(at, true)
            && matches!(file, Err(Errno::NOENT))
            && !config.shows_host(&path)
            && let Err(refusal) = config.files.decide(Access::Read, &path)
        {
            access.deny(prober, Attempt::Look(path.to_path_buf()), &refusal);
        }
    }
}
