//! Where the three files of one log are kept: its entries, its signed head and its secret key.

use std::path::{Path, PathBuf};

use skilljail_core::input::list_dir;

/// A directory of the state directory, and the suffix of the files in it.
#[derive(Clone, Copy)]
pub struct Part(&'static str, &'static str);

impl Part {
    pub const LOG: Self = Self("audit", ".jsonl");
    pub const HEAD: Self = Self("audit-heads", ".json");
    pub const KEY: Self = Self("audit-keys/sessions", ".json");

    /// The logs of which this part exists.
    pub fn list(self, state: &Path) -> Vec<LogFiles> {
        let of_file = |file: &PathBuf| {
            let name = file.file_name()?.to_str()?.strip_suffix(self.1)?;
            Some(LogFiles { state: state.into(), name: name.into() })
        };
        list_dir(state.join(self.0)).iter().filter_map(of_file).collect()
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogFiles {
    /// The state directory.
    pub state: PathBuf,
    /// A session's id, or `cli-DATE`.
    pub name: String,
}

impl LogFiles {
    fn path(&self, Part(dir, suffix): Part) -> PathBuf {
        self.state.join(dir).join(format!("{}{suffix}", self.name))
    }

    pub fn log(&self) -> PathBuf {
        self.path(Part::LOG)
    }

    pub fn head(&self) -> PathBuf {
        self.path(Part::HEAD)
    }

    pub fn key(&self) -> PathBuf {
        self.path(Part::KEY)
    }
}
