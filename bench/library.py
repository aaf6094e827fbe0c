"""Just enough of the C API, through ctypes, to time it beside its peers in one process."""

import ctypes as c
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("SFUMO_BUILD", ROOT / "build"))
DATA = Path(os.environ.get("SFUMO_TEST_DATA", ROOT.parent / "shared" / "data"))

HOST, PINNED, DEVICE = range(3)
TYPES = ["", "uint8", "uint16", "int16", "float32", "float64"]


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("offset", c.c_int64),
        ("memory", c.c_int),
        ("type", c.c_int),
        ("rank", c.c_int),
        ("shape", c.c_int64 * 8),
        ("strides", c.c_int64 * 8),
    ]


class DeviceOptions(c.Structure):
    _fields_ = [("threads", c.c_int), ("precision", c.c_int), ("rest", c.c_uint64 * 9)]


lib = c.CDLL(str(BUILD / "libsfumo.so"))
lib.sfumo_error.restype = c.c_char_p
lib.sfumo_graph_create.restype = c.c_void_p
lib.sfumo_plan_output.restype = Tensor


def check(status: int) -> None:
    if status:
        raise RuntimeError(lib.sfumo_error().decode())


def view(array: Array) -> Tensor:
    """The array must outlive the tensor."""
    kind = TYPES.index(array.dtype.name)
    return Tensor(array.ctypes.data, 0, HOST, kind, array.ndim, array.shape, array.strides)


class Device:
    def __init__(self, name: str, threads: int = 0, fp32: bool = False) -> None:
        self.handle = c.c_void_p()
        options = DeviceOptions(threads, int(fp32))
        check(lib.sfumo_device_open(name.encode(), c.byref(options), c.byref(self.handle)))

    def __del__(self) -> None:
        lib.sfumo_device_close(self.handle)

    def finish(self) -> None:
        check(lib.sfumo_device_finish(self.handle))

    def copy(self, source: Tensor, destination: Tensor) -> None:
        check(lib.sfumo_copy(self.handle, c.byref(source), c.byref(destination)))


class Job:
    """A plan and its buffers. Calling it runs the plan on the next of `sets` pairs of buffers."""

    def __init__(
        self, device: Device, pipeline: str, source: Array, memory: int = HOST, sets: int = 1
    ) -> None:
        self.device, self.plan, self.turn = device, c.c_void_p(), 0
        self.pairs: list[tuple[Tensor, Tensor]] = []
        graph = c.c_void_p(lib.sfumo_graph_create())
        lib.sfumo_add_pipeline(graph, pipeline.encode())
        status = lib.sfumo_plan_create(
            device.handle, graph, c.byref(view(source)), c.byref(self.plan)
        )
        lib.sfumo_graph_free(graph)
        check(status)
        self.arrays: list[Array] = []
        for _ in range(sets):
            pair = self.allocate(view(source), memory), self.allocate(self.output(), memory)
            device.copy(view(source), pair[0])
            self.pairs.append(pair)
        self.arguments = [(self.plan, c.byref(a), c.byref(b), None) for a, b in self.pairs]

    def output(self) -> Tensor:
        shape: Tensor = lib.sfumo_plan_output(self.plan)
        return shape

    def allocate(self, tensor: Tensor, memory: int) -> Tensor:
        if memory == HOST:  # as the peers get it
            self.arrays.append(empty_like(tensor))
            return view(self.arrays[-1])
        check(lib.sfumo_allocate(self.device.handle, memory, c.byref(tensor)))
        return tensor

    def __call__(self) -> None:
        self.turn = (self.turn + 1) % len(self.pairs)
        if lib.sfumo_plan_run(*self.arguments[self.turn]):
            check(1)

    def result(self) -> Array:
        """What the latest run wrote."""
        array = empty_like(self.output())
        self.device.copy(self.pairs[self.turn][1], view(array))
        return array

    def __del__(self) -> None:
        for tensor in (tensor for pair in self.pairs for tensor in pair if not self.arrays):
            lib.sfumo_release(self.device.handle, c.byref(tensor))
        lib.sfumo_plan_free(self.plan)


def empty_like(tensor: Tensor) -> Array:
    return np.zeros(tensor.shape[: tensor.rank], TYPES[tensor.type])
