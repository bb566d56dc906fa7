//! Finds invisible Unicode: characters that a model reads and a person does not see.

use skilljail_core::text::printable;

use crate::assessment::{Level, RiskKind};
use crate::collector::Collector;
use crate::skill_files::SourceFile;

pub fn scan(source: &SourceFile, out: &mut Collector) {
    if first_hidden(&source.name).is_some() {
        out.add_flag(RiskKind::HiddenUnicode, "an invisible character in a file's name");
    }
    for (index, line) in source.text.lines().enumerate() {
        if let Some(hidden) = first_hidden(line) {
            out.at.line = index + 1;
            let detail = format_args!("the invisible character U+{:04X}", u32::from(hidden));
            out.add_flag_at(level(line, hidden), RiskKind::HiddenUnicode, detail);
        }
    }
}

/// A zero-width space or a soft hyphen is most often left over from a web page.
fn level(line: &str, first: char) -> Level {
    let encodes_text = |c: &char| ('\u{e0000}'..='\u{e01ef}').contains(c);
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // The flag of a region, such as Scotland's, is an emoji with six tag characters.
    if line.chars().filter(encodes_text).count() > 6 * line.matches('\u{1f3f4}').count() {
        Level::High
    } else if line.contains(reorders) || first.is_control() || is_variation_selector(first) {
        Level::Medium
    } else {
        Level::Low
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
