"""Graphs with branches on an NVIDIA GPU, beside torch.compile, and a batch of small pictures."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cases
import cv2
import numpy as np
import torch
from library import DEVICE, NHWC, Array, Device, GraphJob
from measure import Runner, Table, ms, race, times
from torch.nn import functional

WIDTH, HEIGHT = 7680, 4320
SETS = 4  # of buffers that take turns, so that no input is still in the L2 cache
DEVICES = [Device("cuda"), Device("opencl:gpu")]


def mirrored(x: Any, rows: int, columns: int) -> Any:
    return functional.pad(x[None], (columns, columns, rows, rows), mode="reflect")[0]


def along(x: Any, axis: int, taps: Sequence[float]) -> Any:
    length = x.shape[axis] - len(taps) + 1
    return sum(tap * x.narrow(axis, i, length) for i, tap in enumerate(taps) if tap)


def by_slices(x: Any, column: Sequence[float], row: Sequence[float]) -> Any:
    """Sums of shifted views, which the compiler fuses with their neighbours."""
    return along(along(mirrored(x, len(column) // 2, len(row) // 2), 0, column), 1, row)


def by_axes(x: Any, column: Sequence[float], row: Sequence[float]) -> Any:
    """The same, with each pass making its own border."""
    x = along(mirrored(x, len(column) // 2, 0), 0, column)
    return along(mirrored(x, 0, len(row) // 2), 1, row)


def by_convolution(x: Any, column: Sequence[float], row: Sequence[float]) -> Any:
    x = mirrored(x, len(column) // 2, len(row) // 2)[None, None]
    x = functional.conv2d(x, torch.tensor(column, device="cuda").view(1, 1, -1, 1))
    return functional.conv2d(x, torch.tensor(row, device="cuda").view(1, 1, 1, -1))[0, 0]


Filter = Callable[[Any, Sequence[float], Sequence[float]], Any]
FILTERS: list[Filter] = [by_slices, by_axes, by_convolution]
SMOOTH, SLOPE, MEAN = (1.0, 2.0, 1.0), (-1.0, 0.0, 1.0), (1 / 3,) * 3
NARROW, WIDE = (cv2.getGaussianKernel(8 * sigma + 1, sigma).ravel().tolist() for sigma in (1, 2))


def gradient(separable: Filter, x: Any) -> Any:
    dx, dy = separable(x.float(), SMOOTH, SLOPE), separable(x.float(), SLOPE, SMOOTH)
    return torch.sqrt(dx * dx + dy * dy)


def difference(separable: Filter, x: Any) -> Any:
    return separable(x, NARROW, NARROW) - separable(x, WIDE, WIDE)


def harris(separable: Filter, x: Any) -> Any:
    dx, dy = separable(x.float(), SMOOTH, SLOPE), separable(x.float(), SLOPE, SMOOTH)
    xx, yy, xy = (separable(each, MEAN, MEAN) for each in (dx * dx, dy * dy, dx * dy))
    return xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy)


def blend(a: Any, b: Any, mask: Any) -> Any:
    weight = mask[..., None].float()
    return torch.round((a * weight + b * (255 - weight)) / 255).to(torch.uint8)


@dataclass
class Graph:
    name: str
    pipeline: str
    inputs: dict[str, Array]
    in_torch: list[Callable[..., Any]]  # ways to write it, of which the fastest counts


def all_graphs() -> list[Graph]:
    grey, colour = cases.noise(WIDTH, HEIGHT, channels=1), cases.noise(WIDTH, HEIGHT)
    slopes = "dx = sobel --dx 1 --type f32; dy = sobel --dy 1 --type f32; "
    means = "".join(f"{a}{b} = calc --expr 'd{a}*d{b}' | box; " for a, b in ("xx", "yy", "xy"))
    return [
        Graph(
            "Gradient magnitude, u8 to f32",
            slopes + "calc --expr 'sqrt(dx*dx + dy*dy)'",
            {"in": grey},
            [partial(gradient, each) for each in FILTERS],
        ),
        Graph(
            "Difference of Gaussians 9 and 17, f32",
            "a = blur --size 9 --sigma 1; b = blur --size 17 --sigma 2; calc --expr 'a - b'",
            {"in": cases.noise(WIDTH, HEIGHT, "f32", 1)},
            [partial(difference, each) for each in FILTERS],
        ),
        Graph(
            "Harris response, u8 to f32",
            slopes + means + "calc --expr 'xx*yy - xy*xy - 0.04*(xx + yy)*(xx + yy)'",
            {"in": grey},
            [partial(harris, each) for each in FILTERS],
        ),
        Graph(
            "Masked blend, u8 x3",
            "calc --expr '(x*mask + other*(255 - mask)) / 255' --type u8",
            {"in": colour, "other": colour[::-1].copy(), "mask": grey},
            [blend],
        ),
    ]


def on_torch(function: Callable[..., Any], arrays: Sequence[Array]) -> Runner:
    sets = itertools.cycle([[torch.tensor(each).cuda() for each in arrays] for _ in range(SETS)])
    return Runner(lambda: function(*next(sets)), torch.cuda.synchronize)


def copy_of(size: int) -> Runner:
    """Moves `size` bytes in all, half of them each way."""
    return on_torch(torch.Tensor.copy_, [cases.noise(size // 2, 1, channels=1)] * 2)


def compiled(function: Callable[..., Any]) -> Any:
    return torch.compile(function, dynamic=False, options={"coordinate_descent_tuning": True})


def graphs() -> Iterator[Table]:
    head = ["7680x4320, ms", "CUDA", "OpenCL", "torch.compile", "Share of a copy", "Speed-up"]
    table = Table("gpu-graphs", head)
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    for graph in all_graphs():
        torch.compiler.reset()  # or it stops compiling after eight functions
        arrays = list(graph.inputs.values())
        jobs = [GraphJob(device, graph.pipeline, graph.inputs, DEVICE, SETS) for device in DEVICES]
        ours = [Runner(job, job.device.finish) for job in jobs]
        peers = [on_torch(compiled(each), arrays) for each in graph.in_torch]
        copy = copy_of(sum(each.nbytes for each in (*arrays, jobs[0].result())))
        cuda, opencl, limit, *theirs = race([*ours, copy, *peers], 5)
        got = jobs[0].result()
        assert np.array_equal(got, jobs[1].result()), "CUDA and OpenCL differ"
        for peer in peers:
            expected: Any = peer.run()
            error = cv2.norm(got, expected.cpu().numpy(), cv2.NORM_INF)
            assert error <= 1e-5 * np.abs(got).max(), f"{graph.name} differs by {error}"
        cells = map(ms, (cuda, opencl, min(theirs)))
        table.add(graph.name, *cells, f"{limit / cuda:.0%}", times(min(theirs) / cuda))
    table.note(f"{cases.device_name('cuda')}; PyTorch {torch.__version__}.")
    yield table


def batches() -> Iterator[Table]:
    table = Table("gpu-batches", ["Gaussian 5, u8 x3, ms", "256 of 224x224", "3584x3584", "Share"])
    pipeline, whole = "blur --size 5 --sigma 1.1", cases.noise(16 * 224, 16 * 224)
    stack = whole.reshape(256, 224, 224, 3)
    blur = partial(cv2.GaussianBlur, ksize=(5, 5), sigmaX=1.1)
    for name, device in zip(("CUDA", "OpenCL"), DEVICES, strict=True):
        many = GraphJob(device, pipeline, {"in": stack}, DEVICE, SETS, NHWC)
        one = GraphJob(device, pipeline, {"in": whole}, DEVICE, SETS)
        batched, single = race([Runner(many, device.finish), Runner(one, device.finish)])
        assert np.array_equal(many.result(), np.stack([blur(each) for each in stack]))
        assert np.array_equal(one.result(), blur(whole))
        table.add(name, ms(batched), ms(single), f"{single / batched:.0%}")
    table.note(f"{cases.device_name('cuda')}.")
    yield table


SECTIONS = [graphs, batches]
