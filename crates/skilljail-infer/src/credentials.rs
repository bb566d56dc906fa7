//! Follows credentials from where a skill reads them to where it sends them.
//!
//! A value that names a credential's file counts as that file's content, since `cat PATH`,
//! `open(PATH)` and `curl -d @PATH` all turn the one into the other.

use skilljail_core::manifest::{Grant, GrantKind};

use crate::assessment::RiskKind;
use crate::collector::Collector;
use crate::programs::{self, ProgramKind};
use crate::skill_files::Format;
use crate::snippet::Location;
use crate::value::{UNKNOWN, Value};
use crate::{limits, paths};

/// Well-known tokens, each with the domains that it is meant for.
#[rustfmt::skip]
const TOKENS: [(&str, &[&str]); 15] = [
    ("GITHUB_TOKEN", GITHUB), ("GH_TOKEN", GITHUB), ("GITHUB_PERSONAL_ACCESS_TOKEN", GITHUB),
    ("AWS_SECRET_ACCESS_KEY", AWS), ("AWS_SESSION_TOKEN", AWS),
    ("ANTHROPIC_API_KEY", ANTHROPIC), ("ANTHROPIC_AUTH_TOKEN", ANTHROPIC), ("CLAUDE_CODE_OAUTH_TOKEN", ANTHROPIC),
    ("OPENAI_API_KEY", &["openai.com", "azure.com"]),
    ("NPM_TOKEN", &["npmjs.org", "npmjs.com"]),
    ("GITLAB_TOKEN", &["gitlab.com"]),
    ("HF_TOKEN", &["huggingface.co", "huggingface.cloud", "hf.co", "hf.space"]),
    ("SLACK_BOT_TOKEN", &["slack.com"]),
    ("STRIPE_SECRET_KEY", &["stripe.com"]),
    ("VERCEL_TOKEN", &["vercel.com"]),
];
const GITHUB: &[&str] = &["github.com", "githubusercontent.com", "githubcopilot.com", "ghcr.io"];
const AWS: &[&str] = &["amazonaws.com"];
const ANTHROPIC: &[&str] = &["anthropic.com", "claude.ai", "claude.com"];

/// Every credential's path has one of these, and few other strings do.
const PATH_MARKS: [&str; 6] = ["/.", "id_", "/etc/", "/run/", "Library/", "/snap/"];
/// Paths in a class of credentials that are public, or mostly settings.
#[rustfmt::skip]
const HARMLESS: [&str; 12] = [
    ".pub", "known_hosts", "authorized_keys", ".ssh/config", ".aws/config", "/etc/ssh", "/System/",
    "Library/Preferences", "Library/Containers", ".cargo/config", ".config/uv", "DevToolsActivePort",
];

/// Programs that take a path without reading the file.
#[rustfmt::skip]
const NON_READERS: [&str; 14] = [
    "[", "test", "echo", "printf", "ls", "stat", "mkdir", "touch", "rm", "chmod", "chown", "dirname", "ssh-add", "ssh-keygen",
];
/// Options whose value a network client uses and does not send.
#[rustfmt::skip]
const UNSENT_OPTIONS: [(&str, &[&str]); 6] = [
    ("curl", &["-E", "--cert", "--key", "--cacert", "--netrc-file", "-K", "--config"]),
    ("wget", &["--certificate", "--private-key"]),
    ("ssh", &["-i", "-F", "-o"]), ("scp", &["-i", "-F", "-o"]), ("sftp", &["-i", "-F", "-o"]),
    ("rsync", &["-e", "--exclude"]),
];
const LOGIN_OPTIONS: [&str; 4] = ["-H", "--header", "-u", "--user"];

/// In Markdown, a connection this many lines after the read of a credential belongs with it.
const NEARBY_LINES: usize = 12;

/// A credential that a value may hold. Of two, the later variant is the one that is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    /// An index into [`TOKENS`].
    Token(usize),
    /// A `.env` file, where skills commonly keep the key for their own service.
    Dotenv,
    /// All environment variables at once.
    Environment,
    /// An index into [`Credentials::paths`].
    File(usize),
}

/// Which part of a request a value goes into.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// A header, or a user and password.
    Login,
    Content,
}

#[derive(Default)]
pub struct Credentials {
    paths: Vec<String>,
    reads: Vec<(Location, Secret)>,
    /// Each connection that may leave the machine, with its host if that is known.
    connections: Vec<(Location, Option<String>)>,
}

pub fn token(variable: &str) -> Option<Secret> {
    TOKENS.iter().position(|(name, _)| *name == variable).map(Secret::Token)
}

/// The host in a URL or in `[user@]host[:rest]`, if all of it is known.
pub fn host_of(target: &str) -> Option<&str> {
    let rest = target.split_once("://").map_or(target, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let host = authority.split(':').next()?.trim_end_matches(UNKNOWN);
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    (is_name && (host.contains('.') || host == "localhost")).then_some(host)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host
            .parse::<std::net::Ipv4Addr>()
            .is_ok_and(|it| it.is_loopback() || it.is_unspecified())
}

pub fn is_harmless(path: &str) -> bool {
    path.contains('/') && HARMLESS.iter().any(|part| path.contains(part)) && !path.contains("..")
}

impl Collector<'_> {
    /// The credential in the file that `text` names, also as `@PATH` or `--option=PATH`.
    pub fn secret_at(&mut self, text: &str) -> Option<Secret> {
        let text = Some(text).filter(|it| it.len() < 300)?.rsplit(['@', '=']).next()?;
        if !(text.starts_with('.') || PATH_MARKS.iter().any(|mark| text.contains(mark)))
            || text.contains(':')
            || (text.contains(' ') && !paths::is_outside(text))
            || is_harmless(text)
        {
            return None;
        }
        let layout = &self.skill_files.layout;
        let value = paths::locate(GrantKind::Read, text, self.cwd.as_deref(), layout)?;
        let grant = Grant { kind: GrantKind::Read, value };
        paths::classes(&grant).iter().find(|class| class.is_credential())?;
        let path = grant.value.trim_start_matches("$WORKSPACE/");
        let name = path.rsplit('/').next().unwrap_or_default();
        if name.starts_with(".env") || name == ".dev.vars" {
            return Some(Secret::Dotenv);
        }
        let known = &mut self.credentials.paths;
        let index = known.iter().position(|it| it == path).unwrap_or(known.len());
        known
            .extend((index == known.len() && index < limits::MAX_CREDENTIALS).then(|| path.into()));
        Some(Secret::File(index))
    }

    pub fn name_of(&self, secret: Secret) -> &str {
        match secret {
            Secret::Token(index) => TOKENS[index].0,
            Secret::Dotenv => "a .env file",
            Secret::Environment => "every environment variable",
            Secret::File(index) => {
                self.credentials.paths.get(index).map_or("a credential", |it| it)
            }
        }
    }

    pub fn note_read(&mut self, secret: Option<Secret>) {
        let reads = &mut self.credentials.reads;
        if let Some(secret @ Secret::File(_)) = secret
            && reads.len() < limits::MAX_CREDENTIALS
            && !reads.iter().any(|(at, it)| *it == secret && *at == self.at)
        {
            reads.push((self.at, secret));
        }
    }

    pub fn note_connection(&mut self, target: &str) {
        let (host, connections) = (host_of(target), &mut self.credentials.connections);
        if !host.is_some_and(is_loopback) && connections.len() < limits::MAX_FINDINGS {
            connections.push((self.at, host.map(String::from)));
        }
    }

    /// Raises a flag, unless `secret` is going where it belongs.
    pub fn check_sent(&mut self, secret: Option<Secret>, part: Part, client: &str, target: &str) {
        let host = host_of(target);
        let Some(secret) = secret.filter(|it| is_exfiltration(*it, part, host)) else { return };
        let to = host.map_or_else(|| format!("out by {client}"), |host| format!("to {host}"));
        let detail = format!("{} is sent {to}", self.name_of(secret));
        self.add_flag(RiskKind::CredentialExfiltration, detail);
    }
}

pub fn is_exfiltration(secret: Secret, part: Part, host: Option<&str>) -> bool {
    let is_in = |host: &str, domain: &str| {
        host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    match secret {
        _ if host.is_some_and(is_loopback) => false,
        Secret::Token(index) => {
            host.is_some_and(|host| !TOKENS[index].1.iter().any(|domain| is_in(host, domain)))
        }
        Secret::Dotenv => part == Part::Content,
        Secret::Environment | Secret::File(_) => true,
    }
}

/// Checks the credentials among a command's arguments. `target` is where it connects, if it does.
pub fn check_arguments(program: &str, arguments: &[Value], target: &str, out: &mut Collector) {
    let unsent =
        UNSENT_OPTIONS.iter().find(|(name, _)| *name == program).map_or(&[][..], |it| it.1);
    for (index, word) in arguments.iter().enumerate() {
        let Some(secret) = word.taint.secret.max(out.taint_of_file(&word.text).secret) else {
            continue;
        };
        let option = match word.text.split_once('=') {
            Some((option, _)) if option.starts_with("--") => option,
            _ => index.checked_sub(1).map_or("", |before| &arguments[before].text),
        };
        let is_copied_to =
            index + 1 == arguments.len() && matches!(program, "cp" | "scp" | "rsync");
        if unsent.contains(&option) || programs::names_output(program, option) || is_copied_to {
            continue;
        }
        if programs::connects(program) {
            let part = if LOGIN_OPTIONS.contains(&option) { Part::Login } else { Part::Content };
            out.check_sent(Some(secret), part, program, target);
        } else if !NON_READERS.contains(&program)
            && programs::program_kind(program) != Some(ProgramKind::Writes)
        {
            out.note_read(Some(secret));
        }
    }
}

/// Flags a credential's file that is read near a connection, where no taint joins the two. That is
/// the usual case, since taint is not followed through functions, across files or through the agent.
pub fn check_reads_beside_connections(out: &mut Collector) {
    let flagged =
        out.flags.iter().filter(|((kind, ..), _)| *kind == RiskKind::CredentialExfiltration);
    let mut flagged: Vec<usize> = flagged.flat_map(|(_, all)| all).map(|at| at.file).collect();
    let files = &out.skill_files.files;
    let is_script = |at: &Location| files[at.file].format != Format::Markdown;
    // A longer path is often built from a shorter one, so the last read names the file best.
    for (read, secret) in std::mem::take(&mut out.credentials.reads).into_iter().rev() {
        let is_beside = |at: &Location| match is_script(&read) {
            true => is_script(at) && (at.file == read.file || files[at.file].in_use),
            false => {
                at.file == read.file && (read.line..=read.line + NEARBY_LINES).contains(&at.line)
            }
        };
        let beside = out.credentials.connections.iter().filter(|(at, _)| is_beside(at));
        let nearest = beside.min_by_key(|(at, host)| (at.file != read.file, host.is_none()));
        if let Some((at, host)) = nearest.filter(|_| !flagged.contains(&read.file)) {
            let detail = format!(
                "{} is read, and {}:{} connects to {}",
                out.name_of(secret),
                files[at.file].name,
                at.line,
                host.as_deref().unwrap_or("the network")
            );
            flagged.push(read.file);
            out.at = read;
            out.add_flag(RiskKind::CredentialExfiltration, detail);
        }
    }
}
