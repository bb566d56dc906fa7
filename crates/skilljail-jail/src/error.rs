//! A step of confinement that failed, with its mend.

use std::os::fd::OwnedFd;

use crate::channel::Channel;
use crate::message::Readiness;

pub const CREATE_NAMESPACES: &str = "create namespaces";
pub const MAP_IDS: &str = "map the user into the jail";
pub const MAKE_NETWORK: &str = "set up the jail's network";
pub const DETACH_MOUNTS: &str = "make the jail's mounts private";
pub const MOUNT_PROC: &str = "mount /proc";
pub const APPLY_LANDLOCK: &str = "apply Landlock";
pub const LISTEN: &str = "listen on seccomp";
pub const PASS_PLAN: &str = "pass the plan on";
pub const SURVEY: &str = "cover the protected files";

#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {cause}; {}", self.mend())]
pub struct JailError {
    step: String,
    cause: String,
}

impl JailError {
    /// Whether the system withholds the namespaces, which an AppArmor profile may mend.
    pub fn is_about_namespaces(&self) -> bool {
        matches!(&*self.step, CREATE_NAMESPACES | MAP_IDS | MAKE_NETWORK | DETACH_MOUNTS)
    }

    fn mend(&self) -> &'static str {
        match &*self.step {
            _ if self.is_about_namespaces() => {
                "this system withholds unprivileged user namespaces, as Ubuntu 24.04 and Docker do"
            }
            MOUNT_PROC => "this container hides parts of /proc, so the jail cannot have its own",
            APPLY_LANDLOCK => {
                "the jail needs Linux 5.14 or later with Landlock among its security modules (`lsm=`)"
            }
            LISTEN => {
                "another sandbox already listens there, as WSL2 with mirrored networking does"
            }
            SURVEY => "grant a smaller folder, or use a backend that has a broker",
            _ => "run `skilljail doctor`",
        }
    }

    /// Tells the process that waits in [`await_readiness`], and returns an exit code.
    pub(crate) fn report(self, channel: &Channel) -> i32 {
        let _ = channel.send(&Readiness::Err((self.step, self.cause)), &[]);
        1
    }
}

/// Names the step that an error belongs to.
pub trait During<T> {
    fn during(self, step: impl Into<String>) -> Result<T, JailError>;
}

impl<T, E: std::fmt::Display> During<T> for Result<T, E> {
    fn during(self, step: impl Into<String>) -> Result<T, JailError> {
        self.map_err(|error| JailError { step: step.into(), cause: error.to_string() })
    }
}

/// Waits for another of the jail's processes to say how its set-up went.
pub fn await_readiness(channel: &Channel) -> Result<Vec<OwnedFd>, JailError> {
    match channel.receive::<Readiness>().during("start the jail")? {
        Some((Ok(()), descriptors)) => Ok(descriptors),
        Some((Err((step, cause)), _)) => Err(JailError { step, cause }),
        None => Err("its process ended early").during("start the jail"),
    }
}
