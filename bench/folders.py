"""A folder of 1080p JPEGs upscaled to 4K JPEGs by one process, on one device and on several."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cases
import cv2
import numpy as np
from library import BUILD, DATA
from measure import CORES, Table

FILES = 200


def fill(folder: Path) -> None:
    """Each is another view of a mosaic of two photographs, so it is detailed all over."""
    pair = [np.asarray(cv2.imread(str(DATA / f"photos/kodim{n}.png"))) for n in ("05", "23")]
    mosaic = np.tile(np.vstack([np.hstack(pair), np.hstack(pair[::-1])]), (2, 2, 1))
    folder.mkdir()
    for n in range(FILES):
        view = mosaic[4 * n : 4 * n + 1080, 5 * n : 5 * n + 1920]
        cv2.imwrite(str(folder / f"{n:03}.jpg"), view, [cv2.IMWRITE_JPEG_QUALITY, 90])


def files_per_second(folder: Path, *words: str) -> float:
    with tempfile.TemporaryDirectory(dir=folder.parent) as results:
        start = time.perf_counter()
        subprocess.run([BUILD / "sfumo", *words, folder, "-o", results], check=True)
        seconds = time.perf_counter() - start
        assert len(list(Path(results).iterdir())) == FILES
        assert np.asarray(cv2.imread(f"{results}/000.jpg")).shape == (2160, 3840, 3)
    return FILES / seconds


JOBS = {
    "`upscale`, with no options": ["upscale"],
    "`--device cuda:0,cuda:0`": ["upscale", "--device", "cuda:0,cuda:0"],
    "`--device cuda:0,cpu`": ["upscale", "--device", "cuda:0,cpu"],
    "Limit: the codecs, with `resize --method nearest` on the CPU": [
        *("resize", "--scale", "2", "--method", "nearest", "--device", "cpu")
    ],
}


def measure(folder: Path, rounds: int = 2) -> Table:
    table = Table("folder-gpu", [f"{FILES} JPEGs, 1080p to 4K", "Files/s"])
    rates = [[files_per_second(folder, *words) for words in JOBS.values()] for _ in range(rounds)]
    for name, samples in zip(JOBS, zip(*rates, strict=True), strict=True):
        table.add(name, f"{statistics.harmonic_mean(samples):.0f}")
    table.note(f"{cases.device_name('cuda')}, {CORES} cores.")
    return table


def on_gpu() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name:
        fill(folder := Path(name) / "in")
        files_per_second(folder, "upscale")  # compiles the kernels
        yield measure(folder)


SECTIONS = [on_gpu]
