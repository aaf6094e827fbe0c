"""Pipelines, and the plans that they keep."""

import functools
import os
import re
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from . import _dlpack, _native
from ._arguments import NUMBERS, Form, as_further_input, as_tensor, refuse_mask
from ._devices import Devices
from ._pictures import Path, WriteOptions, as_host_array, file_options
from ._recipe import ALPHAS, BATCHES, Alpha, Batch, Precision, Recipe
from ._sources import Picture, load
from ._tables import filled, name_classes
from ._traced import Traced, add_stage, as_operand, refuse

KEPT_PLANS = 16
RECENT = 4  # calls, which the extension can repeat by itself


GIVEN = "given_"  # starts the name of an input that stands for a stage function's option

CALL_KEYWORDS = ("array", "out", "progress", "full")


class Plan(NamedTuple):
    handle: "_native.Plan"
    outputs: list[Form]
    explanation: str


@dataclass(frozen=True)
class Verdict:
    """How a device's result compares with the reference's. It is true if they agree."""

    agrees: bool
    is_whole: bool  # false if only parts of a large network's result were compared
    compared: int  # samples
    differing: int
    largest_error: float
    tolerance: float  # which only networks have
    cause: str  # the first stage or layer that diverges

    def __bool__(self) -> bool:
        return self.agrees


def make_plan(
    graph: "_native.Graph",
    devices: Devices,
    batch: Batch,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    cuda_index: int | None,
    meaning: "_native.Meaning | None" = None,
    *further: "_native.Form",
) -> Plan:
    forms = [(dtype.str[1:], shape), *further]
    device = devices.get(cuda_index)
    handle, outputs, explanation = _native.plan(device, graph, forms, BATCHES.index(batch), meaning)
    return Plan(handle, [(np.dtype(code), size) for code, size in outputs], explanation)


def unquoted(text: str) -> str:
    return re.sub(r"\\.|'[^']*'|\"(\\.|[^\"])*\"", "_", text)


def as_tensors(inputs: list[Any]) -> tuple[list[Any], "_native.Meaning | None"]:
    """Also what the first one's samples mean, if it is a file or an image."""
    first, meaning = load(inputs[0])
    further = [x if isinstance(x, NUMBERS) else load(x)[0] for x in inputs[1:]]
    return [as_tensor(first), *map(as_further_input, further)], meaning


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class Pipeline:
    """Stages written as on the command line, such as "gray | blur --sigma 2".

    A name that the text reads but never gives is a further input, which a call takes by keyword;
    `inputs` declares others. With `also`, a call gives a tuple: the last result and those named.
    With `batch`, the input is a stack of pictures. `alpha` is the default for its stages' option.

    `a | b` joins two pipelines, or one and a text.

    It opens its device at the first call, and keeps the plans of the latest 16 types and shapes.
    It reads a model or kernel again when its name leads to a changed file, or to another one.
    It can be pickled, shared by threads, whose calls take turns, and used after fork on the CPU.
    """

    def __init__(
        self,
        text: str,
        device: str = "auto",
        threads: int = 0,
        *,
        precision: Precision = None,
        inputs: str | Iterable[str] = (),
        also: str | Iterable[str] = (),
        batch: Batch = None,
        alpha: Alpha = None,
    ) -> None:
        if alpha not in ALPHAS:
            raise ValueError(f"alpha takes 'weighted' or 'straight', not {alpha!r}")
        if batch not in BATCHES:
            raise ValueError(f"batch takes 'nhwc' or 'nchw', not {batch!r}")
        names = as_names(inputs), as_names(also)
        self._follow(Recipe(text, device, threads, precision, *names, batch, alpha))

    def _follow(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._is_cached = False  # so its caller counts on the files being read at each call
        self._use(recipe.parse(), Devices(recipe.device, recipe.threads, recipe.precision))
        _, self._reads_files = _native.describe(self._parsed)
        self._inputs = _native.inputs(self._parsed)
        for name in self._inputs:
            if name in CALL_KEYWORDS:
                raise ValueError(f"an input cannot be named {name!r}, which a call takes itself")
        self._is_simple = not (self._inputs or self._recipe.also or self._reads_files)
        alive.add(self)

    def _use(self, graph: "_native.Graph", devices: Devices) -> None:
        planner = functools.partial(make_plan, graph, devices, self._recipe.batch)
        self._plan = functools.lru_cache(KEPT_PLANS)(planner)
        self._runs: deque[_native.Run] = deque(maxlen=RECENT)
        self._parsed, self._devices = graph, devices
        self._labels = _native.labels(graph)

    def _refresh(self) -> None:
        if self._reads_files and _native.is_stale(self._parsed, self._is_cached):
            self._use(self._recipe.parse(), self._devices)

    @property
    def _graph(self) -> "_native.Graph":
        self._refresh()
        return self._parsed

    def __call__(
        self,
        /,
        array: Picture,
        out: _dlpack.Tensor | tuple[_dlpack.Tensor | None, ...] | None = None,
        progress: "_native.Progress" = None,
        **further: Any,
    ) -> Any:
        """Returns the result: in `out`, which may be `array`, or else in a new array like it.

        `progress` is called now and then with a fraction from 0 to 1, and may raise to cancel.
        """
        is_plain = out is None and progress is None and not further
        if is_plain and (result := _native.repeat_run(self._runs, array)) is not None:
            return result
        if (
            type(array) is not np.ndarray
            or further
            or not (self._is_simple and (dtype := array.dtype).isnative)
            or not (out is None or type(out) is np.ndarray)
        ):
            inputs = self._in_order(array, further)
            if any(type(x) is Traced for x in inputs):
                return self._trace(inputs, out is not None or progress is not None)
            return self._call(inputs, out, progress)
        handle, outputs, _ = self._plan(dtype, array.shape, None)
        if is_own := out is None:
            dtype, shape = outputs[0]
            out = np.empty(shape, dtype)
        rows = _native.run(handle, 0, progress, array, out)
        if is_plain and rows is None:
            self._runs.appendleft((handle, np.ndarray, np.empty, (shape, dtype)))
        return out if rows is None else filled(out, rows, is_own)

    def __or__(self, later: "Pipeline | str") -> "Pipeline":
        """One pipeline, in which `later` reads this one's result as its input."""
        if not isinstance(later, Pipeline | str):
            return NotImplemented
        recipe = later._recipe if isinstance(later, Pipeline) else Recipe(later, "auto", 0, None)
        return from_recipe(*self._recipe.join(recipe))

    def __ror__(self, earlier: str) -> "Pipeline":
        if not isinstance(earlier, str):
            return NotImplemented
        return from_recipe(*Recipe(earlier, "auto", 0, None).join(self._recipe))

    def _in_order(self, array: Any, further: dict[str, Any]) -> list[Any]:
        for name in self._inputs:
            if name not in further:
                raise TypeError(
                    f"the pipeline reads {name!r}, which is no stage and no earlier result: "
                    f"give {name}=..., an array or a number"
                )
        if len(further) > len(self._inputs):
            raise TypeError(f"the pipeline has no input {min(further.keys() - self._inputs)!r}")
        return [array, *[further[name] for name in self._inputs]]

    def _trace(self, inputs: list[Any], has_call_options: bool) -> Traced:
        """Its stages join those of a fused function, and run on that one's device."""
        text = " | ".join((self._recipe.text, *self._recipe.then))
        if has_call_options or self._recipe.batch or self._recipe.alpha:
            refuse(
                f"the settings of {text!r}",
                "give out=, progress= and batch= to the fused function, and --alpha to each stage",
            )
        has_names = self._recipe.also or re.search(r"^\s*\w+\s*=|;(\s|$)", unquoted(text))
        if has_names or not all(name.startswith(GIVEN) for name in self._inputs):
            refuse(f"a Pipeline with names, {text!r}", "write its statements in Python")
        text = text.replace("{", "{{").replace("}", "}}")
        for place, name in enumerate(self._inputs, 1):
            text = re.sub(rf" {name}\b", f" {{{place}}}", text)
        return add_stage("{0} | " + text, [inputs[0], *(as_operand(x, inputs) for x in inputs[1:])])

    def _plan_for(
        self, sources: list[object], cuda_index: int | None, meaning: "_native.Meaning | None"
    ) -> Plan:
        self._refresh()
        (code, shape), *further = map(_native.form, sources)
        return self._plan(np.dtype(code), shape, cuda_index, meaning, *further)

    def _call(self, inputs: list[Any], out: Any, progress: "_native.Progress") -> Any:
        count = 1 + len(self._recipe.also)
        outs: list[Any] = (
            [None] * count if out is None else list(out) if type(out) is tuple else [out]
        )
        if len(outs) != count:
            raise ValueError(f"out takes a tuple with an array or None for each of {count} results")
        inputs, meaning = as_tensors(inputs)
        is_own = outs[0] is None
        leader, index = _dlpack.first_on_cuda(inputs + outs)
        stream = 0 if index is None else _dlpack.current_stream(leader)
        views = [_dlpack.view(tensor, stream) for tensor in inputs]
        plan = self._plan_for(views, index, meaning)
        for i, (dtype, shape) in enumerate(plan.outputs):
            if outs[i] is None:
                outs[i] = _dlpack.empty_like(leader, shape, dtype)
            else:
                refuse_mask(outs[i])
            views.append(_dlpack.view(outs[i], stream))
        rows = _native.run(plan.handle, stream, progress, *views)
        if index is not None and any(map(_dlpack.has_unknown_stream, inputs + outs)):
            _native.finish(plan.handle)
        if rows is not None:
            outs[0] = filled(outs[0], rows, is_own)
        if self._labels:
            outs[0] = name_classes(outs[0].tolist(), self._labels)
        return outs[0] if count == 1 else tuple(outs)

    def explain(self, /, array: Picture, **further: Any) -> str:
        """The device, steps and memory of the plan for such arrays, for people to read."""
        inputs, meaning = as_tensors(self._in_order(array, further))
        _, index = _dlpack.first_on_cuda(inputs)
        return self._plan_for([_dlpack.view(x, 0) for x in inputs], index, meaning).explanation

    def verify(self, /, array: Picture, *, full: bool = False, **further: Any) -> Verdict:
        """Runs host arrays on the device and on the reference. `full` checks all of a network."""
        tensors, _ = as_tensors(self._in_order(array, further))
        inputs: list[object] = [*map(as_host_array, tensors)]
        batch = BATCHES.index(self._recipe.batch)
        return Verdict(*_native.verify(self._devices.get(None), self._graph, inputs, batch, full))

    def run_file(
        self,
        source: Path | Iterable[Path],
        target: Path,
        *,
        inputs: Mapping[str, Any] | None = None,
        also: Mapping[str, Path] | None = None,
        page: int | None = None,
        lenient: bool = False,
        progress: "_native.Progress" = None,
        **options: Unpack[WriteOptions],
    ) -> None:
        """Does what the command does: each page keeps its colours, alpha and metadata.

        `inputs` gives each further input a path, an array or a number, and `also` gives a path to
        each of the pipeline's further outputs. Several sources make one table.
        """
        for keyword, named, wanted in (
            ("inputs", inputs, self._inputs),
            ("also", also, self._recipe.also),
        ):
            if set(named or ()) != set(wanted):
                raise ValueError(
                    f"{keyword} names {list(named or ())}, but the pipeline has {list(wanted)}"
                )
        paths = [source] if isinstance(source, str | bytes | os.PathLike) else source
        sources: list[tuple[str | None, object]] = [(None, os.fsencode(path)) for path in paths]
        if not sources:
            raise ValueError("source holds no files")
        for name, given in (inputs or {}).items():
            is_path = isinstance(given, str | bytes | os.PathLike)
            value = os.fsencode(given) if is_path else as_host_array(as_further_input(given))
            sources.append((name, value))
        targets: list[tuple[str | None, bytes]] = [(None, os.fsencode(target))]
        targets += [(name, os.fsencode(path)) for name, path in (also or {}).items()]
        with file_options(page, lenient, BATCHES.index(self._recipe.batch), **options) as settings:
            device = self._devices.get(None)
            _native.run_files(device, self._graph, sources, targets, settings, progress)

    def __reduce__(self) -> tuple[object, ...]:
        return from_recipe, tuple(self._recipe)

    def __repr__(self) -> str:
        (_, text), *settings, (_, then) = self._recipe._asdict().items()
        first = f"sfumo.Pipeline({text!r}{''.join(f', {k}={v!r}' for k, v in settings if v)})"
        return " | ".join([first, *map(repr, then)])


def from_recipe(*fields: Any) -> Pipeline:
    """Stored pickles name this function."""
    pipeline = Pipeline.__new__(Pipeline)
    pipeline._follow(Recipe(*fields))
    return pipeline


@functools.lru_cache(8)
def resident(recipe: Recipe) -> Pipeline:
    """A Dask worker's own copy, which keeps its device and plans from task to task."""
    pipeline = from_recipe(*recipe)
    pipeline._is_cached = True
    return pipeline


@functools.lru_cache(8)
def shared_devices(name: str, threads: int) -> Devices:
    """For the stage functions, which would otherwise start threads for each set of options."""
    return Devices(name, threads, None)


def forget_devices() -> None:
    """A forked child has none of their threads, and may find their locks held."""
    _native.set_main_thread(threading.get_ident())
    shared_devices.cache_clear()
    for pipeline in alive:
        pipeline._plan.cache_clear()
        pipeline._runs.clear()
        pipeline._devices.opened.clear()


alive: weakref.WeakSet[Pipeline] = weakref.WeakSet()
_native.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=forget_devices)
