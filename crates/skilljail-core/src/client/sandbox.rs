//! The client's own sandbox. It forbids the namespaces that a jail needs, so the two cannot be
//! combined. `skilljail setup` can give its job, and its rules, to the project's jail.

use std::path::Path;

use serde_json::Value;

use super::Settings;
use crate::host_env::HostEnv;
use crate::manifest::{Entry, Grant, GrantKind, Manifest};
use crate::path::name_matches;
use crate::text::printable;

/// The cause and the fix, for the user.
pub const CONFLICT: &str = "Claude Code's own sandbox is on, and no jail can start inside it, so skills run no commands. Type /skilljail setup to have SkillJail take over its job, or set \"sandbox\": {\"enabled\": false} in Claude Code's settings.";

/// Keys of `sandbox` that say how the client behaves, and allow or refuse nothing.
const WITHOUT_EFFECT: [&str; 3] = ["enabled", "failIfUnavailable", "ignoreViolations"];

/// Whether this process runs in that sandbox.
pub fn is_inside(host: &HostEnv) -> bool {
    host.var("SANDBOX_RUNTIME").is_some()
}

/// The file that turns the sandbox on in `project`. The last one that has the key decides.
pub fn enabled_by(host: &HostEnv, project: &Path) -> Option<Settings> {
    let all = Settings::with_managed(host, project).into_iter();
    let deciding = all.rev().find(|settings| settings.sandbox_enabled().is_some());
    deciding.filter(|settings| settings.sandbox_enabled() == Some(true))
}

/// One settings file's sandbox rules, as a jail's.
#[derive(Debug, Default)]
pub struct Import {
    pub rules: Manifest,
    /// A phrase for each setting that a jail has no rule for, or only a stricter one.
    pub differences: Vec<String>,
}

impl Import {
    pub fn of(host: &HostEnv, settings: &Settings) -> Self {
        let (mut import, json) = (Self::default(), settings.json());
        // A path in the user's file is relative to that file, and one in a project's to the project.
        let is_users = settings.file.parent() == Some(host.client_dir());
        let base = if is_users { host.show(host.client_dir()) } else { "$WORKSPACE".into() };
        let path = |text: &str| match text {
            _ if text.starts_with("//") => text[1..].to_owned(),
            _ if text.starts_with(['/', '~']) => text.to_owned(),
            "." => base.clone(),
            _ => format!("{base}/{}", text.trim_start_matches("./")),
        };
        let mut refused_hosts = Vec::new();
        for (key, value) in flattened(&json["sandbox"], "") {
            let texts = value.as_array().into_iter().flatten().filter_map(Value::as_str);
            match &*key {
                _ if WITHOUT_EFFECT.iter().any(|it| key.starts_with(it)) => {}
                "network.allowedDomains" => texts.for_each(|it| import.allow(GrantKind::Net, it)),
                "network.deniedDomains" => refused_hosts.extend(texts),
                "filesystem.allowWrite" => {
                    texts.for_each(|it| import.allow(GrantKind::Write, &path(it)))
                }
                "filesystem.allowRead" => {
                    texts.for_each(|it| import.allow(GrantKind::Read, &path(it)))
                }
                "filesystem.denyRead" => texts.for_each(|it| import.deny(&path(it))),
                "filesystem.denyWrite" => texts.for_each(|it| {
                    import.deny(&path(it));
                    import.note_difference(format!(
                        "{it} cannot be read either, since a jail's `deny` covers both"
                    ));
                }),
                _ => import.note_difference(format!("sandbox.{key} is not carried over")),
            }
        }
        // The sandbox takes these of the permission rules as well.
        let rules = |list: &str, tool: &'static str| {
            let rules = json["permissions"][list].as_array().into_iter().flatten();
            rules.filter_map(move |rule| rule.as_str()?.strip_prefix(tool)?.strip_suffix(')'))
        };
        rules("allow", "WebFetch(domain:").for_each(|it| import.allow(GrantKind::Net, it));
        refused_hosts.extend(rules("deny", "WebFetch(domain:"));
        let rule_path = |text: &str| match text {
            _ if text.starts_with("//") || text.starts_with('~') => path(text),
            _ if text.starts_with('/') => path(&text[1..]),
            _ => format!("$WORKSPACE/{}", text.trim_start_matches("./")),
        };
        rules("deny", "Read(").for_each(|it| import.deny(&rule_path(it)));
        let outside = rules("allow", "Edit(").map(rule_path).filter(|it| !it.starts_with('$'));
        outside.for_each(|it| import.allow(GrantKind::Write, &it));
        rules("deny", "Edit(").for_each(|it| {
            import.note_difference(format!(
                "the rule Edit({it}) still binds the file tools, but no command"
            ));
        });
        refused_hosts.into_iter().for_each(|host| import.refuse_host(host));
        import
    }

    fn allow(&mut self, kind: GrantKind, value: &str) {
        match kind.check(value) {
            Ok(()) => self.rules.add(&Grant { kind, value: value.into() }),
            Err(_) => self
                .note_difference(format!("{value} is not carried over, since it is no valid rule")),
        }
    }

    fn deny(&mut self, path: &str) {
        // A jail reads nothing of the home directory or the disk but what a rule names.
        if matches!(path.trim_end_matches(['/', '*']), "" | "~") {
            return;
        }
        match GrantKind::Read.check(path) {
            Ok(()) => self.rules.fs.deny.push(path.into()),
            Err(_) => {
                self.note_difference(format!("{path} is not denied, since it is no valid rule"))
            }
        }
    }

    /// A jail has no list of refused hosts, so a wildcard that covers one is dropped whole.
    fn refuse_host(&mut self, refused: &str) {
        let covers = |rule: &mut Entry| {
            name_matches(&rule.text, refused) || name_matches(refused, &rule.text)
        };
        for rule in Vec::from_iter(self.rules.net.allow.extract_if(.., covers)) {
            self.note_difference(format!(
                "{} is not carried over, since {refused} is denied",
                rule.text
            ));
        }
    }

    fn note_difference(&mut self, phrase: String) {
        self.differences.push(printable(phrase));
    }
}

/// Each value that is not an object, with its dotted key.
fn flattened<'a>(json: &'a Value, prefix: &str) -> Vec<(String, &'a Value)> {
    let entry = |(key, value): (&String, &'a Value)| match value {
        Value::Object(_) => flattened(value, &format!("{prefix}{key}.")),
        _ => vec![(format!("{prefix}{key}"), value)],
    };
    json.as_object().into_iter().flatten().flat_map(entry).collect()
}
