"""The other tables' rows, in turns with the build of a release that $SFUMO_BENCH_RELEASE names."""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import cases
import cv2
import library
import numpy as np
from library import BUILD, DEVICE, HOST, PINNED, Array
from measure import CORES, REST, Runner, Table, ms, race
from product import photograph

import models

RELEASE = Path(os.environ["SFUMO_BENCH_RELEASE"])
HEAD = ["Time, over the release's", "Rows", "Geometric mean", "Most", "In"]
Row = tuple[str, str, Array]  # a name, a pipeline and its input
Ratios = dict[str, float]


def load(name: str, path: Path | str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


with patch.dict(os.environ, SFUMO_BUILD=str(RELEASE)):
    LIBRARIES = library, load("released_library", library.__file__)


def ratio(name: str, runners: list[Runner], rounds: int, rest: float = REST) -> Ratios:
    new, old = race(runners, rounds, rest)
    print(f"{name}: {new:.4g} ms, {new / old:.2f}", flush=True)
    return {name: new / old}


def planned(device: str, rows: Iterable[Row], rounds: int, memory: int = HOST) -> Ratios:
    devices = [each.Device(device) for each in LIBRARIES]
    ratios: Ratios = {}
    sets, rest = (1, REST) if device == "cpu" else (3, 0)
    for name, pipeline, source in rows:
        with ThreadPoolExecutor() as pool:  # compiling takes longer than the timing
            pending = [
                pool.submit(each.Job, on, pipeline, source, memory, sets)
                for each, on in zip(LIBRARIES, devices, strict=True)
            ]
        jobs = [each.result() for each in pending]
        ratios |= ratio(name, [Runner(job, job.device.finish) for job in jobs], rounds, rest)
    return ratios


def rows_of(some: Iterable[cases.Case], width: int, height: int) -> Iterator[Row]:
    return ((case.name, case.pipeline, case.picture(width, height)) for case in some)


def corners_and_slices() -> Iterator[Row]:
    yield "SUSAN", "corners", cases.photograph_4k()
    for name, (shape, index) in cases.SLICES.items():
        source = cases.noise(int(np.prod(shape[1:])), shape[0], channels=1).reshape(shape)
        yield f"Slice: {name}", f"slice --index '{index}'", source


def steering(count: int) -> Row:
    frames = np.stack([models.steering_frame()[0]] * count)
    return f"steering, {count}", f"infer --model '{models.STEERING / 'model.onnx'}'", frames


def python_calls() -> Ratios:
    packages = []
    for name, build in ("new_sfumo", BUILD), ("released_sfumo", RELEASE):
        load("_sfumo_launcher", build / "python/_sfumo_launcher.py")
        packages.append(load(name, build / "python/sfumo/__init__.py"))
    ratios: Ratios = {}
    for kind, channels in ("u8", 1), ("u8", 3), ("f32", 1):
        for size in 3, 5, 15:
            source = cases.noise(64, 64, kind, channels)
            runners = [Runner(partial(each.blur, source, size=size)) for each in packages]
            ratios |= ratio(f"64x64 {kind}x{channels}, {size} taps", runners, 21)
    return ratios


def commands() -> Ratios:
    ratios: Ratios = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cv2.imwrite(f"{folder}/1080p.png", photograph())
        np.save(folder / "8MP.npy", cases.noise(4000, 2000))
        (folder / "PNGs").mkdir()
        for n in range(200):
            cv2.imwrite(f"{folder}/PNGs/{n}.png", cv2.blur(cases.noise(320, 240), (9, 9)))
        for pipeline, source, output, rounds in (
            ("upscale", "1080p.png", "out.png", 3),
            ("blur --sigma 5", "8MP.npy", "-", 11),
            ("unsharp | resize --scale 0.7", "8MP.npy", "-", 11),
            ("corners", "8MP.npy", "-", 7),
            ("blur --sigma 2", "PNGs", "out", 7),
        ):
            words = "run", pipeline, source, "-o", output, "--device", "cpu"
            run = partial(subprocess.run, cwd=folder, stdout=subprocess.DEVNULL, check=True)
            runners = [Runner(partial(run, [at / "sfumo", *words])) for at in (BUILD, RELEASE)]
            ratios |= ratio(f"`{pipeline.split()[0]}` on {source}", runners, rounds)
    return ratios


def add(table: Table, title: str, ratios: Ratios) -> None:
    most, name = max((each, name) for name, each in ratios.items())
    mean = statistics.geometric_mean(ratios.values())
    table.add(title, str(len(ratios)), f"{mean:.2f}", f"{most:.2f}", name)


def on_cpu() -> Iterator[Table]:
    table = Table("release-cpu", HEAD)
    filters = [*cases.headline(), *cases.other_shapes(), *cases.other_stages()]
    add(table, "Filters and other stages", planned("cpu", rows_of(filters, 3840, 2160), 21))
    add(table, "Corners and slices", planned("cpu", corners_and_slices(), 21))
    small = rows_of([cases.gaussian(5, "u8", channels) for channels in (1, 3)], 64, 64)
    add(table, "64x64, planned", planned("cpu", small, 21))
    add(table, "From Python", python_calls())
    networks = models.vgg7(), models.upconv7(), models.animevideov3(), models.cunet()
    rows = [(each.name, each.pipeline(), cases.noise(640, 360)) for each in networks]
    add(table, "Networks", planned("cpu", rows, 3) | planned("cpu", [steering(1)], 21))
    add(table, "The command", commands())
    table.note(f"{cases.device_name('cpu')}, {CORES} threads.")
    yield table


def start_up() -> Iterator[Table]:
    table = Table("release-start", ["Milliseconds", "sfumo", "The release", "Ratio"])
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(f"{folder}/in.png", photograph()[:64, :64])
        words = "blur", "--sigma", "2", "in.png", "-o", "out.png"
        run = partial(subprocess.run, cwd=folder, check=True)
        new, old = race(
            [Runner(partial(run, [at / "sfumo", *words])) for at in (BUILD, RELEASE)], 41
        )
    table.add("`blur --sigma 2`", ms(new), ms(old), f"{new / old:.2f}")
    table.note(f"{cases.device_name('cpu')}.")
    yield table


def on_gpu() -> Iterator[Table]:
    if not cases.device_name("cuda"):
        return
    table, frame = Table("release-gpu", HEAD), cases.noise(1920, 1080)
    filters = [cases.gaussian(5, "u8", 1), *cases.headline(), *cases.other_shapes()]
    enlarging = [cases.resize(method, 2, "u8", 3) for method in ("nearest", "linear", "cubic")]
    enlarging += [cases.resize("cubic", 2, kind, 1) for kind in ("u8", "f32")]
    filters += [cases.resize(method, 0.3, "u8", 3) for method in ("linear", "cubic", "area")]
    filters += [cases.resize("area", scale, "u8", 3) for scale in (0.5, 0.025)]
    networks = models.vgg7(), models.upconv7(), models.compact()
    blur = cases.gaussian(5, "u8", 3).pipeline
    for title, device in ("CUDA", "cuda"), ("OpenCL", "opencl:gpu"):
        run = partial(planned, device, rounds=5, memory=DEVICE)
        ratios = run(rows_of(filters, 7680, 4320)) | run(rows_of(enlarging, 3840, 2160))
        add(table, f"{title}: filters, resizing, slices", ratios | run(corners_and_slices()))
        add(table, f"{title}: upscalers", run((m.name, m.pipeline(), frame) for m in networks))
        ratios = run([("1080p, ordinary", blur, frame), steering(1), steering(64)], memory=HOST)
        ratios |= run([("1080p, pinned", blur, frame)], memory=PINNED)
        add(table, f"{title}: from and to the host", ratios)
    table.note(f"{cases.device_name('cuda')}.")
    yield table


SECTIONS = [on_cpu, start_up, on_gpu]
