"""A file's alpha is opacity, not a fourth colour."""

import graphs
import numpy as np
import pytest
from conftest import cases_on_devices
from PIL import Image


@pytest.fixture
def rgba(sfumo):
    pixels = np.random.default_rng(1).integers(0, 256, (21, 37, 4), np.uint8)
    pixels[..., 3] |= 1  # test_hidden.py has the pixels that hide their colour
    Image.fromarray(pixels).save(sfumo.folder / "rgba.png")
    return pixels


def run(sfumo, pipeline, device="cpu", name="rgba.png"):
    sfumo.run_on(device, "run", pipeline, name, "-o", "result.npy")
    return np.load(sfumo.folder / "result.npy")


CHANGES = [
    ("gray", 255),
    ("gray | gray | convert --scale -1 --offset 255", 255),
    ("sobel --dx 1 --type u8", 255),
    ("scharr --dy 1 --scale 0.1", 255),
    ("laplacian | convert --type u8 --scale auto", 255),
    ("unsharp", 255),
    ("filter --kernel '0 -1 0; -1 5 -1; 0 -1 0'", 255),
    ("filter --kernel '0.5 0.5' --delta 3", 255),
    ("sepfilter --kx '1 2 1' --type u16", 65535),
    ("convert --type u16 --scale 1", 65535),
    ("convert --type f32 --scale 1/255", 1),
    ("convert --type f32 --scale 1/127.5 --offset -1", 1),
    ("convert --type f32 --scale auto | convert --type u8 --scale 100", 255),
]


@pytest.mark.parametrize(
    ("device", "case"), cases_on_devices(CHANGES, lambda case: case in CHANGES[:2] + CHANGES[-2:-1])
)
def test_changing_values_leaves_opacity(sfumo, rgba, device, case):
    pipeline, opaque = case
    got = run(sfumo, pipeline, device)
    colours = np.atleast_3d(sfumo.apply(pipeline, rgba[..., :3]))
    assert np.array_equal(got[..., :-1], colours)
    assert got[..., -1] == pytest.approx(rgba[..., 3] * (opaque / 255), rel=1e-6)


@pytest.mark.parametrize(
    "pipeline",
    ["blur --sigma 1", "box", "filter --kernel '0 0 1'", "sepfilter --kx '1/4 1/2 1/4' --type f32"],
)
def test_averaging_takes_alpha_along(sfumo, rgba, pipeline):
    assert np.array_equal(run(sfumo, pipeline)[..., 3], sfumo.apply(pipeline, rgba[..., 3]))


def test_averaged_alpha_follows_a_change_of_type(sfumo, rgba):
    got = run(sfumo, "filter --kernel '0.5 0.5' --type u16")
    expected = sfumo.apply("filter --kernel '0.5 0.5'", rgba[..., 3])
    assert np.array_equal(got[..., 3], expected.astype(int) * 257)


def test_only_a_last_channel_of_two_or_four_is_alpha(sfumo, rgba):
    invert = "convert --scale -1 --offset 255"
    assert np.array_equal(sfumo.apply(invert, rgba), 255 - rgba)
    assert sfumo.apply("gray", rgba).shape == rgba.shape[:2]
    for index in (np.s_[::-1], np.s_[:2], np.s_[1:], np.s_[3:]):
        text = f"slice --index ...,{index.start}:{index.stop}:{index.step} | {invert}"
        assert np.array_equal(run(sfumo, text), 255 - rgba[..., index])
    got = run(sfumo, f"slice --index ::-1,:,1::2 | {invert}")
    assert np.array_equal(got, np.dstack([255 - rgba[..., 1], rgba[..., 3]])[::-1])


def test_tables_take_grey_without_its_alpha(sfumo, rgba):
    got = run(sfumo, pipeline := "gray | corners --alpha straight")
    assert got.size
    assert np.array_equal(got, sfumo.apply(pipeline, rgba[..., :3]))


def test_upscale_scales_alpha_by_its_own_range(sfumo, rgba):
    """A derivative runs from -1020 to 1020, while its alpha still ends at 255."""
    expected = run(sfumo, "sobel --dx 1 | upscale")[..., 3]
    assert np.abs(run(sfumo, "upscale")[..., 3].astype(int) - expected).max() <= 1


@pytest.fixture
def rgba_model(sfumo):
    """Doubles, and makes each channel the one after it."""
    g = graphs.Graph([1, 4, "height", "width"])
    weights = np.roll(np.eye(4), 1, axis=1).repeat(4, axis=0).reshape(16, 4, 1, 1)
    g.save(g.DepthToSpace(g.Conv("x", weights), blocksize=2, mode="CRD"), sfumo.folder / "4.onnx")
    return "upscale --model 4.onnx"


def test_a_model_of_four_channels_gives_all_four(sfumo, rgba, rgba_model, device):
    expected = np.roll(rgba, -1, axis=2).repeat(2, 0).repeat(2, 1)
    assert np.array_equal(run(sfumo, rgba_model, device), expected)


def test_a_model_of_four_channels_takes_any_picture(sfumo, rgba, rgba_model):
    large = rgba.repeat(2, 0).repeat(2, 1)
    assert np.array_equal(run(sfumo, f"{rgba_model} --tta"), np.roll(large, -1, axis=2))
    slopes = run(sfumo, "sobel --dx 1").repeat(2, 0).repeat(2, 1)
    got = run(sfumo, f"sobel --dx 1 | {rgba_model}")
    assert np.array_equal(got[..., :2], slopes[..., 1:3])
    assert np.array_equal(got[..., 2], slopes[..., 3] * 8 - 1020)
    opaque = np.dstack([large[..., 1:3], np.full(large.shape[:2], 255)])
    assert np.array_equal(sfumo.apply(rgba_model, rgba[..., :3]), opaque)
    grey, alpha = large[..., 2].astype(int), large[..., 3]
    expected = np.dstack([np.rint((2 * grey + alpha) / 3), grey])
    assert np.array_equal(sfumo.apply(rgba_model, rgba[..., 2:]), expected)
