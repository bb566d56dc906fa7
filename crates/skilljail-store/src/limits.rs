//! The resource limits that apply to a skill, and the denial for reaching one.

use serde::{Deserialize, Serialize};
use skilljail_core::denial::Denial;
use skilljail_core::manifest::{Limit, Limits, UNLIMITED};

use crate::config::Config;
use crate::{Result, Store};

const GIB: u64 = 1 << 30;

/// The lower of a manifest's limits and the user's. Only the user can raise a limit above its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EffectiveLimits {
    manifest: Limits,
    user: Limits,
    /// The path of `config.toml`, as it is shown to the user.
    config: String,
}

impl Store<'_> {
    pub fn effective_limits(&self, manifest: Limits) -> Result<EffectiveLimits> {
        Ok(self.limits_under(&self.config()?, manifest))
    }

    /// [`Self::effective_limits`], for a caller that has already read the user's settings.
    pub fn limits_under(&self, config: &Config, manifest: Limits) -> EffectiveLimits {
        let config_file = self.machine.show(&self.config_file());
        EffectiveLimits { manifest, user: config.limits, config: config_file }
    }
}

/// The defaults stop a runaway process, and are too high for an ordinary build to reach.
fn default_limit(limit: Limit) -> u64 {
    match limit {
        Limit::Duration => 4 * 60 * 60 * 1000,
        Limit::Memory => (installed_memory() / 4 * 3 / GIB).max(2) * GIB,
        Limit::Processes => 8192,
        Limit::FileSize => 32 * GIB,
        Limit::Written => 128 * GIB,
        Limit::Cpu | Limit::Reads | Limit::Writes => UNLIMITED,
    }
}

#[cfg(target_os = "linux")]
fn installed_memory() -> u64 {
    let info = rustix::system::sysinfo();
    u64::from(info.mem_unit) * info.totalram as u64
}

#[cfg(not(target_os = "linux"))]
fn installed_memory() -> u64 {
    32 * GIB
}

impl EffectiveLimits {
    fn maximum(&self, limit: Limit) -> u64 {
        self.user.get(limit).unwrap_or_else(|| default_limit(limit))
    }

    /// [`UNLIMITED`] where there is no limit.
    pub fn of(&self, limit: Limit) -> u64 {
        self.maximum(limit).min(self.manifest.get(limit).unwrap_or(UNLIMITED))
    }

    /// Whether the manifest or the user has set this limit to a finite amount.
    pub fn is_set(&self, limit: Limit) -> bool {
        self.manifest.get(limit).or(self.user.get(limit)).is_some() && self.of(limit) != UNLIMITED
    }

    /// A line for each limit that the manifest sets above the user's maximum.
    pub fn lowered(&self) -> Vec<String> {
        let line = |limit: Limit| {
            let asked = self.manifest.get(limit).filter(|asked| *asked > self.maximum(limit))?;
            Some(format!(
                "`limits.{0}: {1}` is lowered to your maximum, {2}; to raise that, set `{0}` under [limits] in {3}",
                limit.key(),
                limit.show(asked),
                limit.show(self.maximum(limit)),
                self.config
            ))
        };
        Limit::all().into_iter().filter_map(line).collect()
    }

    /// Names the limit, and every place that would have to change to raise it.
    pub fn denial(&self, limit: Limit) -> Denial {
        let (key, amount) = (limit.key(), self.of(limit));
        let shown = limit.show(amount);
        let action = match limit {
            Limit::Duration => format!("run for longer than {shown}"),
            Limit::Memory => format!("use more than {shown} of memory"),
            Limit::Cpu => format!("use more than {shown} cores"),
            Limit::Processes => format!("have more than {shown} processes and threads"),
            Limit::FileSize => format!("make a file larger than {shown}"),
            Limit::Written => format!("write more than {shown} in all"),
            Limit::Reads => format!("read with file tools more than {shown} times"),
            Limit::Writes => format!("write with file tools more than {shown} times"),
        };
        let in_manifest = (self.manifest.get(limit) == Some(amount))
            .then(|| format!("change `limits.{key}` in the skill's manifest and approve it again"));
        let in_config = (self.maximum(limit) == amount)
            .then(|| format!("set `{key}` under [limits] in {}", self.config));
        let hint = Vec::from_iter(in_manifest.into_iter().chain(in_config)).join(", and ");
        Denial::new(action, format!("the `{key}` limit; to raise it, the user can {hint}"), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(manifest: &str, user: &str) -> EffectiveLimits {
        let [manifest, user] = [manifest, user].map(|text| toml::from_str(text).unwrap());
        EffectiveLimits { manifest, user, config: "config.toml".into() }
    }

    #[test]
    fn the_lower_amount_holds_and_the_message_sends_the_user_to_its_source() {
        for (manifest, user, amount, named) in [
            ("", "", 8192, [false, true]),
            ("processes = 9", "", 9, [true, false]),
            ("processes = 'none'", "", 8192, [false, true]),
            ("processes = 9", "processes = 5", 5, [false, true]),
            ("processes = 9", "processes = 9", 9, [true, true]),
            ("", "processes = 9000", 9000, [false, true]),
            ("processes = 9000", "processes = 'none'", 9000, [true, false]),
        ] {
            let limits = limits(manifest, user);
            let reason = limits.denial(Limit::Processes).reason;
            assert_eq!(limits.of(Limit::Processes), amount, "{manifest}, {user}");
            assert_eq!(["manifest", "config.toml"].map(|place| reason.contains(place)), named);
        }
    }
}
