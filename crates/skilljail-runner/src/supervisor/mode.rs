//! What a jail is for, and the storage and staging that follow from that.

use std::sync::Arc;

use anyhow::Result;
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::skill::Skill;
use skilljail_jail::{Staging, Storage};
use skilljail_store::effective::Permissions;
use skilljail_store::session::Session;
use skilljail_store::{Store, create_private_dir};

use crate::peers::Peers;
use crate::skill_copy;

/// What a jail is for.
#[derive(Clone, Copy)]
pub enum Mode<'a> {
    /// Any number of a session's commands, which share its `/tmp`.
    Session(&'a Session<'a>, &'a Arc<Peers>),
    /// The one command of `skilljail run`.
    Run,
    /// The one command of `skilljail mcp`, its file server.
    FileTools,
    /// One hook or server that the client has started. A hook's `/tmp` is still there
    /// for its owner's next one in the session.
    Automation { session: Option<&'a Session<'a>>, is_hook: bool },
}

impl<'a> Mode<'a> {
    pub(super) fn session(self) -> Option<&'a Session<'a>> {
        if let Self::Session(session, _) = self { Some(session) } else { None }
    }

    /// The session that the jail works beside, whether or not it serves that session's commands.
    pub(super) fn client_session(self) -> Option<&'a Session<'a>> {
        if let Self::Automation { session, .. } = self { session } else { self.session() }
    }

    /// Which refused writes the broker stages in memory. A staged write seems to succeed, and fails
    /// its whole command later. The file server is one long command, so its writes must fail at once.
    pub(super) fn staging(self) -> Staging {
        match self {
            Self::Session(..) => Staging::Everything,
            Self::Run | Self::Automation { is_hook: true, .. } => Staging::Rewrites,
            Self::FileTools | Self::Automation { .. } => Staging::Git,
        }
    }

    /// Creates the host's directories behind the jail's `/tmp`, `$DATA` and copy of the skill.
    pub(super) fn create_storage(
        self,
        store: Store,
        skill: &Skill,
        permissions: &Permissions,
        policy: &ApprovedPolicy,
    ) -> Result<Storage> {
        if matches!(self, Self::FileTools) {
            return Ok(Storage::default());
        }
        let (tmp, data) = match self {
            // A plugin's skills must not be able to change what its code loads, such as npx's cache.
            Self::Automation { session, is_hook } => {
                let tmp = session.filter(|_| is_hook).map(|it| it.temp_dir_of_hooks(skill));
                (tmp, store.data_dir(skill))
            }
            _ => {
                let tmp = self.session().map(|session| session.temp_dir_with(skill, permissions));
                (tmp, store.data_dir_with(skill, permissions))
            }
        };
        tmp.iter().chain([&data]).try_for_each(|directory| create_private_dir(directory))?;
        let copy = skill_copy::ensure(skill, policy, &store.data_dir(skill))?;
        Ok(Storage { tmp, data: Some(data), skill_copy: copy.map(|it| (skill.root.clone(), it)) })
    }
}
