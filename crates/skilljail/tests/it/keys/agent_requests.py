"""Sends requests to the agent at SSH_AUTH_SOCK, and prints which of them it grants.

`prepare` has the agent sign a made-up session id with the key `host`, as that server would.
"""
import base64, os, socket, struct, sys

SESSION = b"s" * 32


def strings(*parts):
    return b"".join(struct.pack(">I", len(part)) + part for part in parts)


def ask(*requests):
    """The reply to the last of the requests, which share one connection."""
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(os.environ["SSH_AUTH_SOCK"])
        for request in requests:
            agent.sendall(strings(request))
            reply = agent.recv(struct.unpack(">I", agent.recv(4))[0], socket.MSG_WAITALL)
        return reply


def sign(key, data):
    return b"\x0d" + strings(key, data) + bytes(4)


host, user = (base64.b64decode(open(name).read().split()[1]) for name in ("host.pub", "user.pub"))
if sys.argv[1:] == ["prepare"]:
    open("signature", "wb").write(ask(sign(host, SESSION))[5:])
    sys.exit()


def bind(session=SESSION, forwarding=b"\0"):
    signature = open("signature", "rb").read()
    return b"\x1b" + strings(b"session-bind@openssh.com", host, session, signature) + forwarding


def login(session=SESSION, method=b"publickey", tail=b""):
    start = strings(session) + b"\x32" + strings(b"user", b"ssh-connection", method)
    return sign(user, start + b"\1" + strings(b"ssh-ed25519", user) + tail)


BOUND = b"publickey-hostbound-v00@openssh.com"
for name, requests in {
    "login": [bind(), login()],
    "bound-login": [bind(), login(method=BOUND, tail=strings(host))],
    "unbound": [login()],
    "other-session": [bind(), login(b"t" * 32)],
    "other-host": [bind(), login(method=BOUND, tail=strings(user))],
    "forged": [bind(b"t" * 32), login(b"t" * 32)],
    "forwarded": [bind(forwarding=b"\1"), bind(), login()],
    "text": [bind(), sign(user, b"I owe you")],
    "remove": [bind(), b"\x13"],
    "lock": [b"\x16" + strings(b"made-up")],
}.items():
    if ask(*requests) != b"\x05":
        print(name, end=" ")
