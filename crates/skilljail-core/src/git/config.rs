//! A reader for git's config format.
//!
//! Its verdict is a security decision, so it refuses any text that it could read differently from git, where a
//! general library would make its best guess. A test compares it with the real git.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// In lower case, like `key`.
    pub section: String,
    pub subsection: Option<String>,
    pub key: String,
    pub value: String,
}

impl Setting {
    /// `section.key`, or `section.*.key` when there is a subsection.
    pub fn shape(&self) -> String {
        let middle = if self.subsection.is_some() { ".*." } else { "." };
        format!("{}{middle}{}", self.section, self.key)
    }
}

/// Whether git reads `value` as the boolean true.
pub(super) fn is_true(value: &str) -> bool {
    ["true", "yes", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Whether git reads `value` as the boolean false.
pub(super) fn is_false(value: &str) -> bool {
    ["false", "no", "off", "0", ""].iter().any(|word| value.eq_ignore_ascii_case(word))
}

type Cursor<'a> = Peekable<Chars<'a>>;

/// Every setting in order, or `None` when the text is not plainly valid.
pub fn parse(text: &str) -> Option<Vec<Setting>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
    if text.contains(|c: char| c.is_ascii_control() && c != '\n' && c != '\t') {
        return None;
    }
    let mut text = text.chars().peekable();
    let mut header = None;
    let mut settings = Vec::new();
    while let Some(&next) = text.peek() {
        match next {
            ' ' | '\t' | '\n' => drop(text.next()),
            '#' | ';' => skip_line(&mut text),
            '[' => header = Some(read_section_header(&mut text)?),
            c if c.is_ascii_alphabetic() => {
                let (section, subsection) = header.clone()?;
                let key = read_name(&mut text, "-");
                skip_blanks(&mut text);
                let value = match text.next() {
                    None | Some('\n') => "true".into(),
                    Some('=') => read_value(&mut text)?,
                    Some(_) => return None,
                };
                settings.push(Setting { section, subsection, key, value });
            }
            _ => return None,
        }
    }
    Some(settings)
}

fn skip_line(text: &mut Cursor) {
    text.find(|&c| c == '\n');
}

fn skip_blanks(text: &mut Cursor) {
    while text.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
}

fn read_name(text: &mut Cursor, extra: &str) -> String {
    let next = || text.next_if(|&c| c.is_ascii_alphanumeric() || extra.contains(c));
    std::iter::from_fn(next).map(|c| c.to_ascii_lowercase()).collect()
}

fn read_section_header(text: &mut Cursor) -> Option<(String, Option<String>)> {
    text.next();
    let name = read_name(text, "-.");
    if name.is_empty() {
        return None;
    }
    if text.next_if_eq(&']').is_some() {
        return Some(match name.split_once('.') {
            Some((section, subsection)) => (section.into(), Some(subsection.into())),
            None => (name, None),
        });
    }
    text.next_if(|c| matches!(c, ' ' | '\t'))?;
    skip_blanks(text);
    text.next_if_eq(&'"').filter(|_| !name.contains('.'))?;
    let mut subsection = String::new();
    loop {
        match text.next().filter(|&c| c != '\n')? {
            '"' => break,
            '\\' => subsection.push(text.next().filter(|&c| c != '\n')?),
            c => subsection.push(c),
        }
    }
    text.next_if_eq(&']').map(|_| (name, Some(subsection)))
}

fn read_value(text: &mut Cursor) -> Option<String> {
    let (mut value, mut blanks, mut quoted) = (String::new(), String::new(), false);
    loop {
        match text.next() {
            None | Some('\n') => return (!quoted).then_some(value),
            Some('#' | ';') if !quoted => {
                skip_line(text);
                return Some(value);
            }
            Some(c @ (' ' | '\t')) if !quoted => blanks.extend((!value.is_empty()).then_some(c)),
            Some(c) => {
                value.extend(blanks.drain(..));
                match c {
                    '"' => quoted = !quoted,
                    '\\' => match text.next()? {
                        '\n' => {}
                        'n' => value.push('\n'),
                        't' => value.push('\t'),
                        'b' => value.push('\x08'),
                        c @ ('\\' | '"') => value.push(c),
                        _ => return None,
                    },
                    c => value.push(c),
                }
            }
        }
    }
}
