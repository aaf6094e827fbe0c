"""Halide's versions of the graphs, one for each autoscheduler, kept compiled in the build."""

import ctypes as c
import hashlib
import subprocess
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import halide as hl
import numpy as np
from library import BUILD, Array

VERSION = version("halide")
TARGET = hl.get_target_from_environment().with_feature(hl.TargetFeature.NoAsserts)
SCHEDULERS = ["Adams2019", "Mullapudi2016", "Li2018"]
x, y, channel = hl.Var("x"), hl.Var("y"), hl.Var("channel")


def define(value: Any) -> Any:
    function = hl.Func()
    function[x, y] = value
    return function


def total(terms: Sequence[Any]) -> Any:
    return sum(terms[1:], terms[0])


def derivatives(picture: Any) -> tuple[Any, Any]:
    grey = define(hl.i16(hl.BoundaryConditions.repeat_edge(picture)[x, y]))
    down = define(grey[x, y - 1] + 2 * grey[x, y] + grey[x, y + 1])
    fall = define(grey[x, y + 1] - grey[x, y - 1])
    dx = define(hl.f32(down[x + 1, y] - down[x - 1, y]))
    return dx, define(hl.f32(fall[x - 1, y] + 2 * fall[x, y] + fall[x + 1, y]))


def gradient(picture: Any) -> Any:
    dx, dy = derivatives(picture)
    return define(hl.sqrt(dx[x, y] * dx[x, y] + dy[x, y] * dy[x, y]))


def separable(source: Any, taps: Sequence[float]) -> Any:
    weights = [(i - len(taps) // 2, hl.f32(float(tap))) for i, tap in enumerate(taps)]
    down = define(total([source[x, y + i] * tap for i, tap in weights]))
    return define(total([down[x + i, y] * tap for i, tap in weights]))


def difference(picture: Any) -> Any:
    source = hl.BoundaryConditions.repeat_edge(picture)
    fine = separable(source, cv2.getGaussianKernel(7, 1.0).ravel().tolist())
    coarse = separable(source, cv2.getGaussianKernel(11, 1.6).ravel().tolist())
    return define(fine[x, y] - coarse[x, y])


def harris(picture: Any) -> Any:
    dx, dy = derivatives(picture)
    products = [define(a[x, y] * b[x, y]) for a, b in [(dx, dx), (dx, dy), (dy, dy)]]
    xx, xy, yy = (separable(product, [1, 1, 1])[x, y] for product in products)
    response = xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy)
    return define(response * hl.f32((12 * 255.0) ** -4))


def blend(front: Any, back: Any, mask: Any) -> Any:
    share, mixed = hl.u16(mask[x, y]), hl.Func()
    both = hl.u16(front[channel, x, y]) * share + hl.u16(back[channel, x, y]) * (255 - share)
    mixed[channel, x, y] = hl.u8((both + 127) / 255)
    return mixed


def fix_shape(buffer: Any, array: Array) -> None:
    """With constant sizes and strides, Halide compiles for this one shape."""
    for axis, (extent, stride) in enumerate(
        zip(array.shape[::-1], array.strides[::-1], strict=True)
    ):
        buffer.dim(axis).set_bounds(0, extent).set_stride(stride // array.itemsize)
    buffer.set_estimates([(0, extent) for extent in array.shape[::-1]])


def compiled(
    name: str, make: Callable[..., Any], inputs: Sequence[Array], out: Array, *details: object
) -> Path:
    """The library of the scheduled pipeline that `make` gives for its pictures."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("halide*")))
    key = hashlib.sha256(sources + f"{TARGET}{VERSION}{out.shape}{out.dtype}{details}".encode())
    path = BUILD / "halide" / f"{name}-{key.hexdigest()[:8]}.so"
    if path.exists():
        return path
    path.parent.mkdir(exist_ok=True)
    pictures = [
        hl.ImageParam(hl.UInt(8) if array.dtype == np.uint8 else hl.Float(32), array.ndim)
        for array in inputs
    ]
    for picture, array in zip(pictures, inputs, strict=True):
        fix_shape(picture, array)
    code, runtime = path.with_suffix(".o"), path.with_name(f"runtime-{VERSION}-{TARGET}.o")
    if not runtime.exists():
        hl.compile_standalone_runtime(str(runtime), TARGET)
    alone = TARGET.with_feature(hl.TargetFeature.NoRuntime)
    make(*pictures).compile_to_object(str(code), pictures, "run", alone)
    subprocess.run(["cc", "-shared", "-o", path, code, runtime, "-lpthread", "-ldl"], check=True)
    return path


class Buffer(c.Structure):
    """halide_buffer_t"""

    _fields_ = [
        ("device", c.c_uint64 * 2),
        ("host", c.c_void_p),
        ("flags", c.c_uint64),
        ("type", c.c_uint8 * 4),
        ("rank", c.c_int32),
        ("axes", c.POINTER(c.c_int32)),
        ("padding", c.c_void_p),
    ]


def describe(array: Array) -> Buffer:
    axes = zip(array.shape[::-1], array.strides[::-1], strict=True)
    fields = [n for extent, stride in axes for n in (0, extent, stride // array.itemsize, 0)]
    kind = (1 if array.dtype == np.uint8 else 2, 8 * array.itemsize, 1, 0)
    return Buffer((0, 0), array.ctypes.data, 0, kind, array.ndim, (c.c_int32 * 12)(*fields))


def call(path: Path, arrays: Sequence[Array], threads: int) -> Callable[[], object]:
    """A call that fills the last of the arrays, which must outlive it."""
    library = c.CDLL(str(path))
    library.halide_set_num_threads(threads)
    buffers = [c.pointer(describe(array)) for array in arrays]
    return lambda: library.run(*buffers)


def load(
    graph: Callable[..., Any], inputs: Sequence[Array], out: Array, scheduler: str, threads: int
) -> Callable[[], object]:
    def make(*pictures: Any) -> Any:
        plugin = next(Path(hl.install_dir()).rglob(f"*autoschedule_{scheduler.lower()}.so"))
        hl.load_plugin(str(plugin))
        result = graph(*pictures)
        fix_shape(result.output_buffer(), out)
        result.set_estimates([(0, extent) for extent in out.shape[::-1]])
        pipeline = hl.Pipeline(result)
        options = hl.AutoschedulerParams(scheduler, {"parallelism": str(threads)})
        pipeline.apply_autoscheduler(TARGET, options)
        return pipeline

    path = compiled(graph.__name__, make, inputs, out, scheduler, threads)
    return call(path, [*inputs, out], threads)
