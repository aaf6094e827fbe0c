"""Downloaded architectures on an NVIDIA GPU, beside spandrel's in eager and compiled PyTorch.

Compiling takes minutes, so each network has a process of its own. They are timed one at a time.
"""

import copy
import multiprocessing
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cases
import numpy as np
import torch
from library import BUILD, DEVICE, ROOT, Array, Device, Job
from measure import Runner, Table, ms, race, times

sys.path.append(str(ROOT / "tests"))
import spandrel_models

# A title, and the picture's width and height.
NETWORKS = {
    "span": ("SPAN-48, 2x", 1920, 1080),
    "esrgan": ("ESRGAN, 23 blocks, 4x", 960, 540),
    "realplksr": ("RealPLKSR, 4x", 512, 512),
    "omnisr": ("OmniSR, 4x", 512, 512),
    "swinir": ("SwinIR, 4x", 512, 512),
    "dat": ("DAT, 4x", 512, 512),
    "hat": ("HAT, 4x", 512, 512),
}


def do_once(model: Any, planes: Any) -> None:
    """spandrel makes its masks on the host and merges SPAN's branches in every call. Spare it."""
    masks: dict[type, Any] = {}

    def keep(module: Any, calculate: Callable[..., Any], *sizes: Any, **more: Any) -> Any:
        if type(module) not in masks:
            made = calculate(*sizes, **more)
            many = isinstance(made, tuple)
            masks[type(module)] = tuple(m.to(planes) for m in made) if many else made.to(planes)
        mask = masks[type(module)]
        module.calculate_mask = lambda *_, **__: mask
        return mask

    for module in model.modules():
        if hasattr(module, "calculate_mask"):
            module.calculate_mask = partial(keep, module, module.calculate_mask)
    model(planes)
    for module in model.modules():
        if hasattr(module, "update_params"):
            module.update_params = lambda: None


def in_pytorch(model: Any, planes: Any) -> list[Runner]:
    """In fp16: eager in both layouts, and compiled."""
    runners = []
    for layout in torch.contiguous_format, torch.channels_last:
        half, source = (
            copy.deepcopy(model).cuda().half(),
            planes.to(torch.half, memory_format=layout),
        )
        do_once(half, source)
        runners.append(Runner(partial(half.to(memory_format=layout), source)))
    runners.append(Runner(partial(torch.compile(half, dynamic=False), source)))
    for runner in runners:
        runner.finish = torch.cuda.synchronize
        runner.warm_up()
    return runners


def as_picture(planes: Any) -> Array:
    levels = (planes[0].float().permute(1, 2, 0) * 255).clamp(0, 255).round()
    return np.ascontiguousarray(levels.cpu().numpy())


def measure(name: str, all_ready: Any, turn: Any) -> list[float]:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.set_num_threads(2)
    torch.set_grad_enabled(False)
    try:
        _, width, height = NETWORKS[name]
        model, planes = spandrel_models.make(name), spandrel_models.picture(3, height, width).cuda()
        spandrel_models.write(name, path := BUILD / f"{name}.pth", model)
        picture = as_picture(planes).astype(np.uint8)
        job = Job(Device("cuda"), f"upscale --model '{path}'", picture, DEVICE)
        peers = in_pytorch(model, planes)
        expected, in_half = as_picture(model.cuda()(planes)), as_picture(peers[0].run())
        torch.cuda.empty_cache()
    finally:
        all_ready.wait()
    with turn:
        ours, *eager, compiled = race([Runner(job, job.device.finish), *peers], rounds=5)
        job.device.finish()
        torch.cuda.empty_cache()
    errors = [float(np.abs(result - expected).max()) for result in (job.result(), in_half)]
    return [ours, min(eager), compiled, *errors]


def upscalers() -> Iterator[Table]:
    head = [
        "fp16, ms",
        "Input",
        "sfumo",
        "Eager",
        "torch.compile",
        "Levels from fp32: sfumo",
        "Eager",
    ]
    table, spawn, ratios = (
        Table("gpu-community", [*head, "Speed-up"]),
        multiprocessing.get_context("spawn"),
        [],
    )
    with spawn.Manager() as shared, spawn.Pool(len(NETWORKS)) as pool:
        work = partial(measure, all_ready=shared.Barrier(len(NETWORKS)), turn=shared.Lock())
        for (title, width, height), row in zip(
            NETWORKS.values(), pool.imap(work, NETWORKS), strict=True
        ):
            ours, eager, compiled, *errors = row
            ratios.append(min(eager, compiled) / ours)
            cells = (
                *map(ms, (ours, eager, compiled)),
                *(f"{e:.0f}" for e in errors),
                times(ratios[-1]),
            )
            table.add(title, f"{width}x{height}", *cells)
    table.note(
        f"Mean of the last five: {times(statistics.geometric_mean(ratios[-5:]))}. "
        f"{cases.device_name('cuda')}; PyTorch {torch.__version__}."
    )
    yield table


SECTIONS = [upscalers]
