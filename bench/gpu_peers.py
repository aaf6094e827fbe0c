"""NPP, CuPy and OpenCV's OpenCL, each on data that is already on the card."""

import ctypes as c
import itertools
from collections.abc import Callable
from typing import Any

import cupy
import cv2
from cases import SIGMAS, Case
from cupyx.scipy import ndimage
from library import Array
from measure import Runner
from npp import BORDER_REPLICATE, Pair, Rectangle, context

SETS = 4  # pairs of buffers that take turns, so that no input is still in the L2 cache
NPP_METHODS = {"nearest": 1, "linear": 2, "cubic": 4, "area": 8}
NPP_MASKS = {5: 201, 15: 800}


def on_cuda(source: Array, call: Callable[[Any, Any], object], out: Array | None = None) -> Runner:
    first = cupy.asarray(source)
    like = source if out is None else out
    pairs = itertools.cycle(
        [(first.copy(), cupy.empty(like.shape, like.dtype)) for _ in range(SETS)]
    )
    return Runner(lambda: call(*next(pairs)), cupy.cuda.runtime.deviceSynchronize)


def npp(case: Case, source: Array) -> list[Runner]:
    """Each NPP function that does the job. NPP's only border is replication."""
    library = c.CDLL("libnppif.so")
    size, step = Pair(source.shape[1], source.shape[0]), source.strides[0]
    suffix = f"Border_{'8u' if case.kind == 'u8' else '32f'}_C{case.channels}R_Ctx"
    gaussian = cv2.getGaussianKernel(case.size, SIGMAS.get(case.size, 0), cv2.CV_32F)
    taps = cupy.asarray(gaussian if case.kernel is None else case.kernel)

    def runner(name: str, settings: Callable[[], tuple[object, ...]]) -> Runner:
        function = library[f"nppiFilter{name}{suffix}"]

        def call(a: Any, b: Any) -> None:
            pictures = (
                c.c_void_p(a.data.ptr),
                step,
                size,
                Pair(),
                c.c_void_p(b.data.ptr),
                step,
                size,
            )
            if status := function(*pictures, *settings(), BORDER_REPLICATE, context()):
                raise RuntimeError(f"NPP error {status} from {name}")

        return on_cuda(source, call)

    if case.kernel is not None:
        window, anchor = Pair(case.size, case.size), Pair(case.size // 2, case.size // 2)
        return [runner("", lambda: (c.c_void_p(taps.data.ptr), window, anchor))]
    runners = [runner("GaussAdvanced", lambda: (case.size, c.c_void_p(taps.data.ptr)))]
    if case.size in NPP_MASKS:
        runners.append(runner("Gauss", lambda: (NPP_MASKS[case.size],)))
    return runners


def npp_resize(method: str, source: Array, out: Array) -> Runner:
    channels = source[0, 0].size
    kind = "8u" if source.itemsize == 1 else "32f"
    function = c.CDLL("libnppig.so")[f"nppiResize_{kind}_C{channels}R_Ctx"]

    def picture(array: Any) -> tuple[object, ...]:
        size = Pair(array.shape[1], array.shape[0])
        return c.c_void_p(array.data.ptr), array.strides[0], size, Rectangle(Pair(), size)

    def call(a: Any, b: Any) -> None:
        if status := function(*picture(a), *picture(b), NPP_METHODS[method], context()):
            raise RuntimeError(f"NPP error {status} from nppiResize")

    return on_cuda(source, call, out)


def cupy_filter(case: Case, source: Array) -> Runner:
    if case.kernel is not None:
        kernel = cupy.asarray(case.kernel)
        return on_cuda(source, lambda a, b: ndimage.correlate(a, kernel, b, "mirror"))
    sigma = SIGMAS[case.size]
    sigmas, reach = (sigma, sigma, 0)[: source.ndim], case.size // 2 / sigma
    return on_cuda(
        source,
        lambda a, b: ndimage.gaussian_filter(a, sigmas, output=b, mode="mirror", truncate=reach),
    )


def opencv_opencl(case: Case, source: Array) -> Runner:
    if not cv2.ocl.useOpenCL():
        raise RuntimeError("OpenCV finds no OpenCL GPU")
    upload: Any = cv2.UMat
    pairs = itertools.cycle([(upload(source), upload(source)) for _ in range(SETS)])
    return Runner(lambda: case.opencv(*next(pairs)), cv2.ocl.finish)
