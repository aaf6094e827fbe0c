"""Interleaved timing, and the tables that come of it."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

BATCH_SECONDS = 0.02
CORES = len(os.sched_getaffinity(0))
REST = 0.005


@dataclass
class Runner:
    """`run` may only queue its work, if `finish` waits for it."""

    run: Callable[[], object]
    finish: Callable[[], object] = lambda: None

    def batch(self, count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            self.run()
        self.finish()
        return (time.perf_counter() - start) / count

    def warm_up(self) -> int:
        """Returns how many runs make a batch."""
        if self.batch(1) > 10 * BATCH_SECONDS and self.batch(1) > 10 * BATCH_SECONDS:
            return 1
        self.batch(3)
        return max(1, round(BATCH_SECONDS / self.batch(2)))


def race(runners: Sequence[Runner], rounds: int = 11, rest: float = 0.0) -> list[float]:
    """The median milliseconds of each, from batches that take turns after a warm-up.

    `rest` lets the threads of one library stop polling before the next is timed.
    """
    counts = [runner.warm_up() for runner in runners]
    samples: list[list[float]] = [[] for _ in runners]
    for _ in range(rounds):
        for runner, count, own in zip(runners, counts, samples, strict=True):
            time.sleep(rest)
            own.append(runner.batch(count))
    return [statistics.median(own) * 1e3 for own in samples]


def ms(value: float) -> str:
    return f"{value:#.3g}".rstrip(".") if value < 999.5 else f"{value:.0f}"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x"


@dataclass
class Table:
    """Markdown for one marked block of docs/performance.md. Rows are printed as they come."""

    name: str
    head: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, *cells: str) -> None:
        print(self.name, "|", " | ".join(cells), flush=True)
        self.rows.append(cells)

    def note(self, text: str) -> None:
        print(self.name, "|", text, flush=True)
        self.notes.append(text)

    def markdown(self) -> str:
        rule = ["---"] + ["---:"] * (len(self.head) - 1)
        lines = ["| " + " | ".join(row) + " |" for row in [self.head, rule, *self.rows]]
        return "\n".join([*lines, "", *self.notes]).rstrip()
