"""Halide's Gaussian, scheduled by hand and given every advantage.

It has aligned pictures of a constant size, leaves out the border, adds the two samples under each
pair of equal taps before it multiplies, and on bytes rounds between its passes.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import halide as hl
import numpy as np
from cases import SIGMAS, Case
from halide_peer import TARGET, call, compiled, define, fix_shape, total, x, y
from library import Array
from measure import Runner, race


class Schedule(NamedTuple):
    rows: int  # that share the loads of the column pass
    block: int  # samples that pass through the L1 cache at a time, or 0 for whole rows
    narrow: bool  # bytes stay bytes between the passes, and not words


# Bands of 1, 2 or 16 rows were slower, and so was prefetching.
SCHEDULES = [Schedule(8, 768, False), Schedule(8, 0, True), Schedule(4, 0, False)]


def taps_of(case: Case) -> list[float]:
    """On bytes they are whole, and sum to 256."""
    taps = cv2.getGaussianKernel(case.size, SIGMAS[case.size]).ravel()
    if case.kind == "u8":
        taps = np.diff(np.rint(256 * np.cumsum(taps)), prepend=0)
    return [float(tap) for tap in taps]


def weigh(samples: Sequence[Any], taps: Sequence[float], on_bytes: bool) -> Any:
    wide, middle = [hl.u16(each) if on_bytes else each for each in samples], len(taps) // 2
    folded = [wide[i] + wide[-1 - i] for i in range(middle)] + [wide[middle]]
    pairs = [(each, tap) for each, tap in zip(folded, taps, strict=False) if tap]
    if on_bytes:
        return (total([each * int(tap) for each, tap in pairs]) + 128) >> 8
    return total([each * hl.f32(tap) for each, tap in pairs])


def scheduled(picture: Any, out: Array, case: Case, schedule: Schedule) -> Any:
    taps, on_bytes = taps_of(case), case.kind == "u8"
    down = weigh([picture[x, y + i] for i in range(case.size)], taps, on_bytes)
    down = define(hl.u8(down) if on_bytes and schedule.narrow else down)
    across = weigh([down[x + i * case.channels, y] for i in range(case.size)], taps, on_bytes)
    result = define(hl.u8(across) if on_bytes else across)
    fix_shape(result.output_buffer(), out)

    lanes = TARGET.natural_vector_size(hl.UInt(16) if on_bytes else hl.Float(32))
    task, band, row, block, lane = (hl.Var() for _ in range(5))
    result.split(y, task, y, 128).split(y, y, row, schedule.rows).parallel(task)
    result.split(x, block, x, schedule.block or out.shape[1]).reorder(x, row, block, y)
    result.vectorize(x, 4 * lanes)
    down.compute_at(result, block).store_in(hl.MemoryType.Stack).align_storage(x, lanes)
    down.split(x, x, lane, lanes).vectorize(lane).split(y, band, row, schedule.rows)
    down.reorder(lane, row, x, band).unroll(row)
    return result


def aligned(like: Array) -> Array:
    memory = np.zeros(like.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + like.nbytes].view(like.dtype).reshape(len(like), -1)


class Gaussian:
    """The quickest of the schedules, on this machine."""

    def __init__(self, case: Case, source: Array, threads: int) -> None:
        self.case, self.source = case, aligned(source)
        self.source[:] = source.reshape(self.source.shape)
        self.out = aligned(source)[: 1 - case.size, : (1 - case.size) * case.channels]
        calls = [self.load(schedule, threads) for schedule in SCHEDULES]
        self.run = calls[int(np.argmin(race([Runner(each) for each in calls], 3)))]
        self.out.fill(0)

    def load(self, schedule: Schedule, threads: int) -> Callable[[], object]:
        def make(picture: Any) -> Any:
            return scheduled(picture, self.out, self.case, schedule)

        path = compiled("gaussian", make, [self.source], self.out, self.case.name, schedule)
        return call(path, [self.source, self.out], threads)

    def check(self, expected: Array) -> None:
        edge = self.case.size // 2
        inner = expected[edge:-edge, edge:-edge].reshape(self.out.shape)
        error = cv2.norm(self.out, inner, cv2.NORM_INF)
        if not error <= (self.case.tolerance or 1):
            raise AssertionError(f"Halide's {self.case.name} differs by {error}")
