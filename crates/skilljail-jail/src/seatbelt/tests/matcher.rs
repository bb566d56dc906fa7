//! A regex matcher over bytes, for only the syntax that the profile compiler is meant to use.
//!
//! Any other syntax panics, so that no profile relies on what Seatbelt may read differently.

#[derive(Clone)]
enum Node {
    /// A set of bytes, which `true` negates.
    Bytes(Vec<u8>, bool),
    Start,
    End,
    Choice(Vec<Vec<Node>>),
    Optional(Box<Node>),
    Repeated(Box<Node>),
}

pub struct Matcher(Node);

impl Matcher {
    pub fn new(text: &str, ignores_case: bool) -> Self {
        let mut rest = text.as_bytes();
        let mut node = choice(&mut rest);
        assert!(rest.is_empty(), "unbalanced: {text}");
        if ignores_case {
            node.ignore_case();
        }
        Self(node)
    }

    pub fn finds(&self, text: &[u8]) -> bool {
        !self.0.ends(text, (0..=text.len()).collect()).is_empty()
    }
}

fn choice(rest: &mut &[u8]) -> Node {
    let mut choices: Vec<Vec<Node>> = vec![Vec::new()];
    while let Some(&byte) = rest.first().filter(|byte| **byte != b')') {
        *rest = &rest[1..];
        let sequence = choices.last_mut().unwrap();
        match byte {
            b'|' => choices.push(Vec::new()),
            b'?' | b'*' | b'+' => {
                let last = Box::new(sequence.pop().expect("nothing to repeat"));
                sequence.extend((byte == b'+').then(|| (*last).clone()));
                sequence.push(if byte == b'?' {
                    Node::Optional(last)
                } else {
                    Node::Repeated(last)
                });
            }
            _ => sequence.push(atom(byte, rest)),
        }
    }
    assert!(choices.iter().all(|sequence| !sequence.is_empty()), "an empty alternative");
    Node::Choice(choices)
}

fn atom(first: u8, rest: &mut &[u8]) -> Node {
    match first {
        b'^' => Node::Start,
        b'$' => Node::End,
        b'.' => Node::Bytes(Vec::new(), true),
        b'(' => {
            let inner = choice(rest);
            assert_eq!(rest.split_off_first(), Some(&b')'));
            inner
        }
        b'[' => {
            let class =
                rest.split_off(..rest.iter().position(|byte| *byte == b']').unwrap()).unwrap();
            *rest = &rest[1..];
            let (class, is_negated) =
                class.strip_prefix(b"^").map_or((class, false), |class| (class, true));
            if class == b" -z" {
                return Node::Bytes((b' '..=b'z').collect(), is_negated);
            }
            let class = if class == b"0-9" { b"0123456789" } else { class };
            assert!(class.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._/".contains(byte)));
            Node::Bytes(class.into(), is_negated)
        }
        b'\\' => {
            let escaped = *rest.split_off_first().unwrap();
            assert!(escaped.is_ascii_punctuation());
            Node::Bytes(vec![escaped], false)
        }
        b'{' | b'}' | b']' => panic!("an unescaped {}", first as char),
        _ => Node::Bytes(vec![first], false),
    }
}

impl Node {
    fn ignore_case(&mut self) {
        match self {
            Self::Bytes(set, _) => {
                *set = [set.to_ascii_lowercase(), set.to_ascii_uppercase()].concat()
            }
            Self::Choice(choices) => choices.iter_mut().flatten().for_each(Self::ignore_case),
            Self::Optional(inner) | Self::Repeated(inner) => inner.ignore_case(),
            Self::Start | Self::End => {}
        }
    }

    /// The offsets at which a match can end, given those at which it can start.
    fn ends(&self, text: &[u8], mut starts: Vec<usize>) -> Vec<usize> {
        match self {
            Self::Bytes(set, is_negated) => starts.retain_mut(|at| {
                *at += 1;
                *at <= text.len() && set.contains(&text[*at - 1]) != *is_negated
            }),
            Self::Start => starts.retain(|at| *at == 0),
            Self::End => starts.retain(|at| *at == text.len()),
            Self::Choice(choices) => {
                let step = |at, node: &Self| Some(node.ends(text, at)).filter(|at| !at.is_empty());
                let each =
                    choices.iter().filter_map(|nodes| nodes.iter().try_fold(starts.clone(), step));
                starts = each.flatten().collect();
            }
            Self::Optional(inner) => starts.extend(inner.ends(text, starts.clone())),
            Self::Repeated(inner) => {
                let mut fresh = starts.clone();
                while !fresh.is_empty() {
                    fresh = inner.ends(text, fresh);
                    fresh.retain(|at| !starts.contains(at));
                    starts.extend(&fresh);
                }
            }
        }
        starts
    }
}
