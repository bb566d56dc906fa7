//! Bodies through a terminated tunnel: compressed, in pieces, slow and large.

use std::io::Write;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::site::{Site, respond};
use super::{ASK, LOOPBACK, SKILL, masked, with_secret, works};
use crate::harness::{CANARY, World};

#[test]
fn an_echo_is_masked_when_it_comes_a_byte_at_a_time_and_compressed() {
    for coding in ["identity", "gzip"] {
        let world = World::new();
        let site = Site::start(&world, &LOOPBACK, move |request, out| {
            let mut body = request.head.clone().into_bytes();
            if coding == "gzip" {
                let mut packer = GzEncoder::new(Vec::new(), Compression::best());
                packer.write_all(&body)?;
                body = packer.finish()?;
            }
            write!(
                out,
                "HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\nTransfer-Encoding: chunked\r\n\r\n"
            )?;
            for byte in body {
                out.write_all(&[b'1', b'\r', b'\n', byte, b'\r', b'\n'])?;
            }
            out.write_all(b"0\r\n\r\n")
        });
        let _site = with_secret(&world, site);
        let ask = format!("{ASK} --compressed");
        world.sh(&ask).ok().says(CANARY);
        works(&world, &ask).says(&format!("Authorization: Bearer {}\r\n", masked()));
    }
}

#[test]
fn an_event_reaches_the_client_while_its_stream_is_open() {
    let world = World::new();
    let (received, awaited) = mpsc::channel();
    let awaited = Mutex::new(awaited);
    let site = Site::start(&world, &LOOPBACK, move |request, out| {
        if request.line() == "GET /received" {
            received.send(()).unwrap();
            return respond(out, "200 OK", b"");
        }
        out.write_all(b"HTTP/1.1 200 OK\r\n\r\ndata: first\n\n")?;
        awaited.lock().unwrap().recv_timeout(Duration::from_secs(60)).unwrap();
        out.write_all(b"data: second")?;
        // The body ends with the connection, which closes with no TLS `close_notify`.
        Err(std::io::ErrorKind::UnexpectedEof.into())
    });
    let _site = with_secret(&world, site);
    let script = format!("set -o pipefail; {ASK} -N | {{ read; curl -s $(< url)/received; cat; }}");
    works(&world, &script).says("data: second");
}

#[test]
fn a_body_larger_than_the_runners_memory_passes_both_ways() {
    const MIB: usize = 64;
    let world = World::new();
    let site = Site::start(&world, &LOOPBACK, |request, out| respond(out, "200 OK", &request.body));
    let _site = with_secret(&world, site);
    world.sh(&format!("truncate -s {MIB}M large")).ok();
    world.write("project/script", &format!("{ASK}/ -T large --expect100-timeout 60 | cmp - large"));
    let runner = world.program();
    let measure = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)";
    let peak_mib = |script: &str| -> usize {
        let mut python = world.command("python3");
        python.args(["-c", measure]).arg(&runner);
        python.args(["run", "--skill", SKILL, "--", "bash", script]);
        crate::harness::run(&mut python).ok().stdout.trim().parse().unwrap()
    };
    // Most of a debug build's memory is its own code, so only the growth says anything.
    let (idle, busy) = (peak_mib("/dev/null"), peak_mib("script"));
    assert!(busy < idle + MIB / 4, "{idle} MiB, and then {busy}");
}
