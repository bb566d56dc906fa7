//! What the user is shown of a plugin's code before they accept it.

use std::path::Path;

use skilljail_core::client::originals::{Original, key_of_copy};
use skilljail_core::client::pinned::{CopyRecord, withheld_from};
use skilljail_core::text::{listed, printable};

use super::Plan;
use super::copies::StagedCopy;
use crate::approval::{Offer, indented};
use crate::lock::ApprovalStatus;
use crate::text_diff::{self, FileDiff};

/// The most lines of an update's diff that `setup` shows.
const MAX_DIFF_LINES: usize = 150;

/// `command` shows the rest.
fn start_of_diff(old: &Path, new: &Path, command: &str) -> String {
    let mut files = match text_diff::of_trees(old, new) {
        Ok(files) => files,
        Err(error) => return format!("  The changes cannot be shown: {}\n", printable(error)),
    };
    // Most of a large update is prose, which each skill's own approval covers.
    files.sort_by_key(|file| file.name.ends_with(".md"));
    let diff = String::from_iter(files.iter().map(FileDiff::render));
    let mut lines = Vec::from_iter(diff.lines().map(String::from));
    if let Some(rest @ 1..) = lines.len().checked_sub(MAX_DIFF_LINES) {
        lines.truncate(MAX_DIFF_LINES);
        lines.push(format!("There are {rest} more lines. To read them all: {command}"));
    }
    indented("    ", &lines)
}

impl Plan<'_> {
    pub(super) fn describe(
        &self,
        original: &Original,
        copy: &StagedCopy,
        offer: &Offer,
        current: &Path,
    ) -> String {
        let (CopyRecord { commands, remote, unjailable, .. }, name) = (&copy.pin, &copy.name);
        let mut lines = Vec::from_iter(commands.iter().map(ToString::to_string));
        lines.extend_from_slice(remote);
        let (mut notes, skilljail) = (Vec::new(), self.store.machine.command_name());
        if offer.lock.trusted {
            lines.extend_from_slice(unjailable);
        } else {
            let trust = format!("`{skilljail} approve {} --trust`", offer.skill.name);
            if !unjailable.is_empty() {
                notes.push(format!(
                    "no jail can hold {}, so that is left out; {trust} keeps it",
                    listed(unjailable, 8)
                ));
            }
            let uses = offer.lock.manifest_in(self.workspace.project()).presets_used();
            let mut runners = commands.iter().filter_map(|it| it.package_runner());
            if let Some((program, preset)) = runners.find(|it| !uses.contains(&it.1.into())) {
                notes.push(format!(
                    "{program} will need its registry: {skilljail} grant {} use {preset}",
                    offer.skill.name
                ));
            }
            let withheld = withheld_from(&offer.skill.root);
            if !withheld.is_empty() {
                notes.push(format!(
                    "its scripts name {}, which no jail gets; if it needs that, use {trust}",
                    listed(withheld, 2)
                ));
            }
        }
        if original.has_secret_options() {
            notes.push(format!(
                "its secret options are not copied; enter them again for {}",
                key_of_copy(name)
            ));
        }
        let mut text =
            format!("Run the code of {}:\n{}", printable(&original.key), indented("  ", &lines));
        text += &indented("  ", &Vec::from_iter(offer.summary().lines().map(String::from)));
        text += &indented("  Note: ", &notes);
        if matches!(offer.standing, ApprovalStatus::Changed(..)) && current.exists() {
            let command = format!("{skilljail} diff {}", offer.skill.name);
            text += &start_of_diff(current, copy.dir.path(), &command);
        }
        text
    }
}
