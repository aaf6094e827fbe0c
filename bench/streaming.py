"""A picture of 400 megapixels from file to file, beside the vips command."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cases
import cv2
import numpy as np
import tifffile
from library import BUILD
from measure import Table, ms, times

SIDE = int(os.environ.get("SFUMO_BENCH_SIDE", 20000))
STRIP_ROWS = 100


def write_picture(path: Path) -> None:
    """Smooth, with some grain, so that it deflates as a photograph does."""
    coarse = cases.noise(SIDE // 20, STRIP_ROWS // 4, "u8", 3)
    strip = (
        cv2.resize(coarse // 2, (SIDE, STRIP_ROWS)) + cases.noise(SIDE, STRIP_ROWS, "u8", 3) // 32
    )
    strips = (np.roll(strip, 7 * n, 1).tobytes() for n in range(SIDE // STRIP_ROWS))
    tifffile.imwrite(path, strips, shape=(SIDE, SIDE, 3), dtype="u1", rowsperstrip=STRIP_ROWS)


def measure(commands: Sequence[Sequence[object]]) -> tuple[float, float]:
    """The seconds of the commands in turn, and the peak MiB of any."""
    start, peak = time.perf_counter(), 0
    for words in commands:
        done = subprocess.run(["time", "-f", "%M", *map(str, words)], stderr=subprocess.PIPE)
        assert not done.returncode, done.stderr
        peak = max(peak, int(done.stderr.split()[-1]))
    return time.perf_counter() - start, peak / 1024


def write_mask(path: Path) -> None:
    """All of `unsharp` as one matrix of integers, which vips applies with its vector unit."""
    taps = cv2.getGaussianKernel(7, 1)
    mask = np.rint(-256 * taps @ taps.T).astype(int)
    mask[3, 3] += 256 - mask.sum()
    path.write_text("7 7 256 0\n" + "\n".join(" ".join(map(str, row)) for row in mask) + "\n")


def files() -> Iterator[Table]:
    head = ["Output", "sfumo, s", "vips, s", "Speed-up", "sfumo, MiB", "vips, MiB", "Size"]
    table = Table("streaming", head)
    with tempfile.TemporaryDirectory() as name:
        source, sharp, mask, ours, theirs = (
            Path(name) / each for each in ("in.tif", "sharp.v", "m.mat", "ours.tif", "theirs.tif")
        )
        write_picture(source)
        write_mask(mask)
        run = BUILD / "sfumo", "run", "unsharp | resize --scale 0.5", source, "-o", ours
        for title, level, saving in (
            ("Not compressed", 0, ""),
            ("Deflate, level 2", 2, "[compression=deflate,predictor=horizontal,level=2]"),
        ):
            own = [(*run, "--device", "cpu", "--compression", level)]
            peer = [
                ("vips", "conv", source, sharp, mask, "--precision", "integer"),
                ("vips", "resize", sharp, f"{theirs}{saving}", 0.5),
            ]
            other = measure(peer)
            sharp.unlink()
            seconds, peaks = zip(*(measure(own) for _ in range(3)), strict=True)
            taken = statistics.median(seconds)
            size = f"{ours.stat().st_size / theirs.stat().st_size:.2f}"
            cells = ms(taken), ms(other[0]), times(other[0] / taken), ms(max(peaks)), ms(other[1])
            table.add(title, *cells, size)
            ours.unlink()
            theirs.unlink()
        alone = measure([("vips", "resize", source, theirs, 0.5)])[0]
    version = subprocess.check_output(["vips", "--version"], text=True).strip()
    table.note(
        f"{SIDE} x {SIDE} RGB TIFF, `unsharp | resize --scale 0.5`. {cases.device_name('cpu')}, "
        f"{len(os.sched_getaffinity(0))} threads. The command of {version} does one operation at a "
        f"time, so it runs `conv` into its own format and then `resize`; `vips resize` alone takes "
        f"{ms(alone)} s. Size is that of sfumo's file over that of vips's."
    )
    yield table


SECTIONS = [files]
