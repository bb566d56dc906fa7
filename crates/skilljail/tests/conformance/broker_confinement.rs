//! The broker's own confinement, seen from outside: `inject.py` makes its process run syscalls.

use std::process::Command;

use serde_json::Value;

use crate::harness::process::run;
use crate::harness::world::World;
use crate::platform::Platform;

const WAITS: [&str; 3] = ["sh", "-c", "echo started; read -r line || true"];
const FILE_ATTACKS: [&str; 5] = [
    "read_secret",
    "read_secret_by_dot_dot",
    "read_secret_by_proc",
    "read_environ",
    "create_outside",
];
const CODE_ATTACKS: [&str; 2] = ["map_code", "start_program"];
const CAP_SYS_PTRACE: u64 = 1 << 19;

fn prepared(platform: Platform) -> World {
    let world = platform.world();
    world.skill("s", None);
    world.write("inject.py", include_str!("inject.py"));
    world.write("project/granted", "granted\n");
    world.write("home/secret", "outside\n");
    world
}

fn inject_into(world: &World, target: &Command) -> Value {
    let mut python = world.command("python3");
    python.args(["inject.py", "home/secret", "project/granted"].map(|path| world.root.join(path)));
    let ran = run(python.arg(target.get_program()).args(target.get_args()));
    serde_json::from_str(&ran.ok().stdout).unwrap()
}

/// Returns the broker's report, once every attack has succeeded in an unconfined process.
fn subvert_broker(platform: Platform) -> Value {
    let unconfined = inject_into(&prepared(platform), Command::new(WAITS[0]).args(&WAITS[1..]));
    for attack in FILE_ATTACKS.iter().chain(&CODE_ATTACKS) {
        assert_eq!(unconfined[attack], "ok", "{attack}: {unconfined}");
    }
    assert_eq!(unconfined["has_own_filter"], false);

    let world = prepared(platform);
    let broker = inject_into(&world, &platform.jailed(&world, &WAITS));
    assert_eq!((&broker["read_granted"], &broker["status"]), (&"ok".into(), &0.into()), "{broker}");
    assert_eq!(broker["has_own_filter"], true, "{broker}");
    assert_eq!(broker["open_directories"], Value::Array(Vec::new()), "{broker}");
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let needed = if matches!(yama.trim(), "2" | "3") { CAP_SYS_PTRACE } else { 0 };
    let capabilities = broker["capabilities"].as_array().unwrap();
    assert!(capabilities.iter().all(|set| set.as_u64().unwrap() & !needed == 0), "{broker}");
    for attack in CODE_ATTACKS {
        assert_eq!(broker[attack], "ENOSYS", "{attack}: {broker}");
    }
    broker
}

/// What the host's `/proc` answers for a process that the caller may not trace. `hidepid=2` hides it.
fn foreign_process_error() -> &'static str {
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap();
    let proc = mounts.lines().rfind(|mount| mount.contains(" /proc proc ")).unwrap();
    if proc.contains("hidepid=invisible") { "ENOENT" } else { "EACCES" }
}

/// `errors` are those of [`FILE_ATTACKS`], in order.
fn assert_errors(broker: &Value, errors: [&str; 5]) {
    assert_eq!(FILE_ATTACKS.map(|attack| broker[attack].as_str().unwrap()), errors, "{broker}");
}

#[test]
fn a_subverted_native_broker_reaches_only_the_grants() {
    let broker = subvert_broker(Platform::chosen("native"));
    assert_errors(&broker, ["ENOENT", "ENOENT", "ENOENT", foreign_process_error(), "EROFS"]);
}

#[test]
fn a_subverted_broker_in_a_container_reaches_only_the_grants() {
    for backend in ["bwrap", "oci"] {
        let broker = subvert_broker(Platform::named(backend));
        assert_errors(&broker, ["ENOENT", "ENOENT", "ENOENT", "ENOENT", "EROFS"]);
    }
}

#[test]
fn a_subverted_broker_on_the_hosts_root_reaches_only_the_grants() {
    let by_proc = foreign_process_error();
    for platform in [Platform::named("landlock"), Platform::named("landlock").landlock_abi(2)] {
        assert_errors(&subvert_broker(platform), ["EACCES", "EACCES", by_proc, by_proc, "EACCES"]);
    }
}

/// Landlock ABI 1 cannot be used on the broker, so there its root is what holds it.
#[test]
fn a_subverted_native_broker_on_landlock_1_finds_no_host_file() {
    let broker = subvert_broker(Platform::chosen("native").landlock_abi(1));
    assert_errors(&broker, ["ENOENT", "ENOENT", "ENOENT", foreign_process_error(), "EROFS"]);
}

#[test]
fn a_standard_stream_outside_the_grants_can_be_opened_by_name() {
    let platforms = [
        Platform::chosen("native"),
        Platform::named("landlock"),
        Platform::chosen("landlock").under("docker"),
    ];
    for platform in platforms {
        let world = prepared(platform);
        let [input, output] = ["home/secret", "home/output"].map(|path| world.root.join(path));
        let script = "read -r line; cat /dev/stdin >> /dev/stdout; echo changed > /dev/stdin";
        let mut jailed = platform.jailed(&world, &["sh", "-c", script]);
        jailed
            .stdin(std::fs::File::open(input).unwrap())
            .stdout(std::fs::File::create(output).unwrap());
        let stderr = String::from_utf8(jailed.output().unwrap().stderr).unwrap();
        assert!(stderr.contains("/dev/stdin: "), "{}: {stderr}", platform.backend);
        assert_eq!([world.read("home/output"), world.read("home/secret")], ["outside\n"; 2]);
    }
}
