//! Turns a YAML tree into a [`Manifest`], refusing unknown keys and invalid rules.

use std::path::Path;

use super::error::ManifestError;
use super::grant::GrantKind;
use super::limits::{Limit, Limits};
use super::model::{Allow, Declaration, Entry, EnvRules, Exec, Fs, Manifest, Net, SecretRule};
use super::yaml::{self, Node, Value};
use crate::classes::{Class, REGISTRY};
use crate::input;
use crate::text::suggest;

/// The name of a manifest that is kept beside a skill's `SKILL.md`.
pub const SIDECAR: &str = "skilljail.yaml";
pub const MAX_MANIFEST_BYTES: u64 = 64 << 10;

type Result<T> = std::result::Result<T, ManifestError>;

const TOP_LEVEL_KEYS: [&str; 9] =
    ["version", "uses", "fs", "net", "exec", "env", "tools", "limits", "declare"];

impl Manifest {
    /// Reads a manifest that is a file of its own.
    pub fn read(file: &Path) -> Result<Self> {
        let bytes = input::read_bytes(file, MAX_MANIFEST_BYTES).map_err(|error| {
            let hint = "a manifest is a readable text file of at most 64 KiB";
            ManifestError::at(0, error, hint).in_file(file)
        })?;
        Self::parse(&input::decode(&bytes)).map_err(|error| error.in_file(file))
    }

    /// Parses a manifest, with or without a `permissions:` key around it.
    pub fn parse(text: &str) -> Result<Self> {
        yaml::strict(text).and_then(|root| document(&root)).map_err(|error| {
            let Some(line) = input::line_with_no_break_space(text, error.line) else {
                return error;
            };
            let problem = format!("{} ({})", input::NO_BREAK_SPACE_PROBLEM, error.problem);
            ManifestError::at(line, problem, input::NO_BREAK_SPACE_HINT)
        })
    }
}

fn document(root: &Node) -> Result<Manifest> {
    if root.get_ignoring_case("permissions").is_some() {
        return permissions(Section::new(Some(root), "", &["permissions"])?.get("permissions"));
    }
    Section::new(Some(root), "", &[&TOP_LEVEL_KEYS[..], &["permissions"]].concat())?;
    permissions(Some(root))
}

/// Reads the mapping that holds the manifest's keys.
pub fn permissions(node: Option<&Node>) -> Result<Manifest> {
    let top = Section::new(node, "", &TOP_LEVEL_KEYS)?;
    match top.get("version") {
        None => {}
        Some(Node { value: Value::Text(version), .. }) if version == "1" => {}
        Some(node) => {
            let hint = "write `version: 1`, or update SkillJail";
            return Err(ManifestError::at(node.line, "unknown manifest version", hint));
        }
    }
    let fs = top.section("fs", &["read", "write", "deny"])?;
    let net = top.section("net", &["allow", "listen"])?;
    let exec = top.section("exec", &["allow", "shell", "project"])?;
    let env = top.section("env", &["pass", "secret"])?;
    Ok(Manifest {
        uses: top.list("uses", GrantKind::Use)?,
        fs: Fs {
            read: fs.list("read", GrantKind::Read)?,
            write: fs.list("write", GrantKind::Write)?,
            deny: fs.list("deny", GrantKind::Read)?,
        },
        net: Net {
            allow: net.list("allow", GrantKind::Net)?,
            listen: net.list("listen", GrantKind::Listen)?,
        },
        exec: Exec {
            allow: exec.list("allow", GrantKind::Exec)?,
            shell: exec.boolean("shell")?,
            project: exec.boolean("project")?,
        },
        env: EnvRules {
            pass: env.list("pass", GrantKind::Env)?,
            secret: items(env.get("secret")).iter().map(secret).collect::<Result<_>>()?,
        },
        tools: Allow { allow: top.section("tools", &["allow"])?.list("allow", GrantKind::Tool)? },
        limits: limits(&top.section("limits", &Limit::keys())?)?,
        declare: items(top.get("declare")).iter().map(declaration).collect::<Result<_>>()?,
    })
}

fn limits(section: &Section) -> Result<Limits> {
    let mut limits = Limits::default();
    for limit in Limit::all() {
        let Some(node) = section.get(limit.key()) else { continue };
        let text = if let Value::Text(text) = &node.value { text.trim() } else { "" };
        let amount = limit.parse(text).ok_or_else(|| {
            let problem = format!("`limits.{}` is not an amount", limit.key());
            ManifestError::at(node.line, problem, format!("write {}", limit.syntax()))
        })?;
        limits.0[limit as usize] = Some(amount);
    }
    Ok(limits)
}

fn secret(node: &Node) -> Result<SecretRule> {
    let fields = Section::new(Some(node), "env.secret", &["name", "hosts"])?;
    let (names, hosts) =
        (fields.list("name", GrantKind::Env)?, fields.list("hosts", GrantKind::Net)?);
    let ([name], [_, ..]) = (&*names, &*hosts) else {
        let hint = "write {name: API_TOKEN, hosts: [api.example.com]}";
        return Err(ManifestError::at(
            node.line,
            "a secret needs one `name` and its `hosts`",
            hint,
        ));
    };
    for Entry { text, line } in &hosts {
        let checked = GrantKind::Secret.check(&format!("{}@{text}", name.text));
        checked.map_err(|error| error.on_line(*line))?;
    }
    Ok(SecretRule { name: name.text.clone(), hosts })
}

fn declaration(node: &Node) -> Result<Declaration> {
    let fields = Section::new(Some(node), "declare", &["class", "why"])?;
    let text = |key| match fields.get(key) {
        Some(Node { value: Value::Text(text), line }) if !text.trim().is_empty() => {
            Ok((text.trim(), *line))
        }
        _ => Err(ManifestError::at(
            node.line,
            format!("a declaration has no `{key}`"),
            "write {class: NAME, why: \"what the skill needs it for\"}",
        )),
    };
    let (name, line) = text("class")?;
    let class = Class::named(&name.to_ascii_lowercase()).ok_or_else(|| {
        let names = REGISTRY.map(|spec| spec.name);
        ManifestError::at(line, format!("unknown class `{name}`"), suggest(name, &names))
    })?;
    Ok(Declaration { class, why: text("why")?.0.into() })
}

/// `rule`, with the name of a preset or of a path's variable in its usual letter case. The case of
/// paths, programs, tools and environment variables is the system's to decide.
fn in_usual_case(kind: GrantKind, rule: &str) -> String {
    let (first, rest) = rule.split_at(rule.find('/').unwrap_or(rule.len()));
    match kind {
        GrantKind::Use => rule.to_ascii_lowercase(),
        GrantKind::Read | GrantKind::Write | GrantKind::Exec if first.starts_with('$') => {
            first.to_ascii_uppercase() + rest
        }
        _ => rule.into(),
    }
}

/// The items of a list. A lone value counts as a list of one.
fn items(node: Option<&Node>) -> &[Node] {
    match node {
        None | Some(Node { value: Value::Empty, .. }) => &[],
        Some(Node { value: Value::List(items), .. }) => items,
        Some(lone) => std::slice::from_ref(lone),
    }
}

/// A mapping whose keys have been checked. An absent one is empty.
struct Section<'a> {
    name: &'a str,
    node: Option<&'a Node>,
}

impl<'a> Section<'a> {
    fn new(node: Option<&'a Node>, name: &'a str, keys: &[&str]) -> Result<Self> {
        let section = Self { name, node };
        match node {
            None | Some(Node { value: Value::Empty, .. }) => {}
            Some(Node { value: Value::Map(pairs), .. }) => {
                for (index, (key, line, _)) in pairs.iter().enumerate() {
                    let (full, is_key) =
                        (section.full_name(key), |it: &str| it.eq_ignore_ascii_case(key));
                    if !keys.iter().any(|known| is_key(known)) {
                        let problem = format!("unknown key `{full}`");
                        return Err(ManifestError::at(*line, problem, suggest(key, keys)));
                    }
                    if pairs[..index].iter().any(|(earlier, ..)| is_key(earlier)) {
                        let problem = format!("`{full}` appears twice");
                        return Err(ManifestError::at(*line, problem, "join the two into one"));
                    }
                }
            }
            Some(other) => {
                let what = if name.is_empty() { "a manifest".into() } else { format!("`{name}`") };
                let hint = format!("give it keys, from: {}", keys.join(", "));
                return Err(ManifestError::at(
                    other.line,
                    format!("{what} is not a mapping"),
                    hint,
                ));
            }
        }
        Ok(section)
    }

    fn full_name(&self, key: &str) -> String {
        if self.name.is_empty() { key.into() } else { format!("{}.{key}", self.name) }
    }

    fn get(&self, key: &str) -> Option<&'a Node> {
        self.node?.get_ignoring_case(key)
    }

    fn section(&self, name: &'a str, keys: &[&str]) -> Result<Self> {
        Self::new(self.get(name), name, keys)
    }

    fn list(&self, key: &str, kind: GrantKind) -> Result<Vec<Entry>> {
        let entry = |node: &Node| {
            let text = match &node.value {
                Value::Text(text) => in_usual_case(kind, text.trim()),
                // YAML reads the names of the programs `true` and `false` as booleans.
                Value::Bool(name) if kind == GrantKind::Exec => name.to_string(),
                _ => {
                    let problem = format!("an item of `{}` is not a string", self.full_name(key));
                    return Err(ManifestError::at(node.line, problem, "put quotes round it"));
                }
            };
            kind.check(&text).map_err(|error| error.on_line(node.line))?;
            Ok(Entry { text, line: node.line })
        };
        items(self.get(key)).iter().map(entry).collect()
    }

    fn boolean(&self, key: &str) -> Result<bool> {
        match self.get(key) {
            None => Ok(false),
            Some(Node { value: Value::Bool(on), .. }) => Ok(*on),
            Some(Node { value: Value::Text(word), .. }) if matches!(&**word, "True" | "TRUE") => {
                Ok(true)
            }
            Some(Node { value: Value::Text(word), .. }) if matches!(&**word, "False" | "FALSE") => {
                Ok(false)
            }
            Some(other) => {
                let problem = format!("`{}` is neither true nor false", self.full_name(key));
                Err(ManifestError::at(
                    other.line,
                    problem,
                    format!("write `{key}: true` or `{key}: false`"),
                ))
            }
        }
    }
}
