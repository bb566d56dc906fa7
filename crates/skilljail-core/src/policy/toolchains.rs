//! Adds the user's [toolchains](crate::toolchain) to a policy.
//!
//! A policy only ever lets a cache be read, so no file tool can write to one. A backend that has
//! mounted a private layer over it says so with [`FsPolicy::add_layer`], in the jail's own copy.

use super::builder::PolicyBuilder;
use super::fs::FsPolicy;
use super::origin::RuleOrigin;
use super::rule::FsRule;
use crate::access::Access;
use crate::host_env::Env;
use crate::manifest::{Grant, GrantKind};
use crate::path::{CanonicalPath, PathPattern, symlink_escapes};
use crate::presets::{self, Preset};

use crate::system::JAIL_MOUNTS;
use crate::toolchain::{Cache, CacheSpec, SettingsFile};

/// What the presets of a policy bring along from the user's set-up.
#[derive(Clone, Debug, Default)]
pub struct UserSetup {
    /// The names of all the policy's presets.
    pub presets: Vec<String>,
    pub caches: Vec<Cache>,
    pub settings: Vec<SettingsFile>,
    pub(super) variables: Env,
}

impl PolicyBuilder<'_> {
    /// Call it once every other rule has been admitted.
    pub fn add_toolchain(
        &mut self,
        name: &str,
        preset: &'static Preset,
        untrusted: &[CanonicalPath],
    ) {
        self.setup.presets.push(name.into());
        for spec in &preset.toolchain.caches {
            self.add_cache(name, spec, untrusted);
        }
        for spec in &preset.toolchain.settings {
            let Some(file) = SettingsFile::of(spec, self.scope.machine) else { continue };
            let Ok(path) = CanonicalPath::resolve(&file.path) else { continue };
            // A file that a skill can have written is not the user's own. One that the skill may
            // read needs no copy.
            let is_denied = self.files.deny.iter().any(|rule| rule.path.covers(&path));
            if !is_denied
                && !path.is_within_any(untrusted)
                && self.files.decide(Access::Read, &path).is_err()
            {
                self.risk.add_reach(Grant { kind: GrantKind::Use, value: name.into() });
                self.setup.settings.push(file);
            }
        }
    }

    fn add_cache(&mut self, name: &str, spec: &CacheSpec, untrusted: &[CanonicalPath]) {
        let host = self.scope.machine;
        let found = spec.find(host).and_then(|it| CanonicalPath::resolve_with_symlinks(&it).ok());
        let Some((dir, symlinks)) = found else { return };
        let at = spec.at.as_ref().map(|at| CanonicalPath::lexical(presets::expand(at, host)));
        if (at.is_some() && !dir.is_dir()) || self.setup.caches.iter().any(|it| it.dir == dir) {
            return;
        }
        if symlink_escapes(&symlinks, &dir, untrusted) || !self.may_be_cache(&dir, untrusted) {
            let shown = host.show(&dir);
            return self.risk.note(format!("{name} leaves out {shown}, which other rules govern"));
        }
        let value = |it: &str| presets::expand(it, host).replace("$CACHE", &dir.to_string_lossy());
        let expand = |variables: &Env| -> Env {
            variables.iter().map(|(name, it)| (name.clone(), value(it))).collect()
        };
        self.setup.variables.extend(expand(&spec.set));
        let without_layer = expand(&spec.without_layer);
        let file = spec.file.as_ref().map(|(path, text)| (host.expand(path), value(text)));
        let pattern = PathPattern::literal(dir.clone());
        self.files.rules.push(FsRule::new(pattern, Access::Read, RuleOrigin::Preset(name)));
        self.symlinks.extend(symlinks);
        self.risk.add_reach(Grant { kind: GrantKind::Use, value: name.into() });
        self.setup.caches.push(Cache {
            at: at.unwrap_or_else(|| dir.clone()),
            dir,
            without_layer,
            file,
        });
    }

    /// Nothing is protected inside a layer, so `dir` must hold nothing that the policy keeps closed.
    fn may_be_cache(&self, dir: &CanonicalPath, untrusted: &[CanonicalPath]) -> bool {
        let files = &self.files;
        let closed_classes = files.class_paths.all().iter();
        let closed_classes = closed_classes.filter(|(_, class)| class.spec().read_is_sensitive);
        let mut closed = (closed_classes.map(|(path, _)| path))
            .chain(files.never_granted(Access::Read))
            .chain(files.deny.iter().map(|rule| rule.path.base()))
            .chain(untrusted);
        !files.home.is_within(dir)
            && !JAIL_MOUNTS.iter().any(|mount| dir.starts_with(mount))
            && files.classes(Access::Read, dir).is_empty()
            && !closed.any(|path| path.overlaps(dir))
    }
}

impl FsPolicy {
    /// Makes `at` private storage. Call it only for a jail that has a mount or a file of its own there.
    pub fn add_layer(&mut self, at: &CanonicalPath) {
        if !self.is_private(at) {
            let rule =
                FsRule::new(PathPattern::literal(at.clone()), Access::Write, RuleOrigin::Jail);
            self.rules.push(FsRule { private: true, ..rule });
            self.layers.push(at.clone());
        }
    }
}
