//! Subagents, and the skills that their definitions preload.

use anyhow::{Context, Result};
use skilljail_core::manifest::Frontmatter;
use skilljail_core::skill::{Skill, SkillError};
use skilljail_store::ledger::{Effect, InPlay, Ledger, remember};

use crate::admission::{self, Admission, Chosen};
use crate::entering::{note_for_model, settle_beforehand};
use crate::holding::CannotHold;
use crate::loading::find;
use crate::{Call, Reply, tools};

/// The skills that an agent's definition preloads. Nothing in a hook's input names them.
fn preloaded_by(call: &Call, ledger: &Ledger, agent: &str) -> Result<Vec<Skill>, SkillError> {
    let definition = call.session.catalog(ledger).agent(agent).unwrap_or_default();
    let plugin = agent.split_once(':').map_or("", |(plugin, _)| plugin);
    let given = ledger.client.preloads.iter().find(|(name, _)| name == agent);
    let names = given
        .map_or_else(|| Frontmatter::of(&definition).names("skills"), |(_, names)| names.clone());
    let found = names.into_iter().filter_map(|name| {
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
        if let Some(agent) = call.agent() {
            remember(&mut ledger.agents, agent.into());
            remember(&mut ledger.working, agent.into());
        }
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
            let entry =
                InPlay { active: true, agent: call.input.agent_id.clone(), ..InPlay::held(skill)? };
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
