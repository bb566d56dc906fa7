//! Turns the collected candidates into a draft, once the whole skill has been scanned.

use std::collections::{BTreeMap, BTreeSet};

use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::text::printable;

use crate::collector::{Collector, Condition};
use crate::draft::{Draft, Evidence, Flag, FlagKind, Rule};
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
    for (grant, locations) in confirmed(&collected, EvidenceKind::Unreferenced) {
        if let Some(class) = paths::classes(&grant).first() {
            let about = class.spec().about;
            let detail =
                printable(format_args!("{} {}, in {class}: {about}", grant.kind, grant.value));
            collected.flags.insert((FlagKind::SensitivePath, detail), locations);
        }
    }
    let cite = |locations: &BTreeSet<Location>| {
        let file =
            |location: &Location| printable(&collected.skill_files.files[location.file].name);
        let mut evidence: Vec<Evidence> = Vec::new();
        for location in locations.iter().take(limits::MAX_EVIDENCE) {
            let cited = Evidence { file: file(location), line: location.line };
            evidence.extend((!evidence.contains(&cited)).then_some(cited));
        }
        evidence
    };
    let rules = without_covered(confirmed(&collected, weakest)).into_iter();
    let flags = collected.flags.iter().map(|((kind, detail), locations)| Flag {
        kind: *kind,
        detail: detail.clone(),
        evidence: cite(locations),
    });
    Draft {
        rules: rules.map(|(grant, locations)| Rule::new(grant, cite(&locations))).collect(),
        flags: flags.collect(),
        skipped: collected.skipped.iter().cloned().collect(),
    }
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
