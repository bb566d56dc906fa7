//! One path that an activation changed, and what undo makes of it.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skilljail_core::journal::{Entry, Kind, State};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Changed,
    Renamed,
    Deleted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    PutBack,
    /// For the sake of something that the user has done since.
    LeftAlone(String),
    Failed(String),
}

pub struct Item {
    pub path: PathBuf,
    pub action: Action,
    pub verdict: Verdict,
    /// Where it was renamed to.
    pub to: Option<PathBuf>,
    /// It is where another item was renamed to, and that item tells of it.
    pub is_destination: bool,
    /// The user changed it between two of the skill's changes, and it goes back to their version.
    pub was_shared: bool,
    /// An earlier version that undo does not put back.
    pub earlier: Option<PathBuf>,
    /// The version from before the activation, where `earlier` is from between two of its changes.
    pub first: Option<PathBuf>,
    /// The version that undo took away, where that may hold writes of the user's.
    pub replaced: Option<PathBuf>,
    pub(super) before: State,
    pub(super) now: State,
    /// The item that holds its earlier content, where no copy does.
    pub(super) holder: Option<usize>,
    /// Items that cannot be put back unless this one is.
    pub(super) dependents: Vec<usize>,
}

impl Item {
    pub(super) fn new(path: &Path, entry: &Entry, now: State, verdict: Verdict) -> Self {
        let skills = if verdict == Verdict::PutBack { now.as_ref() } else { entry.left() };
        let action = match (&entry.before, skills) {
            (None, _) => Action::Created,
            (_, None) => Action::Deleted,
            _ => Action::Changed,
        };
        Self {
            path: path.into(),
            action,
            verdict,
            to: None,
            is_destination: false,
            was_shared: entry.first.is_some(),
            earlier: None,
            first: None,
            replaced: None,
            before: entry.before.clone(),
            now,
            holder: None,
            dependents: Vec::new(),
        }
    }

    /// The copies that the user is pointed to, each with the word for it.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &PathBuf)> {
        let all =
            [("earlier", &self.earlier), ("first", &self.first), ("replaced", &self.replaced)];
        all.into_iter().filter_map(|(which, copy)| Some((which, copy.as_ref()?)))
    }
}

pub(super) fn is(kind: Kind, state: &State) -> bool {
    state.as_ref().is_some_and(|found| found.kind == kind)
}

pub(super) fn hold_back_dependents(items: &mut [Item], mut stuck: Vec<usize>) {
    while let Some(at) = stuck.pop() {
        for next in items[at].dependents.clone() {
            if items[next].verdict == Verdict::PutBack {
                let why = format!("it goes with {}", items[at].path.display());
                items[next].verdict = match items[at].verdict {
                    Verdict::Failed(_) => Verdict::Failed(why),
                    _ => Verdict::LeftAlone(why),
                };
                stuck.push(next);
            }
        }
    }
}
