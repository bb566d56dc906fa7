//! Whether a skill may come to govern. That depends on its approval, on what the client would do
//! for it as it loads, and on the composition rules (docs/approval.md).

use anyhow::Result;
use skilljail_core::authorize::check_project_does_not_move_state;
use skilljail_core::client::unprompted_tools;
use skilljail_core::compose;
use skilljail_core::denial::Denial;
use skilljail_core::load_effects::LoadEffect;
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::text::{listed, shell_word};
use skilljail_store::approval::{Offer, indented};
use skilljail_store::audit;
use skilljail_store::config::AfterTurn;
use skilljail_store::effective::Confinement;
use skilljail_store::lock::ApprovalStatus;
use skilljail_store::session_state::{
    LoadedSkill, PendingChange, QuestionId, SessionState, SkillApproval,
};

use super::context::HookContext;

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
                Self::Ask { question: question + &more, change: merged(change, second) }
            }
        }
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
    let is_in_development = matches!(&confinement, Confinement::Jailed(it) if it.is_editable());

    let (mut approval, mut approved_lock) = (Admission::empty(), None);
    match session.store.approval_status(skill, &files)? {
        ApprovalStatus::Approved(lock) => approved_lock = Some(lock),
        _ if is_in_development => {}
        // With nobody to ask, the skill loads sealed.
        ApprovalStatus::Unapproved if !context.origin.can_ask => {}
        _ => {
            let offer = session.store.offer(skill, &state.client().workspace(context.host())?)?;
            // A typed prompt has no dialog.
            if !context.origin.can_ask
                || offer.needs_explicit_approval()
                || chooser == Chooser::Person
            {
                return refuse_unapproved(context, &offer);
            }
            confinement = Confinement::preview_of_lock(&offer.lock, project);
            let (question, change) = approval_dialog(context, state, offer)?;
            approval = Admission::Ask { question, change };
        }
    }

    let policy = || session.resolve_policy(state, skill, &confinement).ok();
    let mut effects = skill.load_effects(context.host(), project, &context.origin.cwd, policy)?;
    effects.retain(|effect| !approved_lock.as_ref().is_some_and(|it| it.allows_outside(effect)));
    if !effects.is_empty() && !confinement.is_trusted() {
        return refuse_load_effects(context, skill, &effects);
    }
    let composition = of_switch(context, state, skill, &confinement, chooser)?;
    Ok(approval.and(composition).and(Admission::Free(PendingChange::loading(vec![loaded]))))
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
    let current = context
        .governing(state)
        .filter(|current| chooser == Chooser::Model && current.skill.id != next.id)
        .map(|it| session.composition_party(state, &it.skill, &session.confinement(state, it)?))
        .transpose()?;
    let next_party = session.composition_party(state, next, confinement)?;
    let mut findings = compose::check_transition(
        current.as_ref(),
        &next_party,
        state.flows(),
        context.is_strict()?,
    );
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

/// The question that approves a skill, and what a yes changes. For a plugin's skill, the one dialog
/// also covers each other skill of the plugin that a dialog may approve.
pub fn approval_dialog(
    context: &HookContext,
    state: &SessionState,
    offer: Offer,
) -> Result<(String, PendingChange)> {
    let (siblings, words) = (sibling_offers(context, state, &offer.skill)?, context.vocabulary());
    let (alike, different): (Vec<_>, Vec<_>) = siblings
        .iter()
        .partition(|it| it.abilities() == offer.abilities() && !it.gains_permissions());

    let mut question = offer.summary();
    if !alike.is_empty() {
        let names = alike.iter().map(|it| &*it.skill.name);
        let names = listed(names.map(|it| it.split_once(':').map_or(it, |(_, name)| name)), 4);
        question += &format!("Yes approves the same for the rest of its plugin: {names}.\n");
    }
    // A summary includes this note. The skills that are only listed by name need it too.
    for Offer { skill, .. } in alike {
        if let Some(tools) = unprompted_tools(skill)? {
            let (name, client) = (&skill.name, words.client);
            question += &format!("Note: \"{name}\" turns off {client}'s own prompts for {tools}\n");
        }
    }
    for sibling in different {
        question += &format!("Yes also approves this. {}", sibling.summary());
    }
    if context.session.store.config()?.after_turn == AfterTurn::Hold {
        question += &format!(
            "In later turns {} stays jailed, with access to this project. It will ask when it needs to leave.\n",
            words.model
        );
    }
    let offers = siblings.into_iter().chain([offer]);
    let approve = offers.map(|Offer { skill, lock, .. }| SkillApproval { skill, lock }).collect();
    Ok((question, PendingChange { approve, ..Default::default() }))
}

fn sibling_offers(
    context: &HookContext,
    state: &SessionState,
    skill: &Skill,
) -> Result<Vec<Offer>> {
    let workspace = state.client().workspace(context.host())?;
    let all = if skill.plugin.is_some() { context.catalog(state).all() } else { Vec::new() };
    Ok(all
        .iter()
        .filter(|other| other.shares_plugin_with(skill) && other.id != skill.id)
        .filter(|other| !other.is_skilljails_command(context.host()))
        .filter_map(|other| context.session.store.offer(other, &workspace).ok())
        .filter(|offer| {
            fits_a_dialog(offer) && !matches!(offer.standing, ApprovalStatus::Approved(_))
        })
        .collect())
}

/// Whether a dialog may approve this skill although the model has not called it.
pub fn fits_a_dialog(offer: &Offer) -> bool {
    !offer.needs_explicit_approval() && !offer.is_over_broad()
}

/// The audit log's name for the action that an admission refuses.
const LOAD: &str = "load";

fn refuse_unapproved(context: &HookContext, offer: &Offer) -> Result<Admission> {
    let reason = match offer.standing {
        ApprovalStatus::Unapproved => audit::RefusalReason::NotApproved,
        _ => audit::RefusalReason::Changed,
    };
    let message = format!(
        "SkillJail did not load this skill, because {reason}.\n{}{}",
        offer.summary(),
        approval_hint(&offer.skill)
    );
    refuse(context, &offer.skill, audit::Event::refusal(LOAD, reason), message)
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
        approval_hint(skill)
    );
    refuse(context, skill, (&Denial::new(LOAD.into(), listed(effects, 3), None)).into(), message)
}

fn approval_hint(skill: &Skill) -> String {
    format!("To approve it, type: /skilljail approve {}", shell_word(&skill.name))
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
