//! Programs that a jail's git config names in place of those that cannot run in a jail.
//!
//! None of them exists. So git fails where it would have run the user's, and the `execve` shows why.

use std::path::{Path, PathBuf};

use crate::denial::Denial;
use crate::keys::KeyService;
use crate::system::PROVIDED;

#[derive(Clone, Copy)]
pub enum MissingProgram {
    /// For gpg, gpgsm and ssh-keygen, in a jail without `git-sign`.
    Signer,
    /// For a filter, a driver, a hook or an alias whose command line holds a credential.
    Withheld,
}

impl MissingProgram {
    /// git prints this, which is all the explanation there is in a jail with no broker.
    fn name(self) -> &'static str {
        match self {
            Self::Signer => "signing-needs-the-git-sign-preset",
            Self::Withheld => "a-git-command-with-a-credential-is-not-available-in-a-jail",
        }
    }

    pub(super) fn path(self) -> PathBuf {
        Path::new(PROVIDED).join(self.name())
    }

    pub fn at(path: &Path) -> Option<Self> {
        [Self::Signer, Self::Withheld].into_iter().find(|it| path.ends_with(it.name()))
    }

    pub fn denial(self) -> Denial {
        let (action, reason, grant) = match self {
            Self::Signer => (
                "have git make or check a signature",
                "that needs the git-sign preset; leave signing on",
                Some(KeyService::GitSign.preset()),
            ),
            Self::Withheld => (
                "run a command from your git config",
                "it seems to hold a credential, so it is withheld; run that git command outside the jail",
                None,
            ),
        };
        Denial::new(action.into(), reason, grant)
    }
}
