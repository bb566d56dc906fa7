//! A `flock` by which a jailed hook waits for SkillJail's own hook to answer about a tool call.

use std::fs::File;

use super::Session;
use crate::Result;

impl Session<'_> {
    /// Keep the result while a tool call is being judged. See [`Self::await_decisions`].
    pub fn begin_decision(&self) -> Option<File> {
        let file = File::create(self.dir.join("deciding.lock")).ok()?;
        file.lock_shared().ok().map(|()| file)
    }

    /// Of two hooks that ask about one call, the client shows the question of the first to answer.
    /// A jailed hook therefore waits here, or its words could hide what a yes to SkillJail grants.
    pub fn await_decisions(&self) -> Result<()> {
        let pause = |millis| std::thread::sleep(std::time::Duration::from_millis(millis));
        // The client starts all hooks together, but SkillJail's may not have its lock yet.
        pause(300);
        drop(self.flock("deciding")?);
        pause(100);
        Ok(())
    }
}
