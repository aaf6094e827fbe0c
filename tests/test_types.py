"""f64 stays f64, and s32, f16 and bool pass through the stages that take them."""

import cv2
import numpy as np
import pytest
import tifffile

import sfumo as sf

RAMP = 1e9 + np.arange(40.0) + np.zeros((30, 1))
DEEP = 1e9 + np.random.default_rng(1).normal(size=(45, 1100, 3))
LABELS = np.random.default_rng(2).integers(-(2**31), 2**31, (21, 300), np.int32)
KERNEL = np.array([[0.1, -0.7, 0.3], [0.2, 0.9, 1 / 3]])


def run(pipeline, array, **inputs):
    return sf.Pipeline(pipeline, "cpu", inputs=list(inputs))(array, **inputs)


def same(got, expected):
    return got.dtype == expected.dtype and np.array_equal(got, expected, equal_nan=True)


def test_a_slope_near_a_billion_stays_on_every_device(sfumo, device):
    slopes = sfumo.apply("sobel --dx 1", RAMP, device)
    assert slopes.dtype == np.float64
    assert (slopes[:, 1:-1] == 8).all()


def test_a_gpu_says_what_it_hands_to_the_cpu(sfumo, device):
    np.save(sfumo.folder / "in.npy", RAMP)
    words = ("run", "convert --offset -1e9 --type f32 | box", "in.npy", "-o", "o.npy", "--explain")
    plan = sfumo(*words, "--device", device).stderr
    assert ("convert (convert) falls back to cpu: it computes in f64" in plan) != ("cpu" in device)
    assert "box (separable) falls back" not in plan
    assert np.allclose(np.load(sfumo.folder / "o.npy")[:, 1:-1], np.arange(1, 39))


FILTERS = {
    "blur --sigma 1.3": lambda a: cv2.GaussianBlur(a, (0, 0), 1.3),
    "box --size 5x3 --border replicate": lambda a: cv2.blur(a, (5, 3), None, None, 1),
    "unsharp --amount 0.3": lambda a: a + 0.3 * (a - cv2.GaussianBlur(a, (0, 0), 1)),
    "filter --kernel '0.1 -0.7 0.3; 0.2 0.9 1/3' --delta 1000000000.1": lambda a: cv2.filter2D(
        a, -1, KERNEL, delta=1000000000.1
    ),
    "sepfilter --kx '0.1 -0.7 0.3' --ky '0.2 0.9 1/3' --delta 1000000000.1": lambda a: (
        cv2.sepFilter2D(a, -1, *KERNEL, delta=1000000000.1)
    ),
    "scharr --dy 1 --scale 0.1": lambda a: cv2.Scharr(a, -1, 0, 1, scale=0.1),
    "laplacian": lambda a: cv2.Laplacian(a, -1),
    "resize --scale 1/5 --method area": lambda a: a.reshape(9, 5, -1, 5, 3).mean((1, 3)),
    "convert --scale 0.1 --offset 1000000000.1": lambda a: a * 0.1 + 1000000000.1,
}


@pytest.mark.parametrize("pipeline", FILTERS)
def test_filters_keep_f64(pipeline):
    got = run(pipeline, DEEP)
    assert got.dtype == np.float64
    assert np.abs(got - FILTERS[pipeline](DEEP)).max() < 1e-5  # f32 has steps of 64 here


@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos", "nearest"])
def test_resize_in_f64_is_the_same_resize(method):
    pipeline = f"resize --width 401 --height 77 --method {method}"
    detail = run(pipeline, (DEEP - 1e9).astype(np.float32))
    assert np.abs(run(pipeline, DEEP) - 1e9 - detail).max() < 1e-5


def test_options_are_not_rounded_to_f32():
    flat = np.full((3, 3), 1e9 + 0.5)
    assert (run("sobel --dx 1 --border constant --border-value 1000000000.5", flat) == 0).all()
    assert (run("convert --scale 0", flat) == 0).all()
    assert (run("sobel --dx 1 --scale 0", RAMP) == 0).all()


@pytest.mark.parametrize(
    "expression",
    [
        "x * 0.1 - 1e8",
        "sqrt(abs(x)) / x",
        "x // 0.7 + x % -0.3",
        "where(x > 0.25, floor(x), round(-x))",
        "clip(x, -0.1, 1e300)",
        "exp(x) + log(abs(x)) + atan2(x, 0.1) + abs(x) ** 1.7",
    ],
)
def test_calc_in_f64_is_numpys(expression):
    x = np.append(DEEP[0, :, 0] - 1e9, [0, -0.0, np.inf, np.nan, 1e-310, 1e200])[None]
    with np.errstate(all="ignore"):
        expected = eval(expression, {**vars(np), "atan2": np.arctan2, "x": x})
    got = run(f"calc --expr '{expression}'", x)
    assert got.dtype == np.float64
    np.testing.assert_allclose(got, expected, rtol=1e-14 if "exp" in expression else 0)


def test_numbers_beside_f64_keep_their_digits(sfumo):
    assert same(run("calc --expr 'x - mean'", RAMP, mean=1e9 + 0.5), RAMP - (1e9 + 0.5))
    got = sfumo.apply("calc --expr 'x - mean'", RAMP, "cpu", "--with", "mean=1000000000.5")
    assert same(got, RAMP - (1e9 + 0.5))
    assert run("calc --expr 'x * k'", np.ones((2, 2), np.uint8), k=np.float64(2)).dtype == "f4"


def test_a_fused_function_keeps_f64():
    def centre(a, mean):
        return (a[..., 0] - mean) * 0.1, (a - mean).astype(np.float32), a > mean

    fused = sf.fuse(device="cpu")(centre)
    assert all(map(same, fused(DEEP, 1e9 + 0.5), centre(DEEP, 1e9 + 0.5)))


def test_s32_is_never_rounded_through_f32(sfumo, device):
    pipeline = "resize --scale 2 --method nearest | calc --expr 'x ^ 1' --type s32 | convert"
    assert same(sfumo.apply(pipeline, LABELS, device), LABELS.repeat(2, 0).repeat(2, 1) ^ 1)


def test_calc_on_s32():
    assert same(run("calc --expr 'x + 1'", LABELS), LABELS + 1.0)
    assert run(f"calc --expr 'x == {LABELS[0, 0] + 1}' --type bool", LABELS).sum() == 0
    assert same(run("calc --expr 'x > 5'", LABELS), np.float32(LABELS > 5))
    words = np.full((2, 2), 46339, np.uint16)
    assert (run("calc --expr 'x * x' --type s32", words) == 46339**2).all()


TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "f16": "f2", "f32": "f4", "f64": "f8", "bool": "?"}
EDGES = [0, -0.0, 0.5, 2.5, 0.5 + 1e-12, 1 + 2**-11 + 1e-12, 3e-8, 65519, 65520, 2**24 + 1, 2**31]


def stored(values, code):
    with np.errstate(over="ignore"):
        if code[0] not in "ui":
            return values.astype(code)
    ends = np.iinfo(code)
    return np.rint(np.nan_to_num(np.float64(values))).clip(ends.min, ends.max).astype(code)


@pytest.mark.parametrize("source", TYPES)
def test_convert_rounds_once_between_any_types(source):
    values = np.tile([*EDGES, *np.negative(EDGES), np.nan, np.inf, -np.inf], (2, 3))
    values = stored(values, TYPES[source])
    for name, code in TYPES.items():
        assert same(run(f"convert --type {name}", values), stored(values, code)), name
    assert same(run("resize --scale 2 --method nearest", values), values.repeat(2, 0).repeat(2, 1))


def test_every_f16_passes_through(sfumo, device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    with np.errstate(all="ignore"):
        expected = (np.float32(halves) * np.float32(0.75)).astype(np.float16)
    assert same(sfumo.apply("calc --expr 'x * 0.75' --type f16", halves, device), expected)


def test_files_of_s32(sfumo):
    np.save(sfumo.folder / "in.npy", LABELS)
    sfumo("convert", "in.npy", "-o", "a.tif")
    sfumo("resize", "--scale", 2, "--method", "nearest", "a.tif", "-o", "b.tif")
    assert same(tifffile.imread(sfumo.folder / "b.tif"), LABELS.repeat(2, 0).repeat(2, 1))
    sfumo("box", "a.tif", "-o", "c.tif")
    assert tifffile.imread(sfumo.folder / "c.tif").dtype == np.float64
    for name in ("o.png", "o.jpg", "o.pfm"):
        sfumo.fails("convert", "in.npy", "-o", name, status=1, saying="s32 samples: write .tif")


def test_a_mask_of_bool_is_black_and_white(sfumo):
    np.save(sfumo.folder / "in.npy", LABELS)
    sfumo("calc", "--expr", "x > 0", "--type", "bool", "in.npy", "-o", "o.png")
    assert same(cv2.imread(str(sfumo.folder / "o.png"), -1), np.uint8(LABELS > 0) * 255)


def test_missing_f64_samples_stay_out(sfumo):
    heights = RAMP.copy()
    heights[9:12] = -9999.1
    tifffile.imwrite(sfumo.folder / "in.tif", heights, extratags=[(42113, "s", 0, "-9999.1")])
    valid = heights > 0
    for stage, inside in (("blur --sigma 1", RAMP), ("sobel --dx 1 --size 1", RAMP * 0 + 2)):
        sfumo("run", stage, "in.tif", "-o", "o.tif")
        got = tifffile.imread(sfumo.folder / "o.tif")
        assert (got[~valid] == -9999.1).all()
        assert np.abs(got - inside)[valid][np.tile(np.arange(40) % 36 >= 4, 27)].max() < 1e-5
    sfumo.fails("convert", "--type", "bool", "in.tif", "-o", "o.npy", status=1, saying="missing")


def test_hidden_f64_colour_stays_out():
    picture = np.dstack([RAMP, np.ones_like(RAMP)])
    picture[9:11] = [-5e9, 0]
    got = run("blur --sigma 1 --alpha weighted", picture)
    assert np.abs(got[:, 4:-4, 0] - RAMP[:, 4:-4]).max() < 1e-5


@pytest.mark.parametrize(
    ("pipeline", "saying"),
    [
        ("resize --scale 2", "give --method nearest, or start with 'convert --type f64'"),
        ("blur --sigma 1", "which 'convert --type' gives"),
        ("convert --type s8", "takes u8|u16|s16|s32|f16|f32|f64|bool, not 's8'"),
    ],
)
def test_refusals(pipeline, saying):
    with pytest.raises(ValueError, match=saying.replace("|", r"\|")):
        run(pipeline, LABELS)
