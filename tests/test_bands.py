"""Pictures of more than four channels."""

import numpy as np
import pytest
import tifffile
from conftest import cases_on_devices

ALIKE = [
    "blur --sigma 1 | resize --scale 1.5",
    "box | unsharp",
    "sobel --dx 1 | convert --type f32 --scale 0.5",
    "slice --index '::-1, 1:, ::-1' | filter --kernel '1 -2 1' | slice --index '..., ::-1'",
    "calc --expr 'x * x' | blur --size 3",
]


def bands(count, dtype="u1"):
    return np.random.default_rng(count).integers(0, 256, (9, 21, count)).astype(dtype)


@pytest.mark.parametrize(("device", "pipeline"), cases_on_devices(ALIKE, ALIKE[0].__eq__))
def test_each_band_is_a_grey_picture(sfumo, device, pipeline):
    picture = bands(6)
    expected = [sfumo.apply(pipeline, picture[..., c : c + 1]) for c in range(6)]
    for each in (device, "reference"):  # which runs groups of four bands, as GPUs do
        assert np.array_equal(sfumo.apply(pipeline, picture, each), np.dstack(expected))


@pytest.mark.parametrize(("count", "dtype"), [(5, "u1"), (37, "u2"), (256, "u1"), (19, "f4")])
def test_the_cpu_takes_all_bands_at_once(sfumo, count, dtype):
    picture = np.tile(bands(count, dtype), (2, 2, 1))
    for pipeline in [
        "blur --sigma 2 | box --size 15",
        "resize --scale 0.5 --method area",
        "unsharp | laplacian",
    ]:
        expected = sfumo.apply(pipeline, picture, "reference")
        assert np.array_equal(sfumo.apply(pipeline, picture), expected)


def test_the_limit_is_256(sfumo):
    picture = bands(256, "f8")
    expected = sfumo.apply("blur --size 3", picture[..., -3:])
    assert np.array_equal(sfumo.apply("blur --size 3", picture)[..., -3:], expected)
    np.save(sfumo.folder / "in.npy", bands(257))
    sfumo.fails("box", "in.npy", "-o", "o.npy", status=1, saying="1 to 256 channels")


def test_planes_are_not_taken_for_bands(sfumo):
    np.save(sfumo.folder / "in.npy", np.zeros((3, 32, 32), "u1"))
    sfumo.fails("box", "in.npy", "-o", "o.npy", status=1, saying="channels on its last axis")


@pytest.mark.parametrize("stage", ["gray", "upscale", "corners"])
def test_stages_that_need_colours_refuse_bands(sfumo, stage):
    np.save(sfumo.folder / "in.npy", bands(5))
    sfumo.fails(stage, "in.npy", "-o", "o.npy", status=1, saying="not 5 bands: pick some")


@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_a_tiff_of_five_bands_gives_all_five(sfumo, planes):
    picture = np.tile(np.uint16([1000, 2000, 3000, 4000, 5000]), (8, 8, 1))
    stored = picture if planes == "contig" else picture.transpose(2, 0, 1)
    tifffile.imwrite(sfumo.folder / "in.tif", stored, photometric="minisblack", planarconfig=planes)
    sfumo("slice", "--index", ":, :", "in.tif", "-o", "o.npy")
    assert np.array_equal(np.load(sfumo.folder / "o.npy"), picture)
    sfumo.fails("box", "in.tif", "-o", "o.png", status=1, saying="cannot hold 5 bands")


@pytest.mark.parametrize("extension", ["tif", "pam"])
@pytest.mark.parametrize(("count", "dtype"), [(5, "u1"), (6, "u2"), (256, "u1")])
def test_files_keep_their_bands(sfumo, extension, count, dtype):
    picture = bands(count, dtype)
    np.save(sfumo.folder / "in.npy", picture)
    sfumo("slice", "--index", ":", "in.npy", "-o", f"o.{extension}")
    if extension == "tif":
        assert np.array_equal(tifffile.imread(sfumo.folder / "o.tif"), picture)
    sfumo("box", f"o.{extension}", "-o", "o.npy")
    assert np.array_equal(np.load(sfumo.folder / "o.npy"), sfumo.apply("box", picture))
