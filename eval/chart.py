#!/usr/bin/env python3
"""Draws docs/speed.svg from the launch times in the first speed table of docs/evaluation.md."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
OURS = "`run`"
#: Each bar's name in the table, and on the chart.
BARS = {
    "no jail": "no jail",
    "bwrap": "bare bubblewrap",
    OURS: "skilljail run",
    "`codex sandbox`": "codex sandbox",
    "`srt`": "srt",
}
TITLE = "Time to launch bash -c true (median; shorter is better)"
WIDTH, TOP, ROW, LEFT, LONGEST = 760, 52, 32, 150, 510

# The chart has a background of its own, since a page's theme can differ from the system's.
STYLE = """<style>
.card{fill:#f6f8fa} text{fill:#1f2328} .bar{fill:#818b98} .bar.ours{fill:#0969da}
text.ours,.title{font-weight:bold}
@media (prefers-color-scheme:dark){.card{fill:#1b1f24} text{fill:#d6dae0} .bar.ours{fill:#8ab4f8}}
</style>"""


def launch_times(page: str) -> dict[str, float]:
    """Each bar's milliseconds, from the first row that compares `run` with it."""
    section = page.partition("\n## Speed\n")[2].partition("\n## ")[0]
    table = re.search(r"(?m)(^\|.*\n?)+", section)
    cells: dict[str, str] = {}
    for line in table[0].splitlines() if table else []:
        row = [cell.strip() for cell in line.strip("| ").split("|")]
        if len(row) >= 4 and row[0] == OURS:
            cells.setdefault(OURS, row[1])
            cells.setdefault(row[2], row[3])
    for name in BARS:
        if not re.fullmatch(r"\d+(\.\d+)?", cells.get(name, "")) or not float(cells[name]):
            raise ValueError(f"the first table under `## Speed` gives no time for {name}")
    return {name: float(cells[name]) for name in BARS}


def draw(times: dict[str, float]) -> str:
    height = TOP + ROW * len(times) + 10
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="14" role="img">',
        f"<title>{TITLE}</title>",
        STYLE,
        f'<rect class="card" width="{WIDTH}" height="{height}" rx="8"/>',
        f'<text class="title" x="18" y="30">{TITLE}</text>',
    ]
    for index, name in enumerate(sorted(times, key=times.__getitem__)):
        top, length = TOP + ROW * index, LONGEST * times[name] / max(times.values())
        whose = "ours" if name == OURS else "peer"
        text = f'<text class="{whose}" y="{top + 15}"'
        lines += [
            f'{text} x="{LEFT - 10}" text-anchor="end">{BARS[name]}</text>',
            f'<rect class="bar {whose}" x="{LEFT}" y="{top}" width="{length:.1f}" height="20"/>',
            f'{text} x="{LEFT + length + 8:.1f}">{times[name]:.1f} ms</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if it is stale")
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder of both files")
    options = parser.parse_args()
    page, chart = options.docs / "evaluation.md", options.docs / "speed.svg"
    try:
        picture = draw(launch_times(page.read_text(encoding="utf-8")))
        if not options.check:
            chart.write_text(picture)
        elif not chart.exists() or chart.read_text() != picture:
            print(f"chart: {chart} does not match {page.name}; run eval/chart.py", file=sys.stderr)
            return 1
    except (OSError, ValueError) as error:
        print(f"chart: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
