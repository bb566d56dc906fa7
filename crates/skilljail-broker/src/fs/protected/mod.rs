//! Writes that the policy refuses by their path, but whose content may yet make them harmless.
//!
//! | Who writes what | It goes ahead if |
//! |---|---|
//! | git, one of its control files | the supervisor finds that it names no program ([`git_files`]) |
//! | git, a protected file in a checkout | trusted history has that version ([`checkout`]) |
//! | any program, what completes a bare repository | all else in there is harmless ([`bare_repository`]) |
//! | any program, a protected file | it leaves the file as it was (`pending`) |
//!
//! Any other change to a protected project file is sent to the supervisor as a proposal.
//! One refused read goes ahead too: of a secret that git tracks unchanged (`committed`).

pub mod bare_repository;
pub mod checkout;
pub mod committed;
pub mod content;
pub mod git_files;
mod pending;
mod staged_write;

pub use staged_write::ProtectedWrites;
