//! Whether a skill may come to govern. That depends on its approval, on what the client would do
//! for it as it loads, and on the composition rules (docs/approval.md).

use std::time::SystemTime;

use anyhow::Result;
use skilljail_core::authorize::check_project_does_not_move_state;
use skilljail_core::ceiling::{self, Ban, Ceiling};
use skilljail_core::compose::{self, Principal, Privilege};
use skilljail_core::denial::Denial;
use skilljail_core::load_effects::LoadEffect;
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::text::{listed, shell_word};
use skilljail_store::approval::indented;
use skilljail_store::effective::{Confinement, SealReason};
use skilljail_store::lock::ApprovalStatus;
use skilljail_store::session_state::{LoadedSkill, PendingChange, QuestionId, SessionState};
use skilljail_store::{audit, messages};

use super::context::HookContext;
use super::unapproved::{self, Unapproved};
use crate::decision::FOOTNOTE_BREAK;

pub enum Admission {
    /// The change can be made at once.
    Free(PendingChange),
    /// The change is made if the user says yes to the question, each line of which ends in `\n`.
    Ask { question: String, change: PendingChange },
    /// No answer in a dialog would help. The message says why.
    Refused(String),
}

/// Who picked the skill. A person's choice is not a move that a composition rule questions.
#[derive(Clone, Copy, PartialEq)]
pub enum Chooser {
    Model,
    Person,
}

impl Admission {
    /// Asks nothing and changes nothing.
    pub fn empty() -> Self {
        Self::Free(PendingChange::default())
    }

    /// Both admissions as one, with one dialog. The first refusal wins.
    pub fn and(self, other: Self) -> Self {
        let merged = |mut first: PendingChange, second| {
            first.merge(second);
            first
        };
        match (self, other) {
            (refused @ Self::Refused(_), _) | (_, refused @ Self::Refused(_)) => refused,
            (Self::Free(first), Self::Free(second)) => Self::Free(merged(first, second)),
            (Self::Free(first), Self::Ask { question, change: second })
            | (Self::Ask { question, change: first }, Self::Free(second)) => {
                Self::Ask { question, change: merged(first, second) }
            }
            (Self::Ask { question, change }, Self::Ask { question: more, change: second }) => {
                Self::Ask { question: joined(&question, &more), change: merged(change, second) }
            }
        }
    }

    pub fn approves(&self, skill: &Skill) -> bool {
        self.change().is_some_and(|change| change.approves(skill))
    }

    pub fn change(&self) -> Option<&PendingChange> {
        match self {
            Self::Free(change) | Self::Ask { change, .. } => Some(change),
            Self::Refused(_) => None,
        }
    }
}

/// For a skill that the client is about to load.
pub fn of_load(
    context: &HookContext,
    state: &SessionState,
    skill: &Skill,
    chooser: Chooser,
) -> Result<Admission> {
    let (session, project) = (&context.session, &state.client().project);
    if let Err(problem) = check_project_does_not_move_state(context.host(), project) {
        return Ok(Admission::Refused(format!("SkillJail did not load this skill: {problem}.")));
    }
    let files = Digest::of(skill)?;
    let agent = context.origin.subagent.clone();
    let loaded = LoadedSkill { skill: skill.clone(), tree: files.tree(), active: true, agent };
    let mut confinement = session.confinement(state, &loaded)?;
    if let Confinement::Sealed(SealReason::Banned(ban)) = &confinement {
        return refuse_banned(context, skill, ban);
    }
    let (mut approval, mut approved_lock) = (Admission::empty(), None);
    match session.store.approval_status(skill, &files)? {
        ApprovalStatus::Approved(lock) => approved_lock = Some(lock),
        _ if state.consent().is_developing(skill) => {}
        // With nobody to ask, the skill loads sealed.
        ApprovalStatus::Unapproved if !context.origin.can_ask => {}
        _ => {
            // A typed prompt has no dialog.
            let has_dialog = context.origin.can_ask && chooser == Chooser::Model;
            (approval, confinement) = of_first_use(context, state, &loaded, has_dialog)?;
            if approval.change().is_none() {
                return Ok(approval);
            }
        }
    }
    let policy = || session.resolve_policy(state, skill, &confinement).ok();
    let mut effects = skill.load_effects(context.host(), project, &context.origin.cwd, policy)?;
    let ceiling = Ceiling::in_force();
    let forbidden = effects.iter().find(|effect| !ceiling.allows_effect(effect));
    if let Some(effect) = forbidden.filter(|_| !confinement.is_trusted()) {
        let reason = format!("it would {effect}, which is not allowed by {}", ceiling::NAME);
        let message = format!("SkillJail did not load \"{}\", because {reason}.", skill.name);
        return refuse(context, skill, (&Denial::new(LOAD.into(), reason, None)).into(), message);
    }
    effects.retain(|effect| !approved_lock.as_ref().is_some_and(|it| it.allows_outside(effect)));
    if !effects.is_empty() && !confinement.is_trusted() {
        return refuse_load_effects(context, skill, &effects);
    }
    let composition = of_switch(context, state, skill, &confinement, chooser)?;
    Ok(approval.and(composition).and(Admission::Free(PendingChange::loading(vec![loaded]))))
}

/// The approval of a skill that is new or has changed, and what the skill would then get.
pub fn of_first_use(
    context: &HookContext,
    state: &SessionState,
    loaded: &LoadedSkill,
    has_dialog: bool,
) -> Result<(Admission, Confinement)> {
    let (session, workspace) = (&context.session, state.client().workspace(context.host())?);
    let offer = session.store.offer(&loaded.skill, &workspace)?;
    let manifest = offer.lock.manifest_in(workspace.project());
    let preview =
        session.preview(state, loaded, manifest, &session.store.project_of(&workspace)?)?;
    let unapproved = Unapproved::with_siblings(context, state, offer)?;
    if !has_dialog || unapproved.needs_typing() {
        let (reason, message) = unapproved.refusal(context);
        return Ok((
            refuse(context, &loaded.skill, audit::Event::refusal(LOAD, reason), message)?,
            preview,
        ));
    }
    let (question, change) = unapproved.dialog(context)?;
    Ok((Admission::Ask { question, change }, preview))
}

/// Applies the composition rules R1, R4 and R6 to a change of the governing skill to `next`.
pub fn of_switch(
    context: &HookContext,
    state: &SessionState,
    next: &Skill,
    confinement: &Confinement,
    chooser: Chooser,
) -> Result<Admission> {
    let session = &context.session;
    if state.off_for(SystemTime::now()).is_some() {
        return Ok(Admission::empty());
    }
    let governing = context
        .governing(state)
        .map(|it| session.composition_party(state, &it.skill, &session.confinement(state, it)?))
        .transpose()?;
    // Whoever chooses the next skill, a host that the governing one has is no new way out (R1).
    let mut flows = state.flows().to_vec();
    let jailed = governing.iter().filter(|it| matches!(it.extent, Privilege::Jailed(_)));
    let hosts: Vec<_> = jailed.flat_map(Principal::hosts).collect();
    flows.iter_mut().for_each(|flow| flow.hosts.extend_from_slice(&hosts));
    let current = governing.filter(|current| chooser == Chooser::Model && current.id != next.id);
    let next_party = session.composition_party(state, next, confinement)?;
    let mut findings =
        compose::check_transition(current.as_ref(), &next_party, &flows, context.is_strict()?);
    findings.retain(|finding| !state.consent().has_agreed(&QuestionId::finding(finding)));
    if findings.is_empty() {
        return Ok(Admission::empty());
    }
    let text: String =
        findings.iter().map(|it| format!("{} ({})\n", it.message, it.rule)).collect();
    if findings.iter().any(|finding| finding.action == compose::Action::Deny) {
        let message = format!("SkillJail refused this, because strict mode is on.\n{text}");
        return refuse(context, next, (&Denial::new(LOAD.into(), text, None)).into(), message);
    }
    let agree = findings.iter().map(QuestionId::finding).collect();
    Ok(Admission::Ask { question: text, change: PendingChange { agree, ..Default::default() } })
}

/// Two questions as one. The footnotes of the first go to the end.
fn joined(first: &str, second: &str) -> String {
    match first.split_once(FOOTNOTE_BREAK) {
        Some((essential, footnotes)) => format!("{essential}\n{second}\n{footnotes}"),
        None => format!("{first}{second}"),
    }
}

/// The audit log's name for the action that an admission refuses.
const LOAD: &str = "load";

pub fn refuse_banned(context: &HookContext, skill: &Skill, ban: &Ban) -> Result<Admission> {
    let message = format!("SkillJail: {}.", messages::banned(skill, ban));
    refuse(context, skill, (&Denial::new(LOAD.into(), ban, None)).into(), message)
}

fn refuse_load_effects(
    context: &HookContext,
    skill: &Skill,
    effects: &[LoadEffect],
) -> Result<Admission> {
    let message = format!(
        "SkillJail did not load \"{}\", because no jail could stop it as it loads. It would:\n{}{}",
        skill.name,
        indented("  - ", &Vec::from_iter(effects.iter().map(ToString::to_string))),
        unapproved::hint(&[shell_word(&skill.name)])
    );
    refuse(context, skill, (&Denial::new(LOAD.into(), listed(effects, 3), None)).into(), message)
}

/// Logs the refusal with the hash of the skill's files, since no earlier entry has it.
fn refuse(
    context: &HookContext,
    skill: &Skill,
    entry: audit::Event,
    message: String,
) -> Result<Admission> {
    let tree = Digest::of(skill).map(|files| files.tree()).unwrap_or_default();
    context.session.audit().with_skill_hash(&tree).record(&skill.name, entry)?;
    Ok(Admission::Refused(message))
}
