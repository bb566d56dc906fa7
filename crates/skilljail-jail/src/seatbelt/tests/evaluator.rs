//! A model of Seatbelt: it parses a profile, and decides as Seatbelt is reported to. It shares no
//! code with the compiler.

use std::cell::RefCell;
use std::iter::Peekable;
use std::path::Path;
use std::str::Chars;

use skilljail_core::policy::FileKind;

use super::matcher::Matcher;
use crate::plan::Plan;
use crate::seatbelt::profile;

/// The operations that are reported to stay allowed under `(deny default)`.
const OPEN_BY_DEFAULT: [&str; 5] =
    ["file-link", "file-clone", "file-map-executable", "process-info", "system-fcntl"];

#[derive(Debug)]
enum Form {
    Word(String),
    Text(String),
    List(Vec<Form>),
}

fn forms(text: &mut Peekable<Chars>, is_nested: bool) -> Vec<Form> {
    let mut found = Vec::new();
    while let Some(c) = text.next() {
        match c {
            ' ' | '\n' => {}
            ';' => _ = text.find(|c| *c == '\n'),
            '(' => found.push(Form::List(forms(text, true))),
            ')' if is_nested => return found,
            '"' => found.push(Form::Text(string(text))),
            _ => {
                let is_letter = |c: &char| c.is_ascii_alphanumeric() || "-*_".contains(*c);
                assert!(is_letter(&c), "a stray {c:?}");
                let rest = std::iter::from_fn(|| text.next_if(is_letter));
                found.push(Form::Word([c].into_iter().chain(rest).collect()));
            }
        }
    }
    assert!(!is_nested, "an open list");
    found
}

fn string(text: &mut Peekable<Chars>) -> String {
    let (mut string, mut written) = (String::new(), 0);
    loop {
        let c = match text.next().expect("an open string") {
            '"' => return string,
            '\\' => {
                written += 1;
                text.next().filter(|c| "\\\"".contains(*c)).expect("an unknown escape")
            }
            c => c,
        };
        written += c.len_utf8();
        assert!(written <= 1025 && !c.is_control(), "unreadable: {string}");
        string.push(c);
    }
}

/// A path, a name or an address, with its vnode type if it is a file.
type Filter = Box<dyn Fn(&str, &str) -> bool>;

/// What a profile's text is read with.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    pub parameters: &'a [(String, String)],
    /// Whether regexes ignore case, on which reports differ.
    pub ignores_case: bool,
}

fn filter(form: &Form, reading: Reading) -> Filter {
    let Form::List(list) = form else { panic!("not a filter: {form:?}") };
    let [Form::Word(name), operands @ ..] = &list[..] else { panic!("not a filter: {form:?}") };
    let parts = || -> Vec<_> {
        assert!(!operands.is_empty(), "an empty {name}");
        operands.iter().map(|operand| filter(operand, reading)).collect()
    };
    let text = match operands.last() {
        Some(Form::Text(text) | Form::Word(text)) => text.clone(),
        Some(Form::List(list)) => match &list[..] {
            [Form::Word(word), Form::Text(name)] if word == "param" => {
                let mut parameters = reading.parameters.iter();
                parameters.find(|(known, _)| known == name).expect("an unset parameter").1.clone()
            }
            _ => String::new(),
        },
        None => String::new(),
    };
    match (name.as_str(), operands) {
        ("require-all", _) => {
            let parts = parts();
            Box::new(move |target, kind| parts.iter().all(|part| part(target, kind)))
        }
        ("require-any" | "require-not", _) => {
            let (parts, wanted) = (parts(), name == "require-any");
            assert!(wanted || parts.len() == 1);
            Box::new(move |target, kind| parts.iter().any(|part| part(target, kind)) == wanted)
        }
        ("subpath", [_]) => {
            assert!(text == "/" || (text.starts_with('/') && !text.ends_with('/')), "{text}");
            Box::new(move |target, _| {
                target
                    .strip_prefix(text.trim_end_matches('/'))
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
        }
        ("regex", [_]) => {
            let matcher = Matcher::new(&text, reading.ignores_case);
            // The last result is cached, since each path is checked for many operations in a row.
            let last = RefCell::new((String::from("\0"), false));
            Box::new(move |target, _| {
                if last.borrow().0 != target {
                    last.replace((target.into(), matcher.finds(target.as_bytes())));
                }
                last.borrow().1
            })
        }
        ("vnode-type", [_]) => Box::new(move |_, kind| kind == text),
        ("literal" | "global-name" | "sysctl-name" | "ipc-posix-name" | "ioctl-command", [_]) => {
            Box::new(move |target, _| target == text)
        }
        ("global-name-prefix" | "sysctl-name-prefix" | "ipc-posix-name-prefix", [_]) => {
            Box::new(move |target, _| target.starts_with(&text))
        }
        ("local" | "remote", [Form::Word(family), socket]) if family == "unix-socket" => {
            filter(socket, reading)
        }
        ("local" | "remote", [Form::Word(family), Form::Text(_)]) => {
            let address = format!("{name} {family} {text}");
            Box::new(move |target, _| match address.strip_suffix('*') {
                Some(any_port) => target.starts_with(any_port),
                None => target == address,
            })
        }
        ("target" | "socket-domain" | "iokit-registry-entry-class", [_]) => {
            Box::new(move |target, _| target == text)
        }
        ("fcntl-command", _) => {
            let numbers = format!("{operands:?}");
            Box::new(move |target, _| numbers.contains(&format!("\"{target}\"")))
        }
        // No test uses a sandbox extension or an XPC service.
        ("extension" | "xpc-service-name-prefix", [_]) => Box::new(|_, _| false),
        _ => panic!("an unknown filter: {form:?}"),
    }
}

struct Rule {
    allows: bool,
    operations: Vec<String>,
    filters: Vec<Filter>,
}

pub struct Sandbox(Vec<Rule>);

impl Sandbox {
    /// The sandbox of `plan`, with its proxy on port 50000.
    pub fn of(plan: &Plan, ignores_case: bool) -> Self {
        let profile = profile::compile(plan, "/init".as_ref(), 50000).unwrap();
        Self::parse(&profile.text, Reading { parameters: &profile.parameters, ignores_case })
    }

    pub fn parse(text: &str, reading: Reading) -> Self {
        assert!(text.is_ascii(), "a profile that is not ASCII");
        let is_message = |form: &&Form| matches!(form, Form::List(list) if matches!(&list[0], Form::Word(word) if word == "with"));
        let rule = |form: &Form| {
            let Form::List(list) = form else { panic!("not a rule: {form:?}") };
            let words = list.iter().map_while(|form| {
                if let Form::Word(word) = form { Some(word.clone()) } else { None }
            });
            let mut words: Vec<_> = words.collect();
            let filters = list[words.len()..].iter().filter(|form| !is_message(form));
            let filters = filters.map(|form| filter(form, reading)).collect();
            let action = words.remove(0);
            assert!(["allow", "deny"].contains(&&*action), "{action}");
            Rule { allows: action == "allow", operations: words, filters }
        };
        let rules = text.strip_prefix("(version 1)\n(deny default ").expect("no default");
        Self(
            forms(&mut format!("(deny default {rules}").chars().peekable(), false)
                .iter()
                .map(rule)
                .collect(),
        )
    }

    /// Reports differ on whether the last rule always wins, or an operation's own rules beat those
    /// of its wildcard family. No decision may depend on which is true.
    fn decide(&self, operation: &str, target: &str, kind: &str) -> bool {
        let is_family = |name: &String| {
            name.strip_suffix('*').is_some_and(|family| operation.starts_with(family))
        };
        let is_own = |rule: &Rule| rule.operations.iter().any(|name| name == operation);
        let fits = |rule: &&Rule| {
            rule.filters.is_empty() || rule.filters.iter().any(|filter| filter(target, kind))
        };
        let named = self
            .0
            .iter()
            .rev()
            .filter(|rule| is_own(rule) || rule.operations.iter().any(is_family));
        let Some(last) = named.clone().find(fits) else {
            return OPEN_BY_DEFAULT.iter().any(|open| operation.starts_with(open));
        };
        if !is_own(last) {
            let own = named.filter(|rule| is_own(rule)).find(fits);
            assert!(
                own.is_none_or(|own| own.allows == last.allows),
                "{operation} {target} is ambiguous"
            );
        }
        last.allows
    }

    pub fn allows(&self, operation: &str, target: impl AsRef<Path>) -> bool {
        self.allows_for(operation, target, FileKind::File)
    }

    pub fn allows_for(&self, operation: &str, target: impl AsRef<Path>, kind: FileKind) -> bool {
        let kind = match kind {
            FileKind::File => "REGULAR-FILE",
            FileKind::Folder => "DIRECTORY",
            FileKind::Special => "SYMLINK",
        };
        self.decide(operation, target.as_ref().to_str().unwrap(), kind)
    }

    pub fn rule_count(&self) -> usize {
        self.0.len()
    }
}
