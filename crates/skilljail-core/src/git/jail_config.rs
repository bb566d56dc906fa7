//! Builds a jail's global git config: the user's system and global settings, less credentials.
//!
//! Each `includeIf` stays one, with a copy of its file, so that the jail's git tests the condition.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::config::Setting;
use super::missing_program::MissingProgram;
use super::redact::without_credentials;
use super::user_config::{self, Include, MAX_INCLUDE_DEPTH, MAX_SETTINGS, literal_pattern};
use crate::classes::{Class, TEMPLATES};
use crate::host_env::HostEnv;
use crate::input::read_optional;
use crate::keys::{KeyService, signing_client};
use crate::net::NetPolicy;
use crate::path::{CanonicalPath, name_matches_any};
use crate::policy::{Access, FsPolicy, Policy, Refusal};
use crate::system::{GIT_CONFIG, GIT_IGNORE};

/// Settings for what lies outside a jail: a proxy, ssh keys, a daemon, a log, other repositories.
#[rustfmt::skip]
const HOST_ONLY: [&str; 8] = [
    "*.proxy", "*.gitproxy", "core.sshcommand", "core.fsmonitor", "trace2.*", "maintenance.repo", "include.*",
    "includeif.*",
];

/// Settings that name a file for git to read. The jail gets a copy of it.
#[rustfmt::skip]
const DATA_FILES: [&str; 8] = [
    "core.attributesfile", "commit.template", "mailmap.file", "blame.ignorerevsfile", "diff.orderfile",
    "fsck.skiplist", "http.sslcainfo", "http.*.sslcainfo",
];

/// Settings that name a list of public keys, by which git checks ssh signatures.
const KEY_LISTS: [&str; 2] = ["allowedsignersfile", "revocationfile"];

/// Settings with a command that changes or checks what git stores or shows.
#[rustfmt::skip]
pub(crate) const DRIVERS: [&str; 8] = [
    "filter.*.clean", "filter.*.smudge", "filter.*.process", "diff.*.textconv", "diff.*.command", "diff.external",
    "merge.*.driver", "hook.*.command",
];

/// Takes the place of an invalid config file. git fails on this line, as it does on that file outside.
const INVALID: &str = "! One of your git config files is not valid.\n";

/// The files that make up the config, each as its path in the jail and its text.
pub fn files(host: &HostEnv, policy: &Policy) -> Vec<(PathBuf, String)> {
    let logins = policy.keys.contains(&KeyService::SshAgent).then_some(&policy.net);
    let (may_sign, policy) = (policy.keys.contains(&KeyService::GitSign), &policy.files);
    let mut builder = Builder { host, policy, may_sign, logins, files: Vec::new(), settings: 0 };
    let mut text = String::new();
    builder.add_default_files(&mut text);
    for file in user_config::files(host) {
        builder.add_file(&mut text, &file, 0);
    }
    builder.add_repositorys_includes(&mut text);
    user_config::from_environment(host).for_each(|it| builder.add_setting(&mut text, &it));

    let settings = user_config::settings(host, policy.git_directory());
    let settings: Vec<_> = settings.into_iter().map(|(_, setting)| setting).collect();
    require_filters(&mut text, &settings);
    if may_sign {
        set_signer(&mut text, &signing_client(host));
    } else if !builder.has_signing_keys(&settings) {
        // With no key named, git would stop before it ran the program.
        set(&mut text, "user", None, "signingkey", "withheld");
        set_signer(&mut text, &MissingProgram::Signer.path());
    }
    // A detached process would outlive the command.
    for section in ["gc", "maintenance"] {
        set(&mut text, section, None, "autodetach", "false");
    }
    builder.files.push((GIT_CONFIG.into(), text));
    builder.files
}

struct Builder<'a> {
    host: &'a HostEnv,
    policy: &'a FsPolicy,
    /// The jail has the `git-sign` preset.
    may_sign: bool,
    /// The hosts that it can log in to, if it has `ssh-agent`.
    logins: Option<&'a NetPolicy>,
    files: Vec<(PathBuf, String)>,
    /// How many have been read.
    settings: usize,
}

impl Builder<'_> {
    /// Adds a file to the jail, and returns its path there.
    fn provide(&mut self, text: String) -> String {
        let path = format!("{GIT_CONFIG}.{}", self.files.len());
        self.files.push((path.clone().into(), text));
        path
    }

    /// The files that git reads when no setting names another.
    fn add_default_files(&mut self, text: &mut String) {
        let dir = user_config::config_home(self.host).join("git");
        self.files.push((GIT_IGNORE.into(), ignored_secrets()));
        let ignore = self.copy(&dir.join("ignore"), &ignored_secrets());
        set(text, "core", None, "excludesfile", ignore.as_deref().unwrap_or(GIT_IGNORE));
        if let Some(attributes) = self.copy(&dir.join("attributes"), "") {
            set(text, "core", None, "attributesfile", &attributes);
        }
    }

    fn add_file(&mut self, text: &mut String, file: &Path, depth: usize) {
        let settings = user_config::read(file);
        let is_bounded = depth <= MAX_INCLUDE_DEPTH && self.settings < MAX_SETTINGS;
        let Some(settings) = settings.filter(|_| is_bounded) else {
            return text.push_str(INVALID);
        };
        self.settings += settings.len();
        for setting in settings {
            match self.include_of(file, &setting) {
                Some(include) => self.add_include(text, include, depth + 1),
                None => self.add_setting(text, &setting),
            }
        }
    }

    fn include_of(&self, file: &Path, setting: &Setting) -> Option<Include> {
        Include::of(self.host, self.policy.git_directory(), &file.with_file_name(""), setting)
    }

    fn add_include(&mut self, text: &mut String, include: Include, depth: usize) {
        let Some(condition) = include.condition else {
            return self.add_file(text, &include.file, depth);
        };
        let mut included = String::new();
        self.add_file(&mut included, &include.file, depth);
        set(text, "includeif", Some(&condition), "path", &self.provide(included));
    }

    /// The jail's git reads the repository's config itself, but would pass over in silence a file
    /// that this includes from out of view.
    fn add_repositorys_includes(&mut self, text: &mut String) {
        let (git_directory, mut included) = (self.policy.git_directory(), String::new());
        for file in user_config::repository_files(git_directory) {
            for setting in user_config::read(&file).into_iter().flatten() {
                if let Some(include) = self.include_of(&file, &setting)
                    && self.copyable(&include.file).is_some()
                {
                    self.add_include(&mut included, include, 1);
                }
            }
        }
        if !included.is_empty() {
            let (path, pattern) = (self.provide(included), literal_pattern(git_directory));
            for worktrees in ["", "/worktrees/*"] {
                set(
                    text,
                    "includeif",
                    Some(&format!("gitdir:{pattern}{worktrees}")),
                    "path",
                    &path,
                );
            }
        }
    }

    fn add_setting(&mut self, text: &mut String, setting: &Setting) {
        let shape = setting.shape();
        if name_matches_any(&HOST_ONLY, &shape) || needs_missing_login(setting, self.logins) {
            return;
        }
        let with_value = |value: String| Setting { value, ..setting.clone() };
        let withheld = MissingProgram::Withheld.path().display().to_string();
        let Some(mut kept) = without_credentials(setting).or_else(|| match &*shape {
            // It names a key, and holds none.
            "user.signingkey" => Some(setting.clone()),
            _ if setting.section == "alias" => Some(with_value(format!("!{withheld}"))),
            shape => DRIVERS.contains(&shape).then(|| with_value(withheld)),
        }) else {
            return;
        };
        let path = self.host.expand(&kept.value);
        if shape == "core.excludesfile" && path.is_absolute() {
            kept.value = self.copy(&path, &ignored_secrets()).unwrap_or(GIT_IGNORE.into());
        } else if DATA_FILES.contains(&&*shape) && path.is_absolute() {
            kept.value = self.copy(&path, "").unwrap_or(kept.value);
        } else if self.may_sign && kept.section == "gpg" && KEY_LISTS.contains(&&*kept.key) {
            kept.value = self.copy_public_keys(&path).unwrap_or(kept.value);
        }
        set(text, &kept.section, kept.subsection.as_deref(), &kept.key, &kept.value);
    }

    /// Where the jail finds the content of `file`. A copy has `appended` at its end.
    fn copy(&mut self, file: &Path, appended: &str) -> Option<String> {
        if !file.exists() {
            return None;
        }
        match self.copyable(file) {
            Some(real) => Some(self.provide(read_optional(&real)? + appended)),
            // The jail's git opens it under the jail's rules.
            None => Some(CanonicalPath::resolve(file).ok()?.to_string_lossy().into()),
        }
    }

    /// Such a list is often kept in `~/.ssh`, so it is copied from anywhere if each line has a public key.
    fn copy_public_keys(&mut self, file: &Path) -> Option<String> {
        let text = read_optional(&*self.resolve_unwritable(file).filter(|_| file.is_absolute())?)?;
        let is_entry = |line: &&str| !line.is_empty() && !line.starts_with('#');
        let lines: Vec<_> = text.lines().map(str::trim).filter(is_entry).collect();
        let has_key =
            |line: &&str| line.split_whitespace().skip(1).any(|it| it.starts_with("AAAA"));
        lines.iter().all(has_key).then(|| self.provide(lines.join("\n") + "\n"))
    }

    /// Where `file` leads, unless that is closed to every jail, or this one could redirect it.
    fn copyable(&self, file: &Path) -> Option<CanonicalPath> {
        self.resolve_unwritable(file).filter(|real| {
            matches!(self.policy.decide(Access::Read, real), Ok(_) | Err(Refusal::NotGranted))
        })
    }

    /// Where `file` leads, unless this jail could change or redirect it.
    fn resolve_unwritable(&self, file: &Path) -> Option<CanonicalPath> {
        let (real, symlinks) = CanonicalPath::resolve_with_symlinks(file).ok()?;
        let is_writable = |path: &CanonicalPath| {
            let mut rules = self.policy.rules().iter();
            self.policy.in_workspace(path)
                || rules.any(|it| it.access == Access::Write && !it.private && it.path.covers(path))
        };
        let is_fixed = !is_writable(&real)
            && symlinks.iter().all(|link| !is_writable(&CanonicalPath::lexical(&link.at)));
        is_fixed.then_some(real)
    }

    /// Whether the user has granted the skill the keys themselves.
    fn has_signing_keys(&self, settings: &[Setting]) -> bool {
        let last = |shape| settings.iter().rfind(|it| it.shape() == shape).map(|it| &*it.value);
        let keys = match last("gpg.format") {
            Some("ssh") => last("user.signingkey").unwrap_or_default().trim_end_matches(".pub"),
            _ => "~/.gnupg",
        };
        let keys = CanonicalPath::resolve(&self.host.expand(keys));
        keys.is_ok_and(|keys| self.policy.decide(Access::Read, &keys).is_ok())
    }
}

fn set_signer(text: &mut String, program: &Path) {
    for format in ["openpgp", "x509", "ssh"] {
        set(text, "gpg", Some(format), "program", &program.to_string_lossy());
    }
}

/// `git add -A` fails on a file that it cannot read, so the secrets that a jail is denied are ignored.
pub(super) fn ignored_secrets() -> String {
    let names = [Class::Secrets, Class::Ssh].into_iter().flat_map(|class| class.spec().names);
    let lines = names.map(|name| format!("\n{name}")).chain(TEMPLATES.map(|it| format!("\n!{it}")));
    lines.collect::<String>() + "\n"
}

/// git stores a file unfiltered if its filter fails, unless the filter is marked as required.
fn require_filters(text: &mut String, settings: &[Setting]) {
    let mut filters = BTreeMap::<_, BTreeMap<_, _>>::new();
    for setting in settings.iter().filter(|it| it.section == "filter") {
        filters.entry(setting.subsection.as_deref()).or_default().insert(&*setting.key, setting);
    }
    for (name, keys) in filters {
        let has = |key: &str| keys.get(key).is_some_and(|it| !it.value.is_empty());
        if name.is_some() && (has("clean") || has("process")) {
            set(text, "filter", name, "required", "true");
            // A required filter must work both ways.
            if !has("process") && !has("smudge") {
                set(text, "filter", name, "smudge", "cat");
            }
        }
    }
}

/// Whether `setting` has git reach a host by ssh in place of HTTPS, and the jail cannot log in there.
/// A public repository is the same either way.
fn needs_missing_login(setting: &Setting, logins: Option<&NetPolicy>) -> bool {
    let host = setting.value.strip_prefix("https://").and_then(|rest| rest.split('/').next());
    setting.shape() == "url.*.insteadof"
        && setting.subsection.as_deref().zip(host).is_some_and(|(base, host)| {
            let has_login =
                |net: &NetPolicy| host.parse().is_ok_and(|it| net.check_host(&it, 22).is_ok());
            !base.starts_with("http")
                && base.contains(&format!("@{host}"))
                && !logins.is_some_and(has_login)
        })
}

/// Appends one setting to a config's text.
pub(super) fn set(
    text: &mut String,
    section: &str,
    subsection: Option<&str>,
    key: &str,
    value: &str,
) {
    let quoted = |text: &str| {
        let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        format!(" \"{text}\"")
    };
    let subsection = subsection.map(quoted).unwrap_or_default();
    let _ = writeln!(text, "[{section}{subsection}]\n{key} ={}", quoted(value));
}
