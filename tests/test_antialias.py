"""resize --antialias against Pillow, and the sizes of --short and --fit."""

import numpy as np
import pytest
from PIL import Image

import sfumo as sf

FILTERS = {"area": Image.BOX, "linear": Image.BILINEAR}
FILTERS |= {"cubic": Image.BICUBIC, "lanczos": Image.LANCZOS}


def harsh(rng, *shape):
    """Noise beside black and white, where the filters overshoot and Pillow clips."""
    noise = rng.integers(0, 256, shape, np.uint8)
    return np.where(rng.random(shape) < 0.6, (noise > 127) * np.uint8(255), noise)


def by_pillow(array, width, height, method):
    if array.ndim == 3:
        planes = np.moveaxis(array, 2, 0)
        return np.dstack([by_pillow(plane, width, height, method) for plane in planes])
    return np.asarray(Image.fromarray(array).resize((width, height), FILTERS[method]))


@pytest.mark.parametrize("method", FILTERS)
def test_bytes_are_pillows(method):
    rng = np.random.default_rng(1)
    sizes = [(1, 1, 5, 3), (64, 48, 32, 24), (3000, 40, 2, 39), (9, 2000, 30, 3), (50, 50, 50, 9)]
    sizes += [(700, 300, 1500, 90), *rng.integers(1, 140, (40, 4)).tolist()]
    for i, (columns, rows, width, height) in enumerate(sizes):
        array = harsh(rng, max(rows, 5 * (i % 4 > 0)), columns, i % 4 + 1)
        ours = sf.resize(array, width=width, height=height, method=method, antialias=True)
        assert np.array_equal(ours, by_pillow(array, width, height, method)), array.shape


@pytest.mark.parametrize("method", FILTERS)
@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_other_types_are_summed_in_floats(method, dtype):
    array = (harsh(np.random.default_rng(2), 70, 90).astype(np.uint16) * 257).astype(dtype)
    for width, height in (31, 17), (140, 33):
        ours = sf.resize(array, width=width, height=height, method=method, antialias=True)
        theirs = by_pillow(array.astype(np.float32), width, height, method)
        if dtype is np.uint16:
            theirs = theirs.clip(0, 65535)
        assert np.abs(ours - theirs).max() < (0.53 if dtype is np.uint16 else 0.03)


def test_hidden_colour_stays_out_and_opaque_pixels_keep_their_bytes():
    array = harsh(np.random.default_rng(3), 60, 80, 4)
    array[..., 3] = 255
    array[:, 60:, 3] = 0
    resize = sf.Pipeline("resize --scale 0.5 --antialias --method cubic --alpha weighted")
    ours = resize(array)
    assert np.array_equal(ours[:, :27], by_pillow(array, 40, 30, "cubic")[:, :27])
    array[:, 60:, :3] ^= 255
    assert np.array_equal(resize(array), ours)


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((375, 500), {"short": 235}, (235, 313)),
        ((500, 333), {"short": 256}, (384, 256)),
        ((300, 401), {"short": 200}, (200, 267)),
        ((200, 299), {"short": 100}, (100, 149)),  # 149.5, which torchvision cuts down
        ((30, 30), {"short": 70}, (70, 70)),
        ((375, 500), {"fit": (100, 100)}, (75, 100)),
        ((500, 375), {"fit": (300, 100)}, (100, 75)),
        ((20, 30), {"fit": (100, 90)}, (67, 100)),
        ((2, 900), {"fit": 50}, (1, 50)),
    ],
)
def test_sizes(shape, options, expected):
    assert sf.resize(np.zeros(shape, np.uint8), **options).shape == expected


@pytest.mark.parametrize("resize", ["--antialias --method cubic", "--method linear"])
def test_a_crop_is_not_computed_first(resize):
    array = harsh(np.random.default_rng(4), 3, 90, 200, 3)
    whole = sf.Pipeline(f"resize --short 50 {resize}", batch="nhwc")(array)
    cropped = sf.Pipeline(f"resize --short 50 {resize} | crop --width 41 --y 7", batch="nhwc")
    assert np.array_equal(cropped(array), whole[:, 7:, 35:76])
    assert "43x41x3" in cropped.explain(array)
    assert "50x111x3" not in cropped.explain(array)


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ("--short 5 --width 4", "give either"),
        ("--short 5 --fit 4x4", "give either"),
        ("--scale 2 --antialias --method nearest", "leave out --antialias"),
    ],
)
def test_refusals(sfumo, picture, options, saying):
    sfumo.fails("resize", *options.split(), "picture.npy", "-o", "o.npy", status=2, saying=saying)


def test_a_video_fits_with_even_sides(sfumo):
    video = b"YUV4MPEG2 W64 H48 F25:1 C420\nFRAME\n" + bytes(64 * 72)
    done = sfumo("resize", "--fit", "33x33", "--antialias", "-", "-o", "-", input=video, text=False)
    assert done.stdout.startswith(b"YUV4MPEG2 W32 H24 ")
