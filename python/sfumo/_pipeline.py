"""Pipelines, and the plans that they keep."""

import functools
import os
import weakref
from typing import Any, Literal, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from . import _dlpack, _native
from ._devices import Devices

KEPT_PLANS = 16

Tensor = TypeVar("Tensor", bound=_dlpack.Tensor)
Recipe = tuple[str, str, int, Any]


class Plan(NamedTuple):
    handle: "_native.Plan"
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    explanation: str


def make_plan(
    graph: "_native.Graph",
    devices: Devices,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    cuda_index: int | None,
    whole: "_native.Range | None" = None,
) -> Plan:
    form = (dtype.str[1:], shape)
    handle, (code, result), explanation = _native.plan(devices.get(cuda_index), graph, form, whole)
    return Plan(handle, result, np.dtype(code), explanation)


def refuse_mask(array: object) -> None:
    if hasattr(array, "mask") and np.ma.is_masked(array):
        raise ValueError("sfumo would ignore this array's mask: pass array.filled(value) instead")


class Pipeline:
    """Stages written as on the command line, such as "gray | blur --sigma 2".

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
        precision: Literal["fp32", "fp16"] | None = None,
    ) -> None:
        self._recipe: Recipe = (text, device, threads, precision)
        self._is_cached = False  # so its caller counts on the files being read at each call
        self._use(_native.parse(os.fsencode(text)), Devices(device, threads, precision))
        _, self._reads_files = _native.describe(self._parsed)
        alive.add(self)

    def _use(self, graph: "_native.Graph", devices: Devices) -> None:
        planner = functools.partial(make_plan, graph, devices)
        self._plan = functools.lru_cache(KEPT_PLANS)(planner)
        self._parsed, self._devices = graph, devices

    def _refresh(self) -> None:
        if _native.is_stale(self._parsed, self._is_cached):
            self._use(_native.parse(os.fsencode(self._recipe[0])), self._devices)

    @property
    def _graph(self) -> "_native.Graph":
        self._refresh()
        return self._parsed

    @overload
    def __call__(self, array: NDArray[Any], out: None = None) -> NDArray[Any]: ...
    @overload
    def __call__(self, array: Tensor, out: None = None) -> Tensor: ...
    @overload
    def __call__(self, array: _dlpack.Tensor, out: Tensor) -> Tensor: ...
    def __call__(self, array: Any, out: Any = None) -> Any:
        """Returns the result: in `out`, which may be `array`, or else in a new array like it."""
        if type(array) is not np.ndarray:
            refuse_mask(array)
            if not isinstance(array, np.ndarray):
                return self._call_on_tensors(array, out)
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        if out is not None and type(out) is not np.ndarray:
            return self._call_on_tensors(array, out)
        if self._reads_files:
            self._refresh()
        handle, shape, dtype, _ = self._plan(array.dtype, array.shape, None)
        if out is None:
            out = np.empty(shape, dtype)
        rows = _native.run(handle, array, out, 0)
        return out if rows is None else out[:rows]

    def _call_on_part(self, part: NDArray[Any], whole: "_native.Range | None") -> NDArray[Any]:
        """Takes white from the range of the whole picture's samples, if that is given."""
        self._refresh()
        part = part.astype(part.dtype.newbyteorder("="), copy=False)
        handle, shape, dtype, _ = self._plan(part.dtype, part.shape, None, whole)
        result = np.empty(shape, dtype)
        _native.run(handle, part, result, 0)
        return result

    def _plan_for(self, source: object, cuda_index: int | None) -> Plan:
        self._refresh()
        code, shape = _native.form(source)
        return self._plan(np.dtype(code), shape, cuda_index)

    def _call_on_tensors(self, array: Any, out: Any) -> Any:
        refuse_mask(out)
        leader = out if _dlpack.cuda_index(array) is None else array
        index = _dlpack.cuda_index(leader)
        stream = 0 if index is None else _dlpack.current_stream(leader)
        source = _dlpack.view(array, stream)
        plan = self._plan_for(source, index)
        if out is None:
            out = _dlpack.empty_like(array, plan.shape, plan.dtype)
        target = _dlpack.view(out, stream)
        rows = _native.run(plan.handle, source, target, stream)
        if _dlpack.has_unknown_stream(array) or _dlpack.has_unknown_stream(out):
            _native.finish(plan.handle)
        return out if rows is None else out[:rows]

    def explain(self, array: _dlpack.Tensor) -> str:
        """The device, steps and memory of the plan for such an array, for people to read."""
        return self._plan_for(_dlpack.view(array, 0), _dlpack.cuda_index(array)).explanation

    def __reduce__(self) -> tuple[object, ...]:
        return from_recipe, self._recipe

    def __repr__(self) -> str:
        text, device, threads, precision = self._recipe
        return f"sfumo.Pipeline({text!r}, {device=}, {threads=}, {precision=})"


def from_recipe(text: str, device: str, threads: int, precision: Any) -> Pipeline:
    """Stored pickles name this function."""
    return Pipeline(text, device, threads, precision=precision)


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
    shared_devices.cache_clear()
    for pipeline in alive:
        pipeline._plan.cache_clear()
        pipeline._devices.opened.clear()


alive: weakref.WeakSet[Pipeline] = weakref.WeakSet()
os.register_at_fork(after_in_child=forget_devices)
