//! Precision and recall against the example skills' manifests, which are model-labelled.

use std::path::Path;

use skilljail_core::manifest::{Entry, Grant, GrantKind, Manifest, SIDECAR};
use skilljail_core::{input, presets};

use crate::fixture::draft_at;

fn entries(manifest: &Manifest) -> Vec<Grant> {
    let lists: [(GrantKind, &[Entry]); 7] = [
        (GrantKind::Read, &manifest.fs.read),
        (GrantKind::Write, &manifest.fs.write),
        (GrantKind::Net, &manifest.net.allow),
        (GrantKind::Exec, &manifest.exec.allow),
        (GrantKind::Env, &manifest.env.pass),
        (GrantKind::Tool, &manifest.tools.allow),
        (GrantKind::Use, &manifest.uses),
    ];
    let grants = |(kind, list): (GrantKind, &[Entry])| -> Vec<Grant> {
        list.iter().map(|entry| Grant { kind, value: entry.text.clone() }).collect()
    };
    lists.into_iter().flat_map(grants).collect()
}

/// Whether `wide` grants all that `narrow` does.
fn covers(wide: &Grant, narrow: &Grant) -> bool {
    if wide.kind == GrantKind::Use && wide != narrow {
        let preset = presets::find(&wide.value).unwrap();
        return (preset.installed_programs && narrow.kind == GrantKind::Exec)
            || entries(&preset.permissions).iter().any(|entry| covers(entry, narrow));
    }
    (wide.kind == narrow.kind || (wide.kind, narrow.kind) == (GrantKind::Write, GrantKind::Read))
        && Path::new(&narrow.value).starts_with(&wide.value)
}

#[test]
fn precision_and_recall_on_the_examples_are_at_least_nine_tenths() {
    let (mut proposals, mut labels, mut extra, mut missed) = (0, 0, Vec::new(), Vec::new());
    for root in input::entries(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/skills"))
    {
        let labelled = entries(&Manifest::read(&root.join(SIDECAR)).unwrap());
        let proposed: Vec<Grant> =
            draft_at(&root).rules.into_iter().map(|rule| rule.grant).collect();
        let is_allowed = |rule: &&Grant| labelled.iter().any(|label| covers(label, rule));
        // A preset is a bundle, and is found when something in it is.
        let is_found = |label: &&Grant| {
            let meets =
                |rule| covers(rule, label) || (label.kind == GrantKind::Use && covers(label, rule));
            proposed.iter().any(meets)
        };
        let named = |grant: &Grant| format!("{}: {grant}", root.file_name().unwrap().display());
        extra.extend(proposed.iter().filter(|rule| !is_allowed(rule)).map(named));
        missed.extend(labelled.iter().filter(|label| !is_found(label)).map(named));
        proposals += proposed.len();
        labels += labelled.len();
    }
    println!("precision {}/{proposals}, extra: {extra:?}", proposals - extra.len());
    println!("recall {}/{labels}, missed: {missed:?}", labels - missed.len());
    assert!(labels > 0 && extra.len() * 10 <= proposals && missed.len() * 10 <= labels);
}
