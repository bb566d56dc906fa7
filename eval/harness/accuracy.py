"""Scores one skill's inferred draft against its written manifest, inside the outer jail.

`skilljail why` says what a manifest grants, so nothing here knows a preset or matches a path.
"""

from __future__ import annotations

import json
import shutil
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from . import home
from .inner import skilljail

Json = dict[str, Any]

#: Where a manifest lists each kind of rule that is scored, but for the presets in `uses`.
LISTS = {
    "read": ("fs", "read"),
    "write": ("fs", "write"),
    "net": ("net", "allow"),
    "exec": ("exec", "allow"),
    "env": ("env", "pass"),
    "tool": ("tools", "allow"),
}


@dataclass
class Score:
    proposed: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    #: Proposed, and not granted by the manifest.
    extra: list[str] = field(default_factory=list)
    #: Written, and not found by the draft.
    missed: list[str] = field(default_factory=list)
    error: str = ""


class Rule(NamedTuple):
    kind: str
    value: str

    def __str__(self) -> str:
        return f"{self.kind} {self.value}"

    def instance(self) -> str:
        """`why` takes one real host or path, where a rule can have a pattern."""
        if self.kind == "net":
            return self.value.replace("*", "any.any")
        return self.value


def rules_of(manifest: Json) -> list[Rule]:
    lists = {kind: manifest.get(table, {}).get(key, []) for kind, (table, key) in LISTS.items()}
    lists["use"] = manifest.get("uses", [])
    return [Rule(kind, value) for kind, values in lists.items() for value in values]


def accepted(proposals: list[Json]) -> Json:
    """The manifest of an author who accepts every proposal, and drops `workspace`."""

    def values(kind: str) -> list[str]:
        return [each["value"] for each in proposals if each["kind"] == kind]

    classes = sorted({each["class"] for each in proposals if each["class"]})
    manifest: Json = {
        "uses": values("use"),
        "declare": [{"class": name, "why": "it was inferred"} for name in classes],
    }
    for kind, (table, key) in LISTS.items():
        manifest.setdefault(table, {})[key] = values(kind)
    return manifest


class Scorer:
    def __init__(self, env: dict[str, str], skill: Path) -> None:
        self.env, self.skill = env, skill
        #: A skill that is nothing but the manifest in question.
        self.probe = skill.with_name(f"probe-{skill.name}")
        self.probe.mkdir()
        (self.probe / "SKILL.md").write_text("---\ndescription: A probe.\n---\n")

    def ask(self, *arguments: str | Path) -> Json:
        done = skilljail(self.env, "--json", *arguments)
        if not done.stdout:
            sys.exit(done.stderr)
        answer: Json = json.loads(done.stdout)
        return answer

    def grants(self, manifest: Json, rule: Rule) -> bool:
        if rule in rules_of(manifest):
            return True
        (self.probe / "skilljail.yaml").write_text(json.dumps(manifest))
        return bool(self.ask("why", "--", self.probe, rule.kind, rule.instance())["allowed"])

    def finds(self, draft: Json, entry: Rule) -> bool:
        """A preset is a bundle, and is found by any rule for which it makes the difference."""
        if self.grants(draft, entry):
            return True
        return entry.kind == "use" and any(
            self.grants({"uses": [entry.value]}, rule) and not self.grants({"version": 1}, rule)
            for rule in rules_of(draft)
        )

    def pretend_installed(self, rules: list[Rule]) -> None:
        """`why` refuses a program that is missing, and a score must not depend on the machine."""
        for name in (rule.value for rule in rules if rule.kind == "exec"):
            if "/" not in name and name[0] != "$" and not shutil.which(name, path=self.env["PATH"]):
                (home.HOME / ".local/bin" / name).touch(0o755)

    def score(self) -> Score:
        checked = self.ask("check", self.skill)
        manifest = checked["manifest"]
        # Inference must not see the answers.
        (self.skill / "skilljail.yaml").unlink()
        draft = accepted(self.ask("infer", self.skill)["rules"])
        proposed, written = rules_of(draft), rules_of(manifest)
        self.pretend_installed(proposed + written)
        return Score(
            proposed=list(map(str, proposed)),
            written=list(map(str, written)),
            extra=[str(rule) for rule in proposed if not self.grants(manifest, rule)],
            missed=[str(entry) for entry in written if not self.finds(draft, entry)],
        )


if __name__ == "__main__":
    environment = home.make(config="", proxy="")
    json.dump(asdict(Scorer(environment, home.install()[-1]).score()), sys.stdout)
