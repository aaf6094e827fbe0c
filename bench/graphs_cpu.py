"""Graphs with branches, and batches, on the CPU: beside OpenCV, Halide and a plain copy."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cases
import cv2
import halide_peer
import numpy as np
from cpu import machine
from library import NHWC, Array, Device, GraphJob
from limits import copy_of
from measure import CORES, REST, Runner, Table, ms, race, times

Call = Callable[[], object]
SIZE = 3840, 2160
DERIVATIVES = "dx = sobel --dx 1 --type f32; dy = sobel --dy 1 --type f32"


def opencv_gradient(out: Array, grey: Array) -> list[Call]:
    dx, dy = np.zeros_like(out), np.zeros_like(out)
    return [
        lambda: cv2.magnitude(
            cv2.Sobel(grey, cv2.CV_32F, 1, 0, dx), cv2.Sobel(grey, cv2.CV_32F, 0, 1, dy), out
        )
    ]


def opencv_difference(out: Array, grey: Array) -> list[Call]:
    coarse = np.zeros_like(out)
    return [
        lambda: cv2.subtract(
            cv2.GaussianBlur(grey, (7, 7), 1.0, out),
            cv2.GaussianBlur(grey, (11, 11), 1.6, coarse),
            out,
        )
    ]


def opencv_harris(out: Array, grey: Array) -> list[Call]:
    return [lambda: cv2.cornerHarris(grey, 3, 3, 0.04, out)]


def opencv_blend(out: Array, front: Array, back: Array, mask: Array) -> list[Call]:
    """With weights in floats, and in bytes, which rounds twice."""
    weight, rest = np.zeros((2, *mask.shape), np.float32)
    shares, part = np.zeros_like(out), np.zeros_like(out)

    def in_floats() -> None:
        np.copyto(weight, mask)
        cv2.blendLinear(front, back, weight, np.subtract(255, weight, out=rest), out)

    def in_bytes() -> None:
        cv2.multiply(front, cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB, shares), out, 1 / 255)
        cv2.add(out, cv2.multiply(back, cv2.bitwise_not(shares, shares), part, 1 / 255), out)

    return [in_floats, in_bytes]


@dataclass
class Graph:
    name: str
    text: str
    inputs: dict[str, Array]
    opencv: Callable[..., list[Call]]
    halide: Callable[..., object]


def all_graphs() -> list[Graph]:
    grey, colour = cases.noise(*SIZE, channels=1).reshape(SIZE[::-1]), cases.noise(*SIZE)
    return [
        Graph(
            "Gradient magnitude, u8 to f32",
            f"{DERIVATIVES}; calc --expr 'sqrt(dx*dx + dy*dy)'",
            {"in": grey},
            opencv_gradient,
            halide_peer.gradient,
        ),
        Graph(
            "Difference of Gaussians, f32",
            "fine = blur --size 7 --sigma 1; coarse = blur --size 11 --sigma 1.6;"
            " calc --expr 'fine - coarse'",
            {"in": grey.astype(np.float32)},
            opencv_difference,
            halide_peer.difference,
        ),
        Graph(
            "Harris response, u8 to f32",
            f"{DERIVATIVES}; xx = calc --expr 'dx*dx' | box --size 3;"
            " xy = calc --expr 'dx*dy' | box --size 3; yy = calc --expr 'dy*dy' | box --size 3;"
            f" calc --expr '(xx*yy - xy*xy - 0.04*((xx + yy)*(xx + yy))) * {81 / (12 * 255) ** 4}'",
            {"in": grey},
            opencv_harris,
            halide_peer.harris,
        ),
        Graph(
            "Masked blend, u8 RGB",
            "calc --expr '(x*mask + back*(255 - mask)) / 255' --type u8",
            {"in": colour, "back": colour[::-1].copy(), "mask": grey},
            opencv_blend,
            halide_peer.blend,
        ),
    ]


def copy_like(job: GraphJob) -> Call:
    return copy_of(job.device, sum(array.nbytes for array in job.arrays))


def check_peer(call: Call, out: Array, ours: Array) -> None:
    """Away from the edges, which Halide repeats and the others mirror."""
    out.fill(0)
    call()
    out, ours = out[5:-5, 5:-5], ours[5:-5, 5:-5]
    allowed = 1 if out.dtype == np.uint8 else 1e-4 * float(np.abs(ours).max())
    if not cv2.norm(out, ours, cv2.NORM_INF) <= allowed:
        raise AssertionError("a peer's result differs from sfumo's")


def measure(graph: Graph, device: Device) -> tuple[float, float, float, float, str]:
    """The times of sfumo, a copy, OpenCV and Halide, and the name of Halide's best scheduler."""
    job, inputs = GraphJob(device, graph.text, graph.inputs), list(graph.inputs.values())
    out = np.zeros_like(job.result())
    ways = graph.opencv(out, *inputs)
    schedules = [
        halide_peer.load(graph.halide, inputs, out, name, CORES) for name in halide_peer.SCHEDULERS
    ]
    calls: list[Call] = [job, copy_like(job), *ways, *schedules]
    ours, copy, *peers = race([Runner(call) for call in calls], 11, REST)
    for call in [*ways, *schedules]:
        check_peer(call, out, job.result())
    best = min(zip(peers[len(ways) :], halide_peer.SCHEDULERS, strict=True))
    return ours, copy, min(peers[: len(ways)]), *best


def graphs() -> Iterator[Table]:
    head = ["3840x2160, ms", "sfumo", "A copy", "OpenCV", "Speed-up", "Halide", "Speed-up"]
    table, device, ratios, winners = Table("cpu-graphs", head), Device("cpu", CORES), [], []
    cv2.setNumThreads(CORES)
    for graph in all_graphs():
        ours, copy, opencv, halide, scheduler = measure(graph, device)
        ratios.append(halide / ours)
        winners.append(scheduler)
        cells = ms(ours), ms(copy), ms(opencv), times(opencv / ours), ms(halide)
        table.add(graph.name, *cells, times(ratios[-1]))
    table.note(
        f"Geometric mean against Halide {halide_peer.VERSION}:"
        f" {times(statistics.geometric_mean(ratios))}. Its best autoscheduler, row by row:"
        f" {', '.join(winners)}. It repeats the edges, which costs it less than mirroring them."
        f" {machine()}"
    )
    yield table


def batch() -> Iterator[Table]:
    table = Table("cpu-batch", ["Job, ms", "sfumo", "A copy", "OpenCV in a loop", "Speed-up"])
    cv2.setNumThreads(CORES)
    stack = cases.noise(224, 256 * 224).reshape(256, 224, 224, 3)
    job = GraphJob(Device("cpu", CORES), "blur --size 5", {"in": stack}, batch=NHWC)
    out = np.zeros_like(stack)
    pairs = list(zip(stack, out, strict=True))

    def loop() -> None:
        for picture, blurred in pairs:
            cv2.GaussianBlur(picture, (5, 5), 0, blurred)

    ours, copy, theirs = race([Runner(job), Runner(copy_like(job)), Runner(loop)], 21, REST)
    np.testing.assert_array_equal(job.result(), out)
    table.add("256 x 224x224 RGB, blur 5", ms(ours), ms(copy), ms(theirs), times(theirs / ours))
    table.note(machine())
    yield table


SECTIONS = [graphs, batch]
