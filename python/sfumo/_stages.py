"""A function for each stage, made from the library's descriptors. _stages.pyi gives their types."""

import functools
import inspect
import re
import shlex
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._arguments import keyword_for, spell, spell_type
from ._numbers import Number, is_array, pin
from ._pipeline import GIVEN, RECENT, Pipeline, shared_devices
from ._recipe import Batch
from ._traced import Traced, add_stage, refuse

KEPT_PIPELINES = 16  # by each function
MOST_SPELLED = 9  # numbers, as a perspective has
FOR_THE_COMMAND = ("draw",)
SETTINGS = {"device": "auto", "threads": 0, "batch": None}


def changes_by_call(value: Any) -> bool:
    """Whether an option that can be an input is better as one than as text."""
    if type(value) in (Traced, Number):
        return True
    if isinstance(value, np.ndarray):  # a table of NumPy's default types counts as typed numbers
        return value.ndim > 2 or (value.size > MOST_SPELLED and value.itemsize < 8)
    if type(value) in (list, tuple):
        return any(map(changes_by_call, value)) or np.array(value, object).ndim > 2
    return is_array(value)


def define(name: str, summary: str, table: list[tuple[str, str, str, str]]) -> Any:
    options = {keyword_for(row[0]): row for row in table if row[0] not in FOR_THE_COMMAND}

    def option(keyword: str) -> tuple[str, str, str, str]:
        if keyword not in options:
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
        return options[keyword]

    @functools.lru_cache(KEPT_PIPELINES, typed=True)  # or True and 1.0 would pass for 1
    def pipeline(
        device: str = "auto", threads: int = 0, batch: Batch = None, **given: Any
    ) -> Pipeline:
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
        return made

    operands = [keyword for keyword, row in options.items() if row[1] == "operand"]

    def with_inputs(array: Any, out: Any, given: dict[str, Any], names: list[str]) -> Any:
        further = {GIVEN + keyword: given[keyword] for keyword in names}
        given |= dict(zip(names, further, strict=True))
        progress = spell_all(given)
        return pipeline(**given)(array, out, progress, **further)

    def spell_all(given: dict[str, Any]) -> Any:
        """Lists, arrays and slices cannot be keys, but their text can. Takes out `progress`."""
        progress = given.pop("progress", None)  # as a parameter, it would slow every call
        for keyword in given.keys() - SETTINGS.keys():
            flag, kind, _, _ = option(keyword)
            if kind != "flag" and given[keyword] is not None:
                given[keyword] = spell(flag, kind, given[keyword])
        return progress

    calls: deque[_native.Call] = deque(maxlen=RECENT)

    def stage(array: Any, *, out: Any = None, **given: Any) -> Any:
        if out is None and (result := _native.repeat_call(calls, array, given)) is not None:
            return result
        if operands:
            if given.get("expand"):  # the result's size follows the number
                given = {keyword: pin(value) for keyword, value in given.items()}
            if names := [key for key in operands if changes_by_call(given.get(key))]:
                return with_inputs(array, out, given, names)
        try:
            found = pipeline(**given)
        except TypeError:
            progress = spell_all(given)
        else:
            if out is None and found._runs:
                calls.appendleft((given, found._runs, found))
            return found.__call__(array, out)  # which is quicker than calling the object
        return pipeline(**given)(array, out, progress)

    def calc(array: Any, expr: str, *, out: Any = None, progress: Any = None, **given: Any) -> Any:
        own = {key: given.pop(key) for key in list(given) if key in options or key in SETTINGS}
        made = pipeline(expr=expr, **own)
        inputs = made._in_order(array, given)
        if not any(type(x) is Traced for x in inputs):
            return made(array, out, progress, **given)
        if out is not None or progress or own.get("batch"):
            refuse("out=, progress= or batch= on calc", "give them to the fused function")
        places = {
            name: f"({{{i}}} != 0)" if type(x) is Traced and x.dtype == bool else f"{{{i}}}"
            for i, (name, x) in enumerate(zip(["in", *made._inputs], inputs, strict=True))
        }
        text = re.sub(r"[\w.]+\b(?!\s*\()", lambda word: places.get(word[0], word[0]), expr)
        typed = f" --type {spell_type(own['type'])}" if own.get("type") is not None else ""
        return add_stage(f"{{0}} | calc --expr '{text}'{typed}", inputs)

    def infer(array: Any, *, out: Any = None, **given: Any) -> Any:
        """Other keywords are the model's further inputs."""
        further = {key: given.pop(key) for key in given.keys() - {*options, *SETTINGS, "progress"}}
        if not further:
            return stage(array, out=out, **given)
        progress = spell_all(given)
        return pipeline(**given)(array, out, progress, **further)

    function: Any = {"calc": calc, "infer": infer}.get(name, stage)
    parameter = inspect.Parameter
    defaults = {**dict.fromkeys(options), "out": None, "progress": None, **SETTINGS}
    if function is not calc:
        function.__signature__ = inspect.Signature(
            [parameter("array", parameter.POSITIONAL_OR_KEYWORD)]
            + [parameter(key, parameter.KEYWORD_ONLY, default=defaults[key]) for key in defaults]
        )
    function.__name__ = function.__qualname__ = name
    function.__module__ = "sfumo"
    function.__doc__ = "\n".join([summary, "", *(f"{k}: {row[3]}" for k, row in options.items())])
    return function


# Kept apart from this module's names, as `filter` and `slice` would hide the built-in ones.
FUNCTIONS = {stage[0]: define(*stage) for stage in _native.stages()}
__all__ = list(FUNCTIONS)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(name)
    return FUNCTIONS[name]
