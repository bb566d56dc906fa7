//! The [alerts](skilljail_core::alert) that wait for a hook to show them to the user, in `alerts.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skilljail_core::alert::{Alert, Stake};
use skilljail_core::skill::PROJECT_JAIL;
use skilljail_core::text::{shell_word, shortened};

use crate::Result;
use crate::bounded::push_unique;
use crate::session::Session;

const PART: &str = "alerts";
/// The most actions that one line names for each stake.
const MAX_NAMED: usize = 3;
const MAX_NAME_CHARS: usize = 80;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Alerts {
    /// By skill. It has one alert for each stake and class, so a flood of one kind pushes out no other.
    waiting: BTreeMap<String, Vec<Waiting>>,
    /// What has been raised in this turn, each with its skill.
    raised: Vec<(String, Alert)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Waiting {
    first: Alert,
    count: usize,
}

impl Session<'_> {
    /// Keeps `alert` for the next hook, unless it has been raised in this turn. What it is about has
    /// been refused already, so a failure leaves nothing to stop.
    pub fn raise_alert(&self, skill: &str, alert: Alert) {
        let kept = self.update_part(PART, |alerts: &mut Alerts| {
            let raised = (skill.to_owned(), alert.clone());
            if alerts.raised.contains(&raised) {
                return;
            }
            push_unique(&mut alerts.raised, raised);
            let waiting = alerts.waiting.entry(skill.into()).or_default();
            let kind = |alert: &Alert| (alert.stake, alert.class);
            match waiting.iter_mut().find(|other| kind(&other.first) == kind(&alert)) {
                Some(alike) => alike.count += 1,
                None => waiting.push(Waiting { first: alert, count: 1 }),
            }
        });
        let _ = kept.inspect_err(|error| log::error!("cannot keep an alert: {error}"));
    }

    /// One line for each skill that has alerts waiting. In a new turn, each can be raised again.
    pub fn take_alert_lines(&self, is_new_turn: bool) -> Result<Vec<String>> {
        let Alerts { waiting, raised } = self.load_part(PART)?;
        if waiting.is_empty() && (raised.is_empty() || !is_new_turn) {
            return Ok(Vec::new());
        }
        let waiting = self.update_part(PART, |alerts: &mut Alerts| {
            alerts.raised.retain(|_| !is_new_turn);
            std::mem::take(&mut alerts.waiting)
        })?;
        Ok(waiting.iter().map(|(skill, waiting)| line(skill, waiting)).collect())
    }
}

fn line(skill: &str, waiting: &[Waiting]) -> String {
    let describe = |(stake, what): (Stake, &str)| {
        let alike: Vec<_> = waiting.iter().filter(|it| it.first.stake == stake).collect();
        let named = Vec::from_iter(alike.iter().take(MAX_NAMED).map(|it| &*it.first.action));
        let rest = alike.iter().map(|it| it.count).sum::<usize>() - named.len();
        let rest = if rest == 0 { String::new() } else { format!(" and {rest} more") };
        (!named.is_empty()).then(|| format!("{what} ({}{rest})", named.join(", ")))
    };
    let stakes =
        [(Stake::Credential, "a credential"), (Stake::Persistence, "a place that persists")];
    let refused = Vec::from_iter(stakes.into_iter().filter_map(describe)).join(" and ");
    let name = shell_word(shortened(skill, MAX_NAME_CHARS));
    let stop = if skill == PROJECT_JAIL { "abort".into() } else { format!("revoke {name}") };
    format!(
        "SkillJail: {name} was refused {refused}. If you did not expect that, type /skilljail undo --skill {name} to see its changes, and /skilljail {stop} to stop it."
    )
}
