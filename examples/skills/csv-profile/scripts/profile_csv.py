#!/usr/bin/env python3
"""Print a Markdown table that summarises each column of a CSV file."""

import argparse
import csv
import math
import sys
from collections import Counter
from pathlib import Path


def as_numbers(values: Counter[str]) -> list[tuple[float, int]]:
    """Each value with its count, or nothing unless every value is a finite number."""
    try:
        numbers = [(float(value), count) for value, count in values.items()]
    except ValueError:
        return []
    return numbers if all(math.isfinite(number) for number, _ in numbers) else []


def describe(values: Counter[str]) -> tuple[str, str]:
    """The type of a column, and a summary that suits the type."""
    if not values:
        return "empty", ""
    if numbers := as_numbers(values):
        low, high = min(numbers)[0], max(numbers)[0]
        mean = sum(number * count for number, count in numbers) / sum(values.values())
        return "number", f"{low:.15g} to {high:.15g}, mean {mean:g}"
    return "text", ", ".join(f"{value} ({count})" for value, count in values.most_common(3))


def table_row(*cells: object) -> str:
    escaped = (" ".join(str(cell).split()).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def profile(path: Path, delimiter: str) -> None:
    # Spreadsheets start their exports with a byte order mark.
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = filter(None, csv.reader(file, delimiter=delimiter))
        names = next(rows, [])
        columns = [Counter[str]() for _ in names]
        total = ragged = 0
        for row in rows:
            total += 1
            ragged += len(row) != len(names)
            for index, cell in enumerate(row[: len(names)]):
                if value := cell.strip():
                    columns[index][value] += 1

    print(f"Rows: {total}, of the wrong length: {ragged}\n")
    print(table_row("Column", "Type", "Empty", "Distinct", "Summary"))
    print("|---|---|---|---|---|")
    for index, values in enumerate(columns):
        kind, summary = describe(values)
        print(table_row(names[index], kind, total - sum(values.values()), len(values), summary))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--delimiter", default=",", help="one character (default: a comma)")
    args = parser.parse_args()
    if len(args.delimiter) != 1:
        parser.error("the delimiter must be one character")
    try:
        profile(args.file, args.delimiter)
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        sys.exit(f"cannot read {args.file}: {error}")


if __name__ == "__main__":
    main()
