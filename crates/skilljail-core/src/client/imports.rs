//! The `@path` imports of instruction files, read as the client reads them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::is_js_whitespace;
use crate::input::read_optional;
use crate::path::CanonicalPath;

/// The instruction files that may be in any directory. Rules are in `.claude/rules`.
pub const INSTRUCTION_FILES: [&str; 6] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
    ".claude/AGENTS.md",
];

/// One more level of imports than the client follows, to err on the side of protecting a file.
const MAX_DEPTH: usize = 5;

/// The ranges of `text` that are prose, as opposed to code or an HTML comment.
fn prose(text: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut in_code) = (Vec::<Range<usize>>::new(), false);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(_) if !in_code => match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            },
            Event::Html(_) => {
                let after_comment = text[range.clone()].find("-->").map(|at| range.start + at + 3);
                ranges.extend(after_comment.map(|start| start..range.end));
            }
            _ => {}
        }
    }
    ranges
}

/// The paths that `text` imports, as they are written.
fn written_imports(text: &str) -> Vec<String> {
    // A placeholder for an escaped space while the text is split.
    const SPACE: &str = "\0";
    let mut paths = Vec::new();
    for range in if text.contains('@') { prose(text) } else { Vec::new() } {
        let prose_text = text[range].replace("\\ ", SPACE);
        let words = prose_text.split(is_js_whitespace);
        for word in words.filter_map(|word| word.strip_prefix('@')) {
            let path = word.split(['#', '\\']).next().unwrap_or_default().replace(SPACE, " ");
            // Newer clients drop a sentence's punctuation, and older ones do not.
            let bare = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']', '}']);
            paths.extend((bare != path).then(|| bare.to_owned()));
            paths.push(path);
        }
    }
    paths.retain(|path| {
        path.starts_with(|c: char| c.is_ascii_alphanumeric() || "._-~/".contains(c))
    });
    paths
}

/// The files that `text`, as the content of `file`, imports directly.
fn direct_imports(file: &Path, text: &str, home: &Path) -> Vec<CanonicalPath> {
    // Imports are relative to the real file, not to a symlink that leads to it.
    let real = CanonicalPath::resolve(file).map_or_else(|_| file.into(), |real| real.to_path_buf());
    let locate = |path: String| match path.strip_prefix("~/") {
        Some(rest) => CanonicalPath::lexical(home.join(rest)),
        None => CanonicalPath::lexical(real.with_file_name("").join(path)),
    };
    written_imports(text).into_iter().map(locate).collect()
}

/// Everything that `file` imports, directly or not, each after the file that imports it.
pub fn imported_by(file: &Path, home: &Path) -> Vec<(PathBuf, CanonicalPath)> {
    read_optional(file).map(|text| imports_of(file, &text, home)).unwrap_or_default()
}

/// [`imported_by`], if the content of `file` were `text`.
pub fn imports_of(file: &Path, text: &str, home: &Path) -> Vec<(PathBuf, CanonicalPath)> {
    let mut found: Vec<(PathBuf, CanonicalPath)> = Vec::new();
    let mut level = vec![(file.to_path_buf(), text.to_owned())];
    // Breadth first, so that each file is found at its smallest depth.
    for _ in 0..MAX_DEPTH {
        let start = found.len();
        for (file, text) in &level {
            for import in direct_imports(file, text, home) {
                if found.iter().all(|(_, seen)| *seen != import) {
                    found.push((file.clone(), import));
                }
            }
        }
        let read =
            |(_, file): &(_, CanonicalPath)| Some((file.to_path_buf(), read_optional(file)?));
        level = found[start..].iter().filter_map(read).collect();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::written_imports;

    /// Each row was observed in the real client.
    #[test]
    fn an_import_is_found_wherever_the_client_finds_one() {
        for (text, import) in [
            ("See @docs/code_style.md for more", "docs/code_style.md"),
            ("- **@a.md**", "a.md"),
            ("[@a.md](x)", "a.md"),
            ("`x`@a.md", "a.md"),
            ("x <b>@a.md</b>", "a.md"),
            ("> x\u{a0}@a.md", "a.md"),
            ("Read @a.md.", "a.md"),
            ("@a.md#part", "a.md"),
            (r"@my\ notes.md", "my notes.md"),
            (r"@zu\_v.md", "zu"),
            ("@zem*a*.md", "zem"),
            ("<!-- x --> @~/a", "~/a"),
            ("@.env", ".env"),
        ] {
            assert!(written_imports(text).iter().any(|it| it == import), "{text}");
        }
    }

    #[test]
    fn code_comments_and_addresses_import_nothing() {
        for text in
            ["`@a.md`", "```\n@a.md\n```", "    @a.md", "<!-- @a.md -->", "me@a.md", "(@a.md)"]
        {
            assert_eq!(written_imports(text), [""; 0], "{text}");
        }
    }
}
