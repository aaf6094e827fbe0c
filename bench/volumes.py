"""Filters through a stack, and on f64, beside SciPy and OpenCV."""

import functools
from collections.abc import Iterator

import cv2
import numpy as np
import scipy
from cpu import machine
from library import Device, Job
from limits import copy_of
from measure import CORES, REST, Runner, Table, ms, race, times
from scipy import ndimage

STACK = (256, 512, 512)

# SciPy's default border is reflect. It truncates integers after each axis, so its mean is up to
# three levels low.
FILTERS = {
    "blur --sigma 2,2,2": functools.partial(ndimage.gaussian_filter, sigma=2),
    "blur --sigma 4,4,4": functools.partial(ndimage.gaussian_filter, sigma=4),
    "box --size 5x5x5": functools.partial(ndimage.uniform_filter, size=5),
    "erode --size 5x5x5": functools.partial(ndimage.minimum_filter, size=5),
}

ON_DOUBLES = {
    "blur --sigma 2": functools.partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=2),
    "sobel --dx 1": functools.partial(cv2.Sobel, ddepth=-1, dx=1, dy=0),
    "resize --scale 0.5 --method area": functools.partial(
        cv2.resize, dsize=(1920, 1080), interpolation=cv2.INTER_AREA
    ),
}


def stacks() -> Iterator[Table]:
    shape = "x".join(map(str, STACK))
    table = Table("volumes", [f"{shape} u16", "sfumo, ms", "SciPy, ms", "Speed-up"])
    source = np.random.default_rng(1).integers(0, 65536, STACK, np.uint16)
    out = np.empty_like(source)
    for pipeline, peer in FILTERS.items():
        job = Job(Device("cpu", CORES), f"{pipeline} --border reflect", source)
        ours, theirs = race([Runner(job), Runner(functools.partial(peer, source, output=out))], 3)
        assert np.abs(np.subtract(job.result(), out, dtype=np.int32)).max() <= 3, pipeline
        table.add(f"`{pipeline}`", ms(ours), ms(theirs), times(theirs / ours))
    table.note(f"{machine().split(';')[0]}; SciPy {scipy.__version__}, which uses one.")
    yield table


def doubles() -> Iterator[Table]:
    table = Table("doubles", ["3840x2160 f64", "sfumo, ms", "A copy", "OpenCV, ms", "Speed-up"])
    source = np.random.default_rng(1).random((2160, 3840))
    cv2.setNumThreads(CORES)
    for pipeline, peer in ON_DOUBLES.items():
        job, out = Job(Device("cpu", CORES), pipeline, source), peer(source)
        limit = copy_of(job.device, source.nbytes + out.nbytes)
        runners = [Runner(job), Runner(limit), Runner(functools.partial(peer, source, dst=out))]
        ours, copy, theirs = race(runners, rest=REST)
        assert np.abs(job.result() - out).max() < 1e-12, pipeline
        table.add(f"`{pipeline}`", ms(ours), ms(copy), ms(theirs), times(theirs / ours))
    table.note(machine())
    yield table


SECTIONS = [stacks, doubles]
