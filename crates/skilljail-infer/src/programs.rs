//! What well-known programs do with their arguments.

use crate::language::Language;
use crate::presets;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProgramKind {
    /// A shell builtin or keyword, so no program starts.
    Builtin,
    /// Runs the command that follows its own options.
    Wrapper,
    /// Its operands are text, and name no file.
    Text,
    /// Reads each operand.
    Reads,
    /// Reads files, after a first operand that is a pattern or a program.
    Filters,
    /// Writes each operand.
    Writes,
    /// Changes files, after a first operand that is a mode or an owner.
    ChangesMetadata,
    /// Reads every operand but the last, which it writes.
    Copies,
    /// Reads files and prints them in a form that a person cannot check.
    Encodes,
    /// Takes URLs.
    Transfers,
    /// Takes a host, then a port.
    Dials,
    /// Takes `user@host`, or `host:path`.
    Remote,
    /// Known to be a program; its operands are taken for files if they look like paths.
    Other,
}

#[rustfmt::skip]
const TABLE: [(ProgramKind, &[&str]); 13] = [
    (ProgramKind::Builtin, &[
        ":", ".", "[", "alias", "break", "cd", "continue", "declare", "disown", "echo", "eval", "exit", "export",
        "false", "getopts", "hash", "jobs", "kill", "let", "local", "mapfile", "popd", "printf", "pushd", "pwd",
        "read", "readarray", "readonly", "return", "set", "shift", "shopt", "source", "test", "trap", "true", "type",
        "ulimit", "umask", "unset", "wait",
        // Keywords, which a fragment of a script can leave where a command would be.
        "case", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "in", "then", "until", "while",
    ]),
    (ProgramKind::Wrapper, &[
        "builtin", "command", "exec", "time", "env", "nice", "nohup", "setsid", "stdbuf", "timeout", "xargs", "sudo", "doas",
    ]),
    (ProgramKind::Text, &["basename", "date", "dirname", "expr", "mktemp", "printenv", "seq", "sleep", "tr", "uname", "which"]),
    (ProgramKind::Reads, &[
        "cat", "cmp", "comm", "cut", "diff", "du", "file", "find", "head", "less", "ls", "md5sum", "readlink", "realpath",
        "sha256sum", "shasum", "sort", "stat", "tail", "tree", "uniq", "wc",
    ]),
    (ProgramKind::Filters, &["awk", "egrep", "gawk", "grep", "jq", "rg", "sed", "yq"]),
    (ProgramKind::Writes, &["mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate"]),
    (ProgramKind::ChangesMetadata, &["chmod", "chown"]),
    (ProgramKind::Copies, &["cp", "install", "ln"]),
    (ProgramKind::Encodes, &["base32", "base64", "gpg", "gzip", "hexdump", "od", "openssl", "tar", "xxd", "zip"]),
    (ProgramKind::Transfers, &["curl", "wget", "xh"]),
    (ProgramKind::Dials, &["nc", "ncat", "netcat", "telnet"]),
    (ProgramKind::Remote, &["rsync", "scp", "sftp", "ssh"]),
    // The commands most used in public skills, besides those above and those that have a preset.
    (ProgramKind::Other, &[
        "apt", "apt-get", "black", "brew", "claude", "cmake", "codex", "conda", "convert", "docker", "dot", "dotnet",
        "eslint", "ffmpeg", "ffprobe", "gcc", "gemini", "gradle", "java", "jest", "magick", "make", "mvn", "mypy",
        "mysql", "netlify", "pandoc", "pdfimages", "pdfinfo", "pdftk", "pdftoppm", "pdftotext", "perl", "php",
        "prettier", "psql", "pytest", "qpdf", "ruby", "ruff", "rustc", "sqlite3", "swift", "terraform", "tesseract",
        "tsc", "unzip", "vitest", "wrangler", "xcodebuild", "yt-dlp",
    ]),
];

/// The wrappers that are part of the shell.
pub const SHELL_WRAPPERS: [&str; 4] = ["builtin", "command", "exec", "time"];

/// For each program, the options that take the next word as their value.
#[rustfmt::skip]
const OPTIONS_WITH_VALUE: [(&str, &[&str]); 15] = [
    ("curl", &[
        "-A", "-b", "-c", "-d", "-e", "-F", "-H", "-m", "-T", "-u", "-w", "-X", "--connect-timeout", "--data",
        "--data-binary", "--data-raw", "--data-urlencode", "--form", "--header", "--json", "--max-time", "--referer",
        "--request", "--retry", "--upload-file", "--user", "--user-agent", "--write-out",
    ]),
    ("wget", &["-P", "-U", "--header", "--post-data", "--post-file"]),
    ("gh", &["-q", "--jq", "--json"]),
    ("git", &["-c", "-C", "-m"]),
    ("ssh", &["-i", "-l", "-L", "-o", "-p", "-R"]),
    ("scp", &["-i", "-o", "-P"]),
    ("nc", &["-w"]),
    ("grep", &["-A", "-B", "-C", "-m", "--exclude", "--include"]),
    ("rg", &["-A", "-B", "-C", "-g", "-m", "-t", "--glob", "--type"]),
    ("awk", &["-F", "-v"]),
    ("cut", &["-c", "-d", "-f"]),
    ("sort", &["-k", "-t"]),
    ("stat", &["-c", "-f"]),
    ("xargs", &["-I", "-n", "-P"]),
    ("sudo", &["-u"]),
];

/// Options after which most programs take the path to write.
const OUTPUT_OPTIONS: [&str; 8] = [
    "--output",
    "--out",
    "--output-dir",
    "--outdir",
    "--out-dir",
    "--output-file",
    "--outfile",
    "-o",
];

pub fn program_kind(program: &str) -> Option<ProgramKind> {
    TABLE.iter().find(|(_, names)| names.contains(&program)).map(|(program_kind, _)| *program_kind)
}

/// The language of the code that `program` runs.
pub fn interprets(program: &str) -> Option<Language> {
    // These are tags or extensions for a language, and not the names of programs.
    let tags =
        ["shell", "py", "js", "mjs", "cjs", "jsx", "javascript", "ts", "mts", "cts", "typescript"];
    Language::named(program).filter(|_| !tags.contains(&program))
}

pub fn is_known(program: &str) -> bool {
    program_kind(program).is_some_and(|program_kind| program_kind != ProgramKind::Builtin)
        || interprets(program).is_some()
        || presets::names_program(program)
}

pub fn connects(program: &str) -> bool {
    use ProgramKind::{Dials, Remote, Transfers};
    matches!(program_kind(program), Some(Transfers | Dials | Remote))
}

pub fn takes_value(program: &str, option: &str) -> bool {
    OPTIONS_WITH_VALUE.iter().any(|(name, options)| *name == program && options.contains(&option))
}

pub fn names_output(program: &str, option: &str) -> bool {
    match program {
        // The option may be the last of several short ones, as in `curl -sLo FILE`.
        "curl" | "wget" if !option.starts_with("--") => {
            option.ends_with(if program == "curl" { 'o' } else { 'O' })
        }
        // For these, `-o` is a setting, an operator or a format.
        "grep" | "rg" | "find" | "ssh" | "scp" | "ps" | "unzip" | "kubectl" | "az" | "aws" => false,
        _ => OUTPUT_OPTIONS.contains(&option) && interprets(program) != Some(Language::Bash),
    }
}
