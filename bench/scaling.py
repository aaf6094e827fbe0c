"""What more threads gain, beside what they gain for bare arithmetic and for a copy."""

from collections.abc import Callable, Iterable, Iterator

import cases
from cpu import filter_table
from cpu_rows import Setting, time_row
from library import Array, Device, Job
from limits import Peak, copy_of
from measure import CORES, REST, Runner, Table, ms, race, times

import models

COUNTS = (1, 2, 4, 8, 16)
PRODUCTS = 10**9


def timed(calls: Iterable[Callable[[], object]], rounds: int = 7) -> list[float]:
    return race([Runner(call) for call in calls], rounds, REST)


def add_row(table: Table, name: str, taken: list[float], copy: str = "") -> None:
    table.add(name, *map(ms, taken), times(taken[0] / taken[-1]), copy)


def add_job(table: Table, devices: list[Device], name: str, pipeline: str, source: Array) -> None:
    jobs = [Job(device, pipeline, source) for device in devices]
    *taken, copy = timed([*jobs, copy_of(devices[-1], source.nbytes + jobs[0].result().nbytes)])
    add_row(table, name, taken, ms(copy))


def on_two() -> Iterator[Table]:
    if COUNTS[-1] <= CORES:
        rows = (time_row(case, Setting(threads=2)) for case in cases.headline())
        yield filter_table("cpu-two-of-many", rows, threads=2)


def gains() -> Iterator[Table]:
    if COUNTS[-1] > CORES:
        print(f"cpu-scaling needs {COUNTS[-1]} cores: left as it is")
        return
    head = [*(f"{n} thr." for n in COUNTS), "Gain", f"A copy on {COUNTS[-1]}"]
    table = Table("cpu-scaling", ["3840x2160, ms", *head])
    devices = [Device("cpu", count) for count in COUNTS]

    peaks = [Peak("floats", count, False) for count in COUNTS]
    taken = [t * PRODUCTS / peak.products for t, peak in zip(timed(peaks), peaks, strict=True)]
    add_row(table, "Limit: a billion multiply-adds in registers", taken)
    copies = [copy_of(device, 2 * 4 * 3840 * 2160) for device in devices]
    add_row(table, "Limit: a copy, f32 x1", timed(copies))

    for case in cases.headline():
        add_job(table, devices, case.name, case.pipeline, case.picture(3840, 2160))
    add_job(table, devices, "SUSAN", "corners", cases.photograph_4k())
    network, picture = models.vgg7().pipeline(), cases.noise(320, 180)
    add_row(table, "vgg_7, 320x180", timed((Job(each, network, picture) for each in devices), 3))
    table.note(f"{cases.device_name('cpu')}.")
    yield table


SECTIONS = [on_two, gains]
