//! What every verb works with: the store, the project, the session if there is one, and the terminal.

use std::io::{BufRead, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::names::PRODUCT;
use skilljail_core::client::{Catalog, Plugin, settings_check, vars};
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::path::{CanonicalPath, split_glob};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_core::workspace::Workspace;
use skilljail_store::Store;
use skilljail_store::session::Session;
use skilljail_store::session_state::ClientInfo;

use crate::arguments::{Arguments, Verb};
use crate::jailed::print_notes;

pub struct CliContext<'a> {
    pub store: Store<'a>,
    pub session: Option<Session<'a>>,
    pub cwd: PathBuf,
    client: ClientInfo,
    json: bool,
}

impl<'a> CliContext<'a> {
    pub fn new(host: &'a HostEnv, arguments: &Arguments) -> Result<Self> {
        let store = Store::open(host)?;
        let cwd = std::env::current_dir()
            .context("the current folder is gone; change to one that exists")?;
        let id = arguments.session.as_deref().or(host.var(vars::SESSION_ID));
        let session = id.map(|id| store.session(id)).transpose()?;
        let state = session.as_ref().and_then(|session| session.load_state().ok());
        let mut client = state.map(|state| state.client().clone()).unwrap_or_default();
        if arguments.workspace.is_some() || !client.is_known() {
            // A plugin's hook can start before SkillJail's own has described the session.
            let is_wrapped = matches!(arguments.verb, Verb::Wrapped { .. });
            let told = host.var(vars::PROJECT_DIR).filter(|_| is_wrapped).map(PathBuf::from);
            let named = arguments.workspace.clone().or(told).unwrap_or_default();
            client.project = CanonicalPath::resolve(&cwd.join(named))?.to_path_buf();
            client.added.clear();
            if !is_wrapped {
                client = client.with_pinned(host, &store.pinned_for(&client.project));
            }
        }
        Ok(Self { store, session, cwd, client, json: arguments.json })
    }

    pub fn host(&self) -> &'a HostEnv {
        self.store.machine
    }

    pub fn session_id(&self) -> Option<&str> {
        self.session.as_ref().map(|session| session.id.as_str())
    }

    pub fn require_session(&self) -> Result<&Session<'a>> {
        self.session.as_ref().with_context(|| format!("this needs a session: type it in {PRODUCT} after /skilljail, or give --session ID (`skilljail status` lists them)"))
    }

    pub fn client(&self) -> &ClientInfo {
        &self.client
    }

    pub fn project(&self) -> &Path {
        &self.client.project
    }

    pub fn workspace(&self) -> Result<Workspace> {
        Ok(self.client.workspace(self.host())?)
    }

    /// A warning if the client would not load SkillJail in `project`. In a session it has done so,
    /// since it was a hook that started this program.
    pub fn not_installed(&self, project: &Path) -> Option<String> {
        settings_check::not_installed(self.host(), project).filter(|_| self.session.is_none())
    }

    pub fn catalog(&self) -> Catalog<'a> {
        self.client.catalog(self.host())
    }

    pub fn skill(&self, text: &str) -> Result<Skill> {
        let catalog = self.catalog();
        let code = |error| self.latest_catalog().plugin_code(text, &self.cwd).ok_or(error);
        Ok(catalog.name_or_path(text, &self.cwd).or_else(code)?)
    }

    /// [`Self::catalog`], with the copies that `setup` has made since this session began.
    pub fn latest_catalog(&self) -> Catalog<'a> {
        let pinned = self.store.pinned_for(self.project());
        self.client.with_pinned(self.host(), &pinned).catalog(self.host())
    }

    /// The code of the pinned plugin that `PLUGIN:*` names, if it has any that was accepted.
    pub fn code_of_pattern(&self, text: &str) -> Option<Skill> {
        let code = Plugin::pinned(self.host(), text.strip_suffix(":*")?)?.code();
        self.store.lock(&code).ok()?.map(|_| code)
    }

    pub fn installed(&self) -> Vec<Skill> {
        self.catalog()
            .all()
            .into_iter()
            .filter(|skill| !skill.is_skilljails_command(self.host()))
            .collect()
    }

    /// One skill, or with `PLUGIN:*` all of a plugin's.
    pub fn skills(&self, text: &str) -> Result<Vec<Skill>> {
        let Some(prefix) = text.strip_suffix('*').filter(|prefix| prefix.ends_with(':')) else {
            return Ok(vec![self.skill(text)?]);
        };
        let skills: Vec<_> = self
            .installed()
            .into_iter()
            .filter(|skill| skill.plugin.is_some() && skill.name.starts_with(prefix))
            .collect();
        ensure!(
            !skills.is_empty(),
            "no installed plugin has skills called `{}`; `skilljail status` lists them",
            printable(text)
        );
        Ok(skills)
    }

    /// As [`Self::skills`], and with `PLUGIN:*` also that plugin's code.
    pub fn skills_and_code(&self, text: &str) -> Result<Vec<Skill>> {
        match self.code_of_pattern(text) {
            Some(code) => Ok([self.skills(text).unwrap_or_default(), vec![code]].concat()),
            None => self.skills(text),
        }
    }

    /// Parses a rule as a person types it. A path may be relative, or have had its `~` expanded by the shell.
    /// `$WORKSPACE` in it stands for `top`.
    pub fn grant(&self, kind: GrantKind, value: &str, top: &Path) -> Result<Grant> {
        let is_path = matches!(kind, GrantKind::Read | GrantKind::Write)
            || (kind == GrantKind::Exec && value.contains('/'));
        let mut value = value.to_owned();
        if is_path && !value.starts_with(['$', '~']) && !value.is_empty() {
            // A path that exists is taken literally, even if it has a glob character such as `[`.
            let (literal, glob) =
                if self.cwd.join(&value).exists() { (&*value, None) } else { split_glob(&value) };
            let path = CanonicalPath::lexical(self.cwd.join(literal));
            let rule = skilljail_core::denial::rule_for(self.host(), top, &path);
            value =
                glob.map_or(rule.clone(), |glob| format!("{}/{glob}", rule.trim_end_matches('/')));
        }
        if kind == GrantKind::Net && !value.contains([' ', '/']) {
            value.make_ascii_lowercase();
        }
        kind.check(&value)?;
        Ok(Grant { kind, value })
    }

    /// The ceiling, or an error if it lets `skill` do nothing.
    pub fn ceiling_for(&self, skill: &Skill) -> Result<Ceiling> {
        Ceiling::admitting(self.host(), skill, None)
            .with_context(|| format!("{} cannot run", skill.name))
    }

    /// Has every running jail follow a change of permissions now, and not at its next command.
    pub fn review_jails(&self) {
        for session in self.store.sessions().iter().filter(|session| session.is_in_play()) {
            print_notes(&skilljail_runner::review_jails(session));
        }
    }

    /// Prints a verb's result, as JSON or as text. `EPIPE` is not an error.
    pub fn report(&self, json: serde_json::Value, text: impl AsRef<str>) {
        let output =
            if self.json { format!("{json:#}") } else { text.as_ref().trim_end().to_owned() };
        let _ = writeln!(std::io::stdout(), "{output}");
    }

    /// Shows `what` and asks `question`, unless `yes`. The answer is no if stdin is not a terminal.
    pub fn confirm(&self, yes: bool, what: &str, question: &str) -> Result<bool> {
        if yes {
            return Ok(true);
        }
        eprint!("{what}");
        if !std::io::stdin().is_terminal() {
            eprintln!("skilljail: nothing was changed. To go ahead, run it again and give --yes.");
            return Ok(false);
        }
        eprint!("{question} [y/N] ");
        match std::io::stdin().lock().lines().next() {
            Some(Ok(answer)) => Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes")),
            Some(Err(error)) => bail!("cannot read the answer: {error}"),
            None => Ok(false),
        }
    }
}
