"""The Python package on host arrays."""

import ast
import ctypes
import inspect
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, ROOT
from graphs import Graph

import sfumo as sf

BLUR = "blur --sigma 2"


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape).astype(dtype)


def same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


CALLS = [
    ("erode", {"size": (5, 3), "shape": "cross"}, "--size 5x3 --shape cross"),
    ("dilate", {"kernel": np.eye(3, dtype=bool)}, "--kernel '1 0 0; 0 1 0; 0 0 1'"),
    ("morph", {"op": "tophat", "iterations": 2}, "--op tophat --iterations 2"),
    ("median", {"size": 5}, "--size 5"),
    ("bilateral", {"sigma_color": 50}, "--sigma-color 50"),
    ("color", {"from_": "bgr", "to": "hsv"}, "--from bgr --to hsv"),
    ("inrange", {"low": (0, 99, 9), "high": np.uint8(200)}, "--low 0,99,9 --high 200"),
    ("normalize", {"mean": [0.5] * 3, "type": np.float16}, "--mean 0.5 --type f16"),
    ("threshold", {"value": 0, "mode": "binary-inv"}, "--value 0 --mode binary-inv"),
    ("lut", {"table": np.arange(256)[::-1]}, f"--table {','.join(map(str, range(255, -1, -1)))}"),
    ("equalize", {}, ""),
    ("clahe", {"tiles": (4, 2), "limit": 3}, "--tiles 4x2 --limit 3"),
    ("histogram", {"bins": 4, "range": (0, 100)}, "--bins 4 --range 0,100"),
    ("stats", {}, ""),
    ("crop", {"x": 0, "width": 9}, "--x 0 --width 9"),
    ("pad", {"top": 2, "border_value": (1, 2, 3)}, "--top 2 --border-value 1,2,3"),
    ("warp", {"matrix": np.eye(2, 3) + 0.25}, "--matrix '1.25 .25 .25; .25 1.25 .25'"),
    ("rotate", {"angle": -30, "expand": True}, "--angle -30 --expand"),
    ("canny", {"low": 300, "high": 900, "l2": True}, "--low 300 --high 900 --l2"),
    ("blur", {"sigma": (2, 0.75), "border": "wrap"}, "--sigma 2,0.75 --border wrap"),
    ("box", {"size": [5, 3], "border": None}, "--size 5x3"),
    (
        "filter",
        {"kernel": np.eye(2, 3) / 3, "anchor": (2, 0)},
        "--kernel '1/3 0 0; 0 1/3 0' --anchor 2,0",
    ),
    (
        "sepfilter",
        {"kx": [1, -2, 1], "ky": "1 1", "type": "s16"},
        "--kx '1 -2 1' --ky '1 1' --type s16",
    ),
    ("sobel", {"dx": np.int64(1), "scale": 1e-3, "type": "f32"}, "--dx 1 --scale 0.001 --type f32"),
    (
        "scharr",
        {"dy": 1, "border": "constant", "border_value": 9},
        "--dy 1 --border constant --border-value 9",
    ),
    ("laplacian", {"delta": -3}, "--delta -3"),
    ("unsharp", {"amount": 0.5}, "--amount 0.5"),
    ("gray", {}, ""),
    ("calc", {"expr": "255 - x", "type": "u8"}, "--expr '255 - x' --type u8"),
    ("convert", {"type": "f32", "scale": 1 / 255}, "--type f32 --scale 1/255"),
    ("resize", {"width": 31, "method": "cubic"}, "--width 31 --method cubic"),
    ("slice", {"index": np.s_[3:-3, ::-2, None, ..., 1]}, "--index '3:-3, ::-2, None, ..., 1'"),
    ("corners", {"geom": 14}, "--geom 14"),
    ("upscale", {"noise": 0, "tta": False}, "--noise 0"),
    ("upscale", {"tta": True, "width": 70}, "--tta --width 70"),
    ("infer", {"model": Path("m.onnx")}, "--model m.onnx"),
]


@pytest.mark.parametrize(("name", "keywords", "flags"), CALLS, ids=[call[0] for call in CALLS])
def test_functions_give_the_commands_result(sfumo, picture, monkeypatch, name, keywords, flags):
    g = Graph([1, 3, "h", "w"])
    g.save(g.conv("x", 3, 2), sfumo.folder / "m.onnx")
    monkeypatch.chdir(sfumo.folder)
    expected = sfumo.apply(f"{name} {flags}", picture)
    assert expected.size
    same(getattr(sf, name)(picture, device="cpu", **keywords), expected)


def test_every_stage_has_a_function_with_its_options(sfumo):
    listed = sfumo("--help").stdout.split("stages:\n")[1].split("\n\n")[0]
    on_other_inputs = {"remap", "components"}
    called = {call[0] for call in CALLS} | on_other_inputs
    assert {line.split()[0] for line in listed.splitlines()} == called == set(sf._stages.__all__)
    assert list(inspect.signature(sf.box).parameters)[:3] == ["array", "size", "type"]
    assert "border_value: the value of a constant border" in sf.box.__doc__
    assert sfumo("--version").stdout == f"sfumo {sf.__version__}\n"
    assert pickle.loads(pickle.dumps(sf.box)) is sf.box


def test_the_stubs_follow_the_descriptors():
    written = subprocess.check_output(
        [sys.executable, "-P", ROOT / "python/write_stubs.py"],
        env={**os.environ, "PYTHONPATH": os.path.dirname(sf.__path__[0])},
    )
    kept = (ROOT / "python/sfumo/_stages.pyi").read_text()
    assert ast.unparse(ast.parse(kept)) == ast.unparse(ast.parse(written)), "see write_stubs.py"


def test_a_pipeline_runs_on_the_device_that_it_names(device, picture):
    pipeline = sf.Pipeline("gray | blur --sigma 1.1 | sobel --dx 1 --type s16", device)
    assert pipeline.explain(picture).startswith("device: " + device.split(":")[0])
    same(pipeline(picture), sf.Pipeline(pipeline._recipe[0], "reference")(picture))


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "cropped": lambda a: a[5:-5, 7:-7],
    "reversed": lambda a: a[::-1, ::-2, ::-1],
    "transposed": lambda a: a.transpose(1, 0, 2),
    "fortran": np.asfortranarray,
    "channel": lambda a: a[..., 1],
    "repeated": lambda a: np.broadcast_to(a[:1], a.shape),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_any_strides_go_in_and_out_without_a_copy(layout, dtype):
    source = LAYOUTS[layout](noise(300, 400, 3, dtype=dtype))
    pipeline = sf.Pipeline(BLUR, "cpu")
    expected = pipeline(source.copy())
    out = np.zeros_like(expected, order="F")[::-1]
    tracemalloc.start()
    returned = pipeline(source, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert returned is out
    same(out, expected)
    assert peak < source.nbytes / 10


def test_other_byte_orders_and_buffers_are_taken():
    source = noise(9, 11, dtype=np.uint16)
    expected = sf.blur(source, sigma=1)
    same(sf.blur(source.astype(">u2"), sigma=1), expected)
    same(sf.blur(memoryview(source), sigma=1), expected)
    same(sf.blur((ctypes.c_uint16 * 11 * 9).from_buffer(source), sigma=1), expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u4", "i4", "u8", "i8", "c8"])
def test_slices_take_every_type_and_rank(dtype):
    source = noise(4, 3, 5, 2, dtype=dtype)
    for index in np.s_[::-1, 1], np.s_[1, 2, 3, 1], np.s_[2:2]:
        same(sf.slice(source, index=index), source[index])


def test_out_may_be_the_input(picture):
    expected = sf.blur(picture, sigma=2)
    assert sf.blur(picture, sigma=2, out=picture) is picture
    same(picture, expected)


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_host_tensors_go_through_dlpack_in_place_and_are_let_go():
    source, out = noise(30, 40, 3, dtype=np.float32)[2:, ::2], np.zeros((20, 28, 3), np.float32)
    expected, references = sf.blur(source, sigma=2), sys.getrefcount(source)
    same(sf.blur(Foreign(source), sigma=2), expected)
    sf.blur(source, sigma=2, out=Foreign(out.transpose(1, 0, 2)))
    same(out.transpose(1, 0, 2), expected)
    assert sys.getrefcount(source) == references


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("call", "error", "saying"),
    [
        (lambda a: sf.Pipeline("blur --sigma 1 | smudge"), ValueError, "unknown stage 'smudge'"),
        (lambda a: sf.blur(a, size=4), ValueError, "blur: .*odd"),
        (lambda a: sf.blur(a, sigma="wide"), ValueError, "--sigma takes .* not 'wide'"),
        (lambda a: sf.blur(a, radius=[3]), TypeError, "unexpected keyword argument 'radius'"),
        (lambda a: sf.Pipeline("corners --draw x.png"), ValueError, "only the command"),
        (lambda a: sf.upscale(a, model="absent.onnx"), OSError, "absent.onnx"),
        (lambda a: sf.gray(a, device="abacus"), ValueError, "device abacus"),
        (lambda a: sf.gray(a, device="cuda:99"), RuntimeError, "device cuda:99"),
        (lambda a: sf.gray(a, threads=-1), ValueError, "threads must be"),
        (lambda a: sf.Pipeline("gray", precision="fp8"), ValueError, "not 'fp8'"),
        (lambda a: sf.box(a[None]), ValueError, "cannot take 1x40x56x3 u8"),
        (lambda a: sf.box(a[:0]), ValueError, "it is empty"),
        (lambda a: sf.box(a.astype(np.int64)), ValueError, "a picture is u8"),
        (lambda a: sf.box(a.astype(object)), TypeError, "cannot take elements"),
        (lambda a: sf.box(a.reshape((1,) * 6 + a.shape)), ValueError, "9 axes"),
        (lambda a: sf.box({}), TypeError, "not a dict"),
        (lambda a: sf.box(a, out=a[1:]), ValueError, "is 39x56x3 u8, but must be 40x56x3 u8"),
        (lambda a: sf.box(a, out=a.astype("f4")), ValueError, "the output is 40x56x3 f32"),
        (lambda a: sf.box(a, out=read_only(a.copy())), ValueError, "read-only"),
        (lambda a: sf.box(a.astype("u2"), out=a.astype(">u2")), TypeError, "cannot take elements"),
    ],
)
def test_errors_are_exceptions_that_name_the_cause(picture, call, error, saying):
    with pytest.raises(error, match=saying):
        call(picture)


def test_plans_are_kept_within_a_bound():
    pipeline = sf.Pipeline(BLUR, "cpu")
    for width in [*range(1, 41), 40, 30, 1]:
        pipeline(noise(4, width))
    kept = pipeline._plan.cache_info()
    assert (kept.hits, kept.misses, kept.currsize) == (1, 41, 16)  # 40 is repeated without it


def test_a_repeated_call_follows_its_array_and_options():
    grey = noise(9, 14)
    arrays = [grey, grey[::-1, ::-1], grey.view("i1").astype("i2"), grey[..., None], grey.T]
    arrays += [grey.astype("u2"), grey.astype(">u2"), grey.astype("f4")]
    pipeline = sf.Pipeline("blur --size 3")
    for array in arrays:
        for size in 3, 3, 5, (3, 5), (3, 7), 3:
            expected = sf.blur(array, size=size, device="reference", progress=lambda _: None)
            first, second = sf.blur(array, size=size), sf.blur(array, size=size)
            assert not np.shares_memory(first, second)
            same(first, expected), same(second, expected)
        same(pipeline(array), expected), same(pipeline(array), expected)
        same(pipeline(array, np.empty_like(expected)[:, ::-1]), expected)
    for _ in range(3):
        sf.sobel(grey, dx=1)
    with pytest.raises((TypeError, ValueError), match="dx"):
        sf.sobel(grey, dx=True)
    with pytest.raises((TypeError, ValueError), match="mask"):
        sf.sobel(np.ma.masked_less(grey, 9), dx=1)


def test_a_pipeline_is_pickled_with_its_settings(picture):
    pipeline = sf.Pipeline(BLUR, "reference", 3, precision="fp32")
    expected = pipeline(picture)
    copy = pickle.loads(pickle.dumps(pipeline))
    assert repr(copy) == repr(pipeline)
    assert copy.explain(picture).startswith("device: reference")
    same(copy(picture), expected)


def test_a_stored_pickle_opens():
    stored = b"csfumo._pipeline\nfrom_recipe\n(Vgray\nVcpu\nI3\nVfp32\ntR."
    assert repr(pickle.loads(stored)) == repr(sf.Pipeline("gray", "cpu", 3, precision="fp32"))


def test_threads_share_a_pipeline_while_its_plans_come_and_go():
    pipeline = sf.Pipeline(BLUR, "cpu", 2)
    sources = [noise(150, 200 + i % 37) for i in range(300)]
    with ThreadPoolExecutor(6) as threads:
        for source, result in zip(sources, threads.map(pipeline, sources), strict=True):
            same(result, sf.blur(source, sigma=2))


def test_other_threads_run_during_a_call():
    """Only a thread that runs meanwhile can find the first row written and the last not yet."""
    pipeline, source = sf.Pipeline("box --size 15", "reference"), np.ones((600, 600), np.uint8)
    out, halfway = np.zeros_like(source), False
    call = threading.Thread(target=pipeline, args=(source, out))
    call.start()
    while call.is_alive() and not halfway:
        halfway = out[0, 0] and not out[-1, -1]
    call.join()
    assert halfway


def test_children_inherit_every_opencl_driver(tmp_path):
    """The loader of the CUDA toolkit cuts this variable short, as the stand-in here does."""
    (tmp_path / "loader.c").write_text("""
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        int clGetPlatformIDs(unsigned room, void **platforms, unsigned *count) {
            strtok(getenv("OCL_ICD_FILENAMES"), ":");
            *count = 0;
            return write(1, "split\\n", 6) < 0;
        }""")
    subprocess.run(["cc", "-shared", "-fPIC", "loader.c", "-o", "a.so"], cwd=tmp_path, check=True)
    environment = {
        **os.environ,
        "LD_PRELOAD": f"{tmp_path}/a.so libOpenCL.so.1",
        "OCL_ICD_FILENAMES": "first.so:second.so",
        "PYTHONPATH": str(BUILD / "python"),
    }
    script = """if True:
        import contextlib, os, numpy, sfumo
        with contextlib.suppress(RuntimeError):
            sfumo.gray(numpy.zeros((1, 1, 3), "u1"), device="opencl")
        os.system("printenv OCL_ICD_FILENAMES")"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed == "split\nfirst.so:second.so\n"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_pipeline_works_after_a_fork_in_the_middle_of_a_run():
    pipeline, source = sf.Pipeline(BLUR, "cpu", 3), noise(1000, 1500, 3)
    expected, stop = pipeline(source), threading.Event()

    def keep_busy():
        while not stop.is_set():
            pipeline(source)
            sf.blur(source, sigma=2, device="cpu")

    def check():
        same(pipeline(source), expected)
        assert len(os.listdir("/proc/self/task")) >= 3  # it has threads of its own again
        same(sf.blur(source, sigma=2, device="cpu"), expected)

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for _ in range(8):
            child = multiprocessing.get_context("fork").Process(target=check)
            child.start()
            child.join(60)
            child.kill()
            assert child.exitcode == 0
    finally:
        stop.set()
        busy.join()
