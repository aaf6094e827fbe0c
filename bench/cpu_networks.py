"""The CPU's tables for networks.

As a command it prints their rows: cpu_networks.py --avx2 --size 320x180 cunet steering
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version

import cases
import cpu_peers as peers
import cv2
import numpy as np
from library import BUILD, DATA, FP32, Array, Device, Job
from limits import Peak
from measure import CORES, Runner, Table, ms, race, times

import models

PHOTO = DATA / "photos/rocket_640x360.png"
REST = 0.25  # the peers' threads poll for long
TILE = 200
UPSCALERS = {
    "vgg_7": models.vgg7,
    "upconv_7": models.upconv7,
    "animevideov3": models.animevideov3,
    "cunet": models.cunet,
}
PEERS = {"ncnn": "ncnn", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
ONLY_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}  # OpenVINO reads it as it loads; the others have none


def in_tiles(model: models.Model, network: peers.Network, planes: Array) -> Array:
    gain, rim, more = model.scale // model.enlarge, 2 * model.pad, model.overlap or 0
    height, width = planes.shape[2] - rim, planes.shape[3] - rim
    out = np.empty((1, 3, gain * height, gain * width), np.float32)
    for y in range(0, height, TILE):
        for x in range(0, width, TILE):
            top, left = max(y - more, 0), max(x - more, 0)
            tile = planes[..., top : y + TILE + rim + more, left : x + TILE + rim + more]
            part = out[..., gain * y : gain * (y + TILE), gain * x : gain * (x + TILE)]
            done = network(np.ascontiguousarray(tile))[..., gain * (y - top) :, gain * (x - left) :]
            part[:] = done[..., : part.shape[2], : part.shape[3]]
    return out


def best_way(model: models.Model, network: peers.Network, planes: Array, ours: Array) -> Runner:
    ways = [partial(network, planes)]
    if model.overlap is not None:
        ways.append(partial(in_tiles, model, network, planes))
    for way in ways:
        theirs = np.clip(255 * way()[0].transpose(1, 2, 0), 0, 255)
        assert np.abs(theirs - ours).max() < 1, "a peer's picture differs"
    return min(map(Runner, ways), key=lambda runner: runner.batch(1))


def least_products(job: Job) -> float:
    """Multiply-adds, if each of Winograd's patches has 8x8 points and transforms cost nothing."""
    layers = re.findall(r"conv_(\d+)to\d+_(\d+)x(\d+)_(\w+) +-> ([\dx]+)", job.explain())
    assert layers, "the plan lists no convolutions"
    products = 0.0
    for inputs, across, down, method, shape in layers:
        taps = [8 / (9 - int(n)) if "winograd" in method else int(n) for n in (across, down)]
        products += math.prod([int(inputs), *taps, *map(int, shape.split("x"))])
    return products


def upscaling(model: models.Model, device: Device, size: list[int]) -> tuple[Job, list[Runner]]:
    picture = np.asarray(cv2.imread(str(PHOTO)))[: size[1], : size[0], ::-1].copy()
    job, graph = Job(device, model.pipeline(), picture), peers.to_onnx(model.layers)
    job()
    networks = (
        peers.in_ncnn(model.layers, CORES),
        peers.in_onnxruntime(graph, CORES),
        peers.in_openvino(graph, CORES),
    )
    return job, [best_way(model, each, model.prepare(picture), job.result()) for each in networks]


def steering(device: Device) -> tuple[Job, list[Runner]]:
    (frame, angle), path = models.steering_frame(), models.STEERING / "model.onnx"
    job, floats = Job(device, f"infer --model '{path}'", frame), frame[None].astype(np.float32)
    planes = np.ascontiguousarray(floats[:, 70:-25].transpose(0, 3, 1, 2) / 255 - 0.5)
    ways = [
        partial(peers.in_ncnn(peers.steering_for_ncnn(), CORES), planes),
        partial(peers.in_onnxruntime(path.read_bytes(), CORES), floats),
        partial(peers.in_openvino(path.read_bytes(), CORES), floats),
    ]
    job()
    for result in job.result(), *(way() for way in ways):
        assert abs(result.item() - angle) < 1e-5, "an angle differs"
    return job, list(map(Runner, ways))


def time_row(name: str, size: list[int], avx2: bool) -> list[str]:
    device, peak = Device("cpu:avx2" if avx2 else "cpu", CORES, FP32), Peak("floats", CORES, avx2)
    is_upscaler = name in UPSCALERS
    job, others = upscaling(UPSCALERS[name](), device, size) if is_upscaler else steering(device)
    runners = [Runner(job), Runner(peak), *others]
    ours, spin, *theirs = race(runners, rounds=5 if is_upscaler else 15, rest=REST)
    limit = spin * least_products(job) / peak.products
    held = theirs[-1:] if avx2 else theirs
    return [
        name if is_upscaler else "steering, one frame",
        *(ms(ours), ms(limit), f"{limit / ours:.0%}"),
        *map(ms, theirs),
        times(min(held) / ours),
    ]


def network_table(name: str, speed_up: str, *flags: str) -> Table:
    """Its rows come from a process of their own, in which the peers load anew."""
    head = ["640x360, ms", "sfumo", "Limit", "Share of limit", *PEERS.values(), speed_up]
    table, command = Table(name, head), [sys.executable, __file__, *flags]
    for line in subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines():
        table.add(*json.loads(line))
    return table


def networks() -> Iterator[Table]:
    table = network_table("cpu-networks", "Speed-up")
    named = ", ".join(f"{name} {version(package)}" for package, name in PEERS.items())
    table.note(f"{cases.device_name('cpu')}, {CORES} threads; {named}.")
    yield table


def networks_in_avx2() -> Iterator[Table]:
    if "avx512" in cases.device_name("cpu"):
        table = network_table("cpu-networks-avx2", "Over OpenVINO", "--avx2")
        table.note("ncnn and ONNX Runtime cannot be held to AVX2, and use AVX-512 here.")
        table.note(f"{cases.device_name('cpu:avx2')}, {CORES} threads.")
        yield table


def memory() -> Iterator[Table]:
    """GNU time, as a child of this large process would inherit its high-water mark."""
    sizes = (640, 360), (1920, 1080)
    table = Table("cpu-memory", ["MiB", *(f"{width}x{height}" for width, height in sizes)])
    jobs = [(model, "") for model in (models.vgg7(), models.upconv7(), models.animevideov3())]
    for model, limit in [*jobs, (models.cunet(), "--memory 256M")]:
        cells = []
        for size in sizes:
            np.save(BUILD / "in.npy", picture := cases.noise(*size))
            command = ["time", "-f", "%M", BUILD / "sfumo", "run", model.pipeline(), *limit.split()]
            command += [BUILD / "in.npy", "--device", "cpu", "-o", BUILD / "out.npy"]
            peak = int(
                subprocess.run(list(map(str, command)), check=True, capture_output=True).stderr
            )
            cells.append(f"{peak / 2**10 - picture.size * (1 + model.scale**2) / 2**20:.0f}")
        table.add(f"{model.name} {limit}".strip(), *cells)
    table.note(f"{CORES} threads.")
    yield table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*UPSCALERS, "steering"])
    parser.add_argument("--size", default="640x360")
    parser.add_argument("--avx2", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - {*UPSCALERS, "steering"}:
        parser.error(f"no such rows: {', '.join(unknown)}")
    if options.avx2 and not ONLY_AVX2.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ONLY_AVX2)
    size = list(map(int, options.size.split("x")))
    for name in options.names:
        print(json.dumps(time_row(name, size, options.avx2)), flush=True)


SECTIONS = [networks, networks_in_avx2, memory]

if __name__ == "__main__":
    main()
