//! Notes what a call, an import or a look into the environment needs, in any script language.

use skilljail_core::manifest::GrantKind::{self, Read, Write};

use crate::draft::FlagKind;
use crate::findings::{Condition, Findings};
use crate::functions::{self, Effect};
use crate::syntax::Language;
use crate::value::{Taint, UNKNOWN, Value};
use crate::{command, hosts, places, presets, programs, variables};

const ENVIRONMENTS: [&str; 3] = ["os.environ", "process.env", "Bun.env"];
/// Longer than any name in the tables, so that a long chain of calls stays cheap.
const NAME_CHARS: usize = 80;

pub fn import(module: &str, out: &mut Findings) -> Value {
    out.presets(presets::for_import(module));
    if module == "dotenv/config" {
        out.path(Read, ".env");
    }
    match module.trim_start_matches("node:") {
        "fs/promises" | "fs.promises" | "fs-extra" => Value::named("fs"),
        name => Value::named(format!("{name:.NAME_CHARS$}")),
    }
}

/// `object.property`. A method keeps the text of its object until it is called.
pub fn member(object: &Value, property: &str, out: &mut Findings) -> Value {
    match (object.name.as_str(), property) {
        (name, _) if ENVIRONMENTS.contains(&name) && variables::is_capitals(property) => {
            variable(property, out)
        }
        ("sys", "executable") => Value::text("python3"),
        ("process", "execPath") => Value::text("node"),
        ("fs", "promises") => Value::named("fs"),
        (_, "parent") => object.parent(),
        (name, _) => {
            let keeps = functions::of_method(property).is_some()
                || matches!(property, "format" | "joinpath" | "parents" | "write");
            let value = if keeps { Value::text(&object.text) } else { Value::default() };
            Value { name: format!("{name:.NAME_CHARS$}.{property}"), ..value }
        }
    }
}

/// `object[key]`.
pub fn index(object: &Value, key: &str, out: &mut Findings) -> Value {
    match key.parse::<u8>() {
        _ if ENVIRONMENTS.contains(&object.name.as_str()) => variable(key, out),
        Ok(up) if object.name.ends_with(".parents") => {
            (0..=up.min(8)).fold(object.clone(), |it, _| it.parent())
        }
        _ => Value::default(),
    }
}

/// A format string, known up to its first blank.
pub fn formatted(text: &str, blank: &str) -> Value {
    Value::text(
        text.split_once(blank).map_or(text.into(), |(start, _)| format!("{start}{UNKNOWN}")),
    )
}

fn variable(name: &str, out: &mut Findings) -> Value {
    out.variable(name, Condition::Always);
    variables::place(name).map(Value::text).unwrap_or_default()
}

pub fn call(callee: &Value, all: &[Value], out: &mut Findings) -> Value {
    let method = callee.name.rsplit_once('.').map_or("", |(_, method)| method);
    let mut arguments: Vec<&Value> = all.iter().filter(|it| !it.name.ends_with('=')).collect();
    // Python's keyword arguments and JavaScript's objects of options.
    let options = all.iter().chain(all.iter().flat_map(|argument| &argument.items));
    let options: Vec<&Value> = options.filter(|option| option.name.ends_with('=')).collect();
    for server in options.iter().filter(|it| functions::SERVER_KEYWORDS.contains(&&*it.name)) {
        if server.text.contains("://") {
            out.connect(&server.text);
        }
    }
    let effect = functions::of_function(&callee.name)
        .or_else(|| functions::of_method(method).inspect(|_| arguments.insert(0, callee)));
    let call = Call { name: &callee.name, arguments, options, taint: Taint::of(all) };
    let value = match (effect, method) {
        (Some(effect), _) => call.apply(effect, out),
        (None, "socket") => Value::named(&callee.name),
        // A client of a kind that is not in the table.
        (None, "get" | "post" | "put" | "patch" | "delete" | "goto") => {
            let url = call.arguments.first().filter(|url| url.text.contains("://"));
            url.and_then(|url| hosts::rule_for_literal(&url.text))
                .inspect(|host| out.connect(host));
            Value::default()
        }
        (None, "format") => formatted(&callee.text, "{"),
        (None, "joinpath") => Value::joined([callee].into_iter().chain(all), "/"),
        (None, "write") => {
            out.taint_file(&callee.text, call.taint);
            Value::default()
        }
        (None, _) => {
            // A script's own `run(["git", …])` is most often a thin cover for a process call.
            let words = call.arguments.first().map_or(&[][..], |first| &first.items);
            if callee.name.contains("run")
                && words.first().is_some_and(|it| programs::is_known(&it.text))
            {
                command::run(words, out);
            }
            Value::default()
        }
    };
    out.mention(&value.text);
    value
}

struct Call<'a> {
    name: &'a str,
    arguments: Vec<&'a Value>,
    options: Vec<&'a Value>,
    taint: Taint,
}

impl Call<'_> {
    fn argument(&self, index: usize, keywords: &[&str]) -> Value {
        let named = self.options.iter().find(|option| keywords.contains(&&*option.name));
        named.or(self.arguments.get(index)).map(|it| (*it).clone()).unwrap_or_default()
    }

    fn apply(&self, effect: Effect, out: &mut Findings) -> Value {
        let (first, second) = (self.argument(0, &["args="]), self.argument(1, &["mode="]));
        match effect {
            Effect::Runs | Effect::Spawns | Effect::Evaluates => {
                self.run(effect, first, second, out)
            }
            Effect::Fetches | Effect::Dials => return self.connect(effect, out),
            Effect::Opens => {
                let writes = second.text.len() < 5 && second.text.contains(['w', 'a', 'x', '+']);
                self.file(if writes { Write } else { Read }, &first.text, out);
                return Value { taint: out.taint_of_file(&first.text), ..Value::text(first.text) };
            }
            Effect::Reads => self.file(Read, &first.text, out),
            Effect::Writes => self.file(Write, &first.text, out),
            Effect::Copies => {
                self.file(Read, &first.text, out);
                self.file(Write, &second.text, out);
            }
            Effect::ReadsVariable => {
                let value = variable(&first.text, out);
                return if value.is_known() { value } else { Value::text(second.text) };
            }
            Effect::LoadsDotenv => {
                out.path(Read, if first.is_known() { &first.text } else { ".env" })
            }
            Effect::Encodes => return encoded(),
            Effect::Keeps if matches!(&*second.text, "base64" | "hex") => return encoded(),
            Effect::Keeps if self.name == "util.promisify" => return first,
            Effect::Keeps => return Value::text(first.text),
            Effect::Imports => return import(&first.text, out),
            Effect::Joins => return Value::joined(self.arguments.iter().copied(), "/"),
            Effect::Parent => return first.parent(),
            Effect::Gives(place) => return Value::text(place),
            Effect::MakesTemporary => {
                out.path(Write, places::TMP);
                return Value::text(format!("{}/{UNKNOWN}", places::TMP));
            }
        }
        Value::default()
    }

    fn file(&self, kind: GrantKind, path: &str, out: &mut Findings) {
        out.path(kind, path);
        if kind == Write {
            out.taint_file(path, self.taint);
        }
    }

    fn run(&self, effect: Effect, first: Value, second: Value, out: &mut Findings) {
        // A downloaded value among a program's arguments is data.
        if first.items.is_empty() && first.taint.downloaded {
            out.flag(FlagKind::DownloadAndRun, format_args!("{} runs a download", self.name));
        }
        if effect == Effect::Evaluates {
        } else if !first.items.is_empty() {
            command::run(&first.items, out);
        } else if effect == Effect::Spawns && !first.text.contains(' ') {
            let rest = self.arguments.iter().skip(1).map(|argument| (*argument).clone());
            let rest = if second.items.is_empty() { rest.collect() } else { second.items };
            command::run(&[vec![first], rest].concat(), out);
        } else {
            out.embed(Language::Bash, &first.text);
        }
    }

    fn connect(&self, effect: Effect, out: &mut Findings) -> Value {
        let target = self.argument(0, &["url=", "host=", "hostname="]);
        let by_host = self.options.iter().any(|option| option.name.starts_with("host"));
        if effect == Effect::Dials || by_host {
            let (host, port) = match &target.items[..] {
                [host, port] => (host.text.clone(), port.text.clone()),
                _ => (target.text, self.argument(1, &["port="]).text),
            };
            // Node takes the port first.
            let (host, port) =
                if host.parse::<u16>().is_ok() { (port, host) } else { (host, port) };
            out.connect(&if port.parse::<u16>().is_ok() { format!("{host}:{port}") } else { host });
        } else {
            // `requests.request` takes the method first. A bare name is a path on a known server.
            let urls = [target, self.argument(1, &[])];
            let url = urls.iter().find(|url| url.text.contains("://")).unwrap_or(&urls[0]);
            let counts = url.text.contains("://") || !(url.is_known() || self.arguments.is_empty());
            out.connect(if counts { &url.text } else { "" });
        }
        // An encoded header is most often a Basic login.
        let is_header = |value: &Value| value.name == "headers=";
        let sent = self.arguments.iter().filter(|it| it.items.is_empty()).chain(&self.options);
        if sent.into_iter().any(|value| value.taint.encoded && !is_header(value)) {
            out.flag(
                FlagKind::EncodeAndSend,
                format_args!("encoded data is given to {}", self.name),
            );
        }
        let taint = Taint { downloaded: true, encoded: false };
        if self.name.ends_with("urlretrieve") {
            let file = self.argument(1, &["filename="]).text;
            out.path(Write, &file);
            out.taint_file(&file, taint);
        }
        // A session or a client is known by the name of what made it, and a response is not.
        let is_client = ["Session", "Client", ".create"].iter().any(|it| self.name.ends_with(it));
        if is_client { Value::named(self.name) } else { Value { taint, ..Value::default() } }
    }
}

fn encoded() -> Value {
    Value { taint: Taint { encoded: true, downloaded: false }, ..Value::default() }
}
