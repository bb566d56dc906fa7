//! A step of confinement that failed, with a hint at the fix.

use std::fmt;

use serde::{Deserialize, Serialize};
use skilljail_core::backend::Backend;

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("cannot {step}: {cause}; {}", step.hint())]
pub struct JailError {
    step: Step,
    cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    UseBackend(Backend),
    ScanForMasks,
    StartMonitor,
    CreateScratch,
    /// With the launcher's path, for display.
    StartLauncher(String),
    CreateNamespaces,
    MapIds,
    SetUpNetwork,
    MakeMountsPrivate,
    /// With the mount point, for display.
    Mount(String),
    MountProc,
    BuildRoot,
    PivotRoot,
    EnterAppArmor,
    StartInit,
    DropPrivileges,
    ApplyLandlock,
    InstallFilter,
    InstallListener,
    StartBroker,
    WriteSeatbeltProfile,
    StartSeatbelt,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::UseBackend(backend) => return write!(f, "use {backend}"),
            Self::StartLauncher(program) => return write!(f, "start {program}"),
            Self::Mount(path) => return write!(f, "show {path} in the jail"),
            Self::ScanForMasks => "cover the protected files",
            Self::StartMonitor => "start the jail",
            Self::CreateScratch => "make the jail's folder",
            Self::CreateNamespaces => "create namespaces",
            Self::MapIds => "map the user into the jail",
            Self::SetUpNetwork => "set up the jail's network",
            Self::MakeMountsPrivate => "make the jail's mounts private",
            Self::MountProc => "mount /proc",
            Self::BuildRoot => "fill the jail's root",
            Self::PivotRoot => "enter the jail's root",
            Self::EnterAppArmor => "enter the AppArmor profile",
            Self::StartInit => "start init",
            Self::DropPrivileges => "drop capabilities",
            Self::ApplyLandlock => "apply Landlock",
            Self::InstallFilter => "install the seccomp filter",
            Self::InstallListener => "listen on seccomp",
            Self::StartBroker => "start the broker",
            Self::WriteSeatbeltProfile => "write the sandbox's profile",
            Self::StartSeatbelt => "start macOS's sandbox",
        })
    }
}

impl Step {
    fn needs_user_namespace(&self) -> bool {
        use Step::*;
        matches!(self, CreateNamespaces | MapIds | SetUpNetwork | MakeMountsPrivate)
    }

    fn hint(&self) -> &'static str {
        match self {
            _ if self.needs_user_namespace() => {
                "this system withholds unprivileged user namespaces, as Ubuntu 24.04 and Docker do"
            }
            Self::MountProc => {
                "this container hides parts of /proc, so the jail cannot have its own"
            }
            Self::ApplyLandlock => {
                "the jail needs Linux 5.14 or later with Landlock among its security modules (`lsm=`)"
            }
            Self::InstallListener => {
                "another sandbox already listens there, as WSL2 with mirrored networking does"
            }
            Self::ScanForMasks => "grant a smaller folder, or use a backend that has a broker",
            _ => "run `skilljail doctor`",
        }
    }

    pub fn failed(self, cause: impl fmt::Display) -> JailError {
        JailError { step: self, cause: cause.to_string() }
    }
}

impl JailError {
    /// Whether the system withholds user namespaces, which an AppArmor profile may fix.
    pub fn is_about_namespaces(&self) -> bool {
        self.step.needs_user_namespace()
    }
}

/// Names the step that an error belongs to.
pub trait During<T> {
    fn during(self, step: Step) -> Result<T, JailError>;
}

impl<T, E: fmt::Display> During<T> for Result<T, E> {
    fn during(self, step: Step) -> Result<T, JailError> {
        self.map_err(|error| step.failed(error))
    }
}
