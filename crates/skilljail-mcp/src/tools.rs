//! The six tools. The argument types become JSON schemas, so the MCP client sees their names and
//! their fields' comments.

use std::fmt::Write as _;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};

use anyhow::{Context, Result, anyhow, ensure};
use regex_lite::RegexBuilder;
use rustix::fs::OFlags;
use schemars::JsonSchema;
use serde::Deserialize;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::text::printable;

use crate::project::Project;
use crate::protocol::{MAX_FILE_BYTES, Question};
use crate::walk::{MAX_DEPTH, WalkEntry, walk};

const MAX_LISTED: usize = 2000;
const MAX_MATCHES: usize = 200;
const MAX_PATTERN_BYTES: usize = 1000;
const INCOMPLETE: &str = "(stopped early; ask for a narrower path)\n";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Place {
    /// Relative to the project, or absolute inside it. Default: the project.
    #[serde(default)]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// Relative to the project, or absolute inside it.
    path: String,
    /// The first line to return, from 1.
    offset: Option<usize>,
    /// How many lines to return. Default: all.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Writing {
    /// Relative to the project, or absolute inside it.
    path: String,
    /// The whole new text of the file.
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A regular expression, matched against each line. Start it with (?i) to ignore case.
    pattern: String,
    /// The folder or file to search. Default: the project.
    #[serde(default)]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tree {
    /// The folder to start from. Default: the project.
    #[serde(default)]
    path: String,
    /// How many levels to show. Default: all.
    depth: Option<usize>,
}

fn type_name(metadata: &Metadata) -> &'static str {
    match metadata.file_type() {
        it if it.is_file() => "file",
        it if it.is_dir() => "directory",
        it if it.is_symlink() => "symlink",
        _ => "special",
    }
}

fn begin_reading(
    project: &mut Project,
    requested: &str,
    bytes: fn(u64) -> u64,
) -> Result<(CanonicalPath, Metadata)> {
    let (path, metadata) = project.request_access(Access::Read, requested, bytes)?;
    let metadata = metadata.with_context(|| format!("cannot read {}", project.show(&path)))?;
    project.ask(&Question::Opened)?;
    Ok((path, metadata))
}

fn read_text(project: &Project, path: &CanonicalPath, metadata: &Metadata) -> Result<String> {
    ensure!(metadata.is_file(), "it is not a regular file");
    let mut bytes = Vec::new();
    project
        .open_nofollow(path, OFlags::RDONLY)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is past the limit of 10 MiB");
    String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .context("it is not UTF-8 text")
}

pub fn read_file(
    project: &mut Project,
    Reading { path, offset, limit }: Reading,
) -> Result<String> {
    let (path, metadata) = begin_reading(project, &path, |size| size)?;
    let text = read_text(project, &path, &metadata)
        .with_context(|| format!("cannot read {}", project.show(&path)))?;
    let lines = text.split_inclusive('\n').skip(offset.unwrap_or(1).saturating_sub(1));
    Ok(lines.take(limit.unwrap_or(usize::MAX)).collect())
}

/// Writes in place, not by renaming a temp file, because a skill may be granted only this one name.
pub fn write_file(project: &mut Project, Writing { path, content }: Writing) -> Result<String> {
    let bytes = content.len() as u64;
    let (path, metadata) = project.request_access(Access::Write, &path, |_| bytes)?;
    let shown = project.show(&path);
    let mut write = || {
        ensure!(metadata.as_ref().map_or(true, Metadata::is_file), "it is not a regular file");
        let file = project.open_nofollow(&path, OFlags::WRONLY | OFlags::CREATE)?;
        project.ask(&Question::Opened)?;
        anyhow::Ok(overwrite(&file, content.as_bytes())?)
    };
    write().with_context(|| format!("cannot write {shown}"))?;
    Ok(format!("Wrote {bytes} bytes to {shown}"))
}

/// The part that extends the file is written first, so that a full disk leaves the old text whole.
fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    let kept = file.metadata()?.len().min(content.len() as u64);
    let (start, rest) = content.split_at(kept as usize);
    file.write_all_at(rest, kept).inspect_err(|_| _ = file.set_len(kept))?;
    file.write_all_at(start, 0)?;
    file.set_len(content.len() as u64)
}

pub fn get_file_info(project: &mut Project, Place { path }: Place) -> Result<String> {
    let (path, metadata) = begin_reading(project, &path, |_| 0)?;
    // `humantime` formats only the years from 1970 to 9999.
    let is_ordinary = (0..253_402_300_800).contains(&metadata.mtime());
    let modified =
        metadata.modified().ok().filter(|_| is_ordinary).map(humantime::format_rfc3339_seconds);
    let info = serde_json::json!({
        "path": project.show(&path),
        "type": type_name(&metadata),
        "size": metadata.len(),
        "modified": modified.map(|time| time.to_string()),
        "permissions": format!("{:o}", metadata.mode() & 0o7777),
    });
    Ok(info.to_string())
}

pub fn list_directory(project: &mut Project, Place { path }: Place) -> Result<String> {
    directory_tree(project, Tree { path, depth: Some(1) })
}

pub fn directory_tree(project: &mut Project, Tree { path, depth }: Tree) -> Result<String> {
    let (start, metadata) = begin_reading(project, &path, |_| 0)?;
    ensure!(metadata.is_dir(), "cannot list {}: it is not a directory", project.show(&start));
    let (mut text, mut count) = (String::new(), 0);
    let list = |_: &Project, WalkEntry { path, metadata, depth }: &WalkEntry| {
        let mark = if metadata.is_dir() {
            "/"
        } else if metadata.is_symlink() {
            "@"
        } else {
            ""
        };
        let name = printable(path.file_name().unwrap_or_default().display());
        count += 1;
        count <= MAX_LISTED && writeln!(text, "{}{name}{mark}", "  ".repeat(*depth)).is_ok()
    };
    let is_complete = walk(project, &start, depth.unwrap_or(MAX_DEPTH).min(MAX_DEPTH), list)
        .with_context(|| format!("cannot list {}", project.show(&start)))?;
    Ok(finish_listing(text, is_complete, "(empty)"))
}

pub fn search_files(project: &mut Project, Search { pattern, path }: Search) -> Result<String> {
    ensure!(
        pattern.len() <= MAX_PATTERN_BYTES,
        "a pattern is at most {MAX_PATTERN_BYTES} bytes long"
    );
    // Matching takes time in proportion to the compiled pattern's size.
    let pattern = RegexBuilder::new(&pattern).size_limit(64 << 10).build();
    let pattern =
        pattern.map_err(|error| anyhow!("the pattern is no regular expression: {error}"))?;
    let (start, metadata) = begin_reading(project, &path, |_| 0)?;
    let (mut text, mut count) = (String::new(), 0);
    let mut search = |project: &Project, WalkEntry { path, metadata, .. }: &WalkEntry| {
        let content = Some(metadata).filter(|it| it.len() <= MAX_FILE_BYTES);
        let content = content.and_then(|it| read_text(project, path, it).ok()).unwrap_or_default();
        let mut matches = (1..).zip(content.lines()).filter(|(_, line)| pattern.is_match(line));
        matches.all(|(number, line): (usize, _)| {
            count += 1;
            count <= MAX_MATCHES
                && writeln!(text, "{}:{number}: {}", project.show(path), printable(line.trim()))
                    .is_ok()
        })
    };
    let is_complete = match metadata.is_dir() {
        true => walk(project, &start, MAX_DEPTH, search)?,
        false => search(project, &WalkEntry { path: start, metadata, depth: 0 }),
    };
    Ok(finish_listing(text, is_complete, "(no match)"))
}

fn finish_listing(text: String, is_complete: bool, if_empty: &str) -> String {
    match is_complete {
        false => text + INCOMPLETE,
        true if text.is_empty() => if_empty.into(),
        true => text,
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

    use super::*;

    #[test]
    fn a_file_that_cannot_grow_keeps_its_old_text() {
        let file = File::from(memfd_create("full", MemfdFlags::ALLOW_SEALING).unwrap());
        let old = "o".repeat(4 << 20);
        overwrite(&file, old.as_bytes()).unwrap();
        fcntl_add_seals(&file, SealFlags::GROW).unwrap();
        overwrite(&file, "n".repeat(8 << 20).as_bytes()).unwrap_err();
        assert!(io::read_to_string(&file).unwrap() == old);
    }
}
