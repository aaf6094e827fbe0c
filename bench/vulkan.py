"""The tables for Vulkan: beside sfumo's CUDA, beside ncnn's Vulkan, and as a whole process."""

import ctypes as c
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cases
import cv2
import ncnn
import numpy as np
import start
from library import DATA, DEVICE, Array, Device, Job
from measure import CORES, Runner, Table, ms, race, times

import models


def open_path(path: str) -> Device:
    with mock.patch.dict(os.environ, SFUMO_VULKAN_MATH=path):
        return Device("vulkan")


def photograph(width: int, height: int) -> Array:
    photo = np.asarray(cv2.imread(str(DATA / "photos/kodim05.png")))[..., ::-1]
    return np.tile(photo, (3, 3, 1))[:height, :width].copy()


def beside_cuda() -> Iterator[Table]:
    head = ["1080p to 4K, ms", "CUDA", "Matrices", "Times CUDA's", "Packed fp16", "fp32"]
    table = Table("vulkan-cuda", head)
    devices = [Device("cuda"), *map(open_path, ("matrix", "fp16", "fp32"))]
    paths = {model.name: model.path for model in (models.upconv7(), models.compact())}
    paths["SPAN"] = DATA / "models/community/span/spanx2_ch48.param"
    source = photograph(1920, 1080)
    for name, path in paths.items():
        jobs = [Job(device, f"upscale --model '{path}'", source, DEVICE) for device in devices]
        cuda, matrix, *others = race([Runner(job, job.device.finish) for job in jobs], rounds=5)
        single = jobs[-1].result().astype(np.int16)
        assert all(np.abs(job.result() - single).max() < 3 for job in jobs), "the pictures differ"
        table.add(name, ms(cuda), ms(matrix), times(matrix / cuda), *map(ms, others))
    table.note(f"{cases.device_name('vulkan')}.")
    yield table


def forbid_matrices(options: Any) -> None:
    """ncnn's Python lacks use_cooperative_matrix, the byte before use_winograd23_convolution."""
    address = c.c_void_p.from_address(id(options) + object.__basicsize__).value or 0
    before = c.string_at(address, 112)
    options.use_winograd23_convolution = False
    (offset,) = (i for i, byte in enumerate(c.string_at(address, 112)) if byte != before[i])
    options.use_winograd23_convolution = True
    assert before[offset - 1] == 1
    c.c_bool.from_address(address + offset - 1).value = False


def in_ncnn(model: models.Model, source: Array, has_matrices: bool) -> Callable[[], Any]:
    """With its own defaults, which are fp16, from floats on the host to floats on the host."""
    net, planes = ncnn.Net(), model.prepare(source)[0]
    net.opt.use_vulkan_compute = True
    pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    if not has_matrices:
        forbid_matrices(net.opt)
    assert not net.load_param(str(model.path))
    assert not net.load_model(str(model.path.with_suffix(".bin")))
    given = ncnn.Mat(planes).clone()

    def run(_kept: object = pools) -> Any:
        result = ncnn.Mat()  # the other form of extract() would copy it once more
        with net.create_extractor() as extractor:
            extractor.input(model.layers[0].outputs[0], given)
            assert not extractor.extract(model.layers[-1].outputs[0], result)
        return result

    return run


def beside_ncnn() -> Iterator[Table]:
    head = ["640x360 with transfers, ms", "sfumo", "ncnn", "Speed-up"]
    table = Table("vulkan-ncnn", [*head, "sfumo, no matrices", "ncnn, no matrices", "Speed-up"])
    devices, source = [open_path("matrix"), open_path("fp16")], photograph(640, 360)
    for model in models.upconv7(), models.animevideov3(), models.cunet():
        cells: list[str] = []
        for device in devices:
            job, peer = Job(device, model.pipeline(), source), in_ncnn(model, source, not cells)
            ours, theirs = race([Runner(job), Runner(peer)], rounds=5)
            expected = (np.array(peer()).transpose(1, 2, 0) * 255).clip(0, 255)
            assert np.abs(job.result() - expected).mean() < 1, "ncnn's picture differs"
            cells += [ms(ours), ms(theirs), times(theirs / ours)]
        table.add(model.name, *cells)
    table.note(f"{cases.device_name('vulkan')}; ncnn {ncnn.__version__}.")
    yield table


def whole_process() -> Iterator[Table]:
    table = Table("vulkan-start", ["One PNG, seconds", "With an empty cache", "With a warm one"])
    jobs = {
        "Limit: `convert` on one pixel": (("convert", "--type", "u16", "--scale", "auto"), 1, 1),
        "The built-in model, 1080p": (("upscale",), 1920, 1080),
        "upconv_7, 1080p": (start.UPCONV, 1920, 1080),
    }
    for name, (words, width, height) in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            cv2.imwrite(f"{folder}/in.png", photograph(width, height)[..., ::-1])
            first, *later = (start.seconds(words, Path(folder), "vulkan") for _ in range(4))
        table.add(name, f"{first:.2f}", f"{statistics.median(later):.2f}")
    table.note(f"{cases.device_name('vulkan')}, {CORES} cores.")
    yield table


SECTIONS = [whole_process, beside_cuda, beside_ncnn]
