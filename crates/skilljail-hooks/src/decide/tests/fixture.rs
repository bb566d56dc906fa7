//! A session in a temporary directory, with a client that is not Claude Code.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use skilljail_core::client::{Catalog, Invocation, paths};
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::workspace::Workspace;
use skilljail_store::Store;
use skilljail_store::session::Session;
use skilljail_store::session_state::{ClientInfo, SessionState};
use tempfile::TempDir;

use crate::adapter::{Adapter, AgentDefinition, DialogTopic, History, Vocabulary};
use crate::decide::{HookContext, decide};
use crate::decision::{Decision, Reason, Verdict};
use crate::event::{Action, Event, Origin, StartKind, ToolCall, ToolResult};

/// The test's knobs are its public fields.
pub struct Fixture {
    pub session_id: &'static str,
    pub origin: Origin,
    pub shows_dialogs: bool,
    pub has_shim: bool,
    pub history: History,
    pub project: PathBuf,
    pub host: HostEnv,
    _root: TempDir,
}

impl Fixture {
    /// A session that has just started. It is outside `/tmp`, which a jail replaces with its own.
    pub fn new() -> Self {
        let root = TempDir::with_prefix_in("skilljail-test-", "/var/tmp").unwrap();
        let [home, project, install] = ["home", "project", "bin"].map(|name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).canonicalize().unwrap()
        });
        write(&install.join("skilljail"), "");
        write(&home.join(".aws/credentials"), "canary");
        let env = [("HOME", home.to_str().unwrap()), ("PATH", "/usr/bin:/bin")];
        let env = Env::from(env.map(|(name, value)| (name.into(), value.into())));
        let fixture = Self {
            session_id: "one",
            origin: Origin { cwd: project.clone(), can_ask: true, ..Origin::default() },
            shows_dialogs: true,
            has_shim: true,
            history: History::default(),
            project,
            host: HostEnv::new(env, install).unwrap(),
            _root: root,
        };
        fixture.send(Event::SessionStart(StartKind::Startup));
        fixture
    }

    /// A session in which the approved skill `demo` is active.
    pub fn under_skill(manifest: &str) -> Self {
        let fixture = Self::new();
        fixture.install_approved("demo", manifest);
        fixture.load("demo").allows(Reason::SkillAdmitted);
        fixture
    }

    pub fn install(&self, name: &str, manifest: &str) -> PathBuf {
        let directory = paths::user_skills(&self.host).join(name);
        write(&directory.join("SKILL.md"), &format!("---\nname: {name}\n---\nInstructions.\n"));
        write(&directory.join("skilljail.yaml"), manifest);
        directory
    }

    pub fn install_approved(&self, name: &str, manifest: &str) -> PathBuf {
        let (directory, store) = (self.install(name, manifest), self.session().store);
        let skill = Catalog::new(&self.host, &self.project).named(name).unwrap();
        let workspace = Workspace::open(&self.host, &self.project, &[]).unwrap();
        store.approve(None, &skill, &store.offer(&skill, &workspace).unwrap().lock).unwrap();
        directory
    }

    pub fn session(&self) -> Session<'_> {
        Store::open(&self.host).unwrap().session(self.session_id).unwrap()
    }

    pub fn state(&self) -> SessionState {
        self.session().load_state().unwrap()
    }

    /// The name of the skill that governs the main conversation.
    pub fn governing(&self) -> Option<String> {
        self.state().skills().governing(None).map(|loaded| loaded.skill.name.clone())
    }

    #[track_caller]
    pub fn send(&self, event: Event) -> Decision {
        decide(&HookContext::new(self.session(), self, &event, &self.origin)).unwrap()
    }

    #[track_caller]
    pub fn call(&self, action: Action) -> Decision {
        self.send(Event::ToolCall(ToolCall { name: "tool".into(), server_tools: None, action }))
    }

    #[track_caller]
    pub fn load(&self, name: &str) -> Decision {
        self.call(Action::LoadSkill { name: name.into() })
    }

    #[track_caller]
    pub fn shell(&self, command: &str) -> Decision {
        self.call(Action::Shell { command: command.into(), opens_websocket: false })
    }

    /// Reports that the latest call ran, which is also how a yes to its dialog is known.
    #[track_caller]
    pub fn finish_call(&self) -> Decision {
        self.send(Event::ToolFinished(ToolResult { succeeded: true, ..ToolResult::default() }))
    }

    pub fn end_turn(&self) {
        self.send(Event::TurnEnd { may_have_background_work: false });
    }
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Assertions on a verdict and its reason. Those with a text return it.
impl Decision {
    #[track_caller]
    pub(super) fn allows(self, reason: Reason) -> Self {
        assert_eq!((&self.verdict, self.reason), (&Verdict::Allow, reason));
        self
    }

    #[track_caller]
    pub(super) fn asks(self, reason: Reason) -> String {
        match self.verdict {
            Verdict::Ask(text) if self.reason == reason => text,
            _ => panic!("{self:?}"),
        }
    }

    #[track_caller]
    pub(super) fn denies(self, reason: Reason) -> String {
        match self.verdict {
            Verdict::Deny(text) if self.reason == reason => text,
            _ => panic!("{self:?}"),
        }
    }

    #[track_caller]
    pub(super) fn ends_turn(self, reason: Reason) -> String {
        match self.verdict {
            Verdict::EndTurn(text) if self.reason == reason => text,
            _ => panic!("{self:?}"),
        }
    }
}

impl Adapter for Fixture {
    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary {
            client: "Acme",
            model: "the model",
            shell_tool: "run",
            write_tool: "create",
            edit_tool: "replace",
            clear_command: ":new",
            reload_command: ":reload",
            rewind_command: ":back",
            plugin_command: ":plugins",
            continue_flag: "--again",
        }
    }

    fn describe(&self) -> ClientInfo {
        ClientInfo { project: self.project.clone(), ..ClientInfo::default() }
    }

    fn invocation(&self, _: &ClientInfo) -> Invocation {
        Invocation::default()
    }

    fn session_variable(&self) -> &'static str {
        "ACME_SESSION"
    }

    fn install_warning(&self) -> Option<String> {
        None
    }

    fn loads_pinned_copies(&self) -> bool {
        false
    }

    fn is_sandboxed(&self, _: &ClientInfo) -> bool {
        false
    }

    fn inert(&self, request: &str) -> String {
        request.into()
    }

    fn disabling_key(&self, _: &Path) -> Option<String> {
        Some("hooks_off".into())
    }

    fn history(&self) -> Result<History> {
        Ok(self.history.clone())
    }

    fn shows_dialog(&self, _: DialogTopic) -> bool {
        self.shows_dialogs
    }

    fn install_shim(&self, _: &ClientInfo) -> Result<()> {
        Ok(())
    }

    fn has_shim(&self, _: &ClientInfo) -> bool {
        self.has_shim
    }

    fn needs_guard(&self, _: &ClientInfo) -> bool {
        false
    }

    fn can_guard(&self, _: &str) -> bool {
        true
    }

    fn guarded(&self, command: &str, token: &str) -> String {
        format!("jail {token}\n{command}")
    }

    fn marked(&self, request: &str, token: &str) -> String {
        self.guarded(request, token)
    }

    fn memory_directory(&self) -> Option<PathBuf> {
        None
    }

    fn is_plan_file(&self, _: &Path) -> bool {
        false
    }

    fn is_skill_directory(&self, directory: &Path) -> bool {
        directory.join("SKILL.md").exists()
    }

    fn may_hold_skills(&self, _: &Path) -> bool {
        true
    }

    fn is_builtin_skill(&self, _: &str) -> bool {
        false
    }

    fn may_run_in_subagent(&self, _: &str) -> bool {
        false
    }

    fn agent_definition(&self, _: &str) -> AgentDefinition {
        AgentDefinition::default()
    }
}
