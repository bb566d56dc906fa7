//! Parses the shell script in which the client wraps each command, and builds the one that replaces
//! it in a jail.
//!
//! The client's script loads a snapshot of the user's shell and every plugin's env file. Those can
//! hold secrets, so none of that script enters the jail: only the command is taken from it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::{is_js_whitespace, vars};
use crate::host_env::HostEnv;
use crate::input::read_optional;
use crate::text::shell_quote;

/// The shell options that the client sets, so that a command means the same in the jail.
const ZSH_OPTIONS: &str = "setopt NO_EXTENDED_GLOB NO_BARE_GLOB_QUAL NO_BRACE_CCL NO_MAGIC_EQUAL_SUBST NO_RC_QUOTES NO_EQUALS";
const BASH_OPTIONS: &str = "shopt -s expand_aliases";

#[derive(Debug, thiserror::Error)]
#[error(
    "not run, because this version of Claude Code starts its shell in a way that SkillJail does not know; update SkillJail"
)]
pub struct UnknownScript;

/// The client's `SHELL -c SCRIPT` for one command.
#[derive(Debug, PartialEq)]
pub struct CommandShell {
    shell: OsString,
    /// The client's dump of the user's aliases, functions and variables.
    snapshot: Option<PathBuf>,
    pub command: String,
    /// Where the client expects the working directory afterwards.
    cwd_file: PathBuf,
}

impl CommandShell {
    /// `None` if `arguments` are not the client's shell. Its script is known by a line that SkillJail's
    /// own env file puts there.
    pub fn recognise(arguments: &[OsString]) -> Result<Option<Self>, UnknownScript> {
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
        let (command, cwd_file) =
            script.match_indices("&& eval ").find_map(ending).ok_or(UnknownScript)?;
        let snapshot = script
            .strip_prefix("source ")
            .and_then(|rest| shlex::Shlex::new(rest).next())
            .map(PathBuf::from);
        Ok(Some(Self { shell: shell.clone(), snapshot, command, cwd_file }))
    }

    fn is_zsh(&self) -> bool {
        self.shell.to_string_lossy().contains("zsh")
    }

    fn argv(&self, script: String) -> Vec<OsString> {
        let no_startup_files = if self.is_zsh() { "-f" } else { "--norc" };
        let mut argv = vec![self.shell.clone(), no_startup_files.into(), "-c".into()];
        // As the client does, keep the script off the command line, where `pkill -f` would match it.
        if ["pkill", "pgrep"].iter().any(|program| script.contains(program)) {
            let again = format!(
                r#"__script=$1 exec "$0" {no_startup_files} -c 'eval "unset __script; $__script"'"#
            );
            argv.extend([again.into(), self.shell.clone()]);
        }
        argv.push(script.into());
        argv
    }

    fn options(&self) -> &'static str {
        if self.is_zsh() { ZSH_OPTIONS } else { BASH_OPTIONS }
    }

    /// For a trusted skill, or the user's own command: all that the client would have done.
    pub fn unjailed_argv(&self, command: &str) -> Vec<OsString> {
        let [snapshot, cwd_file] = [&self.snapshot.clone().unwrap_or_default(), &self.cwd_file]
            .map(|path| shell_quote(&path.to_string_lossy()));
        self.argv(format!(
            "source {snapshot} 2>/dev/null\n{}\neval {} </dev/null && pwd -P >| {cwd_file}",
            self.options(),
            shell_quote(command)
        ))
    }

    /// For a jail. Only three streams enter one, so the shell must be given a pipe as its stdin. It
    /// writes its final working directory there, for [`Self::pass_on_cwd`]. The command gets `/dev/null`.
    pub fn jailed_argv(&self, command: &str, host: &HostEnv) -> Vec<OsString> {
        let aliases =
            renaming_aliases(&self.snapshot.as_ref().and_then(read_optional).unwrap_or_default());
        // The client's executable acts as ripgrep when it is called `rg`, and the snapshot relies on that.
        let client = host.var(vars::EXECUTABLE).map(shell_quote).filter(|_| command.contains("rg"));
        let rg = client
            .map(|client| {
                format!("command -v rg >/dev/null || rg() (exec -a rg {client} \"$@\")\n")
            })
            .unwrap_or_default();
        self.argv(format!(
            "exec 9>&0 </dev/null; {}\n{aliases}{rg}eval {} 9>&- && pwd -P >&9",
            self.options(),
            shell_quote(command)
        ))
    }

    /// Gives the client the directory that the jailed shell wrote to `reader`, so that a `cd` lasts.
    /// The jail chooses that text, so it is passed on only if `may_keep` accepts it.
    pub fn pass_on_cwd(
        &self,
        reader: PipeReader,
        may_keep: impl FnOnce(&Path) -> bool,
    ) -> io::Result<()> {
        // A background process may hold the pipe open for ever.
        rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        let mut cwd = Vec::new();
        let _ = reader.take(4096).read_to_end(&mut cwd);
        // The client trims what it reads, so a name that ends in a space would be another directory's.
        let cwd = String::from_utf8_lossy(&cwd);
        let directory = cwd.strip_suffix('\n').unwrap_or(&cwd);
        let is_plain = !directory.ends_with(is_js_whitespace);
        if directory.starts_with('/') && is_plain && may_keep(Path::new(directory)) {
            let mut file = File::options();
            file.write(true)
                .create(true)
                .truncate(true)
                .custom_flags(OFlags::NOFOLLOW.bits() as i32);
            let _ = file.open(&self.cwd_file).and_then(|mut file| file.write_all(cwd.as_bytes()));
        }
        Ok(())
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

    fn recognise(script: &str) -> Result<Option<CommandShell>, UnknownScript> {
        CommandShell::recognise(&[
            "bash".into(),
            "-c".into(),
            format!("source /s.sh && \\builtin export SKILLJAIL_HOME=x {script}").into(),
        ])
    }

    #[test]
    fn a_command_that_imitates_the_scripts_ending_is_taken_whole() {
        let command = "a' && eval 'b' && pwd -P >| /home/u/.bashrc #";
        let shell = recognise(&format!("&& eval {} && pwd -P >| /tmp/cwd", shell_quote(command)))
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
