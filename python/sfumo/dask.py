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

from . import _chunks, _native
from ._files import Report, map_files
from ._pipeline import Pipeline, Recipe, refuse_mask, resident

__all__ = ["Report", "map_chunks", "map_files"]


def _run_chunk(
    recipe: Recipe,
    whole: "_native.Range | None",
    keeps: tuple[slice, slice],
    pieces: list[list[NDArray[Any]]],
) -> NDArray[Any]:
    chunk = np.concatenate([np.concatenate(row, axis=1) for row in pieces])
    return np.ascontiguousarray(resident(recipe)._call_on_part(chunk, whole)[keeps])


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


def _overlaps(lengths: Sequence[int], reads: slice) -> list[tuple[int, slice]]:
    """Each chunk that a band reads, with the part of it."""
    starts = itertools.accumulate(lengths, initial=0)
    return [
        (index, slice(max(reads.start - start, 0), reads.stop - start))
        for index, (start, stop) in enumerate(itertools.pairwise(starts))
        if start < reads.stop and stop > reads.start
    ]


def map_chunks(pipeline: Pipeline, array: Any) -> dask.array.Array:
    """The lazy result for a Dask or Zarr array, in chunks that match the array's.

    Each chunk reads as far into its neighbours as the pipeline reaches, so the result is that of
    one machine. Raises ValueError, with the reason, if the pipeline cannot be cut. If a stage
    must tell white from the samples, the array is read once before this returns.
    """
    if not isinstance(array, dask.array.Array):
        array = dask.array.from_array(array, chunks=getattr(array, "chunks", "auto"))
    stages = pipeline._graph
    try:
        cutter = _chunks.Cutter(stages, (array.dtype.str[1:], array.shape))
        bands = [cutter.cut(axis, array.chunks[axis]) for axis in (0, 1)]
    except ValueError as error:
        raise ValueError(f"cannot run in chunks: {error}") from None

    array = array.rechunk({2: -1}) if array.ndim == 3 else array
    code, shape = cutter.output
    name = f"sfumo-{tokenize(pipeline._recipe, _native.describe(stages), array)}"
    whole = _find_range(array) if cutter.needs_white else None
    run = functools.partial(_run_chunk, pipeline._recipe, whole)
    down, across = ([_overlaps(array.chunks[a], b.reads) for b in bands[a]] for a in (0, 1))
    tasks: dict[Any, Any] = {}
    for i, j in itertools.product(range(len(down)), range(len(across))):
        for (y, rows), (x, columns) in itertools.product(down[i], across[j]):
            source = (array.name, y, x, 0)[: array.ndim + 1]
            tasks[f"piece-{name}", i, j, y, x] = (_piece, source, rows, columns)
        pieces = [[(f"piece-{name}", i, j, y, x) for x, _ in across[j]] for y, _ in down[i]]
        keeps = (bands[0][i].keeps, bands[1][j].keeps)
        tasks[(name, i, j, 0)[: len(shape) + 1]] = (functools.partial(run, keeps), pieces)

    chunks = [tuple(band.keeps.stop - band.keeps.start for band in axis) for axis in bands]
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[array])
    return dask.array.Array(graph, name, (*chunks, *shape[2:]), dtype=np.dtype(code), shape=shape)
