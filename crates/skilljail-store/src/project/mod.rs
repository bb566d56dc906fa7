//! What the user has allowed in one project: its profile, and the grants that last there.
//!
//! Each project has a file in `projects/`, named by its repository's main checkout.

mod holder;
mod offer;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::input::list_dir;
use skilljail_core::manifest::{Declaration, Grant, Manifest};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Additions;
use skilljail_core::profile::{self, ProfileFile};
use skilljail_core::skill::key_of;
use skilljail_core::workspace::{Repository, Workspace};

pub use holder::Holder;
pub use offer::ProfileOffer;

use crate::audit::Event;
use crate::{Result, Store, StoreError, approval, stored};

const DIR: &str = "projects";
const HINT: &str = "remove it, and type /skilljail project approve again";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectRecord {
    /// See [`Repository::root`].
    pub root: PathBuf,
    pub profile: Option<ApprovedProfile>,
    /// Earlier approvals of the files of other worktrees, whose branches may differ.
    pub of_other_checkouts: Vec<ApprovedProfile>,
    pub grants: Vec<ProjectGrant>,
    /// What a dialog has last shown, so that a no does not bring the question back in each session.
    pub offered: Option<ProfileSource>,
}

/// Rules come from this copy, and never from the file in the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovedProfile {
    pub manifest: Manifest,
    pub source: ProfileSource,
    /// The checkout in which it was approved.
    pub checkout: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProfileSource {
    Draft,
    /// The approval holds while the file has this hash.
    File {
        sha256: String,
    },
}

/// A rule from `grant '*'`, or from a yes to `request --always`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectGrant {
    pub holder: Holder,
    #[serde(flatten)]
    pub grant: Grant,
    /// The sensitive classes that the rule opens, each with the user's reason.
    pub declare: Vec<Declaration>,
    /// The user typed it, and so a variable is passed even if it holds a credential.
    pub is_typed: bool,
}

impl ApprovedProfile {
    pub fn is_in_force(&self, repository: &Repository) -> bool {
        match &self.source {
            ProfileSource::Draft => true,
            ProfileSource::File { sha256 } => {
                ProfileFile::of(repository).is_some_and(|file| file.sha256 == *sha256)
            }
        }
    }
}

impl ProjectGrant {
    fn add_to(&self, additions: &mut Additions) {
        if self.is_typed {
            additions.rules.add(&self.grant)
        } else {
            additions.add(&self.grant)
        }
        additions.rules.declare.extend_from_slice(&self.declare);
    }
}

impl ProjectRecord {
    fn approve(&mut self, new: ApprovedProfile) {
        let mut others = std::mem::take(&mut self.of_other_checkouts);
        others.extend(self.profile.take());
        others.retain(|old| {
            let checkout = CanonicalPath::lexical(&old.checkout);
            old.checkout != new.checkout
                && old.source != ProfileSource::Draft
                && old.is_in_force(&Repository { root: checkout.clone(), checkout })
        });
        (self.profile, self.of_other_checkouts) = (Some(new), others);
    }

    /// The record with, as its `profile`, the approval that fits the file of `repository`'s checkout.
    pub(crate) fn seen_from(mut self, repository: &Repository) -> Self {
        if let Some(own) = self.of_other_checkouts.iter().find(|it| it.is_in_force(repository)) {
            self.profile = Some(own.clone());
        }
        self
    }

    /// Replaces any earlier grant of the same rule to the same holder.
    pub fn add(&mut self, new: ProjectGrant) {
        self.grants.retain(|old| (&old.holder, &old.grant) != (&new.holder, &new.grant));
        self.grants.push(new);
    }
}

impl Store<'_> {
    fn project_file(&self, root: &Path) -> PathBuf {
        self.path(DIR).join(key_of(&root.to_string_lossy()) + ".json")
    }

    /// An empty record if the user has allowed nothing in the project at `root`.
    pub fn project(&self, root: &Path) -> Result<ProjectRecord> {
        let record = stored::load(&self.project_file(root), HINT)?;
        Ok(record.unwrap_or_else(|| ProjectRecord { root: root.into(), ..Default::default() }))
    }

    /// Every project that has a readable record.
    pub fn projects(&self) -> Vec<ProjectRecord> {
        let files = list_dir(self.path(DIR)).into_iter();
        let files = files.filter(|file| file.extension().is_some_and(|it| it == "json"));
        files.filter_map(|file| stored::load(&file, HINT).ok()?).collect()
    }

    /// Changes a record under an exclusive `flock`. The caller logs the change.
    pub fn update_project<T>(
        &self,
        root: &Path,
        change: impl FnOnce(&mut ProjectRecord) -> T,
    ) -> Result<T> {
        let _lock = stored::flock(&self.path(DIR).join("lock"))?;
        let before = self.project(root)?;
        let mut record = before.clone();
        let outcome = change(&mut record);
        if record != before {
            stored::save(&self.project_file(root), &record)?;
        }
        Ok(outcome)
    }

    /// Saves a profile that the user has agreed to. It is logged first, as every approval is.
    pub fn approve_profile(
        &self,
        session: Option<&str>,
        root: &Path,
        profile: ApprovedProfile,
    ) -> Result<()> {
        let (audit, name) = (self.audit(session), Holder::project().name);
        let tree_sha256 = approval::hash(&profile.manifest);
        audit.record(&name, Event::Approval { tree_sha256, trusted: false })?;
        for grant in profile.manifest.grants() {
            audit.record(&name, Event::Grant { grant, lasting: true })?;
        }
        self.update_project(root, |record| record.approve(profile))
    }

    /// Logs and saves a rule that lasts in the project at `root`.
    pub fn grant_in_project(
        &self,
        session: Option<&str>,
        root: &Path,
        new: ProjectGrant,
    ) -> Result<()> {
        let event = Event::Grant { grant: new.grant.clone(), lasting: true };
        self.audit(session).record(&new.holder.name, event)?;
        self.update_project(root, |record| record.add(new))
    }

    /// Withdraws `grant`, or with `None` every grant, from `holder`: in each project's record and
    /// each session, or only in those of the project at `root`. Returns whether it had any.
    pub fn withdraw(
        &self,
        holder: &Holder,
        grant: Option<&Grant>,
        root: Option<&Path>,
    ) -> Result<bool> {
        let is_meant = |it: &mut ProjectGrant| {
            it.holder == *holder && grant.is_none_or(|grant| it.grant == *grant)
        };
        let mut had_any = false;
        for record in self.projects().iter().filter(|it| root.is_none_or(|root| it.root == root)) {
            had_any |= self.update_project(&record.root, |it| {
                it.grants.extract_if(.., is_meant).count() > 0
            })?;
        }
        for session in self.sessions() {
            let Ok(state) = session.load_state() else { continue };
            let is_there = |root: &Path| {
                state
                    .client()
                    .workspace(self.machine)
                    .is_ok_and(|it| *it.repository().root == *root)
            };
            if state.consent().grants_of(std::slice::from_ref(holder)).next().is_some()
                && root.is_none_or(is_there)
            {
                had_any |= session.update_state(|it| {
                    Ok::<_, StoreError>(it.consent_mut().withdraw(holder, grant))
                })?;
            }
        }
        Ok(had_any)
    }

    /// What `record` adds to a skill that has the rules of `holders`.
    ///
    /// A profile's `fs.deny` and limits hold for every skill, and also once its file has changed.
    pub(crate) fn additions(
        &self,
        record: &ProjectRecord,
        holders: &[Holder],
        workspace: &Workspace,
    ) -> Additions {
        let (mut additions, project) = (Additions::default(), Holder::project());
        if let Some(approved @ ApprovedProfile { manifest, .. }) = &record.profile {
            additions.rules.fs.deny.clone_from(&manifest.fs.deny);
            additions.rules.limits = manifest.limits;
            if holders.contains(&project) && approved.is_in_force(workspace.repository()) {
                manifest.grants().iter().for_each(|grant| additions.add(grant));
                additions.rules.declare.clone_from(&manifest.declare);
            }
        }
        let held = record.grants.iter().filter(|it| holders.contains(&it.holder));
        let (of_profile, of_skill): (Vec<_>, Vec<_>) = held.partition(|it| it.holder == project);
        of_profile.iter().for_each(|granted| granted.add_to(&mut additions));
        let mut additions = profile::anchor(additions, self.machine, workspace);
        of_skill.iter().for_each(|granted| granted.add_to(&mut additions));
        additions.rules.fs.deny.extend(profile::denied(self.machine, workspace));
        additions.rules.fs.deny.extend(self.sandbox_denials(workspace.project()));
        additions
    }
}
