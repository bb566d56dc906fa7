//! Turns a YAML tree into a [`Manifest`], refusing whatever the schema does not know.

use super::limits::{Limit, Limits};
use super::yaml::{Node, Value};
use super::{
    Allow, Declaration, Entry, EnvRules, Exec, Fs, GrantKind, Manifest, ManifestError, Net,
    SecretRule,
};
use crate::classes::{Class, REGISTRY};
use crate::text::suggest;

type Result<T> = std::result::Result<T, ManifestError>;

const TOP: [&str; 9] =
    ["version", "uses", "fs", "net", "exec", "env", "tools", "limits", "declare"];

/// Reads a whole document, with or without the `permissions:` wrapper.
pub fn document(root: &Node) -> Result<Manifest> {
    if root.get("permissions").is_some() {
        return permissions(Section::new(Some(root), "", &["permissions"])?.get("permissions"));
    }
    Section::new(Some(root), "", &[&TOP[..], &["permissions"]].concat())?;
    permissions(Some(root))
}

pub fn permissions(node: Option<&Node>) -> Result<Manifest> {
    let top = Section::new(node, "", &TOP)?;
    match top.get("version") {
        None => {}
        Some(Node { value: Value::Text(version), .. }) if version == "1" => {}
        Some(node) => {
            let mend = "write `version: 1`, or update SkillJail";
            return Err(ManifestError::at(node.line, "unknown manifest version", mend));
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
            shell: exec.switch("shell")?,
            project: exec.switch("project")?,
        },
        env: EnvRules {
            pass: env.list("pass", GrantKind::Env)?,
            secret: items(env.get("secret")).iter().map(secret).collect::<Result<_>>()?,
        },
        tools: Allow { allow: top.section("tools", &["allow"])?.list("allow", GrantKind::Tool)? },
        limits: Limits::read(top.section("limits", &Limit::keys())?.node)?,
        declare: items(top.get("declare")).iter().map(declaration).collect::<Result<_>>()?,
    })
}

fn secret(node: &Node) -> Result<SecretRule> {
    let fields = Section::new(Some(node), "env.secret", &["name", "hosts"])?;
    let (names, hosts) =
        (fields.list("name", GrantKind::Env)?, fields.list("hosts", GrantKind::Net)?);
    let ([name], [_, ..]) = (&*names, &*hosts) else {
        let mend = "write {name: API_TOKEN, hosts: [api.example.com]}";
        return Err(ManifestError::at(
            node.line,
            "a secret needs one `name` and its `hosts`",
            mend,
        ));
    };
    for Entry { text, line } in &hosts {
        let checked = GrantKind::Secret.check(&format!("{}@{text}", name.text));
        checked.map_err(|error| ManifestError { line: *line, ..error })?;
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
    let class = Class::named(name).ok_or_else(|| {
        let names = REGISTRY.map(|spec| spec.name);
        ManifestError::at(line, format!("unknown class `{name}`"), suggest(name, &names))
    })?;
    Ok(Declaration { class, why: text("why")?.0.into() })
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
                if let Some((key, line, _)) = pairs.iter().find(|(key, ..)| !keys.contains(&&**key))
                {
                    let full = section.full_name(key);
                    let problem = format!("unknown key `{full}`");
                    return Err(ManifestError::at(*line, problem, suggest(key, keys)));
                }
            }
            Some(other) => {
                let what = if name.is_empty() { "a manifest".into() } else { format!("`{name}`") };
                let mend = format!("give it keys, from: {}", keys.join(", "));
                return Err(ManifestError::at(
                    other.line,
                    format!("{what} is not a mapping"),
                    mend,
                ));
            }
        }
        Ok(section)
    }

    fn full_name(&self, key: &str) -> String {
        if self.name.is_empty() { key.into() } else { format!("{}.{key}", self.name) }
    }

    fn get(&self, key: &str) -> Option<&'a Node> {
        self.node?.get(key)
    }

    fn section(&self, name: &'a str, keys: &[&str]) -> Result<Self> {
        Self::new(self.get(name), name, keys)
    }

    fn list(&self, key: &str, kind: GrantKind) -> Result<Vec<Entry>> {
        let entry = |node: &Node| {
            let text = match &node.value {
                Value::Text(text) => text.trim().to_owned(),
                // `true` and `false` are programs too.
                Value::Bool(name) if kind == GrantKind::Exec => name.to_string(),
                _ => {
                    let problem = format!("an item of `{}` is not a string", self.full_name(key));
                    return Err(ManifestError::at(node.line, problem, "put quotes round it"));
                }
            };
            kind.check(&text).map_err(|error| ManifestError { line: node.line, ..error })?;
            Ok(Entry { text, line: node.line })
        };
        items(self.get(key)).iter().map(entry).collect()
    }

    fn switch(&self, key: &str) -> Result<bool> {
        match self.get(key) {
            None => Ok(false),
            Some(Node { value: Value::Bool(on), .. }) => Ok(*on),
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
