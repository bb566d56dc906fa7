//! What `git-sign` may sign, and with which program and key.

use std::path::Path;

use gix_object::{CommitRef, TagRef};

use super::config::Setting;
use super::user_config::{self, Include, MAX_INCLUDE_DEPTH, MAX_SETTINGS};
use crate::host_env::HostEnv;

pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// Names the commit or tag that `payload` is, for the audit log. `None` if it is anything else.
pub fn describe_object(payload: &[u8]) -> Option<String> {
    [gix_hash::Kind::Sha1, gix_hash::Kind::Sha256].into_iter().find_map(|hash| {
        if let Ok(commit) = CommitRef::from_bytes(payload, hash) {
            let subject = commit.message.split(|byte| *byte == b'\n').next().unwrap_or_default();
            let subject: String = String::from_utf8_lossy(subject).chars().take(80).collect();
            return Some(format!("a commit of tree {}: {subject}", commit.tree));
        }
        let tag = TagRef::from_bytes(payload, hash).ok().filter(|tag| tag.tagger.is_some())?;
        Some(format!("a tag of {}: {}", tag.target, tag.name))
    })
}

/// The values of `gpg.format`.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    OpenPgp,
    X509,
    Ssh,
}

/// The user's system and global settings. The repository's own never count, since a jail writes there.
pub struct SigningConfig<'a> {
    host: &'a HostEnv,
    git_directory: &'a Path,
    is_trusted: &'a dyn Fn(&Path) -> bool,
    /// Each with whether it comes from an `includeIf`, whose condition only git can test.
    settings: Vec<(Setting, bool)>,
}

impl<'a> SigningConfig<'a> {
    /// Passes over each file that `is_trusted` refuses, and all that it includes.
    pub fn read(
        host: &'a HostEnv,
        git_directory: &'a Path,
        is_trusted: &'a dyn Fn(&Path) -> bool,
    ) -> Self {
        let mut config = Self { host, git_directory, is_trusted, settings: Vec::new() };
        user_config::files(host).iter().for_each(|file| config.add_file(file, 0, false));
        config
    }

    fn add_file(&mut self, file: &Path, depth: usize, is_conditional: bool) {
        if depth > MAX_INCLUDE_DEPTH
            || self.settings.len() >= MAX_SETTINGS
            || !file.is_absolute()
            || !(self.is_trusted)(file)
        {
            return;
        }
        for setting in user_config::read(file).into_iter().flatten() {
            let dir = file.with_file_name("");
            if let Some(it) = Include::of(self.host, self.git_directory, &dir, &setting) {
                self.add_file(&it.file, depth + 1, is_conditional || it.condition.is_some());
            }
            self.settings.push((setting, is_conditional));
        }
    }

    /// The values that a setting can have in this project, the latest first. `None` is for unset.
    fn values(&self, shape: &str) -> Vec<Option<&str>> {
        let mut values = Vec::new();
        for (setting, is_conditional) in self.settings.iter().rev() {
            if setting.shape() == shape {
                values.push(Some(&*setting.value));
                if !is_conditional {
                    return values;
                }
            }
        }
        values.push(None);
        values
    }

    pub fn formats(&self) -> Vec<Format> {
        let parse = |value: Option<&str>| match value {
            None | Some("openpgp") => Some(Format::OpenPgp),
            Some("x509") => Some(Format::X509),
            Some("ssh") => Some(Format::Ssh),
            Some(_) => None,
        };
        self.values("gpg.format").into_iter().filter_map(parse).collect()
    }

    pub fn program(&self, format: Format) -> &str {
        let (name, default) = match format {
            Format::OpenPgp => ("openpgp", "gpg"),
            Format::X509 => ("x509", "gpgsm"),
            Format::Ssh => ("ssh", "ssh-keygen"),
        };
        let names_it = |it: &&Setting| {
            (&*it.section, &*it.key) == ("gpg", "program")
                && it.subsection.as_deref().unwrap_or("openpgp") == name
        };
        self.settings.iter().map(|(it, _)| it).rfind(names_it).map_or(default, |it| &it.value)
    }

    /// The keys that the user's git can choose in this project.
    pub fn keys(&self, format: Format) -> Vec<String> {
        let keys = |value: Option<&str>| match value {
            Some(key) => vec![key.into()],
            None if format == Format::Ssh => Vec::new(),
            None => self.committers(),
        };
        self.values("user.signingkey").into_iter().flat_map(keys).collect()
    }

    /// With no key named, git has gpg find one by the committer's name and address.
    fn committers(&self) -> Vec<String> {
        let [names, emails] = ["name", "email"].map(|key| {
            let variable = self.host.var(&format!("GIT_COMMITTER_{}", key.to_uppercase()));
            let settings = ["committer", "user"].map(|it| self.values(&format!("{it}.{key}")));
            Vec::from_iter(settings.concat().into_iter().chain([variable]).flatten())
        });
        let with_emails = |name| emails.iter().map(move |email| format!("{name} <{email}>"));
        names.into_iter().flat_map(with_emails).collect()
    }
}
