"""Pipelines on Dask: a picture larger than memory, and files spread over workers."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from . import _native
from ._arguments import refuse_mask
from ._files import Report, map_files
from ._pipeline import Pipeline, resident
from ._recipe import Recipe

__all__ = ["Report", "map_chunks", "map_files"]

MOST_WHOLE_BYTES = 1 << 30


def _run_chunk(
    recipe: Recipe,
    form: "_native.Form",
    ends: "_native.Range | None",
    result: "_native.Form",
    region: "_native.Rect",
    pieces: list[list[NDArray[Any]]],
) -> NDArray[Any]:
    part = np.concatenate([np.concatenate(row, axis=1) for row in pieces])
    part = part.astype(part.dtype.newbyteorder("="), copy=False)
    chunk = np.empty((region[3], region[2], *result[1][2:]), result[0])
    pipeline = resident(recipe)
    whole = (pipeline._graph, form, ends)
    _native.run_region(pipeline._devices.get(None), whole, region, part, chunk)
    return chunk


def _piece(chunk: NDArray[Any], rows: slice, columns: slice) -> NDArray[Any]:
    """A strip is copied, so that it does not keep the whole of its chunk in memory."""
    refuse_mask(chunk)
    return np.ascontiguousarray(chunk[rows, columns])


def _find_ends(chunk: NDArray[Any]) -> NDArray[Any]:
    """The lowest and the highest of its finite samples and 0, along the first of its axes."""
    refuse_mask(chunk)
    samples = np.asarray(chunk)
    finite = np.abs(samples) <= np.finfo(np.float32).max
    ends = samples.min(initial=0, where=finite), samples.max(initial=0, where=finite)
    return np.array(ends, float).reshape(2, *[1] * (chunk.ndim - 1))


def _find_range(array: Any) -> "_native.Range":
    """A pass of its own: within the result's graph, it would keep every chunk in memory."""
    shape = (2, *[1] * (array.ndim - 1))
    ends = array.map_blocks(_find_ends, chunks=shape, meta=np.empty(shape)).compute()
    return float(ends.min()), float(ends.max())


def _overlaps(lengths: Sequence[int], first: int, count: int) -> list[tuple[int, slice]]:
    """Each chunk that a span reads, with the part of it."""
    starts = itertools.accumulate(lengths, initial=0)
    return [
        (index, slice(max(first - start, 0), first + count - start))
        for index, (start, stop) in enumerate(itertools.pairwise(starts))
        if start < first + count and stop > first
    ]


def _cut(lengths: Sequence[int], total: int) -> list[tuple[int, int]]:
    """The starts and lengths that tile `total`, much as `lengths` tile their sum."""
    before = sum(lengths)
    ends = sorted({0, *(end * total // before for end in itertools.accumulate(lengths))})
    return [(start, stop - start) for start, stop in itertools.pairwise(ends)]


class _Grid:
    """The result's chunks, and the rectangle of the array that each of them needs."""

    def __init__(self, whole: "_native.Whole", array: Any) -> None:
        self.result, self.needs_white = _native.describe_whole(whole)
        shape = self.result[1]
        for each in array.shape, shape:
            if len(each) not in (2, 3) or 0 in each:
                raise ValueError(f"the shape {each} is not that of a picture")
        self.cut(whole, *(_cut(array.chunks[axis], shape[axis]) for axis in (0, 1)))
        takes_all = [rect[2:] == array.shape[1::-1] for rect in self.needs.values()]
        if any(takes_all) and array.npartitions > 1 and array.nbytes > MOST_WHOLE_BYTES:
            raise ValueError(
                "a chunk needs the whole picture, as with global pooling or --border wrap, and "
                "that is over 1 GiB: rechunk(-1) the array if a worker can hold it"
            )
        if all(takes_all):
            self.cut(whole, [(0, shape[0])], [(0, shape[1])])

    def cut(
        self, whole: "_native.Whole", down: list[tuple[int, int]], across: list[tuple[int, int]]
    ) -> None:
        self.chunks = [tuple(length for _, length in axis) for axis in (down, across)]
        self.regions = {
            (i, j): (x, y, width, height)
            for i, (y, height) in enumerate(down)
            for j, (x, width) in enumerate(across)
        }
        self.needs = {at: _native.needs(whole, rect) for at, rect in self.regions.items()}


def map_chunks(pipeline: Pipeline, array: Any) -> dask.array.Array:
    """The lazy result for a Dask or Zarr array, in chunks that match the array's.

    Each chunk reads just the rectangle that it depends on, so the result is that of one machine.
    Raises ValueError, with the reason, if the pipeline cannot be cut. If a stage must tell white
    from the samples, the array is read once before this returns.
    """
    if not isinstance(array, dask.array.Array):
        array = dask.array.from_array(array, chunks=getattr(array, "chunks", "auto"))
    array = array.rechunk({2: -1}) if array.ndim == 3 else array
    stages, form = pipeline._graph, (array.dtype.str[1:], array.shape)
    try:
        if pipeline._recipe.batch:
            raise ValueError("the pipeline is for a batch")
        grid = _Grid((stages, form, None), array)
    except ValueError as error:
        raise ValueError(f"cannot run in chunks: {error}") from None

    code, shape = grid.result
    name = f"sfumo-{tokenize(pipeline._recipe, _native.describe(stages), array)}"
    ends = _find_range(array) if grid.needs_white else None
    run = functools.partial(_run_chunk, pipeline._recipe, form, ends, grid.result)
    overlaps = [functools.cache(functools.partial(_overlaps, each)) for each in array.chunks]
    tasks: dict[Any, Any] = {}
    for (i, j), (left, top, width, height) in grid.needs.items():
        down, across = overlaps[0](top, height), overlaps[1](left, width)
        for (y, rows), (x, columns) in itertools.product(down, across):
            source = (array.name, y, x, 0)[: array.ndim + 1]
            tasks[f"piece-{name}", i, j, y, x] = (_piece, source, rows, columns)
        pieces = [[(f"piece-{name}", i, j, y, x) for x, _ in across] for y, _ in down]
        key = (name, i, j, 0)[: len(shape) + 1]
        tasks[key] = (functools.partial(run, grid.regions[i, j]), pieces)

    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[array])
    chunks = (*grid.chunks, *shape[2:])
    return dask.array.Array(graph, name, chunks, dtype=np.dtype(code), shape=shape)
