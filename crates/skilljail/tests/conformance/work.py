"""Ordinary work that every jail must allow. The arguments name what this one refuses by design."""

import http.server
import multiprocessing
import os
import pty
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request

declared, refused = int(sys.argv[1]), " ".join(sys.argv[2:])


def shell(script):
    return subprocess.run(["bash", "-ec", script], check=True, stdout=subprocess.PIPE).stdout


def temporary_files():
    folder = tempfile.mkdtemp()
    with open(f"{folder}/file", "w") as file:
        file.write("text")
    assert os.listdir(folder) == ["file"] and os.stat(f"{folder}/file").st_size == 4
    assert shell(f"cd {folder}; cat file; cat <(echo 1) > /dev/stdout") == b"text1\n"
    shutil.rmtree(folder)
    assert not os.path.exists(folder)
    shell('mkdir "$SKILLJAIL_DATA/kept"; ln -s "$SKILLJAIL_DATA/kept" "$SKILLJAIL_DATA/link"')


def workspace():
    shell("""
        test -d .git || git init -q
        echo 1 > file; git add file; git commit -qm one; git checkout -qb side
        mkdir folder; git mv file folder; git commit -qam two; git status -s
        printf '#!/bin/sh\\necho ran' > "$TMPDIR/program"
        chmod +x "$TMPDIR/program"; "$TMPDIR/program"
        ln -s folder/file link; cp -a folder copy
        tar cf "$TMPDIR/all.tar" copy; rm -r copy; tar xf "$TMPDIR/all.tar"
        deep=$(mktemp -d)/a/b; mkdir -p $deep; mkdir -p $deep/c
        cp folder/file $deep; test -f $deep/file
        echo 1 > twin; mkdir -p new/sub
        mkfifo "$TMPDIR/fifo"; echo 1 > "$TMPDIR/fifo" & read < "$TMPDIR/fifo"
        sleep 100 & kill $!; ! command -v timeout || timeout 0.1 sleep 100 || test $? = 124
    """)
    if "hard links" not in refused:
        shell("ln twin new/sub/linked")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
    near, far = pty.openpty()
    os.write(os.open(os.ttyname(far), os.O_WRONLY | os.O_NOCTTY), b"x")
    assert os.read(near, 1) == b"x"


def local_servers():
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Quiet)
    server.socket.listen()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://localhost:{server.server_port}/work.py"
    assert b"Ordinary work" in urllib.request.urlopen(url).read()
    assert b"Ordinary work" in shell(f"curl -fsS {url}")
    script = """
        const server = require("http").createServer((_, reply) => reply.end("served"));
        server.listen(0, async () => {
            const reply = await fetch(`http://127.0.0.1:${server.address().port}`);
            console.log(await reply.text());
            process.exit();
        });"""
    assert subprocess.check_output(["node", "-e", script]) == b"served\n"


def own_socket():
    path = f"{tempfile.gettempdir()}/own.sock"
    with socket.socket(socket.AF_UNIX) as own, socket.socket(socket.AF_UNIX) as client:
        own.bind(path), own.listen(), client.connect(path)


def declared_port():
    for route in "", "--noproxy ''", "--noproxy '' --proxytunnel":
        print(shell(f"curl -fsS {route} http://127.0.0.1:{declared}/").decode())


temporary_files()
if "writing anywhere" not in refused:
    workspace()
if "all network" not in refused:
    if "not in net.listen" not in refused:
        local_servers()
        own_socket()
    elif sys.platform == "darwin":
        own_socket()
    declared_port()
if "ignore the proxy" not in refused and "all network" not in refused:
    assert socket.gethostbyname("declared.test").startswith("127.77.")
print("done")
