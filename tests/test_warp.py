"""warp, rotate, remap, pad and crop: against OpenCV, and against sums in doubles."""

import cv2
import numpy as np
import pytest
import tifffile
from conftest import device_ids
from PIL import Image
from test_hidden import on_terrain, run

import sfumo as sf

BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "replicate": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT,
    "reflect101": cv2.BORDER_REFLECT_101,
    "wrap": cv2.BORDER_WRAP,
}
METHODS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
}
AFFINE = np.array([[0.9, 0.21, -14.3], [-0.17, 1.07, 21.6]])
PERSPECTIVE = np.array([[1.1, 0.2, -9.4], [0.05, 1.3, -7.1], [3e-4, 1e-3, 1]])
CPUS = [name for name in device_ids() if name.startswith("cpu")] or ["cpu"]


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(1).integers(0, 256, shape).astype(dtype)


def text(matrix):
    return "'" + "; ".join(" ".join(map(repr, row)) for row in np.asarray(matrix).tolist()) + "'"


def apply(pipeline, picture, device="cpu", **inputs):
    return sf.Pipeline(pipeline, device)(picture, **inputs)


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).max()


def positions(matrix, width, height):
    """Of each pixel of the result in the input, in doubles."""
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    square = np.vstack([matrix, [0, 0, 1]])[:3]
    points = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv(square).T
    return points[..., :2] / points[..., 2:]


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("matrix", [AFFINE, PERSPECTIVE])
def test_linear_warps_are_within_a_level_of_opencv(border, channels, matrix):
    picture = noise(200, 260, *channels)
    warp = cv2.warpAffine if len(matrix) == 2 else cv2.warpPerspective
    expected = warp(picture, matrix, (300, 220), borderMode=BORDERS[border])
    size = f"--width 300 --height 220 --border {border}"
    got = apply(f"warp --matrix {text(matrix)} {size}", picture)
    assert distance(got, expected) <= 1
    assert (got != expected).mean() < 0.01
    back = np.linalg.inv(np.vstack([matrix, [0, 0, 1]])[:3])
    assert (apply(f"warp --inverse --matrix {text(back)} {size}", picture) != got).mean() < 1e-3


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("method", METHODS)
def test_each_method_has_opencvs_weights(method, border):
    """At 32nds of a pixel, to which OpenCV may round."""
    picture = noise(40, 50, 2, dtype=np.float32)
    points = np.random.default_rng(2).integers(-600, 2200, (30, 70, 2)).astype(np.float32) / 32
    expected = cv2.remap(picture, points, None, METHODS[method], borderMode=BORDERS[border])
    got = apply(f"remap --map m --method {method} --border {border}", picture, m=points)
    assert distance(got, expected) <= (0 if method == "nearest" else 1e-3)


@pytest.mark.parametrize("angle", [30, -100.5, 1234.5])
def test_rotate_turns_anticlockwise_about_the_centre(angle):
    picture = noise(90, 131)
    matrix = cv2.getRotationMatrix2D((65, 44.5), angle, 1)
    expected = cv2.warpAffine(picture, matrix, (131, 90))
    assert distance(apply(f"rotate --angle {angle}", picture), expected) <= 1


def test_expand_keeps_the_whole_picture():
    got = apply("rotate --angle 30 --expand", np.ones((100, 200), np.float32))
    assert got.shape == (187, 224)
    assert got.sum() == pytest.approx(100 * 200, rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_quarter_turns_and_whole_shifts_are_exact(method, dtype):
    picture = noise(70, 70, 3, dtype=dtype)
    if dtype == "f4":
        picture[3, 4], picture[9, 9] = np.nan, np.inf
    for turns in range(-1, 6):
        got = apply(f"rotate --angle a --method {method}", picture, a=np.float64(90 * turns))
        assert got.tobytes() == np.rot90(picture, turns).tobytes()
        got = apply(f"rotate --angle {90 * turns} --expand --method {method}", picture[:33])
        assert np.array_equal(got, np.rot90(picture[:33], turns), equal_nan=True)
    shift = np.array([[1, 0, 5], [0, 1, -3], [0, 0, 1]])
    got = apply(f"warp --matrix m --border wrap --method {method}", picture, m=shift)
    assert got.tobytes() == np.roll(picture, (-3, 5), (0, 1)).tobytes()


@pytest.mark.parametrize("dtype", ["f8", "i4", "f2", "?"])
def test_pixels_of_any_type_can_be_moved(dtype):
    picture = (np.random.default_rng(1).random((9, 14)) * (1e9 if dtype == "i4" else 2)).astype(
        dtype
    )
    for pipeline, expected in {
        "rotate --angle 90 --expand": np.rot90(picture),
        "warp --matrix '1 0 0.2; 0 1 0.2' --method nearest": picture,
        "pad --left 2 --border wrap": np.pad(picture, ((0, 0), (2, 0)), "wrap"),
        "crop --x 3": picture[:, 3:],
    }.items():
        got = apply(pipeline, picture)
        assert got.dtype == picture.dtype
        assert np.array_equal(got, expected)


def test_labels_are_not_interpolated():
    with pytest.raises(ValueError, match="give --method nearest"):
        apply("rotate --angle 1", noise(5, 5, dtype="i4"))


@pytest.mark.parametrize("last_row", [[0, 0, 1], [1e-8, 1e-6, 1]])
def test_positions_stay_fine_in_a_very_wide_picture(last_row):
    """A saw tooth shows them. A float's own step is a sixteenth of a pixel here."""
    width = 1 << 20
    saw = np.tile(np.arange(256, dtype=np.float32), (3, width // 256))
    matrix = np.array([[1.0123456789, 0.3, -0.4], [0, 1, 0], last_row])
    got = apply(f"warp --matrix {text(matrix)} --height 2 --border replicate", saw)
    expected = positions(matrix, width, 2)[..., 0] % 256
    assert np.abs(got - expected)[expected < 255].max() < 5e-5


def test_values_of_each_run_give_what_constants_do():
    picture = noise(80, 100, 3)
    for matrix in AFFINE, PERSPECTIVE, -1e6 * PERSPECTIVE:
        expected = apply(f"warp --matrix {text(matrix)}", picture)
        assert expected.any()
        assert np.array_equal(apply("warp --matrix m", picture, m=matrix), expected)
    got = apply("rotate --angle a", picture, a=np.float64(12.3456789))
    assert np.array_equal(got, apply("rotate --angle 12.3456789", picture))


def test_each_picture_of_a_batch_may_have_its_own():
    pictures, angles = noise(3, 70, 80, 3), np.array([10.0, -70, 200])
    got = sf.Pipeline("rotate --angle a | pad --top 2", "cpu", batch="nhwc")(
        pictures, a=angles.reshape(3, 1, 1, 1)
    )
    for result, picture, angle in zip(got, pictures, angles, strict=True):
        assert np.array_equal(result, apply(f"rotate --angle {angle} | pad --top 2", picture))


@pytest.mark.parametrize("method", METHODS)
def test_no_position_gives_the_border(method):
    picture, options = noise(70, 70), f"--method {method} --border-value 7"
    for matrix in [[1, 2, 3], [2, 4, 5]], [[1, 0, np.nan], [0, 1, 0]], np.zeros((3, 3)):
        assert (apply(f"warp --matrix m {options}", picture, m=np.float64(matrix)) == 7).all()
    for angle in np.nan, np.inf, 1e30:
        assert (apply(f"rotate --angle a {options}", picture, a=np.float64(angle)) == 7).all()
    far = np.float32([[[np.nan, 1], [1, np.inf], [-1e30, 1], [2**32, 1], [65537, 1]]])
    assert (apply(f"remap --map m {options}", picture, m=far) == 7).all()
    got = apply(f"remap --map m --method {method} --border replicate", picture, m=far)
    assert got.tolist() == [[0, picture[-1, 1], picture[1, 0], picture[1, -1], picture[1, -1]]]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_road_shows_from_above_and_nothing_shows_in_the_sky(sign):
    """The horizon lies below the middle of the camera's picture."""
    road = np.float32([[58, 46], [70, 46], [112, 72], [20, 72]])
    above = np.float32([[32, 0], [96, 0], [96, 72], [32, 72]])
    matrix, white = sign * cv2.getPerspectiveTransform(road, above), np.full((72, 128), 255, "u1")
    assert apply(f"warp --matrix {text(matrix)}", white)[:70, 40:90].all()
    back = apply(f"warp --matrix {text(matrix)} --inverse --border replicate", white)
    assert back[44:].all()
    assert not back[:41].any()


@pytest.mark.parametrize("device", CPUS)
def test_the_quick_paths_give_the_references_bytes(device):
    """Grey bytes are read in runs, whose loads depend on the angle and the scale."""
    rng = np.random.default_rng(3)
    for angle in range(0, 360, 13):
        picture = noise(200, 230, *[(), (), (3,), (), (2,), (5,)][angle % 6])[:: 1 - angle % 2 * 2]
        scale = rng.choice([0.4, 0.5, 1, 1, 3])
        matrix = np.vstack([cv2.getRotationMatrix2D((90, 70), angle, scale), [0, 0, 1]])
        matrix[2, :2] = rng.normal(0, 5e-4, 2) * (angle % 3 > 0)
        points = positions(matrix, 192, 130).astype(np.float32)
        points[60, 70], points[90, 100, 0] = np.nan, points[90, 100, 0] + 256
        for stage, guide in ("warp --height 130 --matrix", matrix), ("remap --map", points):
            pipeline = f"{stage} m --border {list(BORDERS)[angle % 5]}"
            expected = apply(pipeline, picture, "reference", m=guide)
            assert np.array_equal(apply(pipeline, picture, device, m=guide), expected), angle


@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_hidden_colour_does_not_bleed(sfumo, method):
    pixels = np.full((30, 30, 4), (200, 100, 50, 255), np.uint8)
    opaque = run(sfumo, f"rotate --angle 20 --method {method}", pixels)
    pixels[10:20, 10:20] = 0, 255, 255, 0
    for got in opaque, run(sfumo, f"rotate --angle 20 --method {method}", pixels):
        assert got[0, 0, 3] == 0
        assert ((got[..., 3] > 0) & (got[..., 3] < 255)).any()
        assert (got[got[..., 3] > 0, :3] == (200, 100, 50)).all()
    white = run(sfumo, "rotate --angle 20 --border-value 255,255,255", pixels)
    assert white[0, 0].tolist() == [255] * 4


def test_a_clear_margin_stays_out_of_a_later_filter(sfumo):
    got = run(sfumo, "pad --left 4 | box", np.full((5, 5, 4), 255, np.uint8))
    assert got[2, 2:6].tolist() == [[0] * 4, [255, 255, 255, 85], [255, 255, 255, 170], [255] * 4]


@pytest.mark.parametrize(("dtype", "no_data"), [("i2", -9999), ("f4", -9999), ("f4", np.nan)])
@pytest.mark.parametrize("pipeline", ["rotate --angle 20", "pad --top 2 --left 2"])
def test_no_data_does_not_bleed_and_lies_outside(sfumo, dtype, no_data, pipeline):
    heights = np.full((30, 30), 123.4).astype(dtype)
    heights[10:20, 10:20] = no_data
    got, stated = on_terrain(sfumo, pipeline, heights, no_data)
    assert np.array_equal(stated, no_data, equal_nan=True)
    assert np.array_equal(np.unique(got), np.unique(heights), equal_nan=True)
    assert np.array_equal([got[0, 0], got[15, 15]], [no_data] * 2, equal_nan=True)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 2, 3), (21, 34), (5, 40, 7)])
def test_pad_equals_opencv(border, shape):
    picture = noise(*shape)
    expected = cv2.copyMakeBorder(picture, 3, 50, 77, 0, BORDERS[border])
    got = apply(f"pad --top 3 --bottom 50 --left 77 --border {border}", picture)
    assert np.array_equal(got, expected)


@pytest.mark.parametrize("border", ["constant", "reflect101"])
def test_pad_streams_with_margins_taller_than_a_band(sfumo, border):
    picture = noise(4500, 1) + noise(1, 8000)
    tifffile.imwrite(sfumo.folder / "in.tif", picture, rowsperstrip=16)
    pipeline = f"pad --top 1100 --bottom 9 --left 3 --border {border}"
    done = sfumo("run", pipeline, "in.tif", "-o", "out.npy", "--device", "cpu", "--explain")
    assert "region:" in done.stderr
    expected = cv2.copyMakeBorder(picture, 1100, 9, 3, 0, BORDERS[border])
    assert np.array_equal(np.load(sfumo.folder / "out.npy"), expected)


def test_a_border_of_floats_may_be_nan():
    got = apply("pad --left 1 --border-value nan", np.ones((1, 2), "f4"))
    assert np.array_equal(got, [[np.nan, 1, 1]], equal_nan=True)
    got = apply(
        "warp --matrix m --border-value nan",
        np.ones((1, 3), "f4"),
        m=np.float32([1, 0, 0.5, 0, 1, 0]),
    )
    assert np.array_equal(got, [[np.nan, 1, 1]], equal_nan=True)


def test_pad_and_crop_centre():
    picture = noise(4, 6, 3)
    got = apply("pad --width 9 --height 8 --border-value 1,2,300", picture)
    assert np.array_equal(got, cv2.copyMakeBorder(picture, 2, 2, 1, 2, 0, value=(1, 2, 255)))
    assert np.array_equal(apply("crop --width 3 --height 3", picture), picture[:3, 2:5])
    assert np.array_equal(apply("crop --x 0 --width 2 --y 1", picture), picture[1:, :2])


def test_a_files_position_and_resolution_are_kept_where_they_hold(sfumo):
    tags = [(33550, "d", 3, (10, 20, 0), True), (33922, "d", 6, (0, 0, 0, 500, 900, 0), True)]
    tifffile.imwrite(sfumo.folder / "in.tif", noise(8, 8), extratags=tags, resolution=(300, 300))
    sfumo("run", "pad --left 3 --top 1 | crop --x 1 --y 4", "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        assert file.pages[0].tags[33922].value[3:5] == (480, 840)
    sfumo("rotate", "--angle", 2, "in.tif", "-o", "turned.tif")
    with tifffile.TiffFile(sfumo.folder / "turned.tif") as file:
        assert 33922 not in file.pages[0].tags
        assert file.pages[0].resolution == (300, 300)


@pytest.mark.parametrize(
    ("pipeline", "status", "saying"),
    [
        ("warp", 2, "give --matrix 2 or 3 rows of 3"),
        ("warp --matrix '1 0; 0 1; 5 5'", 2, "give --matrix 2 or 3 rows of 3"),
        ("warp --matrix '0.1 0.2 3; 0.3 0.6 5'", 2, "singular"),
        ("warp --inverse --matrix '1 2 3; 4 5 6; 7 8 9'", 2, "singular"),
        ("warp --matrix in", 1, "a matrix is 2x3 or 3x3"),
        ("rotate", 2, "give --angle"),
        ("rotate --angle in", 1, "an angle is one number"),
        ("rotate --angle in --expand", 2, "--expand needs a number"),
        ("rotate --angle 1 --border wrap --border-value 0", 2, "needs --border constant"),
        ("rotate --angle 1 --border-value 1,2", 1, "--border-value has 2 numbers"),
        ("remap --map 3", 2, "give --map the name"),
        ("remap --map in", 1, "a map is height x width x 2"),
        ("pad --top 1 --border-value nan", 1, "is NaN, which u8 cannot hold"),
        ("pad", 2, "give --top"),
        ("pad --left 1 --width 20", 2, "give either --width, or --left and --right"),
        ("pad --width 5", 1, "already has 8 columns"),
        ("pad --left 16777216", 1, "has a side longer than"),
        ("crop", 2, "give --width"),
        ("crop --y 5 --height 2", 1, "has 6 rows, and this needs 7"),
        ("crop --x 8", 1, "has 8 columns, and this needs 9"),
    ],
)
def test_refusals(sfumo, pipeline, status, saying):
    Image.fromarray(noise(6, 8, 3)).save(sfumo.folder / "in.png")
    sfumo.fails("run", pipeline, "in.png", "-o", "out.npy", status=status, saying=saying)
