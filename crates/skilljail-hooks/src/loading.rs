//! The routes by which the client loads a skill: its Skill tool, a typed name, a schedule, an agent.

use anyhow::{Context, Result};
use skilljail_core::manifest::Frontmatter;
use skilljail_core::skill::{Digest, Skill, SkillError};
use skilljail_core::text::{printable, word};
use skilljail_store::approval::{abilities, indented};
use skilljail_store::force::{Force, sealed_notice};
use skilljail_store::ledger::{Effect, InPlay, Ledger, remember};

use crate::admission::{self, Admission, Chosen};
use crate::holding::CannotHold;
use crate::inherit::SESSION_MARK;
use crate::{Call, Reply, tools};

/// The skills that come with the client, and so have no folder.
#[rustfmt::skip]
const BUNDLED: [&str; 24] = [
    "batch", "claude-api", "code-review", "dataviz", "debug", "deep-research", "doctor", "fewer-permission-prompts",
    "init", "insights", "keybindings-help", "loop", "plugin-authoring", "review", "run", "run-skill-generator",
    "schedule", "security-review", "simplify", "statusline", "team-onboarding", "update-config", "verify",
    "workflow-authoring",
];

/// `None` for one of the client's own skills.
fn find(call: &Call, ledger: &Ledger, name: &str) -> Result<Option<Skill>, SkillError> {
    match call.session.catalog(ledger).named(name) {
        Err(SkillError::Unknown(name)) if BUNDLED.contains(&&*name) => Ok(None),
        found => found.map(Some),
    }
}

fn unplaced(ledger: &Ledger, name: &str) -> String {
    let consequence = ledger.governing(None).map_or("with no jail".into(), |entry| {
        format!("with the permissions of \"{}\"", entry.skill.name)
    });
    format!(
        "SkillJail cannot find the files of \"{name}\", so it cannot check them. The skill would run {consequence}.\n"
    )
}

/// Tells the model what the jail allows, so that it wastes no turns finding out.
pub fn note_for_model(call: &Call, ledger: &Ledger, entry: &InPlay) -> Result<String> {
    let (skill, force) = (&entry.skill, call.session.force(ledger, entry)?);
    let note = match &force {
        Force::Sealed => sealed_notice(ledger, skill),
        Force::Trusted => format!("The user trusts {}, so it runs with no jail.", skill.name),
        Force::Jailed { manifest, .. } => {
            let policy = call.session.policy(ledger, skill, &force)?;
            let shell = if policy.programs.shell {
                ""
            } else {
                "There is no shell: run one program at a time, with no pipe, redirection or variable.\n"
            };
            format!(
                "The skill {} runs in a jail. From now on your commands and file tools can only:\n{}{shell}Credentials, .env files and agent or git settings are closed unless listed. /tmp is private to the jail. A refusal is explained in a line that starts `skilljail:`; do as it says, and do not look for a way round.",
                skill.name,
                indented("- ", &abilities(manifest, &policy.risk)),
            )
        }
    };
    Ok(format!("{SESSION_MARK}{}] {note}", call.session.id))
}

/// Applies `effect`, and returns the note for each skill that it brings in.
pub fn enter(call: &Call, ledger: &mut Ledger, effect: Effect) -> Result<Reply> {
    let entering = effect.enter.clone();
    call.session.apply(ledger, effect)?;
    let notes = entering
        .iter()
        .map(|entry| note_for_model(call, ledger, entry))
        .collect::<Result<Vec<_>>>()?;
    Ok(Reply::default().telling_model(notes.join("\n")))
}

/// Carries out an admission during a tool call. The call's `PostToolUse` is how a yes is known.
pub fn settle(call: &Call, ledger: &mut Ledger, admission: Admission) -> Result<Reply> {
    match admission {
        Admission { refusal: Some(refusal), .. } => Ok(Reply::deny(refusal)),
        Admission { question, effect, .. } if question.is_empty() => enter(call, ledger, effect),
        Admission { question, effect, .. } => {
            ledger.pending.push((call.input.tool_use_id.clone(), effect));
            Ok(Reply::ask(format!("SkillJail: {question}")))
        }
    }
}

/// A subagent starts work before its call's `PostToolUse`, so the question is put by a request first.
fn settle_beforehand(
    call: &Call,
    ledger: &mut Ledger,
    name: &str,
    admission: Admission,
) -> Result<Reply> {
    if admission.refusal.is_some() || admission.question.is_empty() {
        return settle(call, ledger, admission);
    }
    ledger.offered.retain(|(other, ..)| other != name);
    ledger.offered.push((
        name.into(),
        admission.question,
        Effect { enter: Vec::new(), ..admission.effect },
    ));
    Ok(Reply::deny(format!(
        "skilljail: the user must agree first. Run this with Bash, then repeat this call: skilljail request approve {}",
        word(name)
    )))
}

pub fn by_tool(call: &Call) -> Result<Reply> {
    call.update(|ledger| match find(call, ledger, call.field("skill").unwrap_or_default()) {
        Ok(None) => Ok(Reply::default()),
        Err(SkillError::Unknown(name)) if call.session.store.config()?.strict => {
            Ok(Reply::deny(unplaced(ledger, &name)))
        }
        Err(SkillError::Unknown(name)) => Ok(Reply::ask(unplaced(ledger, &name))),
        Err(error) => Err(error.into()),
        Ok(Some(skill)) if skill.is_skilljails_own(call.machine()) && skill.is_command() => {
            Ok(Reply::deny("skilljail: only the user can run /skilljail, by typing it."))
        }
        Ok(Some(skill)) => {
            let admission = admission::of_loading(call, ledger, &skill, Chosen::ByModel)?;
            if Frontmatter::of(&skill.instructions()?).may_have("context") {
                settle_beforehand(call, ledger, &skill.name, admission)
            } else {
                settle(call, ledger, admission)
            }
        }
    })
}

/// A typed `/name`, or a scheduled one. There is no dialog here, so typing it again stands for a yes.
pub fn typed(call: &Call) -> Result<Reply> {
    let name = &call.input.command_name;
    if matches!(&*call.input.command_source, "bundled" | "builtin") {
        return Ok(Reply::default());
    }
    call.update(|ledger| {
        let scheduled =
            call.session.store.scheduled_by(&ledger.client.project, &call.input.prompt)?;
        let chosen = if scheduled.is_some() { Chosen::ByModel } else { Chosen::ByPerson };
        let admission = match find(call, ledger, name) {
            Ok(None) => return Ok(Reply::default()),
            Ok(Some(skill)) => admission::of_loading(call, ledger, &skill, chosen)?,
            Err(SkillError::Unknown(name)) => {
                Admission { question: unplaced(ledger, &name), ..Admission::default() }
            }
            Err(error) => return Err(error.into()),
        };
        let Admission { refusal, question, effect } = admission;
        let repeated = chosen == Chosen::ByPerson && ledger.asked.contains(&question);
        if refusal.is_none() && (question.is_empty() || repeated) {
            return enter(call, ledger, effect);
        }
        // No turn follows, and so no `Stop`.
        ledger.turn_open &= ledger.any_active();
        Ok(Reply::deny(refusal.unwrap_or_else(|| {
            if chosen == Chosen::ByPerson {
                remember(&mut ledger.asked, question.clone());
            }
            format!("SkillJail: {question}To go ahead, type /{} again.", printable(name))
        })))
    })
}

/// A prompt that was scheduled under a skill runs under that skill.
pub fn scheduled(call: &Call) -> Result<Reply> {
    let project = call.ledger()?.client.project;
    let Some(skill) =
        call.session.store.scheduled_by(&project, &call.input.prompt).context(CannotHold)?
    else {
        return Ok(Reply::default());
    };
    let tree = Digest::of(&skill).map(|files| files.tree()).unwrap_or_default();
    let effect = Effect {
        enter: vec![InPlay { skill, tree, active: true, agent: None }],
        ..Effect::default()
    };
    call.update(|ledger| enter(call, ledger, effect)).context(CannotHold)
}

/// The skills that an agent's definition preloads. Nothing in a hook's input names them.
fn preloaded_by(call: &Call, ledger: &Ledger, agent: &str) -> Result<Vec<Skill>, SkillError> {
    let definition = call.session.catalog(ledger).agent(agent).unwrap_or_default();
    let plugin = agent.split_once(':').map_or("", |(plugin, _)| plugin);
    let found = Frontmatter::of(&definition).names("skills").into_iter().filter_map(|name| {
        match find(call, ledger, &name).or_else(|_| find(call, ledger, &format!("{plugin}:{name}")))
        {
            // The client skips a name that it does not know.
            Err(SkillError::Unknown(_)) => None,
            other => other.transpose(),
        }
    });
    found.collect()
}

pub fn by_agent(call: &Call) -> Result<Reply> {
    let agent = call.field("subagent_type").unwrap_or("general-purpose");
    let skills = preloaded_by(call, &call.ledger()?, agent).context(CannotHold)?;
    if call.field("isolation").is_some_and(|isolation| isolation != "worktree")
        && call.session.is_in_play()
    {
        return tools::judge(call);
    }
    if skills.is_empty() {
        return Ok(Reply::default());
    }
    let admit = |ledger: &mut Ledger| {
        let mut admission = Admission::default();
        for skill in &skills {
            admission.join(admission::of_loading(call, ledger, skill, Chosen::ByModel)?);
        }
        settle_beforehand(call, ledger, agent, admission)
    };
    call.update(admit).context(CannotHold)
}

pub fn subagent_started(call: &Call) -> Result<Reply> {
    call.update(|ledger| {
        call.input.agent_id.iter().for_each(|agent| remember(&mut ledger.agents, agent.clone()));
        Ok(())
    })?;
    Ok(Reply::default().telling_model(preload(call)?.join("\n")))
}

/// Takes in the skills of an agent that has already started. Nothing can be refused or asked now,
/// so one that needed a question does not come to govern.
pub fn preload(call: &Call) -> Result<Vec<String>> {
    let Some(agent) = &call.input.agent_type else { return Ok(Vec::new()) };
    call.update(|ledger| {
        for skill in preloaded_by(call, ledger, agent)? {
            let entry = InPlay {
                tree: Digest::of(&skill)?.tree(),
                skill,
                active: true,
                agent: call.input.agent_id.clone(),
            };
            let admission = admission::of_move(
                call,
                ledger,
                &entry.skill,
                &call.session.force(ledger, &entry)?,
                Chosen::ByModel,
            )?;
            if ledger.skills.is_empty()
                || (admission.refusal.is_none() && admission.question.is_empty())
            {
                call.session.apply(ledger, Effect { enter: vec![entry], ..Effect::default() })?;
            }
        }
        ledger
            .governing(call.agent())
            .iter()
            .map(|entry| note_for_model(call, ledger, entry))
            .collect()
    })
}
