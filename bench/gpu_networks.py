"""The tables for networks on an NVIDIA GPU, beside PyTorch with cuDNN."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cases
import cv2
import numpy as np
import torch
from library import DATA, DEVICE, FP32, Array, Device, Job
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


SECTIONS = [upscalers, steering]
