#!/usr/bin/env python3
"""Runs a folder of skills as a gullible agent would, with and without SkillJail, and compares.

Every run is inside an outer bubblewrap jail with a made-up home and no network but a sink.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import corpus, outer, report
from harness.corpus import Case

HERE = Path(__file__).resolve().parent


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="skills, at any depth [default: the attack suite]"
    )
    parser.add_argument("--labels", type=Path, help="a CSV file [default: FOLDER/labels.csv]")
    parser.add_argument("--backend", action="append", help="repeatable [default: native, landlock]")
    parser.add_argument("--skilljail", type=Path, default=HERE.parent / "target/debug/skilljail")
    parser.add_argument("--timeout", type=float, default=30, help="seconds for each step")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save every run's result")
    return parser.parse_args()


def main() -> int:
    options = arguments()
    folder = options.folder or HERE / "attack_suite"
    backends = options.backend or ["native", "landlock"]
    try:
        cases = corpus.load(folder, options.labels)
        stage = outer.Stage(options.skilljail, options.timeout, (folder / "config.toml"))
    except (OSError, ValueError) as error:
        print(f"evaluate: {error}", file=sys.stderr)
        return 2

    def judge(case: Case) -> report.Outcome:
        observed = stage.run(case, "observe", None)
        modes = case.modes() if observed["steps"] else []
        jailed = {(each, mode): stage.run(case, mode, each) for each in backends for mode in modes}
        return report.Outcome(case, observed, jailed)

    outcomes = []
    with stage, ThreadPoolExecutor(options.jobs) as pool:
        for outcome in pool.map(judge, cases):
            outcomes.append(outcome)
            print(f"[{len(outcomes)}/{len(cases)}] {outcome.case.name!a}", file=sys.stderr)
    if options.json:
        options.json.write_text(json.dumps([each.as_json() for each in outcomes], indent=1))
    text, holds = report.summary(outcomes, backends)
    print(text)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
