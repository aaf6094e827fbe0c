"""Calling NPP on CuPy's arrays."""

import ctypes as c
import functools
from collections.abc import Callable
from typing import Any

BORDER_CONSTANT, BORDER_REPLICATE = 1, 2


class Pair(c.Structure):
    """NppiSize or NppiPoint."""

    _fields_ = [("x", c.c_int), ("y", c.c_int)]


class Rectangle(c.Structure):
    _fields_ = [("corner", Pair), ("size", Pair)]


class NppContext(c.Structure):
    _fields_ = [
        ("stream", c.c_void_p),
        ("device_and_limits", c.c_int * 4),
        ("shared_memory", c.c_size_t),
        ("capability", c.c_int * 2),
        ("flags", c.c_uint * 2),
    ]


@functools.cache
def context() -> NppContext:
    import cupy  # only a machine with a GPU has it

    card = cupy.cuda.runtime.getDeviceProperties(0)
    limits = ("multiProcessorCount", "maxThreadsPerMultiProcessor", "maxThreadsPerBlock")
    return NppContext(
        None,
        (0, *(card[limit] for limit in limits)),
        card["sharedMemPerBlock"],
        (card["major"], card["minor"]),
    )


def size(picture: Any) -> Pair:
    return Pair(picture.shape[1], picture.shape[0])


def area(picture: Any) -> Rectangle:
    return Rectangle(Pair(), size(picture))


def rows(picture: Any) -> tuple[Any, int]:
    """A picture and its step, as most functions take them."""
    return picture, picture.strides[0]


def bind(library: str, name: str, *arguments: Any) -> Callable[[], None]:
    """Returns a call of nppi<name>_Ctx in libnppi<library>.so, which keeps its arrays alive.

    CuPy's arrays are passed as pointers, and the stream's context comes last.
    """
    function = c.CDLL(f"libnppi{library}.so")[f"nppi{name}_Ctx"]
    passed = [c.c_void_p(it.data.ptr) if hasattr(it, "device") else it for it in arguments]

    def call(_alive: object = arguments) -> None:
        if status := function(*passed, context()):
            raise RuntimeError(f"NPP error {status} from {name}")

    return call
