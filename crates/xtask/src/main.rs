//! `cargo xtask`: packages SkillJail for release. Nothing here is shipped.

#![forbid(unsafe_code)]

mod cross;
mod mach_o;
mod package;
mod process;
mod target;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use target::Target;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Build the plugin with its binaries, its zip and their checksums
    Dist {
        /// May be repeated [default: all four]
        #[arg(long = "target", value_name = "TARGET")]
        targets: Vec<Target>,
        /// Build nothing, and take this machine's binaries from DIR
        #[arg(long, value_name = "DIR", conflicts_with = "targets")]
        prebuilt: Option<PathBuf>,
        /// Where to put the package [default: target/dist]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let Task::Dist { targets, prebuilt, out } = Task::parse();
    match dist(&targets, prebuilt, out) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dist(targets: &[Target], prebuilt: Option<PathBuf>, out: Option<PathBuf>) -> Result<()> {
    let cwd = std::env::current_dir()?;
    let checkout = cwd.ancestors().find(|directory| directory.join("hooks/launch").exists());
    let checkout = checkout.context("run this in a checkout of SkillJail")?;
    package::check_version(checkout)?;

    let builds = if let Some(directory) = prebuilt {
        vec![(Target::host().context("there is no package for this platform")?, directory)]
    } else {
        let tools = cross::Tools::install(checkout)?;
        let all = Target::value_variants().iter().copied();
        all.filter(|target| targets.is_empty() || targets.contains(target))
            .map(|target| Ok((target, tools.build(target)?)))
            .collect::<Result<_>>()?
    };
    let out = out.map_or_else(|| checkout.join("target/dist"), |out| cwd.join(out));
    for artifact in package::write(checkout, &builds, &out)? {
        println!("{}", artifact.display());
    }
    Ok(())
}
