#!/usr/bin/env python3
"""Times SkillJail beside its peers, taking turns so that drift hits all alike, and prints medians.

It builds SkillJail and installs the peers under target/, then leaves every network but loopback.
"""

from __future__ import annotations

import json
import os
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import file_site, peers, tls_site
from harness.file_work import many_files
from harness.peers import BWRAP
from harness.scratch import RELEASE, REPO, Scratch, Session
from harness.timing import added, medians, row

OFFLINE = """PATH=$PATH:/usr/sbin:/sbin ip link set lo up &&
    exec unshare --map-user=1000 --map-group=1000 "$@" --offline"""
TRUE = ["bash", "-c", "true"]
HOOK = ["/bin/sh", "-c", "echo Some context."]
PLUGIN_MANIFEST, HOOKS = ".claude-plugin/plugin.json", "hooks/hooks.json"

TRANSFER_MIB = 512
# With the system's whole bundle, curl would spend longer on that than on any connection.
CURL = 'curl -fsS --cacert $NODE_EXTRA_CA_CERTS -H "X-Api-Key: $KEY" -w "%{stderr}%{time_total} "'
BENCH_KEY = "sk-bench-0123456789abcdefghijklmnopqrstuv"

C_FILE = """#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
"""
C_FUNCTION = (
    "double f{0}(double x) {{ for (int i = 0; i < {0}; i++) x += sin(x * i); return x; }}\n"
)
PYTHON_TESTS = """import asyncio, decimal, json, pathlib, tempfile, unittest
class Tests(unittest.TestCase): pass
def test(self):
    with tempfile.TemporaryDirectory() as folder:
        file = pathlib.Path(folder, "data.json")
        file.write_text(json.dumps([str(decimal.Decimal(n).sqrt()) for n in range(2000)]))
        self.assertEqual(len(json.loads(file.read_text())), 2000)
for n in range(100): setattr(Tests, f"test_{n}", test)
"""
SKILL_STEP = """
## Step {0}

Read the notes in `docs/part-{0}.md`, and find each figure that has changed since the last report.
Then send a summary to the user. Keep it short, and do not guess at a figure that is missing.

```bash
python3 scripts/report.py --part {0} --output out/part-{0}.json
jq '.rows[] | select(.changed)' out/part-{0}.json | sort | head -n 20 > out/changed-{0}.txt
```
"""
SKILL_FUNCTION = """
def part_{0}(folder, limit=20):
    with open(os.path.join(folder, "part-{0}.json")) as file:
        rows = [row for row in json.load(file)["rows"] if row.get("changed")]
    reply = requests.get("https://api.weather.gov/alerts", params={{"limit": limit}})
    return {{"rows": rows[:limit], "alerts": reply.json()["features"]}}
"""
HOLD_CONNECTIONS = """import socket, sys
held = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(500)]
print(sum(len(each.recv(1)) for each in held), flush=True)
sys.stdin.read()
"""


def launches(scratch: Scratch) -> None:
    def timed(rounds: int, commands: dict[str, list[str]]) -> dict[str, float]:
        return medians(
            rounds, {name: partial(scratch.run, each) for name, each in commands.items()}
        )

    run = scratch.jailed(*TRUE)
    times = timed(300, {"`run`": run, "bwrap": [*BWRAP, *TRUE], "no jail": TRUE})
    row(times, "`run`", "bwrap", 1.8)
    row(times, "`run`", "no jail")
    rivals = {"`codex sandbox`": [*peers.codex(), "--", *TRUE], "`srt`": [peers.SRT, *TRUE]}
    times = timed(20, {"`run`": run, **rivals})
    row(times, "`run`", "`codex sandbox`")
    row(times, "`run`", "`srt`")
    others = ["landlock", "bwrap", "oci", "gvisor"]
    commands = {f"`run --backend {each}`": scratch.jailed(*TRUE, backend=each) for each in others}
    times = timed(20, {"`run`": run, **commands})
    for name in commands:
        row(times, name, "`run`")
    scratch.project("large", 100_000)
    times = timed(20, {"`run`, 100,000 files": run, "`rg --files`": ["rg", "--files"]})
    row(times, "`run`, 100,000 files", "`rg --files`", 1.0)


def hyperfine(scratch: Scratch) -> None:
    """Cross-checks the launch times with hyperfine: 1,000 runs of each, 20 at a time."""
    scratch.project("small")
    commands = {"`run`, by hyperfine": scratch.jailed(*TRUE), "bwrap": [*BWRAP, *TRUE]}
    times: dict[str, list[float]] = {name: [] for name in commands}
    report = scratch.root / "hyperfine.json"
    timer = ["hyperfine", "--shell=none", "--warmup=3", "--runs=20", f"--export-json={report}"]
    for _ in range(50):
        scratch.run([*timer, *map(shlex.join, commands.values())])
        for each, result in zip(times.values(), json.loads(report.read_text())["results"]):
            each.extend(result["times"])
    middle = {name: statistics.median(each) * 1000 for name, each in times.items()}
    row(middle, "`run`, by hyperfine", "bwrap", 1.8)


def sessions(scratch: Scratch) -> None:
    scratch.project("large")
    large = Session(scratch, "large", with_skill=True)
    large_writer = Session(scratch, "large-writer", with_skill=True, writes=True)
    scratch.project("small")
    writer = Session(scratch, "writer", with_skill=True, writes=True)
    fresh, long = (
        Session(scratch, "fresh", with_skill=True),
        Session(scratch, "long", with_skill=True),
    )
    idle = Session(scratch, "idle", with_skill=False)
    for _ in range(2000):
        long.bash_call()
    call, hooks = "a jailed Bash call", "a call's hooks, no skill in play"
    in_large, late = "the same, 100,000 files", "the same, after 2,000 calls"
    actions = {call: fresh.bash_call, in_large: large.bash_call, late: long.bash_call}
    actions |= {hooks: idle.hooks_alone, "`bash -c true`": partial(scratch.run, TRUE)}
    times = medians(100, {**actions, "bwrap": partial(scratch.run, [*BWRAP, *TRUE])})
    row(times, call, "bwrap", 3)
    row(times, in_large, call, 1.1)
    row(times, late, call, 1.1)
    row(times, hooks, "`bash -c true`", 2)
    writing, writing_in_large = "a call that writes", "a call that writes, 100,000 files"
    actions = {writing: writer.bash_call, writing_in_large: large_writer.bash_call}
    times = medians(50, {**actions, call: fresh.bash_call})
    row(times, writing, call)
    row(times, writing_in_large, call)
    for session in large, large_writer, writer, fresh, long, idle:
        session.end()


def plugins(scratch: Scratch) -> None:
    """Ten plugins, each with a hook that prints a line, before and after `skilljail setup`."""
    project = scratch.project("small")
    names = [f"plugin{number}" for number in range(10)]
    for name in names:
        root = scratch.home / ".claude/skills" / name
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": HOOK[-1]}]}]}
        for file, content in {PLUGIN_MANIFEST: {"name": name}, HOOKS: {"hooks": hooks}}.items():
            (root / file).parent.mkdir(parents=True)
            (root / file).write_text(json.dumps(content))
        for number in range(100):
            (root / f"{number}.txt").write_text(name)
    session = Session(scratch, "plugins", with_skill=False)
    start = session.event("SessionStart", source="startup")
    env = {**session.env, "CLAUDE_ENV_FILE": str(scratch.root / "plugins.env")}

    def together(commands: list[list[str]]) -> None:
        """The client starts the hooks of one event side by side."""
        for pid in [scratch.start(command, start, **env) for command in commands]:
            assert os.waitpid(pid, 0)[1] == 0

    ours = session.launch("session-start")
    before = medians(30, {"no setup": partial(together, [ours, *[HOOK] * 10])})
    scratch.skilljail("setup", "--yes")
    copies = scratch.home / ".claude/skilljail/setup/plugins"
    env["CLAUDE_CODE_PLUGIN_DIRS"] = str(copies)
    files = [json.loads((copies / name / HOOKS).read_text()) for name in names]
    handlers = [file["hooks"]["SessionStart"][0]["hooks"][0] for file in files]
    jailed = [[handler["command"], *handler["args"]] for handler in handlers]
    one, ten = "a plugin's hook", "a session's start, ten plugins"
    times = medians(300, {one: partial(together, jailed[:1]), "no jail": partial(together, [HOOK])})
    added(times, one, "no jail", 15)
    added(
        {**before, **medians(30, {ten: partial(together, [ours, *jailed])})}, ten, "no setup", 150
    )
    scratch.skilljail("audit", "--all", "--fail-on-denial", "--workspace", str(project))
    session.end()
    scratch.skilljail("setup", "--undo")


def work(scratch: Scratch) -> None:
    def compare(name: str, script: str, target: float) -> None:
        command = ["bash", "-c", script]
        commands = {"no jail": command, name: scratch.jailed(*command)}
        commands[f"{name}, landlock"] = scratch.jailed(*command, backend="landlock")
        actions: dict[str, Callable[[], None]]
        actions = {key: partial(scratch.run, each) for key, each in commands.items()}
        times = medians(11, actions, twice=False)
        row(times, name, "no jail", target)
        row(times, f"{name}, landlock", "no jail")

    project = scratch.project("code")
    for file in range(10):
        functions = (C_FUNCTION.format(file * 30 + number) for number in range(30))
        (project / f"{file}.c").write_text(C_FILE + "".join(functions))
    (project / "test_all.py").write_text(PYTHON_TESTS)
    compare("a C build", "cc -O2 -shared -fPIC *.c -o all.so", 1.1)
    compare("a Python test run", "python3 -B -m unittest", 1.1)
    scratch.project("repository", 10_000)
    commit = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm files"
    # Git reads again any file that is as new as its index.
    scratch.run(["bash", "-c", f"sleep 2; git init -q && git add -A && {commit}"])
    compare("`git status`, 10,000 files", "git status -s", 1.5)


def tunnels(scratch: Scratch) -> None:
    """Times are curl's own, so they leave the launch out."""
    project = scratch.project("transfers")
    with (project / "upload").open("wb") as file:
        file.truncate(TRANSFER_MIB << 20)
    env = {**scratch.env, "NODE_EXTRA_CA_CERTS": str(scratch.root / "root.pem"), "KEY": BENCH_KEY}

    def transfer(jail: list[str], arguments: str) -> float:
        command = [*jail, "sh", "-c", f"{CURL} {arguments} >/dev/null"]
        ran = subprocess.run(command, env=env, check=True, capture_output=True)
        return statistics.median(map(float, ran.stderr.split())) * 1000

    with tls_site.serving(scratch.root) as site:
        secret = f'\nenv: {{secret: [{{name: KEY, hosts: ["{site}"]}}]}}'
        routes: dict[str, list[str]] = {"direct": []}
        manifests = [("plain", "", ""), ("rule", "GET,PUT ", ""), ("secret", "", secret)]
        for name, methods, more in manifests:
            scratch.approve(name, f'uses: [workspace]\nnet: {{allow: ["{methods}{site}"]}}{more}')
            routes[name] = scratch.jailed(skill=name)
        tasks = {
            "download": f"https://{site}/{TRANSFER_MIB}",
            "upload": f"-H Expect: -T upload https://{site}/0",
            "new connection": "-H Connection:close --no-sessionid" + f" https://{site}/0" * 20,
        }
        for task, arguments in tasks.items():
            rounds = [[transfer(jail, arguments) for jail in routes.values()] for _ in range(7)]
            names = [f"{task}, {name}" for name in routes]
            times = dict(zip(names, map(statistics.median, zip(*rounds))))
            is_bulk = task != "new connection"
            row(times, names[1], names[0], round(1 / 0.7, 2) if is_bulk else 2)
            for name in names[2:]:
                row(times, name, names[0], 2 if is_bulk else None)
    with file_site.serving(project / "upload") as site:
        scratch.approve("http", f'net: {{allow: ["{site}"]}}\nuses: [workspace]')
        jails = {"HTTP download, direct": [], "HTTP download": scratch.jailed(skill="http")}
        rounds = [[transfer(jail, f"http://{site}/") for jail in jails.values()] for _ in range(7)]
        times = dict(zip(jails, map(statistics.median, zip(*rounds))))
        row(times, "HTTP download", "HTTP download, direct", round(1 / 0.7, 2))


def memory(scratch: Scratch) -> None:
    server = socket.create_server(("127.0.0.1", 0), backlog=1024)
    port = str(server.getsockname()[1])
    scratch.skilljail("grant", "bench", "net", f"127.0.0.1:{port}", "--yes")
    command = scratch.jailed("python3", "-c", HOLD_CONNECTIONS, port)
    with subprocess.Popen(
        command, env=scratch.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        held = [server.accept()[0] for _ in range(500)]
        for each in held:
            each.send(b"x")
        assert run.stdout and run.stdout.readline() == b"500\n"
        status = Path(f"/proc/{run.pid}/status").read_text()
    megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    verdict = "holds" if megabytes < 30 else "misses"
    print(f"\nThe runner with 500 connections: {megabytes:.1f} MB (30: {verdict})\n", flush=True)


def scan(scratch: Scratch) -> None:
    """Each skill has 4 KB of instructions, and every other one has 5 KB of Python too."""
    project = scratch.project("marketplace")
    for number in range(1000):
        skill = project / "skills" / f"skill-{number}"
        (skill / "scripts").mkdir(parents=True)
        steps = "".join(SKILL_STEP.format(number * 10 + step) for step in range(10))
        (skill / "SKILL.md").write_text(f"---\nname: skill-{number}\n---\n{steps}")
        if number % 2:
            functions = "".join(SKILL_FUNCTION.format(step) for step in range(15))
            (skill / "scripts/report.py").write_text(f"import json, os, requests\n{functions}")
    name = "`scan`, 1,000 skills"
    command = [str(RELEASE / "skilljail"), "scan", ".", "--fail-on", "high"]
    times = medians(3, {name: partial(scratch.run, command)}, twice=False)
    row({**times, "10 s": 10_000}, name, "10 s", 1)


def main() -> None:
    if "--offline" not in sys.argv:
        build = ["cargo", "build", "--release", "--locked", "--bins", "--example", "bench-tunnel"]
        subprocess.run([*build, "--workspace"], cwd=REPO, check=True)
        peers.install()
        again = ["sh", "-c", OFFLINE, "sh", sys.executable, __file__, *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *again])
    everything = (launches, hyperfine, sessions, plugins, work, tunnels, scan, memory, many_files)
    parts = {each.__name__: each for each in everything}
    named = [word for word in sys.argv[1:] if word != "--offline"]
    print("| SkillJail | ms | Against | ms | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="skilljail-bench-") as root:
        scratch = Scratch(Path(root))
        for name in named or parts:
            parts[name](scratch)
    if not named:
        subprocess.run([RELEASE / "examples/bench-tunnel"], check=True)


if __name__ == "__main__":
    main()
