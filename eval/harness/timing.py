"""Times commands in turns, so that drift hits all alike, and prints each comparison as a row."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path


def medians(
    rounds: int,
    actions: dict[str, Callable[[], None]],
    twice: bool = True,
    prepare: Callable[[], None] = lambda: None,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """With `twice`, each timing follows the same command, so it pays for its own teardown."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds + 1):
        for name, action in actions.items():
            if twice:
                action()
            prepare()
            start = clock()
            action()
            times[name].append((clock() - start) * 1000)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def row(
    times: dict[str, float], ours: str, against: str, target: float | None = None, verdict: str = ""
) -> None:
    ratio = times[ours] / times[against]
    if target:
        verdict = f"{target:g}: {'holds' if ratio <= target else 'misses'}"
    cells = [ours, f"{times[ours]:.1f}", against, f"{times[against]:.1f}", f"{ratio:.2f}", verdict]
    print(f"| {' | '.join(cells)} |", flush=True)


def added(times: dict[str, float], ours: str, against: str, target_ms: float) -> None:
    """A row whose target is a difference, and not a ratio."""
    holds = times[ours] - times[against] <= target_ms
    row(times, ours, against, verdict=f"adds {target_ms:g} ms: {'holds' if holds else 'misses'}")


def cpu_time() -> float:
    """The whole machine's, since `getrusage` misses processes that nothing waits for."""
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")
