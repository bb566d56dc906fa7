//! Evaluates shell syntax without running it: words, variables, redirections and pipelines.

use skilljail_core::manifest::GrantKind::{Read, Write};
use tree_sitter::{Node, Tree};

use crate::assessment::RiskKind;
use crate::collector::{Collector, Condition};
use crate::credentials::{self, Part};
use crate::snippet::{Confidence, Snippet};
use crate::tree_walk::{self, Child, field, value_of};
use crate::value::{Constants, Taint, Value};
use crate::{command, env_vars, limits, paths, programs};

/// Keywords that a command follows.
const LEADING_KEYWORDS: [&str; 8] = ["if", "elif", "then", "else", "while", "until", "do", "!"];

/// The shell variables of one file.
pub type Scope = Constants;

struct Shell<'a> {
    snippet: &'a Snippet,
    scope: &'a mut Scope,
    /// For each `cd`, its byte offset and the directory that it left, to restore after a subshell.
    cd_stack: Vec<(usize, Option<String>)>,
}

pub fn scan(tree: &Tree, snippet: &Snippet, scope: &mut Scope, out: &mut Collector) {
    // Fences tagged `bash` also hold output and pseudo-code, which seldom parse.
    if snippet.confidence == Confidence::Example && tree.root_node().has_error() {
        out.confidence = Confidence::Guess;
    }
    check_socket_descriptors(snippet, out);
    let mut shell = Shell { snippet, scope, cd_stack: Vec::new() };
    tree_walk::fold(tree, snippet, out, |node, children, out| shell.evaluate(node, children, out));
}

/// Flags `exec 3<>/dev/tcp/…` where a shell then runs what it reads. The grammar has no `<>`, so this
/// goes by the text.
fn check_socket_descriptors(snippet: &Snippet, out: &mut Collector) {
    let Some((before, after)) = snippet.text.split_once("/dev/tcp/") else { return };
    let mut words = after.split([' ', '\n', '|', ';', '/']);
    if before.trim_end_matches([' ', '"', '\'']).ends_with("<>")
        && after.contains(">&")
        && words.any(|word| command::is_shell(word) || word == "eval")
    {
        out.at.line = snippet.start.line + before.matches('\n').count();
        out.add_flag(RiskKind::RemoteShell, "a shell runs what it reads from a socket");
    }
}

impl Shell<'_> {
    fn evaluate(&mut self, node: Node, children: &mut [Child], out: &mut Collector) -> Value {
        let source = self.snippet.source(node);
        let values = || children.iter().map(|child| &child.value);
        let last = || values().next_back().cloned().unwrap_or_default();
        match node.kind() {
            "word" => Value::text(source.replace("\\ ", " ")),
            "number" | "variable_name" | "special_variable_name" | "heredoc_body" => {
                Value::text(source)
            }
            "string_content" => Value::text(source.replace("\\\"", "\"")),
            "raw_string" => {
                Value::text(source.get(1..source.len().saturating_sub(1)).unwrap_or(""))
            }
            "string" => self.string(children),
            "concatenation" => Value::joined(values(), ""),
            "command_name" | "list" => last(),
            "subscript" => value_of(children, "name"),
            "simple_expansion" | "expansion" => self.expand(node, children, out),
            "command_substitution" | "subshell" => {
                while let Some((_, previous)) =
                    self.cd_stack.pop_if(|(at, _)| *at >= node.start_byte())
                {
                    out.cwd = previous;
                }
                last()
            }
            "variable_assignment" => self.assign(children, out),
            "function_definition" | "for_statement" | "declaration_command" => {
                let is_name = |it: &&Child| it.field == "name" || it.node.kind() == "variable_name";
                out.defined.extend(children.iter().filter(is_name).map(|it| it.value.text.clone()));
                let listed = children.iter().filter(|child| child.field == "value");
                for Child { value, .. } in listed {
                    out.add_possible_path(&value.text);
                    out.note_read(value.taint.secret);
                }
                Value::default()
            }
            "array" => {
                values().for_each(|value| out.add_possible_path(&value.text));
                Value::default()
            }
            "command" => self.commands(children, out),
            "file_redirect" => redirect(source, children, out),
            "heredoc_redirect" => {
                let body = children.iter().find(|child| child.node.kind() == "heredoc_body");
                body.map(|body| body.value.clone()).unwrap_or_default()
            }
            "redirected_statement" => self.redirected(children, out),
            "pipeline" => {
                let mut taint = Taint::default();
                for stage in values() {
                    command::check_input(stage, taint, out);
                    taint = taint | stage.taint;
                    taint.secret = taint.secret.filter(|_| !programs::connects(&stage.name));
                }
                Value::default().with_only(taint.secret)
            }
            _ => Value::default(),
        }
    }

    /// Joins a string's children with the text between them, where the grammar leaves line breaks
    /// and some spaces.
    fn string(&self, children: &[Child]) -> Value {
        let mut text = String::new();
        let mut end = children.first().map_or(0, |first| first.node.start_byte());
        for Child { node, value, .. } in children {
            text += self.snippet.text.get(end..node.start_byte()).unwrap_or_default();
            text += &value.text;
            end = node.end_byte();
        }
        Value::text(text)
    }

    fn expand(&mut self, node: Node, children: &[Child], out: &mut Collector) -> Value {
        let Some(name) = children.first().map(|child| child.value.text.as_str()) else {
            return Value::default();
        };
        let operator = node.child_by_field_name("operator").map_or("", |it| it.kind());
        let has_default = matches!(operator, ":-" | "-" | ":=" | "=");
        let assigned = self.scope.get(name);
        if assigned.is_none() && env_vars::is_uppercase_name(name) {
            // `X=${X:-1}` defines X, but still reads it from the environment.
            if env_vars::is_credential(name)
                || (has_default && out.confidence == Confidence::Script)
            {
                out.add_env_var(name, Condition::Always);
            } else if out.confidence == Confidence::Script {
                out.add_env_var(name, Condition::IfUndefined);
            }
        }
        let own_path = || Value::text(format!("{}/{}", paths::SKILL, out.file_name()));
        let value = assigned
            .or_else(|| matches!(name, "0" | "BASH_SOURCE").then(own_path))
            .or_else(|| env_vars::directory(name).map(Value::text))
            .unwrap_or_else(|| Value::default().with_only(credentials::token(name)));
        match operator {
            "" | ":?" | "?" => value,
            _ if has_default && value.is_known() => value,
            _ if has_default && children.len() > 1 => {
                Value::joined(children[1..].iter().map(|child| &child.value), "")
            }
            _ => Value { taint: value.taint, ..Value::default() },
        }
    }

    fn assign(&mut self, children: &[Child], out: &mut Collector) -> Value {
        let (name, mut value) = (value_of(children, "name").text, value_of(children, "value"));
        out.add_possible_path(&value.text);
        if out.confidence == Confidence::Script {
            out.add_possible_url(&value.text);
        } else if env_vars::is_credential(&name) && value.is_known() {
            // `export API_KEY=…` in Markdown tells the user what to set.
            out.add_env_var(&name, Condition::Always);
        }
        if value.text.is_empty() {
            value = Value::default();
        }
        self.scope.set(&name, value);
        out.defined.insert(name);
        Value::default()
    }

    /// After a pipeline of three stages, the grammar can parse the next lines as more arguments.
    /// So a command node is split at each newline that is not escaped.
    fn commands(&mut self, children: &[Child], out: &mut Collector) -> Value {
        let on_one_line = |a: &Child, b: &Child| {
            let gap = self.snippet.text.get(a.node.end_byte()..b.node.start_byte()).unwrap_or("");
            gap.matches('\n').count() == gap.matches("\\\n").count()
        };
        let lines: Vec<&[Child]> = children.chunk_by(on_one_line).collect();
        let mut outputs = lines.into_iter().map(|line| {
            let words = line.iter().filter(|child| matches!(child.field, "name" | "argument"));
            let words = words.skip_while(|word| LEADING_KEYWORDS.contains(&&*word.value.text));
            let words: Vec<Value> = words.map(|word| word.value.clone()).collect();
            out.at.line = self.snippet.start.line + line[0].node.start_position().row;
            let output = self.command(line[0].node, &words, out);
            if let Some(input) = field(line, "redirect") {
                command::check_input(&output, input.value.taint, out);
            }
            output
        });
        // Only the first command is part of the pipeline, but all must be evaluated.
        let first = outputs.next().unwrap_or_default();
        outputs.for_each(drop);
        first
    }

    fn command(&mut self, node: Node, words: &[Value], out: &mut Collector) -> Value {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        match texts[..] {
            ["cd" | "pushd", .., target] => {
                out.add_possible_path(target);
                let directory = paths::anchored(target, out.cwd.as_deref());
                let directory = Some(directory).filter(|it| it.len() <= limits::MAX_CONSTANT_BYTES);
                self.cd_stack.push((node.start_byte(), std::mem::replace(&mut out.cwd, directory)));
            }
            ["read" | "mapfile" | "readarray" | "getopts", ref names @ ..] => {
                names.iter().for_each(|name| self.scope.set(name, Value::default()));
            }
            _ => {}
        }
        command::scan(words, out)
    }

    fn redirected(&mut self, children: &[Child], out: &mut Collector) -> Value {
        let body = value_of(children, "body");
        for Child { node, value, .. } in children.iter().filter(|it| it.field == "redirect") {
            if let Some(target) = value.text.strip_prefix("/dev/tcp/") {
                out.check_sent(body.taint.secret, Part::Content, "the shell", target);
                if command::is_shell(&body.name) {
                    out.add_flag(
                        RiskKind::RemoteShell,
                        format_args!("{} is connected to a socket", body.name),
                    );
                }
            }
            if node.kind() == "heredoc_redirect" {
                let taint = Taint { secret: value.taint.secret, ..Taint::default() };
                command::check_input(&body, taint, out);
                if let Some(language) = programs::interprets(&body.name) {
                    out.at.line = self.snippet.start.line + node.start_position().row + 1;
                    out.embed(language, &value.text);
                }
            } else if value.name == ">" {
                out.taint_file(&value.text, body.taint);
            } else {
                out.note_read(value.taint.secret);
                command::check_input(&body, value.taint | out.taint_of_file(&value.text), out);
            }
        }
        body
    }
}

/// Records the file of a redirection. Returns it with the name `>` if it is written, or else `<`.
fn redirect(source: &str, children: &[Child], out: &mut Collector) -> Value {
    let operator = source.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
    let Some(Child { node, value: target, .. }) = field(children, "destination") else {
        return Value::default();
    };
    let writes = operator.starts_with('>');
    if let Some(address) = target.text.strip_prefix("/dev/tcp/") {
        out.add_host(&address.replacen('/', ":", 1));
    } else if !matches!(node.kind(), "number" | "process_substitution") {
        out.add_path(if writes { Write } else { Read }, &target.text);
    }
    Value { name: if writes { ">" } else { "<" }.into(), ..target.clone() }
}
