//! Checks a move from one skill to another. The agent's context is shared by all jails, so two
//! skills that are each harmless can together read a credential and send it out.
//!
//! This has the rules R1 (exfiltration), R4 (over-broad access) and R6 (privilege escalation) of
//! docs/approval.md. R2 and R3 are checked when a manifest is resolved, and R5 by
//! [`authorize`](crate::authorize::authorize).

use serde::{Deserialize, Serialize};

use crate::classes::Class;
use crate::client::names::AGENT;
use crate::manifest::{Grant, GrantKind};
use crate::net::HostRule;
use crate::policy::Risk;
use crate::text::listed;

#[allow(deprecated)]
pub use crate::compat::policy::{Extent, Party, judge};

/// How much a skill may do.
#[derive(Clone, Debug)]
pub enum Privilege {
    Sealed,
    Jailed(Risk),
    Trusted,
}

/// A skill, as far as these checks are concerned.
#[derive(Clone, Debug)]
pub struct Principal {
    pub id: String,
    pub name: String,
    pub extent: Privilege,
}

/// A record that credentials of one class may be in the agent's context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    pub class: Class,
    /// The skill that could read them; `None` if the agent read them with no skill loaded.
    pub reader: Option<String>,
    /// The hosts to which that skill could already have sent them.
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The rule's ID, such as `R1`.
    pub rule: &'static str,
    /// Whether to ask the user, or to refuse, as strict mode does.
    pub action: Action,
    pub message: String,
    /// Identifies the finding in session state, so that the user is asked about it only once.
    #[serde(skip)]
    pub key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Ask,
    Deny,
}

impl Principal {
    /// The host rules that it has, and `*` for a trusted skill.
    pub fn hosts(&self) -> Vec<String> {
        match &self.extent {
            Privilege::Sealed => Vec::new(),
            Privilege::Jailed(risk) => risk
                .reach
                .iter()
                .filter(|grant| grant.kind == GrantKind::Net)
                .map(|grant| grant.value.clone())
                .collect(),
            Privilege::Trusted => vec!["*".into()],
        }
    }

    pub fn flow(&self, class: Class) -> Flow {
        Flow { class, reader: Some(self.name.clone()), hosts: self.hosts() }
    }

    /// The credentials that the skill may read. All count as read, since no hook sees what its
    /// commands really open.
    pub fn flows(&self) -> Vec<Flow> {
        let classes: Vec<Class> = match &self.extent {
            Privilege::Sealed => Vec::new(),
            Privilege::Jailed(risk) => {
                // An `env.secret` is left out, since the skill only sees its placeholder.
                let mut visible = risk.reach.iter().filter(|grant| grant.kind != GrantKind::Secret);
                let secret = visible.any(|grant| grant.is_secret()).then_some(Class::Secrets);
                risk.classes.iter().map(|(class, _)| *class).chain(secret).collect()
            }
            Privilege::Trusted => vec![Class::Secrets],
        };
        classes
            .into_iter()
            .filter(|class| class.is_credential())
            .map(|class| self.flow(class))
            .collect()
    }

    /// What `self` can do and `other` cannot, as verb phrases.
    fn beyond(&self, other: &Self) -> Vec<String> {
        match (&self.extent, &other.extent) {
            (Privilege::Sealed, _) | (_, Privilege::Trusted) => Vec::new(),
            (Privilege::Trusted, _) => vec!["run with no jail".into()],
            (Privilege::Jailed(risk), Privilege::Sealed) => ["run programs".into()]
                .into_iter()
                .chain(risk.reach.iter().map(|grant| grant.describe()))
                .collect(),
            (Privilege::Jailed(risk), Privilege::Jailed(other)) => risk
                .reach
                .iter()
                .filter(|grant| !other.reach.iter().any(|had| includes(had, grant)))
                .map(|grant| grant.describe())
                .collect(),
        }
    }
}

/// Whether a skill that has the rule `had` gains nothing from `other`.
fn includes(had: &Grant, other: &Grant) -> bool {
    match (had.kind, other.kind) {
        (GrantKind::Net, GrantKind::Net) => includes_host(&had.value, &other.value),
        (GrantKind::Write, GrantKind::Read) => had.value == other.value,
        _ => had == other,
    }
}

fn includes_host(had: &str, other: &str) -> bool {
    let rules = had.parse::<HostRule>().ok().zip(other.parse().ok());
    had == other || rules.is_some_and(|(had, other)| had.includes(&other))
}

/// Checks a change of the governing skill to `next`. `from` is `None` when the user chose `next`.
pub fn check_transition(
    from: Option<&Principal>,
    next: &Principal,
    flows: &[Flow],
    strict: bool,
) -> Vec<Finding> {
    let action = if strict { Action::Deny } else { Action::Ask };
    let mut findings: Vec<Finding> = Vec::new();
    let mut report = |rule, subject: &str, message| {
        let key = format!("{rule} {} {subject}", next.id);
        if !findings.iter().any(|finding| finding.key == key) {
            findings.push(Finding { rule, action, message, key });
        }
    };
    for flow in flows.iter().filter(|flow| {
        flow.reader.as_ref() != Some(&next.name) && !flow.hosts.iter().any(|host| host == "*")
    }) {
        let mut new_hosts = next.hosts();
        // The skill that governs now could already send them to its own hosts.
        let jailed = from.filter(|from| matches!(from.extent, Privilege::Jailed(_)));
        let known = [flow.hosts.clone(), jailed.map(Principal::hosts).unwrap_or_default()].concat();
        new_hosts.retain(|host| !known.iter().any(|known| includes_host(known, host)));
        if !new_hosts.is_empty() {
            let about = flow.class.spec().about;
            let seen = flow
                .reader
                .as_ref()
                .map_or(format!("This conversation has read {about}"), |reader| {
                    format!("{reader} can read {about}")
                });
            let hosts = if new_hosts == ["*"] { "any host".into() } else { listed(&new_hosts, 4) };
            report(
                "R1",
                &format!("{} {new_hosts:?}", flow.class),
                format!("{seen}, and {} could send them to {hosts}.", next.name),
            );
        }
    }
    if let Privilege::Jailed(Risk { over_broad, .. }) = &next.extent
        && !over_broad.is_empty()
    {
        let broad = listed(over_broad, 4);
        report("R4", &broad, format!("{} has very wide access: {broad}.", next.name));
    }
    if let Some(from) = from.filter(|from| from.id != next.id) {
        let more = next.beyond(from);
        if !more.is_empty() {
            report(
                "R6",
                &from.id,
                format!(
                    "{AGENT} is moving from {} to {}, which can also {}.",
                    from.name,
                    next.name,
                    listed(more, 4)
                ),
            );
        }
    }
    findings
}
