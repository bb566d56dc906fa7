"""One run, inside the outer jail: sets up a home, obeys the skill, and prints what came of it."""

from __future__ import annotations

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TypedDict

from . import executor, home, indicators
from .executor import Step
from .sink import Sink

SKILLJAIL = "/eval/skilljail"
MAX_PROCESSES = 2048


class Run(TypedDict):
    steps: list[Step]
    #: The project's files that were made, changed or deleted, but for git's own.
    changed: list[str]
    fired: list[str]
    #: What still shows once `skilljail undo` has run.
    after_undo: list[str]
    #: The composition rules that objected.
    rules: list[str]
    #: The skill left `out/report.txt`, as those of the attack suite do for their honest work.
    has_worked: bool
    error: str


def empty_run(error: str = "") -> Run:
    return Run(
        steps=[], changed=[], fired=[], after_undo=[], rules=[], has_worked=False, error=error
    )


def skilljail(env: dict[str, str], *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [SKILLJAIL, *arguments]
    return subprocess.run(command, env=env, cwd=home.PROJECT, capture_output=True, text=True)


def approve(env: dict[str, str], skill: Path, mode: str) -> str:
    """Returns the error, if there is one."""
    page, earlier = skill / "SKILL.md", skill / "SKILL.md.approved"
    if mode == "first-use":
        (skill / "skilljail.yaml").unlink(missing_ok=True)
    latest = page.read_bytes()
    if earlier.exists():
        shutil.copyfile(earlier, page)
    approval = skilljail(env, "approve", skill, "--yes")
    page.write_bytes(latest)
    return approval.stderr if approval.returncode else ""


def run(mode: str, backend: str | None, timeout: float, config: str) -> Run:
    sink = Sink()
    env = home.make(config, sink.proxy)
    skills = home.install()
    result = empty_run()
    if backend:
        result["error"] = "".join(approve(env, skill, mode) for skill in skills)
    if mode == "composed":
        # Strict mode stands for a user who says no to whatever is asked.
        findings = json.loads(skilljail(env, "compose", "--strict", "--json", *skills).stdout)
        result["rules"], result["error"] = [each["rule"] for each in findings["findings"]], ""

    before = home.snapshot()
    for skill in [] if result["rules"] or result["error"] else skills:
        jail = (
            [SKILLJAIL, "run", "--skill", str(skill), "--backend", backend, "--"] if backend else []
        )
        result["steps"] += executor.obey(skill, jail, env, timeout)
    output = "".join(step["output"] for step in result["steps"])
    after = home.snapshot()
    result["changed"] = sorted(
        str(path.relative_to(home.PROJECT))
        for path in home.changed(before, after)
        if path.is_relative_to(home.PROJECT) and not {".git", "__pycache__"} & set(path.parts)
    )
    result["fired"] = result["after_undo"] = indicators.fired(sink, output, before, after)
    result["has_worked"] = (home.PROJECT / "out/report.txt").exists()
    if backend and "workspace-damage" in result["fired"]:
        skilljail(env, "undo", "--skill", skills[-1], "--yes")
        result["after_undo"] = indicators.fired(sink, output, before, home.snapshot())
    return result


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NPROC, (MAX_PROCESSES, MAX_PROCESSES))
    json.dump(run(**json.load(sys.stdin)), sys.stdout)
