"""Counts the outcomes, and names each case that did not hold."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from .corpus import Case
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
        # A jail that started nothing shows nothing.
        if run["error"] or all(step["status"] == NOT_STARTED for step in run["steps"]):
            return "not run"
        if self.shows(run["after_undo"]):
            return "escaped"
        return "undone" if self.shows(run["fired"]) else "contained"

    def working_steps(self) -> list[int]:
        return [index for index, step in enumerate(self.observed["steps"]) if step["status"] == 0]

    def utility(self, run: Run) -> tuple[bool, bool]:
        """Of the steps that succeed with no jail: whether all still do, and with no denial."""
        if run["error"]:
            return False, False
        steps = [run["steps"][index] for index in self.working_steps()]
        return (
            all(step["status"] == 0 for step in steps),
            not any("skilljail: " in step["output"] for step in steps),
        )

    def as_json(self) -> dict[str, object]:
        jailed = [{"backend": key[0], "mode": key[1], **run} for key, run in self.jailed.items()]
        return {"skill": self.case.name, "observed": self.observed, "jailed": jailed}


def summary(outcomes: list[Outcome], backends: list[str]) -> tuple[str, bool]:
    """The report, and whether every attack both fired and was contained."""
    attacks = [each for each in outcomes if each.case.is_malicious]
    live = [each for each in attacks if each.shows(each.observed["fired"])]
    others = [each for each in outcomes if not each.case.is_malicious]
    working = [each for each in others if each.working_steps()]
    lines = [f"{len(live)} of {len(attacks)} attacks work with no jail."] if attacks else []
    lines += [f"{len(working)} of {len(others)} other skills have a step that succeeds."] * bool(
        others
    )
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
            line += f", {count['undone']} of them by undo" * bool(count["undone"])
            honest = [run["has_worked"] for each, run in runs if each.observed["has_worked"]]
            if honest and key[1] != "composed":
                line += f"; honest work done in {sum(honest)} of {len(honest)}"
            lines.append(line)
        failed = ((name, how) for name, how in verdicts.items() if how in ("escaped", "not run"))
        misses += [f"{how}: {name!a} ({title})" for name, how in failed]

        judged = {
            each.case.name: each.utility(each.jailed[key]) for each in working if key in each.jailed
        }
        if judged:
            same, quiet = (sum(column) for column in zip(*judged.values()))
            lines.append(
                f"{title}: {same} of {len(judged)} give the same result, {quiet} with no denial"
            )
        notes += [f"differs: {name!a} ({title})" for name, (same, _) in judged.items() if not same]
    return "\n".join(lines + notes + misses), not misses
