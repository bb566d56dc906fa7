//! `cargo xtask`: the project's own chores. Nothing here is shipped.

#![forbid(unsafe_code)]

mod cross;
mod package;
mod target;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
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
    let checkout = cwd.ancestors().find(|folder| folder.join("hooks/launch").exists());
    let checkout = checkout.context("run this in a checkout of SkillJail")?;
    package::check_version(checkout)?;

    let builds = if let Some(folder) = prebuilt {
        vec![(Target::host().context("there is no package for this platform")?, folder)]
    } else {
        let tools = cross::Tools::install(checkout)?;
        let all = Target::value_variants().iter().copied();
        all.filter(|target| targets.is_empty() || targets.contains(target))
            .map(|target| Ok((target, tools.build(target)?)))
            .collect::<Result<_>>()?
    };
    let out = out.map_or_else(|| checkout.join("target/dist"), |out| cwd.join(out));
    for made in package::write(checkout, &builds, &out)? {
        println!("{}", made.display());
    }
    Ok(())
}

fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot start {name}; install it"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}
