"""A scratch home with an approved skill, and a session in it that is driven as the client would."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
RELEASE = REPO / "target/release"


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root, self.home = root, root / "home"
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        }
        self.project("small")
        self.approve("bench")

    def approve(self, name: str, manifest: str = "") -> None:
        skill = self.home / ".claude/skills" / name
        skill.mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: {name}\ndescription: For timing.\n---\n")
        if manifest:
            (skill / "skilljail.yaml").write_text(manifest)
        self.skilljail("approve", name, "--yes")

    def project(self, name: str, files: int = 0) -> Path:
        """Makes a workspace with that many files, twenty to a folder, and moves into it."""
        project = self.root / name
        project.mkdir(parents=True, exist_ok=True)
        for number in range(files):
            folder = project / str(number // 1000) / str(number // 20)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / str(number)).touch()
        os.chdir(project)
        return project

    def skilljail(self, *arguments: str) -> None:
        command = [str(RELEASE / "skilljail"), *arguments]
        subprocess.run(command, env=self.env, check=True, capture_output=True)

    def jailed(self, *command: str, backend: str = "native", skill: str = "bench") -> list[str]:
        runner = [str(RELEASE / "skilljail"), "run", "--skill", skill, "--backend", backend]
        return [*runner, "--", *command]

    def start(self, command: list[str], stdin: Path | None = None, **env: str) -> int:
        """`posix_spawn` adds far less to a timing than `subprocess` does."""
        streams = [(os.POSIX_SPAWN_OPEN, 0, str(stdin or os.devnull), os.O_RDONLY, 0)]
        streams += [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
        return os.posix_spawnp(command[0], command, {**self.env, **env}, file_actions=streams)

    def run(self, command: list[str], stdin: Path | None = None, **env: str) -> None:
        if status := os.waitpid(self.start(command, stdin, **env), 0)[1]:
            raise RuntimeError(f"{shlex.join(command)} ended with status {status}")


class Session:
    """The hooks and the shell of one conversation, in the current folder."""

    def __init__(self, scratch: Scratch, name: str, with_skill: bool, writes: bool = False) -> None:
        self.scratch, self.name, self.project = scratch, name, Path.cwd()
        env_file = scratch.root / f"{name}.env"
        self.env = {"CLAUDE_CODE_SESSION_ID": name, "CLAUDE_PROJECT_DIR": str(self.project)}
        start = self.event("SessionStart", source="startup")
        scratch.run(self.launch("session-start"), start, CLAUDE_ENV_FILE=str(env_file), **self.env)
        self.hook("session-start", self.event("UserPromptSubmit", prompt="go"))
        if with_skill:
            self.hook(
                "pre-skill",
                self.event("PreToolUse", tool_name="Skill", tool_input={"skill": "bench"}),
            )
        # It fails anywhere but in the jail, so a timing cannot be that of an unjailed command.
        command = "test -e /run/skilljail" + (" && echo > written" if writes else "")
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call"}
        self.before, self.after = (
            self.event("PreToolUse", **call),
            self.event("PostToolUse", **call),
        )
        ending = f"&& eval {shlex.quote(command)} < /dev/null && pwd -P >| {scratch.root}/cwd"
        self.shell = ["/bin/bash", "-c", f"{env_file.read_text()}\n: {ending}"]

    def event(self, name: str, **fields: object) -> Path:
        file = self.scratch.root / f"{self.name}-{name}.json"
        common = {"hook_event_name": name, "session_id": self.name, "cwd": str(self.project)}
        file.write_text(json.dumps({**common, **fields}))
        return file

    def launch(self, hook: str) -> list[str]:
        return [str(REPO / "hooks/launch"), hook]

    def hook(self, hook: str, event: Path) -> None:
        self.scratch.run(self.launch(hook), event, **self.env)

    def hooks_alone(self) -> None:
        self.hook("pre-bash", self.before)
        self.hook("post-tool", self.after)

    def bash_call(self) -> None:
        os.chdir(self.project)
        self.hook("pre-bash", self.before)
        self.scratch.run(self.shell, None, **self.env)
        self.hook("post-tool", self.after)

    def end(self) -> None:
        self.hook("stop", self.event("SessionEnd", reason="other"))


def processes_of_skilljail(home: Path) -> list[Path]:
    """The `/proc` folders of this scratch home's supervisors, monitors and jailed commands."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"HOME={home}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found.append(process)
        except OSError:
            continue
    return found
