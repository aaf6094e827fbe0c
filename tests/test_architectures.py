"""Community upscalers, as far as they can be tested without PyTorch. See test_spandrel.py."""

import json
import struct

import ncnn
import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="module")
def community(models):
    return models / "community"


@pytest.fixture(scope="module")
def photo(data):
    return Image.open(data / "train/kodak23.webp").convert("RGB").crop((96, 96, 384, 384))


@pytest.fixture
def small(photo):
    return np.float32(photo)[100:123, 80:107] / 255


def upscale(sfumo, model, picture):
    stage = f"upscale --model '{model}' --white 1"
    return sfumo.apply(stage, picture, "cpu", "--precision", "fp32")


def levels_apart(first, second):
    assert first.shape == second.shape
    return np.abs(first.clip(0, 1) - second.clip(0, 1)).max() * 255


def run_ncnn(param, picture):
    net = ncnn.Net()
    for option in "fp16_storage", "fp16_packed", "fp16_arithmetic", "bf16_storage":
        setattr(net.opt, "use_" + option, False)
    net.opt.num_threads = 1
    assert net.load_param(str(param)) == net.load_model(str(param.with_suffix(".bin"))) == 0
    planes = np.ascontiguousarray(picture.transpose(2, 0, 1))
    with net.create_extractor() as extractor:
        extractor.input(net.input_names()[0], ncnn.Mat(planes).clone())
        return np.array(extractor.extract(net.output_names()[0])[1]).transpose(1, 2, 0)


@pytest.mark.parametrize(
    ("weights", "twin", "levels"),
    [
        ("2x.StarSample.V1.0.safetensors", "2x.StarSample.V1.0.FP32.OPSET17.onnx", 0.1),
        # This conversion rounded the weights to fp16.
        ("realesr-animevideov3.pth", "../../animevideov3/realesr-animevideov3-x4.param", 2),
    ],
)
def test_state_dicts_match_their_conversions(sfumo, community, small, weights, twin, levels):
    results = [upscale(sfumo, community / "compact" / name, small) for name in (weights, twin)]
    assert levels_apart(*results) < levels


@pytest.mark.parametrize(
    "name",
    ["span/spanx2_ch48", "esrgan/realesrgan-x4plus-anime", "compact/RealESRGAN_General_x4_v3"],
)
def test_ncnn_files_match_ncnn(sfumo, community, small, name):
    param = community / f"{name}.param"
    assert levels_apart(upscale(sfumo, param, small), run_ncnn(param, small)) < 0.1


@pytest.mark.parametrize(
    ("name", "scale", "margin"), [("se/up2x", 2, 18), ("pro/up2x", 2, 18), ("se/up4x", 4, 19)]
)
def test_real_cugan_gets_what_its_own_program_supplies(
    sfumo, community, small, name, scale, margin
):
    for suffix in ".param", ".bin":  # under a name that says nothing
        source = community / f"realcugan/models-{name}-conservative{suffix}"
        (sfumo.folder / f"m{suffix}").symlink_to(source)
    param, (height, width, _) = sfumo.folder / "m.param", small.shape
    pads = [(margin, margin + height % 2), (margin, margin + width % 2), (0, 0)]
    expected = run_ncnn(param, np.pad(small, pads, "reflect"))[: height * scale, : width * scale]
    if scale == 4:
        expected = expected + small.repeat(4, 0).repeat(4, 1)
    assert levels_apart(upscale(sfumo, param, small), expected) < 0.1


# PyTorch's scores, from the notes that come with the files.
@pytest.mark.parametrize(
    ("name", "scale", "decibels"),
    [
        ("span/team38_span_ch28_slim.pth", 4, 28.82),
        ("span/team46_span.pth", 4, 28.81),
        ("dat/DAT_light_x2.pth", 2, 35.94),
    ],
)
def test_real_weights_restore_a_photograph(sfumo, community, photo, name, scale, decibels):
    shrunk = photo.resize((photo.width // scale, photo.height // scale), Image.BICUBIC)
    result = upscale(sfumo, community / name, np.float32(shrunk) / 255)
    error = result.clip(0, 1) - np.float32(photo) / 255
    assert -10 * np.log10(np.mean(error**2)) == pytest.approx(decibels, abs=0.01)


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        stored = values.tobytes()
        header[name] = {
            "dtype": "I64" if values.dtype == np.int64 else "F32",
            "shape": values.shape,
            "data_offsets": [len(data), len(data) + len(stored)],
        }
        data += stored
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def zeros(*shape):
    return np.zeros(shape, np.float32)


def compact(channels=3, scale=2):
    """It adds 0.25 to the picture."""
    outputs = channels * scale**2
    return {
        "body.0.weight": zeros(8, channels, 3, 3),
        "body.0.bias": zeros(8),
        "body.1.weight": zeros(8),
        "body.2.weight": zeros(outputs, 8, 3, 3),
        "body.2.bias": zeros(outputs) + 0.25,
    }


@pytest.mark.parametrize(("channels", "scale"), [(1, 3), (3, 1), (4, 2)])
def test_the_shapes_give_the_scale_whatever_the_name(sfumo, channels, scale):
    write_safetensors(sfumo.folder / "scale2.safetensors", compact(channels, scale))
    picture = np.random.default_rng(1).uniform(0.1, 0.7, (5, 7, channels)).astype(np.float32)
    result = upscale(sfumo, "scale2.safetensors", picture)
    expected = picture.repeat(scale, 0).repeat(scale, 1) + 0.25
    assert levels_apart(np.atleast_3d(result), expected) < 0.01


def refuse(sfumo, model, saying):
    np.save(sfumo.folder / "in.npy", np.zeros((8, 8, 3), np.uint8))
    sfumo.fails("upscale", "--model", model, "in.npy", "-o", "out.npy", status=1, saying=saying)


@pytest.mark.parametrize(
    ("changes", "saying"),
    [
        ({"body.1.weight": None}, "its 4 tensors are not those of ESRGAN"),
        ({"body.0.bias": None}, "resembles Compact, but it has no tensor 'body.0.bias'"),
        ({"tail.weight": zeros(1)}, "has no use for 'tail.weight'"),
        ({"body.2.weight": zeros(12, 9, 3, 3)}, "[12, 9, 3, 3], not [any, 8, 3, 3]"),
        ({"body.2.weight": zeros(12, 8, 5, 5)}, "[12, 8, 5, 5], not [any, 8, 3, 3]"),
        ({"body.0.weight": zeros(8, 0, 3, 3)}, "'body.0.weight' cannot have the shape"),
        ({"body.0.weight": zeros()}, "'body.0.weight' cannot have the shape []"),
        ({"body.0.bias": np.zeros(8, np.int64)}, "'body.0.bias' holds integers"),
        ({"body.2.weight": zeros(6, 8, 3, 3), "body.2.bias": zeros(6)}, "not 3 times a square"),
        (compact(1, 65), "scale of 65 is not a whole number from 1 to 64"),
        (compact(2), "takes 2 channels"),
    ],
)
def test_weights_that_fit_no_architecture(sfumo, changes, saying):
    tensors = {name: values for name, values in (compact() | changes).items() if values is not None}
    write_safetensors(sfumo.folder / "m.safetensors", tensors)
    refuse(sfumo, "m.safetensors", saying)


def test_other_architectures_are_sent_to_onnx(sfumo, community):
    files = sorted((community / "containers").iterdir())
    assert files
    for file in files:
        refuse(sfumo, file, "Export it to ONNX")
