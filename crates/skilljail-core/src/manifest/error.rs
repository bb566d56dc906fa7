//! The error for a manifest that cannot be parsed or resolved.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::text::printable;

/// A mistake in a manifest: where it is, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ManifestError {
    pub file: PathBuf,
    /// Counted from 1; 0 when the mistake has no line.
    pub line: u64,
    pub problem: String,
    /// See [`Self::hint`].
    pub mend: String,
}

impl ManifestError {
    pub(crate) fn at(line: u64, problem: impl fmt::Display, hint: impl fmt::Display) -> Self {
        Self { file: PathBuf::new(), line, problem: printable(problem), mend: printable(hint) }
    }

    /// A mistake in one `rule`, with no line yet. `problem` completes a sentence about the rule.
    pub(crate) fn about(rule: &str, problem: &str, hint: impl fmt::Display) -> Self {
        Self::at(0, format!("`{rule}` {problem}"), hint)
    }

    pub(crate) fn on_line(self, line: u64) -> Self {
        Self { line, ..self }
    }

    /// How to fix the mistake.
    pub fn hint(&self) -> &str {
        &self.mend
    }

    pub fn in_file(self, file: &Path) -> Self {
        Self { file: file.into(), ..self }
    }
}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let file = printable(self.file.display());
        match self.line {
            0 if file.is_empty() => {}
            0 => write!(f, "{file}: ")?,
            line => write!(f, "{file}:{line}: ")?,
        }
        write!(f, "{}; {}", self.problem, self.hint())
    }
}
