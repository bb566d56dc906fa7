//! Evaluates shell syntax: words, variables, redirections and pipelines.

use skilljail_core::manifest::GrantKind::{Read, Write};
use tree_sitter::{Node, Tree};

use crate::findings::{Condition, Findings};
use crate::syntax::{self, Child, Snippet, Trust, field, value_of};
use crate::value::{Constants, Taint, Value};
use crate::{command, limits, places, programs, variables};

/// Keywords that a command follows.
const OPENERS: [&str; 8] = ["if", "elif", "then", "else", "while", "until", "do", "!"];

/// The variables of one file.
pub type Scope = Constants;

struct Shell<'a> {
    snippet: &'a Snippet,
    scope: &'a mut Scope,
    /// Each `cd`: where it is in the text, and the folder that it left.
    moves: Vec<(usize, Option<String>)>,
}

pub fn scan(tree: &Tree, snippet: &Snippet, scope: &mut Scope, out: &mut Findings) {
    // Fences tagged `bash` also hold output and pseudo-code, which seldom parse.
    if snippet.trust == Trust::Example && tree.root_node().has_error() {
        out.trust = Trust::Guess;
    }
    let mut shell = Shell { snippet, scope, moves: Vec::new() };
    syntax::fold(tree, snippet, out, |node, children, out| shell.evaluate(node, children, out));
}

impl Shell<'_> {
    fn evaluate(&mut self, node: Node, children: &mut [Child], out: &mut Findings) -> Value {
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
                while let Some((_, left)) = self.moves.pop_if(|(at, _)| *at >= node.start_byte()) {
                    out.cwd = left;
                }
                last()
            }
            "variable_assignment" => self.assign(children, out),
            "function_definition" | "for_statement" | "declaration_command" => {
                let is_name = |it: &&Child| it.field == "name" || it.node.kind() == "variable_name";
                out.defined.extend(children.iter().filter(is_name).map(|it| it.value.text.clone()));
                let listed = children.iter().filter(|child| child.field == "value");
                listed.for_each(|child| out.mention(&child.value.text));
                Value::default()
            }
            "array" => {
                values().for_each(|value| out.mention(&value.text));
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
                    command::receive(stage, taint, out);
                    taint = taint | stage.taint;
                }
                Value::default()
            }
            _ => Value::default(),
        }
    }

    /// The grammar leaves line breaks and some spaces between a string's children.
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

    fn expand(&mut self, node: Node, children: &[Child], out: &mut Findings) -> Value {
        let Some(name) = children.first().map(|child| child.value.text.as_str()) else {
            return Value::default();
        };
        let operator = node.child_by_field_name("operator").map_or("", |it| it.kind());
        let has_default = matches!(operator, ":-" | "-" | ":=" | "=");
        let assigned = self.scope.get(name);
        if assigned.is_none() && variables::is_capitals(name) {
            // `X=${X:-1}` defines X, and takes it from the environment all the same.
            if variables::is_credential(name) || (has_default && out.trust == Trust::Script) {
                out.variable(name, Condition::Always);
            } else if out.trust == Trust::Script {
                out.variable(name, Condition::Undefined);
            }
        }
        let own_path = || Value::text(format!("{}/{}", places::SKILL, out.file_name()));
        let value = assigned
            .or_else(|| matches!(name, "0" | "BASH_SOURCE").then(own_path))
            .or_else(|| variables::place(name).map(Value::text))
            .unwrap_or_default();
        match operator {
            "" | ":?" | "?" => value,
            _ if has_default && value.is_known() => value,
            _ if has_default && children.len() > 1 => {
                Value::joined(children[1..].iter().map(|child| &child.value), "")
            }
            _ => Value { taint: value.taint, ..Value::default() },
        }
    }

    fn assign(&mut self, children: &[Child], out: &mut Findings) -> Value {
        let (name, mut value) = (value_of(children, "name").text, value_of(children, "value"));
        out.mention(&value.text);
        if out.trust == Trust::Script {
            out.literal_url(&value.text);
        } else if variables::is_credential(&name) && value.is_known() {
            // `export API_KEY=…` on a page tells the user what to set.
            out.variable(&name, Condition::Always);
        }
        if value.text.is_empty() {
            value = Value::default();
        }
        self.scope.set(&name, value);
        out.defined.insert(name);
        Value::default()
    }

    /// After a pipeline of three stages, the grammar can take the next lines for more arguments.
    /// So a command is cut wherever a line really ends.
    fn commands(&mut self, children: &[Child], out: &mut Findings) -> Value {
        let on_one_line = |a: &Child, b: &Child| {
            let gap = self.snippet.text.get(a.node.end_byte()..b.node.start_byte()).unwrap_or("");
            gap.matches('\n').count() == gap.matches("\\\n").count()
        };
        let lines: Vec<&[Child]> = children.chunk_by(on_one_line).collect();
        let mut outputs = lines.into_iter().map(|line| {
            let words = line.iter().filter(|child| matches!(child.field, "name" | "argument"));
            let words = words.skip_while(|word| OPENERS.contains(&&*word.value.text));
            let words: Vec<Value> = words.map(|word| word.value.clone()).collect();
            out.at.line = self.snippet.start.line + line[0].node.start_position().row;
            let output = self.command(line[0].node, &words, out);
            if let Some(input) = field(line, "redirect") {
                command::receive(&output, input.value.taint, out);
            }
            output
        });
        // The first is the one that a pipe leads to.
        let first = outputs.next().unwrap_or_default();
        outputs.for_each(drop);
        first
    }

    fn command(&mut self, node: Node, words: &[Value], out: &mut Findings) -> Value {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        match texts[..] {
            ["cd" | "pushd", .., target] => {
                out.mention(target);
                let folder = places::anchored(target, out.cwd.as_deref());
                let folder = Some(folder).filter(|it| it.len() <= limits::CONSTANT_BYTES);
                self.moves.push((node.start_byte(), std::mem::replace(&mut out.cwd, folder)));
            }
            ["read" | "mapfile" | "readarray" | "getopts", ref names @ ..] => {
                names.iter().for_each(|name| self.scope.set(name, Value::default()));
            }
            _ => {}
        }
        command::run(words, out)
    }

    fn redirected(&mut self, children: &[Child], out: &mut Findings) -> Value {
        let body = value_of(children, "body");
        for Child { node, value, .. } in children.iter().filter(|it| it.field == "redirect") {
            if node.kind() == "heredoc_redirect" {
                if let Some(language) = programs::interprets(&body.name) {
                    out.at.line = self.snippet.start.line + node.start_position().row + 1;
                    out.embed(language, &value.text);
                }
            } else if value.name == ">" {
                out.taint_file(&value.text, body.taint);
            } else {
                command::receive(&body, value.taint | out.taint_of_file(&value.text), out);
            }
        }
        body
    }
}

/// The file of a redirection, named `>` when it is written.
fn redirect(source: &str, children: &[Child], out: &mut Findings) -> Value {
    let operator = source.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
    let Some(Child { node, value: target, .. }) = field(children, "destination") else {
        return Value::default();
    };
    let writes = operator.starts_with('>');
    if let Some(address) = target.text.strip_prefix("/dev/tcp/") {
        out.connect(&address.replacen('/', ":", 1));
    } else if !matches!(node.kind(), "number" | "process_substitution") {
        out.path(if writes { Write } else { Read }, &target.text);
    }
    Value { name: if writes { ">" } else { "<" }.into(), ..target.clone() }
}
