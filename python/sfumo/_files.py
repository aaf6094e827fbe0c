"""Files spread over Dask's workers."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client, as_completed, get_client

from . import _native
from ._devices import PRECISIONS
from ._pipeline import Pipeline, resident
from ._recipe import Recipe

_ONLY_READ = (".heic", ".heif", ".hif")


@dataclass
class Report:
    """What became of each input."""

    done: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)


def _run_file(recipe: Recipe, source: Path, target: Path, stamp: bytes, rivals: str) -> str | None:
    """Returns why it failed."""
    try:
        pipeline = resident(recipe)
        paths = os.fsencode(source), os.fsencode(target)
        device = pipeline._devices.get(None)
        _native.run_file(device, pipeline._graph, *paths, stamp, os.fsencode(rivals))
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        return str(error)
    return None


def _find_rivals(targets: Iterable[Path]) -> dict[str, str]:
    """For a stem, the outputs whose names look like those of its numbered pages."""
    rivals: dict[str, str] = {}
    for target in targets:
        stem, _, number = target.stem.rpartition("-")
        if number.isdigit():
            rivals[stem] = f"{rivals.get(stem, '/')}{target.name}/"
    return rivals


def _name_outputs(inputs: list[Path], folder: Path, suffix: str | None) -> dict[Path, Path]:
    sources: dict[Path, Path] = {}
    for source in inputs:
        ending = suffix or (".png" if source.suffix.lower() in _ONLY_READ else source.suffix)
        target = folder / source.with_suffix(ending).name
        if target in sources:
            raise ValueError(f"{sources[target]} and {source} would both be written to {target}")
        sources[target] = source
    return {source: target for target, source in sources.items()}


def _survey(recipe: Recipe, targets: dict[Path, Path]) -> dict[Path, bytes]:
    """Refuses what must not or cannot be written, and gives a stamp for each input with work to do.

    The pipeline is parsed again, so that its models and kernels are those that workers will read.
    """
    files = [(os.fsencode(path.absolute()), os.fsencode(targets[path])) for path in targets]
    stamps = _native.survey(recipe.parse(), PRECISIONS.index(recipe.precision), files)
    return {source: stamp for source, stamp in zip(targets, stamps, strict=True) if stamp}


def map_files(
    pipeline: Pipeline,
    inputs: Iterable[str | os.PathLike[str]],
    folder: str | os.PathLike[str],
    *,
    suffix: str | None = None,
    client: Client | None = None,
) -> Report:
    """Writes each file's result to `folder`, under its own name or with another `suffix`.

    An output appears whole or not at all. It is skipped if it was made from the same input, by the
    same pipeline and models, so a job is resumed by running it again. One bad file does not stop
    the rest. Workers must see the same paths.
    """
    if isinstance(inputs, str):
        raise TypeError(f"inputs takes a list of files, not the one string {inputs!r}")
    if pipeline._inputs or pipeline._recipe.also or pipeline._recipe.batch:
        raise ValueError("map_files takes no further inputs or outputs, and no batch: use run_file")
    client = client or get_client()
    folder = Path(folder).absolute()
    targets = _name_outputs([Path(source) for source in inputs], folder, suffix)
    waiting = _survey(pipeline._recipe, targets)
    report = Report(skipped=[source for source in targets if source not in waiting])

    folder.mkdir(parents=True, exist_ok=True)
    rivals = _find_rivals(targets.values())
    futures = client.map(
        functools.partial(_run_file, pipeline._recipe),
        [source.absolute() for source in waiting],
        [targets[source] for source in waiting],
        list(waiting.values()),
        [rivals.get(targets[source].stem, "") for source in waiting],
        pure=False,
    )
    try:
        sources = dict(zip(futures, waiting, strict=True))
        for future in as_completed(futures, loop=client.loop):
            try:
                failure = future.result()
            except Exception as error:  # such as a file that kills every worker that takes it
                failure = f"{type(error).__name__}: {error}"
            if failure:
                report.failed[sources[future]] = failure
            else:
                report.done.append(sources[future])
            future.release()  # or it would run again if its worker died
    finally:
        client.cancel(futures)
    return report
