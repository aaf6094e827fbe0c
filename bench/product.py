"""What a user of the command gets: whole processes from 1080p to 4K, and PNG files."""

import ctypes as c
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cases
import cv2
import numpy as np
from library import BUILD, DATA, ROOT, Array, Device, Job
from measure import Table, times

sys.path.append(str(ROOT / "training"))
from drawings import shapes

CORES = len(os.sched_getaffinity(0))
UPCONV = "--model", DATA / "models/upconv_7/scale2.0x_model.param"


def read(path: object) -> Array:
    return np.ascontiguousarray(np.asarray(cv2.imread(str(path)))[..., ::-1])


def photograph(width: int = 1920, height: int = 1080) -> Array:
    """Two photographs in turn, shifted so that no row repeats within deflate's reach."""
    pair = [read(DATA / f"photos/kodim{number}.png") for number in ("05", "23")]
    columns = [np.roll(np.vstack([pair[n % 2], pair[1 - n % 2]] * 2), 171 * n, 0) for n in range(3)]
    return np.ascontiguousarray(np.hstack(columns)[:height, :width])


def seconds(*words: object, rounds: int = 5) -> float:
    """The median, after a run that warms the caches."""
    samples = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        subprocess.run(list(map(str, (BUILD / "sfumo", *words))), check=True)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[1:])


def in_libpng(picture: Array) -> tuple[float, int]:
    """Its simple interface uses level 6, and tries every filter."""

    class Image(c.Structure):
        _fields_ = [("own", c.c_void_p), ("fields", c.c_uint32 * 7), ("message", c.c_char * 64)]

    version, rgb = 1, 2
    image = Image(None, (version, picture.shape[1], picture.shape[0], rgb))
    out, size = np.empty(2 * picture.size, np.uint8), c.c_size_t(2 * picture.size)
    write, start = c.CDLL("libpng16.so.16").png_image_write_to_memory, time.perf_counter()
    assert write(c.byref(image), out.ctypes, c.byref(size), 0, picture.ctypes, 0, None)
    return time.perf_counter() - start, size.value


def in_sfumo(picture: Array, folder: Path) -> tuple[float, int]:
    np.save(folder / "in.npy", picture)
    words = "slice", "--index", ":", folder / "in.npy", "-o", folder / "out.png"
    seconds(*words, "--trace", folder / "trace.json", "--device", "cpu", rounds=1)
    assert np.array_equal(read(folder / "out.png"), picture)
    encoding = json.loads((folder / "trace.json").read_text())["traceEvents"][-1]
    return encoding["dur"] * 1e-6, (folder / "out.png").stat().st_size


def upscaled(picture: Array, options: str = "") -> Array:
    job = Job(Device("cpu"), f"upscale {options}", picture)
    job()
    return job.result()


def png() -> Iterator[Table]:
    table = Table("png", ["3840x2160", "sfumo, ms", "libpng, ms", "Size", "Speed-up"])
    random = np.random.default_rng(1)
    artwork = np.vstack([np.hstack([shapes(random) for _ in range(10)]) for _ in range(6)])
    for name, picture in (
        ("An upscaled photograph", upscaled(photograph())),
        ("Drawings", artwork[:2160]),
    ):
        with tempfile.TemporaryDirectory() as folder:
            rounds = [(in_sfumo(picture, Path(folder)), in_libpng(picture)) for _ in range(3)]
        (ours, our_size), (theirs, their_size) = np.median(rounds, 0)
        size = f"{100 * (our_size / their_size - 1):+.1f}%"
        table.add(name, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", size, times(theirs / ours))
    table.note(f"{cases.device_name('cpu')}, {CORES} threads.")
    yield table


def on_cpu() -> Iterator[Table]:
    table = Table("product-cpu", ["Job", "Seconds", "FMA peak, GFLOP/s"])
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(source := f"{folder}/in.png", photograph()[..., ::-1])
        taken = seconds("upscale", source, "-o", f"{folder}/out.png", "--device", "cpu")
        (run,) = cases.command_json("bench", "gray", source, "--device", "cpu")
    table.add("One PNG, built-in model", f"{taken:.2f}", f"{run['peak_gflop_per_s']:.0f}")
    table.note(f"{cases.device_name('cpu')}, {CORES} threads.")
    yield table


def frame_rates(folder: Path, frames: int = 600) -> list[float]:
    """Through pipes; with the output dropped; and for as many bytes through a pipe alone."""
    frame = b"FRAME\n" + cv2.cvtColor(photograph(), cv2.COLOR_RGB2YUV_I420).tobytes()
    (folder / "header").write_bytes(header := b"YUV4MPEG2 W1920 H1080 F30:1 C420jpeg\n")
    (folder / "frames").write_bytes((frame + frame[:6] + frame[:5:-1]) * 10)  # none repeats
    upscale, files = f"'{BUILD / 'sfumo'}' upscale - -o -", "frames " * (frames // 20)
    subprocess.run(f"cat header frames | {upscale} >/dev/null", shell=True, cwd=folder, check=True)
    size, rates = len(header) + frames * (4 * len(frame) - 18), []
    for line in (
        f"cat header {files}| {upscale}",
        f"cat header {files}| {upscale} >/dev/null",
        f"cat {files * 4}",
    ):
        start = time.perf_counter()
        counts = subprocess.getoutput(f"cd '{folder}' && {line} | LC_ALL=C dd bs=1M of=/dev/null")
        rates.append(frames / (time.perf_counter() - start))
        assert "sfumo" not in counts, counts
        assert len(rates) > 1 or f"{size} bytes" in counts, counts
    return rates


def on_gpu() -> Iterator[Table]:
    if not cases.device_name("cuda"):
        return
    table = Table("product-gpu", ["Job", "Result"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").mkdir()
        for n in range(200):
            if n < 20:
                cv2.imwrite(
                    f"{folder}/in/{n}.png",
                    photograph(1920 + 23 * (n % 7 - n % 5), 1080 + 13 * (n % 4 - n % 5))[..., ::-1],
                )
            else:
                shutil.copy(folder / f"in/{n % 20}.png", folder / f"in/{n}.png")
        taken = seconds(
            "upscale", *UPCONV, folder / "in/0.png", "-o", folder / "out.png", "--device", "cuda"
        )
        table.add("One PNG, upconv_7", f"{taken:.2f} s")
        taken = seconds("upscale", *UPCONV, folder / "in", "-o", folder / "out", rounds=1)
        table.add("200 PNGs of mixed sizes, upconv_7", f"{200 / taken:.0f} files/s")
        names = (
            "600 frames of Y4M 4:2:0 through pipes, built-in model",
            "The same, with the output dropped",
            "That output through a pipe alone",
        )
        for job, rate in zip(names, frame_rates(folder), strict=True):
            table.add(job, f"{rate:.0f} frames/s")
    table.note(f"{cases.device_name('cuda')}, {CORES} cores.")
    yield table


SECTIONS = [png, on_cpu, on_gpu]
