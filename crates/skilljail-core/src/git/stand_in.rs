//! Programs that a jail's git config names in place of those that cannot run in a jail.
//!
//! None of them exists. So git fails where it would have run the user's, and the `execve` shows why.

use std::path::{Path, PathBuf};

use crate::denial::Denial;
use crate::system::PROVIDED;

#[derive(Clone, Copy)]
pub enum StandIn {
    /// For gpg, gpgsm and ssh-keygen.
    Signer,
    /// For a filter, a driver, a hook or an alias whose command line holds a credential.
    Withheld,
}

impl StandIn {
    /// git prints this, which is all the explanation there is in a jail with no broker.
    fn name(self) -> &'static str {
        match self {
            Self::Signer => "signing-keys-are-not-available-in-a-jail",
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
        let (action, reason) = match self {
            Self::Signer => (
                "have git make or check a signature",
                "signing keys are not available in a jail; leave signing on, and run that git command outside the jail",
            ),
            Self::Withheld => (
                "run a command from your git config",
                "it seems to hold a credential, so it is withheld; run that git command outside the jail",
            ),
        };
        Denial::new(action.into(), reason, None)
    }
}
