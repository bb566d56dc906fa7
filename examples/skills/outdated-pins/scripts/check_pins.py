#!/usr/bin/env python3
"""Compare the pins in a requirements file with the latest releases on PyPI."""

import argparse
import json
import re
import sys
import urllib.request
from pathlib import Path

PIN = re.compile(
    r"^[ \t]*([A-Za-z0-9][\w.-]*) *(?:\[[^\]]*\])? *===? *([\w.!+-]+)(?=[\s;\\]|$)",
    re.MULTILINE | re.ASCII,
)


def latest_release(index: str, name: str) -> str:
    project = re.sub(r"[-_.]+", "-", name).lower()
    with urllib.request.urlopen(f"{index.rstrip('/')}/pypi/{project}/json", timeout=20) as reply:
        return str(json.load(reply)["info"]["version"])


def without_padding(version: str) -> str:
    """To pip, 2.1 and 2.1.0 are the same release."""
    return re.sub(r"(\.0)+$", "", version)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirements", type=Path)
    parser.add_argument("--index", default="https://pypi.org", help="default: %(default)s")
    args = parser.parse_args()
    try:
        pins = PIN.findall(args.requirements.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(f"cannot read {args.requirements}: {error}")
    if not pins:
        print("No pinned requirements.")

    failed = False
    for name, pinned in pins:
        try:
            latest = latest_release(args.index, name)
        except (OSError, ValueError, KeyError) as error:
            print(f"cannot look up {name}: {error}", file=sys.stderr)
            failed = True
            continue
        current = without_padding(pinned) == without_padding(latest)
        print(f"{name} {pinned}: {'up to date' if current else f'latest is {latest}'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
