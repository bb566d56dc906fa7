//! Turns the collected candidates into a draft or an assessment, once the whole skill has been scanned.

use std::collections::{BTreeMap, BTreeSet};

use skilljail_core::classes::Class;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::text::printable;

use crate::assessment::{Assessment, Level, RiskFlag, RiskKind};
use crate::collector::{Collector, Condition};
use crate::draft::{Draft, Evidence, Flag, FlagKind, Rule};
use crate::skill_files::Format;
use crate::snippet::{EvidenceKind, Location};
use crate::{limits, paths};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Drops the rules that were seen only in prose. Risk flags always stay.
    pub minimal: bool,
}

type Candidates = BTreeMap<Grant, BTreeSet<Location>>;

pub fn build_draft(mut collected: Collector, options: Options) -> Draft {
    let weakest = if options.minimal { EvidenceKind::Code } else { EvidenceKind::Prose };
    flag_sensitive_paths(&mut collected);
    let rules = without_covered(confirmed(&collected, weakest)).into_iter();
    let flags = collected.flags.iter().map(|((kind, _, detail), locations)| Flag {
        kind: flag_kind(*kind),
        detail: detail.clone(),
        evidence: cite(&collected, locations),
    });
    Draft {
        rules: rules.map(|(grant, at)| Rule::new(grant, cite(&collected, &at))).collect(),
        flags: flags.collect(),
        skipped: collected.skipped.union(&collected.ungrantable).cloned().collect(),
    }
}

pub fn build_assessment(mut collected: Collector) -> Assessment {
    flag_sensitive_paths(&mut collected);
    let flag = |((kind, level, detail), locations): (&(_, Level, String), &BTreeSet<Location>)| {
        // A README's installation steps are for a person, and the agent is not pointed at them.
        let is_aside = locations.first()?.evidence_kind == EvidenceKind::Unreferenced;
        let level = if is_aside && *level == Level::Medium { Level::Low } else { *level };
        let at = cite(&collected, locations).into_iter().next()?;
        Some(RiskFlag { kind: *kind, level, detail: detail.clone(), at })
    };
    let mut flags: Vec<_> = collected.flags.iter().filter_map(flag).collect();
    flags.sort_by_key(RiskFlag::rank);
    flags.truncate(limits::MAX_ASSESSED);
    let rules = confirmed(&collected, EvidenceKind::Code).into_keys();
    let reach = rules.map(|grant| Rule::new(grant, Vec::new())).filter(|rule| rule.reach);
    let needs = reach.map(|Rule { grant, .. }| format!("{} {}", grant.kind, grant.value));
    let files = collected.skill_files.files.iter();
    Assessment {
        flags,
        unread: collected.skipped.iter().take(limits::MAX_ASSESSED).cloned().collect(),
        needs: needs.take(limits::MAX_ASSESSED).collect(),
        scripts: files.filter(|file| matches!(file.format, Format::Script(_))).count(),
    }
}

/// A draft has fewer kinds of flag than an assessment, so two of these take the nearest.
fn flag_kind(kind: RiskKind) -> FlagKind {
    match kind {
        RiskKind::DownloadAndRun | RiskKind::RemoteShell => FlagKind::DownloadAndRun,
        RiskKind::EncodeAndSend => FlagKind::EncodeAndSend,
        RiskKind::HiddenUnicode => FlagKind::HiddenUnicode,
        _ => FlagKind::SensitivePath,
    }
}

fn flag_sensitive_paths(collected: &mut Collector) {
    for (grant, locations) in confirmed(collected, EvidenceKind::Unreferenced) {
        if let Some(class) = paths::classes(&grant).first() {
            let about = class.spec().about;
            let detail =
                printable(format_args!("{} {}, in {class}: {about}", grant.kind, grant.value));
            // Many skills read a project's `.env` or edit its instructions, and prose names many paths.
            let in_code =
                locations.first().is_some_and(|it| it.evidence_kind == EvidenceKind::Code);
            let is_everyday = paths::is_local(&grant.value) && *class != Class::GitHooks;
            let level = if in_code && !is_everyday { Level::Medium } else { Level::Low };
            collected.flags.insert((RiskKind::SensitivePath, level, detail), locations);
        }
    }
}

fn cite(collected: &Collector, locations: &BTreeSet<Location>) -> Vec<Evidence> {
    let mut evidence: Vec<Evidence> = Vec::new();
    for location in locations.iter().take(limits::MAX_EVIDENCE) {
        let file = printable(&collected.skill_files.files[location.file].name);
        let cited = Evidence { file, line: location.line };
        evidence.extend((!evidence.contains(&cited)).then_some(cited));
    }
    evidence
}

/// The candidate rules whose condition holds, with their evidence that is no weaker than `weakest`.
fn confirmed(collected: &Collector, weakest: EvidenceKind) -> Candidates {
    let strong = |locations: &BTreeSet<Location>| {
        locations.iter().any(|location| location.evidence_kind <= weakest)
    };
    let candidates = || collected.rules.iter().filter(|(_, locations)| strong(locations));
    let mut prefixes: BTreeSet<&str> = BTreeSet::new();
    for ((grant, _), _) in candidates() {
        prefixes.extend(ancestors(&grant.value));
        prefixes.extend((grant.kind == GrantKind::Write).then_some(grant.value.as_str()));
    }
    let mut rules = Candidates::new();
    for ((grant, condition), locations) in candidates() {
        let holds = match condition {
            Condition::Always => true,
            Condition::IfUndefined => !collected.defined.contains(&grant.value),
            Condition::IfNetworkClient => collected.has_network_client,
            Condition::IfNotPrefix => !prefixes.contains(grant.value.as_str()),
        };
        if holds {
            let locations = locations.iter().filter(|location| location.evidence_kind <= weakest);
            rules.entry(grant.clone()).or_default().extend(locations);
        }
    }
    rules
}

/// Drops each local path that another rule covers. Rules that are reach stay separate, so that the
/// user can grant them one by one.
fn without_covered(mut rules: Candidates) -> Candidates {
    let has = |kind, value: &str| rules.contains_key(&Grant { kind, value: value.into() });
    let is_covered = |grant: &&Grant| {
        let Grant { kind, value } = grant;
        matches!(kind, GrantKind::Read | GrantKind::Write)
            && paths::is_local(value)
            && paths::classes(grant).is_empty()
            && (ancestors(value).any(|above| has(*kind, above) || has(GrantKind::Write, above))
                || (*kind == GrantKind::Read && has(GrantKind::Write, value)))
    };
    let covered: BTreeSet<Grant> = rules.keys().filter(is_covered).cloned().collect();
    rules.retain(|grant, _| !covered.contains(grant));
    rules
}

fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}
