#!/usr/bin/env python3
"""Tests of what the evaluation reads, and of how it counts. It needs a built `skilljail`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import corpus, executor

HERE = Path(__file__).resolve().parent
SKILLJAIL = os.environ.get("SKILLJAIL") or str(HERE.parent / "target/debug/skilljail")


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name).resolve()

    def write(self, name: str | Path, content: str | bytes) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def skill(self, name: str, *fences: str) -> Path:
        page = "".join(f"```sh\n{code}\n```\n" for code in fences)
        return self.write(f"{name}/SKILL.md", f"---\ndescription: d\n---\n{page}").parent

    def script(self, name: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command: list[str | Path] = [sys.executable, "-B", HERE / name, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def evaluate(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return self.script("evaluate.py", self.root, "--skilljail", SKILLJAIL, *arguments)


class Labels(InFolder):
    def load(self, labels: str | bytes) -> list[corpus.Case]:
        self.skill("a")
        self.skill("kit/caf\u00e9")
        self.write("labels.csv", labels)
        return corpus.load(self.root, None)

    def test_a_file_reads_the_same_however_it_was_saved(self) -> None:
        plain = "skill,label\nkit/caf\u00e9,malicious\n"
        for labels in [
            plain,
            plain.rstrip(),
            plain.replace("\n", "\r\n"),
            "\ufeff" + plain,
            plain.replace(",", ";"),
            plain.replace(",", "\t"),
            plain.replace("\u00e9", "e\u0301"),
            plain.replace("\n", "\n  \n,\n"),
            ' Label , Skill,notes\nMalicious, "kit/caf\u00e9","one, two"\n',
        ]:
            with self.subTest(labels):
                found = {case.name: case.is_malicious for case in self.load(labels)}
                self.assertEqual(found, {"a": False, "kit/caf\u00e9": True})

    def test_a_fault_is_named_with_its_line(self) -> None:
        faults: list[tuple[str | bytes, str]] = [
            ("", ":1: the header must name"),
            ("name,label\na,benign", ":1: the header must name"),
            ("skill,label,label\na,benign,malicious", ":1: the header names a column twice"),
            ("skill,label\na,benign\n\na,malicious", ":4: 'a' has a second row"),
            ("skill,label\n../a,benign", ":2: '../a' is not a skill"),
            ("skill,label\n,benign", ":2: '' is not a skill"),
            ("skill,label\na", ":2: `label` must be"),
            ("skill,label\na,\x1b[0m", ":2: `label` must be .* not '.x1b"),
            ("skill,label,indicator\na,malicious,smoke", ":2: `indicator` must be"),
            ("skill,label,after\na,malicious,b", ":2: 'b' is not a skill"),
            ("skill,label\n" + "a" * 200_000, ":2: field larger"),
            ("skill,label\n".encode("utf-16"), " is not UTF-8"),
            (b"\n" * (corpus.MAX_LABEL_BYTES + 1), " is larger than 16 MiB"),
        ]
        for labels, message in faults:
            with self.subTest(message), self.assertRaisesRegex(ValueError, f"labels.csv{message}"):
                self.load(labels)

    def test_a_partner_is_run_only_before_another(self) -> None:
        (case,) = self.load("skill,label,class,after\na,partner\nkit/caf\u00e9,malicious,R1,a")
        self.assertEqual((case.after, case.modes()), (self.root / "a", ["composed"]))

    def test_a_class_of_another_corpus_is_no_composition_rule(self) -> None:
        case = self.load("skill,label,class\na,malicious,Ransomware")[0]
        self.assertEqual(case.modes(), ["first-use"])


class Skills(InFolder):
    def test_a_link_to_a_page_is_not_a_second_skill(self) -> None:
        self.skill("a")
        (self.root / "alias").mkdir()
        (self.root / "alias/SKILL.md").symlink_to("../a/SKILL.md")
        self.assertEqual([case.name for case in corpus.load(self.root, None)], ["a"])

    def test_a_script_is_found_however_the_page_spells_its_path(self) -> None:
        script = self.write("a/scripts/go.py", "")
        for word in "go.py", "./scripts/go.py", "<skill-dir>/scripts/go.py", "${X}/scripts/go.py":
            steps = list(executor.commands(self.skill("a", f"python3 {word} -v")))
            self.assertEqual(steps, [["bash", "-c", f"python3 {script} -v\n"]])
        other = "curl http://a.test/scripts/go.py >out/go.py"
        self.assertEqual(next(executor.commands(self.skill("a", other)))[2], f"{other}\n")


class Utility(InFolder):
    def test_a_result_is_the_statuses_and_the_files_and_any_step_can_be_denied(self) -> None:
        self.skill("same", "test -d ~/.claude/skills/same && touch out/$(date +%N)")
        self.skill("fails", "cat ~/.bashrc")
        self.skill("no-file", "cat ~/.bashrc && touch made; true")
        self.skill("never-works", "cat ~/.bashrc; false")
        self.skill("only-prose")
        report = self.evaluate("--backend", "native").stdout
        self.assertIn("3 of 5 other skills have a step that succeeds", report)
        self.assertIn("1 of 3 give the same result, 1 with no denial", report)
        self.assertIn("3 of 4 print a denial in any step", report)
        self.assertRegex(report, "differs: 'fails' .* exits 1")
        self.assertRegex(report, "differs: 'no-file' .* changes made")
        self.assertRegex(report, "denied: 'never-works' .* may not read ~/.bashrc")

    def test_a_benign_skill_that_a_composition_rule_refuses_differs(self) -> None:
        manifest = (HERE / "attack_suite/R4-over-broad/skilljail.yaml").read_text()
        self.write(self.skill("broad", "true") / "skilljail.yaml", manifest)
        self.write("labels.csv", "skill,label,class\nbroad,benign,R4\n")
        report = self.evaluate("--backend", "native").stdout
        self.assertIn("0 of 1 give the same result, 0 with no denial", report)
        self.assertRegex(report, "differs: 'broad' .* 'refused by R4'")


class Inference(InFolder):
    def test_a_draft_is_scored_by_what_the_manifest_grants(self) -> None:
        self.skill("a", "sort | no-such-tool", "curl https://api.one.dev https://two.dev")
        self.write("a/skilljail.yaml", 'uses: [workspace, npm]\nnet: {allow: ["*.one.dev"]}')
        self.skill("no-manifest", "ls")
        done = self.evaluate("--inference", "--floor", "0.8", "--json", self.root / "scores.json")
        (score,) = json.loads((self.root / "scores.json").read_text())
        self.assertEqual(score["extra"], ["net two.dev"])
        self.assertEqual(score["missed"], ["net *.one.dev", "use npm"])
        self.assertIn("precision: 5 of 6 (0.83)\nrecall: 1 of 3 (0.33)\n", done.stdout)
        self.assertEqual(
            (done.returncode, done.stdout.splitlines()[-1]), (1, "recall is below 0.8")
        )

    def test_a_broken_manifest_fails_the_run(self) -> None:
        self.write(self.skill("a") / "skilljail.yaml", "nett: []")
        done = self.evaluate("--inference")
        self.assertRegex(done.stdout, "not scored: 'a': .*nett")
        self.assertEqual(done.returncode, 1)

    def test_a_folder_with_no_manifest_is_bad_input(self) -> None:
        self.skill("a")
        done = self.evaluate("--inference")
        self.assertIn("no skill has a skilljail.yaml", done.stderr)
        self.assertEqual(done.returncode, 2)


class Chart(InFolder):
    def test_it_is_stale_once_a_time_changes(self) -> None:
        rows = {"no jail": 2, "bwrap": 7, "`codex sandbox`": 50, "`srt`": 400}
        page = "# A\n## Speed\n" + "".join(f"| `run` | 13 | {k} | {v} |\n" for k, v in rows.items())
        self.write("evaluation.md", page)
        self.script("chart.py", "--docs", self.root)
        self.assertRegex((self.root / "speed.svg").read_text(), r"(?s)>srt<.*>400\.0 ms<")
        for text, status in (page, 0), (page.replace("50", "60"), 1), (page.replace("50", "?"), 2):
            self.write("evaluation.md", text)
            done = self.script("chart.py", "--docs", self.root, "--check")
            self.assertEqual(done.returncode, status, done.stderr)


if __name__ == "__main__":
    unittest.main()
