"""A Node server on loopback that sends, and takes, as many bytes as it is asked to, over TLS."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The text has the letters of a secret, so that the search for one does real work.
SERVER = """const fs = require("fs"), {Readable} = require("stream");
const block = Buffer.alloc(1 << 20, '{"id": "task-0123456789", "url": "https://a.test/b_c"}, ');
const identity = {key: fs.readFileSync("site.key"), cert: fs.readFileSync("site.pem")};
const server = require("https").createServer(identity, (request, response) => {
  const blocks = Array(Number(request.url.slice(1))).fill(block);
  request.resume().on("end", () => {
    response.setHeader("Content-Length", blocks.length * block.length);
    Readable.from(blocks).pipe(response);
  });
}).listen(0, "127.0.0.1", () => console.log(server.address().port));
"""
CERTIFY = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 1"
CERTIFICATES = [
    "-subj /CN=root -keyout root.key -out root.pem",
    "-subj /CN=site -keyout site.key -out site.pem -CA root.pem -CAkey root.key"
    " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
]


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Gives its address. `/N` answers with N MiB, and its root is `root.pem` in `folder`."""
    for each in CERTIFICATES:
        subprocess.run(f"{CERTIFY} {each}".split(), cwd=folder, check=True, capture_output=True)
    with subprocess.Popen(["node", "-e", SERVER], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()
