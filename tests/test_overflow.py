"""Networks whose numbers outgrow fp16 run again in fp32, and a NaN never becomes a picture."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import BUILD, device_ids, precisions
from graphs import Graph, assert_agrees, run_onnxruntime
from other_gpus import RTX_3090, launches
from other_gpus import with_cards as with_cards

import sfumo as sf

on_cuda = pytest.mark.parametrize("card", [name for name in device_ids() if "cuda" in name])
FRAMES = b"".join(b"FRAME\n" + bytes([level]) * (16 * 16 * 3) for level in (127, 128, 129))
in_halves = pytest.mark.parametrize("card", [d for d in device_ids() if "fp16" in precisions(d)])


def gain(g, x, factor, inputs=3, outputs=3):
    """A 3x3 convolution that multiplies each channel."""
    weights = np.zeros((outputs, inputs, 3, 3))
    weights[:, :, 1, 1] = factor * np.eye(outputs, inputs)
    return g.Conv(x, weights, pads=[1] * 4)


def swollen(g, x):
    """A million times as large, from weights that fit fp16."""
    return gain(g, gain(g, x, 1e3, outputs=16), 1e3, inputs=16)


def save_identity_through_millions(path):
    g = Graph([1, 3, "h", "w"])
    g.save(gain(g, gain(g, swollen(g, "x"), 1e-3), 1e-3), path)


# ---- The retry, on a driver that says that every fp16 kernel has overflowed ----


def precisions_of(log):
    """Of each run in turn. The built-in upscaler's convolutions are tiled only in fp32."""
    firsts = [name for name, *_ in launches(log) if name.startswith("conv_3to")]
    return ["fp32" if name.endswith("tiled") else "fp16" for name in firsts]


def test_the_command_runs_again_in_fp32(sfumo, picture, with_cards):
    words = "upscale", "picture.npy", "-o", "out.npy", "--device", "cuda"
    sfumo(*words, env=with_cards(RTX_3090, log="fits"))
    assert precisions_of(sfumo.folder / "fits") == ["fp16"]
    sfumo(*words, env=with_cards(RTX_3090, overflow=1, log="log"))
    assert precisions_of(sfumo.folder / "log") == ["fp16", "fp32"]


@pytest.mark.parametrize("name", ["clip.y4m", "album"])
def test_every_frame_and_file_is_done_in_fp32(sfumo, picture, with_cards, name):
    (sfumo.folder / "clip.y4m").write_bytes(b"YUV4MPEG2 W16 H16 F25:1 Ip C444\n" + FRAMES)
    (sfumo.folder / "album").mkdir()
    for number in range(3):
        np.save(sfumo.folder / f"album/{number}.npy", picture)
    environment = with_cards(RTX_3090, overflow=1, log="log")
    sfumo("upscale", name, "-o", f"large_{name}", "--device", "cuda", env=environment)
    assert precisions_of(sfumo.folder / "log").count("fp32") == 3


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_python_runs_again_and_then_stays_in_fp32(tmp_path, with_cards, dtype):
    """Floats up to 255 run on a variant of the plan."""
    code = f"""
import numpy as np, sfumo
upscale = sfumo.Pipeline("upscale", "cuda")
for _ in range(2):
    upscale(np.full((16, 16, 3), 200, "{dtype}"))
"""
    environment = with_cards(RTX_3090, overflow=1, log=tmp_path / "log")
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert precisions_of(tmp_path / "log") == ["fp16", "fp32", "fp32"]


def test_the_library_reports_it(with_cards):
    environment = with_cards(RTX_3090) | {"SFUMO_TEST_DEVICES": "cuda"}
    done = subprocess.run([BUILD / "tests/test_overflow"], env=environment, capture_output=True)
    assert b"[  PASSED  ] 5 test" in done.stderr, done.stdout + done.stderr


def test_weights_too_small_for_fp16_are_planned_in_fp32(sfumo, picture, with_cards):
    for factor, kind in (1e-3, "network_f16"), (1e-7, "network_f32"):
        g = Graph([1, 3, "h", "w"])
        g.save(gain(g, "x", factor), sfumo.folder / "m.onnx")
        words = "upscale", "--model", "m.onnx", "picture.npy", "-o", "out.npy", "--explain"
        assert kind in sfumo(*words, "--device", "cuda", env=with_cards(RTX_3090)).stderr


# ---- The kernels, on a card ----


def written(g, x):
    """Has the features written to memory, as no layer merges across this one."""
    return g.AveragePool(x, kernel_shape=[1, 1])


HIDING = {
    "nothing": lambda g, x: x,
    "relu": lambda g, x: gain(g, g.Relu(gain(g, x, -1e-3)), 1),
    "clip": lambda g, x: g.Clip(gain(g, x, 1e-3), 0.0, 2000.0),
    "clip alone": lambda g, x: g.Clip(g.Mul(written(g, x), 1e-3), 0.0, 4000.0),
    "sigmoid": lambda g, x: g.Sigmoid(g.Mul(written(g, x), 1e-6)),
    "gelu": lambda g, x: g.Gelu(g.Sub(1.0, g.Mul(written(g, x), 2e-6))),
    "operand": lambda g, x: g.Mul(gain(g, "x", 1), g.Sigmoid(g.Mul(written(g, x), 1e-6))),
    "comparison": lambda g, x: g.Where(g.Less(written(g, x), 2e6), "x", 5.0),
    "tanh": lambda g, x: g.Tanh(gain(g, gain(g, x, 1e-3), 1e-3)),
    "max": lambda g, x: g.Max(gain(g, gain(g, x, 1e-3), 2e-3), "x"),
    "min": lambda g, x: g.Min(gain(g, gain(g, x, 1e-3), 5e-4), "x"),
    "max pool": lambda g, x: g.MaxPool(gain(g, gain(g, x, 1e-3), 1e-3), kernel_shape=[2, 2]),
    "division": lambda g, x: g.Div(gain(g, "x", 6e4), x),
}


def assert_right_in_fp16(sfumo, card, g, output, array):
    g.save(output, sfumo.folder / "m.onnx")
    got = sfumo.apply("infer --model m.onnx", array, card, "--precision", "fp16")
    assert_agrees(got, run_onnxruntime(g.model(output), array))


@in_halves
@pytest.mark.parametrize("hiding", HIDING)
def test_no_layer_hides_an_overflow(sfumo, card, hiding):
    """Only one sample overflows, and only fp32 comes this close."""
    g = Graph([1, 3, 40, 50], opset=20)
    array = g.random.uniform(0.01, 0.05, g.shape).astype(np.float32)
    array[0, 2, 39, 49] = 1
    assert_right_in_fp16(sfumo, card, g, HIDING[hiding](g, swollen(g, "x")), array)


@in_halves
@pytest.mark.parametrize(("value", "weight"), [(1e6, 1e-3), (1e-3, 1e6), (1e4, 1e-8)])
def test_inputs_and_weights_need_not_fit(sfumo, card, value, weight):
    g = Graph([1, 3, 40, 50])
    array = g.random.uniform(0, value, g.shape).astype(np.float32)
    output = g.Clip(gain(g, gain(g, "x", weight), 1e3), 0.0, 1e7)
    assert_right_in_fp16(sfumo, card, g, output, array)


@in_halves
def test_an_upscale_in_place_keeps_its_input_for_the_second_run(tmp_path, card):
    save_identity_through_millions(tmp_path / "m.onnx")
    array = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    result = array.copy()
    sf.Pipeline(f"upscale --model '{tmp_path}/m.onnx'", card)(result, result)
    assert np.array_equal(result, array)


@on_cuda
@pytest.mark.parametrize("in_place", [False, True])
def test_a_tensor_on_the_gpu_is_done_again(tmp_path, card, in_place):
    cupy = pytest.importorskip("cupy")
    save_identity_through_millions(tmp_path / "m.onnx")
    array = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    tensor, same = cupy.asarray(array), sf.Pipeline(f"upscale --model '{tmp_path}/m.onnx'", card)
    assert np.array_equal(same(tensor, tensor if in_place else None).get(), array)


@on_cuda
def test_a_later_overflow_on_the_gpu_is_done_again(tmp_path, card):
    cupy = pytest.importorskip("cupy")
    save_identity_through_millions(tmp_path / "m.onnx")
    same = sf.Pipeline(f"upscale --model '{tmp_path}/m.onnx'", card)
    black, white = (cupy.full((40, 50, 3), value, np.uint8) for value in (0, 255))
    assert (same(black) == 0).all()
    assert (same(white) == 255).all()


# ---- NaN, on every device ----


@pytest.mark.parametrize("name", [*device_ids(), "reference"])
@pytest.mark.parametrize("ending", ["division", "convolution"])
def test_a_nan_is_no_picture(sfumo, name, ending):
    """The model divides zero by zero at one sample, in the middle or the corner."""
    g = Graph([1, 3, "h", "w"])
    ones = g.Div("x", "x")
    g.save(ones if ending == "division" else gain(g, ones, 1), sfumo.folder / "m.onnx")
    array = np.full((30, 50, 3), 9, np.uint8)
    assert (sfumo.apply("upscale --model m.onnx", array, name) == 255).all()
    for place, after in ((15, 25, 1), ""), ((29, 49, 2), "| resize --scale 1.5"):
        holed = array.copy()
        holed[place] = 0
        np.save(sfumo.folder / "in.npy", holed)
        words = "run", f"upscale --model m.onnx {after}", "in.npy", "-o", "nan.npy"
        sfumo.fails(*words, "--device", name, status=1, saying="gives NaN")
    assert np.isnan(sfumo.apply("upscale --model m.onnx", holed / np.float32(255), name)).any()
