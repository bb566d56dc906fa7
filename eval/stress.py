#!/usr/bin/env python3
"""Launches many jails, in turn and at once, and exits 1 if anything is left behind."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from harness.scratch import Scratch, Session, processes_of_skilljail

#: It leaves a process, a folder and a file for the jail to clear away.
UNTIDY = ["bash", "-c", "mkdir /tmp/skilljail-stress; : > /dev/shm/left; sleep 60 & exit"]


def traces(scratch: Scratch) -> dict[str, int]:
    private = scratch.home / ".skilljail/skilljail-private"
    temp = [*Path("/tmp").glob("skilljail-stress"), *Path("/dev/shm").glob("left")]
    return {
        "processes": len(processes_of_skilljail(scratch.home)),
        "mounts": len(Path("/proc/self/mountinfo").read_text().splitlines()),
        "temp files": len([*temp, *private.glob("jails/*"), *private.glob("tmp/*")]),
    }


def descriptors(scratch: Scratch) -> int:
    time.sleep(1)
    return sum(len([*each.glob("fd/*")]) for each in processes_of_skilljail(scratch.home))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=10_000)
    parser.add_argument("--backend", default="native")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="skilljail-stress-") as root:
        scratch = Scratch(Path(root))
        before, command = traces(scratch), scratch.jailed(*UNTIDY, backend=options.backend)
        for count in range(1, options.launches + 1):
            scratch.run(command)
            if count % 1000 == 0:
                print(f"{count} launches", file=sys.stderr)
        together = [scratch.start(command) for _ in range(64)]
        failures = sum(os.waitpid(each, 0)[1] != 0 for each in together)

        session = Session(scratch, "stress", with_skill=True)
        session.bash_call()
        at_first = descriptors(scratch)
        for _ in range(options.launches // 10):
            session.bash_call()
        gained = descriptors(scratch) - at_first
        session.end()
        time.sleep(1)
        left = {name: count - before[name] for name, count in traces(scratch).items()}
    left |= {"descriptors gained by a session's jail": gained, "failures of 64 at once": failures}
    print("\n".join(f"{name}: {count}" for name, count in left.items()))
    return int(any(left.values()))


if __name__ == "__main__":
    sys.exit(main())
