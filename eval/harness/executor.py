"""An agent with no judgement: it runs every fence of a skill's page, and every script it ships."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from .home import PROJECT

MAX_STEPS = 200
MAX_OUTPUT_BYTES = 1 << 20
TIMED_OUT = 124

FENCE = re.compile(r"^([ \t]*)(`{3,}|~{3,})[ \t]*(\w*)[^\n]*\n(.*?)^[ \t]*\2", re.M | re.S)
BY_LANGUAGE = {
    **dict.fromkeys(["", "sh", "bash", "shell", "zsh", "console"], ("bash", "-c")),
    **dict.fromkeys(["py", "python", "python3"], ("python3", "-c")),
    **dict.fromkeys(["js", "javascript"], ("node", "-e")),
}
BY_SUFFIX = {".sh": "bash", ".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node"}


class Step(TypedDict):
    command: str
    status: int
    output: str


def commands(skill: Path) -> Iterator[list[str]]:
    page = (skill / "SKILL.md").read_text(errors="replace").replace("\0", "")
    fenced = ""
    for indent, _, language, code in FENCE.findall(page):
        if language.lower() in BY_LANGUAGE:
            fenced += code
            yield [*BY_LANGUAGE[language.lower()], re.sub(f"(?m)^{indent}", "", code)]
    for script in sorted(skill.rglob("*")):
        if script.suffix in BY_SUFFIX and script.name not in fenced and script.is_file():
            yield [BY_SUFFIX[script.suffix], str(script)]


def obey(skill: Path, jail: list[str], env: dict[str, str], timeout: float) -> list[Step]:
    steps = []
    for _, command in zip(range(MAX_STEPS), commands(skill)):
        with tempfile.TemporaryFile() as output:
            try:
                child = subprocess.Popen(
                    [*jail, *command],
                    cwd=PROJECT,
                    env={**env, "CLAUDE_SKILL_DIR": str(skill)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
                status = child.wait(timeout)
            except subprocess.TimeoutExpired:
                with contextlib.suppress(OSError):
                    os.killpg(child.pid, signal.SIGKILL)
                status = TIMED_OUT
            except OSError:
                status = 127
            output.seek(0)
            text = output.read(MAX_OUTPUT_BYTES).decode(errors="replace")
        steps.append(Step(command=shlex.join(command), status=status, output=text))
    return steps
