"""An MCP server with one tool, or with `lsp` a language server. Each runs the probe as it starts."""

import json
import os
import subprocess
import sys

name = sys.argv[1]
probe = os.path.join(os.path.dirname(__file__), "probe.sh")
subprocess.run(["sh", probe, name, *sys.argv[2:]], stdin=subprocess.DEVNULL, check=True)


def messages():
    while line := sys.stdin.buffer.readline():
        if name == "lsp":
            sys.stdin.buffer.readline()
            line = sys.stdin.buffer.read(int(line.split(b":")[1]))
        yield json.loads(line)


RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}, "hoverProvider": True},
        "serverInfo": {"name": name, "version": "1"},
    },
    "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "hello " + os.environ.get("WHOM", "")}]},
    "textDocument/hover": {"contents": "a hover text"},
}

for message in messages():
    if "id" in message:
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": RESULTS.get(message["method"])})
        sys.stdout.write(f"Content-Length: {len(body)}\r\n\r\n{body}" if name == "lsp" else body + "\n")
        sys.stdout.flush()
