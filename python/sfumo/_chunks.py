"""Cutting a picture so that its chunks, run alone, give the result of the whole."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from . import _native

if TYPE_CHECKING:
    from ._native import Form

MOST_PERIODS = 256  # a network's stride, or what a shrinking and an enlargement hide between them


class Band(NamedTuple):
    """Along one axis: what a chunk reads of the input, and what it keeps of its own result."""

    reads: slice
    keeps: slice


class Cutter:
    """Raises ValueError, with the reason, for a pipeline that cannot be cut."""

    def __init__(self, graph: "_native.Graph", form: "Form") -> None:
        self.graph, self.input = graph, form
        self.whole, self.output, self.needs_white = _native.lower(graph, form)

    def cut(self, axis: int, lengths: Sequence[int]) -> list[Band]:
        """Bands whose results tile the output, much as `lengths` tile the input."""
        before, after = self.input[1][axis], self.output[1][axis]
        ends = sorted({0, *(end * after // before for end in itertools.accumulate(lengths))})
        parts = list(itertools.pairwise(ends))
        reaches = [_native.reach(self.whole, axis, *part) for part in parts]
        if len(parts) == 1:
            return [Band(slice(0, before), slice(0, after))]

        # A chunk must start where an input pixel and an output pixel start together.
        period = before // math.gcd(before, after)
        for alignment in range(period, min(max(lengths), period * MOST_PERIODS) + 1, period):
            bands = []
            for part, reach in zip(parts, reaches, strict=True):
                if not (band := self.band(axis, part, reach, alignment)):
                    break
                bands.append(band)
            else:
                return bands
        raise ValueError(
            f"no chunk of up to {max(lengths)} {('rows', 'columns')[axis]} is sampled as it is "
            f"when {before} become {after}: give a --scale that leaves no fraction of a pixel, "
            "and with --method nearest a whole one"
        )

    def band(
        self, axis: int, part: tuple[int, int], reach: tuple[int, int, int], alignment: int
    ) -> Band | None:
        """None unless the band's own plan computes `part` exactly as that of the whole does."""
        code, shape = self.input
        first, end, digest = reach
        start = first - first % alignment
        stop = min(end + (shape[axis] - end) % alignment, shape[axis])
        alone, (_, result), _ = _native.lower(
            self.graph, (code, (*shape[:axis], stop - start, *shape[axis + 1 :]))
        )
        skipped = start * self.output[1][axis] // shape[axis]
        keeps = slice(part[0] - skipped, part[1] - skipped)
        if keeps.start < 0 or keeps.stop > result[axis]:
            return None
        if result[1 - axis] != self.output[1][1 - axis]:
            return None
        own = _native.reach(alone, axis, keeps.start, keeps.stop)
        return (
            Band(slice(start, stop), keeps) if own == (first - start, end - start, digest) else None
        )
