//! A file that a program outside the jail may have written to while the skill had it open.

use std::path::Path;
use std::time::{Duration, Instant};

use skilljail_core::journal::{Kind, Stamp, Story};
use skilljail_core::skill::sha256;

use super::item::{Item, Verdict};
use super::plan::Survey;

/// How the copies of replaced versions begin. They stay for as long as the journal does.
pub const REPLACED: &str = "replaced-";
/// How long the processes of a jail that was killed may outlast its broker.
const DYING: Duration = Duration::from_secs(3);

/// Putting such a file back would lose what the program wrote, or all that it goes on to write.
pub(super) fn spare_their_files(survey: &Survey, items: &mut [Item]) {
    let deadline = Instant::now() + DYING;
    for (at, item) in items.iter_mut().enumerate() {
        let Some(file) = file_to_put_back(item) else { continue };
        let is_only_mode = item.holder == Some(at)
            && item.before.as_ref().is_some_and(|before| before.modified == file.modified);
        let is_open =
            || survey.tree.read(&item.path).ok().as_ref().and_then(survey.has_writer) == Some(true);
        // The writer of an unsettled file may be the jail, until undo has ended that.
        let has_outsider = || match survey.story.entries[&item.path].is_settled() {
            true => is_open(),
            false => !survey.is_preview && lasts(is_open, deadline),
        };
        let verb = match survey.story.contested.contains(&file.inode) {
            _ if is_only_mode => continue,
            true => "had",
            false if has_outsider() => "has",
            false => continue,
        };
        item.verdict =
            Verdict::LeftAlone(format!("a program outside the jail {verb} it open for writing"));
    }
}

fn file_to_put_back(item: &Item) -> Option<&Stamp> {
    item.now.as_ref().filter(|now| now.kind == Kind::File && item.verdict == Verdict::PutBack)
}

fn lasts(is_so: impl Fn() -> bool, deadline: Instant) -> bool {
    while is_so() {
        if Instant::now() > deadline {
            return true;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    false
}

/// Whether undo would destroy a file's content without knowing all of it for the skill's.
pub(super) fn is_in_doubt(story: &Story, item: &Item) -> bool {
    file_to_put_back(item)
        .is_some_and(|file| story.lingered.contains(&file.inode) && !story.is_in_place(file))
}

/// The same in every run, so that one finds what an interrupted one kept.
pub(super) fn replaced_name(path: &Path) -> String {
    format!("{REPLACED}{}", &sha256(path.as_os_str().as_encoded_bytes())[..24])
}
