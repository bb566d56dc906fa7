//! An organisation's ceiling: the most that any skill on this machine may be given.
//!
//! It is read from [`FILE`] and from nowhere else, at each decision, so no flag, variable or stored
//! approval lifts it. [`authorize`](crate::authorize::authorize) enforces it.

mod excess;
mod file;
mod keys;

use std::fmt;

pub use excess::Forbidden;
pub use file::CeilingError;

use crate::classes::Class;
use crate::host_env::HostEnv;
use crate::manifest::Frontmatter;
use crate::net::HostLimit;
use crate::path::name_matches;
use crate::skill::{Digest, Skill};
use keys::{Blocked, Keys};

pub const FILE: &str = "/etc/skilljail/policy.toml";

/// How a message names the ceiling.
pub const NAME: &str = "your organisation's policy (/etc/skilljail/policy.toml)";

/// The default sets no limit, as on a machine with no [`FILE`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ceiling {
    /// `None` if there is no file.
    keys: Option<Keys>,
}

/// Why the ceiling lets a skill do nothing at all. It displays as a clause about "it", the skill.
#[derive(Clone, Debug, PartialEq)]
pub enum Ban {
    /// `blocked` has its name or its hash.
    Blocked,
    /// Its plugin is from a marketplace that is not in `marketplaces`, or from none.
    Marketplace(Option<String>),
    /// The ceiling is unknown, so nothing is known to be below it.
    Unusable(CeilingError),
}

impl Ceiling {
    /// A caller that gets an error must refuse whatever it was about to allow.
    pub fn load() -> Result<Self, CeilingError> {
        let keys = file::read(FILE.as_ref())?.map(|text| Keys::parse(&text)).transpose()?;
        Ok(Self { keys })
    }

    /// [`Self::load`], for a caller that only narrows something. An unusable file allows nothing.
    pub fn in_force() -> Self {
        Self::load().unwrap_or_else(|_| Self { keys: Some(Keys::strictest()) })
    }

    /// Whether this machine has a ceiling, even one with no keys.
    pub fn is_set(&self) -> bool {
        self.keys.is_some()
    }

    /// Whether commands are jailed even with no skill in play.
    pub fn always_jail(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.always_jail == Some(true))
    }

    /// Whether the user may let a skill, a command or a hook run with no jail.
    pub fn allows_unjailed(&self) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.unjailed != Some(false))
    }

    /// Whether the user may turn the jails off for a while. That would lift `hosts` and `classes`
    /// for every skill at once, so beside those it takes an explicit `unjailed = true`.
    pub fn allows_off(&self) -> bool {
        !self.always_jail()
            && self.keys.iter().all(|it| it.unjailed.unwrap_or(!self.limits_rules()))
    }

    /// Whether it has a key that a plugin's code escapes unless that code is jailed.
    pub fn limits_plugins(&self) -> bool {
        let limits_sources = |keys: &Keys| keys.marketplaces.is_some() || keys.blocked.is_some();
        !self.allows_unjailed() || self.limits_rules() || self.keys.iter().any(limits_sources)
    }

    /// Whether it sets `hosts` or `classes`.
    pub fn limits_rules(&self) -> bool {
        self.keys.iter().any(|keys| keys.hosts.is_some() || keys.classes.is_some())
    }

    /// The hosts that a rule may reach; `None` for any.
    pub fn hosts(&self) -> Option<&[HostLimit]> {
        self.keys.as_ref()?.hosts.as_deref()
    }

    pub fn allows_class(&self, class: Class) -> bool {
        let listed = self.keys.as_ref().and_then(|keys| keys.classes.as_ref());
        listed.is_none_or(|classes| classes.contains(&class))
    }

    /// Whether a plugin may come from `marketplace`. `None` is a plugin loaded from a directory.
    fn allows_marketplace(&self, marketplace: Option<&str>) -> bool {
        let listed = self.keys.as_ref().and_then(|keys| keys.marketplaces.as_ref());
        listed.is_none_or(|names| names.iter().any(|name| Some(name.as_str()) == marketplace))
    }

    /// Whether `blocked` has this skill or plugin. `PLUGIN:SKILL` is also blocked by either half.
    /// `tree_sha256` is its [`Digest::tree`](crate::skill::Digest::tree).
    pub fn blocks(&self, name: &str, tree_sha256: &str) -> bool {
        let name = name.to_lowercase();
        let halves = name.split_once(':').into_iter().flat_map(<[&str; 2]>::from);
        let names: Vec<&str> = halves.chain([name.as_str()]).collect();
        self.blocked().any(|entry| match entry {
            Blocked::Name(pattern) => names.iter().any(|name| name_matches(pattern, name)),
            Blocked::Sha256(hash) => hash == tree_sha256,
        })
    }

    fn blocked(&self) -> impl Iterator<Item = &Blocked> {
        self.keys.iter().flat_map(|keys| keys.blocked.iter().flatten())
    }

    /// Loads the ceiling, and checks that it lets `skill` run at all. `approved` is the hash that
    /// its files once had, if that is known. They are hashed again only if `blocked` has a hash.
    pub fn admitting(host: &HostEnv, skill: &Skill, approved: Option<&str>) -> Result<Self, Ban> {
        let (ceiling, marketplace) = (Self::load().map_err(Ban::Unusable)?, skill.marketplace());
        // The project's jail is no third party's, and only confines what would have no jail.
        if skill.is_project_jail() || skill.id == Skill::users_hooks(host).id {
            return Ok(ceiling);
        }
        let has_hash = ceiling.blocked().any(|entry| matches!(entry, Blocked::Sha256(_)));
        let present = has_hash.then(|| Digest::of(skill).ok()).flatten().map(|files| files.tree());
        let mut hashes = [approved, present.as_deref()].into_iter().map(Option::unwrap_or_default);
        let is_blocked = hashes.any(|hash| ceiling.blocks(&skill.name, hash))
            || (ceiling.blocked().next().is_some()
                && other_names(skill).any(|name| ceiling.blocks(&name, "")));
        if is_blocked {
            Err(Ban::Blocked)
        } else if skill.plugin.is_some()
            && !ceiling.allows_marketplace(marketplace)
            && !skill.is_skilljails_own(host)
        {
            Err(Ban::Marketplace(marketplace.map(crate::text::printable)))
        } else {
            Ok(ceiling)
        }
    }

    /// The lines of [`Self::describe`] that a jail is built from: `hosts` and `classes`.
    pub fn describe_limits(&self) -> Vec<String> {
        let limits = |keys: &Keys| Keys {
            hosts: keys.hosts.clone(),
            classes: keys.classes.clone(),
            ..Keys::default()
        };
        Self { keys: self.keys.as_ref().map(limits) }.describe()
    }

    /// Each key that is set, as a line of the file.
    pub fn describe(&self) -> Vec<String> {
        self.keys.iter().flat_map(Keys::lines).collect()
    }
}

/// The name in a skill's frontmatter, and the one under which its marketplace lists its plugin.
fn other_names(skill: &Skill) -> impl Iterator<Item = String> {
    let alias = Frontmatter::of(&skill.instructions().unwrap_or_default()).first_text("name");
    let listed = skill.marketplace().and_then(|_| skill.id.split('/').nth(1));
    alias.into_iter().chain(listed.map(String::from))
}

impl fmt::Display for Ban {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Blocked => write!(f, "it is blocked by {NAME}"),
            Self::Marketplace(Some(name)) => {
                write!(f, "its marketplace, {name}, is not allowed by {NAME}")
            }
            Self::Marketplace(None) => {
                write!(f, "its plugin is from no marketplace, which is not allowed by {NAME}")
            }
            Self::Unusable(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Ban {}
