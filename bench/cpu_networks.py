"""The CPU's tables for networks."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version

import cases
import cpu_peers as peers
import cv2
import numpy as np
from library import BUILD, DATA, FP32, Array, Device, Job
from measure import Runner, Table, ms, race, times

import models

CORES = len(os.sched_getaffinity(0))
PHOTO = DATA / "photos/rocket_640x360.png"
REST = 0.25  # the peers' threads poll for long
TILE = 200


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


def add_row(table: Table, name: str, job: Job, others: list[Runner], *bench: object) -> None:
    ours, *theirs = race(
        [Runner(job), *others], rounds=5 if "steering" not in name else 15, rest=REST
    )
    (run,) = cases.command_json("bench", *bench, "--device", "cpu")
    rate = f"{run['gflop_per_s']:.0f}", f"{100 * run['share_of_peak']:.0f}%"
    table.add(name, ms(ours), *map(ms, theirs), *rate, times(min(theirs) / ours))


def networks() -> Iterator[Table]:
    head = [
        "640x360, ms",
        "sfumo",
        "ncnn",
        "ONNX Runtime",
        "OpenVINO",
        "GFLOP/s",
        "Of the FMA peak",
    ]
    table, device = Table("cpu-networks", [*head, "Speed-up"]), Device("cpu", CORES, FP32)
    picture = np.ascontiguousarray(np.asarray(cv2.imread(str(PHOTO)))[..., ::-1])
    for model in models.vgg7(), models.upconv7(), models.animevideov3(), models.cunet():
        job, graph = Job(device, model.pipeline(), picture), peers.to_onnx(model.layers)
        job()
        others = [
            best_way(model, network, model.prepare(picture), job.result())
            for network in (
                peers.in_ncnn(model.layers, CORES),
                peers.in_onnxruntime(graph, CORES),
                peers.in_openvino(graph, CORES),
            )
        ]
        add_row(table, model.name, job, others, model.pipeline(), PHOTO)

    (frame, angle), path = models.steering_frame(), models.STEERING / "model.onnx"
    job, floats = Job(device, f"infer --model '{path}'", frame), frame[None].astype(np.float32)
    planes = np.ascontiguousarray(floats[:, 70:-25].transpose(0, 3, 1, 2) / 255 - 0.5)
    ways = [
        partial(peers.in_ncnn(peers.steering_for_ncnn(), CORES), planes),
        partial(peers.in_onnxruntime(path.read_bytes(), CORES), floats),
        partial(peers.in_openvino(path.read_bytes(), CORES), floats),
    ]
    bench = f"infer --model '{path}'", models.STEERING / "frames/00.ppm"
    add_row(table, "steering, one frame", job, list(map(Runner, ways)), *bench)
    for result in job.result(), *(way() for way in ways):
        assert abs(result.item() - angle) < 1e-5, "an angle differs"
    names = {"ncnn": "ncnn", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
    named = ", ".join(f"{name} {version(package)}" for package, name in names.items())
    table.note(f"{cases.device_name('cpu')}, {CORES} threads; {named}.")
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


SECTIONS = [networks, memory]
