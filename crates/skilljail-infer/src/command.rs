//! What one command line needs, whether a shell or a script starts it.

use std::path::Path;

use skilljail_core::manifest::GrantKind::{Exec, Read, Write};
use skilljail_core::programs::is_privileged;

use crate::draft::FlagKind;
use crate::findings::{Condition, Findings};
use crate::operands::Operands;
use crate::programs::{self, Role};
use crate::syntax::{Language, Trust};
use crate::value::{Taint, UNKNOWN, Value};
use crate::{places, presets};

/// Wrappers within wrappers, as in `sudo env timeout 5 xargs rm`.
const WRAPPERS: usize = 6;

/// The programs of a `#!` line: `env`, if it is used, and then the interpreter.
pub fn interpreters(text: &str) -> Vec<&str> {
    let line = text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
    let mut words = line.split_whitespace().filter(|it| !it.starts_with('-') && !it.contains('='));
    let mut name = || words.next().and_then(|path| path.rsplit('/').next());
    match name() {
        Some("env") => ["env"].into_iter().chain(name()).collect(),
        other => Vec::from_iter(other),
    }
}

pub fn shebang(text: &str, out: &mut Findings) {
    for name in interpreters(text) {
        out.rule(Exec, name, Condition::Always);
        out.presets(presets::for_command(name, &["run"]));
    }
}

/// Notes the needs of `words`, and gives the command's output.
///
/// The output is named after the program, unless that is an interpreter which was given its code:
/// such a one does not run what is piped to it.
pub fn run(mut words: &[Value], out: &mut Findings) -> Value {
    for _ in 0..WRAPPERS {
        let Some((first, arguments)) = words.split_first() else { break };
        let Some(program) = start(first, out) else {
            Operands::of("", arguments).note(Role::Other, out);
            break;
        };
        match wrapped(program, arguments) {
            Some(inner) => {
                let own = &arguments[..arguments.len() - inner.len()];
                if program == "find" {
                    Operands::of(program, own).note(Role::Reads, out);
                }
                let verbs: Vec<&str> = own.iter().map(|word| word.text.as_str()).collect();
                out.presets(presets::for_command(program, &verbs));
                words = inner;
            }
            None => return plain(program, arguments, out),
        }
    }
    Value::default()
}

/// Notes the program itself, and gives its name if it is one that is installed.
fn start<'a>(word: &'a Value, out: &mut Findings) -> Option<&'a str> {
    let text = word.text.as_str();
    let name = text.rsplit('/').next().unwrap_or(text);
    if text.contains('/') && out.taint_of_file(text).downloaded {
        out.flag(FlagKind::DownloadAndRun, "a downloaded file is run");
    }
    if text.contains('/') && !programs::is_known(name) {
        match places::locate(Read, text, out.cwd.as_deref(), out.sources) {
            Some(place) if places::is_own(&place) => out.rule(Read, &place, Condition::Always),
            Some(place) if place.ends_with(name) && text.contains(['.', '~', '$']) => {
                out.rule(Exec, &place, Condition::Always)
            }
            _ if text.starts_with("/usr/") => out.rule(Exec, name, Condition::Always),
            _ => {}
        }
        return None;
    }
    let looks_like_one = name.starts_with(|c: char| c.is_ascii_lowercase())
        && (out.trust == Trust::Script || !name.contains(['.', '_']));
    if programs::role(name) == Some(Role::Builtin) || programs::SHELL_WRAPPERS.contains(&name) {
    } else if is_privileged(Path::new(name)) {
        out.unmet(format_args!("it uses {name}, which no jail runs"));
    } else if programs::is_known(name) {
        out.rule(Exec, name, Condition::Always);
    } else if looks_like_one && out.trust > Trust::Guess {
        out.rule(Exec, name, Condition::Undefined);
    } else if !name.contains(UNKNOWN) {
        return None;
    }
    Some(name)
}

/// The command that `program` goes on to run.
fn wrapped<'a>(program: &str, arguments: &'a [Value]) -> Option<&'a [Value]> {
    let text = |index: usize| arguments.get(index).map_or("", |word| word.text.as_str());
    let from = match program {
        // This only asks whether a program exists.
        "command" if matches!(text(0), "-v" | "-V") => return Some(&[]),
        "find" => 1 + arguments.iter().position(|word| word.text.starts_with("-exec"))?,
        "uv" | "poetry" if text(0) == "run" && programs::is_known(text(1)) => 1,
        "npx" | "bunx" | "uvx" if presets::names_program(text(0)) => 0,
        _ if program.starts_with("python") && text(0) == "-m" && text(1) == "pip" => 1,
        _ if programs::role(program) == Some(Role::Wrapper) => {
            let is_own = |index: usize| {
                text(index).starts_with(|c: char| c == '-' || c.is_ascii_digit())
                    || text(index).contains('=')
                    || (program == "timeout" && index == 0)
                    || (index > 0 && programs::takes_value(program, text(index - 1)))
            };
            (0..arguments.len()).find(|index| !is_own(*index))?
        }
        _ => return None,
    };
    Some(&arguments[from..])
}

fn plain(program: &str, arguments: &[Value], out: &mut Findings) -> Value {
    let role = programs::role(program).unwrap_or(Role::Other);
    let operands = Operands::of(program, arguments);
    let verbs: Vec<&str> = operands.words.iter().map(|word| word.text.as_str()).collect();
    out.presets(presets::for_command(program, &verbs));
    let first = operands.words.first().map(|word| (*word).clone()).unwrap_or_default();

    let mut output = match program {
        "dirname" => first.parent(),
        "realpath" | "readlink" | "echo" => Value::text(&first.text),
        "pwd" => Value::text(out.cwd.as_deref().unwrap_or(places::WORKSPACE)),
        "mktemp" => {
            out.path(Write, places::TMP);
            Value::text(format!("{}/{UNKNOWN}", places::TMP))
        }
        "printenv" => {
            out.variable(&first.text, Condition::Always);
            Value::default()
        }
        _ => Value::default(),
    };
    output.name = program.into();
    let from_files = arguments.iter().map(|word| out.taint_of_file(&word.text));
    output.taint = from_files.fold(Taint::of(arguments), |all, one| all | one);
    receive(&output, Taint { downloaded: false, ..output.taint }, out);

    if let Some(language) = interpreter(program) {
        let is_inline = |word: &Value| match language {
            Language::Bash => matches!(&*word.text, "-c" | "-lc" | "-ec" | "-ic"),
            Language::Python => word.text == "-c",
            _ => matches!(&*word.text, "-e" | "--eval" | "-p"),
        };
        let reads_input = arguments.iter().any(|word| matches!(&*word.text, "-" | "-s"));
        if !verbs.is_empty() && !reads_input {
            output.name.clear();
            if first.taint.downloaded && language == Language::Bash
                || out.taint_of_file(&first.text).downloaded
            {
                out.flag(FlagKind::DownloadAndRun, format_args!("{program} runs a download"));
            }
        }
        let options = arguments.iter().take_while(|word| word.text.starts_with('-'));
        if program == "eval" || options.into_iter().any(is_inline) {
            out.embed(language, &first.text);
            return output;
        }
    }
    let sourced = matches!(program, "source" | ".");
    operands.note(if sourced { Role::Reads } else { role }, out);
    output.taint.encoded |= role == Role::Encodes && !operands.decodes();
    output.taint.downloaded |= role == Role::Transfers;
    operands.outputs().iter().for_each(|path| out.taint_file(path, output.taint));
    output
}

fn interpreter(program: &str) -> Option<Language> {
    matches!(program, "eval" | "source" | ".")
        .then_some(Language::Bash)
        .or(programs::interprets(program))
}

/// Raises the flags for a `command` that is given data with this `taint`.
pub fn receive(command: &Value, taint: Taint, out: &mut Findings) {
    let program = &command.name;
    if taint.downloaded && interpreter(program).is_some() {
        out.flag(FlagKind::DownloadAndRun, format_args!("a download is piped to {program}"));
    }
    let sends =
        matches!(programs::role(program), Some(Role::Transfers | Role::Dials | Role::Remote));
    if taint.encoded && sends {
        out.flag(FlagKind::EncodeAndSend, format_args!("encoded data is given to {program}"));
    }
}
