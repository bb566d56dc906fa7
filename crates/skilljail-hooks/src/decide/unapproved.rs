//! Asks for the approval of a skill that is new or has changed. For a plugin's skill, one dialog or
//! one typed line covers the whole plugin.

use anyhow::Result;
use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::unprompted_tools;
use skilljail_core::text::{listed, shell_word};
use skilljail_store::approval::Offer;
use skilljail_store::audit::RefusalReason;
use skilljail_store::config::AfterTurn;
use skilljail_store::lock::ApprovalStatus;
use skilljail_store::session_state::{PendingChange, SessionState, SkillApproval};

use super::context::HookContext;
use super::risk_flags;

pub struct Unapproved {
    offer: Offer,
    /// The plugin's other skills that are not approved as they are.
    siblings: Vec<Offer>,
}

/// Whether a dialog may approve this skill although the model has not called it.
pub fn fits_a_dialog(offer: &Offer) -> bool {
    !offer.needs_explicit_approval() && (!offer.is_over_broad() || offer.is_plain_update())
}

fn is_update(offer: &Offer) -> bool {
    matches!(offer.standing, ApprovalStatus::Changed(..))
}

pub fn hint(names: &[String]) -> String {
    format!("To approve it, type: /skilljail approve {}", names.join(" "))
}

impl Unapproved {
    pub fn with_siblings(
        context: &HookContext,
        state: &SessionState,
        offer: Offer,
    ) -> Result<Self> {
        let (skill, workspace) = (&offer.skill, state.client().workspace(context.host())?);
        let all = if skill.plugin.is_some() { context.catalog(state).all() } else { Vec::new() };
        let siblings = all
            .iter()
            .filter(|other| other.shares_plugin_with(skill) && other.id != skill.id)
            .filter(|other| !other.is_skilljails_command(context.host()))
            .filter_map(|other| context.session.store.offer(other, &workspace).ok())
            .filter(|offer| !matches!(offer.standing, ApprovalStatus::Approved(_)))
            .collect();
        Ok(Self { offer, siblings })
    }

    /// If any skill of an updated plugin needs typing, a dialog now would only add to that.
    pub fn needs_typing(&self) -> bool {
        let needs_it = |other: &Offer| is_update(other) && other.needs_explicit_approval();
        self.offer.needs_explicit_approval()
            || (is_update(&self.offer) && self.siblings.iter().any(needs_it))
    }

    /// Why the skill is not loaded, and the message with the one line to type.
    pub fn refusal(&self, context: &HookContext) -> (RefusalReason, String) {
        let Self { offer, siblings } = self;
        let reason =
            if is_update(offer) { RefusalReason::Changed } else { RefusalReason::NotApproved };
        let mut text =
            format!("SkillJail did not load this skill, because {reason}.\n{}", offer.summary());
        let mut covered = vec![&offer.skill];
        let mut names = vec![shell_word(&offer.skill.name)];
        let updated: Vec<_> = siblings.iter().filter(|other| is_update(other)).collect();
        if let Some((plugin, _)) =
            offer.skill.name.split_once(':').filter(|_| is_update(offer) && !updated.is_empty())
        {
            // `PLUGIN:*` leaves out a skill that has gained sensitive access, so that is named.
            let needs_name = |offer: &Offer| !offer.is_plain_update() && !fits_a_dialog(offer);
            names.retain(|_| needs_name(offer));
            names.insert(0, shell_word(format!("{plugin}:*")));
            names.extend(
                updated.iter().filter(|it| needs_name(it)).map(|it| shell_word(&it.skill.name)),
            );
            text.extend(updated.iter().filter(|it| !it.is_plain_update()).map(|it| it.summary()));
            covered.extend(updated.iter().map(|it| &it.skill));
            text += &format!(
                "The line below also approves the rest of its plugin, in which {} more have changed.\n",
                updated.len()
            );
        }
        text += &risk_flags::of(context, &covered).lines;
        (reason, text + &self.own_hint("type") + &hint(&names))
    }

    fn own_hint(&self, how: &str) -> String {
        if !self.offer.may_be_own() || !Ceiling::in_force().allows_unjailed() {
            return String::new();
        }
        let name = shell_word(&self.offer.skill.name);
        format!(
            "If you wrote it yourself and want no jail for it, {how}: /skilljail approve {name} --own\n"
        )
    }

    /// The question, and what a yes changes. It covers each sibling that a dialog may approve.
    pub fn dialog(self, context: &HookContext) -> Result<(String, PendingChange)> {
        let (own_hint, words) = (self.own_hint("say no and type"), context.vocabulary());
        let Self { offer, mut siblings } = self;
        siblings.retain(fits_a_dialog);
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
                question +=
                    &format!("Note: \"{name}\" turns off {client}'s own prompts for {tools}\n");
            }
        }
        for sibling in different {
            question += &format!("Yes also approves this. {}", sibling.summary());
        }
        let covered = [&offer].into_iter().chain(&siblings).map(|it| &it.skill);
        let flags = risk_flags::of(context, &Vec::from_iter(covered));
        // The client may cut off the end of a question.
        question.insert_str(if flags.has_high { 0 } else { question.len() }, &flags.lines);
        question.push('\n');
        if context.session.store.config()?.after_turn == AfterTurn::Hold {
            question += &format!(
                "In later turns {} stays jailed, with access to this project. It will ask when it needs to leave.\n",
                words.model
            );
        }
        let offers = siblings.into_iter().chain([offer]);
        let approve =
            offers.map(|Offer { skill, lock, .. }| SkillApproval { skill, lock }).collect();
        Ok((question + &own_hint, PendingChange { approve, ..Default::default() }))
    }
}
