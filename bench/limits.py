"""How quick a row could be here: a copy of its bytes, or its arithmetic at the peak."""

import ctypes as c
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from library import BUILD, Device, Job

ROUNDS = 1 << 21  # of a spin, so that waking its thread hardly counts


def copy_of(device: Device, moved: float) -> Job:
    """A copy that reads and writes so many bytes in all."""
    return Job(device, "slice --index :", np.ones(int(moved) // 2, np.uint8))


@cache
def spins(only_avx2: bool) -> Any:
    source = Path(__file__).with_name("peaks.c")
    path = BUILD / ("peaks-avx2.so" if only_avx2 else "peaks.so")
    flags = ["-mavx2", "-mfma"] if only_avx2 else ["-march=native"]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", *flags, source, "-o", path], check=True)
    library = c.CDLL(str(path))
    library.floats.restype = library.bytes.restype = c.c_double
    return library


class Peak:
    """Calling it multiplies and adds "floats" or "bytes" on every thread, as fast as they can."""

    def __init__(self, kind: str, threads: int, only_avx2: bool) -> None:
        self.spin, self.threads = getattr(spins(only_avx2), kind), threads
        self.pool, self.products = ThreadPoolExecutor(threads), 0.0

    def __call__(self) -> None:
        self.products = sum(self.pool.map(self.spin, [ROUNDS] * self.threads))
