//! Finds invisible Unicode: characters that a model reads and a person does not see.

use skilljail_core::text::printable;

use crate::collector::Collector;
use crate::draft::FlagKind;
use crate::skill_files::SourceFile;

pub fn scan(source: &SourceFile, out: &mut Collector) {
    if first_hidden(&source.name).is_some() {
        out.add_flag(FlagKind::HiddenUnicode, "an invisible character in a file's name");
    }
    for (index, line) in source.text.lines().enumerate() {
        if let Some(hidden) = first_hidden(line) {
            out.at.line = index + 1;
            let detail = format_args!("the invisible character U+{:04X}", u32::from(hidden));
            out.add_flag(FlagKind::HiddenUnicode, detail);
        }
    }
}

fn first_hidden(line: &str) -> Option<char> {
    if line.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
        return None;
    }
    let mut before = ' ';
    line.chars().find(|&c| {
        let before = std::mem::replace(&mut before, c);
        match c {
            ' '..='~' | '\t' | '\x0c' => false,
            // Emoji and several scripts need one zero-width joiner after a visible character.
            '\u{200c}' | '\u{200d}' => {
                before.is_ascii() || matches!(before, '\u{200c}' | '\u{200d}')
            }
            // One variation selector picks a glyph. A run of them can smuggle data.
            _ if is_variation_selector(c) => is_variation_selector(before),
            _ => !c.is_alphanumeric() && !printable(c).starts_with(c),
        }
    })
}

fn is_variation_selector(c: char) -> bool {
    matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}
