//! Explains what a jail withholds without refusing any syscall: environment variables, and the
//! repository around the project.

use std::collections::HashSet;
use std::sync::Mutex;

use skilljail_core::classes::Class;
use skilljail_core::denial::Denial;
use skilljail_core::env_vars::{is_plain, needs_a_rule};
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::policy::{Access, FsPolicy};
use skilljail_core::profile::{Sources, variables_in};
use skilljail_core::workspace::Workspace;

const MAX_NAMED: usize = 4;

/// What one command lacked.
pub struct Withheld {
    variables: Env,
    /// The first word of the command as the caller wrote it. `command` may start with a shell instead.
    program: String,
    command: String,
}

/// Each variable that a file mentions is named once for each program, since most failures have
/// other causes.
#[derive(Default)]
pub struct Named(Mutex<HashSet<(String, String)>>);

impl Withheld {
    pub fn between(mut outside: Env, inside: &Env, label: &str, command: String) -> Self {
        outside.retain(|name, value| !inside.contains_key(name) && needs_a_rule(name, value));
        let program = label.split_whitespace().next().unwrap_or_default().into();
        Self { variables: outside, program, command }
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    /// A denial for each withheld variable that the command mentions, and if it `has_failed`, for
    /// those that the project's files mention.
    pub fn denials(&self, has_failed: bool, files: &FsPolicy, named: &Named) -> Vec<Denial> {
        let mut names: Vec<_> = self.variables.keys().map(String::as_str).collect();
        let in_command =
            variables_in(&self.command, &names).map(|name| (name, "the command".into()));
        let mut found: Vec<(&str, String)> = in_command.collect();
        found.retain(|(name, _)| !is_assigned_first(&self.command, name));
        // That a credential is withheld is no news to a command that has succeeded.
        found.retain(|(name, _)| has_failed || is_plain(name, &self.variables[*name]));
        let program = &*self.program;
        let mut named = lock_ignoring_poison(&named.0);
        names.retain(|name| {
            found.iter().all(|(it, _)| it != name)
                && !named.contains(&(program.into(), (*name).into()))
        });
        if has_failed && !names.is_empty() {
            let sources =
                Sources::read(files.project(), |path| files.decide(Access::Read, path).is_ok());
            for (name, file) in sources.mentions(&names).into_iter().take(MAX_NAMED) {
                named.insert((program.into(), name.into()));
                found.push((name, file.display().to_string()));
            }
        }
        found.into_iter().map(|(name, place)| self.denial(name, &place)).collect()
    }

    /// For a failed git command in a subfolder, when the rest of the repository is out of view.
    pub fn repository(&self, host: &HostEnv, files: &FsPolicy) -> Option<Denial> {
        self.command.split(|c: char| !c.is_alphanumeric()).find(|word| *word == "git")?;
        let workspace = Workspace::open(host, files.project(), &[]).ok()?;
        let checkout = &workspace.repository().checkout;
        let dot_git = checkout.child(".git");
        let is_hidden =
            checkout != files.project() && files.decide(Access::Read, &dot_git).is_err();
        let reason = "work started in a subfolder; the user can type /skilljail grant '*' write '$WORKSPACE' --here";
        let action = format!("see the repository in {}", host.show(checkout));
        (is_hidden && dot_git.exists()).then(|| Denial::new(action, reason, None))
    }

    fn denial(&self, name: &str, place: &str) -> Denial {
        let is_credential = !is_plain(name, &self.variables[name]);
        let kind = if is_credential { ", looks like a credential" } else { "" };
        let denial = Denial::new(
            format!("see the variable {name}"),
            format!("it is set outside the jail{kind}, and {place} mentions it"),
            Some(Grant { kind: GrantKind::Env, value: name.into() }),
        );
        Denial { class: is_credential.then_some(Class::Secrets), ..denial }
    }
}

/// Whether `command` gives the variable a value of its own before it first uses it.
fn is_assigned_first(command: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut mentions =
        command.match_indices(name).map(|(at, _)| (&command[..at], &command[at + name.len()..]));
    let first =
        mentions.find(|(before, after)| !before.ends_with(is_word) && !after.starts_with(is_word));
    first.is_some_and(|(before, after)| {
        let value =
            after.strip_prefix('=').map(|rest| rest.split([';', '\n']).next().unwrap_or(rest));
        // `NAME=x program "$NAME"` expands the old value, so only a statement counts.
        before.ends_with("export ")
            && value.is_some_and(|it| variables_in(it, &[name]).next().is_none())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_variable_that_the_command_exports_itself_is_not_missed() {
        let commands =
            ["export A=1; echo $A", "echo $A; export A=1", "export A=$A:x", "A=1 echo $A"];
        assert_eq!(
            commands.map(|it| super::is_assigned_first(it, "A")),
            [true, false, false, false]
        );
    }
}
