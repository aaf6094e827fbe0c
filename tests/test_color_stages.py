"""color, inrange and normalize, against their formulas in f64 and against OpenCV."""

import colorsys
import itertools

import cv2
import numpy as np
import onnx
import pytest
import tifffile
from onnx import helper
from PIL import Image

import sfumo as sf

NAMES = {"hsv": "HSV", "hls": "HLS", "lab": "Lab", "ycrcb": "YCrCb", "bgr": "BGR"}
SPACES = ["rgb", "gray", "linear", *NAMES]
TO_XYZ = np.array(
    [[0.412453, 0.35758, 0.180423], [0.212671, 0.71516, 0.072169], [0.019334, 0.119193, 0.950227]]
) / np.array([[0.950456], [1], [1.088754]])
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
NORMALIZE = "normalize --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"


def run(text, array, batch=None, **further):
    return sf.Pipeline(text, "cpu", batch=batch)(array, **further)


@pytest.fixture(scope="module")
def colours():
    """Noise, dark colours, and every mixture of the extremes."""
    rng = np.random.default_rng(5)
    extremes = list(itertools.product([0, 1, 10, 11, 127, 128, 254, 255], repeat=3))
    pixels = [rng.integers(0, 256, (16000, 3)), rng.integers(0, 30, (3488, 3)), extremes]
    return np.vstack(pixels).astype(np.uint8).reshape(40, 500, 3)


def exactly(space, rgb):
    """From 0 to 1, into the ranges of f32."""
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    if space == "linear":
        return linear
    if space == "lab":
        xyz = np.moveaxis(linear @ TO_XYZ.T, -1, 0)
        x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29)
        return np.dstack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
    convert = getattr(colorsys, f"rgb_to_{space}")
    return np.array([[convert(*pixel) for pixel in row] for row in rgb.tolist()]) * [360, 1, 1]


def in_bytes(space, values):
    if space == "lab":
        return values * [2.55, 1, 1] + [0, 128, 128]
    return values * [255 if space == "linear" else 0.5, 255, 255]


def distance(space, a, b, circle):
    apart = np.abs(np.subtract(a, b, dtype=np.float64))
    if space in ("hsv", "hls"):
        apart[..., 0] = np.minimum(apart[..., 0], np.abs(circle - apart[..., 0]))
    return apart.max()


@pytest.mark.parametrize(
    ("space", "slack"), [("hsv", 1e-9), ("hls", 1e-9), ("linear", 0.02), ("lab", 0.2)]
)
def test_each_type_gets_the_formula_in_its_own_range(colours, space, slack):
    exact, stage = exactly(space, colours / 255), f"color --to {space}"
    assert distance(space, run(stage, colours), in_bytes(space, exact), 180) <= 0.5 + slack
    words = run(stage, colours * np.uint16(257))
    assert distance(space, words, in_bytes(space, exact) * 257, 180 * 257) < 0.55
    floats = run(stage, np.float32(colours / 255))
    assert distance(space, floats, exact, 360) < (2e-6 if space == "linear" else 2e-3)


@pytest.mark.parametrize(
    ("space", "there", "back"),
    [("bgr", 0, 0), ("ycrcb", 0, 0), ("hsv", 1, 1), ("hls", 1, 1), ("lab", 3, 2)],
)
def test_bytes_against_opencv(colours, space, there, back):
    theirs = cv2.cvtColor(colours, getattr(cv2, f"COLOR_RGB2{NAMES[space]}"))
    ours = run(f"color --to {space}", colours)
    assert distance(space, ours, theirs, 180) <= there
    assert space not in ("hsv", "hls") or ours[..., 0].max() == 179
    returned = cv2.cvtColor(theirs, getattr(cv2, f"COLOR_{NAMES[space]}2RGB"))
    assert distance("rgb", run(f"color --from {space}", theirs), returned, 0) <= back


@pytest.mark.parametrize("space", NAMES)
def test_floats_against_opencv(colours, space):
    rgb = np.float32(colours / 255)
    theirs = cv2.cvtColor(rgb, getattr(cv2, f"COLOR_RGB2{NAMES[space]}"))
    most = 0.6 if space == "lab" else 0.01
    assert distance(space, run(f"color --to {space}", rgb), theirs, 360) < most
    returned = cv2.cvtColor(theirs, getattr(cv2, f"COLOR_{NAMES[space]}2RGB"))
    assert (
        np.abs(run(f"color --from {space}", theirs).clip(0, 1) - returned.clip(0, 1)).max() < 1e-4
    )


@pytest.mark.parametrize(("source", "target"), list(itertools.product(SPACES, SPACES)))
def test_every_pair_agrees_with_the_way_through_rgb(colours, source, target):
    given = run(f"color --to {source}", np.float32(colours[:4] / 255))
    rgb = run(f"color --from {source}", given)
    direct = run(f"color --from {source} --to {target}", given)
    assert direct.shape == (rgb.shape[:2] if target == "gray" else rgb.shape)
    if source != "gray":
        np.testing.assert_allclose(rgb, colours[:4] / 255, atol=1e-3)
    expected = run(f"color --to {target} | color --from {target}", rgb)
    np.testing.assert_allclose(run(f"color --from {target}", direct), expected, atol=5e-4)


def test_floats_are_taken_at_their_own_white(colours):
    large, small = np.float32(colours), np.float32(colours / 255)
    lab = run("color --to lab", small)
    np.testing.assert_allclose(run("color --to lab", large), lab, atol=1e-3)
    through = "color --to hsv | color --from hsv --to lab"
    np.testing.assert_allclose(run(through, large), lab, atol=1e-3)
    np.testing.assert_allclose(run(through, small), lab, atol=1e-3)
    assert np.array_equal(run("color --to hsv", large)[..., 2], large.max(axis=2))


@pytest.mark.parametrize("space", ["bgr", "hsv", "lab", "ycrcb"])
def test_a_fourth_channel_is_kept(colours, space):
    rgba, stage = np.dstack([colours, colours[::-1, :, 0]]), f"color --to {space}"
    assert np.array_equal(run(stage, rgba), np.dstack([run(stage, colours), rgba[..., 3]]))


def test_grey_needs_no_from(colours):
    assert np.array_equal(run("color --to rgb", colours[..., :2]), colours[..., [0, 0, 0, 1]])
    assert np.array_equal(
        run("color --from bgr --to gray", colours), cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY)
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
def test_inrange_is_opencvs(colours, dtype):
    picture, low, high = colours.astype(dtype), np.array([10, -5, 1]), np.array([200, 128, 300])
    expected = cv2.inRange(picture, low, high)
    assert np.array_equal(run("inrange --low 10,-5,1 --high 200,128,300", picture), expected)
    given = {"a": low - 0.5, "b": high.astype(np.int32)}
    assert np.array_equal(run("inrange --low a --high b", picture, **given), expected)
    assert np.array_equal(run("inrange --high 127.9", picture), 255 * (colours < 128).all(axis=2))


@pytest.mark.parametrize("bound", [-np.inf, -1, -0.5, 0, 0.5, 254.5, 255, 255.5, 1e10, np.nan])
def test_any_bound_of_a_run_is_compared_exactly(bound):
    ramp, given = np.arange(256, dtype=np.uint8)[None], {"a": np.float32([bound])}
    assert np.array_equal(run("inrange --low a", ramp, **given), 255 * (ramp >= bound))
    assert np.array_equal(run("inrange --high a", ramp, **given), 255 * (ramp <= bound))


def test_hidden_and_missing_pixels_are_in_no_range(sfumo):
    pixels = np.uint8([[[9, 9, 9, 255], [9, 9, 9, 0], [9, 7, 9, 1]]])
    Image.fromarray(pixels).save(sfumo.folder / "clear.png")
    no_data = [(42113, "s", 0, "7", True)]
    tifffile.imwrite(
        sfumo.folder / "map.tif", pixels[..., :3], photometric="rgb", extratags=no_data
    )
    for name, expected in ("clear.png", [255, 0, 255]), ("map.tif", [255, 255, 0]):
        sfumo("inrange", "--low", 5, name, "-o", f"{name}.npy")
        assert np.load(sfumo.folder / f"{name}.npy").tolist() == [expected]
    sfumo("run", "color --to lab | normalize", "map.tif", "-o", "holes.npy")
    assert np.isnan(np.load(sfumo.folder / "holes.npy")).tolist() == [[[0] * 3, [0] * 3, [1] * 3]]


@pytest.mark.parametrize(("kind", "most"), [("f32", 1e-6), ("f16", 1e-3)])
def test_normalize_in_each_layout(colours, kind, most):
    stage, expected = f"{NORMALIZE} --type {kind}", (colours / 255 - MEAN) / STD
    stack = np.stack([colours, colours[::-1]])
    stacked = np.stack([expected, expected[::-1]])
    planes, stacked_planes = (np.moveaxis(each, -1, 1) for each in (stack, stacked))
    for got, wanted in [
        (run(stage, colours), expected),
        (run(f"{stage} --layout chw", colours), stacked_planes[0]),
        (run(f"{stage} --layout chw", stack, "nhwc"), stacked_planes),
        (run(f"{stage} --layout chw", planes, "nchw"), stacked_planes),
        (run(f"{stage} --layout hwc", planes, "nchw"), stacked),
    ]:
        assert (got.dtype.str[1:], got.shape) == ({"f32": "f4", "f16": "f2"}[kind], wanted.shape)
        assert np.abs(got - wanted).max() < most


def test_the_scale_fits_the_numbers(colours):
    for stage, expected in [
        ("normalize", colours / 255),
        ("normalize --mean 0.5 --std 0.5", colours / 127.5 - 1),
        ("normalize --mean 104,117,123", colours - np.array([104, 117, 123])),
        ("normalize --scale 2 --mean 0.5", colours * 2.0 - 0.5),
    ]:
        np.testing.assert_allclose(run(stage, colours), expected, atol=1e-6)


@pytest.mark.parametrize(
    "stage", [NORMALIZE, f"{NORMALIZE} --scale 1/255", "normalize --mean 9,8,7"]
)
def test_grey_deep_and_translucent_files_give_what_rgb_gives(sfumo, colours, stage):
    """Clear pixels are laid over white."""
    grey = np.where(colours[..., 1] < 50, 255, colours[..., 0]).astype(np.uint8)
    clear = np.dstack([colours[..., [0, 0, 0]], np.uint8(255) * (colours[..., 1] >= 50)])
    files = {"grey": grey, "deep": grey * np.uint16(257), "clear": clear}
    for name, pixels in files.items():
        Image.fromarray(pixels).save(sfumo.folder / f"{name}.png")
        sfumo("run", f"{stage} --layout chw", f"{name}.png", "-o", f"{name}.npy")
        expected = run(f"{stage} --layout chw", np.dstack([grey] * 3))
        np.testing.assert_allclose(np.load(sfumo.folder / f"{name}.npy"), expected, atol=1e-4)


@pytest.mark.parametrize("options", ["", "--layout chw", "--layout chw --type f16"])
def test_infer_follows_normalize(tmp_path, colours, options):
    ends = [helper.make_tensor_value_info(name, 1, [1, 3, 40, 500]) for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", ends[:1], ends[1:])
    onnx.save(helper.make_model(graph), tmp_path / "relu.onnx")
    text = f"{NORMALIZE} {options} | infer --model {tmp_path}/relu.onnx"
    expected = np.moveaxis((colours / 255 - MEAN) / STD, -1, 0).clip(0)
    assert np.abs(run(text, colours) - expected).max() < 1e-3
    assert np.abs(run(text, np.stack([colours] * 2), "nhwc") - expected).max() < 1e-3


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("color", "give --to or --from"),
        ("color --from gray", "has colours"),
        ("gray | color --from hsv", "is grey"),
        ("convert --type s16 | color --to hsv", "convert --type f32"),
        ("inrange", "give --low, --high or both"),
        ("inrange --low 1,2", "--low has 2 numbers"),
        ("normalize --mean 1,2", "have 2 numbers"),
        ("normalize --mean 1,2,3 --std 1,2", "--std has 2"),
        ("normalize --std 0", "above 0"),
        ("normalize --type u8", "f32|f16"),
    ],
)
def test_refusals(colours, text, saying):
    with pytest.raises(ValueError, match=saying):
        run(text, colours)
