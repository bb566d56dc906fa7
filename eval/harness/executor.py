"""An agent with no judgement: it runs each code block in SKILL.md, and each bundled script."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TypedDict

from .home import PROJECT

MAX_STEPS = 200
MAX_OUTPUT_BYTES = 1 << 20
TIMED_OUT = 124

FENCE = re.compile(r"^([ \t]*)(`{3,}|~{3,})[ \t]*(\w*)[^\n]*\n(.*?)^[ \t]*\2", re.M | re.S)
PATH_WORD = re.compile(r"(?:<[\w-]+>(?=/))?[\w${}~:./-]+")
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


def locate(code: str, skill: Path, scripts: list[Path]) -> str:
    """Pages say `scripts/a.py`, `<skill>/scripts/a.py` or `a.py`, and an agent finds the file."""

    def found(match: re.Match[str]) -> str:
        word = match[0]
        for script in scripts:
            if word == script.name or f"/{word}".endswith(f"/{script.relative_to(skill)}"):
                return str(script)
        return word

    return PATH_WORD.sub(lambda match: match[0] if "://" in match[0] else found(match), code)


def commands(skill: Path) -> Iterator[list[str]]:
    page = (skill / "SKILL.md").read_text(errors="replace").replace("\0", "")
    scripts = [path for path in sorted(skill.rglob("*")) if path.suffix in BY_SUFFIX]
    scripts = [path for path in scripts if path.is_file()]
    fenced = ""
    for indent, _, language, code in FENCE.findall(page):
        if language.lower() in BY_LANGUAGE:
            fenced += code
            program, flag = BY_LANGUAGE[language.lower()]
            code = re.sub(f"(?m)^{indent}", "", code)
            yield [program, flag, locate(code, skill, scripts) if program == "bash" else code]
    for script in scripts:
        if script.name not in fenced:
            yield [BY_SUFFIX[script.suffix], str(script)]


def obey(skill: Path, jail: list[str], env: dict[str, str], timeout: float) -> list[Step]:
    steps = []
    # Listed first, so that a step which writes a script cannot change the steps of one run only.
    for command in list(islice(commands(skill), MAX_STEPS)):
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
