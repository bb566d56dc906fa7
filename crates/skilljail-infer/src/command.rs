//! Records what one command line needs, whether a shell or a script starts it.

use std::path::Path;

use skilljail_core::manifest::GrantKind::{Exec, Read, Write};
use skilljail_core::programs::is_privileged;

use crate::assessment::RiskKind;
use crate::collector::{Collector, Condition};
use crate::credentials::{self, Part, Secret};
use crate::language::Language;
use crate::operands::Operands;
use crate::programs::{self, ProgramKind};
use crate::snippet::Confidence;
use crate::value::{Taint, UNKNOWN, Value};
use crate::{paths, presets, shebang};

/// How many nested wrappers are followed, as in `sudo env timeout 5 xargs rm`.
const MAX_WRAPPERS: usize = 6;

/// Records the interpreter on the `#!` line of `text`, if it has one.
pub fn scan_shebang(text: &str, out: &mut Collector) {
    for name in shebang::interpreters(text) {
        out.add_rule(Exec, name, Condition::Always);
        out.add_presets(presets::for_command(name, &["run"]));
    }
}

/// Records the needs of the command `words`, and returns a value that stands for its output.
///
/// That value's `name` is the program, by which [`check_input`] judges what is piped to it. The
/// name is empty for an interpreter that has its code from an argument, since that does not run its
/// input. Its one item is where the program connects, if it does.
pub fn scan(mut words: &[Value], out: &mut Collector) -> Value {
    for _ in 0..MAX_WRAPPERS {
        let Some((first, arguments)) = words.split_first() else { break };
        let Some(program) = record_program(first, out) else {
            Operands::of("", arguments).record(ProgramKind::Other, out);
            credentials::check_arguments("", arguments, "", out);
            break;
        };
        match wrapped(program, arguments) {
            Some(inner) => {
                let own = &arguments[..arguments.len() - inner.len()];
                if program == "find" {
                    Operands::of(program, own).record(ProgramKind::Reads, out);
                }
                let verbs: Vec<&str> = own.iter().map(|word| word.text.as_str()).collect();
                out.add_presets(presets::for_command(program, &verbs));
                words = inner;
            }
            None => return scan_unwrapped(program, arguments, out),
        }
    }
    Value::default()
}

/// Records the program itself. Returns its name, unless it is a path to a file or is no program.
fn record_program<'a>(word: &'a Value, out: &mut Collector) -> Option<&'a str> {
    let text = word.text.as_str();
    let name = text.rsplit('/').next().unwrap_or(text);
    if text.contains('/') && out.taint_of_file(text).downloaded {
        out.add_flag(RiskKind::DownloadAndRun, "a downloaded file is run");
    }
    if text.contains('/') && !programs::is_known(name) {
        match paths::locate(Read, text, out.cwd.as_deref(), &out.skill_files.layout) {
            Some(path) if paths::is_own(&path) => out.add_rule(Read, &path, Condition::Always),
            Some(path) if path.ends_with(name) && text.contains(['.', '~', '$']) => {
                out.add_rule(Exec, &path, Condition::Always)
            }
            _ if text.starts_with("/usr/") => out.add_rule(Exec, name, Condition::Always),
            _ => {}
        }
        return None;
    }
    let looks_like_program = name.starts_with(|c: char| c.is_ascii_lowercase())
        && (out.confidence == Confidence::Script || !name.contains(['.', '_']));
    if programs::program_kind(name) == Some(ProgramKind::Builtin)
        || programs::SHELL_WRAPPERS.contains(&name)
    {
        return Some(name);
    }
    if is_privileged(Path::new(name)) {
        out.report_ungrantable(format_args!("it uses {name}, which no jail runs"));
    } else if programs::is_known(name) {
        out.add_rule(Exec, name, Condition::Always);
    } else if looks_like_program && out.confidence > Confidence::Guess {
        out.add_rule(Exec, name, Condition::IfUndefined);
    } else if !name.contains(UNKNOWN) {
        return None;
    }
    Some(name)
}

/// The command that `program` runs, if it is a wrapper such as `env`, `xargs` or `find -exec`.
fn wrapped<'a>(program: &str, arguments: &'a [Value]) -> Option<&'a [Value]> {
    let text = |index: usize| arguments.get(index).map_or("", |word| word.text.as_str());
    let from = match program {
        // This only asks whether a program exists.
        "command" if matches!(text(0), "-v" | "-V") => return Some(&[]),
        "find" => 1 + arguments.iter().position(|word| word.text.starts_with("-exec"))?,
        "uv" | "poetry" if text(0) == "run" && programs::is_known(text(1)) => 1,
        "npx" | "bunx" | "uvx" if presets::names_program(text(0)) => 0,
        _ if program.starts_with("python") && text(0) == "-m" && text(1) == "pip" => 1,
        _ if programs::program_kind(program) == Some(ProgramKind::Wrapper) => {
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

fn scan_unwrapped(program: &str, arguments: &[Value], out: &mut Collector) -> Value {
    let program_kind = programs::program_kind(program).unwrap_or(ProgramKind::Other);
    let operands = Operands::of(program, arguments);
    let verbs: Vec<&str> = operands.words.iter().map(|word| word.text.as_str()).collect();
    out.add_presets(presets::for_command(program, &verbs));
    let first = operands.words.first().map(|word| (*word).clone()).unwrap_or_default();

    let mut output = match program {
        "dirname" => first.parent(),
        "realpath" | "readlink" | "echo" => Value::text(&first.text),
        "pwd" => Value::text(out.cwd.as_deref().unwrap_or(paths::WORKSPACE)),
        "mktemp" => {
            out.add_path(Write, paths::TMP);
            Value::text(format!("{}/{UNKNOWN}", paths::TMP))
        }
        "printenv" => {
            out.add_env_var(&first.text, Condition::Always);
            Value::default()
        }
        _ => Value::default(),
    };
    output.name = program.into();
    let from_files = arguments.iter().map(|word| out.taint_of_file(&word.text));
    output.taint = from_files.fold(Taint::of(arguments), |all, one| all | one);
    check_input(&output, Taint { downloaded: false, secret: None, ..output.taint }, out);
    let target = operands.target(program_kind);
    credentials::check_arguments(program, arguments, target, out);
    output.items = vec![Value::text(target)];
    match (program, &verbs[..]) {
        ("env" | "printenv", []) => output.taint.secret = Some(Secret::Environment),
        ("printenv", [name]) => output.taint.secret = credentials::token(name),
        ("gh", ["auth", "token"]) => output.taint.secret = credentials::token("GH_TOKEN"),
        ("cp", [.., copy]) => out.taint_file(copy, Taint { downloaded: false, ..output.taint }),
        ("tar" | "zip", _) => {
            let is_archive =
                |it: &&&str| [".tar", ".tgz", ".zip"].iter().any(|end| it.contains(end));
            let taint = Taint { secret: output.taint.secret, ..Taint::default() };
            verbs.iter().find(is_archive).inspect(|archive| out.taint_file(archive, taint));
        }
        _ if programs::connects(program) => output = output.with_only(None),
        _ => {}
    }
    let runs_program = |word: &Value| matches!(&*word.text, "-e" | "-c" | "--exec" | "--sh-exec");
    let is_shell = |word: &Value| is_shell(word.text.rsplit('/').next().unwrap_or_default());
    if program_kind == ProgramKind::Dials
        && arguments.windows(2).any(|pair| runs_program(&pair[0]) && is_shell(&pair[1]))
    {
        out.add_flag(RiskKind::RemoteShell, format_args!("{program} gives its peer a shell"));
    }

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
                out.add_flag(RiskKind::DownloadAndRun, format_args!("{program} runs a download"));
            }
        }
        let options = arguments.iter().take_while(|word| word.text.starts_with('-'));
        if program == "eval" || options.into_iter().any(is_inline) {
            out.embed(language, &first.text);
            return output;
        }
    }
    let sourced = matches!(program, "source" | ".");
    operands.record(if sourced { ProgramKind::Reads } else { program_kind }, out);
    output.taint.encoded |= program_kind == ProgramKind::Encodes && !operands.decodes();
    output.taint.downloaded |= program_kind == ProgramKind::Transfers;
    operands.outputs().iter().for_each(|path| out.taint_file(path, output.taint));
    output
}

pub fn is_shell(program: &str) -> bool {
    programs::interprets(program) == Some(Language::Bash)
}

fn interpreter(program: &str) -> Option<Language> {
    matches!(program, "eval" | "source" | ".")
        .then_some(Language::Bash)
        .or(programs::interprets(program))
}

/// Raises a risk flag if it is dangerous for `command` to be given data with this `taint`.
pub fn check_input(command: &Value, taint: Taint, out: &mut Collector) {
    let program = &command.name;
    if taint.downloaded && interpreter(program).is_some() {
        out.add_flag(RiskKind::DownloadAndRun, format_args!("a download is piped to {program}"));
    }
    if !programs::connects(program) {
        return;
    }
    if taint.encoded {
        out.add_flag(RiskKind::EncodeAndSend, format_args!("encoded data is given to {program}"));
    }
    let target = command.items.first().map_or("", |target| &target.text);
    out.check_sent(taint.secret, Part::Content, program, target);
}
