//! `setup`: jails plugins' code and the user's own hooks. Also `approve PLUGIN`, for one plugin's code.

use anyhow::Result;
use serde_json::json;
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::client::Plugin;
use skilljail_core::client::located_code::LocatedCode;
use skilljail_core::client::managed::ManagedSettings;
use skilljail_core::client::names::{PRODUCT, PROGRAM};
use skilljail_core::text::listed;
use skilljail_store::approval::indented;
use skilljail_store::setup::{Accept, Plan};

use crate::arguments::SetupArgs;
use crate::context::CliContext;
use crate::risk_flags;

/// The verb for which a plan is carried out.
#[derive(PartialEq)]
enum Purpose {
    Setup,
    ApprovePlugin,
}

pub fn setup(cli: &CliContext, arguments: &SetupArgs) -> Result<bool> {
    if arguments.undo {
        let outcome = undo(cli)?;
        let report = json!({"changed": outcome.is_some()});
        cli.report(report, outcome.unwrap_or("There is no setup to undo.".into()));
        return Ok(true);
    }
    super::install::check_program(cli.host())?;
    let mut plan = Plan::new(cli.store, cli.workspace()?)?;
    plan.install_wrapper()?;
    plan.pin_plugins(Accept::Ordinary)?;
    if !arguments.keep_sandbox {
        plan.take_over_sandbox()?;
    }
    if arguments.always_jail {
        plan.turn_on_always_jail()?;
    }
    let mut notes = indented("Warning: ", cli.not_installed(cli.project()).as_slice());
    if !plan.has_always_jail()? {
        notes += "To jail work with no skill in play as well, add --always-jail.\n";
    }
    carry_out(cli, plan, arguments.yes, Purpose::Setup, &notes)
}

/// Accepts the present code of one plugin, with whatever it asks for, or with no jail.
pub fn approve_plugin(cli: &CliContext, plugin: &str, trust: bool, yes: bool) -> Result<bool> {
    let mut plan = Plan::new(cli.store, cli.workspace()?)?;
    plan.pin_plugins(Accept::Named { plugin, trust })?;
    carry_out(cli, plan, yes, Purpose::ApprovePlugin, "")
}

fn carry_out(
    cli: &CliContext,
    plan: Plan,
    yes: bool,
    purpose: Purpose,
    notes: &str,
) -> Result<bool> {
    let (summary, skipped) = (plan.summary() + &flags_of(cli, &plan.offered), plan.skipped.clone());
    let skipped_text = indented("Skipped ", &skipped);
    let has_changes = !summary.is_empty();
    if has_changes && !cli.confirm(yes, &format!("{summary}{skipped_text}{notes}"), "Go ahead?")? {
        return Ok(false);
    }
    let has_copies = plan.turns_off_originals();
    plan.apply(cli.session_id())?;
    let mut text =
        if yes || !has_changes { format!("{summary}{skipped_text}{notes}") } else { String::new() };
    if !has_changes {
        text += "There is nothing to change.";
    } else if purpose == Purpose::Setup {
        if has_copies {
            text += &format!(
                "A plugin with code now runs from its copy: `{PROGRAM} plugin disable NAME@inline` turns that off.\n"
            );
        }
        text += &format!(
            "Done. Restart {PRODUCT}. `{0} doctor` lists what still has no jail, and `{0} setup --undo` puts the settings back.",
            cli.host().command_name()
        );
    } else {
        text += &format!("Approved. Restart {PRODUCT}.");
    }
    cli.report(json!({"changed": has_changes, "summary": summary, "skipped": skipped}), text);
    Ok(skipped.is_empty())
}

/// The worst risk flags in the code of `plugins`.
fn flags_of(cli: &CliContext, plugins: &[Plugin]) -> String {
    let subject = |it| risk_flags::plugin_subject(it, &LocatedCode::of(cli.host(), it));
    let outcomes = risk_flags::assess(cli, &Vec::from_iter(plugins.iter().map(subject)), None);
    let owners = Vec::from_iter(plugins.iter().map(Plugin::code));
    risk_flags::in_words(&Vec::from_iter(owners.iter().zip(outcomes)), 2 * risk_flags::MAX_SHOWN)
}

/// Returns what to tell the user, or `None` if there was no setup.
pub fn undo(cli: &CliContext) -> Result<Option<String>> {
    // The one exception is a setup under which the client no longer starts.
    let is_usable = ManagedSettings::read(cli.host()).forbidding_plugin_dirs().is_none();
    if cli.store.setup()?.is_some() && is_usable && !Ceiling::in_force().allows_unjailed() {
        anyhow::bail!(Forbidden("running plugins' code with no jail".into()));
    }
    Ok(cli.store.undo_setup(None)?.map(|files| {
        format!(
            "What `skilljail setup` changed in {} is put back. From the next start of {PRODUCT}, plugins' code and your hooks run with no jail.",
            listed(files, 8)
        )
    }))
}
