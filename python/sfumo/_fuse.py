"""sfumo.fuse: a function on arrays, traced into one pipeline."""

import functools
import inspect
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, overload

import numpy as np

from . import _dlpack
from ._arguments import Form, as_further_input, form_of
from ._devices import Devices
from ._numbers import Number, is_array
from ._pipeline import KEPT_PLANS, Pipeline
from ._recipe import Batch, Precision
from ._sources import is_array_like, load
from ._trace import Trace
from ._traced import Traced, capture, refuse, whole

ARRAY, NUMBER, CONSTANT = range(3)


def flatten(value: Any, arrays: list[Any], numbers: list[Any]) -> tuple[Any, ...]:
    """Collects the arrays and the numbers, and gives a key for all else about the value."""
    kind = type(value)
    if kind is not np.ndarray and is_array_like(value):
        value, _ = load(value)
    if kind is np.ndarray or is_array(value):
        arrays.append(value)
        try:  # which is quicker than exporting a tensor
            return ARRAY, value.dtype, tuple(value.shape)
        except AttributeError:
            return ARRAY, form_of(value)
    if kind in (int, float, Number) or isinstance(value, np.integer | np.floating):
        numbers.append(value)
        return NUMBER, kind
    if kind in (tuple, list) or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return kind, *[flatten(item, arrays, numbers) for item in value]
    if kind is dict:
        return kind, *[(key, flatten(item, arrays, numbers)) for key, item in value.items()]
    if kind.__hash__ is None:
        refuse(f"an argument of type {kind.__name__}", "give arrays, numbers or hashable values")
    return CONSTANT, value, kind


def take_apart(value: Any) -> tuple[tuple[Any, ...], list[Any], list[Any]]:
    arrays: list[Any] = []
    numbers: list[Any] = []
    return flatten(value, arrays, numbers), arrays, numbers


def rebuild(key: tuple[Any, ...], arrays: Iterator[Any], numbers: Iterator[Any]) -> Any:
    kind, *parts = key
    if kind is dict:
        return {name: rebuild(part, arrays, numbers) for name, part in parts}
    if isinstance(kind, type):
        return getattr(kind, "_make", kind)([rebuild(part, arrays, numbers) for part in parts])
    return parts[0] if kind == CONSTANT else next(arrays if kind == ARRAY else numbers)


def item_forms(forms: list[Form], first: int, batch: Batch) -> list[Form]:
    """What a stage sees of each input, by the rule of src/ir/batch.c."""

    def item(shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[2:], shape[1]) if batch == "nchw" and len(shape) == 4 else shape[1:]

    _, stack = forms[first]
    grey = (*stack[:1], *item(stack)[:2])
    return [(t, item(s) if batch and (len(s) > 3 or s == grey) else s) for t, s in forms]


class Compiled:
    """One trace of a function, as a pipeline."""

    def __init__(
        self, fused: "Fused", key: tuple[Any, ...], arrays: list[Any], numbers: list[Any]
    ) -> None:
        if not arrays:
            raise TypeError(f"{fused._function.__name__}() is fused, so it needs an array")
        batch = fused._settings["batch"]
        forms = [form_of(array) for array in arrays]
        first = next((i for i, (_, s) in enumerate(forms) if len(s) > 1 + bool(batch)), 0)
        forms = [form_of(x if i == first else as_further_input(x)) for i, x in enumerate(arrays)]
        forms = item_forms(forms, first, batch)
        trace = Trace(capture, bool(batch))
        order = sorted(range(len(arrays)), key=lambda i: i != first)
        nodes = {i: trace.add_input(*forms[i]) for i in order}
        traced = [Traced(trace, nodes[i], is_shared=True) for i in range(len(arrays))]
        arguments, keywords = rebuild(key, iter(traced), iter([*map(trace.tape.add, numbers)]))
        try:
            returned = fused._function(*arguments, **keywords)
            self.layout, results, strays = take_apart(returned)
            if strays or not results:
                refuse(f"a function that returns {returned!r}", "return arrays")
            outputs = [whole(trace, result) for result in results]
        finally:
            trace.tape.is_open = False

        text, inputs, also = trace.write(outputs)
        self.pipeline = Pipeline(
            text, inputs=[x.text for x in inputs], also=also, **fused._settings
        )
        self.pipeline._use(self.pipeline._parsed, fused._devices)
        self.tape, self.scalars, self.first = trace.tape, trace.scalars, first
        places = {node: i for i, node in nodes.items()}
        self.places = [places.get(node) for node in inputs]
        self.captured = [trace.captured.get(node) for node in inputs]
        self.options = [trace.options.get(node) for node in inputs]
        self.are_truths = [x.holds_truths for x in outputs]

    def inputs(self, arrays: list[Any], values: list[Any]) -> list[Any]:
        inputs = [arrays[self.first]]
        for place, captured, option in zip(self.places, self.captured, self.options, strict=True):
            given = captured if place is None else arrays[place]
            if option is not None:
                numbers = [x(values) if callable(x) else x for x in option.flat]
                given = np.array(numbers, float).reshape(option.shape)
            inputs.append([values[i] for i in self.scalars] if given is None else given)
        return inputs

    def run(self, inputs: list[Any], out: Any, progress: Any) -> Any:
        count = len(self.are_truths)
        outs = [None] * count if out is None else list(out) if type(out) is tuple else [out]
        if len(outs) != count:
            raise ValueError(f"out takes a tuple with an array or None for each of {count} results")
        views = [
            _dlpack.retyped(x, "bool", "uint8") if is_truth and x is not None else x
            for x, is_truth in zip(outs, self.are_truths, strict=True)
        ]
        made = self.pipeline._call(inputs, (views[-1], *views[:-1]), progress)
        made = [*made[1:], made[0]] if count > 1 else [made]
        for i, is_truth in enumerate(self.are_truths):
            if is_truth:
                made[i] = _dlpack.retyped(made[i], "uint8", "bool") if outs[i] is None else outs[i]
        return rebuild(self.layout, iter(made), iter(()))


class Fused:
    """Called as its function is, and also with `out` and `progress`, as a Pipeline is."""

    def __init__(self, function: Callable[..., Any], settings: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._settings = function, settings
        self._devices = Devices(settings["device"], settings["threads"], settings["precision"])
        self._traces = functools.lru_cache(KEPT_PLANS)(lambda key: deque[Compiled]((), KEPT_PLANS))
        self._own = {"out", "progress"} - inspect.signature(function).parameters.keys()

    def _prepare(
        self, key: tuple[Any, ...], arrays: list[Any], numbers: list[Any]
    ) -> tuple[Compiled, list[Any]]:
        traces = self._traces(key)
        for compiled in tuple(traces):
            if (values := compiled.tape.replay(numbers)) is not None:
                return compiled, compiled.inputs(arrays, values)
        traces.appendleft(compiled := Compiled(self, key, arrays, numbers))
        return compiled, compiled.inputs(arrays, compiled.tape.replay(numbers) or [])

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        own = {name: keywords.pop(name) for name in self._own if name in keywords}
        key, arrays, numbers = take_apart((arguments, keywords))
        if Traced in map(type, arrays) or Number in map(type, numbers):
            if own:
                refuse(f"{min(own)}= on a call inside a fused function", "give it to the outer one")
            return self._function(*arguments, **keywords)
        compiled, inputs = self._prepare(key, arrays, numbers)
        return compiled.run(inputs, own.get("out"), own.get("progress"))

    def explain(self, /, *arguments: Any, **keywords: Any) -> str:
        """The pipeline that such a call runs, and its plan, for people to read."""
        compiled, (first, *further) = self._prepare(*take_apart((arguments, keywords)))
        pipeline = compiled.pipeline
        plan = pipeline.explain(first, **dict(zip(pipeline._inputs, further, strict=True)))
        return f"pipeline: {pipeline._recipe.text}\n{plan}"

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        function = self._function
        if getattr(sys.modules.get(function.__module__), function.__name__, None) is self:
            return function.__name__
        return Fused, (function, self._settings)


@overload
def fuse(
    function: Callable[..., Any],
    /,
    *,
    device: str = ...,
    threads: int = ...,
    precision: Precision = ...,
    batch: Batch = ...,
) -> Fused: ...
@overload
def fuse(
    *, device: str = ..., threads: int = ..., precision: Precision = ..., batch: Batch = ...
) -> Callable[[Callable[..., Any]], Fused]: ...
def fuse(
    function: Callable[..., Any] | None = None,
    /,
    *,
    device: str = "auto",
    threads: int = 0,
    precision: Precision = None,
    batch: Batch = None,
) -> Any:
    """Makes one pipeline of a function's stages, operators, slices and NumPy functions.

    The function is traced once for each set of types and shapes. Arithmetic is in float32, or
    on float64 and int32 in float64, so it never wraps, and comparisons give bool. Numbers among
    the arguments may change from call to call at no cost, unless they decide an `if`, or are an
    option that cannot be a run-time value.
    """
    settings = {"device": device, "threads": threads, "precision": precision, "batch": batch}
    return Fused(function, settings) if function else functools.partial(Fused, settings=settings)
