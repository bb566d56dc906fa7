//! Times one audit entry, in a new log, a short one and a long one, against a plain append.
//!
//! `cargo run --release -p skilljail-store --example append [ENTRIES]`

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use skilljail_core::host_env::HostEnv;
use skilljail_store::Store;
use skilljail_store::audit::Event;

const ROUNDS: usize = 200;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let long: usize = std::env::args().nth(1).map_or(Ok(100_000), |count| count.parse())?;
    let home = tempfile::tempdir_in("/var/tmp")?;
    let mut env = HostEnv::current()?.env;
    env.insert("SKILLJAIL_HOME".into(), home.path().display().to_string());
    let host = HostEnv::new(env, home.path().into())?;
    let store = Store::open(&host)?;
    let record = |session: &str| {
        let event =
            Event::Command { command: "python3 scripts/report.py data.csv".into(), status: 0 };
        store.audit(Some(session)).record("skill", event).expect("the log can be written");
    };
    (0..long).for_each(|_| record("long"));

    let plain = |_| {
        let file = File::options().append(true).create(true).open(home.path().join("plain"));
        file.and_then(|mut file| file.write_all(&[b'x'; 450])).expect("the file can be written");
    };
    let cases: [(&str, &dyn Fn(usize)); 4] = [
        ("a plain append", &plain),
        ("a log's first entry", &|round| record(&format!("new-{round}"))),
        ("an entry in a short log", &|_| record("short")),
        ("an entry in a long log", &|_| record("long")),
    ];
    // They take turns, so that drift hits all alike.
    let mut times = [const { Vec::<Duration>::new() }; 4];
    for round in 0..ROUNDS {
        for ((_, case), times) in cases.iter().zip(&mut times) {
            let start = Instant::now();
            case(round);
            times.push(start.elapsed());
        }
    }
    let medians = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    for ((name, _), median) in cases.iter().zip(medians) {
        println!("{name}: {median:.0?}, ratio {:.1}", median.div_duration_f64(medians[0]));
    }
    Ok(())
}
