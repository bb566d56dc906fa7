//! A request that cannot be audited is not sent, by any of the routes out of a jail.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::harness::{Server, World, binary, offline};

/// Runs its arguments beside a name server on 127.0.0.1, which counts queries in a file and refuses them.
const NAME_SERVER: &str = "import socket, subprocess, sys, threading
subprocess.run('PATH=$PATH:/usr/sbin:/sbin ip link set lo up', shell=True, check=True)
server = socket.socket(type=socket.SOCK_DGRAM); server.bind(('127.0.0.1', 53))
def serve():
    while True:
        query, client = server.recvfrom(512)
        with open('../queries', 'a') as queries: queries.write('.')
        server.sendto(query[:2] + bytes([0x81, 0x85]) + query[4:], client)
threading.Thread(target=serve, daemon=True).start()
subprocess.run(sys.argv[1:])";

/// Runs `request` twice in one jail, the second time with a directory in place of the audit log.
/// `wrapper` starts `skilljail`, and `count` says how much has arrived so far.
///
/// The host's side of the jail has `declared.test` on loopback, and 127.0.0.1 as its name server.
fn only_the_audited_one_arrives(
    world: &World,
    allowed: &str,
    wrapper: &str,
    request: &str,
    count: impl Fn() -> usize,
) {
    world.approved("s", Some(&format!("uses: [workspace]\nnet: {{allow: [{allowed}]}}")));
    world.write("hosts", "127.0.0.1 localhost declared.test\n");
    world.write("resolv.conf", "nameserver 127.0.0.1\noptions attempts:1\n");
    let request = format!("curl -sS -m 60 {request} >&2");
    world.write("project/script", &format!("{request}\necho sent; read -r\n{request}\necho sent"));
    let start = format!(
        "mount --bind ../hosts /etc/hosts && mount --bind ../resolv.conf /etc/resolv.conf &&
        exec {wrapper} {} run --session one --skill s -- bash script",
        binary("skilljail").display()
    );
    let mut command = world.command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &start]);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut jail = piped.spawn().unwrap();
    let mut sent = BufReader::new(jail.stdout.take().unwrap()).lines().map(Result::unwrap);

    assert_eq!(sent.next().as_deref(), Some("sent"), "{:?}", jail.wait_with_output());
    let arrived = count();
    assert!(arrived > 0, "`{request}` does not arrive even when it is audited");

    let log = world.home.join(".skilljail/audit/one.jsonl");
    fs::remove_file(&log).and_then(|()| fs::create_dir(&log)).unwrap();
    jail.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert_eq!(sent.next().as_deref(), Some("sent"));
    let stderr = String::from_utf8(jail.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(count(), arrived, "{stderr}");
    let names_cause = |line: &str| {
        line.contains("may not use the network (the audit log cannot be written")
            && line.contains("one.jsonl")
    };
    assert!(stderr.lines().any(names_cause), "{stderr}");
}

fn to_a_server(host: &str, flags: &str) {
    offline(|| {
        let server = Server::start();
        let address = format!("{host}:{}", server.port);
        let request = format!("{flags} http://{address}/");
        let allowed = format!("'declared.test:{0}', '127.0.0.1:{0}'", server.port);
        only_the_audited_one_arrives(&World::new(), &allowed, "", &request, || {
            server.requests().len()
        });
    });
}

#[test]
fn a_request_through_the_proxy_is_not_sent() {
    to_a_server("declared.test", "--proxy $http_proxy --noproxy ''");
}

#[test]
fn a_tunnel_through_the_proxy_is_not_opened() {
    to_a_server("declared.test", "--proxytunnel --proxy $http_proxy --noproxy ''");
}

#[test]
fn a_forwarded_loopback_port_is_closed() {
    to_a_server("127.0.0.1", "--noproxy '*'");
}

#[test]
fn a_direct_connection_to_a_declared_name_is_closed() {
    to_a_server("declared.test", "--noproxy '*'");
}

#[test]
fn a_name_is_not_looked_up() {
    let world = World::new();
    world.write("name_server.py", NAME_SERVER);
    world.write("queries", "");
    let (wrapper, request) = ("unshare --net python3 ../name_server.py", "http://unlisted.test/");
    let queries = || world.read("queries").len();
    only_the_audited_one_arrives(&world, "unlisted.test", wrapper, request, queries);
}
