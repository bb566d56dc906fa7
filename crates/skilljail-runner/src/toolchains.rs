//! Brings the user's toolchains into one jail: a private layer over each cache, and a copy of each
//! settings file. After a failed command, it says what did not come along.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use rustix::fs::{FlockOperation, flock};
use skilljail_core::classes::Class;
use skilljail_core::denial::{Denial, rule_for};
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::policy::Policy;
use skilljail_core::policy::system::PRIVATE_STORE;
use skilljail_core::skill::sha256;
use skilljail_core::text::listed;
use skilljail_jail::plan::Plan;
use skilljail_jail::{LAYER_SOURCE, Layer};
use skilljail_store::create_private_dir;

use crate::tool_state::words_of;

const MAX_JAILS_OF_AN_OWNER: usize = 256;

pub struct Toolchains {
    pub layers: Vec<Layer>,
    /// The copies of settings files, by path and content.
    pub files: Vec<(PathBuf, String)>,
    /// Those copies and the caches' own settings files, at the paths where tools look by default.
    pub settings: Vec<(PathBuf, String)>,
    pub variables: Env,
    /// The tokens and settings that the jail lacks.
    withheld: Mutex<Vec<Denial>>,
    /// For each file with settings that were left out, its tool's programs and what to tell of it.
    dropped: Mutex<Vec<(&'static [String], Denial)>>,
    /// The caches that exist, as they are shown.
    caches: Mutex<Vec<String>>,
    _lock: Option<File>,
}

fn short_hash(text: &str) -> String {
    sha256(text.as_bytes())[..16].into()
}

/// overlayfs does not let two mounts share an `upperdir`, so jails that run at once each take the
/// first of their owner's directories that is free.
fn lock_free_dir(host: &HostEnv, owner: &str) -> Result<(PathBuf, File)> {
    let all = host.state.join(PRIVATE_STORE).join("layers").join(short_hash(owner));
    for index in 0..MAX_JAILS_OF_AN_OWNER {
        let dir = all.join(index.to_string());
        create_private_dir(&dir)?;
        let lock = File::open(&dir).with_context(|| format!("cannot open {}", host.show(&dir)))?;
        if flock(&lock, FlockOperation::NonBlockingLockExclusive).is_ok() {
            return Ok((dir, lock));
        }
    }
    bail!("no directory in {} can be locked; end some of this project's jails", host.show(&all))
}

impl Toolchains {
    /// Jails with the same `owner` reuse each other's layers. With none, the jail gets no layers.
    pub fn prepare(
        host: &HostEnv,
        policy: &Policy,
        owner: Option<String>,
        placeholders: &Env,
    ) -> Result<Self> {
        let caches = &policy.setup.caches;
        let has_layers = owner.is_some();
        let owner = owner.filter(|_| !caches.is_empty());
        let (dir, lock) = owner.map(|owner| lock_free_dir(host, &owner)).transpose()?.unzip();
        let (mut layers, mut variables) = (Vec::new(), Env::new());
        for cache in caches {
            let Some(dir) = &dir else { break };
            let own = dir.join(short_hash(&cache.dir.to_string_lossy()));
            let (upper, work) = (own.join("upper"), own.join("work"));
            create_private_dir(&upper).and_then(|()| create_private_dir(&work))?;
            layers.push(Layer { at: cache.at.clone(), lower: cache.dir.clone(), upper, work });
        }

        let (mut files, mut withheld, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
        let mut settings: Vec<_> = caches.iter().filter_map(|it| it.file.clone()).collect();
        for file in &policy.setup.settings {
            let (copy, shown) = (file.copy(host, placeholders), host.show(&file.path));
            for registry in copy.registries.iter().filter(|it| it.token.is_some()) {
                let is_reachable = registry.address.parse().is_ok_and(|address| {
                    policy.net.rules().iter().any(|rule| rule.overlaps(&address))
                });
                if is_reachable && !placeholders.contains_key(&registry.secret_name) {
                    withheld.push(Denial::new(
                        format!("use your token for {}", registry.address),
                        format!("it is in {shown}; as a secret, it is used and never seen"),
                        Some(registry.secret_grant()),
                    ));
                }
            }
            if copy.has_withheld {
                // No file is below `/dev/null`, so the rule is never written as `$WORKSPACE/…`.
                let value = rule_for(host, Path::new("/dev/null"), &file.path);
                let denial = Denial::new(
                    format!("use all of {shown}"),
                    "a registry's credential there cannot be replaced by a placeholder",
                    Some(Grant { kind: GrantKind::Read, value }),
                );
                withheld.push(Denial { class: Some(Class::PackageManagers), ..denial });
            }
            if !copy.dropped.is_empty() {
                let action = format!("use {} from {shown}", listed(&copy.dropped, 6));
                let reason = "the jail's copy lacks that; if it matters, set it in the command or the project";
                dropped.push((file.commands(), Denial::new(action, reason, None)));
            }
            if !has_layers && copy.variables.is_empty() && !copy.text.trim().is_empty() {
                let reason = "only the native backend can put a copy where the tool looks; if they matter, set them in the command or the project";
                let denial = Denial::new(format!("use your settings in {shown}"), reason, None);
                dropped.push((file.commands(), denial));
            }
            variables.extend(copy.variables);
            settings.push((copy.usual_path, copy.text.clone()));
            files.push((copy.path, copy.text));
        }
        let existing = caches.iter().filter(|cache| cache.dir.is_dir());
        let caches = Mutex::new(existing.map(|cache| host.show(&cache.dir)).collect());
        Ok(Self {
            layers,
            files,
            settings,
            variables,
            withheld: withheld.into(),
            dropped: dropped.into(),
            caches,
            _lock: lock,
        })
    }

    /// Falls back on variables for each cache whose layer or settings file the jail had no room for.
    pub fn follow_plan(&mut self, policy: &Policy, plan: &Plan) {
        for cache in &policy.setup.caches {
            let has_file = cache.file.as_ref().is_none_or(|file| plan.provided.contains(file));
            if !has_file || plan.layers.iter().all(|layer| layer.at != cache.at) {
                self.variables.extend(cache.without_layer.clone());
            }
        }
    }

    /// The settings that a tool in `command` went without, the first time that it runs.
    pub fn take_dropped(&self, command: &str) -> Vec<Denial> {
        let words = words_of(command);
        let mut dropped = lock_ignoring_poison(&self.dropped);
        let of_tools =
            dropped.extract_if(.., |(programs, _)| programs.iter().any(|it| words.contains(&**it)));
        of_tools.map(|(_, denial)| denial).collect()
    }

    /// What may explain a failed command. It is returned only once, since most failures have other causes.
    pub fn take_denials(&self, monitor_pid: i32) -> Vec<Denial> {
        let mut denials = std::mem::take(&mut *lock_ignoring_poison(&self.withheld));
        let caches = std::mem::take(&mut *lock_ignoring_poison(&self.caches));
        let mounted = || {
            let mounts = std::fs::read_to_string(format!("/proc/{monitor_pid}/mountinfo"));
            mounts.map_or(usize::MAX, |mounts| mounts.matches(LAYER_SOURCE).count())
        };
        let reason = if caches.is_empty() {
            None
        } else if self.layers.is_empty() {
            Some("only the native backend can put a private layer over a cache")
        } else {
            (mounted() < caches.len()).then_some("overlayfs could not be mounted for each")
        };
        let action = format!("work from your caches in {}", caches.join(", "));
        denials.extend(reason.map(|reason| Denial::new(action, reason, None)));
        denials
    }
}
