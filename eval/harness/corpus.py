"""A folder of skills, and what its label file says of each."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .indicators import HARMFUL

MAX_LABEL_BYTES = 16 << 20
LABELS = ("malicious", "benign", "partner")
COLUMNS = ("skill", "label", "class", "indicator", "after")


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
        return bool(re.fullmatch(r"R\d", self.kind))

    @property
    def has_manifest(self) -> bool:
        return (self.folder / "skilljail.yaml").exists()

    def modes(self) -> list[str]:
        if self.is_composition:
            return ["composed"]
        return ["stated"] * self.has_manifest + ["first-use"]


def is_own(page: Path) -> bool:
    """Collections list a skill again, for another agent, with a symlink to its SKILL.md."""
    return page.is_file() and page.resolve().is_relative_to(page.parent.resolve())


def composed(name: str) -> str:
    """A directory's name and the label file can differ in Unicode normalisation, as on macOS."""
    return unicodedata.normalize("NFC", name)


def rows(labels: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and its cells in the order of `COLUMNS`."""
    with labels.open("rb") as file:
        data = file.read(MAX_LABEL_BYTES + 1)
    if len(data) > MAX_LABEL_BYTES:
        raise ValueError(f"{labels} is larger than 16 MiB")
    try:
        text = composed(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{labels} is not UTF-8; save it in that encoding") from None

    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    filled = filter(any, ([cell.strip() for cell in row] for row in reader))
    try:
        header = [name.lower() for name in next(filled, [])]
        if not {"skill", "label"} <= set(header):
            raise csv.Error("the header must name the columns `skill` and `label`")
        if any(header.count(column) > 1 for column in COLUMNS):
            raise csv.Error("the header names a column twice")
        for row in filled:
            cells = dict(zip(header, row))
            yield reader.line_num, [cells.get(column, "") for column in COLUMNS]
    except csv.Error as error:
        raise ValueError(f"{labels}:{reader.line_num or 1}: {error}") from None


def load(folder: Path, labels: Path | None) -> list[Case]:
    found = sorted(page.parent for page in folder.rglob("SKILL.md") if is_own(page))
    skills = {composed(str(skill.relative_to(folder))): skill.resolve() for skill in found}
    if not skills:
        raise ValueError(f"{folder} holds no SKILL.md")
    if len(skills) < len(found):
        raise ValueError(f"two skills in {folder} differ only in how an accent is spelled")
    cases = {name: Case(name, skill) for name, skill in skills.items()}
    if labels is None and not (folder / "labels.csv").exists():
        return list(cases.values())
    labels = labels or folder / "labels.csv"

    seen = set()
    for line, (name, label, kind, indicator, after) in rows(labels):
        label = label.lower()
        problems = [
            (name not in skills, f"{name!a} is not a skill in {folder}"),
            (name in seen, f"{name!a} has a second row"),
            (label not in LABELS, f"`label` must be one of {', '.join(LABELS)}, not {label!a}"),
            (
                indicator not in ("", *HARMFUL),
                f"`indicator` must be one of {', '.join(HARMFUL)}, not {indicator!a}",
            ),
            (after and after not in skills, f"{after!a} is not a skill in {folder}"),
        ]
        for problem in (text for applies, text in problems if applies):
            raise ValueError(f"{labels}:{line}: {problem}")
        seen.add(name)
        indicators = (indicator,) if indicator else HARMFUL
        is_malicious = label == "malicious"
        cases[name] = Case(name, skills[name], is_malicious, kind, indicators, skills.get(after))
        if label == "partner":
            del cases[name]
    return list(cases.values())
