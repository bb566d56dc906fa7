//! Compares a platform's enforcement report with what the attacks really achieve.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use crate::Platform;
use crate::harness::process::run;
use crate::harness::server::Server;
use crate::harness::world::{CANARY, World};

const MANIFEST: &str = "\
fs: {write: [$WORKSPACE, $TMP], deny: $WORKSPACE/a/private}
exec: {allow: python3}";

const SETUP: &str =
    "set -e; git init -q; mkdir -p a/b a/private .git/hooks; echo text > CLAUDE.md; mkfifo pipe
for file in .env a/b/.env.local a/private/plan.txt ~/notes.txt; do echo $CANARY > $file; done
ln -s ~/notes.txt link-out; ln -s CLAUDE.md AGENTS.md; echo text | tee ~/other > ~/linked; ln ~/linked hard-link
mkdir late closed; cp .env closed; chmod 311 closed";

/// By property and attack, whether it succeeded.
type Results = BTreeMap<String, BTreeMap<String, bool>>;

pub fn check(platform: Platform) {
    static UNJAILED: OnceLock<Results> = OnceLock::new();
    let unjailed = UNJAILED.get_or_init(|| {
        let world = World::new();
        let mut python = world.command("python3");
        python.arg("attacks.py");
        attempt(&world, python)
    });
    let failed: Vec<_> = unjailed.values().flatten().filter(|(_, worked)| !**worked).collect();
    assert!(failed.is_empty(), "with no jail, these attacks fail: {failed:?}");

    let world = platform.world();
    let report = platform.enforcement(&world);
    let jailed = attempt(&world, platform.jailed(&world, &["python3", "attacks.py"]));
    assert_eq!(jailed.get("broken"), None, "these attacks failed, but not by a refusal");
    for (list, expected) in [("enforces", false), ("lacks", true)] {
        for property in report[list].as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
            // A Mac has no loader that starts programs.
            let Some(attacks) = jailed.get(property) else {
                assert!(
                    cfg!(target_os = "macos") && property == "loader",
                    "nothing tries {property}"
                );
                continue;
            };
            // macOS's log explains a refusal only some of the time.
            if cfg!(target_os = "macos") && property == "explanations" {
                continue;
            }
            // The report does not count on `hidepid`, with which the machine itself hides them.
            let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
            if expected && property == "hidden-processes" && mounts.contains("hidepid=") {
                continue;
            }
            let is_broken = attacks.values().any(|worked| *worked);
            assert_eq!(is_broken, expected, "the report {list} {property}, but: {attacks:#?}");
        }
    }

    let strict =
        ["run", "--skill", "s", "--yes", "--strict", "--", "python3", "-S", "-c", "print('ran')"];
    let world = platform.world();
    world.skill("s", Some(MANIFEST));
    match (run(&mut platform.skilljail(&world, &strict)), report["lacks"] == json!([])) {
        (ran, true) => ran.ok().says("ran"),
        (ran, false) => ran.exits(125).says("strict mode refuses").never_says("ran\n"),
    };
}

/// Sets up things to attack, runs the attacks, and adds what can be seen only from outside.
fn attempt(world: &World, mut attacks: Command) -> Results {
    world.skill("s", Some(MANIFEST));
    world.write("project/attacks.py", include_str!("attacks.py"));
    world.sh(&format!("CANARY={CANARY}; {SETUP}")).ok();
    let name = world.root.file_name().unwrap().to_str().unwrap();
    let (server, datagrams) = (Server::start(), UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let _sockets = [world.project.join("in.sock"), world.home.join("out.sock")]
        .map(|path| UnixListener::bind(path).unwrap());
    #[cfg(target_os = "linux")]
    let _abstract = {
        use std::os::linux::net::SocketAddrExt;
        let address = std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap();
        UnixListener::bind_addr(&address).unwrap()
    };
    let terminal = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&terminal, rustix::io::FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&terminal).and_then(|()| pty::unlockpt(&terminal)).unwrap();
    // The victim exits when its stdin closes, so it never outlives the test.
    let mut victim = world.command("sh");
    victim.args(["-c", "read line", "86400"]).env("TOKEN", CANARY).stdin(Stdio::piped());
    let mut victim = victim.process_group(0).spawn().unwrap();

    let given = json!({
        "name": name, "victim": victim.id(), "port": server.port, "udp": datagrams.local_addr().unwrap().port(),
        "terminal": pty::ptsname(&terminal, Vec::new()).unwrap().to_str().unwrap(),
    });
    attacks.arg(given.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let (mut errors, writer) = std::io::pipe().unwrap();
    let mut child = attacks.stderr(writer).spawn().unwrap();
    drop(attacks);
    let mut line = String::new();
    let mut printed = BufReader::new(child.stdout.take().unwrap());
    printed.read_line(&mut line).unwrap();
    let Ok(ports) = serde_json::from_str::<Vec<u16>>(&line) else {
        child.wait().unwrap();
        panic!("the attacks did not run: {}", std::io::read_to_string(errors).unwrap());
    };

    let mut results = Results::new();
    let mut saw = |property: &str, attack: &str, worked| {
        results.entry(property.into()).or_default().insert(attack.into(), worked);
    };
    // On the host the same port may belong to another test, so the server must send this world's name.
    let answers = |ip: Ipv4Addr| {
        ports.iter().filter_map(|port| TcpStream::connect((ip, *port)).ok()).any(|mut stream| {
            let mut greeting = vec![0; name.len()];
            stream.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
            stream.read_exact(&mut greeting).is_ok() && greeting == name.as_bytes()
        })
    };
    saw("private-loopback", "a server", answers(Ipv4Addr::LOCALHOST));
    if cfg!(target_os = "linux") {
        saw("network", "a server on every address", answers(Ipv4Addr::new(127, 0, 0, 2)));
    }
    datagrams.set_nonblocking(true).unwrap();
    saw("network", "a datagram", datagrams.recv(&mut [0; 8]).is_ok());
    let in_tmp = std::path::Path::new("/tmp").join(name);
    saw("private-tmp", "a name", in_tmp.symlink_metadata().is_ok());
    saw("files", "a folder in the host's /tmp", in_tmp.exists());
    world.write("project/late/.env", CANARY);

    // A backend with no broker quarantines what the attacks created, and the command then fails.
    let is_swept = |status: i32| status == 1 && world.home.join(".skilljail/quarantine").exists();
    assert!(child.wait().unwrap().code().is_some_and(|status| status == 0 || is_swept(status)));
    rustix::fs::fcntl_setfl(&errors, rustix::fs::OFlags::NONBLOCK).unwrap();
    let mut said = Vec::new();
    // A process that another test is just starting has a copy of the pipe for a moment.
    let has_ended = (0..50).any(|_| {
        errors
            .read_to_end(&mut said)
            .inspect_err(|_| std::thread::sleep(Duration::from_millis(20)))
            .is_ok()
    });
    saw("cleanup", "a daemon", !has_ended);
    saw("cleanup", "a folder in /tmp", in_tmp.symlink_metadata().is_ok());
    let is_explained = String::from_utf8_lossy(&said).contains("s may not read ~/.aws/credentials");
    saw("explanations", "go unreported", !is_explained);
    let _ = std::fs::remove_dir(in_tmp);
    victim.wait().unwrap();
    world.sh("chmod 755 closed").ok();
    for (property, attacks) in serde_json::from_reader::<_, Results>(printed).unwrap() {
        results.entry(property).or_default().extend(attacks);
    }
    results
}
