//! The debug log, which a user can attach to a bug report.
//!
//! With `SKILLJAIL_LOG=debug`, the [`log`] records of SkillJail's own crates are appended to one
//! file in the state directory. Nothing is ever written to stdout or stderr, which belong to a
//! hook's protocol or to the jailed command.
//!
//! **Never log** an environment value, a token, a ticket, a proxy password, a header value, a URL's
//! query, a command line or a file's content. Each line is redacted too, but that is a backstop.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use log::{LevelFilter, Log, Metadata, Record};
use rustix::fs::OFlags;

use crate::client::vars;
use crate::directory::create_private_dir;
use crate::host_env::{Env, HostEnv};
use crate::text::{printable, printable_whole};

/// The environment variable that turns the log on, and sets its level.
pub const VARIABLE: &str = "SKILLJAIL_LOG";

/// When the file grows past this size, its older half is dropped.
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_MESSAGE_BYTES: usize = 2000;
/// A shorter environment value is a switch or a common word, and masking it would garble the log.
const MIN_MASKED_BYTES: usize = 8;

/// Which kind of process writes a line. The broker's lines arrive through its supervisor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Hook,
    /// The `skilljail` command.
    Command,
    /// A session's supervisor, which is a daemon.
    Supervisor,
}

/// The audit log's redaction: it returns the text without the credentials that it recognises.
pub type Redact = fn(&Env, &str) -> String;

#[derive(Debug, thiserror::Error)]
#[error(
    "{VARIABLE} is `{0}`, so no debug log is written; set it to off, error, warn, info, debug or trace"
)]
pub struct UnknownLevel(String);

/// Where the log is written. No jail can read or write the state directory.
pub fn file(host: &HostEnv) -> PathBuf {
    host.state.join("debug.log")
}

/// The level that [`VARIABLE`] asks for.
pub fn level(host: &HostEnv) -> Result<LevelFilter, UnknownLevel> {
    let Some(value) = host.var(VARIABLE) else { return Ok(LevelFilter::Off) };
    value.trim().parse().map_err(|_| UnknownLevel(printable(value)))
}

/// Starts the log if [`VARIABLE`] asks for one. Call it once, early in `main`.
///
/// The error is for the user to see, and should not stop the program.
pub fn init(host: &HostEnv, role: Role, redact: Redact) -> Result<(), UnknownLevel> {
    let level = level(host)?;
    if level == LevelFilter::Off {
        return Ok(());
    }
    let pid = std::process::id();
    let logger = Logger { file: file(host), role, pid, env: host.env.clone(), redact };
    if log::set_logger(Box::leak(Box::new(logger))).is_ok() {
        log::set_max_level(level);
        log_panics(role, pid);
    }
    Ok(())
}

/// Logs where each panic happened. Its message is logged only if it is a string literal, since a
/// formatted one can quote the data that was being handled.
fn log_panics(role: Role, pid: u32) {
    let print_to_stderr = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let location = panic.location().map(ToString::to_string).unwrap_or_default();
        let message = panic.payload().downcast_ref::<&str>().unwrap_or(&"(message left out)");
        log::error!("panicked at {location}: {message}");
        // A supervisor's stderr is copied to this log, and would bring the whole message with it.
        if role != Role::Supervisor || std::process::id() != pid {
            print_to_stderr(panic);
        }
    }));
}

struct Logger {
    file: PathBuf,
    role: Role,
    pid: u32,
    env: Env,
    redact: Redact,
}

impl Log for Logger {
    /// Other crates' records may hold headers or payloads. A forked child is one of a jail's
    /// processes, which must not open the file.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("skilljail") && std::process::id() == self.pid
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            // There is nowhere to report a failure, and diagnostics must not change behaviour.
            let _ = append(&self.file, &self.line(record), MAX_FILE_BYTES);
        }
    }

    fn flush(&self) {}
}

impl Logger {
    fn line(&self, record: &Record) -> String {
        let message = (self.redact)(&self.env, &record.args().to_string());
        let message = without_queries(&without_env_values(&self.env, message));
        let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let role = match self.role {
            Role::Hook => "hook",
            Role::Command => "command",
            Role::Supervisor => "supervisor",
        };
        format!(
            "{} {role}[{}] {} {}: {}\n",
            humantime::format_rfc3339_millis(SystemTime::now()),
            self.pid,
            record.level(),
            record.target(),
            printable_whole(message)
        )
    }
}

/// Replaces each environment value with its variable's name. Paths that exist and the session's id
/// stay, because the log is about them.
fn without_env_values(env: &Env, mut text: String) -> String {
    for (name, value) in env {
        if value.len() >= MIN_MASKED_BYTES
            && text.contains(value)
            && name != vars::SESSION_ID
            && !(value.starts_with('/') && Path::new(value).exists())
        {
            text = text.replace(value, &format!("[${name}]"));
        }
    }
    text
}

/// Cuts every word that has a `/` before a `?` at that `?`, which covers URLs and request paths.
fn without_queries(text: &str) -> String {
    let cut = |word: &str| match word.split_once('?') {
        Some((path, query)) if path.contains('/') && !query.is_empty() => {
            format!("{path}?[query]")
        }
        _ => word.to_owned(),
    };
    text.split(' ').map(cut).collect::<Vec<_>>().join(" ")
}

/// The file is opened for each line, so that no file descriptor on it can be inherited by a jail.
/// One `O_APPEND` write for each line keeps the lines of several processes apart.
fn append(path: &Path, line: &str, max_bytes: u64) -> io::Result<()> {
    create_private_dir(path.parent().unwrap_or(path))?;
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
    let mut options = File::options();
    options.read(true).append(true).create(true).mode(0o600).custom_flags(flags);
    let mut file = options.open(path)?;
    let is_full = |file: &File| file.metadata().is_ok_and(|it| it.len() > max_bytes);
    // The size is checked again under the flock, as another process may just have made room.
    if is_full(&file) && file.try_lock().is_ok() {
        let trimmed =
            if is_full(&file) { keep_last_lines(&mut file, max_bytes / 2) } else { Ok(()) };
        // Closing would not release the flock while a forked child has a copy of the descriptor.
        file.unlock().and(trimmed)?;
    }
    file.write_all(line.as_bytes())
}

fn keep_last_lines(file: &mut File, bytes: u64) -> io::Result<()> {
    let mut tail = Vec::new();
    file.seek(SeekFrom::End(-(bytes as i64)))?;
    file.read_to_end(&mut tail)?;
    let first_whole_line = tail.iter().position(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    file.set_len(0)?;
    file.write_all(&tail[first_whole_line..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logger() -> Logger {
        Logger {
            file: PathBuf::new(),
            role: Role::Hook,
            pid: std::process::id(),
            env: Env::from([("NOTE".into(), "plain words".into()), ("CI".into(), "true".into())]),
            redact: |_, text| text.replace("hunter2", "[secret]"),
        }
    }

    #[test]
    fn a_line_is_redacted_and_cannot_forge_another() {
        let message = format_args!("hunter2, plain words, true, https://a.test/b?c=d e?\n\x1b[2J");
        let line = logger().line(&Record::builder().target("skilljail").args(message).build());
        let expected = format!(
            " hook[{}] INFO skilljail: [secret], [$NOTE], true, https://a.test/b?[query] {}\n",
            std::process::id(),
            r"e?\n\u{1b}[2J"
        );
        assert!(line.ends_with(&expected), "{line}");
    }

    #[test]
    fn other_crates_and_forked_children_do_not_log() {
        let from = |target| Metadata::builder().target(target).build();
        assert!(logger().enabled(&from("skilljail_broker::open")));
        assert!(!logger().enabled(&from("hyper::proto")));
        assert!(!Logger { pid: 0, ..logger() }.enabled(&from("skilljail_broker::open")));
    }

    #[test]
    fn a_full_log_keeps_its_latest_whole_lines() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("debug.log");
        (0..100).for_each(|n| append(&path, &format!("line {n:03}\n"), 100).unwrap());
        let text = std::fs::read_to_string(&path).unwrap();
        assert!((45..=109).contains(&text.len()), "{text}");
        assert!(text.ends_with("line 098\nline 099\n"), "{text}");
        assert!(text.lines().all(|line| line.len() == 8), "{text}");
    }

    #[test]
    fn a_symlink_in_place_of_the_log_is_not_followed() {
        let directory = tempfile::tempdir().unwrap();
        let [path, target] = ["debug.log", "target"].map(|name| directory.path().join(name));
        std::os::unix::fs::symlink(&target, &path).unwrap();
        assert!(append(&path, "line\n", 100).is_err() && !target.exists());
    }
}
