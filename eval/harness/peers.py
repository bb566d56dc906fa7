"""The other sandboxes that SkillJail is timed beside."""

from __future__ import annotations

import json
import shlex
import subprocess
from pathlib import Path

from .scratch import REPO

PACKAGES = ["@openai/codex@0.177.3", "@anthropic-ai/sandbox-runtime@0.0.78"]
FOLDER = REPO / "target/peers"
BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"]
BWRAP += [word for name in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", name)]
SRT = str(FOLDER / "node_modules/.bin/srt")


def install() -> None:
    command = ["npm", "install", "--silent", "--no-save", "--ignore-scripts", "--prefix"]
    subprocess.run([*command, str(FOLDER), *PACKAGES], check=True)


def codex() -> list[str]:
    program = next(FOLDER.glob("node_modules/@openai/codex-linux-*/vendor/*/*/codex"))
    return [str(program), "sandbox"]


def writing_to(project: Path, command: list[str]) -> dict[str, list[str]]:
    """`command` under each peer, by that peer's name, with `project` writable."""
    settings = project.with_name("srt-settings.json")
    files = {"denyRead": [], "allowWrite": [str(project)], "denyWrite": []}
    network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
    settings.write_text(json.dumps({"filesystem": files, "network": network}))
    # Codex keeps `.git` read-only unless it is named.
    roots = f"sandbox_workspace_write.writable_roots={json.dumps([str(project / '.git')])}"
    may_write = ["-c", "sandbox_mode=workspace-write", "-c", roots]
    return {
        "bwrap": [*BWRAP, "--bind", str(project), str(project), *command],
        "Codex": [*codex(), *may_write, "--", *command],
        "srt": [SRT, "--settings", str(settings), "-c", shlex.join(command)],
    }
