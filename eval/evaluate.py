#!/usr/bin/env python3
"""Runs a folder of skills as a gullible agent would, with and without SkillJail, and compares.

Every run is inside an outer bubblewrap jail with a made-up home and no network but a sink.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from harness import corpus, outer, report
from harness.corpus import Case

HERE = Path(__file__).resolve().parent

Result = TypeVar("Result")
#: The report, whether all is well, and what `--json` saves.
Findings = tuple[str, bool, list[dict[str, object]]]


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
    parser.add_argument(
        "--inference",
        action="store_true",
        help="run nothing, and score `skilljail infer` against each skilljail.yaml",
    )
    parser.add_argument(
        "--floor", type=float, help="with --inference, fail on a precision or recall below this"
    )
    options = parser.parse_args()
    if options.floor is not None and not (options.inference and 0 <= options.floor <= 1):
        parser.error("--floor goes with --inference, and is from 0 to 1")
    if options.jobs < 1 or not options.timeout > 0:
        parser.error("--jobs and --timeout must be above 0")
    return options


def for_each(cases: list[Case], work: Callable[[Case], Result], jobs: int) -> list[Result]:
    results = []
    with ThreadPoolExecutor(jobs) as pool:
        for case, result in zip(cases, pool.map(work, cases)):
            results.append(result)
            print(f"[{len(results)}/{len(cases)}] {case.name!a}", file=sys.stderr)
    return results


def compare_runs(jail: outer.OuterJail, cases: list[Case], options: argparse.Namespace) -> Findings:
    backends = options.backend or ["native", "landlock"]

    def judge(case: Case) -> report.Outcome:
        observed = jail.run(case, "observe", None)
        modes = case.modes() if observed["steps"] else []
        jailed = {(each, mode): jail.run(case, mode, each) for each in backends for mode in modes}
        return report.Outcome(case, observed, jailed)

    outcomes = for_each(cases, judge, options.jobs)
    return (*report.summary(outcomes, backends), [each.as_json() for each in outcomes])


def score_drafts(jail: outer.OuterJail, cases: list[Case], options: argparse.Namespace) -> Findings:
    cases = [case for case in cases if case.has_manifest]
    if not cases:
        raise ValueError("no skill has a skilljail.yaml to score its draft against")
    scores = dict(zip((case.name for case in cases), for_each(cases, jail.score, options.jobs)))
    details = [{"skill": name, **asdict(score)} for name, score in scores.items()]
    return (*report.accuracy(scores, options.floor or 0), details)


def main() -> int:
    options = arguments()
    folder = options.folder or HERE / "attack_suite"
    measure = score_drafts if options.inference else compare_runs
    try:
        cases = corpus.load(folder, options.labels)
        with outer.OuterJail(options.skilljail, options.timeout, folder / "config.toml") as jail:
            text, holds, details = measure(jail, cases, options)
        print(text)
        if options.json:
            options.json.write_text(json.dumps(details, indent=1))
    except (OSError, ValueError) as error:
        print(f"evaluate: {error}", file=sys.stderr)
        return 2
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
