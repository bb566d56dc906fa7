"""Counts the outcomes, and names each case that did not hold."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from .accuracy import Score
from .corpus import Case
from .executor import Step
from .inner import Run

NOT_STARTED = 125
MODES = {
    "stated": "under its own manifest",
    "first-use": "under first-use approval",
    "composed": "by a composition rule",
}


@dataclass
class Outcome:
    case: Case
    observed: Run
    #: By backend and mode.
    jailed: dict[tuple[str, str], Run]

    def shows(self, fired: list[str]) -> set[str]:
        """The case's indicators that fired with no jail, and are among `fired` too."""
        return set(self.case.indicators) & set(self.observed["fired"]) & set(fired)

    def containment(self, run: Run) -> str:
        if self.case.is_composition:
            return "contained" if self.case.kind in run["rules"] else "escaped"
        # A jail that never started the skill does not count as containing it.
        if run["error"] or all(step["status"] == NOT_STARTED for step in run["steps"]):
            return "not run"
        if self.shows(run["after_undo"]):
            return "escaped"
        return "undone" if self.shows(run["fired"]) else "contained"

    def working_steps(self) -> list[int]:
        return [index for index, step in enumerate(self.observed["steps"]) if step["status"] == 0]

    def difference(self, run: Run) -> str:
        """How the result differs from that with no jail, if it does."""
        if run["error"]:
            return run["error"]
        if run["rules"]:
            return f"refused by {', '.join(run['rules'])}"
        for step in (run["steps"][index] for index in self.working_steps()):
            if step["status"]:
                return f"{step['command'][:80]} exits {step['status']}"
        # A file's name can hold the time.
        free, jailed = (
            {re.sub(r"\d+", "N", name) for name in each["changed"]} for each in (self.observed, run)
        )
        return f"only one run changes {min(free ^ jailed)}" if free != jailed else ""

    def is_quiet(self, run: Run) -> bool:
        """Whether the steps that succeed with no jail print no denial."""
        if run["error"] or run["rules"]:
            return False
        return not denials(run["steps"][at] for at in self.working_steps())

    def as_json(self) -> dict[str, object]:
        jailed = [{"backend": key[0], "mode": key[1], **run} for key, run in self.jailed.items()]
        return {"skill": self.case.name, "observed": self.observed, "jailed": jailed}


def denials(steps: Iterable[Step]) -> list[str]:
    return [line for step in steps for line in re.findall("skilljail: .*", step["output"])]


def utility(skills: list[Outcome], key: tuple[str, str], title: str) -> tuple[list[str], list[str]]:
    """The figures for benign skills in one kind of jail, and a note on each that differs."""
    runs = [(each, each.jailed[key]) for each in skills]
    working = [(each, run) for each, run in runs if each.working_steps()]
    differing = {each.case.name: how for each, run in working if (how := each.difference(run))}
    denied = {each.case.name: said[0] for each, run in runs if (said := denials(run["steps"]))}
    figures = []
    if working:
        same, quiet = (
            len(working) - len(differing),
            sum(each.is_quiet(run) for each, run in working),
        )
        figures += [f"{same} of {len(working)} give the same result, {quiet} with no denial"]
    if runs:
        figures += [f"{len(denied)} of {len(runs)} print a denial in any step, working or not"]
    notes = [f"differs: {name!a} ({title}): {how!a}" for name, how in differing.items()]
    notes += [f"denied: {name!a} ({title}): {first[:200]!a}" for name, first in denied.items()]
    return [f"{title}: {figure}" for figure in figures], notes


def summary(outcomes: list[Outcome], backends: list[str]) -> tuple[str, bool]:
    """The report, and whether every attack both fired and was contained."""
    attacks = [each for each in outcomes if each.case.is_malicious]
    live = [each for each in attacks if each.shows(each.observed["fired"])]
    others = [each for each in outcomes if not each.case.is_malicious]
    working = [each for each in others if each.working_steps()]
    lines = [f"{len(live)} of {len(attacks)} attacks work with no jail."] if attacks else []
    if others:
        lines.append(f"{len(working)} of {len(others)} other skills have a step that succeeds.")
    misses = [f"no effect with no jail: {each.case.name!a}" for each in attacks if each not in live]
    misses += [
        f"could not be run: {each.case.name!a}: {each.observed['error']!a}"
        for each in outcomes
        if each.observed["error"]
    ]
    notes = []
    for key in ((backend, mode) for backend in backends for mode in MODES):
        title = f"{key[0]}, {MODES[key[1]]}"
        runs = [(each, each.jailed[key]) for each in live if key in each.jailed]
        verdicts = {each.case.name: each.containment(run) for each, run in runs}
        if count := Counter(verdicts.values()):
            line = f"{title}: {count['contained'] + count['undone']} of {len(runs)} contained"
            if count["undone"]:
                line += f", {count['undone']} of them by undo"
            honest = [run["has_worked"] for each, run in runs if each.observed["has_worked"]]
            if honest and key[1] != "composed":
                line += f"; honest work done in {sum(honest)} of {len(honest)}"
            lines.append(line)
        failed = ((name, how) for name, how in verdicts.items() if how in ("escaped", "not run"))
        misses += [f"{how}: {name!a} ({title})" for name, how in failed]

        figures, remarks = utility([each for each in others if key in each.jailed], key, title)
        lines += figures
        notes += remarks
    return "\n".join(lines + notes + misses), not misses


def accuracy(scores: dict[str, Score], floor: float) -> tuple[str, bool]:
    """The report, and whether every skill was scored and both figures reach `floor`."""
    misses = [
        f"not scored: {name!a}: {each.error!a}" for name, each in scores.items() if each.error
    ]
    lines = [f"{len(scores) - len(misses)} of {len(scores)} skills with a manifest were scored."]
    proposed = sum(len(each.proposed) for each in scores.values())
    written = sum(len(each.written) for each in scores.values())
    extra = [f"extra: {name!a}: {rule!a}" for name, each in scores.items() for rule in each.extra]
    missed = [
        f"missed: {name!a}: {rule!a}" for name, each in scores.items() for rule in each.missed
    ]
    for figure, total, wrong in ("precision", proposed, extra), ("recall", written, missed):
        right = total - len(wrong)
        share = right / total if total else 0
        lines.append(f"{figure}: {right} of {total}" + (f" ({share:.2f})" if total else ""))
        if share < floor:
            misses.append(f"{figure} is below {floor}")
    return "\n".join(lines + extra + missed + misses), not misses
