//! A supervisor written against the first release still starts a jail, and gets its journal written.
//!
//! A jail is forked from a process with one thread, so this test has no harness.
#![allow(deprecated)]

fn main() {
    let has_flag = |flag: &str| std::env::args().any(|argument| argument == flag);
    if has_flag("--ignored") {
        return;
    }
    if has_flag("--list") {
        println!("a_plan_starts_a_jail_that_writes_its_journal: test");
    } else {
        #[cfg(target_os = "linux")]
        a_plan_starts_a_jail_that_writes_its_journal();
    }
}

#[cfg(target_os = "linux")]
fn a_plan_starts_a_jail_that_writes_its_journal() {
    use std::fs::{self, File};
    use std::os::fd::AsFd;

    use skilljail_core::backend::Backend;
    use skilljail_core::journal::Handles;
    use skilljail_core::machine::Machine;
    use skilljail_core::manifest::Manifest;
    use skilljail_core::policy::{Policy, Scope};
    use skilljail_core::skill::Catalog;
    use skilljail_core::workspace::Workspace;
    use skilljail_jail::{Attempt, Changed, Command, Event, Groundwork, Plan, Storage, Walls};

    let home = tempfile::tempdir_in("/var/tmp").unwrap();
    let [project, skill, copies] =
        ["project", "skill", "copies"].map(|name| home.path().join(name));
    [&project, &skill, &copies].iter().for_each(|dir| fs::create_dir(dir).unwrap());
    for file in [skill.join("SKILL.md"), project.join("notes"), project.join(".env")] {
        fs::write(file, "before").unwrap();
    }
    let env = [("HOME", home.path().to_str().unwrap()), ("PATH", "/usr/bin:/bin")];
    let env = env.map(|(name, value)| (name.into(), value.into())).into();
    let machine = Machine::new(env, home.path().join("install")).unwrap();
    let workspace = Workspace::open(&machine, &project, &[]).unwrap();
    let skill = Catalog::new(&machine, &project).at(&skill).unwrap();
    let policy =
        Policy::resolve(&Manifest::workspace_only(), Scope::new(&machine, &workspace, &skill))
            .unwrap();

    let walls = Walls::ideal(Backend::Native);
    let groundwork = Groundwork::lay(&walls).unwrap();
    let mut plan = Plan::new(&policy, &machine, Storage::default(), walls).unwrap();
    plan.reports_changes = true;
    let (jail, events) = groundwork.build(&plan).unwrap();
    events.ready().unwrap();
    let command = Command {
        program: "/bin/sh".into(),
        arguments: ["sh", "-c", "echo after > notes; read line < .env; exit 7"]
            .map(Into::into)
            .into(),
        env: Default::default(),
        cwd: project.clone().into(),
        is_last: true,
        rlimits: Default::default(),
    };
    let null = File::options().read(true).write(true).open("/dev/null").unwrap();
    jail.spawn(0, command, [null.as_fd(); 3]).unwrap();

    let (mut written, mut refused, mut journal_bytes) = (Vec::new(), Vec::new(), None);
    let status = loop {
        match events.receive().unwrap().0 {
            Event::Changed(Changed::WantsJournal) => {
                let log = File::options()
                    .read(true)
                    .append(true)
                    .create(true)
                    .open(home.path().join("log"));
                let [root, copies] =
                    ["/".as_ref(), &*copies].map(|dir| File::open(dir).unwrap().into());
                events.hand_journal(Ok(Some((
                    Handles { root, log: log.unwrap().into(), copies },
                    1 << 20,
                ))));
            }
            Event::Changed(Changed::Paths(paths)) => written.extend(paths),
            Event::Changed(Changed::Settled { bytes, .. }) => journal_bytes = bytes,
            Event::Refused(refusal) => refused.push(refusal.attempt),
            Event::Exited { status, .. } => break status,
            _ => {}
        }
    };
    assert_eq!((status, fs::read_to_string(project.join("notes")).unwrap()), (7, "after\n".into()));
    assert_eq!(written, [project.join("notes").to_str().unwrap()]);
    assert!(refused.contains(&Attempt::Read(project.join(".env"))), "{refused:?}");
    let saved = fs::read_dir(copies).unwrap().map(|copy| fs::read(copy.unwrap().path()).unwrap());
    assert_eq!(
        (saved.collect::<Vec<_>>(), journal_bytes.is_some()),
        (vec![b"before".into()], true)
    );
}
