//! Evaluates Python, JavaScript and TypeScript without running them. One evaluator serves all
//! three, since their syntax trees differ mostly in the names of nodes.

use tree_sitter::{Node, Tree};

use crate::collector::Collector;
use crate::credentials::Secret;
use crate::snippet::{Confidence, Snippet};
use crate::tree_walk::{self, Child, field, value_of};
use crate::value::{Constants, Taint, Value};
use crate::{calls, paths};

struct Script<'a> {
    snippet: &'a Snippet,
    constants: Constants,
}

pub fn scan(tree: &Tree, snippet: &Snippet, out: &mut Collector) {
    let mut script = Script { snippet, constants: Constants::default() };
    tree_walk::fold(tree, snippet, out, |node, children, out| script.evaluate(node, children, out));
}

impl Script<'_> {
    fn evaluate(&mut self, node: Node, children: &mut [Child], out: &mut Collector) -> Value {
        let source = self.snippet.source(node);
        let values = || children.iter().map(|child| &child.value);
        let first = || values().next().cloned().unwrap_or_default();
        match node.kind() {
            "identifier" | "shorthand_property_identifier" => {
                with_environment(self.identifier(source, out))
            }
            "property_identifier" | "meta_property" | "this" | "import" => Value::named(source),
            "string_content" | "string_fragment" | "integer" | "number" => Value::text(source),
            "string_start" | "string_end" => Value::text(""),
            "escape_sequence" => Value::text(if source == r"\n" { "\n" } else { source }),
            "string" | "template_string" | "concatenated_string" => {
                let string = Value::joined(values(), "");
                // To a bundler, `~/` in an import is the project's root.
                let is_import = || node.parent().is_some_and(|it| it.kind() == "import_statement");
                if !(string.text.starts_with('~') && is_import()) {
                    out.add_possible_path(&string.text);
                }
                if out.confidence == Confidence::Script {
                    out.add_possible_url(&string.text);
                }
                string
            }
            "interpolation"
            | "template_substitution"
            | "parenthesized_expression"
            | "await"
            | "await_expression"
            | "as_expression"
            | "non_null_expression" => first(),
            "list" | "tuple" | "array" | "argument_list" | "arguments" | "object" => {
                let items = children.iter_mut().map(|child| std::mem::take(&mut child.value));
                let items: Vec<_> = items.collect();
                if matches!(node.kind(), "list" | "tuple" | "array") {
                    // A loop's variable is not followed, so a list of paths counts as read.
                    out.note_read(Taint::of(&items).secret);
                }
                Value::list(items)
            }
            "keyword_argument" | "pair" => {
                let key = children.first().map_or("", |key| self.snippet.source(key.node));
                let value = Value { name: format!("{key}="), ..value_of(children, "value") };
                // A program's output does not hold the environment that it was started with.
                if key == "env" { value.with_only(None) } else { value }
            }
            "comparison_operator" => Value::default().with_only(None),
            "binary_operator" | "binary_expression" | "boolean_operator" => {
                binary(node, children, out)
            }
            "attribute" | "member_expression" => {
                with_environment(self.member(source, children, out))
            }
            "subscript" | "subscript_expression" => {
                let index = values().nth(1).cloned().unwrap_or_default();
                calls::index(&first(), &index.text, out)
            }
            "call" | "call_expression" | "new_expression" => {
                calls::call(&first(), &value_of(children, "arguments").items, out)
            }
            "assignment"
            | "assignment_expression"
            | "variable_declarator"
            | "default_parameter"
            | "typed_default_parameter"
            | "assignment_pattern" => {
                let given = field(children, "right").or(field(children, "value"));
                if let Some(target) = children.first() {
                    self.assign(
                        target.node,
                        given.map(|it| it.value.clone()).unwrap_or_default(),
                        out,
                    );
                }
                Value::default()
            }
            // `with open(…) as file`
            "as_pattern" => {
                if let Some(alias) = field(children, "alias") {
                    self.assign(alias.node, first(), out);
                }
                Value::default()
            }
            // A parameter shadows a constant of the same name.
            "parameters" | "formal_parameters" => {
                for child in children.iter().filter(|child| child.node.kind() == "identifier") {
                    let name = self.snippet.source(child.node);
                    self.constants.set(name, Value::named(name));
                }
                Value::default()
            }
            "import_statement" | "import_from_statement" => {
                self.import(children, out);
                Value::default()
            }
            _ => Value::default(),
        }
    }

    fn identifier(&self, name: &str, out: &Collector) -> Value {
        let own_path = || Value::text(format!("{}/{}", paths::SKILL, out.file_name()));
        match name {
            "__file__" | "__filename" => own_path(),
            "__dirname" => own_path().parent(),
            _ => self.constants.get(name).unwrap_or_else(|| Value::named(name)),
        }
    }

    fn member(&self, source: &str, children: &[Child], out: &mut Collector) -> Value {
        let [object, .., property] = children else { return Value::default() };
        match source {
            "import.meta.url" | "import.meta.filename" => self.identifier("__filename", out),
            "import.meta.dirname" => self.identifier("__dirname", out),
            // An attribute that was assigned earlier, such as `self.base_url`.
            _ => Some(source)
                .filter(|it| it.len() < 100)
                .and_then(|it| self.constants.get(it))
                .unwrap_or_else(|| {
                    calls::member(&object.value, self.snippet.source(property.node), out)
                }),
        }
    }

    fn assign(&mut self, target: Node, value: Value, out: &mut Collector) {
        if target.kind() != "object_pattern" {
            return self.constants.set(self.snippet.source(target), value);
        }
        for part in target.named_children(&mut target.walk()) {
            let node = |field| part.child_by_field_name(field).or(part.child_by_field_name("left"));
            let [key, name] =
                ["key", "value"].map(|it| self.snippet.source(node(it).unwrap_or(part)));
            self.constants.set(name, calls::member(&value, key, out));
        }
    }

    /// Binds each imported name to its qualified name, so that `run` is known as `subprocess.run`.
    fn import(&mut self, children: &[Child], out: &mut Collector) {
        let snippet = self.snippet;
        if let Some(source) = field(children, "source") {
            let module = calls::import(&source.value.text, out);
            let mut pending: Vec<Node> = children.iter().map(|child| child.node).collect();
            while let Some(node) = pending.pop() {
                match node.kind() {
                    "identifier" => self.constants.set(snippet.source(node), module.clone()),
                    "import_specifier" => self.bind(node, &format!("{}.", module.name), out),
                    _ => pending.extend(node.named_children(&mut node.walk())),
                }
            }
            return;
        }
        let from = field(children, "module_name").map(|module| snippet.source(module.node));
        let prefix = from.map(|module| format!("{module:.100}.")).unwrap_or_default();
        for child in children.iter().filter(|child| child.field == "name") {
            self.bind(child.node, &prefix, out);
        }
    }

    fn bind(&mut self, node: Node, prefix: &str, out: &mut Collector) {
        let part = |field| node.child_by_field_name(field).map(|it| self.snippet.source(it));
        let name = part("name").unwrap_or(self.snippet.source(node));
        let imported = calls::import(&format!("{prefix}{name}"), out);
        self.constants.set(part("alias").unwrap_or(name), imported);
    }
}

/// Marks `os.environ` and the like as holding every variable.
fn with_environment(value: Value) -> Value {
    if calls::is_environment(&value) { value.with_only(Some(Secret::Environment)) } else { value }
}

fn binary(node: Node, children: &[Child], out: &mut Collector) -> Value {
    let (mut left, right) = (value_of(children, "left"), value_of(children, "right"));
    let value = match node.child_by_field_name("operator").map_or("", |operator| operator.kind()) {
        "+" if !left.items.is_empty() => {
            left.items.extend(right.items);
            Value::list(left.items)
        }
        "+" => Value::joined([&left, &right], ""),
        // pathlib joins paths with `/`.
        "/" => Value::joined([&left, &right], "/"),
        "%" => calls::formatted(&left.text, "%"),
        "or" | "||" | "??" if left.is_known() => left,
        "or" | "||" | "??" => right,
        _ => Value::default(),
    };
    out.add_possible_path(&value.text);
    value
}
