"""The vision stages: beside OpenCV on the CPU, and beside NPP on a GPU.

Run by itself, it only prints. While tuning, `vision.py --rough rank median` times the rows of
vision_rank.py whose names contain "median", in CPU time on one thread.
"""

import argparse
import functools
import importlib
import itertools
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cases
import cv2
import numpy as np
from cpu import machine
from library import DEVICE, Array, Device, GraphJob, Job
from measure import CORES, REST, Runner, Table, ms, race, times
from vision_rows import Call, Row

CPU_SIZE, GPU_SIZE = (3840, 2160), (7680, 4320)
SETS = 4  # of buffers that take turns, so that no input is still in the GPU's L2 cache
FAMILIES = sorted(
    name
    for path in Path(__file__).parent.glob("vision_*.py")
    if (name := path.stem.removeprefix("vision_")) != "rows"
)


def rows_of(families: Sequence[str], size: tuple[int, int], word: str) -> Iterator[Row]:
    for family in families:
        rows = importlib.import_module(f"vision_{family}").rows(*size)
        yield from (row for row in rows if word.lower() in row.name.lower())


def result_of(job: GraphJob, row: Row) -> Array:
    job()
    return job.result() if row.batch else job.filled()


def copy_like(device: Device, row: Row, result: Array, *settings: int) -> Job:
    """Moves as many bytes, read and written, as the row's inputs and result have."""
    size = sum(array.nbytes for array in [*row.inputs.values(), result]) // 2
    return Job(device, "slice --index :", np.ones(size, np.uint8), *settings)


def checked_peer(row: Row, result: Array) -> Call:
    call = functools.partial(row.opencv, np.zeros_like(result), *row.inputs.values())
    row.check(result, call())
    return call


def cpu_calls(device: Device, row: Row) -> list[Call]:
    """sfumo, a copy and OpenCV."""
    job = GraphJob(device, row.pipeline, row.inputs, batch=row.batch)
    result = result_of(job, row)
    return [job, copy_like(device, row, result), checked_peer(row, result)]


def summary(ratios: Sequence[float]) -> str:
    return f"Geometric mean {times(statistics.geometric_mean(ratios))}, least {times(min(ratios))}."


def on_cpu(families: Sequence[str] = FAMILIES, word: str = "") -> Iterator[Table]:
    table = Table("cpu-vision", ["3840x2160, ms", "sfumo", "A copy", "OpenCV", "Speed-up"])
    device, ratios = Device("cpu", CORES), []
    cv2.setNumThreads(CORES)
    for row in rows_of(families, CPU_SIZE, word):
        ours, copy, theirs = race([Runner(call) for call in cpu_calls(device, row)], 7, REST)
        ratios.append(theirs / ours)
        table.add(row.name, ms(ours), ms(copy), ms(theirs), times(ratios[-1]))
    table.note(f"{summary(ratios)} {machine()}")
    yield table


def least_cpu_time(call: Call) -> float:
    spent: list[float] = []
    while len(spent) < 2 or (len(spent) < 9 and sum(spent) < 100):
        start = time.thread_time()
        call()
        spent.append((time.thread_time() - start) * 1e3)
    return min(spent)


def roughly(families: Sequence[str], word: str) -> None:
    cv2.setNumThreads(1)
    for row in rows_of(families, CPU_SIZE, word):
        ours, copy, theirs = map(least_cpu_time, cpu_calls(Device("cpu", 1), row))
        print(f"{row.name}: {ms(ours)} ms, a copy {ms(copy)}, OpenCV {ms(theirs)}:", end=" ")
        print(times(theirs / ours), flush=True)


def npp_runner(row: Row, result: Array) -> list[Runner]:
    import cupy  # only a machine with a GPU has it

    if not row.npp:
        return []
    arrays = result, *row.inputs.values()
    calls = itertools.cycle([row.npp(*map(cupy.asarray, arrays)) for _ in range(SETS)])
    return [Runner(lambda: next(calls)(), cupy.cuda.runtime.deviceSynchronize)]


def on_gpu(families: Sequence[str] = FAMILIES, word: str = "") -> Iterator[Table]:
    head = ["7680x4320, ms", "CUDA", "OpenCL", "Share of a copy", "NPP", "Speed-up"]
    table, ratios = Table("gpu-vision", head), []
    cpu, *devices = Device("cpu"), Device("cuda"), Device("opencl:gpu")
    for row in rows_of(families, GPU_SIZE, word):
        result = result_of(GraphJob(cpu, row.pipeline, row.inputs, batch=row.batch), row)
        jobs = [GraphJob(on, row.pipeline, row.inputs, DEVICE, SETS, row.batch) for on in devices]
        for job in jobs:
            if not np.array_equal(result_of(job, row), result):
                raise AssertionError(f"{row.name} differs from the CPU's result")
        ours = [*jobs, copy_like(devices[0], row, result, DEVICE, SETS)]
        runners = [Runner(job, job.device.finish) for job in ours]
        cuda, opencl, copy, *npp = race([*runners, *npp_runner(row, result)], 3)
        ratios += [theirs / cuda for theirs in npp]
        peer = (ms(*npp), times(ratios[-1])) if npp else ("", "")
        table.add(row.name, ms(cuda), ms(opencl), f"{copy / cuda:.0%}", *peer)
    table.note(f"{summary(ratios) if ratios else ''} {cases.device_name('cuda')}.")
    yield table


SECTIONS = [on_cpu, on_gpu]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rough", action="store_true")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("word", nargs="?", default="")
    given = parser.parse_args()
    if given.rough:
        roughly([given.family], given.word)
    else:
        list((on_gpu if given.gpu else on_cpu)([given.family], given.word))
