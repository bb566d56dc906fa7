//! A jail reaches its own servers, also where it shares the host's network and `/tmp`.

use super::{on_landlock, prepared, python, works};
use crate::harness::offline;

#[test]
fn node_reaches_its_own_server_by_ipv4_and_ipv6() {
    let script = r#"node - <<'NODE'
const serve = host => new Promise(done => { const server = require('http').createServer((_, r) => r.end()).listen(0, host, () => done(server)) });
(async () => {
  for (const [host, names] of [
    ['localhost', ['localhost']],
    ['127.0.0.1', ['127.0.0.1', 'localhost']],
    ['::1', ['[::1]', 'localhost']],
    [undefined, ['127.0.0.1', '[::1]', 'localhost']],
  ]) {
    const { port } = (await serve(host)).address();
    for (const name of names) process.stdout.write(`${(await fetch(`http://${name}:${port}`)).status} `);
  }
  process.exit();
})();
NODE"#;
    offline(|| {
        for world in [prepared(None, ""), on_landlock("")] {
            assert_eq!(works(&world, script).stdout, "200 ".repeat(8));
        }
    });
}

#[test]
fn on_landlock_a_unix_socket_has_the_name_that_it_was_given() {
    let script = python(
        "
import multiprocessing, os, socket
for name in [f'/tmp/{os.getpid()}.sock', 'relative.sock', b'\\0abstract']:
    server = socket.socket(socket.AF_UNIX); server.bind(name); server.listen()
    assert server.getsockname() == name, server.getsockname()
    socket.socket(socket.AF_UNIX).connect(name)
with multiprocessing.Manager() as manager: print(manager.dict(a=1))",
    );
    assert_eq!(works(&on_landlock(""), &script).stdout, "{'a': 1}\n");
}

#[test]
fn on_landlock_a_port_is_shared_with_the_jails_own_sockets_and_no_others() {
    let serve = "import socket
def serve(host, port): return socket.create_server((host, port), reuse_port=True)";
    let own = python(&format!(
        "{serve}
first = serve('', 0); port = first.getsockname()[1]; second = serve('', port)
socket.create_connection(('127.0.0.1', port)); print(second.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT))"
    ));
    // The user's server runs the command that it is given, with its port as the last argument.
    let users = format!(
        "{serve}
import subprocess, sys
server = serve(sys.argv[1], 0)
sys.exit(subprocess.call([*sys.argv[2:], str(server.getsockname()[1])]))"
    );
    offline(|| {
        let world = on_landlock("");
        assert_eq!(works(&world, &own).stdout, "1\n");
        world.write("users.py", &users);
        world.write(
            "project/join.py",
            &format!("{serve}\nimport sys; serve('127.0.0.1', int(sys.argv[1]))"),
        );
        let jail =
            format!("{} run --skill s --yes --", crate::harness::binary("skilljail").display());
        for host in ["127.0.0.1", "0.0.0.0"] {
            world.sh(&format!("python3 ../users.py {host} python3 join.py")).ok();
            let ran = world.sh(&format!("python3 ../users.py {host} {jail} python3 join.py"));
            ran.fails().says("Address already in use");
        }
    });
}

#[test]
fn on_landlock_a_venv_in_tmp_runs_its_scripts_from_anywhere() {
    let script = r#"venv=$(mktemp -d); python3 -m venv --without-pip $venv; . $venv/bin/activate
        printf '#!%s\nimport sys; print(sys.prefix == "%s")\n' $venv/bin/python $venv > tool; chmod +x tool
        cp tool $venv/bin; python tool; tool; ./tool; cd $venv; bin/tool"#;
    assert_eq!(works(&on_landlock(""), script).stdout, "True\n".repeat(4));
}
