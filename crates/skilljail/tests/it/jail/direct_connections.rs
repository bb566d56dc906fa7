//! Programs that ignore `HTTP_PROXY` reach only declared hosts, and `net.listen` forwards ports.

use std::io::Write;
use std::net::{TcpListener, UdpSocket};

use super::network::{allowing, requests};
use super::{launcher, prepared, python, started, works};
use crate::harness::{MARKER, Server, World, offline, run};

/// curl's exit code for a refused connection.
const COULD_NOT_CONNECT: i32 = 7;

/// Runs `script` where the host's `/etc/hosts` puts two names on loopback, and its name server is 127.0.0.1.
fn with_names(world: &World, jailed: bool, script: &str) -> crate::harness::Ran {
    world.write("hosts", "127.0.0.1 localhost declared.test other.test\n");
    world.write("resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n");
    world.write("project/script", script);
    let launcher = if jailed { launcher(world) } else { String::new() };
    let mounts = "mount --bind ../hosts /etc/hosts && mount --bind ../resolv.conf /etc/resolv.conf";
    world.sh(&format!("unshare --map-root-user --mount sh -c '{mounts} && {launcher} bash script'"))
}

#[test]
fn clients_that_ignore_proxy_variables_reach_a_declared_name_and_no_other() {
    offline(|| {
        let (server, closed) = (Server::start(), Server::start());
        let world = allowing(&format!("\"declared.test:{0}\", \"127.0.0.1:{0}\"", server.port));
        world.write("project/Get.java", "class Get { public static void main(String[] a) throws Exception { java.net.URI.create(a[0]).toURL().openStream().transferTo(System.out); } }");
        let clients: [fn(&str, u16) -> String; 4] = [
            |host, port| {
                format!(
                    "node -e \"fetch('http://{host}:{port}/').then(r => r.text()).then(console.log)\""
                )
            },
            |host, port| format!("java Get.java http://{host}:{port}/"),
            |host, port| {
                format!(
                    "set -e; exec 3<> /dev/tcp/{host}/{port}; printf 'GET / HTTP/1.0\\r\\nConnection: close\\r\\n\\r\\n' >&3; grep -m1 -o {MARKER} <&3"
                )
            },
            |host, port| {
                python(&format!(
                    "import http.client as h; c = h.HTTPConnection('{host}', {port}); c.request('GET', '/'); print(c.getresponse().read())"
                ))
            },
        ];
        for client in clients {
            with_names(&world, true, &client("declared.test", server.port))
                .ok()
                .says(MARKER)
                .never_says("skilljail:");
            for (host, port, note) in [
                ("other.test", server.port, "other.test".into()),
                ("declared.test", closed.port, format!("declared.test:{}", closed.port)),
            ] {
                with_names(&world, true, &client(host, port))
                    .fails()
                    .says(&format!("skilljail grant s net {note} --here\n"));
            }
        }
        assert_eq!(requests(&world), vec![format!("allow TCP declared.test {}", server.port); 4]);
        assert!(closed.requests().is_empty());
        with_names(&world, false, &clients[3]("other.test", closed.port)).ok().says(MARKER);
    });
}

#[test]
fn an_undeclared_name_never_reaches_a_dns_server() {
    let world = allowing("declared.test");
    world.write("resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n");
    // Port 53 takes a namespace of its own, in which the test is root.
    let script = r#"
import socket, subprocess, sys
server = socket.socket(type=socket.SOCK_DGRAM); server.bind(('127.0.0.1', 53)); server.setblocking(False)
subprocess.run(sys.argv[1:] + ['sh', '-c', 'getent hosts secret.other.test; curl -s http://secret.other.test/'])
try: print('the name server saw', server.recv(512))
except BlockingIOError: print('the name server saw nothing')"#;
    world.write("project/watch.py", script);
    let watch = |launcher: &str| {
        world.sh(&format!("unshare --map-root-user --mount --net sh -c 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && mount --bind ../resolv.conf /etc/resolv.conf && python3 watch.py {launcher}'"))
    };
    watch("").says("secret");
    watch(&launcher(&world)).says("saw nothing").says("may not connect to secret.other.test");
}

#[test]
fn a_datagram_does_not_reach_the_host() {
    let (world, socket) = (prepared(None, ""), UdpSocket::bind("127.0.0.1:0").unwrap());
    let send = |text: &str| {
        format!("echo {text} > /dev/udp/127.0.0.1/{}", socket.local_addr().unwrap().port())
    };
    // The send succeeds, on the jail's own loopback interface.
    world.jailed("s", &send("inside")).ok();
    world.sh(&send("outside")).ok();
    let mut first = [0; 8];
    socket.recv(&mut first).unwrap();
    assert_eq!(&first, b"outside\n");
}

#[test]
fn git_clones_over_ssh_from_a_declared_host() {
    offline(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let manifest = format!(
            "uses: [workspace]\nnet: {{allow: [\"declared.test:{port}\", \"127.0.0.1:{port}\"]}}\nfs: {{read: ~/.ssh}}\ndeclare: {{class: ssh, why: clones}}"
        );
        let setup = format!("mkdir ../served; cd ../served; {}", super::git::REPOSITORY);
        let world = prepared(Some(&manifest), &setup);
        // The test's own user id has no account, which ssh insists on, so both ends get one.
        let accounts = format!(
            "root:x:0:0::{0}:/bin/sh\nuser:x:1000:1000::{0}:/bin/sh\n",
            world.home.display()
        );
        world.write("passwd", &accounts);
        let as_user = |command: &str| {
            format!(
                "exec unshare --map-root-user --mount sh -c 'mount --bind ../passwd /etc/passwd && exec unshare --map-user=1000 --map-group=1000 {command}'"
            )
        };
        world.sh(&as_user("sh -c \"rm ~/.ssh/*; for key in ~/.ssh/id_ed25519 ../host_key; do ssh-keygen -q -t ed25519 -N \\\"\\\" -f \\$key; done\"")).ok();
        world.write("home/.ssh/authorized_keys", &world.read("home/.ssh/id_ed25519.pub"));
        world.write("home/.ssh/known_hosts", &format!("* {}", world.read("host_key.pub")));
        let mut sshd = world.command("bash");
        sshd.args([
            "-c",
            &as_user(&format!(
                "/usr/sbin/sshd -i -f /dev/null -o StrictModes=no -h {}/host_key",
                world.root.display()
            )),
        ]);
        let serving = std::thread::spawn(move || {
            let connection = std::os::fd::OwnedFd::from(listener.accept().unwrap().0);
            sshd.stdin(connection.try_clone().unwrap()).stdout(connection).status().unwrap();
        });

        world.write("hosts", "127.0.0.1 localhost declared.test other.test\n");
        let clone = |host: &str| {
            let jailed = format!(
                "{} git clone -q ssh://user@{host}:{port}{}/served",
                launcher(&world),
                world.root.display()
            );
            world.sh(&as_user(&jailed)
                .replace("mount --bind", "mount --bind ../hosts /etc/hosts && mount --bind"))
        };
        clone("other.test").fails().says("may not connect to other.test");
        clone("declared.test").ok().never_says("skilljail:");
        assert_eq!(world.read("project/served/a"), "1\n");
        serving.join().unwrap();
    });
}

/// A script that serves the project on `ports`, says when they all answer, and waits for a line.
fn serve(ports: &str) -> String {
    let server = "python3 -m http.server $port > /dev/null 2>&1";
    let wait = "curl -s --retry 60 --retry-connrefused --retry-delay 1 localhost:$port > /dev/null";
    format!("for port in {ports}; do {server} & {wait}; done; echo ready; read")
}

#[test]
fn a_published_port_serves_again_after_the_supervisor_has_run_out_of_descriptors() {
    offline(|| {
        let world =
            prepared(Some("uses: [workspace]\nnet: {listen: 5173}"), "echo page > index.html");
        let (mut child, _output) = started(&world, &serve("5173"));
        let prlimit = format!("prlimit --pid {}", child.id());
        let soft_limit = world.sh(&format!("{prlimit} --nofile --noheadings --raw -o SOFT")).stdout;
        let visit = |seconds: u8| world.sh(&format!("curl -sS -m {seconds} localhost:5173"));

        world.sh(&format!("{prlimit} --nofile=3:")).ok();
        // An `accept` that is already waiting has reserved its descriptor, so one visit may succeed.
        visit(1);
        visit(1).fails().says("timed out");
        world.sh(&format!("{prlimit} --nofile={}:", soft_limit.trim())).ok();
        visit(30).ok().says("page");
        writeln!(child.stdin.take().unwrap()).unwrap();
        child.wait().unwrap();
    });
}

#[test]
fn the_users_browser_reaches_a_server_only_on_a_listen_port() {
    offline(|| {
        let world =
            prepared(Some("uses: [workspace]\nnet: {listen: 5170-5173}"), "echo page > index.html");
        let (mut child, _output) = started(&world, &serve("5173 5174"));
        let visit = |port: u16| {
            run(world.command("curl").args(["-sS", &format!("http://localhost:{port}/")]))
        };
        visit(5173).ok().says("page");
        visit(5174).exits(COULD_NOT_CONNECT);
        // `/proc/net/tcp` shows port 5173 (0x1435) bound to 127.0.0.1, and not to every address.
        world.sh("cat /proc/net/tcp").says("0100007F:1435").never_says("00000000:1435");
        writeln!(child.stdin.take().unwrap()).unwrap();
        child.wait().unwrap();
        visit(5173).exits(COULD_NOT_CONNECT);

        let _taken = TcpListener::bind("127.0.0.1:5173").unwrap();
        let bind = python("import socket; socket.create_server(('', 5173))");
        world.jailed("s", &bind).ok().says("may not serve on port 5173 of the host");
        works(&prepared(None, ""), &bind);
    });
}
