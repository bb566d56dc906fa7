//! The command line. Its verbs, flags and exit codes are a public contract.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::{Args, Parser, Subcommand};
use skilljail_core::backend::Backend;
use skilljail_core::manifest::{GrantKind, parse_duration};
use skilljail_core::text::printable;
use skilljail_infer::Level;
use skilljail_store::audit::Event;

/// Runs agent skills in a kernel jail that holds only what you approved.
///
/// SKILL is a name as Claude Code shows it, or a folder. Exit codes: 0 yes, 1 no, 2 bad input;
/// `run` and `exec` return the program's own, 124 for a time limit, or 125 if it was not started.
#[derive(Parser)]
#[command(name = "skilljail", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub verb: Verb,
    /// The project folder [default: the session's, or else the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// A Claude Code session [default: the one that this shell belongs to]
    #[arg(long, global = true, value_name = "ID")]
    pub session: Option<String>,
    /// Report in JSON
    #[arg(long, global = true)]
    pub json: bool,
}

// With `defer`, clap builds only the flags of the verb that was given.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Run one program in a skill's jail
    Run {
        #[arg(long)]
        skill: String,
        /// native, bwrap, landlock, gvisor, oci or seatbelt [default: the strongest that works]
        #[arg(long)]
        backend: Option<Backend>,
        /// Refuse a backend that cannot enforce everything
        #[arg(long)]
        strict: bool,
        /// Accept an unapproved skill for this run
        #[arg(long)]
        yes: bool,
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Run a program in a session's jail; the hooks use this
    Exec {
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Own a session's jail; `exec` starts this
    #[command(hide = true)]
    Supervise {
        #[arg(long)]
        detach: bool,
    },
    /// Run a hook or a server that the client has started; the wrapper from `setup` uses this
    #[command(hide = true)]
    Wrapped {
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Draft a manifest from a skill's files; it grants nothing
    Infer(InferArgs),
    /// Validate a skill's manifest and show its risks
    Check {
        skill: String,
        /// Exit 1 if anything is over-broad
        #[arg(long)]
        strict: bool,
    },
    /// List skills, agents and plugins by their risk flags, the worst first
    Scan(ScanArgs),
    /// Show the text that has changed since a skill was approved
    Diff { skill: String },
    /// Print the risk flags of the skills on stdin; the hooks use this
    #[command(hide = true)]
    RiskFlags,
    /// Show what a skill's jail is made of
    Compile {
        skill: String,
        /// Any of `run`'s, or `apparmor` [default: the preferred one]
        #[arg(long)]
        backend: Option<String>,
    },
    /// Judge using these skills one after another
    Compose {
        #[arg(required = true, value_name = "SKILL")]
        skills: Vec<String>,
        /// Refuse whatever would be asked
        #[arg(long)]
        strict: bool,
    },
    /// Approve a skill as it is now
    Approve(ApproveArgs),
    /// Withdraw an approval with its grants, or one grant
    Revoke {
        /// Or PLUGIN:* for all of a plugin's skills, or * for this project's profile
        skill: String,
        /// With VALUE, the one grant to withdraw
        #[arg(requires = "value")]
        kind: Option<GrantKind>,
        value: Option<String>,
    },
    /// Show, draft or approve what this project needs, whichever skill is at work
    Project {
        #[command(subcommand)]
        task: Option<ProjectTask>,
    },
    /// Add one lasting rule to an approved skill
    Grant(GrantArgs),
    /// The agent's way to ask the user; it grants nothing by itself
    Request {
        #[arg(
            required = true,
            value_name = "KIND VALUE | apply PATH... | dev DIR | outside -- COMMAND | project | release"
        )]
        words: Vec<String>,
        /// Ask for a rule that lasts in this project
        #[arg(long)]
        always: bool,
        /// With `apply` at a shell: do not ask
        #[arg(long)]
        yes: bool,
    },
    /// List installed skills and their state
    Status,
    /// Show all of the text of the session's latest dialog
    Question,
    /// Say whether a skill may do something, and which rule decides
    Why {
        skill: String,
        /// read, write, net, listen, exec, env, secret, tool or use
        kind: GrantKind,
        value: String,
    },
    /// Let go of a session's skills
    Release,
    /// Turn a session's jails off for a while
    Off {
        /// Such as 30m or 2h, up to 8h
        #[arg(default_value = "15m", value_parser = parse_off_time)]
        time: Duration,
    },
    /// Turn them on again
    On,
    /// Freeze a session's jails, and refuse its tool calls
    Pause,
    /// Let a paused session go on
    Resume,
    /// Kill a session's jails; its skills stay held, and nothing more runs
    Abort,
    /// Let a skill's folder be edited for this session, with its permissions frozen
    Dev {
        #[arg(value_name = "DIR")]
        skill: String,
    },
    /// Show the audit log, or verify it
    Audit(AuditArgs),
    /// Show what a skill's last activation changed, and put it back
    Undo(UndoArgs),
    /// Serve file tools to an MCP client, from inside a skill's jail
    Mcp(McpArgs),
    /// Show what this machine enforces, and what stands in the way
    Doctor {
        /// Test this backend, and not the one that would be chosen
        #[arg(long)]
        backend: Option<Backend>,
    },
    /// Jail plugins' hooks and servers, and your own hooks; run it again to accept an update
    Setup(SetupArgs),
    /// Add the hooks and /skilljail to Claude Code's settings, in place of the plugin
    Install,
    /// Take them out again, and undo `setup`; approvals are kept
    Uninstall,
    /// Print a script that completes verbs and flags in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum ProjectTask {
    /// Draft a profile from the project's files; it grants nothing
    Init {
        /// Save it as .skilljail.yaml at the top of the repository
        #[arg(long)]
        write: bool,
    },
    /// Approve .skilljail.yaml as it is now, or the draft if there is none
    Approve {
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
}

fn parse_off_time(text: &str) -> Result<Duration, &'static str> {
    let is_in_range =
        |time: &Duration| !time.is_zero() && *time <= Duration::from_secs(8 * 60 * 60);
    parse_duration(text)
        .filter(is_in_range)
        .ok_or("write a time with its unit, such as 30m, of at most 8h")
}

#[derive(Args)]
pub struct SetupArgs {
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
    /// Put Claude Code's settings back as they were
    #[arg(long, conflicts_with_all = ["always_jail", "keep_sandbox"])]
    pub undo: bool,
    /// Also jail work with no skill in play
    #[arg(long)]
    pub always_jail: bool,
    /// Leave Claude Code's own sandbox on, though no skill can run a command in it
    #[arg(long)]
    pub keep_sandbox: bool,
}

#[derive(Args)]
pub struct ApproveArgs {
    /// Or PLUGIN:* for all of a plugin's skills, or PLUGIN for its hooks and servers
    #[arg(required_unless_present_any = ["all", "export", "from"], conflicts_with = "all")]
    pub skill: Vec<String>,
    /// Every installed skill that needs no sensitive or over-broad access
    #[arg(long)]
    pub all: bool,
    /// Let it run with no jail; it stays locked to its files
    #[arg(long, requires = "skill", conflicts_with = "all")]
    pub trust: bool,
    /// It is your own work: it has no jail, and its edits need no new approval. Not for a plugin's
    #[arg(long, requires = "skill", conflicts_with_all = ["all", "export", "from"])]
    pub own: bool,
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
    /// Print the existing approvals, to carry to a team or to CI
    #[arg(long, conflicts_with_all = ["from", "trust"])]
    pub export: bool,
    /// Take approvals from an export, for skills whose files are the same; it brings no trust
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
}

impl ApproveArgs {
    pub fn is_unjailed(&self) -> bool {
        self.trust || self.own
    }
}

#[derive(Args)]
pub struct GrantArgs {
    /// Or PLUGIN:* for all of a plugin's skills, or * for this project's profile
    pub skill: String,
    /// read, write, net, listen, exec, env, secret, tool or use
    pub kind: GrantKind,
    pub value: String,
    /// The reason, which a sensitive class needs
    #[arg(long, value_name = "TEXT")]
    pub why: Option<String>,
    /// In this project only
    #[arg(long)]
    pub here: bool,
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct ScanArgs {
    /// A folder to search, or the name of a skill or a plugin [default: all that is installed]
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    /// Print SARIF 2.1.0
    #[arg(long, conflicts_with_all = ["json", "html"])]
    pub sarif: bool,
    /// Print one self-contained page
    #[arg(long, conflicts_with = "json")]
    pub html: bool,
    /// Exit 1 for a flag of this level or worse (low, medium or high), or for anything unread
    #[arg(long, value_name = "LEVEL")]
    pub fail_on: Option<Level>,
}

#[derive(Args)]
pub struct InferArgs {
    /// Or a plugin's folder, for its hooks and servers
    pub skill: String,
    /// Leave out what was seen only in prose
    #[arg(long)]
    pub minimal: bool,
    /// Add what the skill's jailed runs were refused
    #[arg(long)]
    pub learn: bool,
    /// Save the draft as the skill's manifest
    #[arg(long)]
    pub write: bool,
}

#[derive(Args)]
pub struct UndoArgs {
    /// [default: the skill that last changed a file in this project]
    #[arg(long)]
    pub skill: Option<String>,
    /// Another than the last; the report lists them
    #[arg(long, value_name = "ID")]
    pub activation: Option<String>,
    /// Only the latest turn that changed a file; repeat it to go further back
    #[arg(long)]
    pub turn: bool,
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct McpArgs {
    #[arg(long)]
    pub skill: String,
    /// Any of `run`'s [default: the strongest that works]
    #[arg(long)]
    pub backend: Option<Backend>,
    /// Refuse every write; this is the default
    #[arg(long, conflicts_with = "write")]
    readonly: bool,
    /// Let write_file write where the skill may
    #[arg(long)]
    pub write: bool,
    /// Only the project's files that match, such as 'src/**'; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub scope: Vec<String>,
    /// Calls of the five tools that read
    #[arg(long, value_name = "N", default_value_t = 500)]
    pub max_reads: u64,
    /// Calls of write_file
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub max_writes: u64,
    /// Seconds, or a time such as 30m
    #[arg(long, value_name = "TIME", default_value = "4h", value_parser = parse_time)]
    pub max_duration: Duration,
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().map(Duration::from_secs).ok().or_else(|| parse_duration(text));
    time.filter(|time| !time.is_zero()).ok_or("write seconds above 0, or a time such as 30m")
}

#[derive(Args)]
pub struct AuditArgs {
    #[command(subcommand)]
    pub task: Option<AuditTask>,
    #[command(flatten)]
    pub filter: AuditFilter,
    /// Only the latest N entries [default: 200 as text, and otherwise all]
    #[arg(long, value_name = "N")]
    pub last: Option<usize>,
    /// Every session's log, even from inside a session
    #[arg(long, global = true)]
    pub all: bool,
    /// Print one self-contained page of what each skill touched and was refused
    #[arg(long, conflicts_with = "json")]
    pub html: bool,
    /// Exit 1 if anything was refused, or a log was tampered with
    #[arg(long)]
    pub fail_on_denial: bool,
}

#[derive(Subcommand)]
pub enum AuditTask {
    /// Check every signature and link, and say where a log was tampered with
    Verify {
        /// The install's public key, as you noted it down [default: the one in the state directory]
        #[arg(long, value_name = "HEX")]
        key: Option<String>,
    },
    /// Remove the logs that are older than `audit_retention`
    Prune,
}

#[derive(Args)]
pub struct AuditFilter {
    /// Only this skill's entries
    #[arg(long)]
    pub skill: Option<String>,
    /// Only these kinds, such as command,request,write
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = parse_event_kind)]
    pub event: Vec<String>,
    /// Only what was refused
    #[arg(long)]
    pub denied: bool,
    /// From this long ago (2h, 7d), or from this time in UTC (2026-12-01, "2026-12-01 09:30:00")
    #[arg(long, value_name = "WHEN", value_parser = parse_timestamp)]
    pub since: Option<SystemTime>,
    /// Up to this time, written as for --since
    #[arg(long, value_name = "WHEN", value_parser = parse_timestamp)]
    pub until: Option<SystemTime>,
    /// Only entries that hold this text, in any case
    #[arg(long, value_name = "TEXT")]
    pub grep: Option<String>,
}

/// A mistyped kind would match nothing, and so pass `--fail-on-denial`.
fn parse_event_kind(text: &str) -> Result<String, String> {
    if Event::KINDS.contains(&text) {
        return Ok(text.into());
    }
    Err(format!(
        "unknown kind `{}`, expected one of `{}`",
        printable(text),
        Event::KINDS.join("`, `")
    ))
}

fn parse_timestamp(text: &str) -> Result<SystemTime, &'static str> {
    let ago = parse_duration(text).and_then(|ago| SystemTime::now().checked_sub(ago));
    let at = ["", ":00", " 00:00:00"]
        .iter()
        .find_map(|rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok());
    at.or(ago).ok_or("write a time ago, such as 2h, or a date, such as 2026-12-01")
}
