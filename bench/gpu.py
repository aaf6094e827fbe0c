"""The tables for an NVIDIA GPU, through CUDA and through OpenCL."""

import statistics
from collections.abc import Iterator, Sequence
from functools import cache

import cases
import cv2
import gpu_peers as peers
import numpy as np
from cases import Case
from gpu_limits import copy_ms, limit_ms, link_ms
from library import DEVICE, HOST, PINNED, Array, Device, Job
from measure import Runner, Table, ms, race, times

WIDTH, HEIGHT = 7680, 4320
DEVICES = [Device("cuda"), Device("opencl:gpu")]
LIMITS = ["Share of a copy", "Limit, ms", "Share of limit"]
FILTERS = [
    cases.gaussian(5, "u8", 1),
    *(cases.gaussian(size, "u8", 3) for size in (5, 15, 31)),
    *(cases.gaussian(size, "f32", 1) for size in (5, 15)),
    *(cases.dense(size, "f32", 1) for size in (3, 7)),
]
RESIZES = [
    *((method, 2, "u8", 3) for method in ("nearest", "linear", "cubic")),
    ("cubic", 2, "u8", 1),
    ("cubic", 2, "f32", 1),
    *((method, 0.3, "u8", 3) for method in ("linear", "cubic", "area")),
    ("nearest", 0.3, "u8", 3),
    *(("area", scale, "u8", 3) for scale in (0.5, 0.025)),
]

noise = cache(cases.noise)


def jobs_for(pipeline: str, source: Array, memory: int = DEVICE) -> list[Job]:
    return [Job(device, pipeline, source, memory, peers.SETS) for device in DEVICES]


def runners_of(jobs: list[Job]) -> list[Runner]:
    return [Runner(job, job.device.finish) for job in jobs]


def percent(ratio: float) -> str:
    return f"{100 * ratio:.0f}%"


@cache
def card() -> str:
    return f"{cases.device_name('cuda')}."


def check(case: Case, jobs: Sequence[Job], expected: Array) -> None:
    cuda, opencl = (job.result() for job in jobs)
    error = cv2.norm(cuda, expected, cv2.NORM_INF)
    assert error <= case.tolerance, f"{case.name} differs from OpenCV by {error}"
    assert np.array_equal(cuda, opencl), f"{case.name} differs between CUDA and OpenCL"


def limit_cells(case: Case, source: Array, result: Array, taken: float) -> list[str]:
    copy = copy_ms(case.work.read * source.nbytes + result.nbytes)
    limit = limit_ms(case.work, source, result)
    return [percent(copy / taken), ms(limit), percent(limit / taken)]


def filters() -> Iterator[Table]:
    head = ["7680x4320, ms", "CUDA", "OpenCL", "NPP", "OpenCV OpenCL", "CuPy", *LIMITS, "Speed-up"]
    table, ratios, lags = Table("gpu-filters", head), [], []
    for case in FILTERS:
        source = noise(WIDTH, HEIGHT, case.kind, case.channels)
        jobs, expected = jobs_for(case.pipeline, source), case.opencv(source, None)
        others = [peers.opencv_opencl(case, source), peers.cupy_filter(case, source)]
        runners = [*runners_of(jobs), *others, *peers.npp(case, source)]
        cuda, opencl, opencv, cupy, *npp = race(runners, rounds=5)
        check(case, jobs, expected)
        ratios.append(min(*npp, opencv, cupy) / cuda)
        lags.append(opencl / cuda)
        cells = map(ms, (cuda, opencl, min(npp), opencv, cupy))
        table.add(case.name, *cells, *limit_cells(case, source, expected, cuda), times(ratios[-1]))
    mean = statistics.geometric_mean(ratios)
    table.note(f"Against the best peer: geometric mean {times(mean)}, least {min(ratios):.2f}x.")
    table.note(f"OpenCL takes at most {max(lags):.2f} times as long as CUDA. {card()}")
    yield table


def shapes() -> Iterator[Table]:
    table = Table("gpu-shapes", ["7680x4320, ms", "CUDA", "OpenCL", *LIMITS])
    for case in cases.other_shapes():
        source = noise(WIDTH - case.narrower, HEIGHT, case.kind, case.channels)
        jobs, expected = jobs_for(case.pipeline, source), case.opencv(source, None)
        cuda, opencl = race(runners_of(jobs), rounds=5)
        check(case, jobs, expected)
        table.add(case.name, ms(cuda), ms(opencl), *limit_cells(case, source, expected, cuda))
    table.note(card())
    yield table


def resizing() -> Iterator[Table]:
    head = ["To or from 7680x4320, ms", "CUDA", "OpenCL", "NPP", *LIMITS, "Speed-up"]
    table = Table("gpu-resizing", head)
    for method, scale, kind, channels in RESIZES:
        case, smaller = cases.resize(method, scale, kind, channels), 2 if scale > 1 else 1
        source = noise(WIDTH // smaller, HEIGHT // smaller, kind, channels)
        jobs, expected = jobs_for(case.pipeline, source), case.opencv(source, None)
        npp = peers.npp_resize(method, source, expected)
        cuda, opencl, theirs = race([*runners_of(jobs), npp], rounds=5)
        check(case, jobs, expected)
        cells = [*map(ms, (cuda, opencl, theirs)), *limit_cells(case, source, expected, cuda)]
        table.add(case.name, *cells, times(theirs / cuda))
    table.note(card())
    yield table


def others() -> Iterator[Table]:
    table = Table("gpu-others", ["Job, ms", "CUDA", "OpenCL", "Limit, ms", "Share of limit"])

    def add(name: str, results: list[float], limit: float) -> None:
        table.add(name, *map(ms, results), ms(limit), percent(limit / results[0]))

    case = cases.gaussian(5, "u8", 3)
    source = case.picture(1920, 1080)
    for name, memory in ("pinned", PINNED), ("ordinary", HOST):
        jobs = jobs_for(case.pipeline, source, memory)
        results = race(runners_of(jobs))
        for job in jobs:
            case.check(job.result(), source)
        add(f"1080p RGB Gaussian 5, from and to {name} memory", results, link_ms(source.nbytes))

    photo = cases.photograph_4k()
    jobs, on_cpu = jobs_for("corners", photo), Job(Device("cpu"), "corners", photo)
    results = race(runners_of(jobs))
    on_cpu()
    found = np.count_nonzero(on_cpu.result()[:, 2])
    for job in jobs:
        np.testing.assert_array_equal(job.result()[:found], on_cpu.result()[:found])
    add(f"SUSAN, 4K photograph, {found:,} corners, sorted", results, copy_ms(photo.nbytes))

    for name, (shape, index) in cases.SLICES.items():
        source = cases.noise(int(np.prod(shape[1:])), shape[0], channels=1).reshape(shape)
        jobs, expected = jobs_for(f"slice --index '{index}'", source), cases.sliced(source, index)
        results = race(runners_of(jobs))
        for job in jobs:
            np.testing.assert_array_equal(job.result(), expected)
        add(f"Slice: {name}", results, copy_ms(2 * expected.nbytes))
    table.note(card())
    yield table


SECTIONS = [filters, shapes, resizing, others]
