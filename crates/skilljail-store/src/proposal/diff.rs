//! Shows a proposal to the user. A skill wrote its content, so nothing in it may reach the terminal raw.

use skilljail_core::git::Entry;
use skilljail_core::host_env::HostEnv;
use skilljail_core::input::read_bytes;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::FsPolicy;
use skilljail_core::text::listed;

use super::{MAX_FILE_BYTES, Proposal, is_executable};
use crate::text_diff::{hunks, with_escapes};

/// Warns of files that `content` would make the client load or run, since the diff does not show
/// what is in them. Empty if there are none.
pub fn note_on_references(
    host: &HostEnv,
    files: &FsPolicy,
    path: &CanonicalPath,
    content: &[u8],
) -> String {
    let brought = files.newly_referenced_by(path, Entry::File(content));
    if brought.is_empty() {
        return String::new();
    }
    let names = listed(brought.iter().map(|file| host.show(file)), 5);
    format!("Note: it refers to {names}, which a jail could have written. Read that first.\n")
}

impl Proposal {
    /// The whole change as a unified diff that is safe to show, or why it cannot be shown.
    pub fn diff(&self, name: &str) -> Result<String, String> {
        if !self.is_current() {
            return Err(format!("{name} has changed since; run the command again"));
        }
        let [old, new] = [read_bytes(&self.path, MAX_FILE_BYTES).ok(), self.content()]
            .map(|bytes| with_escapes(&bytes.unwrap_or_default()));
        let remark = match (&self.before, &self.content, self.is_executable) {
            (_, None, _) => " (removed)",
            (None, _, false) => " (new)",
            (None, _, true) => " (new, executable)",
            (.., true) if !is_executable(&self.path) => " (made executable)",
            (.., false) if is_executable(&self.path) => " (no longer executable)",
            _ => "",
        };
        Ok(format!("--- {name}{remark}\n{}", hunks(&old, &new)))
    }
}
