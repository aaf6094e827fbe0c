"""The tables for networks on an NVIDIA GPU, beside PyTorch with cuDNN."""

import ctypes as c
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cases
import cv2
import numpy as np
import seeded
import torch
from library import DATA, DEVICE, FP16, FP32, Array, Device, Job, RunOptions, check, lib
from measure import Runner, Table, ms, race, times
from torch.nn import functional

import models

LAYOUT: dict[str, Any] = {
    "device": "cuda",
    "dtype": torch.half,
    "memory_format": torch.channels_last,
}
TERAFLOPS = {"vgg_7": 4.83, "upconv_7": 2.31, "Compact": 2.48}  # of one frame


def in_pytorch(model: models.Model, whole: bool) -> Callable[[Any], Any]:
    """For a chain of layers. Unless `whole`, it is only the convolutions."""
    steps: list[Callable[[Any], Any]] = []
    for layer in model.layers:
        arrays = [torch.tensor(array).cuda().half() for array in layer.arrays]
        if layer.kind.endswith("onvolution"):
            transposed = layer.kind == "Deconvolution"
            weights = (arrays[0].transpose(0, 1) if transposed else arrays[0]).to(**LAYOUT)
            convolve = functional.conv_transpose2d if transposed else functional.conv2d
            bias = arrays[1] if whole else None
            steps.append(
                partial(convolve, weight=weights, bias=bias, stride=layer[3], padding=layer[4])
            )
            if whole and layer.slope:
                steps.append(partial(functional.leaky_relu_, negative_slope=layer.slope))
        elif whole and layer.kind == "PReLU":
            steps.append(partial(functional.prelu, weight=arrays[0]))
    shuffles = whole and any(layer.kind == "PixelShuffle" for layer in model.layers)

    def run(source: Any) -> Any:
        x = source
        for step in steps:
            x = step(x)
        if shuffles:
            x = functional.pixel_shuffle(x, 2) + functional.interpolate(source, scale_factor=2)
        return x

    return run


def photograph() -> Array:
    photo = np.asarray(cv2.imread(str(DATA / "photos/kodim05.png")))[..., ::-1]
    return np.tile(photo, (3, 3, 1))[:1080, :1920].copy()


def upscalers() -> Iterator[Table]:
    head = [
        "1080p to 4K, ms",
        "sfumo",
        "cuDNN alone",
        "torch.compile",
        "Eager",
        "Of the matrix rate",
    ]
    table = Table(
        "gpu-networks",
        [*head, "CUDA, fp32", "OpenCL, fp32", "OpenCL, TFLOP/s", "Over torch.compile"],
    )
    torch.backends.cudnn.benchmark = True
    devices = [Device("cuda"), Device("cuda", precision=FP32), Device("opencl:gpu")]
    source, matrix = photograph(), torch.randn(8192, 8192, device="cuda", dtype=torch.half)
    for model in models.vgg7(), models.upconv7(), models.compact():
        jobs = [Job(device, model.pipeline(), source, DEVICE) for device in devices]
        planes = torch.tensor(model.prepare(source)).to(**LAYOUT)
        eager = in_pytorch(model, whole=True)
        ways = [in_pytorch(model, whole=False), torch.compile(eager, dynamic=False), eager]
        runners = [Runner(job, job.device.finish) for job in jobs]
        runners += [Runner(partial(way, planes), torch.cuda.synchronize) for way in ways]
        runners.append(Runner(partial(torch.mm, matrix, matrix), torch.cuda.synchronize))
        ours, single, opencl, alone, compiled, plain, product = race(runners, rounds=7)
        expected = (eager(planes)[0].permute(1, 2, 0).float() * 255).clamp(0, 255).cpu().numpy()
        for job in jobs:
            assert np.abs(job.result() - expected).max() < 3, "PyTorch's picture differs"
        work = TERAFLOPS[model.name] * 1e3
        share = f"{100 * work / ours / (2 * len(matrix) ** 3 / product * 1e-9):.0f}%"
        cells = *map(ms, (ours, alone, compiled, plain)), share, ms(single), ms(opencl)
        table.add(model.name, *cells, f"{work / opencl:.0f}", times(compiled / ours))
    rate, card = 2 * len(matrix) ** 3 / product * 1e-9, cases.device_name("cuda")
    table.note(f"Matrix rate: {rate:.0f} TFLOP/s. {card}; PyTorch {torch.__version__}.")
    yield table


class Event(c.Structure):
    _fields_ = [("name", c.c_char_p), ("device", c.c_char_p), ("start", c.c_double)]
    _fields_ += [("seconds", c.c_double), ("bytes", c.c_double), ("flops", c.c_double)]


def flops_of(job: Job) -> float:
    """What the layers of one run need, without the padding of any kernel."""
    flops: list[float] = []
    note = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(Event))(lambda _, e: flops.append(e[0].flops))
    options = RunOptions((None, c.cast(note, c.c_void_p).value, None))
    check(lib.sfumo_plan_run(*job.arguments[0][:3], c.byref(options)))
    return sum(flops)


def shares() -> Iterator[Table]:
    """Needs no files. The picture is noise, which draws more power than a photograph."""
    table = Table("gpu-shares", ["1080p to 4K, fp16", "ms", "TFLOP/s", "Of the matrix rate"])
    paths = {
        "upconv_7": seeded.upconv7(),
        "Compact, 64x16": seeded.compact(64, 16),
        "Compact, 24x8": seeded.compact(24, 8),
        "cunet": seeded.cunet(),
    }
    pipelines = {name: f"upscale --model '{path}'" for name, path in paths.items()}
    pipelines["The built-in model"] = "upscale"
    source = cases.noise(1920, 1080)

    def plan(pipeline: str, precision: int) -> Job:
        return Job(Device("cuda", precision=precision), pipeline, source, DEVICE)

    with ThreadPoolExecutor(2 * len(pipelines)) as pool:  # the kernels compile side by side
        plans = [pool.map(partial(plan, precision=p), pipelines.values()) for p in (FP16, FP32)]
    jobs, references = map(list, plans)
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.half)
    product = Runner(partial(torch.mm, matrix, matrix), torch.cuda.synchronize)
    *ours, plain = race([*(Runner(job, job.device.finish) for job in jobs), product], rounds=15)
    rate = 2 * len(matrix) ** 3 / plain * 1e-9
    for name, job, reference, time in zip(pipelines, jobs, references, ours, strict=True):
        reference()
        assert np.abs(job.result().astype(int) - reference.result()).max() < 3, "fp32 differs"
        reached = flops_of(job) / time * 1e-9
        table.add(name, ms(time), f"{reached:.0f}", f"{100 * reached / rate:.0f}%")
    table.note(f"Matrix rate: {rate:.0f} TFLOP/s. {cases.device_name('cuda')}.")
    yield table


def steering() -> Iterator[Table]:
    table = Table("gpu-steering", ["Frames in a call", "CUDA, ms", "OpenCL, ms"])
    (frame, angle), path = models.steering_frame(), models.STEERING / "model.onnx"
    for count in 1, 64:
        batch = np.stack([frame] * count)
        jobs = [
            Job(Device(name), f"infer --model '{path}'", batch) for name in ("cuda", "opencl:gpu")
        ]
        table.add(str(count), *map(ms, race(list(map(Runner, jobs)))))
        for job in jobs:
            assert np.abs(job.result() - angle).max() < 1e-5, "an angle differs"
    table.note(f"{cases.device_name('cuda')}.")
    yield table


SECTIONS = [upscalers, shares, steering]
