//! Signs a git commit or tag for a jail, by running the user's own gpg or ssh-keygen outside it.
//!
//! The jail sends a [`Request`] as a line of JSON, and then the payload. It gets the signature, or
//! nothing. Of all that it sends, only the payload reaches the signing program.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use skilljail_core::git::signing::{Format, MAX_PAYLOAD_BYTES, SigningConfig, describe_object};
use skilljail_core::input::read_optional;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::text::printable;
use skilljail_store::audit::Event;

use super::Keys;
use crate::host_program::{HostProgram, Unusable, wait_until};

/// Long, because the user may have to type a passphrase or touch a token.
const TIMEOUT: Duration = Duration::from_secs(100);
const MAX_REQUEST_BYTES: u64 = 16 << 10;

/// The `key` is the one that the jail's git has chosen. It is refused unless the user's config has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Gpg {
        key: String,
    },
    Ssh {
        key: String,
    },
    /// To check a gpg signature, which is always refused.
    Verify,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the request is malformed")]
    Malformed,
    #[error("git-sign signs only a git commit or tag, of at most 1 MiB")]
    NotAnObject,
    #[error(
        "your global git config does not name that key; set user.signingKey and gpg.format there, or in a file that it includes"
    )]
    OtherKey,
    #[error("user.signingKey is a relative path, or is where a skill could change it; move it")]
    UntrustedKey,
    #[error("`{0}`, your signing program, {1}")]
    Unusable(String, Unusable),
    #[error("the audit log cannot be written")]
    Unaudited,
    #[error("your signing program did not end within {} s; unlock the key first", TIMEOUT.as_secs())]
    TimedOut,
    #[error("your signing program failed: {0}")]
    Failed(String),
    #[error("your signing program could not be run: {0}")]
    Io(#[from] io::Error),
}

pub fn serve(keys: &Keys, mut jail: UnixStream) {
    let signature = match receive(&jail) {
        Some((Request::Gpg { key }, payload)) => sign(keys, false, &key, &payload),
        Some((Request::Ssh { key }, payload)) => sign(keys, true, &key, &payload),
        Some((Request::Verify, _)) => {
            let reason = "that takes your keyring; check it outside the jail, or see that it is there with `git cat-file -p`";
            return keys.refuse("check a gpg signature", reason);
        }
        None => Err(Refusal::Malformed),
    };
    match signature {
        Ok(signature) => _ = jail.write_all(signature.as_bytes()),
        Err(refusal) => keys.refuse("have that signed", refusal),
    }
}

fn receive(jail: &UnixStream) -> Option<(Request, Vec<u8>)> {
    let (mut reader, mut line, mut payload) = (BufReader::new(jail), String::new(), Vec::new());
    reader.by_ref().take(MAX_REQUEST_BYTES).read_line(&mut line).ok()?;
    reader.take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut payload).ok()?;
    Some((serde_json::from_str(&line).ok()?, payload))
}

/// The public key itself, if `user.signingKey` spells it out. An agent then has the private one.
fn literal_key(value: &str) -> Option<&str> {
    value.strip_prefix("key::").or(value.starts_with("ssh-").then_some(value))
}

fn sign(keys: &Keys, is_ssh: bool, wanted: &str, payload: &[u8]) -> Result<String, Refusal> {
    let Keys { host, policy, auditor, .. } = keys;
    let object = (payload.len() <= MAX_PAYLOAD_BYTES).then(|| describe_object(payload));
    let object = object.flatten().ok_or(Refusal::NotAnObject)?;

    let is_trusted = |path: &Path| keys.is_trusted(path);
    let config = SigningConfig::read(host, policy.files.git_directory(), &is_trusted);
    let format = config.formats().into_iter().find(|it| (*it == Format::Ssh) == is_ssh);
    let format = format.ok_or(Refusal::OtherKey)?;
    // The jail's git has replaced a `~` with `$HOME`, whose symlinks it does not resolve.
    let expanded = |key: &str| Some(Path::new(host.var("HOME")?).join(key.strip_prefix("~/")?));
    let is_wanted = |key: &String| {
        literal_key(key).unwrap_or(key) == wanted
            || expanded(key).is_some_and(|path| path == Path::new(wanted))
    };
    let key = config.keys(format).into_iter().find(is_wanted).ok_or(Refusal::OtherKey)?;

    let program = HostProgram::new(host, &policy.files, config.program(format));
    let name = program.name();
    let mut command = program.command().map_err(|why| Refusal::Unusable(name.into(), why))?;
    let _one_at_a_time = lock_ignoring_poison(&keys.signing);
    // No jail can reach the state directory, whatever `TMPDIR` is.
    let scratch = tempfile::TempDir::with_prefix_in("signing-", &*host.state)?;
    let [input, signature, errors] =
        ["payload", "payload.sig", "errors"].map(|name| scratch.path().join(name));
    fs::write(&input, payload)?;
    command.current_dir(&scratch).stderr(File::create(&errors)?);
    if is_ssh {
        add_ssh_arguments(keys, &mut command, &key, &input)?;
    } else {
        command.args(["--status-fd=2", "-bsau", &key]);
        command.stdin(File::open(&input)?).stdout(File::create(&signature)?);
    }

    let label = printable(format!("{name}, to sign {object}"));
    let start = Event::Start { command: label, trusted: true };
    auditor.audit(start).map_err(|_| Refusal::Unaudited)?;
    let has_succeeded = run(&mut command)?;
    let errors = read_optional(errors).unwrap_or_default();
    let is_signed = has_succeeded && (is_ssh || errors.contains("[GNUPG:] SIG_CREATED "));
    read_optional(signature).filter(|text| is_signed && !text.is_empty()).ok_or_else(|| {
        let last = errors.lines().rfind(|line| !line.is_empty() && !line.starts_with("[GNUPG:]"));
        Refusal::Failed(last.unwrap_or("it gave no reason").into())
    })
}

/// The arguments that git gives, which programs such as 1Password's expect exactly.
fn add_ssh_arguments(
    keys: &Keys,
    command: &mut Command,
    key: &str,
    input: &Path,
) -> Result<(), Refusal> {
    command.args(["-Y", "sign", "-n", "git", "-f"]).stdout(std::process::Stdio::null());
    if let Some(public_key) = literal_key(key) {
        let file = input.with_file_name("key");
        fs::write(&file, public_key)?;
        command.arg(file).arg("-U");
    } else {
        // ssh-keygen also reads the other half of the pair.
        let private = key.trim_end_matches(".pub");
        let pair = [private, &format!("{private}.pub")].map(|it| keys.host.expand(it));
        if !pair.iter().all(|file| file.is_absolute() && keys.is_trusted(file)) {
            return Err(Refusal::UntrustedKey);
        }
        command.arg(keys.host.expand(key));
    }
    command.arg(input);
    Ok(())
}

/// Whether the command exited with 0.
fn run(command: &mut Command) -> Result<bool, Refusal> {
    let mut child = command.spawn()?;
    if let Some(status) = wait_until(&mut child, Instant::now() + TIMEOUT)? {
        return Ok(status.success());
    }
    let _ = child.kill().and_then(|()| child.wait());
    Err(Refusal::TimedOut)
}
