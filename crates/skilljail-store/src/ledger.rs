//! A session's ledger: which skills are in play, and what the user has been asked.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::compose::Flow;
use skilljail_core::machine::Machine;
use skilljail_core::manifest::{Grant, Manifest};
use skilljail_core::policy::Access;
use skilljail_core::skill::{Catalog, Digest, Skill, SkillError};

use crate::allowance::Usage;
use crate::lock::Lock;
use crate::lockout::Lockout;
use crate::state::{Absence, State};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub client: Client,
    /// Only [`crate::session::Session::transit`] moves it on.
    pub state: State,
    pub absence: Option<Absence>,
    /// The most recently entered is last.
    pub skills: Vec<InPlay>,
    /// The model may be acting. Otherwise a command with no ticket is the user's own.
    pub turn_open: bool,
    /// The client's id for the latest turn. An Esc ends a turn with no event, and the next has a new id.
    pub turn_id: String,
    /// When the model was last let act. An Esc after that leaves only the user to run commands.
    pub last_acted: String,
    /// How many turns have ended with a skill in play.
    pub turns: u64,
    /// This session began from another's conversation, whose skills are yet to be taken over.
    pub inherits: bool,

    pub tickets: Vec<Ticket>,
    pub lockout: Lockout,
    /// Inline shell that is about to run, each with the skill that it came from.
    pub inline: Vec<(String, InPlay)>,
    /// How many commands reached the runner with no token, as when another hook's rewrite won.
    pub unticketed: u64,
    /// Dialogs that may be on screen, by tool call, each with what a yes does.
    pub pending: Vec<(String, Effect)>,
    /// Approvals that the agent may ask for, by the skill's name.
    pub offered: Vec<(String, String, Effect)>,

    /// What was really refused, by skill id. Only this can be requested.
    pub refused: Vec<(String, Grant)>,
    /// Grants for this session, by skill id.
    pub granted: Vec<(String, Grant)>,
    /// Questions that were put to the user. One that got a no is not put again.
    pub asked: Vec<String>,
    /// Composition findings that the user has accepted.
    pub agreed: Vec<String>,
    pub flows: Vec<Flow>,
    /// Skills whose authors are editing them, by id, each with its frozen manifest.
    pub in_development: Vec<(String, Manifest)>,
    pub agents: Vec<String>,
    /// Those of `agents` that have not stopped.
    pub working: Vec<String>,
    pub plans: Vec<PathBuf>,
    /// What counts against the limits, by skill id.
    pub used: BTreeMap<String, Usage>,
}

/// What the client told `session-start`. No later `cd` or setting changes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Client {
    pub pid: Option<i32>,
    pub project: PathBuf,
    pub transcript: PathBuf,
    pub added: Vec<PathBuf>,
    pub plugin_folders: Vec<PathBuf>,
    /// The skills that each agent given by `--agents` preloads.
    pub preloads: Vec<(String, Vec<String>)>,
    pub files: Vec<(Access, PathBuf)>,
    pub env_file: Option<PathBuf>,
    /// Its shell has reached the runner, so the env file is known to work.
    pub has_handed_over: bool,
    /// Folders of skills that are kept where their path does not give them away.
    pub skill_roots: Vec<PathBuf>,
}

impl Client {
    /// False for a ledger that is new, or has been cleared away.
    pub fn is_known(&self) -> bool {
        !self.project.as_os_str().is_empty()
    }

    pub fn catalog<'a>(&self, machine: &'a Machine) -> Catalog<'a> {
        Catalog::new(machine, &self.project)
            .with_folders(&self.added)
            .with_plugin_folders(&self.plugin_folders)
    }

    pub fn is_running(&self) -> bool {
        let pid = self.pid.filter(|pid| *pid > 0).and_then(rustix::process::Pid::from_raw);
        pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InPlay {
    pub skill: Skill,
    /// The hash of its files when it entered.
    pub tree: String,
    /// Otherwise it is held.
    pub active: bool,
    /// The subagent that loaded it.
    pub agent: Option<String>,
}

impl InPlay {
    /// With its files as they are now.
    pub fn held(skill: Skill) -> Result<Self, SkillError> {
        Ok(Self { tree: Digest::of(&skill)?.tree(), skill, active: false, agent: None })
    }
}

/// The single-use right to run one tool call's command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// Carried in the rewritten command. With none, the ticket goes by the command's own text.
    pub token: Option<String>,
    pub call: String,
    pub agent: Option<String>,
    pub errand: Errand,
    /// The runner's receipt.
    pub taken: bool,
    /// Its tool call has returned, and the shell may be yet to start.
    pub in_background: bool,
    pub unticketed_before: u64,
}

impl Ticket {
    /// Whether its command could still start once the main conversation's turn is over.
    pub fn outlives_turn(&self) -> bool {
        self.agent.is_some() || (self.in_background && !self.taken)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Errand {
    Run {
        command: String,
        under: InPlay,
    },
    /// The command was a request. That the client ran it shows that the user said yes.
    Confirm {
        message: String,
    },
}

/// What a person's yes changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effect {
    pub approve: Vec<(Skill, Lock)>,
    pub enter: Vec<InPlay>,
    /// They enter below the others, and so do not come to govern.
    pub beneath: bool,
    pub agree: Vec<String>,
    pub grant: Option<(Skill, Grant)>,
    pub release: bool,
}

pub fn remember<T: PartialEq>(items: &mut Vec<T>, item: T) {
    const MOST: usize = 500;
    if !items.contains(&item) {
        items.drain(..items.len().saturating_sub(MOST));
        items.push(item);
    }
}

impl Ledger {
    /// The one skill that a call runs under: the caller's own if it is a subagent with one, else the latest.
    pub fn governing(&self, agent: Option<&str>) -> Option<&InPlay> {
        let own = |entry: &&InPlay| agent.is_some() && entry.agent.as_deref() == agent;
        let latest_active = || self.skills.iter().rfind(|entry| entry.active);
        self.skills.iter().rfind(own).or_else(latest_active).or(self.skills.last())
    }

    pub fn entry(&self, skill: &Skill) -> Option<&InPlay> {
        self.skills.iter().find(|entry| entry.skill.id == skill.id)
    }

    pub fn any_active(&self) -> bool {
        self.skills.iter().any(|entry| entry.active)
    }

    pub fn is_in_play(&self) -> bool {
        !self.skills.is_empty() || self.inherits
    }

    /// Whether the client's shell must hand its next command to the runner.
    pub fn is_jailing(&self) -> bool {
        (self.turn_open && !self.skills.is_empty())
            || self.tickets.iter().any(|ticket| !ticket.taken)
    }

    /// Begins a new session in the conversation of one that is over.
    pub(crate) fn renew(&mut self) {
        (self.state, self.lockout, self.used) = Default::default();
    }

    pub fn note_activity(&mut self) {
        self.last_acted = crate::stored::now();
    }

    /// Ends the main conversation's turn, while its background work goes on.
    pub fn pause_turn(&mut self) {
        self.turn_open = false;
        self.tickets.retain(Ticket::outlives_turn);
    }

    /// Dialogs that got no yes, and tickets that nobody took, end with their turn.
    pub fn end_turn(&mut self) {
        self.turn_open = false;
        self.tickets.clear();
        self.pending.clear();
        self.inline.clear();
        self.working.clear();
        self.skills.iter_mut().for_each(|entry| entry.active = false);
    }

    pub fn take_pending(&mut self, call: &str) -> Option<Effect> {
        self.pending.extract_if(.., |(pending, _)| pending == call).last().map(|(_, effect)| effect)
    }
}
