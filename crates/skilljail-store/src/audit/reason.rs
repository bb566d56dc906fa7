//! Why a session or an approval, as opposed to a policy rule, stopped something.

use std::fmt;

use crate::lifecycle::LifecycleState;

/// The log holds a reason in words, for people. No code reads those words back.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RefusalReason {
    NotApproved,
    Changed,
    Sealed,
    Halted(LifecycleState),
    UnknownTicket,
    LockedOut,
    /// It needs a yes, in a session that no person attends.
    Unanswered,
}

impl fmt::Display for RefusalReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotApproved => f.write_str("it is not approved"),
            Self::Changed => f.write_str("it has changed since it was approved (R5)"),
            Self::Sealed => f.write_str("the skill is sealed"),
            Self::Halted(lifecycle) => write!(f, "the session is {lifecycle}"),
            Self::UnknownTicket => f.write_str("its ticket is unknown, or has been used"),
            Self::Unanswered => f.write_str("it needs a yes, and no person attends this session"),
            Self::LockedOut => f.write_str("too many bad tickets have locked the session out"),
        }
    }
}
