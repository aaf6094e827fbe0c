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
BY_DEFAULT, FP32, FP16, BF16 = range(4)
NO_BATCH, NHWC, NCHW = range(3)
TYPES = ["", "uint8", "uint16", "int16", "float32", "float64"]
TYPES += ["bool", "int8", "float16", "uint32", "int32", "uint64", "int64"]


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


class Named(c.Structure):
    _fields_ = [("name", c.c_char_p), ("tensor", Tensor)]


class RunOptions(c.Structure):
    _fields_ = [("callbacks", c.c_void_p * 3), ("rows", c.c_void_p), ("rest", c.c_uint64 * 8)]


class DeviceOptions(c.Structure):
    _fields_ = [
        ("threads", c.c_int),
        ("precision", c.c_int),
        ("memory", c.c_uint64),
        ("rest", c.c_uint64 * 8),
    ]


lib = c.CDLL(str(BUILD / "libsfumo.so"))
lib.sfumo_error.restype = lib.sfumo_plan_explain.restype = c.c_char_p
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
    def __init__(
        self, name: str, threads: int = 0, precision: int = BY_DEFAULT, memory: int = 0
    ) -> None:
        self.handle = c.c_void_p()
        options = DeviceOptions(threads, precision, memory)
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
        self.arrays: list[Array] = []
        self.allocated: list[Tensor] = []
        graph = c.c_void_p(lib.sfumo_graph_create())
        lib.sfumo_add_pipeline(graph, pipeline.encode())
        status = lib.sfumo_plan_create(
            device.handle, graph, c.byref(view(source)), c.byref(self.plan)
        )
        lib.sfumo_graph_free(graph)
        check(status)
        self.outputs = [self.allocate(self.output(), memory) for _ in range(sets)]
        self.arguments: list[tuple[Any, ...]] = [
            (self.plan, c.byref(self.upload(source, memory)), c.byref(output), None)
            for output in self.outputs
        ]

    def output(self) -> Tensor:
        shape: Tensor = lib.sfumo_plan_output(self.plan)
        return shape

    def explain(self) -> str:
        return str(lib.sfumo_plan_explain(self.plan).decode())

    def allocate(self, tensor: Tensor, memory: int) -> Tensor:
        if memory == HOST:  # as the peers get it
            self.arrays.append(empty_like(tensor))
            return view(self.arrays[-1])
        check(lib.sfumo_allocate(self.device.handle, memory, c.byref(tensor)))
        self.allocated.append(tensor)
        return tensor

    def upload(self, array: Array, memory: int) -> Tensor:
        tensor = self.allocate(view(array), memory)
        self.device.copy(view(array), tensor)
        return tensor

    def __call__(self) -> None:
        self.turn = (self.turn + 1) % len(self.outputs)
        if lib.sfumo_plan_run(*self.arguments[self.turn]):
            check(1)

    def result(self) -> Array:
        """What the latest run wrote."""
        array = empty_like(self.output())
        self.device.copy(self.outputs[self.turn], view(array))
        return array

    def __del__(self) -> None:
        for tensor in self.allocated:
            lib.sfumo_release(self.device.handle, c.byref(tensor))
        lib.sfumo_plan_free(self.plan)


def named(tensors: dict[str, Tensor]) -> Any:
    return (Named * len(tensors))(*(Named(name.encode(), each) for name, each in tensors.items()))


class GraphJob(Job):
    """A job with named inputs, the first of which is "in", or on a batch."""

    def __init__(
        self,
        device: Device,
        pipeline: str,
        inputs: dict[str, Array],
        memory: int = HOST,
        sets: int = 1,
        batch: int = NO_BATCH,
    ) -> None:
        self.device, self.plan, self.turn = device, c.c_void_p(), 0
        self.arrays, self.allocated = [], []
        graph = c.c_void_p(lib.sfumo_graph_create())
        for name in list(inputs)[1:]:
            lib.sfumo_graph_input(graph, name.encode())
        lib.sfumo_add_pipeline(graph, pipeline.encode())
        shapes = named({name: view(array) for name, array in inputs.items()})
        status = lib.sfumo_plan_create_named(
            device.handle, graph, shapes, len(shapes), (c.c_uint64 * 16)(batch), c.byref(self.plan)
        )
        lib.sfumo_graph_free(graph)
        check(status)
        self.outputs = [self.allocate(self.output(), memory) for _ in range(sets)]
        self.arguments = []
        for output in self.outputs:
            sources = named({name: self.upload(each, memory) for name, each in inputs.items()})
            self.arguments.append(
                (self.plan, sources, len(inputs), c.byref(Named(None, output)), 1)
            )

    def __call__(self) -> None:
        self.turn = (self.turn + 1) % len(self.outputs)
        check(lib.sfumo_plan_run_named(*self.arguments[self.turn], None))

    def filled(self) -> Array:
        """Runs a job on one picture, and returns the rows of its output that it filled."""
        rows = c.c_int64()
        options = RunOptions(rows=c.addressof(rows))
        check(lib.sfumo_plan_run_named(*self.arguments[self.turn], c.byref(options)))
        return self.result()[: rows.value]


def empty_like(tensor: Tensor) -> Array:
    return np.zeros(tensor.shape[: tensor.rank], TYPES[tensor.type])
