"""The CPU's tables for downloaded architectures and classifiers, all with seeded weights."""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path

import cases
import cpu_peers as peers
import numpy as np
from library import BF16, BUILD, DATA, FP32, ROOT, Array, Device, Job
from measure import Runner, Table, ms, race, times
from PIL import Image

import models

CORES = len(os.sched_getaffinity(0))
FOLDER = BUILD / "community"
REST = 0.25  # the peers' threads poll for long

# A title, and the picture's width and height.
UPSCALERS = {
    "compact": ("Compact, 2x", 384, 216),
    "span": ("SPAN-48, 2x", 384, 216),
    "cugan": ("Real-CUGAN, 2x", 384, 216),
    "esrgan": ("ESRGAN, 4x", 96, 96),
    "realplksr": ("RealPLKSR, 4x", 96, 96),
    "omnisr": ("OmniSR, 4x", 128, 128),
    "swinir": ("SwinIR, 4x", 64, 64),
    "dat": ("DAT, 4x", 64, 64),
    "hat": ("HAT, 4x", 64, 64),
}
CLASSIFIERS = {
    "resnet18": "ResNet-18",
    "efficientnet_b0": "EfficientNet-B0",
    "mobilenetv3_small_100": "MobileNetV3-small",
    "regnety_002": "RegNetY-002",
    "shufflenet_v2_x1_0": "ShuffleNetV2",
    "vit_tiny_patch16_224": "ViT-tiny",
}


def exported(name: str) -> Path:
    """The ONNX file, beside which the other forms lie."""
    path, size = FOLDER / f"{name}.onnx", UPSCALERS[name][1:] if name in UPSCALERS else (224, 224)
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        script = [BUILD / "torch/bin/python", ROOT / "bench/community_files.py"]
        subprocess.run([*script, FOLDER, name, *map(str, size)], check=True)
        if name in UPSCALERS:
            # Its program, as its Python wrapper imports PyTorch.
            pnnx = [str(distribution("pnnx").locate_file("pnnx/pnnx")), f"{name}.pt", "fp16=0"]
            shape = f"inputshape=[1,3,{size[1]},{size[0]}]"
            subprocess.run([*pnnx, shape], cwd=FOLDER, capture_output=True, check=False)
    return path


def as_planes(picture: Array) -> Array:
    return np.ascontiguousarray(picture.transpose(2, 0, 1)[None], np.float32) / np.float32(255)


def levels_apart(planes: Array, picture: Array) -> float:
    return float(
        np.abs(np.clip(255 * planes[0].transpose(1, 2, 0), 0, 255).round() - picture).max()
    )


def upscaling(name: str, precision: int, picture: Array) -> Job:
    stage = f"upscale --model '{exported(name).with_suffix('.pth')}'"
    (job := Job(Device("cpu", CORES, precision), stage, picture))()
    return job


def note_machine(table: Table, ratios: list[float], **packages: str) -> None:
    named = ", ".join(f"{name} {version(package)}" for package, name in packages.items())
    mean = times(statistics.geometric_mean(ratios))
    table.note(f"Mean: {mean}. {cases.device_name('cpu')}, {CORES} threads; {named}.")


def upscalers() -> Iterator[Table]:
    head = ["fp32, ms", "Input", "sfumo", "ONNX Runtime", "OpenVINO", "ncnn", "Speed-up"]
    table, ratios = Table("cpu-community", head), []
    for name, (title, width, height) in UPSCALERS.items():
        job = upscaling(name, FP32, picture := cases.noise(width, height))
        graph, planes = exported(name).read_bytes(), as_planes(picture)
        others = [peers.in_onnxruntime(graph, CORES), peers.in_openvino(graph, CORES)]
        for other in others:
            assert levels_apart(other(planes), job.result()) <= 1, "a peer's picture differs"
        # pnnx cannot convert every network, and ncnn cannot run all that it converts.
        third = peers.from_ncnn_file(FOLDER / f"{name}.ncnn.param", "in0", "out0", CORES)
        if third and levels_apart(third(planes), job.result()) <= 1:
            others.append(third)
        runners = [Runner(job), *(Runner(partial(other, planes)) for other in others)]
        ours, *theirs = race(runners, rounds=3, rest=REST)
        ratios.append(min(theirs) / ours)
        cells = [*map(ms, (ours, *theirs)), "no result"][:4]
        table.add(title, f"{width}x{height}", *cells, times(ratios[-1]))
    note_machine(table, ratios, onnxruntime="ONNX Runtime", openvino="OpenVINO", ncnn="ncnn")
    yield table


def bfloat16() -> Iterator[Table]:
    if "amx_bf16" not in Path("/proc/cpuinfo").read_text():
        return
    head = ["bf16, ms", "Input", "sfumo", "OpenVINO", "Levels from fp32: sfumo", "OpenVINO"]
    table, ratios = Table("cpu-bf16", [*head, "Speed-up"]), []
    photo = np.asarray(Image.open(DATA / "photos/rocket_640x360.png").convert("RGB"))[
        :216, :384
    ].copy()
    upconv = models.upconv7()
    rows = [
        ("upconv_7, 2x", upconv.pipeline(), peers.to_onnx(upconv.layers), photo, upconv.prepare)
    ]
    for name in "compact", "span", "esrgan":
        title, width, height = UPSCALERS[name]
        stage = f"upscale --model '{exported(name).with_suffix('.pth')}'"
        picture = photo[:height, :width].copy()
        rows.append((title, stage, exported(name).read_bytes(), picture, as_planes))
    for title, stage, graph, picture, prepare in rows:
        exact, job = (Job(Device("cpu", CORES, each), stage, picture) for each in (FP32, BF16))
        other = partial(peers.in_openvino(graph, CORES, "bf16"), prepare(picture))
        exact()
        ours, theirs = race([Runner(job), Runner(other)], rounds=7, rest=REST)
        errors = (
            np.abs(job.result().astype(int) - exact.result()).max(),
            levels_apart(other(), exact.result()),
        )
        ratios.append(theirs / ours)
        size = f"{picture.shape[1]}x{picture.shape[0]}"
        table.add(
            title, size, ms(ours), ms(theirs), *(f"{e:.0f}" for e in errors), times(ratios[-1])
        )
    note_machine(table, ratios, openvino="OpenVINO")
    yield table


def classifiers() -> Iterator[Table]:
    table, ratios = (
        Table("cpu-classifiers", ["224x224, ms", "sfumo", "ONNX Runtime", "Speed-up"]),
        [],
    )
    planes = as_planes(cases.noise(224, 224))
    for name, title in CLASSIFIERS.items():
        job = Job(Device("cpu", CORES), f"infer --model '{exported(name)}'", planes)
        other = partial(peers.in_onnxruntime(exported(name).read_bytes(), CORES), planes)
        ours, theirs = race([Runner(job), Runner(other)], rest=REST)
        assert np.abs(job.result() - other()).max() < 1e-3 * np.abs(other()).max(), "scores differ"
        ratios.append(theirs / ours)
        table.add(title, ms(ours), ms(theirs), times(ratios[-1]))
    note_machine(table, ratios, onnxruntime="ONNX Runtime")
    yield table


def seconds_for(*words: object) -> float:
    start = time.perf_counter()
    subprocess.run([BUILD / "sfumo", *map(str, words)], check=True, capture_output=True)
    return time.perf_counter() - start


def deep_network() -> Iterator[Table]:
    table = Table("cpu-deep", ["ESRGAN, 23 blocks", "Result"])
    stage = f"upscale --model '{exported('esrgan').with_suffix('.pth')}'"
    samples = []
    for _ in range(5):
        start = time.perf_counter()
        job = Job(Device("cpu", CORES, memory=2**30), stage, np.zeros((1080, 1920, 3), np.uint8))
        samples.append(time.perf_counter() - start)
    table.add("Opening the file and planning for 1080p", f"{statistics.median(samples):.2f} s")
    (ratio,) = re.findall(r"arithmetic: ([\d.]+) times", job.explain())
    table.add("Arithmetic done over arithmetic needed, at 1080p in 1 GiB", f"{ratio}x")
    np.save(picture := BUILD / "in.npy", cases.noise(256, 256))
    for command in "verify", "bench":
        seconds = seconds_for(command, stage, picture, "--device", "cpu")
        table.add(f"`sfumo {command} --device cpu` on 256x256", f"{seconds:.0f} s")
    table.note(f"{cases.device_name('cpu')}, {CORES} threads.")
    yield table


SECTIONS = [upscalers, bfloat16, classifiers, deep_network]
