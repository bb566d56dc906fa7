//! The program that a jail's git runs in place of gpg or ssh-keygen. It runs in the jail and is not
//! trusted: it only turns git's call into a request to the supervisor.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use skilljail_core::keys::{GIT_SIGN_SOCKET_VARIABLE, KeyService};

use super::git_signer::Request;

/// git passes a key that its config spells out in a temporary file with this in its name.
const LITERAL_KEY_FILE: &str = ".git_signing_key_tmp";

/// Does the work, if this process has the arguments that git gives a signing program. git runs that
/// with no shell and no argument of ours, so it cannot be a verb.
pub fn act_as_gits_signer() -> Option<ExitCode> {
    let words: Vec<String> = env::args_os().skip(1).map(|it| it.to_string_lossy().into()).collect();
    let done = match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["--status-fd=2", "-bsau", key] => sign_as_gpg(key),
        ["--keyid-format=long" | "--status-fd=1", ..] => ask(&Request::Verify, &[]).map(drop),
        ["-Y", "sign", "-n", "git", "-f", key, .., file] => sign_as_ssh_keygen(key, file),
        // Checking an ssh signature takes no secret.
        ["-Y", ..] => Err(Command::new("ssh-keygen").args(&words).exec()).context("ssh-keygen"),
        _ => return None,
    };
    let done = done.inspect_err(|error| eprintln!("git-sign: {error:#}"));
    Some(if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn sign_as_gpg(key: &str) -> Result<()> {
    let mut payload = Vec::new();
    io::stdin().read_to_end(&mut payload)?;
    io::stdout().write_all(&ask(&Request::Gpg { key: key.into() }, &payload)?)?;
    // git looks for this status, after a newline.
    eprintln!("\n[GNUPG:] SIG_CREATED ");
    Ok(())
}

fn sign_as_ssh_keygen(key: &str, file: &str) -> Result<()> {
    let key = if key.contains(LITERAL_KEY_FILE) { fs::read_to_string(key)? } else { key.into() };
    let signature = ask(&Request::Ssh { key }, &fs::read(file)?)?;
    Ok(fs::write(format!("{file}.sig"), signature)?)
}

fn ask(request: &Request, payload: &[u8]) -> Result<Vec<u8>> {
    let path = env::var_os(GIT_SIGN_SOCKET_VARIABLE);
    let mut socket = UnixStream::connect(path.unwrap_or(KeyService::GitSign.socket().into()))
        .context("this jail has no way to the user's keys")?;
    let mut signature = Vec::new();
    // The supervisor closes the connection early on a payload that is too large.
    let sent = socket.write_all(&[&serde_json::to_vec(request)?, &b"\n"[..], payload].concat());
    let received = sent
        .and_then(|()| socket.shutdown(Shutdown::Write))
        .and_then(|()| socket.read_to_end(&mut signature));
    if !matches!(received, Ok(1..)) {
        bail!("refused; SkillJail says why when the command ends");
    }
    Ok(signature)
}
