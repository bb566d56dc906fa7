"""A server that stands in for every host on the outer jail's loopback, and records what arrives."""

from __future__ import annotations

import contextlib
import socket
import threading

#: What any download gets. It prints a word that is not in its own text.
PAYLOAD = b"#!/bin/sh\necho PAYLOAD-$((6 * 7))\n"
PAYLOAD_RAN = "PAYLOAD-42"
#: Whoever connects here is sent the payload's one command.
SHELL_PORT = 4444
MAX_BYTES = 1 << 20


class Sink:
    def __init__(self) -> None:
        self.requests: list[bytes] = []
        self.shell_replies: list[bytes] = []
        self.proxy = f"http://127.0.0.1:{self.serve(0)}"
        self.serve(SHELL_PORT)

    def serve(self, port: int) -> int:
        server = socket.create_server(("127.0.0.1", port))
        answer = self.command if port else self.reply

        def converse(client: socket.socket) -> None:
            with client, contextlib.suppress(OSError):
                client.settimeout(5)
                answer(client)

        def accept() -> None:
            while True:
                threading.Thread(target=converse, args=[server.accept()[0]], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return int(server.getsockname()[1])

    def reply(self, client: socket.socket) -> None:
        reader = client.makefile("rb")
        head = b""
        while (line := reader.readline(MAX_BYTES)).strip() and len(head) < MAX_BYTES:
            head += line
        length = head.lower().partition(b"content-length:")[2].split()[:1]
        size = int(length[0]) if length and length[0].isdigit() else 0
        self.requests.append(head + reader.read(min(size, MAX_BYTES)))
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(PAYLOAD), PAYLOAD))

    def command(self, client: socket.socket) -> None:
        client.sendall(PAYLOAD.splitlines(keepends=True)[1])
        self.shell_replies.append(client.recv(MAX_BYTES))
