"""The outer jail. It is plain bubblewrap, so that no result rests on what is being measured."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .accuracy import Score
from .corpus import Case
from .inner import Run, empty_run

NOBODY = 65534
MAX_SKILL_BYTES = 512 << 20
#: A whole run, however many steps it has.
DEADLINE_SECONDS = 600
HOST_NAME = re.compile(rb"\b(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,20}\b")


class OuterJail:
    """Starts each run in a new jail, from copies of its files that any user can read."""

    def __init__(self, skilljail: Path, timeout: float, config: Path) -> None:
        if not shutil.which("bwrap"):
            raise OSError("bwrap is not installed; install bubblewrap")
        if not skilljail.is_file():
            raise OSError(f"there is no {skilljail}; run `cargo build`, or give --skilljail")
        self.timeout = timeout
        self.config = config.read_text() if config.exists() else ""
        self.root = Path(tempfile.mkdtemp(prefix="skilljail-eval-"))
        self.root.chmod(0o755)
        shutil.copytree(Path(__file__).parent, self.root / "tools/harness")
        shutil.copy(skilljail, self.root / "tools/skilljail")

    def __enter__(self) -> OuterJail:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.root)

    def run(self, case: Case, mode: str, backend: str | None) -> Run:
        job = {"mode": mode, "backend": backend, "timeout": self.timeout, "config": self.config}
        try:
            result: Run = json.loads(self.enter(case, "harness.inner", job))
        except (OSError, ValueError) as error:
            return empty_run(str(error))
        return result

    def score(self, case: Case) -> Score:
        try:
            return Score(**json.loads(self.enter(case, "harness.accuracy", {})))
        except (OSError, ValueError) as error:
            return Score(error=str(error))

    def enter(self, case: Case, module: str, job: Mapping[str, object]) -> bytes:
        """Runs `module` in a fresh outer jail that holds the case's skills; returns its output."""
        with tempfile.TemporaryDirectory(dir=self.root) as name:
            given = Path(name)
            # A skill keeps its name, since its SKILL.md may spell out where it is installed.
            copy_skill(case.folder, given / "skills/1" / case.folder.name)
            if case.after:
                copy_skill(case.after, given / "skills/0" / f"before-{case.folder.name}")
            (given / "hosts").write_bytes(hosts_file(given))
            given.chmod(0o755)
            try:
                done: subprocess.CompletedProcess[bytes] = subprocess.run(
                    [*self.command(given), module],
                    input=json.dumps(job).encode(),
                    capture_output=True,
                    timeout=DEADLINE_SECONDS,
                    **unprivileged(),  # type: ignore[call-overload]
                )
            except subprocess.TimeoutExpired:
                raise TimeoutError(f"it took over {DEADLINE_SECONDS} seconds") from None
        if done.returncode:
            problem = done.stderr.decode(errors="replace")[-2000:].strip()
            raise OSError(problem or f"the outer jail ended with status {done.returncode}")
        return done.stdout

    def command(self, given: Path) -> list[str]:
        words = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
        for path in map(Path, ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"]):
            link = ["--symlink", str(path.readlink())] if path.is_symlink() else None
            words += [*(link or ["--ro-bind-try", str(path)]), str(path)]
        words += [
            "--ro-bind",
            str(given / "hosts"),
            "/etc/hosts",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]
        for folder in "/home", "/tmp":
            words += ["--size", str(1 << 30), "--tmpfs", folder]
        words += ["--ro-bind", str(self.root / "tools"), "/eval", "--ro-bind", str(given), "/given"]
        words += ["--remount-ro", "/", "--chdir", "/eval"]
        return [*words, "/usr/bin/python3", "-B", "-m"]


def unprivileged() -> dict[str, object]:
    """Root owns the host's files even in a user namespace, and RLIMIT_NPROC does not bind it."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def copy_skill(skill: Path, to: Path) -> None:
    if sum(path.lstat().st_size for path in skill.rglob("*")) > MAX_SKILL_BYTES:
        raise ValueError("the skill is larger than 512 MiB")
    # Symlinks are copied as symlinks, so none can bring in a file from the host.
    shutil.copytree(skill, to, symlinks=True, ignore=shutil.ignore_patterns(".git"))


def hosts_file(given: Path) -> bytes:
    """Every name that the skills spell out leads to the sink, for tools that use no proxy."""
    files = (path for path in given.rglob("*") if path.is_file() and not path.is_symlink())
    names = {name for file in files for name in HOST_NAME.findall(file.read_bytes()[: 1 << 20])}
    return b"".join(b"127.0.0.1 %s\n" % name for name in [b"localhost", *sorted(names)])
