//! The text of the session's latest dialog, kept because the client cuts a long one off.

use super::Session;
use crate::Result;

const PART: &str = "question";

impl Session<'_> {
    pub fn keep_question(&self, text: &str) -> Result<()> {
        self.update_part(PART, |kept: &mut Question| kept.text = text.into())
    }

    /// Empty if there has been none.
    pub fn latest_question(&self) -> Result<String> {
        Ok(self.load_part::<Question>(PART)?.text)
    }
}

#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Question {
    text: String,
}
