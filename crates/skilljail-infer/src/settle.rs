//! Turns findings into a draft, once the whole skill has been seen.

use std::collections::{BTreeMap, BTreeSet};

use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::text::printable;

use crate::draft::{Draft, Evidence, Flag, FlagKind, Rule};
use crate::findings::{Condition, Findings, Site, Weight};
use crate::{Options, limits, places};

type Seen = BTreeMap<Grant, BTreeSet<Site>>;

pub fn draft(mut findings: Findings, options: Options) -> Draft {
    let weakest = if options.minimal { Weight::Code } else { Weight::Prose };
    for (grant, sites) in confirmed(&findings, Weight::Unused) {
        if let Some(class) = places::classes(&grant).first() {
            let about = class.members().about;
            let detail =
                printable(format_args!("{} {}, in {class}: {about}", grant.kind, grant.value));
            findings.flags.insert((FlagKind::SensitivePath, detail), sites);
        }
    }
    let cite = |sites: &BTreeSet<Site>| {
        let file = |site: &Site| printable(&findings.sources.files[site.file].name);
        let mut evidence: Vec<Evidence> = Vec::new();
        for site in sites.iter().take(limits::EVIDENCE) {
            let place = Evidence { file: file(site), line: site.line };
            evidence.extend((!evidence.contains(&place)).then_some(place));
        }
        evidence
    };
    let rules = without_covered(confirmed(&findings, weakest)).into_iter();
    let flags = findings.flags.iter().map(|((kind, detail), sites)| Flag {
        kind: *kind,
        detail: detail.clone(),
        evidence: cite(sites),
    });
    Draft {
        rules: rules.map(|(grant, sites)| Rule::new(grant, cite(&sites))).collect(),
        flags: flags.collect(),
        skipped: findings.skipped.iter().cloned().collect(),
    }
}

/// The sightings whose condition holds, with their evidence down to the `weakest`.
fn confirmed(findings: &Findings, weakest: Weight) -> Seen {
    let strong = |sites: &BTreeSet<Site>| sites.iter().any(|site| site.weight <= weakest);
    let sightings = || findings.rules.iter().filter(|(_, sites)| strong(sites));
    let mut steps: BTreeSet<&str> = BTreeSet::new();
    for ((grant, _), _) in sightings() {
        steps.extend(folders_above(&grant.value));
        steps.extend((grant.kind == GrantKind::Write).then_some(grant.value.as_str()));
    }
    let mut seen = Seen::new();
    for ((grant, condition), sites) in sightings() {
        let holds = match condition {
            Condition::Always => true,
            Condition::Undefined => !findings.defined.contains(&grant.value),
            Condition::Online => findings.online,
            Condition::Whole => !steps.contains(grant.value.as_str()),
        };
        if holds {
            let sites = sites.iter().filter(|site| site.weight <= weakest);
            seen.entry(grant.clone()).or_default().extend(sites);
        }
    }
    seen
}

/// Drops a local path that is inside another. Reach stays apart, to be granted piece by piece.
fn without_covered(mut seen: Seen) -> Seen {
    let has = |kind, value: &str| seen.contains_key(&Grant { kind, value: value.into() });
    let is_covered = |grant: &&Grant| {
        let Grant { kind, value } = grant;
        matches!(kind, GrantKind::Read | GrantKind::Write)
            && places::is_local(value)
            && places::classes(grant).is_empty()
            && (folders_above(value).any(|above| has(*kind, above) || has(GrantKind::Write, above))
                || (*kind == GrantKind::Read && has(GrantKind::Write, value)))
    };
    let covered: BTreeSet<Grant> = seen.keys().filter(is_covered).cloned().collect();
    seen.retain(|grant, _| !covered.contains(grant));
    seen
}

fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}
