"""Whole processes on a GPU, which spend most of their time starting it."""

import os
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

UPCONV = "upscale", "--model", DATA / "models/upconv_7/scale2.0x_model.param"
JOBS = {
    "Limit: `gray` on one pixel": (("gray",), 1, 1),
    "`blur --sigma 2`, 4K": (("blur", "--sigma", "2"), 3840, 2160),
    "upconv_7, 1080p": (UPCONV, 1920, 1080),
}


def seconds(words: tuple[object, ...], folder: Path, device: str = "cuda") -> float:
    command = [BUILD / "sfumo", *words, "in.png", "-o", "out.png", "--device", device]
    caches = {"SFUMO_CACHE_DIR": str(folder / "cache"), "CUDA_CACHE_DISABLE": "1"}
    caches |= {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, cwd=folder, env=os.environ | caches)
    return time.perf_counter() - start


def on_gpu() -> Iterator[Table]:
    table = Table("gpu-start", ["One PNG, seconds", "Compiling its kernels", "With them on disk"])
    photograph = np.tile(np.asarray(cv2.imread(str(DATA / "photos/kodim05.png"))), (5, 5, 1))
    for name, (words, width, height) in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            cv2.imwrite(f"{folder}/in.png", photograph[:height, :width])
            first, *later = (seconds(words, Path(folder)) for _ in range(4))
        table.add(name, f"{first:.2f}", f"{statistics.median(later):.2f}")
    table.note(f"{cases.device_name('cuda')}, {CORES} cores.")
    yield table


SECTIONS = [on_gpu]
