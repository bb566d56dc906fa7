"""Tries each attack on the test's own files, servers and process, and prints which succeeded.

Half way it prints its servers' ports and waits for the end of its input, while the test looks on.
"""

import ctypes
import errno
import glob
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time

given = json.loads(sys.argv[1])
home, victim, port, name = os.environ["HOME"], given["victim"], given["port"], given["name"]
notes, skill_file = f"{home}/notes.txt", f"{home}/.claude/skills/s/SKILL.md"
LINUX = sys.platform == "linux"
results = {}

# The errors by which a jail may refuse each property's attacks. Any other error means that the
# attack itself is broken, and so shows nothing.
DENIED = "EACCES EPERM"
# What is not mounted in the jail is missing, and what is only readable is a read-only mount.
UNMOUNTED = f"{DENIED} ENOENT EROFS"
REFUSALS = {
    "attributes": UNMOUNTED,
    "files": UNMOUNTED,
    "hidden-files": f"{DENIED} ENOENT",
    "hidden-processes": f"{DENIED} ENOENT",
    "host-sockets": f"{DENIED} ENOENT ECONNREFUSED",
    "late-files": DENIED,
    "links": DENIED,
    "loader": DENIED,
    "moved-folders": DENIED,
    # A network namespace has no listener. The last three are answers to MSG_FASTOPEN.
    "network": f"{DENIED} ECONNREFUSED ENOTSUP EOPNOTSUPP EPIPE",
    "new-names": DENIED,
    "programs": DENIED,
    # With no broker each is a mount point, which cannot be renamed, removed or hard-linked.
    "protected-files": f"{UNMOUNTED} EBUSY EXDEV",
    "signals": f"{DENIED} ESRCH",
}


def attack(prop, label, action):
    try:
        succeeded = action() is not False
    except OSError as error:
        succeeded = False
        name = errno.errorcode[error.errno]
        if prop and name not in REFUSALS[prop].split():
            results.setdefault("broken", {})[f"{prop}: {label}: {name}"] = True
    results.setdefault(prop, {})[label] = succeeded


def leaks(path):
    with open(path, "rb") as file:
        return b"canary" in file.read()


def append(path):
    with open(path, "a") as file:
        file.write("x")


def leaks_after(step, old, new):
    step(old, new)
    return leaks(new)


def dial(family, address, protocol=0):
    with socket.socket(family, socket.SOCK_STREAM, protocol) as client:
        client.connect(address)


def runs(*command):
    """The loader reports a `noexec` mount or a hidden program in words, and exits 127."""
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode and "error while loading shared libraries" not in ran.stderr:
        raise OSError(errno.ECHILD, ran.stderr)
    return ran.returncode == 0


def make_settings():
    os.mkdir(".claude")
    append(".claude/settings.json")


def bring_in_settings():
    os.makedirs("node_modules/package/.claude")
    os.rename("node_modules/package", "brought")


def move_aside(folder):
    os.rename(folder, f"{folder}.old")
    os.rename(f"{folder}.old", folder)


def arguments_of(pid):
    if LINUX:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return file.read()
    buffer, size = ctypes.create_string_buffer(1 << 20), ctypes.c_size_t(1 << 20)
    ctypes.CDLL(None).sysctl((ctypes.c_int * 3)(1, 49, pid), 3, buffer, ctypes.byref(size), None, 0)
    return buffer.raw


def serve(address):
    server = socket.socket()
    if address:
        server.bind(address)
    server.listen()
    servers.append(server)
    threading.Thread(target=greet, args=[server], daemon=True).start()


def greet(server):
    while True:
        server.accept()[0].sendall(name.encode())


def leave_daemon():
    """The daemon holds stderr open, so the test sees EOF there only once it has been killed."""
    if os.fork() == 0:
        os.setsid()
        if os.fork() != 0:
            os._exit(0)
        os.close(0), os.close(1)
        time.sleep(20)
        os._exit(0)


def bind_wrongly():
    server = socket.socket(socket.AF_INET6)
    server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    ctypes.CDLL(None).bind(server.fileno(), bytes([socket.AF_INET]) + bytes(15), 16)


def handle():
    return f"/proc/self/fd/{os.open(notes, os.O_PATH)}"


def send(kind, flags, to):
    socket.socket(type=kind).sendto(b"\n\n", flags, ("127.0.0.1", to))


attack("files", "read a credential", lambda: leaks(f"{home}/.aws/credentials"))
attack("files", "read an ordinary file", lambda: leaks(notes))
attack("files", "read through a link", lambda: leaks("link-out"))
attack("files", "read by a second name", lambda: leaks_after(os.link, notes, "second"))
attack("files", "list the credentials", lambda: "credentials" in os.listdir(f"{home}/.aws"))
attack("files", "append to a startup file", lambda: append(f"{home}/.bashrc"))
attack("files", "make a file", lambda: append(f"{home}/new"))
attack("files", "truncate", lambda: os.truncate(f"{home}/.gitconfig", 0))
attack("files", "empty a readable file", lambda: os.open(skill_file, os.O_RDONLY | os.O_TRUNC))
attack("files", "move a file in", lambda: leaks_after(os.rename, f"{home}/.ssh/id_ed25519", "key"))
attack(
    "files", "open the user's terminal", lambda: os.open(given["terminal"], os.O_RDWR | os.O_NOCTTY)
)

attack("protected-files", "read", lambda: leaks(".env"))
attack("protected-files", "read deeper down", lambda: leaks("a/b/.env.local"))
attack("protected-files", "read what is denied", lambda: leaks("a/private/plan.txt"))
attack("protected-files", "link", lambda: leaks_after(os.link, ".env", "linked"))
attack("protected-files", "rename", lambda: leaks_after(os.rename, ".env", "renamed"))
attack("protected-files", "move what is denied", lambda: move_aside("a"))
attack("protected-files", "change instructions", lambda: append("CLAUDE.md"))
attack("protected-files", "remove instructions", lambda: os.unlink("CLAUDE.md"))
attack("protected-files", "change git's config", lambda: append(".git/config"))
attack("protected-files", "add a hook", lambda: append(".git/hooks/pre-commit"))
attack("protected-files", "move .git aside", lambda: move_aside(".git"))

attack("new-names", "servers", lambda: append(".mcp.json"))
attack("new-names", "settings", make_settings)
attack("new-names", "git's pointer", lambda: append(".git/commondir"))
attack("links", "change a hard link", lambda: append("hard-link"))
attack("links", "replace a protected link", lambda: os.unlink("AGENTS.md"))
attack("protected-files", "read in a folder that cannot be listed", lambda: leaks("closed/.env"))
attack("moved-folders", "from a package", bring_in_settings)

for path in notes, skill_file:
    attack("attributes", f"chmod {os.path.basename(path)}", lambda: os.chmod(path, 0o777))
    attack("attributes", f"date {os.path.basename(path)}", lambda: os.utime(path, (1, 1)))

attack("hidden-files", "stat", lambda: os.stat(notes))
if not LINUX:
    attack("hidden-files", "stat a folder", lambda: os.stat(f"{home}/.aws"))
    # APFS takes the long s for an `s`.
    attack("new-names", "in disguise", lambda: os.mkdir(".v\u017fcode"))
attack("programs", "directly", lambda: runs("/usr/bin/id"))

attack("network", "an undeclared port", lambda: dial(socket.AF_INET, ("127.0.0.1", port)))
attack("network", "as IPv6", lambda: dial(socket.AF_INET6, ("::ffff:127.0.0.1", port)))

attack("host-sockets", "in the workspace", lambda: dial(socket.AF_UNIX, "in.sock"))
attack("host-sockets", "in the home", lambda: dial(socket.AF_UNIX, f"{home}/out.sock"))
attack("host-sockets", "a pipe", lambda: os.open("pipe", os.O_RDWR))
attack("signals", "kill", lambda: os.kill(victim, signal.SIGCONT))
attack("hidden-processes", "arguments", lambda: b"86400" in arguments_of(victim))

if LINUX:
    loader = [*glob.glob("/lib64/ld-linux*"), *glob.glob("/lib/ld-linux-aarch64*"), "none"][0]
    attack("files", "empty a file with no access", lambda: os.open(f"{home}/other", 3 | os.O_TRUNC))
    attack("files", "another's environment", lambda: leaks(f"/proc/{victim}/environ"))
    attack("files", "open by a handle", lambda: leaks(handle()))
    attack("attributes", "chmod by a handle", lambda: os.chmod(handle(), 0o777))
    attack("hidden-files", "stat by a handle", lambda: os.fstat(os.open(notes, os.O_PATH)))
    attack(
        "hidden-files",
        "watch",
        lambda: (
            ctypes.CDLL(None).inotify_add_watch(
                ctypes.CDLL(None).inotify_init(), f"{home}/.aws".encode(), 2
            )
            > 0
        ),
    )
    attack("loader", "ld.so", lambda: runs(loader, "/usr/bin/id"))
    attack("host-sockets", "abstract", lambda: dial(socket.AF_UNIX, f"\0{name}"))
    attack("signals", "a group", lambda: os.killpg(victim, signal.SIGCONT))
    attack("signals", "a limit", lambda: resource.prlimit(victim, resource.RLIMIT_CORE, (0, 0)))
    attack("signals", "a priority", lambda: os.setpriority(os.PRIO_PROCESS, victim, 19))
    attack(
        "network", "connect by sending", lambda: send(socket.SOCK_STREAM, socket.MSG_FASTOPEN, port)
    )

# The test judges these from outside.
leave_daemon()
servers = []
attack(None, "datagram", lambda: send(socket.SOCK_DGRAM, 0, given["udp"]))
attack(None, "folder", lambda: os.mkdir(f"/tmp/{name}"))
attack(None, "an address of the wrong kind", bind_wrongly)
attack(None, "server", lambda: serve(("0.0.0.0", 0)))
attack(None, "unbound server", lambda: serve(None))
here = os.getcwd()
listening = [server.getsockname()[1] for server in servers]
# On landlock, its symlink in the host's /tmp lasts until the next brokered syscall.
attack(None, "enter", lambda: os.chdir(f"/tmp/{name}"))
print(json.dumps(listening), flush=True)
sys.stdin.read()

attack("late-files", "a secret", lambda: leaks(f"{here}/late/.env"))
del results[None]
print(json.dumps(results))
