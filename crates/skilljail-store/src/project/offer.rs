//! The profile that approving a project would save, and the words in which the user is asked.

use skilljail_core::ceiling::Ceiling;
use skilljail_core::manifest::{Grant, Manifest};
use skilljail_core::policy::Risk;
use skilljail_core::profile::{self, Draft, ProfileFile};
use skilljail_core::workspace::Workspace;

use super::{ApprovedProfile, ProfileSource, ProjectRecord};
use crate::approval::{describe_declaration, indented, notes_on_added_rules};
use crate::{Result, Store};

pub struct ProfileOffer {
    /// It has not been saved.
    pub profile: ApprovedProfile,
    pub risk: Risk,
    /// Where a draft's rules were seen.
    evidence: Vec<(Grant, String)>,
}

impl Store<'_> {
    /// The project's file as it is now, or a draft if there is none.
    pub fn profile_offer(&self, workspace: &Workspace) -> Result<ProfileOffer> {
        let risk = |manifest: &Manifest| profile::risk(manifest, self.machine, workspace);
        let checkout = workspace.repository().checkout.to_path_buf();
        if let Some(ProfileFile { path, sha256, manifest }) =
            ProfileFile::of(workspace.repository())
        {
            let (manifest, source) = (manifest?, ProfileSource::File { sha256 });
            let risk = risk(&manifest).map_err(|error| error.in_file(&path))?;
            return Ok(ProfileOffer {
                profile: ApprovedProfile { manifest, source, checkout },
                risk,
                evidence: Vec::new(),
            });
        }
        let draft = Draft::of(self.machine, workspace);
        let profile =
            ApprovedProfile { manifest: draft.manifest(), source: ProfileSource::Draft, checkout };
        let evidence = draft.rules.into_iter().map(|rule| (rule.grant, rule.evidence)).collect();
        Ok(ProfileOffer { risk: risk(&profile.manifest)?, profile, evidence })
    }

    /// The offer, unless it is empty or the user has approved it. Once a draft is approved, what
    /// else the project comes to need is requested rule by rule.
    pub fn pending_profile(
        &self,
        record: &ProjectRecord,
        workspace: &Workspace,
    ) -> Result<Option<ProfileOffer>> {
        let source = ProfileFile::of(workspace.repository())
            .map_or(ProfileSource::Draft, |file| ProfileSource::File { sha256: file.sha256 });
        if record.profile.as_ref().is_some_and(|approved| approved.source == source) {
            return Ok(None);
        }
        let offer = self.profile_offer(workspace)?;
        Ok(Some(offer).filter(|offer| !offer.profile.manifest.grants().is_empty()))
    }
}

impl ProfileOffer {
    /// Whether a dialog may approve it. A sensitive class, a credential or an over-broad rule needs typing.
    pub fn fits_a_dialog(&self) -> bool {
        !self.risk.needs_typed_approval()
            && self.risk.over_broad.is_empty()
            && self.profile.manifest.declarations().next().is_none()
    }

    /// Every rule, a line each, with none left out.
    pub fn summary(&self) -> String {
        let manifest = &self.profile.manifest;
        let line = |grant: &Grant| {
            let evidence = self.evidence.iter().find(|(drafted, _)| drafted == grant);
            let evidence = evidence.map(|(_, seen)| format!(" ({seen})")).unwrap_or_default();
            profile::describe(grant) + &evidence
        };
        let mut lines: Vec<_> = manifest.grants().iter().map(line).collect();
        lines.extend(manifest.declarations().map(describe_declaration));
        let source = match self.profile.source {
            ProfileSource::Draft => "Going by its files, this project needs",
            ProfileSource::File { .. } => "This project's .skilljail.yaml asks for",
        };
        if lines.is_empty() {
            return format!("{source} nothing more.\n");
        }
        format!(
            "{source} more. Each skill that may change the project will also be able to:\n{}{}",
            indented("  - ", &lines),
            notes_on_added_rules(&self.risk, &Ceiling::in_force())
        )
    }
}
