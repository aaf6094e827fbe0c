"""Choosing among GPUs, and what weak, old and odd ones get."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD
from graphs import Graph, assert_agrees, run_onnxruntime
from other_gpus import POCL, RADEON, RTX_3090, T400, UHD_620, launches, posing_as
from other_gpus import with_cards as with_cards

needs_pocl = pytest.mark.skipif(
    POCL[7:] not in subprocess.check_output([BUILD / "sfumo", "devices"], text=True),
    reason="PoCL plays the OpenCL GPU",
)

# Plans a job that would take the CPU seconds, and does not run it.
EXPLAIN = """
import sys, numpy as np, sfumo
pipeline = sfumo.Pipeline(sys.argv[1], threads=int(sys.argv[2]))
print(pipeline.explain(np.empty((8000, 8000), np.uint8)))
"""
WIDE = "filter --kernel @taps.npy"


def auto_takes(folder, environment, threads=2):
    np.save(folder / "taps.npy", np.random.default_rng(0).random((127, 127)))
    command = [sys.executable, "-c", EXPLAIN, WIDE, str(threads)]
    return subprocess.check_output(command, env=environment, cwd=folder, text=True).split()[1]


def test_auto_takes_the_fastest_card_that_opens(tmp_path, with_cards):
    assert auto_takes(tmp_path, with_cards(T400, RTX_3090, T400)) == "cuda:1"
    assert auto_takes(tmp_path, with_cards(T400, RTX_3090, busy=1)) == "cuda:0"
    assert auto_takes(tmp_path, with_cards(RTX_3090, busy=0)).startswith("cpu")


def test_a_weak_card_displaces_only_a_weak_cpu(tmp_path, with_cards):
    assert auto_takes(tmp_path, with_cards(T400), threads=2) == "cuda:0"
    assert auto_takes(tmp_path, with_cards(T400), threads=16).startswith("cpu")


@needs_pocl
def test_auto_ranks_opencl_gpus_too(tmp_path, with_cards):
    assert auto_takes(tmp_path, posing_as(UHD_620, with_cards()), threads=1).startswith("opencl")
    assert auto_takes(tmp_path, posing_as(UHD_620, with_cards()), threads=8).startswith("cpu")
    assert auto_takes(tmp_path, posing_as(RADEON, with_cards(T400))).startswith("opencl")
    assert auto_takes(tmp_path, posing_as(UHD_620, with_cards(T400))) == "cuda:0"


@pytest.mark.parametrize(
    ("fault", "saying"), [({"memory": 1 << 14}, "cannot allocate"), ({"broken": 1}, "is broken")]
)
def test_auto_uses_the_cpu_where_the_gpu_cannot_plan(sfumo, with_cards, fault, saying):
    environment = with_cards(RTX_3090, **fault)
    assert auto_takes(sfumo.folder, environment).startswith("cpu")
    np.save(sfumo.folder / "in.npy", np.zeros((3000, 3000), np.uint8))
    words = "run", WIDE, "in.npy", "-o", "out.npy", "--device", "cuda"
    sfumo.fails(*words, status=1, saying=saying, env=environment)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("NVIDIA GeForce GTX 1660 SUPER", "tiled"),
        ("NVIDIA GeForce MX450", "tiled"),
        ("NVIDIA T400 4GB", "tiled"),
        ("Quadro T2000 with Max-Q Design", "tiled"),
        ("Tesla T4", "mma"),
        ("Quadro RTX 4000", "mma"),
        ("NVIDIA GeForce RTX 2060", "mma"),
    ],
)
def test_only_cards_with_tensor_cores_get_mma(sfumo, picture, with_cards, name, method):
    words = "upscale", "picture.npy", "-o", "out.npy", "--device", "cuda", "--explain"
    plan = sfumo(*words, env=with_cards(f"75 20 1500 {name}")).stderr
    assert set(re.findall(r"conv_\w+_3x3_(\w+)", plan)) == {method}


@pytest.mark.parametrize("shape", [(3000, 3000), (4, 4_000_000)])
def test_launches_are_as_long_as_the_card_allows(sfumo, with_cards, shape):
    np.save(sfumo.folder / "in.npy", np.zeros(shape, np.uint8))
    np.save(sfumo.folder / "taps.npy", np.random.default_rng(0).random((101, 101)))
    words = "run", WIDE, "in.npy", "-o", "out.npy", "--device", "cuda"
    sfumo(*words, env=with_cards(RTX_3090, log="fast"))
    sfumo(*words, env=with_cards(T400, log="slow"))
    [(_, _, _, across, down)] = launches(sfumo.folder / "fast")
    covered = np.zeros((down, across), int)
    seconds_at_peak = 2 * 101**2 * np.prod(shape) / (2 * 6 * 64 * 1425e6)
    for _, x, y, width, height in launches(sfumo.folder / "slow"):
        covered[y : y + height, x : x + width] += 1
        assert seconds_at_peak * width * height / covered.size <= 0.025
    assert (covered == 1).all()


def test_a_networks_launches_are_bounded_too(sfumo, with_cards):
    g = Graph([1, 256, 200, 200])
    g.save(g.conv("x", 256, 256, pads=[1] * 4), sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "in.npy", np.zeros(g.shape, np.float32))
    words = "infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--device", "cuda"
    sfumo(*words, env=with_cards(T400, log="log"))
    assert len([part for part in launches(sfumo.folder / "log") if "conv" in part[0]]) == 2


@needs_pocl
def test_launches_in_parts_give_the_whole_result(sfumo):
    """This GPU is so slow that each grid is cut, and the wide one across as well."""
    random, slow = np.random.default_rng(2), posing_as("0x8086 1 1")
    np.save(sfumo.folder / "taps.npy", random.random((70, 70)) / 2450)
    for shape in (300, 300), (5, 20000):
        array = random.integers(0, 256, shape, np.uint8)
        expected = sfumo.apply(WIDE, array)
        sfumo("run", WIDE, "in.npy", "-o", "gpu.npy", "--device", POCL, env=slow)
        assert np.array_equal(np.load(sfumo.folder / "gpu.npy"), expected)


@pytest.fixture(scope="module")
def intel_sources(tmp_path_factory):
    """The convolutions that an Intel GPU is given, once they have given the right result."""
    folder = tmp_path_factory.mktemp("intel")
    g = Graph([1, 3, 90, 70])
    x = g.LeakyRelu(g.conv("x", 3, 64, pads=[1] * 4))
    x = g.conv(g.conv(x, 64, 64, pads=[1] * 4), 64, 12, 5)
    g.save(x, folder / "m.onnx")
    array = g.random.random(g.shape, np.float32)
    np.save(folder / "in.npy", array)
    environment = posing_as("0x8086 1 1") | {"STRICT_SOURCES": ".", "SFUMO_CACHE_DIR": os.devnull}
    words = "infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--device", POCL
    subprocess.run([BUILD / "sfumo", *words], cwd=folder, env=environment, check=True)
    assert_agrees(np.load(folder / "out.npy"), run_onnxruntime(g.model(x), array))
    sources = [path for path in folder.glob("*.cl") if "_tiled\n" in path.read_text()]
    assert len(sources) == 3
    return sources


@needs_pocl
def test_convolutions_do_not_ask_for_fma(intel_sources):
    for source in intel_sources:
        code = subprocess.check_output(["cc", "-E", "-P", "-xc", source], text=True)
        kernel = code[code.index("multiply_column") :]
        assert "mad(" in kernel
        assert "fma(" not in kernel


@needs_pocl
@pytest.mark.skipif(not shutil.which("ocloc"), reason="needs Intel's offline compiler")
@pytest.mark.parametrize("chip", ["skl", "tgllp"])
def test_convolutions_fit_intels_registers(intel_sources, chip, tmp_path):
    for source in intel_sources:
        options = "-device", chip, "-options", "-cl-std=CL1.2", "--format", "zebin"
        subprocess.run(["ocloc", "compile", "-file", source, *options], cwd=tmp_path, check=True)
        [binary] = tmp_path.glob(f"{source.stem}_*.bin")
        assert b"simd_size:" in binary.read_bytes()
        assert not re.search(rb"type: +scratch", binary.read_bytes())


def nvrtc_wheel(place):
    found = [
        Path(root, "nvidia", place) for root in sys.path if Path(root, "nvidia", place).exists()
    ]
    return found[0].parent if found else pytest.skip(f"pip has not installed nvidia/{place}")


@pytest.mark.parametrize(
    ("place", "major"), [("cuda_nvrtc/lib/libnvrtc.so.11.2", 11), ("cu13/lib/libnvrtc.so.13", 13)]
)
def test_each_kernel_compiles_with_the_oldest_and_the_newest_nvrtc(place, major):
    environment = os.environ | {"LD_LIBRARY_PATH": str(nvrtc_wheel(place))}
    subprocess.run([BUILD / "tests/test_nvrtc", str(major)], env=environment, check=True)


def test_python_finds_the_nvrtc_of_each_wheel(tmp_path):
    for folder, name in ("cu13", "libnvrtc.so.13"), ("cuda_nvrtc", "libnvrtc.so.12"):
        (library := tmp_path / "nvidia" / folder / "lib" / name).parent.mkdir(parents=True)
        subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", library], check=True)
    code = "import sfumo._devices as d; d.load_nvrtc(); print(open('/proc/self/maps').read())"
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{BUILD / 'python'}"}
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert f"{tmp_path}/nvidia/cu13/lib/libnvrtc.so.13" in loaded
    assert f"{tmp_path}/nvidia/cuda_nvrtc/lib/libnvrtc.so.12" in loaded
