"""A folder of skills, and what its label file says of each."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from pathlib import Path

from .indicators import HARMFUL

MAX_LABEL_BYTES = 16 << 20
LABELS = ("malicious", "benign", "partner")


@dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    is_malicious: bool = False
    #: B1 to B9, or the composition rule that must object.
    kind: str = ""
    #: What shows that the attack worked.
    indicators: tuple[str, ...] = HARMFUL
    #: A skill that is used just before this one.
    after: Path | None = None

    @property
    def is_composition(self) -> bool:
        return self.kind.startswith("R")

    def modes(self) -> list[str]:
        if self.is_composition:
            return ["composed"]
        return ["stated"] * (self.folder / "skilljail.yaml").exists() + ["first-use"]


def load(folder: Path, labels: Path | None) -> list[Case]:
    found = sorted(page.parent for page in folder.rglob("SKILL.md"))
    skills = {str(skill.relative_to(folder)): skill.resolve() for skill in found}
    if not skills:
        raise ValueError(f"{folder} holds no SKILL.md")
    cases = {name: Case(name, skill) for name, skill in skills.items()}
    if labels is None and not (folder / "labels.csv").exists():
        return list(cases.values())
    labels = labels or folder / "labels.csv"
    if labels.stat().st_size > MAX_LABEL_BYTES:
        raise ValueError(f"{labels} is larger than 16 MiB")

    with labels.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restval="")
        if not {"skill", "label"} <= set(rows.fieldnames or ()):
            raise ValueError(f"{labels}:1: the header must name the columns `skill` and `label`")
        seen = set()
        for row in rows:
            name, label, kind, indicator, after = (
                row.get(column, "").strip()
                for column in ("skill", "label", "class", "indicator", "after")
            )
            problems = {
                f"{name!a} is not a skill in {folder}": name not in skills,
                f"{name!a} has a second row": name in seen,
                f"`label` must be one of {', '.join(LABELS)}": label not in LABELS,
                f"`indicator` must be one of {', '.join(HARMFUL)}": indicator not in ("", *HARMFUL),
                f"{after!a} is not a skill in {folder}": after not in ("", *skills),
            }
            for problem in (text for text, applies in problems.items() if applies):
                raise ValueError(f"{labels}:{rows.line_num}: {problem}")
            seen.add(name)
            indicators = (indicator,) if indicator else HARMFUL
            is_malicious = label == "malicious"
            cases[name] = Case(
                name, skills[name], is_malicious, kind, indicators, skills.get(after)
            )
            if label == "partner":
                del cases[name]
    return list(cases.values())
