//! Reads the user's ssh config, and makes the jail's from its harmless settings.

use std::path::{Path, PathBuf};

use skilljail_core::host_env::HostEnv;
use skilljail_core::input::{list_dir, read_optional};
use skilljail_core::keys::SSH_CONFIG;

use super::known_hosts::{KnownHosts, decode_public_key};

pub const SYSTEM_FILE: &str = "/etc/ssh/ssh_config";
const KNOWN_HOSTS: [&str; 3] =
    ["~/.ssh/known_hosts", "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts"];
const DEFAULT_KEYS: [&str; 5] =
    ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"];
/// Bounds a file that includes itself.
const MAX_FILES: usize = 200;

/// Settings that name no program, no file and no secret.
#[rustfmt::skip]
const HARMLESS: [&str; 16] = [
    "hostname", "user", "port", "hostkeyalias", "proxyjump", "identitiesonly", "addressfamily", "compression",
    "connecttimeout", "serveraliveinterval", "serveralivecountmax", "ciphers", "macs", "kexalgorithms",
    "hostkeyalgorithms", "pubkeyacceptedalgorithms",
];

/// These come first, and so win. The jail cannot add a host to the user's `known_hosts`, and the
/// addresses that it sees are made up.
const FIXED: &str = "StrictHostKeyChecking yes\nUpdateHostKeys no\nCheckHostIP no\nGlobalKnownHostsFile /dev/null\n";

/// Which hosts a block of settings is for.
#[derive(Clone, PartialEq)]
enum Condition {
    Host(Vec<String>),
    /// Left to the jail's ssh to test.
    Match(Vec<String>),
}

struct Setting {
    condition: Condition,
    /// In lower case.
    key: String,
    values: Vec<String>,
}

pub struct SshConfig<'a> {
    host: &'a HostEnv,
    is_trusted: &'a dyn Fn(&Path) -> bool,
    settings: Vec<Setting>,
    files_read: usize,
}

/// Splits `Key value` or `Key=value`, and puts the key in lower case.
pub fn split_setting(line: &str) -> (String, &str) {
    let is_separator = |c: char| c == '=' || c.is_whitespace();
    let (key, rest) = line.trim().split_once(is_separator).unwrap_or((line, ""));
    (key.to_lowercase(), rest.trim_start_matches(is_separator))
}

/// ssh's rule for a list of patterns: one must match, and none that starts with `!`.
pub fn matches_patterns<'a>(patterns: impl Iterator<Item = &'a str>, name: &str) -> bool {
    let matches =
        |pattern: &&str| is_match(pattern.trim_start_matches('!').as_bytes(), name.as_bytes());
    let matching: Vec<_> = patterns.filter(matches).collect();
    !matching.is_empty() && !matching.iter().any(|pattern| pattern.starts_with('!'))
}

fn is_match(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skip| is_match(rest, &name[skip..])),
        ([wanted, rest @ ..], [first, tail @ ..]) => {
            (*wanted == b'?' || wanted.eq_ignore_ascii_case(first)) && is_match(rest, tail)
        }
        _ => pattern.is_empty() && name.is_empty(),
    }
}

fn every_host() -> Condition {
    Condition::Host(vec!["*".into()])
}

fn line(key: &str, values: &[String]) -> String {
    let quoted = |it: &String| format!(" \"{}\"", it.replace(['"', '\\'], ""));
    let word =
        |it: &String| if it.contains([' ', '"', '\'']) { quoted(it) } else { format!(" {it}") };
    format!("{key}{}\n", String::from_iter(values.iter().map(word)))
}

impl<'a> SshConfig<'a> {
    /// Passes over each file that `is_trusted` refuses.
    pub fn read(host: &'a HostEnv, is_trusted: &'a dyn Fn(&Path) -> bool) -> Self {
        let mut config = Self { host, is_trusted, settings: Vec::new(), files_read: 0 };
        for file in [host.home.join(".ssh/config"), SYSTEM_FILE.into()] {
            config.add_file(&file, &file.with_file_name(""), &every_host());
        }
        config
    }

    /// `outer` is the condition of the `Include` line, and `base` is where its relative paths start.
    fn add_file(&mut self, file: &Path, base: &Path, outer: &Condition) {
        self.files_read += 1;
        let is_usable = self.files_read <= MAX_FILES && (self.is_trusted)(file);
        let Some(text) = is_usable.then(|| read_optional(file)).flatten() else { return };
        let mut condition = outer.clone();
        for (key, rest) in text.lines().map(split_setting) {
            let values = shlex::split(rest).unwrap_or_default();
            match &*key {
                // A block in a conditional `Include` has two conditions, which the jail's one file cannot express.
                "host" | "match" if *outer != every_host() => return,
                "host" => condition = Condition::Host(values),
                "match" if values == ["all"] => condition = every_host(),
                "match" => condition = Condition::Match(values),
                "include" => {
                    for included in
                        values.iter().flat_map(|it| self.included(base, it)).collect::<Vec<_>>()
                    {
                        self.add_file(&included, base, &condition);
                    }
                }
                _ if values.is_empty() => {}
                _ => self.settings.push(Setting { condition: condition.clone(), key, values }),
            }
        }
    }

    fn included(&self, base: &Path, pattern: &str) -> Vec<PathBuf> {
        let pattern = base.join(self.host.expand(pattern));
        let name = |path: &Path| path.file_name().unwrap_or_default().as_encoded_bytes().to_vec();
        let mut files = list_dir(pattern.with_file_name(""));
        files.retain(|file| is_match(&name(&pattern), &name(file)));
        files
    }

    /// The value that ssh takes for the host or alias `name`, leaving `Match` blocks aside.
    pub fn value(&self, name: &str, key: &str) -> Option<&str> {
        let applies = |setting: &&Setting| match &setting.condition {
            Condition::Host(patterns) => matches_patterns(patterns.iter().map(|it| &**it), name),
            Condition::Match(_) => false,
        };
        self.settings.iter().filter(|it| it.key == key).find(applies).map(|it| &*it.values[0])
    }

    fn trusted_path(&self, text: &str) -> Option<PathBuf> {
        let path = self.host.expand(&text.replace("%d", "~").replace("${HOME}", "~"));
        (path.is_absolute() && (self.is_trusted)(&path)).then_some(path)
    }

    /// The socket of the user's agent: the `IdentityAgent` for every host, or else `SSH_AUTH_SOCK`.
    pub fn agent(&self) -> Option<PathBuf> {
        let socket = match self.value("", "identityagent") {
            None | Some("SSH_AUTH_SOCK") => self.host.var("SSH_AUTH_SOCK")?,
            Some(value) => value.strip_prefix('$').map_or(Some(value), |it| self.host.var(it))?,
        };
        self.trusted_path(socket)
    }

    pub fn known_hosts(&self) -> KnownHosts {
        let named = self.settings.iter().filter(|it| it.key.ends_with("knownhostsfile"));
        let names = named.flat_map(|it| &it.values).map(|it| &**it).chain(KNOWN_HOSTS);
        KnownHosts::read(&Vec::from_iter(names.filter_map(|name| self.trusted_path(name))))
    }

    /// The public half of an `IdentityFile`, by which ssh picks that key from the agent's.
    fn public_key(&self, identity: &str) -> Option<String> {
        let file = self.trusted_path(&format!("{}.pub", identity.trim_end_matches(".pub")))?;
        let text = read_optional(file)?;
        let mut words = text.split_whitespace();
        let (kind, base64) = words.next().zip(words.next())?;
        decode_public_key(kind, base64).map(|_| format!("{kind} {base64}\n"))
    }

    /// The jail's config and the files that it names, each as its path in there and its text.
    pub fn jail_files(&self) -> Vec<(PathBuf, String)> {
        let path_of = |name: &str| Path::new(SSH_CONFIG).with_file_name(name);
        let known_hosts = path_of("known_hosts");
        let mut text = format!("UserKnownHostsFile {}\n{FIXED}", known_hosts.display());
        let mut files = vec![(known_hosts, self.known_hosts().text())];
        let mut identity = |name: &str| {
            let (key, file) =
                (self.public_key(name)?, path_of(&format!("key-{}.pub", files.len())));
            let line = format!("IdentityFile {}\n", file.display());
            files.push((file, key));
            Some(line)
        };
        for Setting { condition, key, values } in &self.settings {
            let header = match condition {
                Condition::Host(patterns) => line("Host", patterns),
                Condition::Match(words) if words.iter().any(|it| runs_command(it)) => continue,
                Condition::Match(words) => line("Match", words),
            };
            let setting = match &**key {
                "identityfile" => identity(&values[0]),
                key => HARMLESS.contains(&key).then(|| line(key, values)),
            };
            text.extend(setting.map(|setting| header + &setting));
        }
        text += "Host *\n";
        if self.settings.iter().all(|it| it.key != "identityfile") {
            text.extend(DEFAULT_KEYS.iter().filter_map(|name| identity(&format!("~/.ssh/{name}"))));
        }
        // With no file named, ssh would try to read the private keys in `~/.ssh`.
        text += &format!("IdentityFile {}\n", path_of("no-key").display());
        files.push((SSH_CONFIG.into(), text));
        files
    }
}

fn runs_command(criterion: &str) -> bool {
    criterion.trim_start_matches('!').to_lowercase().starts_with("exec")
}
