//! Evaluates a syntax tree from the leaves up. It does not recurse, so deep nesting cannot overflow
//! the stack.

use tree_sitter::{Node, Tree};

use crate::collector::Collector;
use crate::snippet::Snippet;
use crate::value::{Taint, Value};
use crate::{credentials, limits};

/// A named child of a node, already evaluated.
pub struct Child<'tree> {
    pub node: Node<'tree>,
    pub field: &'tree str,
    pub value: Value,
}

/// Evaluates each named node after its children, which is the order in which they would run.
/// A node's value inherits the taint of all its children.
pub fn fold<'tree>(
    tree: &'tree Tree,
    snippet: &Snippet,
    out: &mut Collector,
    mut evaluate: impl FnMut(Node<'tree>, &mut [Child<'tree>], &mut Collector) -> Value,
) {
    let mut cursor = tree.walk();
    let mut done: Vec<Child> = Vec::new();
    // For each open node, where its children start in `done`.
    let mut open: Vec<usize> = Vec::new();
    loop {
        let mut first = done.len();
        if open.len() == limits::MAX_TREE_DEPTH {
            out.skip("code that is nested too deeply");
        } else if cursor.goto_first_child() {
            open.push(first);
            continue;
        }
        loop {
            let node = cursor.node();
            if node.is_named() && node.kind() != "comment" {
                out.at.line = snippet.start.line + node.start_position().row;
                let mut taint = Taint::of(done[first..].iter().map(|child| &child.value));
                let mut value = evaluate(node, &mut done[first..], out);
                if std::mem::take(&mut value.drops_secrets) || credentials::is_harmless(&value.text)
                {
                    taint.secret = None;
                }
                value.taint = value.taint | taint;
                value.taint.secret = out.secret_at(&value.text).or(value.taint.secret);
                done.truncate(first);
                done.push(Child { node, field: cursor.field_name().unwrap_or(""), value });
            }
            if cursor.goto_next_sibling() {
                break;
            }
            let Some(start) = open.pop() else { return };
            cursor.goto_parent();
            first = start;
        }
    }
}

pub fn field<'a, 'tree>(children: &'a [Child<'tree>], name: &str) -> Option<&'a Child<'tree>> {
    children.iter().find(|child| child.field == name)
}

/// The value of the child in the field `name`; unknown when there is none.
pub fn value_of(children: &[Child], name: &str) -> Value {
    field(children, name).map(|child| child.value.clone()).unwrap_or_default()
}
