"""Colour under an alpha of 0, and a file's no-data value, never reach the visible pixels."""

import numpy as np
import pytest
import tifffile
from conftest import cases_on_devices
from PIL import Image

MEANS = [
    "blur --sigma 2",
    "resize --scale 0.5",
    "blur --sigma 1 --border constant --border-value 100",
    "box --size 4x3",
    "convert --type s16 --scale 1 | box --size 2",
    "resize --scale 1.5 --method cubic",
    "filter --kernel '0.25 0.5 0.25'",
    "sepfilter --kx '0.2 0.6 0.2' --type f32",
    "convert --type u16 --scale auto | blur --sigma 1.2",
]
OTHERS = [
    "unsharp",
    "sobel --dx 1",
    "sobel --dx 1 --size 11",
    "scharr --dy 1 --scale 0.5 --delta 7",
    "laplacian --size 11",
    "filter --kernel '0 -1 0; -1 5 -1; 0 -1 0' --delta 3",
]


def run(sfumo, pipeline, pixels, device="cpu"):
    Image.fromarray(pixels).save(sfumo.folder / "in.png")
    sfumo.run_on(device, "run", pipeline, "in.png", "-o", "result.npy")
    return np.load(sfumo.folder / "result.npy")


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.fixture
def cutout():
    """Opaque in its left half. The rest is translucent, with holes."""
    pixels = noise(1, 20, 64, 4)
    pixels[:, :32, 3] = 255
    pixels[4:12, 40:50, 3] = pixels[::3, 56::2, 3] = 0
    return pixels


def repainted(pixels):
    return np.where(pixels[..., 3:] == 0, noise(2, *pixels.shape) * np.uint8([1, 1, 1, 0]), pixels)


@pytest.mark.parametrize("pipeline", ["resize --scale 0.5", "blur --sigma 2", "box", "unsharp"])
def test_a_red_disc_over_hidden_green_has_no_halo(sfumo, pipeline):
    inside = np.hypot(*np.ogrid[-16:16, -16:16]) < 10
    disc = np.where(inside[..., None], np.uint8([255, 0, 0, 255]), np.uint8([0, 255, 0, 0]))
    got = run(sfumo, pipeline, disc)
    assert np.unique(got[got[..., 3] > 0][:, :3], axis=0).tolist() == [[255, 0, 0]]
    plain = sfumo.apply(pipeline, disc)
    assert np.array_equal(got[..., 3], disc[..., 3] if pipeline == "unsharp" else plain[..., 3])
    assert np.array_equal(plain[..., 1], sfumo.apply(pipeline, disc[..., 1]))


@pytest.mark.parametrize("pipeline", [*MEANS, *OTHERS, "corners", "upscale"])
def test_hidden_colour_changes_nothing(sfumo, cutout, pipeline):
    got = run(sfumo, pipeline, cutout)
    assert got.size
    assert np.array_equal(got, run(sfumo, pipeline, repainted(cutout)))


@pytest.mark.parametrize(
    ("device", "pipeline"), cases_on_devices(MEANS + OTHERS, lambda case: case == MEANS[0])
)
def test_devices_agree_and_opaque_areas_keep_their_bytes(sfumo, cutout, device, pipeline):
    got = run(sfumo, pipeline, cutout, device)
    assert np.array_equal(got, run(sfumo, pipeline, cutout, "reference"))
    opaque = np.s_[4:-4, 4 : got.shape[1] // 3, :3]
    plain = sfumo.apply(pipeline, cutout)
    assert np.array_equal(got[opaque], plain[opaque])
    assert pipeline in OTHERS or np.array_equal(got[..., 3], plain[..., 3])


@pytest.mark.parametrize("pipeline", [*MEANS[:3], OTHERS[0], "upscale"])
def test_an_opaque_file_skips_the_weighing(sfumo, cutout, pipeline):
    cutout[..., 3] = 255
    assert np.array_equal(
        run(sfumo, pipeline, cutout), sfumo.apply(f"{pipeline} --alpha weighted", cutout)
    )
    plan = sfumo("run", pipeline, "in.png", "-o", "o.npy", "--explain", "--device=reference").stderr
    assert ("expression" in plan) == ("constant" in pipeline)


@pytest.mark.parametrize("border", [0, 100, 255])
def test_colours_count_by_their_alpha(sfumo, cutout, border):
    def sums(array):
        return np.lib.stride_tricks.sliding_window_view(array, (3, 3), (0, 1)).sum((-1, -2))

    padded = np.pad(cutout, [(1, 1), (1, 1), (0, 0)], constant_values=border).astype(float)
    expected = sums(padded[..., :3] * padded[..., 3:]) / sums(padded[..., 3:]).clip(1)
    for pixels in (cutout, cutout[..., 2:]):
        got = run(sfumo, f"box --border constant --border-value {border}", pixels.copy())
        assert np.abs(got[..., -2] - expected[..., 2]).max() < 0.501


@pytest.mark.parametrize("pipeline", ["blur --sigma 2", "resize --scale 0.5", "unsharp"])
def test_straight_alpha_is_a_plain_array_and_weighted_is_a_file(sfumo, cutout, pipeline):
    straight, weighted = (f"{pipeline} --alpha {how}" for how in ("straight", "weighted"))
    assert np.array_equal(run(sfumo, straight, cutout), sfumo.apply(pipeline, cutout))
    assert np.array_equal(sfumo.apply(weighted, cutout), run(sfumo, pipeline, cutout))


def test_straight_upscale_keeps_hidden_colour(sfumo, cutout):
    got = run(sfumo, "upscale --alpha straight", cutout)
    assert np.array_equal(got[..., :3], sfumo.apply("upscale", cutout[..., :3]))
    assert np.array_equal(got[..., 3], sfumo.apply("upscale", cutout[..., 3]))


@pytest.mark.parametrize("size", ["", "--scale 1.5", "--scale 4"])
def test_a_wrapped_upscale_is_the_middle_of_a_tiling(sfumo, cutout, size):
    tile = cutout[:, 30:54]
    got = sfumo.apply(f"upscale --border wrap {size}", tile)
    height, width = got.shape[:2]
    large = sfumo.apply(f"upscale {size}", np.tile(tile, (5, 5, 1))).astype(int)
    assert np.abs(got - large[2 * height : 3 * height, 2 * width : 3 * width]).max() <= 1


def on_terrain(sfumo, pipeline, heights, no_data, device="cpu"):
    """The result, and the no-data value that its file states."""
    tags = [(42113, "s", 0, str(no_data), True)]
    tifffile.imwrite(
        sfumo.folder / "in.tif",
        heights,
        photometric="minisblack",
        planarconfig="contig" if heights.ndim > 2 else None,
        extratags=tags,
    )
    sfumo.run_on(device, "run", pipeline, "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        return file.asarray(), float(file.pages[0].tags[42113].value)


def equal(values, value):
    return np.isnan(values) if np.isnan(value) else values == value


@pytest.mark.parametrize(
    ("dtype", "no_data", "bands"),
    [("f4", -9999, ()), ("f4", np.nan, (2,)), ("i2", -9999, (6,)), ("u1", 0, ())],
)
@pytest.mark.parametrize(
    ("pipeline", "level"),
    [
        ("resize --scale 0.5", 100),
        ("blur --sigma 1", 100),
        ("box", 100),
        ("unsharp", 100),
        ("sobel --dx 1", 0),
        ("convert --type f32 --scale 2 --offset 1", 201),
        ("convert --type u8 --scale 1 | blur --size 3", 100),
        ("calc --expr 'max(x, 0) / 2'", 50),
    ],
)
def test_no_data_does_not_bleed(sfumo, dtype, no_data, bands, pipeline, level):
    heights = np.full((24, 24, *bands), 100, dtype)
    holes = np.zeros(heights.shape, bool)
    np.atleast_3d(holes)[:8, :8, -1] = True
    heights[holes] = no_data
    got, stated = on_terrain(sfumo, pipeline, heights, no_data)
    holes = holes[::2, ::2] if "resize" in pipeline else holes
    assert np.array_equal(equal(got, stated), holes)
    assert got[~holes] == pytest.approx(level, abs=1e-4 * (pipeline == "unsharp"))
    assert (
        equal(stated, no_data)
        or "u8" in pipeline
        or (dtype == "u1" and pipeline[:4] in "sobel calc")
    )


@pytest.mark.parametrize("pipeline", ["upscale", "gray", "laplacian", "resize --scale 1.7"])
def test_the_no_data_value_changes_nothing_else(sfumo, pipeline):
    heights = noise(3, 16, 16, 3).astype("f4")
    results = []
    for no_data in (-9999, 1e20):
        heights[3:7, 5:9, 1] = no_data
        got, stated = on_terrain(sfumo, pipeline, heights, no_data)
        results.append(np.where(got == np.float32(stated), np.nan, got))
    assert 0 < np.isnan(results[0]).mean() < 0.1
    assert np.array_equal(*results, equal_nan=True)


def test_a_valid_result_never_passes_for_missing(sfumo):
    got, stated = on_terrain(sfumo, "convert --type u8 --scale 1", np.int16([[-9, -1, 0, 7]]), -9)
    assert (got.tolist(), stated) == ([[0, 1, 1, 7]], 0)


@pytest.mark.parametrize("no_data", [0, 1, -9999, np.nan])
def test_no_function_of_calc_hides_a_hole(sfumo, no_data):
    terms = "log(x), exp(x), pow(x, x), pow(2, x), pow(x, 1.5), atan2(x, 1), x % 3, x > 1, abs(x)"
    heights = np.float32([[no_data, 2]])
    for kind in ("f32", "u8"):
        got, stated = on_terrain(sfumo, f"calc --expr '[{terms}]' --type {kind}", heights, no_data)
        assert equal(got, stated).tolist() == [[[True] * 9, [False] * 9]]


def test_doubles_state_the_float_that_their_no_data_became(sfumo):
    lowest = np.finfo("f8").min
    got, stated = on_terrain(sfumo, "box", np.array([[lowest, 5.5]]), lowest)
    assert got.tolist() == [[stated, 5.5]]


def test_the_index_of_a_palette_is_no_level(sfumo):
    colours = np.zeros((3, 256), "u2")
    colours[0] = 65535
    tags = [(42113, "s", 0, "0", True)]
    tifffile.imwrite(
        sfumo.folder / "in.tif", np.ones((4, 4), "u1"), colormap=colours, extratags=tags
    )
    sfumo("convert", "--offset", 5, "in.tif", "-o", "out.npy")
    assert np.load(sfumo.folder / "out.npy")[0, 0].tolist() == [255, 5, 5]


def test_calc_can_fill_holes_by_testing_for_them(sfumo):
    fill = "calc --expr 'where(x == -9, 5, x)'"
    assert on_terrain(sfumo, fill, np.int16([[-9, 7]]), -9)[0].tolist() == [[5, 7]]


def test_a_hole_has_no_corners(sfumo):
    heights = np.full((40, 40), 20, "f4")
    heights[24:32, 24:32] = 200
    expected = sfumo.apply("corners", heights)
    heights[6:14, 6:14] = -9999
    on_terrain(sfumo, "convert", heights, -9999)
    sfumo("corners", "in.tif", "-o", "corners.npy")
    assert len(expected) == 4
    assert np.array_equal(np.load(sfumo.folder / "corners.npy"), expected)
