"""Results do not depend on how a picture's values are stored, and derivatives lose nothing."""

import cv2
import dask.array as da
import graphs
import numpy as np
import pytest
from PIL import Image

import sfumo as sf
from sfumo.dask import map_chunks

RANGES = [(np.uint16, 65535), (np.float32, 1), (np.float32, 255), (np.float64, 65535)]


@pytest.fixture(scope="module")
def drawing():
    blocks = np.random.default_rng(1).integers(0, 256, (8, 10, 3), np.uint8)
    return cv2.GaussianBlur(blocks.repeat(5, 0).repeat(5, 1), (3, 3), 0.6)


def stored_as(picture, dtype, white):
    return (picture * (white / 255)).astype(dtype)


def save(sfumo, name, picture):
    cv2.imwrite(str(sfumo.folder / name), picture[..., ::-1] if picture.ndim == 3 else picture)


def shown(sfumo, name):
    picture = cv2.imread(str(sfumo.folder / name), cv2.IMREAD_UNCHANGED)
    return picture / (np.iinfo(picture.dtype).max / 255)


# ---- Derivatives ----


@pytest.mark.parametrize(
    ("stage", "given", "wanted"),
    [
        ("sobel --dx 1", np.uint8, np.int16),
        ("sobel --dx 1 --size 5", np.uint8, np.int16),
        ("sobel --dx 1 --size 7", np.uint8, np.float32),
        ("sobel --dx 1 --scale 32", np.uint8, np.int16),
        ("sobel --dx 1 --scale 33", np.uint8, np.float32),
        ("sobel --dx 1 --delta 32000", np.uint8, np.float32),
        ("sobel --dx 1 --scale 0.5", np.uint8, np.float32),
        ("scharr --dy 1", np.uint8, np.int16),
        ("laplacian --size 5", np.uint8, np.int16),
        ("laplacian --size 7", np.uint8, np.float32),
        ("laplacian", np.uint16, np.float32),
        ("laplacian", np.int16, np.float32),
    ],
)
def test_a_derivatives_type_holds_every_result(stage, given, wanted):
    limits = np.iinfo(given)
    extremes = np.random.default_rng(1).choice([limits.min, limits.max], (90, 90)).astype(given)
    got = sf.Pipeline(stage, "cpu")(extremes)
    assert got.dtype == wanted
    assert np.array_equal(got, sf.Pipeline(f"{stage} --type f32", "cpu")(extremes))


def test_a_callers_output_gets_the_inputs_type(drawing, device):
    expected = cv2.blur(cv2.Sobel(drawing, -1, 1, 0), (3, 3))
    pipeline = sf.Pipeline("sobel --dx 1 | box", device)
    for _ in range(2):
        assert np.array_equal(pipeline(drawing, np.empty_like(drawing)), expected)
        assert pipeline(drawing).min() < 0
    with pytest.raises(ValueError, match=r"must be 40x50x3 s16"):
        pipeline(drawing, np.empty(drawing.shape, np.uint16))


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), *RANGES])
@pytest.mark.parametrize(
    ("options", "scale", "zero"),
    [("", 1 / 8, 127.5), ("--scale 1/4", 1 / 4, 128), ("--delta 9", 1, 128)],
)
def test_no_slope_shows_as_mid_grey(drawing, dtype, white, options, scale, zero):
    pipeline = sf.Pipeline(f"sobel --dx 1 {options} | convert --type u8 --scale auto", "cpu")
    expected = np.clip(cv2.Sobel(drawing, cv2.CV_32F, 1, 0) * scale + zero, 0, 255)
    assert np.abs(pipeline(stored_as(drawing, dtype, white)) - expected).max() <= 1.01


def test_corners_of_a_derivative_do_not_depend_on_its_type(drawing):
    found = [
        sf.Pipeline(f"gray | sobel --dx 1 {kind} | corners", "cpu")(drawing).tolist()
        for kind in ("", "--type s16", "--type f32")
    ]
    slopes = sf.sobel(sf.gray(drawing), dx=1)
    assert found == [sf.corners(slopes, diff=32).tolist()] * 3
    assert len(found[0]) > 10


# ---- White ----


@pytest.mark.parametrize(("dtype", "white"), [*RANGES, (np.int16, 255)])
def test_corners_are_the_same_at_every_depth(sfumo, drawing, dtype, white):
    for picture in (drawing, drawing[..., 0]):
        expected = sf.corners(picture, device="cpu").tolist()
        assert len(expected) > 10
        other = stored_as(picture, dtype, white)
        assert sf.corners(other, device="cpu").tolist() == expected
        assert sfumo.apply("corners", other).tolist() == expected


def test_a_given_diff_is_in_sample_units(drawing):
    deep = stored_as(drawing[..., 0], np.uint16, 65535)
    expected = sf.corners(drawing[..., 0], diff=20)
    assert sf.corners(deep, diff=20 * 257) == pytest.approx(expected, abs=1e-3)


def test_a_nan_is_no_corner():
    flat = np.full((30, 30), 0.8, np.float32)
    flat[10, 10], flat[20, 20] = np.nan, 0
    assert sf.corners(flat)[:, :2].tolist() == [[20, 20]]


@pytest.mark.parametrize(("dtype", "white"), RANGES[1:])
def test_floats_upscale_alike_in_any_range(sfumo, drawing, dtype, white):
    expected = sf.upscale(stored_as(drawing, np.uint16, 65535), device="cpu") / 257
    floats = stored_as(drawing, dtype, white)
    for got in (
        sf.upscale(floats, device="cpu"),
        sf.upscale(floats, white=white, device="cpu"),
        sfumo.apply("upscale", floats),
    ):
        assert np.abs(np.clip(got * (255 / white), 0, 255) - expected).max() < 0.05


def test_upscale_follows_white_through_other_stages(drawing):
    expected = sf.upscale(drawing, device="cpu").astype(int)
    for scale in ("1", "1/255", "1/1000", "1/127.5 --offset -1"):
        text = f"convert --type f32 --scale {scale} | upscale | convert --type u8 --scale auto"
        assert np.abs(sf.Pipeline(text, "cpu")(drawing) - expected).max() <= 1


def test_chunks_take_the_white_of_the_whole(drawing):
    floats = drawing.astype(np.float32)
    floats[:20] /= 255
    pipeline = sf.Pipeline("convert --type u8 --scale auto", "cpu")
    got = map_chunks(pipeline, da.from_array(floats, (20, 25, 3))).compute(scheduler="sync")
    assert np.array_equal(got, np.rint(floats))


@pytest.mark.parametrize(
    ("ends", "white"),
    [
        ((0, 0.01), 1),
        ((-0.2, 1.3), 1),
        ((0, 40), 255),
        ((-30, 290), 255),
        ((0, 60000), 65535),
        ((0, 3.5), None),
        ((0, 2500), None),
        ((-1, 1), None),
        ((-9999, 100), None),
    ],
)
def test_which_floats_have_a_white(ends, white):
    samples = np.zeros((3, 70), np.float32)
    samples[0, 37], samples[2, 69] = ends
    samples[1, :3] = np.nan, np.inf, -np.inf
    for floats in (samples, samples.astype(float), samples[::-1, ::-1]):
        if white is None:
            with pytest.raises(ValueError, match=r"which of these f(32|64) samples is white"):
                sf.convert(floats, scale="auto")
        else:
            got = sf.convert(floats, scale="auto")
            assert np.allclose(got, floats / white, equal_nan=True)


@pytest.mark.parametrize(("source", "kind"), [(np.uint16, "u8"), (np.uint8, "u16")])
def test_a_change_of_depth_between_pictures_must_say_what_it_keeps(sfumo, drawing, source, kind):
    picture = stored_as(drawing[..., 0], source, np.iinfo(source).max)
    save(sfumo, "in.png", picture)
    words = ("convert", "--type", kind, "in.png", "-o")
    saying = "--scale 1 to keep the values, or --scale auto"
    sfumo.fails(*words, "out.png", status=1, saying=saying)
    sfumo(*words, "look.png", "--scale", "auto")
    assert np.array_equal(shown(sfumo, "look.png"), drawing[..., 0])
    sfumo(*words, "values.png", "--scale", "1")
    sfumo(*words, "values.npy")
    kept = np.minimum(picture, 255)
    assert np.array_equal(np.asarray(Image.open(sfumo.folder / "values.png")), kept)
    assert np.array_equal(np.load(sfumo.folder / "values.npy"), kept)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [("--scale -1 --offset 255", lambda x: 255 - x), ("--scale 0.4", lambda x: x * 0.4)],
)
def test_an_edit_is_not_undone(drawing, edit, expected):
    text = f"convert --type f32 {edit} | convert --type u8 --scale auto"
    assert np.array_equal(sf.Pipeline(text, "cpu")(drawing), np.rint(expected(drawing)))


@pytest.fixture
def infer(sfumo, drawing):
    """Gives what the model saw, of the drawing at 8 or 16 bits."""
    g = graphs.Graph([1, 40, 50, 3])
    g.save(g.Identity("x"), sfumo.folder / "same.onnx")
    save(sfumo, "8.png", drawing)
    save(sfumo, "16.png", stored_as(drawing, np.uint16, 65535))

    def run(stages, name):
        sfumo("run", f"{stages} | infer --model same.onnx", name, "-o", "seen.npy")
        return np.load(sfumo.folder / "seen.npy")[0]

    return run


@pytest.mark.parametrize(
    "stages",
    [
        "slice --index ::-1",
        "convert --scale -1 --offset {white}",
        "convert --type f32",
        "convert --type f32 --scale 1/255",
        "convert --type f32 --scale 1/127.5 --offset -1",
        "convert --type f32 | convert --offset -128",
        "convert --type f32 --scale auto",
        "convert --type u8 --scale auto | convert --type f32 --scale 1/58",
        "sobel --dx 1",
    ],
)
def test_a_model_sees_16_bits_as_it_sees_8(infer, stages):
    expected = infer(stages.format(white=255), "8.png")
    assert infer(stages.format(white=65535), "16.png") == pytest.approx(expected, abs=1e-3)


def test_a_model_can_see_all_16_bits(sfumo, infer, drawing):
    deep = stored_as(drawing, np.uint16, 65535)
    np.save(sfumo.folder / "16.npy", deep)
    assert np.array_equal(infer("slice --index :", "16.npy"), deep)
    assert np.array_equal(infer("convert --scale 1", "16.png"), deep)
    assert infer("convert --type f32 --scale 1/65535", "16.png") == pytest.approx(drawing / 255)
    for stage in ("--type f32 --scale 1/256", "--type f32 --scale 1/58", "--type u8"):
        words = ("run", f"convert {stage} | infer --model same.onnx", "16.png")
        sfumo.fails(*words, status=1, saying="start with 'convert --type u8 --scale auto'")


def test_verify_plans_as_a_run_does(sfumo, drawing):
    Image.fromarray(np.dstack([drawing, drawing[..., 0]])).save(sfumo.folder / "in.png")
    words = ("gray | convert --type f32 | upscale | sobel --dx 1", "in.png", "--device", "cpu")
    assert "output: 80x100x2 f32" in sfumo("verify", *words, "--explain").stderr
