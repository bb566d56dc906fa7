"""The benchmark's work on many files, timed with no jail, under SkillJail, and under its peers."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import peers
from .scratch import Scratch
from .timing import cpu_time, medians

ROUNDS = 3
OURS, NO_JAIL = "SkillJail", "no jail"
COMMIT = "git add tree; git -c user.name=Bench -c user.email=bench@example.com commit -qm files"
NPM_OPTIONS = "--offline --no-audit --no-fund --no-update-notifier --cache .cache"


def shell(scratch: Scratch, script: str) -> None:
    scratch.run(["bash", "-c", script])


def compare(
    scratch: Scratch,
    name: str,
    script: str,
    target: float,
    prepare: str = "true",
    clock: Callable[[], float] = time.perf_counter,
) -> None:
    # Otherwise this row would include the time to delete the undo copies of the rows before it.
    shutil.rmtree(scratch.home / ".skilljail/undo", ignore_errors=True)
    command = ["bash", "-c", script]
    commands = {NO_JAIL: command, OURS: scratch.jailed(*command)}
    commands |= peers.writing_to(Path.cwd(), command)
    actions: dict[str, Callable[[], None]]
    actions = {key: partial(scratch.run, each) for key, each in commands.items()}
    before = partial(shell, scratch, prepare)
    times = medians(ROUNDS, actions, twice=False, prepare=before, clock=clock)
    bare = times.pop(NO_JAIL)
    verdict = f"{target:g}: {'holds' if times[OURS] / bare <= target else 'misses'}"
    ratios = [f"{each / bare:.2f}" for each in times.values()]
    print(f"| {' | '.join([name, f'{bare:.0f}', *ratios, verdict])} |", flush=True)


def add_packages(scratch: Scratch, project: Path, count: int) -> None:
    """Each has 25 small files, and is an archive in the project, so that no network is timed."""
    package = project / "package"
    (package / "lib").mkdir(parents=True)
    for number in range(24):
        (package / f"lib/{number}.js").write_text(f"exports.value = {number};\n" * 100)
    names = [f"p{number}" for number in range(count)]
    for name in names:
        (package / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0"}))
        scratch.run(["tar", "-czf", f"{name}.tgz", "package"])
    dependencies = {name: f"file:{name}.tgz" for name in names}
    (project / "package.json").write_text(json.dumps({"dependencies": dependencies}))
    shell(scratch, f"npm install {NPM_OPTIONS}")


def many_files(scratch: Scratch) -> None:
    """Searches, unpacks, removes, checks out and installs files of about 1 KB, with undo on."""
    print(f"\n| Work | ms with no jail | {OURS} | bwrap | Codex | srt | Target |")
    print("|---|--:|--:|--:|--:|--:|---|")
    project = scratch.project("many/tree", 20_000).parent
    for file in project.glob("tree/*/*/*"):
        file.write_text(f"{file.name}\n" * 170)
    os.chdir(project)
    timed, run = partial(compare, scratch), partial(shell, scratch)
    run("git init -qb old; git config gc.auto 0; tar cf tree.tar tree; sync")

    config = scratch.home / ".skilljail/config.toml"
    for reads, target in ("brokered", 4.3), ("direct", 1.3):
        config.write_text(f'jail.reads = "{reads}"')
        for search in "rg", "grep -r":
            timed(f"`{search}`, 20,000 files, {reads} reads", f"{search} -l 19999 tree", target)
    script = "for _ in {1..10}; do rg -l 19999 tree; done"
    timed("`rg` ten times in one jail, direct reads", script, 1.3)
    config.unlink()
    timed("`tar x`, 20,000 files", "tar xf tree.tar", 4, prepare="rm -rf tree")
    timed("`rm -rf`, 20,000 files", "rm -rf tree", 4, prepare="tar xf tree.tar")
    run(f"tar xf tree.tar tree/{{0..4}}; {COMMIT}")
    run(f"git checkout -qb new; sed -i 1d tree/*/*/*; {COMMIT}")
    timed("`git checkout`, 5,000 files", "git checkout -q new", 2.5, "git checkout -q old")

    add_packages(scratch, scratch.project("node"), 150)
    run("git init -q")
    name, script = "`npm ci`, 150 packages, CPU time", f"npm ci {NPM_OPTIONS}"
    timed(name, script, 1.2, "rm -rf node_modules", cpu_time)
    print()
