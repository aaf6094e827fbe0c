"""The tables for an NVIDIA GPU, through CUDA and through OpenCL."""

import statistics
from collections.abc import Iterator

import cases
import gpu_peers as peers
import numpy as np
from library import DEVICE, HOST, PINNED, Array, Device, Job
from measure import Runner, Table, ms, race, times

WIDTH, HEIGHT = 7680, 4320
DEVICES = [Device("cuda"), Device("opencl:gpu")]


def jobs_for(pipeline: str, source: Array, memory: int = DEVICE) -> list[Job]:
    return [Job(device, pipeline, source, memory, peers.SETS) for device in DEVICES]


def runners_of(jobs: list[Job]) -> list[Runner]:
    return [Runner(job, job.device.finish) for job in jobs]


def percent(ratio: float) -> str:
    return f"{100 * ratio:.0f}%"


def card() -> str:
    return f"{cases.device_name('cuda')}."


def filters() -> Iterator[Table]:
    head = ["7680x4320, ms", "CUDA", "OpenCL", "NPP", "OpenCV OpenCL", "CuPy", "Share of a copy"]
    table, ratios, lags = Table("gpu-filters", [*head, "Speed-up"]), [], []
    for case in [
        cases.gaussian(5, "u8", 1),
        *(cases.gaussian(size, "u8", 3) for size in (5, 15, 31)),
        *(cases.gaussian(size, "f32", 1) for size in (5, 15)),
        *(cases.dense(size, "f32", 1) for size in (3, 7)),
    ]:
        source = case.picture(WIDTH, HEIGHT)
        jobs = jobs_for(case.pipeline, source)
        others = [
            peers.copy(source),
            peers.opencv_opencl(case, source),
            peers.cupy_filter(case, source),
        ]
        runners = [*runners_of(jobs), *others, *peers.npp(case, source)]
        cuda, opencl, copy, opencv, cupy, *npp = race(runners, rounds=5)
        for job in jobs:
            case.check(job.result(), source)
        ratios.append(min(*npp, opencv, cupy) / cuda)
        lags.append(opencl / cuda)
        cells = map(ms, (cuda, opencl, min(npp), opencv, cupy))
        table.add(case.name, *cells, percent(copy / cuda), times(ratios[-1]))
    mean = statistics.geometric_mean(ratios)
    table.note(f"Against the best peer: geometric mean {times(mean)}, least {min(ratios):.2f}x.")
    table.note(f"OpenCL takes at most {max(lags):.2f} times as long as CUDA. {card()}")
    yield table


def shapes() -> Iterator[Table]:
    table = Table("gpu-shapes", ["7680x4320, ms", "CUDA", "OpenCL", "Share of a copy"])
    for case in cases.other_shapes():
        source = case.picture(WIDTH, HEIGHT)
        jobs = jobs_for(case.pipeline, source)
        cuda, opencl, copy = race([*runners_of(jobs), peers.copy(source)], rounds=5)
        case.check(jobs[0].result(), source)
        assert np.array_equal(jobs[0].result(), jobs[1].result()), "CUDA and OpenCL differ"
        table.add(case.name, ms(cuda), ms(opencl), percent(copy / cuda))
    table.note(card())
    yield table


def resizing() -> Iterator[Table]:
    table = Table("gpu-resizing", ["To or from 7680x4320, ms", "CUDA", "OpenCL", "NPP", "Speed-up"])
    for method, scale, kind, channels in [
        *((method, 2, "u8", 3) for method in ("nearest", "linear", "cubic")),
        ("cubic", 2, "u8", 1),
        ("cubic", 2, "f32", 1),
        *((method, 0.3, "u8", 3) for method in ("linear", "cubic", "area")),
        *(("area", scale, "u8", 3) for scale in (0.5, 0.025)),
    ]:
        case = cases.resize(method, scale, kind, channels)
        source = case.picture(WIDTH // 2, HEIGHT // 2) if scale > 1 else case.picture(WIDTH, HEIGHT)
        jobs = jobs_for(case.pipeline, source)
        npp = peers.npp_resize(method, source, case.opencv(source, None))
        cuda, opencl, theirs = race([*runners_of(jobs), npp], rounds=5)
        for job in jobs:
            case.check(job.result(), source)
        table.add(case.name, ms(cuda), ms(opencl), ms(theirs), times(theirs / cuda))
    table.note(card())
    yield table


def others() -> Iterator[Table]:
    table = Table("gpu-others", ["Job, ms", "CUDA", "OpenCL", "Share of a copy"])
    case = cases.gaussian(5, "u8", 3)
    source = case.picture(1920, 1080)
    for name, memory in ("pinned", PINNED), ("ordinary", HOST):
        jobs = jobs_for(case.pipeline, source, memory)
        results = race(runners_of(jobs))
        for job in jobs:
            case.check(job.result(), source)
        table.add(f"1080p RGB Gaussian 5, from and to {name} memory", *map(ms, results), "")

    photo = cases.photograph_4k()
    jobs, on_cpu = jobs_for("corners", photo), Job(Device("cpu"), "corners", photo)
    results = race(runners_of(jobs))
    on_cpu()
    found = np.count_nonzero(on_cpu.result()[:, 2])
    for job in jobs:
        np.testing.assert_array_equal(job.result()[:found], on_cpu.result()[:found])
    table.add(f"SUSAN, 4K photograph, {found:,} corners, sorted", *map(ms, results), "")

    for name, (shape, index) in cases.SLICES.items():
        source = cases.noise(int(np.prod(shape[1:])), shape[0], channels=1).reshape(shape)
        jobs, expected = jobs_for(f"slice --index '{index}'", source), cases.sliced(source, index)
        cuda, opencl, copy = race([*runners_of(jobs), peers.copy(expected.copy())])
        for job in jobs:
            np.testing.assert_array_equal(job.result(), expected)
        table.add(f"Slice: {name}", ms(cuda), ms(opencl), percent(copy / cuda))
    table.note(card())
    yield table


SECTIONS = [filters, shapes, resizing, others]
