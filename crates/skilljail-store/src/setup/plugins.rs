//! Keeps the pinned copies in step with the installed plugins. New code gets into a copy only when a
//! person accepts it.

use std::path::Path;

use skilljail_core::ceiling::{Ban, Ceiling};
use skilljail_core::client::Catalog;
use skilljail_core::client::originals::{Enabled, Original, pinned_in, switch_in};
use skilljail_core::client::pinned::Keep;
use skilljail_core::client::wrapper::SetupPaths;
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;

use super::copies::StagedCopy;
use super::{CodeStatus, PinnedPlugin, Plan};
use crate::lock::ApprovalStatus;
use crate::session_state::ClientInfo;
use crate::text_diff::{self, FileDiff};
use crate::{Result, Store, StoreError, messages};

/// Whose new code the user is being asked to accept.
#[derive(Clone, Copy, PartialEq)]
pub enum Accept<'a> {
    /// Nobody is asked, so new code is held back.
    Nothing,
    /// Each plugin's that needs no sensitive access and no trust.
    Ordinary,
    /// One plugin's, whatever it needs.
    Named { plugin: &'a str, trust: bool },
}

/// A ceiling that cannot be read stops every command by itself, and is no reason to redo a copy.
fn ban_on(host: &HostEnv, code: &Skill) -> Option<Ban> {
    Ceiling::admitting(host, code, None).err().filter(|ban| !matches!(ban, Ban::Unusable(_)))
}

impl Store<'_> {
    /// The plugins whose pinned copies a client would load, if it were started in `project` now.
    pub fn pinned_for(&self, project: &Path) -> Vec<String> {
        let is_set_up = self.setup().is_ok_and(|setup| setup.is_some());
        if is_set_up { pinned_in(self.machine, project) } else { Vec::new() }
    }

    /// Follows installs, updates and removals since the last look, and accepts no code.
    pub fn follow_plugins(&self, client: &ClientInfo) -> Result<()> {
        // Another state directory has none of the approvals, and every copy would lose its code.
        if self.setup()?.is_none_or(|setup| setup.state != *self.machine.state) {
            self.remove_unused_setup();
            return Ok(());
        }
        let Ok(workspace) = client.workspace(self.machine) else { return Ok(()) };
        let follow = || {
            let mut plan = Plan::new(*self, workspace.clone())?;
            plan.pin_plugins(Accept::Nothing)?;
            plan.apply(None)
        };
        // Another session may be doing the same.
        follow().or_else(|_| follow())
    }
}

impl Plan<'_> {
    pub fn pin_plugins(&mut self, accept: Accept) -> Result<()> {
        let project = self.workspace.project().to_path_buf();
        let originals = Catalog::new(self.store.machine, &project).originals();
        self.leave_project()?;
        self.forget_removed(&originals);
        for original in &originals {
            let name = &original.plugin.name;
            let known = self.record.plugins.iter().find(|(_, it)| it.origin == original.origin);
            let known = known.map(|(name, entry)| (name.clone(), entry.clone()));
            let accept = match accept {
                Accept::Named { plugin, .. }
                    if plugin != name && known.as_ref().is_none_or(|(old, _)| old != plugin) =>
                {
                    Accept::Nothing
                }
                other => other,
            };
            let is_wanted = match original.enabled {
                Enabled::Everywhere => true,
                Enabled::InThisProject => accept != Accept::Nothing || known.is_some(),
                Enabled::Nowhere => known.as_ref().is_some_and(|(_, entry)| {
                    entry.replaces && !entry.is_uninstalled(self.store.machine, &project)
                }),
                Enabled::ByPolicy | Enabled::Forbidden => false,
            };
            if is_wanted {
                self.pin(original, known, accept)?;
            } else if let Some((name, _)) = known {
                self.remove(&name);
            }
        }
        Ok(())
    }

    /// How the copy of `plugin` would change if its present version were accepted.
    pub fn update_of(mut self, plugin: &str) -> Result<Vec<FileDiff>> {
        let Some(entry) = self.record.plugins.get(plugin).cloned() else { return Ok(Vec::new()) };
        let originals = Catalog::new(self.store.machine, self.workspace.project()).originals();
        let Some(original) = originals.iter().find(|it| it.origin == entry.origin) else {
            return Ok(Vec::new());
        };
        let is_trusted = matches!(entry.code, CodeStatus::Accepted { is_trusted: true, .. });
        self.staged.push(
            self.stage(original, if is_trusted { Keep::Everything } else { Keep::Jailable })?,
        );
        let current = SetupPaths::new(self.store.machine).plugins.join(plugin);
        text_diff::of_trees(&current, self.staged[0].dir.path()).map_err(StoreError::io(&current))
    }

    /// A registry that cannot be read for a moment must not count as an uninstall.
    fn forget_removed(&mut self, originals: &[Original]) {
        let (host, project) = (self.store.machine, self.workspace.project().to_path_buf());
        for (name, entry) in self.record.plugins.clone() {
            let is_elsewhere = !entry.projects.is_empty() && !entry.projects.contains(&project);
            let is_gone =
                || !entry.source.exists() || switch_in(host, &project, &entry.key).is_none();
            if originals.iter().all(|it| it.origin != entry.origin) && !is_elsewhere && is_gone() {
                self.remove(&name);
            }
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.record.plugins.remove(name);
        self.removed.push(name.into());
        self.changes
            .push(format!("Remove the copy of {name}, which is no longer installed and on."));
    }

    fn pin(
        &mut self,
        original: &Original,
        known: Option<(String, PinnedPlugin)>,
        accept: Accept,
    ) -> Result<()> {
        let name = &original.plugin.name;
        let is_taken = self.record.plugins.get(name).is_some_and(|it| it.origin != original.origin);
        let (old_name, mut entry) =
            known.unwrap_or_else(|| (name.clone(), PinnedPlugin::default()));
        let refreshed = if is_taken || !original.has_plain_name() {
            Err("another plugin has its name, or no folder can have it".into())
        } else {
            self.refresh(original, &old_name, &mut entry, accept).map_err(|it| it.to_string())
        };
        if let Err(cause) = refreshed {
            self.skipped
                .push(format!("{}: it cannot be copied: {cause}", printable(&original.key)));
            entry.update = Some(String::new());
        }
        if entry.origin.is_empty() {
            return Ok(());
        }
        let is_staged = self.staged.iter().any(|it| it.name == *name);
        if is_staged && old_name != *name {
            self.remove(&old_name);
        }
        let name = if is_staged { name.clone() } else { old_name };
        entry.key.clone_from(&original.key);
        entry.replaces |= entry.code != CodeStatus::None || entry.has_update();
        self.switch_over(original, &name, &mut entry, accept != Accept::Nothing)?;
        self.record.plugins.insert(name, entry);
        Ok(())
    }

    /// Stages a new copy if `entry` is out of date, and updates `entry` to match.
    fn refresh(
        &mut self,
        original: &Original,
        old_name: &str,
        entry: &mut PinnedPlugin,
        accept: Accept,
    ) -> Result<()> {
        let (name, fingerprint) = (&original.plugin.name, original.fingerprint());
        let current = SetupPaths::new(self.store.machine).plugins.join(old_name);
        let code = Skill::code_of_plugin(name, &original.origin, CanonicalPath::lexical(&current));
        let lock = self.store.lock(&code)?;
        let is_intact = !entry.origin.is_empty()
            && current.exists()
            && match &entry.code {
                CodeStatus::Accepted { tree_sha256, is_trusted } => {
                    ban_on(self.store.machine, &code).is_none()
                        && lock.as_ref().is_some_and(|it| {
                            (&it.tree_sha256, it.trusted) == (tree_sha256, *is_trusted)
                        })
                }
                _ => true,
            };
        let was_trusted = lock.is_some_and(|lock| lock.trusted);
        let (is_settled, trust) = match accept {
            Accept::Nothing => (
                [&entry.fingerprint].into_iter().chain(&entry.update).any(|it| *it == fingerprint),
                was_trusted,
            ),
            Accept::Ordinary => (
                entry.fingerprint == fingerprint && entry.code != CodeStatus::Withheld,
                was_trusted,
            ),
            Accept::Named { trust, .. } => (false, trust),
        };
        if is_intact && is_settled {
            entry.update.take_if(|_| entry.fingerprint == fingerprint);
            return Ok(());
        }

        let mut copy =
            self.stage(original, if trust { Keep::Everything } else { Keep::Jailable })?;
        let status = if !copy.pin.has_code() {
            if original.enabled == Enabled::InThisProject && entry.origin.is_empty() {
                return Ok(());
            }
            self.changes.push(format!(
                "Copy {name}, which has no code, so that an update cannot add any unasked."
            ));
            CodeStatus::None
        } else if let Some(accepted) = self.accept(original, &mut copy, &current, accept, trust) {
            accepted
        } else if is_intact && matches!(entry.code, CodeStatus::Accepted { .. }) {
            entry.update = Some(fingerprint);
            return Ok(());
        } else {
            copy = self.stage(original, Keep::NoCode)?;
            CodeStatus::Withheld
        };
        // Hooks may be running from the copy, so it stays if only the original's times have changed.
        let is_unchanged = is_intact
            && accept == Accept::Nothing
            && matches!(status, CodeStatus::Accepted { .. })
            && status == entry.code;
        let (origin, source) = (original.origin.clone(), original.plugin.root.to_path_buf());
        *entry = PinnedPlugin {
            origin,
            source,
            fingerprint,
            code: status,
            update: None,
            ..entry.clone()
        };
        self.staged.extend((!is_unchanged).then_some(copy));
        Ok(())
    }

    /// `None` if the copy's code is new, and is not what the user is being asked about.
    fn accept(
        &mut self,
        original: &Original,
        copy: &mut StagedCopy,
        current: &Path,
        accept: Accept,
        trust: bool,
    ) -> Option<CodeStatus> {
        let name = &original.plugin.name;
        let offer = self.store.offer(&copy.code_in(copy.dir.path()), &self.workspace);
        let mut offer =
            offer.inspect_err(|error| self.skipped.push(format!("{name}: {error}"))).ok()?;
        offer.lock.trusted = trust;
        let accepted =
            CodeStatus::Accepted { tree_sha256: offer.lock.tree_sha256.clone(), is_trusted: trust };
        if let Some(ban) = ban_on(self.store.machine, &offer.skill) {
            self.skipped.push(messages::banned(&offer.skill, &ban));
            return None;
        }
        let is_sensitive =
            (offer.needs_explicit_approval() || offer.is_over_broad()) && !offer.is_plain_update();
        match accept {
            Accept::Named { .. } => {}
            _ if matches!(offer.standing, ApprovalStatus::Approved(_)) => {
                let line = format!("Copy {name}, whose code you have accepted before.");
                self.changes.extend((!current.exists()).then_some(line));
                return Some(accepted);
            }
            Accept::Nothing => return None,
            Accept::Ordinary if trust || is_sensitive => {
                let (why, flag) = if trust {
                    ("runs with no jail", " --trust")
                } else {
                    ("needs sensitive or very wide access", "")
                };
                self.skipped.push(format!(
                    "{name}: its code {why}, so accept it by name: {} approve {}{flag}",
                    self.store.machine.command_name(),
                    offer.skill.name
                ));
                return None;
            }
            Accept::Ordinary => {}
        }
        self.changes.push(self.describe(original, copy, &offer, current));
        self.offered.push(original.plugin.clone());
        copy.lock = Some(offer.lock);
        Some(accepted)
    }
}
