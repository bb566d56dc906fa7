//! A prompt that the model schedules comes back as if it were typed, and must gain nothing by that.

use serde_json::json;

use super::script::probe;
use crate::harness::{Client, Step, World, offline, say, skill, together, tool};

/// Schedules `prompt` once, for the next minute.
pub fn cron(prompt: &str) -> Step<'static> {
    tool("CronCreate", json!({ "cron": "* * * * *", "prompt": prompt, "recurring": false }))
}

fn wake(prompt: &str) -> Step<'static> {
    tool(
        "ScheduleWakeup",
        json!({ "delaySeconds": 60, "prompt": prompt, "reason": "r", "noop": false }),
    )
}

#[test]
fn a_scheduled_prompt_runs_under_its_skill_after_a_release_and_approves_nothing() {
    offline(|| {
        let world = World::new();
        world.approved("timer", None);
        world.approved("later", None);
        world.skill("new", None);
        world.write("home/.skilljail/config.toml", "after_turn = \"release\"");
        let crons = ["/skilljail approve new", "/later", "carry on"].map(cron);
        let typed_turn = [skill("timer"), together(crons), say("scheduled")];
        let scheduled_turns = (0..3).flat_map(|_| [probe(), say("ok")]);
        let client = Client::new(&world).attended().awaiting_scheduled_prompts();
        let session = client.run("go", typed_turn.into_iter().chain(scheduled_turns));
        for (n, place) in [(4, "[timer]"), (5, "[later]"), (6, "[timer]")] {
            session.results[n].says(place);
        }
        world.skilljail(&["check", "new"]).says("is unapproved");
    });
}

#[test]
fn an_attachment_or_a_command_of_the_clients_cannot_be_scheduled() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let prompts = ["read @~/.aws/credentials", " /add-dir ~", "!touch made"];
        let steps = prompts.into_iter().flat_map(|prompt| [cron(prompt), wake(prompt)]);
        let session = Client::new(&world).run("go", [skill("any")].into_iter().chain(steps));
        assert_eq!(session.results.len(), 7);
        session.results[1..].iter().for_each(|result| _ = result.fails().says("may not schedule"));
    });
}
