"""The CPU's tables, beside peers with the same number of threads."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from itertools import chain

import cases
import cv2
import numpy as np
from cases import Case
from cpu_rows import Setting, Timing, time_apart, time_row
from library import Device, Job
from measure import CORES, REST, Runner, Table, ms, race, times


def machine(threads: int = CORES) -> str:
    return f"{cases.device_name('cpu')}, {threads} threads; OpenCV {cv2.__version__}."


def against_opencv(case: Case, size: tuple[int, int]) -> tuple[float, float]:
    cv2.setNumThreads(CORES)
    source = case.picture(*size)
    job, out = Job(Device("cpu", CORES), case.pipeline, source), case.opencv(source, None)
    ours, theirs = race([Runner(job), Runner(lambda: case.opencv(source, out))], 21, REST)
    case.check(job.result(), source)
    return ours, theirs


def summary(ratios: Sequence[float]) -> str:
    return f"{times(statistics.geometric_mean(ratios))}, least {times(min(ratios))}"


def filter_table(name: str, rows: Iterable[Timing], threads: int = CORES) -> Table:
    head = ["3840x2160", "sfumo, ms", "Limit, ms", "Share of limit", "OpenCV, ms", "Speed-up"]
    table, ratios = Table(name, head), []
    for row in rows:
        ratios.append(row.opencv / row.ours)
        table.add(row.name, ms(row.ours), *row.limit_cells(), ms(row.opencv), times(ratios[-1]))
    table.note(f"Geometric mean {summary(ratios)}. {machine(threads)}")
    return table


def gaussian_table(rows: Sequence[Timing]) -> Table:
    head = ["3840x2160", "sfumo, ms", "libvips, ms", "Speed-up", "Halide, ms", "Speed-up"]
    table, rows = Table("cpu-gaussians", head), [row for row in rows if row.halide]
    for row in rows:
        peers = [cell for t in (row.vips, row.halide) for cell in (ms(t), times(t / row.ours))]
        table.add(row.name, ms(row.ours), *peers)
    table.note(
        f"Against Halide: geometric mean {summary([row.halide / row.ours for row in rows])}."
        f" {cases.device_name('cpu')}, {CORES} threads; Halide {version('halide')},"
        f" libvips {version('pyvips-binary')}."
    )
    return table


def filters() -> Iterator[Table]:
    rows = [time_row(case, Setting(peers=True)) for case in cases.headline()]
    yield filter_table("cpu-filters", rows)
    yield gaussian_table(rows)


def harder() -> Iterator[Table]:
    """The same rows at an odd size, and with no instructions later than AVX2."""
    settings = {"3839x2161": ["--odd"]}
    if "avx512" in cases.device_name("cpu"):
        settings["AVX2 only"] = ["--avx2"]
    columns = [time_apart("--peers", *flags) for flags in settings.values()]
    head = [(f"{name}, ms", "Share of limit", "Over OpenCV", "Over Halide") for name in settings]
    table = Table("cpu-harder", ["Filter", *chain(*head)])
    for rows in zip(*columns, strict=True):
        cells = [
            (ms(row.ours), row.limit_cells()[1], times(row.opencv / row.ours), row.over_halide())
            for row in rows
        ]
        table.add(rows[0].name, *chain(*cells))
    for name, column in zip(settings, columns, strict=True):
        over_opencv = summary([row.opencv / row.ours for row in column])
        over_halide = summary([row.halide / row.ours for row in column if row.halide])
        table.note(f"{name}: geometric mean {over_opencv}; over Halide {over_halide}.")
    table.note(machine())
    yield table


def shapes() -> Iterator[Table]:
    yield filter_table("cpu-shapes", (time_row(case, Setting()) for case in cases.other_shapes()))


def stages() -> Iterator[Table]:
    yield filter_table("cpu-stages", (time_row(case, Setting()) for case in cases.other_stages()))


def slice_against_copy(table: Table, name: str, shape: tuple[int, ...], index: str) -> None:
    device = Device("cpu", CORES)
    source = cases.noise(int(np.prod(shape[1:])), shape[0], channels=1).reshape(shape)
    job = Job(device, f"slice --index '{index}'", source)
    flat = job.result().ravel() + 1
    copy, out = Job(device, "slice --index :", flat), flat.copy()
    runners = [Runner(job), Runner(copy), Runner(lambda: np.copyto(out, flat))]
    ours, *copies = race(runners, rest=REST)
    np.testing.assert_array_equal(job.result(), cases.sliced(source, index))
    share = f"{100 * min(copies) / ours:.0f}%"
    table.add(f"Slice: {name}", ms(ours), "a copy", ms(min(copies)), share)


def others() -> Iterator[Table]:
    table = Table("cpu-others", ["Job", "sfumo, ms", "Peer", "Peer, ms", "Relative speed"])
    cv2.setNumThreads(CORES)
    device, photo = Device("cpu", CORES), cases.photograph_4k()
    job, out = Job(device, "corners", photo), np.empty(photo.shape, np.float32)
    ours, theirs = race(
        [Runner(job), Runner(lambda: cv2.cornerHarris(photo, 2, 3, 0.04, out))], rest=REST
    )
    found = np.count_nonzero(job.result()[:, 2])
    name = f"SUSAN, 4K photograph, {found:,} corners"
    table.add(name, ms(ours), "cornerHarris", ms(theirs), times(theirs / ours))

    for channels in (1, 3):
        case = cases.gaussian(5, "u8", channels)
        ours, theirs = against_opencv(case, (64, 64))
        name = f"{case.name}, 64x64, planned"
        table.add(name, ms(ours), "OpenCV", ms(theirs), times(theirs / ours))

    for name, (shape, index) in cases.SLICES.items():
        slice_against_copy(table, name, shape, index)
    table.note(machine())
    yield table


SECTIONS = [filters, harder, shapes, stages, others]
