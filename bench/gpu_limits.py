"""How quick a row could be on the card: a copy of its bytes, or its arithmetic at the peak."""

from functools import cache

import cupy
from cases import Work
from library import Array
from measure import Runner, race

COPY_RATE = 2980e9  # bytes a second on an H100. An H200 copies faster, but computes no faster
LINK_RATE = 51e9  # from pinned memory to the card, while as much may go the other way
SIDE = 8192  # of the matrices


def copy_ms(moved: float) -> float:
    """For a copy that reads and writes so many bytes in all."""
    return 1e3 * moved / COPY_RATE


def link_ms(sent: float) -> float:
    return 1e3 * sent / LINK_RATE


@cache
def product_ms(kind: str) -> float:
    """What one multiply-add takes in cuBLAS's product of large matrices."""
    a, b, out = (cupy.random.random((SIDE, SIDE), cupy.float32).astype(kind) for _ in range(3))
    product = Runner(lambda: cupy.dot(a, b, out), cupy.cuda.runtime.deviceSynchronize)
    return race([product], rounds=3)[0] / SIDE**3


def limit_ms(work: Work, source: Array, result: Array) -> float:
    """Floats keep their bytes only in f32. Sums of bytes are exact on the tensor cores, whose
    peak for them is twice that for f16."""
    arithmetic = work.floats * product_ms("float32") + work.integers * product_ms("float16") / 2
    return float(max(copy_ms(work.read * source.nbytes + result.nbytes), arithmetic * result.size))
