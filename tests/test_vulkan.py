"""What is particular to Vulkan. scripts/test-vulkan runs this, and other files on that device."""

import ctypes
import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, device_ids
from graphs import Graph

DEVICE = next((name for name in device_ids() if name.startswith("vulkan")), "")
pytestmark = pytest.mark.skipif(not DEVICE, reason="`make test-vulkan` names a Vulkan device")

PATHS = ["matrix", "fp16", "fp32"]
INTEGRATED, DISCRETE, SOFTWARE = "1 0x8086", "2 0x1002", "4 0x10005"


def on_path(path):
    return os.environ | {"SFUMO_VULKAN_MATH": path}


@functools.cache
def real_loader():
    ctypes.CDLL("libvulkan.so.1")
    return next(
        word for word in Path("/proc/self/maps").read_text().split() if "libvulkan.so" in word
    )


def playing(**settings):
    """The environment in which mock_vulkan.c stands between sfumo and the loader."""
    return on_path("fp32") | {
        "LD_LIBRARY_PATH": f"{BUILD}/tests/mock:{os.environ.get('LD_LIBRARY_PATH', '')}",
        "MOCK_LOADER": real_loader(),
        "PYTHONPATH": str(BUILD / "python"),
        "CUDA_VISIBLE_DEVICES": "",
        **{f"MOCK_{name.upper()}": str(value) for name, value in settings.items()},
    }


def logged(log, kind):
    lines = [line.split() for line in log.read_text().splitlines()]
    return [(int(across), int(down)) for name, across, down in lines if name == kind]


@pytest.fixture
def upscaler(sfumo, picture):
    """The words that run a small model of its own on picture.npy."""
    g = Graph([1, 3, "h", "w"])
    x = g.Relu(g.conv(g.LeakyRelu(g.conv("x", 3, 32, pads=[1] * 4)), 32, 32, pads=[1] * 4))
    x = g.DepthToSpace(g.conv(x, 32, 12, pads=[1] * 4), blocksize=2)
    g.save(g.Sigmoid(x), sfumo.folder / "m.onnx")
    return "upscale", "--model", "m.onnx", "picture.npy", "-o", "out.npy", "--device", DEVICE


def assert_right(sfumo):
    got = np.load(sfumo.folder / "out.npy").astype(int)
    sfumo("upscale", "--model", "m.onnx", "picture.npy", "-o", "cpu.npy", "--device", "cpu")
    assert np.abs(got - np.load(sfumo.folder / "cpu.npy")).max() <= 1


@pytest.mark.parametrize("path", PATHS)
def test_each_path_has_its_own_kernels(sfumo, upscaler, path):
    plan = sfumo(*upscaler, "--explain", env=on_path(path)).stderr
    assert f"network_f{32 if path == 'fp32' else 16}" in plan
    assert plan.count("_matrix" if path == "matrix" else "_tiled") == 3
    assert_right(sfumo)


def test_an_unknown_path_is_refused(sfumo, upscaler):
    sfumo.fails(*upscaler, status=1, saying="SFUMO_VULKAN_MATH must be", env=on_path("fp8"))


@pytest.mark.skipif("VK_INSTANCE_LAYERS" not in os.environ, reason="no validation layers")
def test_a_message_of_the_validation_layers_is_fatal(sfumo, upscaler):
    sfumo(*upscaler, status=-signal.SIGTRAP, env=playing(misuse=1), timeout=60)


# ---- The reference's bytes ----

HARD = [
    0.0,
    1e-45,
    3e-42,
    1.1754942e-38,
    1.1754944e-38,
    1e-30,
    2**-40,
    0.5,
    1,
    1 + 2**-23,
    3,
    2**24,
]
HARD += [2**40, 1e30, 3.4028235e38, np.inf, np.nan]


def hard_triples():
    """All triples of extreme numbers, then any bits, ordinary numbers, and products that cancel."""
    random, hard = np.random.default_rng(0), np.array([*HARD, *(-x for x in HARD)], np.float32)
    extremes = np.stack(np.meshgrid(hard, hard, hard), -1).reshape(-1, 3)
    anything = random.integers(0, 2**32, extremes.shape, np.uint32).view(np.float32)
    usual, cancelling = random.normal(size=(2, *extremes.shape)).astype(np.float32)
    cancelling[:, 2] = -cancelling[:, 0] * cancelling[:, 1]
    return np.concatenate([extremes, anything, usual, cancelling]).reshape(-1, 4 * len(hard), 3)


@pytest.mark.parametrize(
    "stage",
    [
        "calc --expr '[x[0] + x[1], x[0] - x[2], x[1] * x[2]]'",
        "calc --expr '[x[0] / x[1], sqrt(x[2])]'",
        "calc --expr '[floor(x[0]), round(x[0]), min(x[0], x[1]), x[0] <= x[2], x[0] == x[1]]'",
        "calc --expr 'exp(x) + log(x)'",
        "convert --type f32 --scale 1.0000001 --offset -1e-38",
        "resize --scale 0.7 --method lanczos",
        "blur --sigma 1 --border constant",
    ],
)
def test_arithmetic_is_exact(sfumo, stage):
    np.save(sfumo.folder / "in.npy", hard_triples())
    done = sfumo("verify", stage, "in.npy", "--device", DEVICE)
    assert "largest error 0, 0 of" in done.stdout
    assert "falls back" not in done.stdout + done.stderr


def test_what_surrounds_an_upscale_stays_on_the_device(sfumo, upscaler):
    rgba = np.random.default_rng(2).integers(0, 256, (20, 28, 4), np.uint8)
    np.save(sfumo.folder / "in.npy", rgba)
    stages = "crop --x 1 --y 2 --width 24 --height 16 | upscale --model m.onnx | resize --scale 0.8"
    done = sfumo("verify", stages, "in.npy", "--alpha", "weighted", "--device", DEVICE)
    assert "falls back" not in done.stdout + done.stderr


def test_other_stages_run_on_the_fallback(sfumo, upscaler):
    stages = "median --size 3 | upscale --model m.onnx | gray"
    done = sfumo("verify", stages, "picture.npy", "--device", DEVICE)
    assert "median (rank) falls back to cpu" in done.stdout
    assert "upscale (network) falls back" not in done.stdout


# ---- Other devices, and faults ----

PLAN = """
import sys, numpy as np, sfumo
print(sfumo.Pipeline(sys.argv[1], sys.argv[2], threads=1).explain(np.empty((2000, 2000, 3), "u1")))
"""


def device_for(pipeline, name, *devices):
    environment = playing(devices=";".join(devices)) | {"OCL_ICD_VENDORS": os.devnull}
    command = [sys.executable, "-c", PLAN, pipeline, name]
    return subprocess.check_output(command, env=environment, text=True).split()[1]


def test_auto_takes_a_discrete_gpu_then_an_integrated_one_and_no_software():
    assert device_for("upscale", "auto", SOFTWARE, INTEGRATED, DISCRETE) == "vulkan:2"
    assert device_for("upscale", "auto", SOFTWARE, INTEGRATED) == "vulkan:1"
    assert device_for("upscale", "auto", SOFTWARE).startswith("cpu")


def test_auto_takes_an_nvidia_card_on_which_cuda_does_not_work():
    assert device_for("upscale", "auto", INTEGRATED, "2 0x10de") == "vulkan:1"


def test_auto_gives_vulkan_no_job_without_a_network():
    assert device_for("bilateral --size 61", "auto", DISCRETE).startswith("cpu")


def test_plain_vulkan_is_the_best_device():
    assert device_for("convert --type f32", "vulkan", SOFTWARE, DISCRETE, INTEGRATED) == "vulkan:1"


def test_devices_are_listed(sfumo):
    listed = sfumo("devices", "--json", env=playing(devices=f"{SOFTWARE};{DISCRETE}")).stdout
    assert {"vulkan:0", "vulkan:1"} < {device["id"] for device in json.loads(listed)}


@pytest.mark.parametrize(("fault", "saying"), [("lose", "reset the GPU"), ("drop", "dropped")])
def test_a_lost_device_is_an_error_wherever_it_happens(sfumo, upscaler, fault, saying):
    log = sfumo.folder / "log"
    sfumo(*upscaler, env=playing(log=log))
    (sfumo.folder / "out.npy").unlink()
    submissions = len(logged(log, "submit"))
    assert submissions >= 5
    for number in range(1, submissions + 1):
        sfumo.fails(*upscaler, status=1, saying=saying, env=playing(**{fault: number}))


def test_long_work_is_submitted_in_parts_and_within_the_limits(sfumo, upscaler):
    """A software device counts as 10 GFLOP/s, so this job of 1 GFLOP has four times 25 ms."""
    log = sfumo.folder / "log"
    np.save(sfumo.folder / "picture.npy", np.full((190, 200, 3), 77, np.uint8))
    sfumo(*upscaler, env=playing(devices=SOFTWARE, widest=3, log=log))
    assert_right(sfumo)
    kinds = " ".join(line.split()[0] for line in log.read_text().splitlines())
    assert kinds.count("launch submit") >= 4
    assert max(logged(log, "launch"))[0] <= 3


def test_tiles_fit_the_memory_budget(sfumo, upscaler):
    log, budget = sfumo.folder / "log", 9 << 20
    np.save(sfumo.folder / "picture.npy", np.full((220, 220, 3), 77, np.uint8))
    sfumo(*upscaler, env=playing(budget=budget, log=log))
    assert_right(sfumo)
    assert max(logged(log, "allocate"))[0] <= budget < 220 * 220 * 2 * 32 * 4


def test_pipelines_are_kept_on_disk(sfumo, upscaler):
    cache = sfumo.folder / "cache"
    environment = on_path("fp32") | {"SFUMO_CACHE_DIR": str(cache)}
    sfumo(*upscaler, env=environment)
    entries = {entry: entry.stat().st_ino for entry in cache.iterdir()}
    assert len(entries) == 3
    sfumo(*upscaler, env=environment)
    assert {entry: entry.stat().st_ino for entry in cache.iterdir()} == entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-1])
    sfumo(*upscaler, env=environment)
    assert_right(sfumo)
    assert all(entry.stat().st_ino != before for entry, before in entries.items())
