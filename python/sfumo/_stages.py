"""A function for each stage, made from the library's descriptors. _stages.pyi gives their types."""

import functools
import inspect
import os
import shlex
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._pipeline import Batch, Pipeline, refuse_mask, shared_devices

KEPT_PIPELINES = 16  # by each function
FOR_THE_COMMAND = ("draw",)
SETTINGS = {"device": "auto", "threads": 0, "batch": None}


def spell_whole(number: Any) -> str:
    if number is not None and (
        isinstance(number, bool) or not isinstance(number, int | np.integer)
    ):
        raise TypeError(
            f"index takes integers, slices, ... and None, or a tuple of them, not {number!r}: "
            "pick by lists or masks with NumPy"
        )
    return str(number)


def spell_term(term: Any) -> str:
    if isinstance(term, slice):
        return ":".join(map(spell_whole, (term.start, term.stop, term.step)))
    return "..." if term is Ellipsis else spell_whole(term)


def spell(flag: str, kind: str, value: Any) -> str:
    """A value as the command line has it."""
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if flag == "index":
        return ",".join(map(spell_term, value if isinstance(value, tuple) else [value]))
    if kind == "text":
        raise TypeError(f"{flag} takes a path, not {value!r}")
    refuse_mask(value)
    numbers = np.asarray(value)
    if numbers.ndim > (2 if kind == "kernel" else 1):
        raise ValueError(f"{flag} cannot have the {numbers.ndim} axes of shape {numbers.shape}")
    separator = {"size": "x", "kernel": " "}.get(kind, ",")
    return ";".join(separator.join(map(str, row)) for row in np.atleast_2d(numbers).tolist())


def define(name: str, summary: str, table: list[tuple[str, str, str, str]]) -> Callable[..., Any]:
    options = {row[0].replace("-", "_"): row for row in table if row[0] not in FOR_THE_COMMAND}

    def option(keyword: str) -> tuple[str, str, str, str]:
        if keyword not in options:
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
        return options[keyword]

    @functools.lru_cache(KEPT_PIPELINES, typed=True)  # or True and 1.0 would pass for 1
    def pipeline(
        device: str = "auto", threads: int = 0, batch: Batch = None, **given: Any
    ) -> Callable[..., Any]:
        words = [name]
        for keyword, value in given.items():
            flag, kind, _, _ = option(keyword)
            if kind == "flag":
                if not (value is None or (isinstance(value, int | np.bool_) and value in (0, 1))):
                    raise TypeError(f"{keyword} takes True or False, not {value!r}")
                words += [f"--{flag}"] if value else []
            elif value is not None:
                words += [f"--{flag}", spell(flag, kind, value)]
        made = Pipeline(shlex.join(words), device, threads, batch=batch)
        made._is_cached = True
        made._use(made._parsed, shared_devices(device, threads))
        return made.__call__  # which is quicker to call than its object

    def stage(array: Any, *, out: Any = None, progress: Any = None, **given: Any) -> Any:
        try:
            found = pipeline(**given)
        except TypeError:  # lists, arrays and slices cannot be keys, but their text can
            for keyword in given.keys() - SETTINGS.keys():
                flag, kind, _, _ = option(keyword)
                if kind != "flag" and given[keyword] is not None:
                    given[keyword] = spell(flag, kind, given[keyword])
        else:
            return found(array, out, progress)
        return pipeline(**given)(array, out, progress)

    parameter = inspect.Parameter
    defaults = {**dict.fromkeys(options), "out": None, "progress": None, **SETTINGS}
    stage.__dict__["__signature__"] = inspect.Signature(
        [parameter("array", parameter.POSITIONAL_OR_KEYWORD)]
        + [parameter(key, parameter.KEYWORD_ONLY, default=defaults[key]) for key in defaults]
    )
    stage.__name__ = stage.__qualname__ = name
    stage.__module__ = "sfumo"
    stage.__doc__ = "\n".join([summary, "", *(f"{key}: {row[3]}" for key, row in options.items())])
    return stage


# Kept apart from this module's names, as `filter` and `slice` would hide the built-in ones.
FUNCTIONS = {stage[0]: define(*stage) for stage in _native.stages()}
__all__ = list(FUNCTIONS)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(name)
    return FUNCTIONS[name]
