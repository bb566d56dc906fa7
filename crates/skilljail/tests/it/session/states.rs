//! The session's states, and what each does to its jails.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::rig::{Rig, Ticker, history};
use super::script::{probe, read};
use crate::harness::{
    Client, World, assert_stopped, bash, computed, offline, run, say, skill, until,
};

fn ticking(rig: &Rig) -> Ticker {
    rig.exec(Ticker::START).ok();
    let ticker = Ticker::of(&rig.world);
    ticker.advances();
    ticker
}

fn end_cleanly(rig: &Rig) {
    rig.hook("stop", json!({"hook_event_name": "SessionEnd"})).ok();
}

#[test]
fn each_verb_works_only_in_the_states_that_allow_it() {
    let verbs = ["pause", "resume", "abort", "release"];
    // What follows each verb. A dash is a refusal.
    for (state, outcomes) in [
        ("pending", ["-", "-", "-", "pending"]),
        ("active", ["paused", "-", "aborted", "completed"]),
        ("paused", ["-", "active", "aborted", "-"]),
        ("disconnected", ["-", "-", "aborted", "-"]),
        ("aborted", ["-", "-", "-", "aborted"]),
        ("completed", ["-", "-", "-", "completed"]),
    ] {
        let mut unchanged = None;
        for (verb, outcome) in verbs.into_iter().zip(outcomes) {
            let rig = unchanged.take().unwrap_or_else(|| {
                let rig = if state == "pending" { Rig::pending("") } else { Rig::new("") };
                match state {
                    "paused" | "disconnected" => _ = rig.verb("pause"),
                    "aborted" => _ = rig.verb("abort"),
                    _ => {}
                }
                if matches!(state, "disconnected" | "completed") {
                    end_cleanly(&rig);
                }
                rig
            });
            rig.verb(verb).exits(i32::from(outcome == "-"));
            assert_eq!(rig.state(), outcome.replace('-', state), "{verb} when {state}");
            unchanged = (outcome == "-").then_some(rig);
        }
    }
}

#[test]
fn typed_verbs_freeze_thaw_and_kill_and_the_agent_is_never_let_out() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let (ticker, file) = (Ticker::of(&world), world.write("project/a", "text"));
        let after = |check: fn(&Ticker)| {
            let ticker = &ticker;
            vec![computed(move |_| (check(ticker), probe()).1), read(&file)]
        };
        let session = Client::new(&world).attended().converse([
            ("go", vec![skill("any"), bash(Ticker::START)]),
            ("/skilljail pause", vec![]),
            ("/skilljail release", vec![]),
            ("next", after(Ticker::is_frozen)),
            ("/skilljail resume", vec![]),
            ("next", after(Ticker::advances)),
            ("/skilljail abort", vec![]),
            ("/skilljail resume", vec![]),
            ("/compact", vec![]),
            ("next", after(|ticker| assert!(!ticker.is_alive()))),
            ("/skilljail release", vec![]),
            ("next", vec![probe(), skill("any"), probe()]),
        ]);
        let results = &session.results;
        results[2..4].iter().for_each(|result| _ = result.fails().says("session is paused"));
        results[4].ok().says("[any]");
        results[6..8].iter().for_each(|result| _ = result.fails().says("session was aborted"));
        results[8].says("[free]");
        results[10].says("[any]");
        assert_eq!(
            history(&world),
            ["active", "paused", "active", "aborted", "active", "completed"]
        );
    });
}

#[test]
fn unattended_a_session_can_be_paused_but_not_resumed() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let session = Client::new(&world).converse([
            ("go", vec![skill("any")]),
            ("/skilljail pause", vec![]),
            ("/skilljail resume", vec![]),
            ("/skilljail undo --skill any --yes", vec![]),
            ("next", vec![probe()]),
        ]);
        session.results[1].fails().says("session is paused");
        for verb in ["resume", "undo"] {
            assert!(session.stdout.contains(&format!("{verb} needs a person")), "{session}");
        }
    });
}

#[test]
fn a_killed_clients_jail_is_frozen_until_the_conversation_is_resumed() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let client =
            Client::new(&world).settings(json!({"skipDangerousModePermissionPrompt": true}));
        let mut terminal = client.in_terminal();
        terminal.types("go", [skill("any"), bash(Ticker::START), say("STARTED")]).sees("STARTED");
        let ticker = Ticker::of(&world);
        ticker.advances();

        let folder =
            fs::read_dir(world.home.join(".skilljail/sessions")).unwrap().next().unwrap().unwrap();
        let ledger: Value =
            serde_json::from_str(&world.read(folder.path().join("ledger.json"))).unwrap();
        let client = Pid::from_raw(ledger["client"]["pid"].as_i64().unwrap() as i32).unwrap();
        // The conversation must be on disk to be resumed.
        let transcript = ledger["client"]["transcript"].as_str().unwrap();
        until("it is saved", || {
            fs::read_to_string(transcript).is_ok_and(|text| text.contains("STARTED"))
        });
        kill_process(client, Signal::KILL).unwrap();
        until("it is missed", || history(&world).len() == 2);
        ticker.is_frozen();

        let resumed = Client::new(&world).args(["--resume".into(), folder.file_name()]);
        let session = resumed.run("next", [computed(|_| (ticker.advances(), probe()).1)]);
        session.results[0].says("[any]");
        assert!(!ticker.is_alive());
        assert_eq!(history(&world), ["active", "disconnected", "active", "completed"]);
    });
}

#[test]
fn when_the_grace_runs_out_the_jail_is_killed_and_a_later_client_begins_again_still_jailed() {
    let mut rig = Rig::new("");
    rig.configure("grace = \"300ms\"");
    let ticker = ticking(&rig);
    rig.lose_client();
    until("it is given up", || rig.state() == "aborted");
    assert!(!ticker.is_alive());
    rig.exec("true").exits(125).says("session was aborted");
    rig.resume_client();
    rig.exec("printenv SKILLJAIL_SKILL").ok().says("s\n");
    assert_eq!(history(&rig.world), ["active", "disconnected", "aborted", "active"]);
}

#[test]
fn a_pause_outlasts_its_client_and_the_next_client_is_watched_in_turn() {
    let mut rig = Rig::new("");
    let ticker = ticking(&rig);
    rig.verb("pause").ok();
    rig.lose_client();
    until("it is missed", || rig.state() == "disconnected");
    rig.resume_client();
    assert_eq!(rig.state(), "paused");
    ticker.is_frozen();
    rig.verb("resume").ok();
    ticker.advances();
    rig.lose_client();
    until("it is missed", || rig.state() == "disconnected");
    ticker.is_frozen();
    rig.verb("abort").ok();
    assert!(!ticker.is_alive());
}

#[test]
fn a_process_that_wakes_itself_from_a_pause_can_open_nothing() {
    let rig = Rig::new("");
    let waking = "import ctypes, signal, struct, time
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
assert libc.timer_create(1, struct.pack('qii48x', 0, signal.SIGCONT, 0), ctypes.byref(timer)) == 0
libc.timer_settime(timer, 0, struct.pack('4q', 0, 10**7, 0, 10**7), None)
for _ in range(6000): open('opens', 'a').write('.'); time.sleep(0.01)";
    rig.world.write("project/wake.py", waking);
    rig.exec("python3 wake.py >/dev/null 2>&1 &").ok();
    let opens = || rig.world.project.join("opens").metadata().map_or(0, |file| file.len());
    until("it runs", || opens() > 1);
    rig.verb("pause").ok();
    assert_stopped(opens);
    let before = opens();
    rig.verb("resume").ok();
    until("it goes on", || opens() > before + 2);
}

#[test]
fn abort_ends_a_running_command_and_tells_it_why() {
    let rig = Rig::new("");
    std::thread::scope(|threads| {
        let running = threads.spawn(|| rig.exec(": > began; sleep 30; echo finished"));
        until("it begins", || rig.world.project.join("began").exists());
        rig.verb("abort").ok();
        running.join().unwrap().fails().says("session was aborted").never_says("finished");
    });
}

#[test]
fn the_end_of_a_turn_releases_no_paused_or_aborted_session() {
    for verb in ["pause", "abort"] {
        let rig = Rig::new("");
        rig.configure("after_turn = \"release\"");
        rig.verb(verb).ok();
        rig.hook("stop", json!({"hook_event_name": "Stop"})).ok().never_says("SkillJail");
        rig.verb("status").says("s is held");
    }
}

/// A cgroup v2 that the test made, marked as systemd marks a delegated one.
struct Delegated(PathBuf);

impl Delegated {
    fn create() -> Self {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
        let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"));
        let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
        let mount = mounts.into_iter().find(|mount| mount.join("cgroup.procs").exists());
        let (mount, own) = mount.zip(own).expect("this test needs cgroup v2");
        let dir = mount.join(own).join(format!("test-{}", std::process::id()));
        fs::create_dir(&dir).expect("this test needs root, and a writable cgroup2 mount");
        let cgroup = Self(dir);
        let flags = rustix::fs::XattrFlags::empty();
        rustix::fs::setxattr(&cgroup.0, "user.delegate", b"1", flags).unwrap();
        cgroup
    }

    fn child(&self) -> Option<PathBuf> {
        fs::read_dir(&self.0)
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .find(|path| path.is_dir())
    }
}

impl Drop for Delegated {
    fn drop(&mut self) {
        until("the cgroup is empty", || {
            self.child().map(fs::remove_dir);
            fs::remove_dir(&self.0).is_ok()
        });
    }
}

/// Pauses the session, resumes it, pauses it again and aborts it. Each pause calls `when_paused`.
#[track_caller]
fn pause_twice_and_abort(rig: &Rig, when_paused: impl Fn()) {
    let ticker = Ticker::of(&rig.world);
    for next in ["resume", "abort"] {
        ticker.advances();
        rig.verb("pause").ok();
        when_paused();
        ticker.is_frozen();
        rig.verb(next).ok();
    }
    assert!(!ticker.is_alive());
}

#[test]
fn a_jail_can_be_frozen_twice_and_killed_while_frozen() {
    let rig = Rig::new("");
    rig.exec(Ticker::START).ok();
    pause_twice_and_abort(&rig, || {});
}

#[test]
#[ignore = "needs root, to create a cgroup; scripts/test runs it as root"]
fn as_root_a_jail_is_frozen_by_a_delegated_cgroup_which_is_removed_afterwards() {
    let delegated = Delegated::create();
    let rig = Rig::new("");
    let mut start = rig.world.command("sh");
    start.args(["-c", "echo $$ > $0 && exec \"$@\""]).arg(delegated.0.join("cgroup.procs"));
    start.arg(rig.binary("skilljail").get_program());
    run(start.args(["exec", "--session", "one", "--", "bash", "-c", Ticker::START])).ok();

    let events = || fs::read_to_string(delegated.child()?.join("cgroup.events")).ok();
    pause_twice_and_abort(&rig, || {
        until("the kernel freezes the cgroup", || {
            events().is_some_and(|events| events.contains("populated 1\nfrozen 1"))
        });
    });
    assert_eq!(delegated.child(), None);
}
