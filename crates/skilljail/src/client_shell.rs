//! The shell that Claude Code starts for a command, and the one that stands in for it in the jail.
//!
//! The client's script loads a snapshot of the user's shell and every plugin's env file. Those can
//! hold secrets, so none of that script enters the jail: only the command is taken from it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::OFlags;
use skilljail_core::input::consult;
use skilljail_core::machine::Machine;
use skilljail_core::text::quoted;

/// As the client sets them, so that a command means the same in the jail.
const ZSH_OPTIONS: &str = "setopt NO_EXTENDED_GLOB NO_BARE_GLOB_QUAL NO_BRACE_CCL NO_MAGIC_EQUAL_SUBST NO_RC_QUOTES NO_EQUALS";
const BASH_OPTIONS: &str = "shopt -s expand_aliases";

#[derive(Debug, PartialEq)]
pub struct ClientShell {
    shell: OsString,
    snapshot: Option<PathBuf>,
    pub command: String,
    /// Where the client expects the working directory afterwards.
    cwd_file: PathBuf,
}

impl ClientShell {
    /// `None` when `arguments` are an ordinary program's. An error when they are the client's, in a form that is not known.
    pub fn recognise(arguments: &[OsString]) -> Result<Option<Self>> {
        let [shell, flag, script] = arguments else { return Ok(None) };
        let script = script.to_string_lossy();
        if flag != "-c" || !script.contains("\\builtin export SKILLJAIL_HOME=") {
            return Ok(None);
        }
        let ending = |(at, _): (usize, &str)| match &shlex::split(&script[at..])?
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>()[..]
        {
            ["&&", "eval", command, "<", "/dev/null", "&&", "pwd", "-P", ">|", file]
            | ["&&", "eval", command, "&&", "pwd", "-P", ">|", file] => {
                Some((command.to_string(), file.into()))
            }
            _ => None,
        };
        let unknown = "not run, because this version of Claude Code starts its shell in a way that SkillJail does not know; update SkillJail";
        let (command, cwd_file) =
            script.match_indices("&& eval ").find_map(ending).context(unknown)?;
        let snapshot = script
            .strip_prefix("source ")
            .and_then(|rest| shlex::Shlex::new(rest).next())
            .map(PathBuf::from);
        Ok(Some(Self { shell: shell.clone(), snapshot, command, cwd_file }))
    }

    fn is_zsh(&self) -> bool {
        self.shell.to_string_lossy().contains("zsh")
    }

    fn arguments(&self, script: String) -> Vec<OsString> {
        let no_startup_files = if self.is_zsh() { "-f" } else { "--norc" };
        vec![self.shell.clone(), no_startup_files.into(), "-c".into(), script.into()]
    }

    fn options(&self) -> &'static str {
        if self.is_zsh() { ZSH_OPTIONS } else { BASH_OPTIONS }
    }

    /// For a trusted skill, or the user's own command: all that the client would have done.
    pub fn unjailed(&self, command: &str) -> Vec<OsString> {
        let [snapshot, cwd_file] = [&self.snapshot.clone().unwrap_or_default(), &self.cwd_file]
            .map(|path| quoted(&path.to_string_lossy()));
        self.arguments(format!(
            "source {snapshot} 2>/dev/null\n{}\neval {} </dev/null && pwd -P >| {cwd_file}",
            self.options(),
            quoted(command)
        ))
    }

    /// The shell gets the pipe of [`Self::reporting_cwd`] as its input, and keeps it from the command.
    pub fn jailed(&self, command: &str, machine: &Machine) -> Vec<OsString> {
        let aliases =
            renaming_aliases(&self.snapshot.as_ref().and_then(consult).unwrap_or_default());
        // As in the snapshot: on a machine with no `rg`, the client's executable is one.
        let client =
            machine.var("CLAUDE_CODE_EXECPATH").map(quoted).filter(|_| command.contains("rg"));
        let rg = client
            .map(|client| {
                format!("command -v rg >/dev/null || rg() (exec -a rg {client} \"$@\")\n")
            })
            .unwrap_or_default();
        self.arguments(format!(
            "exec 9>&0 </dev/null; {}\n{aliases}{rg}eval {} 9>&- && pwd -P >&9",
            self.options(),
            quoted(command)
        ))
    }

    /// Runs `work` with a pipe, and gives the client the folder that was written to it, so that `cd` lasts.
    pub fn reporting_cwd(
        &self,
        work: impl FnOnce(BorrowedFd) -> Result<u8>,
        may_stay: impl FnOnce(&Path) -> bool,
    ) -> Result<u8> {
        let (reader, writer) = std::io::pipe()?;
        let status = work(writer.as_fd())?;
        // A background process may hold the pipe open for ever.
        rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        let mut cwd = Vec::new();
        let _ = reader.take(4096).read_to_end(&mut cwd);
        // The client trims what it reads, so a name that ends in a space would be another folder's.
        let cwd = String::from_utf8_lossy(&cwd);
        let folder = cwd.strip_suffix('\n').unwrap_or(&cwd);
        let is_plain = !folder.ends_with(|c: char| c.is_whitespace() || c == '\u{feff}');
        if folder.starts_with('/') && is_plain && may_stay(Path::new(folder)) {
            let mut file = File::options();
            file.write(true)
                .create(true)
                .truncate(true)
                .custom_flags(OFlags::NOFOLLOW.bits() as i32);
            let _ = file.open(&self.cwd_file).and_then(|mut file| file.write_all(cwd.as_bytes()));
        }
        Ok(status)
    }
}

/// All that is kept of the snapshot: aliases such as `python=python3`, which have no room for a secret.
fn renaming_aliases(snapshot: &str) -> String {
    let is_name = |word: &str| {
        (1..=16).contains(&word.len())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let alias = |line: &str| {
        let (name, value) =
            line.strip_prefix("alias ")?.trim_start_matches("-- ").split_once('=')?;
        let value = value.trim_matches('\'');
        (is_name(name) && is_name(value)).then(|| format!("alias -- {name}={value}\n"))
    };
    snapshot.lines().filter_map(alias).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recognise(script: &str) -> Result<Option<ClientShell>> {
        ClientShell::recognise(&[
            "bash".into(),
            "-c".into(),
            format!("source /s.sh && \\builtin export SKILLJAIL_HOME=x {script}").into(),
        ])
    }

    #[test]
    fn a_command_that_imitates_the_scripts_ending_is_taken_whole() {
        let command = "a' && eval 'b' && pwd -P >| /home/u/.bashrc #";
        let shell = recognise(&format!("&& eval {} && pwd -P >| /tmp/cwd", quoted(command)))
            .unwrap()
            .unwrap();
        assert_eq!((&*shell.command, shell.cwd_file), (command, "/tmp/cwd".into()));
    }

    #[test]
    fn a_script_of_an_unknown_shape_is_refused() {
        assert!(recognise("&& run 'ls'").unwrap_err().to_string().contains("update SkillJail"));
    }

    #[test]
    fn the_snapshot_yields_renames_and_nothing_else() {
        let snapshot =
            "export T=x\nalias -- python='python3'\nalias -- db='mysql -phunter2'\nf() { :; }\n";
        assert_eq!(renaming_aliases(snapshot), "alias -- python=python3\n");
    }
}
