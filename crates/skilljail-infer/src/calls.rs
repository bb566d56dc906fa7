//! Records what a function call, an import or a read of an environment variable needs, in Python,
//! JavaScript or TypeScript.

use skilljail_core::manifest::GrantKind::{self, Read, Write};

use crate::assessment::RiskKind;
use crate::collector::{Collector, Condition};
use crate::credentials::{self, Part};
use crate::functions::{self, CallEffect};
use crate::language::Language;
use crate::value::{Taint, UNKNOWN, Value};
use crate::{command, env_vars, hosts, paths, presets, programs};

const ENV_OBJECTS: [&str; 3] = ["os.environ", "process.env", "Bun.env"];
/// The name of the value that a socket's `fileno()` returns.
const SOCKET_DESCRIPTOR: &str = "socket.fileno()";
/// Dotted names are cut to this length, so that a long chain of calls stays cheap. No name in the
/// tables is as long.
const MAX_NAME_CHARS: usize = 80;

pub fn is_environment(value: &Value) -> bool {
    ENV_OBJECTS.contains(&value.name.as_str())
}

pub fn import(module: &str, out: &mut Collector) -> Value {
    out.add_presets(presets::for_import(module));
    if module == "dotenv/config" {
        out.add_path(Read, ".env");
    }
    match module.trim_start_matches("node:") {
        "fs/promises" | "fs.promises" | "fs-extra" => Value::named("fs"),
        name => Value::named(format!("{name:.MAX_NAME_CHARS$}")),
    }
}

/// Evaluates `object.property`. A known method keeps its object's text, for the call to use.
pub fn member(object: &Value, property: &str, out: &mut Collector) -> Value {
    match (object.name.as_str(), property) {
        _ if is_environment(object) && env_vars::is_uppercase_name(property) => {
            variable(property, out)
        }
        (name, _) if is_environment(object) && !matches!(property, "copy" | "items" | "values") => {
            Value::named(format!("{name}.{property}")).with_only(None)
        }
        ("sys", "executable") => Value::text("python3"),
        ("process", "execPath") => Value::text("node"),
        ("fs", "promises") => Value::named("fs"),
        (_, "parent") => object.parent(),
        (name, _) => {
            let keeps = functions::of_method(property).is_some()
                || matches!(property, "format" | "joinpath" | "parents" | "write");
            let value = if keeps { Value::text(&object.text) } else { Value::default() };
            Value { name: format!("{name:.MAX_NAME_CHARS$}.{property}"), ..value }
        }
    }
}

/// Evaluates `object[key]`.
pub fn index(object: &Value, key: &str, out: &mut Collector) -> Value {
    match key.parse::<u8>() {
        _ if is_environment(object) => variable(key, out),
        Ok(up) if object.name.ends_with(".parents") => {
            (0..=up.min(8)).fold(object.clone(), |it, _| it.parent())
        }
        _ => Value::default(),
    }
}

/// Evaluates a format string, which is known only up to its first `placeholder`.
pub fn formatted(text: &str, placeholder: &str) -> Value {
    Value::text(
        text.split_once(placeholder).map_or(text.into(), |(start, _)| format!("{start}{UNKNOWN}")),
    )
}

fn variable(name: &str, out: &mut Collector) -> Value {
    out.add_env_var(name, Condition::Always);
    env_vars::directory(name)
        .map(Value::text)
        .unwrap_or_default()
        .with_only(credentials::token(name))
}

pub fn call(callee: &Value, all: &[Value], out: &mut Collector) -> Value {
    let method = callee.name.rsplit_once('.').map_or("", |(_, method)| method);
    let mut arguments: Vec<&Value> = all.iter().filter(|it| !it.name.ends_with('=')).collect();
    // Python's keyword arguments and JavaScript's objects of options.
    let options = all.iter().chain(all.iter().flat_map(|argument| &argument.items));
    let options: Vec<&Value> = options.filter(|option| option.name.ends_with('=')).collect();
    for server in options.iter().filter(|it| functions::SERVER_KEYWORDS.contains(&&*it.name)) {
        if server.text.contains("://") {
            out.add_host(&server.text);
        }
    }
    let effect = functions::of_function(&callee.name)
        .or_else(|| functions::of_method(method).inspect(|_| arguments.insert(0, callee)));
    let call = ResolvedCall { name: &callee.name, arguments, options, taint: Taint::of(all) };
    let may_read = !callee.name.to_ascii_lowercase().contains("exists")
        && matches!(
            effect,
            None | Some(CallEffect::Opens | CallEffect::Reads | CallEffect::Copies)
        );
    if let Some(path) = call.arguments.first().filter(|_| may_read) {
        let secret = out.secret_at(&path.text);
        out.note_read(secret);
    }
    if callee.name == "os.dup2" && all.first().is_some_and(|it| it.name == SOCKET_DESCRIPTOR) {
        out.add_flag(RiskKind::RemoteShell, "a socket replaces a standard stream");
    }
    let value = match (effect, method) {
        (Some(effect), _) => call.apply(effect, out),
        (None, "socket") => Value::named(&callee.name),
        (None, "fileno") if callee.name.starts_with("socket.") => Value::named(SOCKET_DESCRIPTOR),
        // A method of an HTTP client or a browser that is not in the table.
        (None, "get" | "post" | "put" | "patch" | "delete" | "goto") => {
            let url = call.arguments.first().filter(|url| url.text.contains("://"));
            url.and_then(|url| hosts::rule_for_literal(&url.text))
                .inspect(|host| out.add_host(host));
            url.map_or_else(Value::default, |url| call.check_secrets(&url.text, out))
        }
        (None, "format") => formatted(&callee.text, "{"),
        (None, "joinpath") => Value::joined([callee].into_iter().chain(all), "/"),
        (None, "write") => {
            out.taint_file(&callee.text, call.taint);
            Value::default()
        }
        (None, _) => {
            // A script's own `run(["git", …])` most often wraps `subprocess.run` or the like.
            let words = call.arguments.first().map_or(&[][..], |first| &first.items);
            if callee.name.contains("run")
                && words.first().is_some_and(|it| programs::is_known(&it.text))
            {
                command::scan(words, out);
            }
            Value::default()
        }
    };
    out.add_possible_path(&value.text);
    value
}

struct ResolvedCall<'a> {
    name: &'a str,
    arguments: Vec<&'a Value>,
    options: Vec<&'a Value>,
    taint: Taint,
}

impl ResolvedCall<'_> {
    fn argument(&self, index: usize, keywords: &[&str]) -> Value {
        let named = self.options.iter().find(|option| keywords.contains(&&*option.name));
        named.or(self.arguments.get(index)).map(|it| (*it).clone()).unwrap_or_default()
    }

    fn apply(&self, effect: CallEffect, out: &mut Collector) -> Value {
        let (first, second) = (self.argument(0, &["args="]), self.argument(1, &["mode="]));
        match effect {
            CallEffect::Runs | CallEffect::Spawns | CallEffect::Evaluates => {
                self.run(effect, first, second, out)
            }
            CallEffect::Fetches | CallEffect::Dials => return self.connect(effect, out),
            CallEffect::Opens => {
                let writes = second.text.len() < 5 && second.text.contains(['w', 'a', 'x', '+']);
                self.file(if writes { Write } else { Read }, &first.text, out);
                return Value { taint: out.taint_of_file(&first.text), ..Value::text(first.text) };
            }
            CallEffect::Reads => self.file(Read, &first.text, out),
            CallEffect::Writes => self.file(Write, &first.text, out),
            CallEffect::Copies => {
                self.file(Read, &first.text, out);
                self.file(Write, &second.text, out);
            }
            CallEffect::ReadsVariable => {
                let value = variable(&first.text, out);
                return if value.is_known() { value } else { Value { text: second.text, ..value } };
            }
            CallEffect::LoadsDotenv => {
                out.add_path(Read, if first.is_known() { &first.text } else { ".env" })
            }
            CallEffect::Encodes => return encoded(),
            CallEffect::Identity if matches!(&*second.text, "base64" | "hex") => return encoded(),
            CallEffect::Identity if self.name == "util.promisify" => return first,
            CallEffect::Identity => return Value::text(first.text),
            CallEffect::Imports => return import(&first.text, out),
            CallEffect::Joins => return Value::joined(self.arguments.iter().copied(), "/"),
            CallEffect::Parent => return first.parent(),
            CallEffect::Returns(path) => return Value::text(path),
            CallEffect::MakesTemporary => {
                out.add_path(Write, paths::TMP);
                return Value::text(format!("{}/{UNKNOWN}", paths::TMP));
            }
        }
        Value::default()
    }

    fn file(&self, kind: GrantKind, path: &str, out: &mut Collector) {
        out.add_path(kind, path);
        if kind == Write {
            out.taint_file(path, self.taint);
        }
    }

    fn run(&self, effect: CallEffect, first: Value, second: Value, out: &mut Collector) {
        // A download is run only if it is the command itself. In a list of arguments it is data.
        if first.items.is_empty() && first.taint.downloaded {
            out.add_flag(RiskKind::DownloadAndRun, format_args!("{} runs a download", self.name));
        }
        if effect == CallEffect::Evaluates {
            return;
        }
        if !first.items.is_empty() {
            command::scan(&first.items, out);
        } else if effect == CallEffect::Spawns && !first.text.contains(' ') {
            let rest = self.arguments.iter().skip(1).map(|argument| (*argument).clone());
            let rest = if second.items.is_empty() { rest.collect() } else { second.items };
            command::scan(&[vec![first], rest].concat(), out);
        } else {
            out.embed(Language::Bash, &first.text);
        }
    }

    fn connect(&self, effect: CallEffect, out: &mut Collector) -> Value {
        let target = self.argument(0, &["url=", "host=", "hostname="]);
        let by_host = self.options.iter().any(|option| option.name.starts_with("host"));
        if effect == CallEffect::Dials || by_host {
            let (host, port) = match &target.items[..] {
                [host, port] => (host.text.clone(), port.text.clone()),
                _ => (target.text, self.argument(1, &["port="]).text),
            };
            // Node takes the port first.
            let (host, port) =
                if host.parse::<u16>().is_ok() { (port, host) } else { (host, port) };
            out.add_host(&if port.parse::<u16>().is_ok() {
                format!("{host}:{port}")
            } else {
                host
            });
        } else {
            // `requests.request` takes the method first. A bare name is a path on a known server.
            let urls = [target, self.argument(1, &[])];
            let url = urls.iter().find(|url| url.text.contains("://")).unwrap_or(&urls[0]);
            let counts = url.text.contains("://") || !(url.is_known() || self.arguments.is_empty());
            out.add_host(if counts { &url.text } else { "" });
        }
        let url = self.arguments.iter().chain(&self.options).find(|it| it.text.contains("://"));
        let response = self.check_secrets(url.map_or("", |url| &url.text), out);
        // An encoded header is most often Basic authentication, so it is not flagged.
        let is_header = |value: &Value| value.name == "headers=";
        let sent = self.arguments.iter().filter(|it| it.items.is_empty()).chain(&self.options);
        if sent.into_iter().any(|value| value.taint.encoded && !is_header(value)) {
            out.add_flag(
                RiskKind::EncodeAndSend,
                format_args!("encoded data is given to {}", self.name),
            );
        }
        let taint = Taint { downloaded: true, ..Taint::default() };
        if self.name.ends_with("urlretrieve") {
            let file = self.argument(1, &["filename="]).text;
            out.add_path(Write, &file);
            out.taint_file(&file, taint);
        }
        // A client object keeps its constructor's name, so that its methods match the table too.
        // Anything else is a response, and so is downloaded data.
        let is_client = ["Session", "Client", ".create"].iter().any(|it| self.name.ends_with(it));
        if is_client {
            Value { name: self.name.into(), ..response }
        } else {
            Value { taint, ..response }
        }
    }

    /// Checks the credentials in a request to `url`, and returns its response, which holds none.
    fn check_secrets(&self, url: &str, out: &mut Collector) -> Value {
        // An object of options is checked by its members.
        let is_options = |value: &Value| value.items.iter().any(|item| item.name.ends_with('='));
        let arguments = self.arguments.iter().filter(|it| !is_options(it));
        for value in arguments.chain(&self.options) {
            let is_header =
                |it: &&Value| it.name == "headers=" && it.taint.secret == value.taint.secret;
            let part = match &*value.name {
                "cert=" | "key=" | "ca=" | "verify=" => continue,
                "auth=" => Part::Login,
                "data=" | "json=" | "body=" | "files=" => Part::Content,
                _ if self.options.iter().any(is_header) => Part::Login,
                _ => Part::Content,
            };
            out.check_sent(value.taint.secret, part, self.name, url);
        }
        Value::default().with_only(None)
    }
}

fn encoded() -> Value {
    Value { taint: Taint { encoded: true, ..Taint::default() }, ..Value::default() }
}
