//! Init takes a command's limits on itself, so that the command inherits them and cannot raise them.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::message::Rlimits;

impl Rlimits {
    pub(crate) fn impose(self) -> std::io::Result<()> {
        for (resource, most) in
            [(Resource::Fsize, self.file_size), (Resource::Nproc, self.processes)]
        {
            let Some(most) = most else { continue };
            let Rlimit { current, maximum } = getrlimit(resource);
            let lower = |now: Option<u64>| Some(now.map_or(most, |now| now.min(most)));
            setrlimit(resource, Rlimit { current: lower(current), maximum: lower(maximum) })?;
        }
        Ok(())
    }
}
