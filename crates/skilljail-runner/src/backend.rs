//! Chooses the backend: the strongest one that passes the self-test on this machine. The result is
//! cached, since the test starts a whole jail.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use skilljail_core::backend::Backend;
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::name_matches;
use skilljail_core::skill::Skill;
pub use skilljail_jail::EarlyMonitor;
use skilljail_jail::{BackendConfig, JailError};
use skilljail_store::Store;
use skilljail_store::config::Config;

use crate::host_checks;
use crate::self_test::{self, EverydayFailure};

const CACHE_NAME: &str = "backends";

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    /// The [`host_fingerprint`] under which the entries were found.
    host: String,
    /// The backend that passed, by [`cache_key`].
    passed: BTreeMap<String, BackendConfig>,
}

/// The command line's flags, which override the user's config.
#[derive(Clone, Copy, Default)]
pub struct BackendOptions {
    pub backend: Option<Backend>,
    pub strict: bool,
}

pub struct Probe {
    /// The stronger backends that failed, each by name with its error. The one that passed is here
    /// too if ordinary work fails in it.
    pub failures: Vec<(String, anyhow::Error)>,
    pub passed: Option<BackendConfig>,
}

/// The backends that `skill` may get, the preferred one first.
pub fn preferences(config: &Config, skill: Option<&Skill>, flag: Option<Backend>) -> Vec<Backend> {
    let matches = |pattern: &String| skill.is_some_and(|skill| name_matches(pattern, &skill.name));
    let needs_container = config.jail.outer_wall.iter().any(matches);
    match (flag, config.jail.backend) {
        (Some(backend), _) => vec![backend],
        (None, Some(backend)) if backend.is_container() || !needs_container => vec![backend],
        _ if needs_container => BackendConfig::CONTAINERS.into(),
        _ => BackendConfig::DEFAULT.into(),
    }
}

pub(crate) struct Choice {
    pub backend: BackendConfig,
    /// Given the first time that a weak backend is chosen, or one in which ordinary work fails.
    pub warning: Option<String>,
    pub was_cached: bool,
}

/// Context for the failure of a cached backend, before any command ran. A new process will probe again.
#[derive(Debug)]
pub struct StaleBackend;

impl std::fmt::Display for StaleBackend {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the kind of jail that last worked on this machine did not start")
    }
}

pub(crate) fn choose(
    store: Store,
    config: &Config,
    skill: &Skill,
    options: BackendOptions,
) -> Result<Choice> {
    let wanted = preferences(config, Some(skill), options.backend);
    let cached = load_cache(store).passed.remove(&cache_key(config, &wanted));
    let was_cached = cached.is_some();
    let (chosen, report) = match cached {
        Some(backend) => (backend, None),
        None => probe(store, config, &wanted).into_backend()?,
    };

    let losses: Vec<_> = chosen.enforcement().lacks.iter().map(|lack| lack.loss()).collect();
    if (options.strict || config.strict) && !losses.is_empty() {
        bail!(
            "strict mode refuses the jail that this machine has ({chosen}), in which {}. `skilljail doctor` says how to get a stronger one.",
            losses.join("; ")
        );
    }
    let is_as_asked =
        wanted.len() == 1 && chosen.broker == BackendConfig::full_featured(chosen.backend).broker;
    let warning = (!was_cached && !is_as_asked && !losses.is_empty()).then(|| {
        format!("skilljail: the jail on this machine is {chosen}. `skilljail doctor` says what that does not enforce.")
    });
    let warning = report.map(|report| format!("skilljail: {report}")).or(warning);
    Ok(Choice { backend: chosen, warning, was_cached })
}

/// Runs the self-test on each variant of `wanted` in turn, and caches the first that passes. It
/// forks, so it must be called on the main thread, before this process has started another.
pub fn probe(store: Store, config: &Config, wanted: &[Backend]) -> Probe {
    skilljail_jail::remove_abandoned(store.machine);
    let max_landlock_abi = config.jail.landlock_abi.map_or(u32::MAX, Into::into);
    let candidates = BackendConfig::candidates(wanted, max_landlock_abi);
    let mut probe = Probe { failures: Vec::new(), passed: None };
    if candidates.is_empty() {
        let missing =
            |backend| anyhow!("install {}", BackendConfig::launchers_of(backend).join(" or "));
        probe.failures.extend(wanted.iter().map(|it| (it.to_string(), missing(*it))));
    }
    for candidate in candidates {
        let Err(error) = self_test::check_containment(store.machine, &candidate) else {
            log::debug!("{candidate} passed the self-test");
            if let Err(failure) = self_test::check_everyday_work(store.machine, &candidate) {
                probe.failures.push((candidate.to_string(), failure.into()));
            }
            probe.passed = Some(candidate);
            break;
        };
        log::debug!("{candidate} failed the self-test: {error:#}");
        // One cause, such as a lack of user namespaces, fails several variants, and is shown once.
        if probe.failures.iter().all(|(_, seen)| seen.to_string() != error.to_string()) {
            probe.failures.push((candidate.to_string(), error));
        }
    }
    let (mut cache, key) = (load_cache(store), cache_key(config, wanted));
    match &probe.passed {
        Some(backend) => cache.passed.insert(key, backend.clone()),
        None => cache.passed.remove(&key),
    };
    store.cache(CACHE_NAME, Some(&cache));
    probe
}

impl Probe {
    fn into_backend(mut self) -> Result<(BackendConfig, Option<EverydayFailure>)> {
        if let Some(backend) = self.passed {
            return Ok((backend, self.failures.pop().and_then(|(_, last)| last.downcast().ok())));
        }
        let reasons = self.failures.iter().map(|(name, error)| format!("{name}: {error:#}"));
        let reasons = Vec::from_iter(reasons).join(". ");
        let system = self_test::system_line();
        bail!("no jail can be built here, so nothing runs. {reasons}. This is {system}.")
    }
}

/// Forks an [`EarlyMonitor`], if the cache says that `skill` gets the native backend. It must be
/// called on the main thread, before this process has started another.
pub fn fork_early_monitor(
    store: Store,
    config: &Config,
    skill: &Skill,
    flag: Option<Backend>,
) -> Option<EarlyMonitor> {
    let key = cache_key(config, &preferences(config, Some(skill), flag));
    load_cache(store)
        .passed
        .get(&key)
        .filter(|it| it.is_native())
        .and_then(|_| EarlyMonitor::fork())
}

/// The error for a jail that did not start. The cache is cleared, so the next launch probes again.
pub(crate) fn not_started(store: Store, was_cached: bool, error: JailError) -> anyhow::Error {
    clear_cache(store);
    // A cache that cannot be cleared would make the caller try again for ever.
    let is_stale = was_cached && store.cached::<Cache>(CACHE_NAME).is_none();
    if is_stale { anyhow!(error).context(StaleBackend) } else { error.into() }
}

/// Makes the next launch probe again.
pub(crate) fn clear_cache(store: Store) {
    store.cache(CACHE_NAME, None::<&Cache>);
}

fn cache_key(config: &Config, wanted: &[Backend]) -> String {
    format!("{wanted:?} {:?}", config.jail.landlock_abi)
}

fn load_cache(store: Store) -> Cache {
    let host = host_fingerprint(store.machine);
    let cache = store.cached::<Cache>(CACHE_NAME).filter(|cache| cache.host == host);
    cache.unwrap_or(Cache { host, ..Cache::default() })
}

/// Changes with each build of SkillJail, each boot and each sysctl that matters, and inside a
/// container that shares the home.
fn host_fingerprint(host: &HostEnv) -> String {
    let built = host.install.join("skilljail").metadata().and_then(|file| file.modified());
    let kernel = rustix::system::uname();
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id");
    let container = fs::read_link("/proc/self/ns/user").ok();
    #[cfg(target_os = "linux")]
    let container = (container, rustix::thread::secure_computing_mode());
    format!(
        "{:?}",
        (built.ok(), kernel.version(), boot_id.ok(), container, host_checks::backend_sysctls())
    )
}
