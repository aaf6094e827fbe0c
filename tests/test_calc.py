"""calc against NumPy on float32, and its messages."""

import functools
import os
import re

import numpy as np
import pytest
from conftest import ROOT, compiles_slowly, device_ids
from graphs import Graph
from other_gpus import POCL, RADEON, posing_as
from PIL import Image

import sfumo as sf

FUNCTIONS = {
    **vars(np),
    "pow": np.power,
    "atan2": np.arctan2,
    "min": lambda *values: functools.reduce(np.minimum, values),
    "max": lambda *values: functools.reduce(np.maximum, values),
}
SIZES = [0, 1e-45, 3e-41, 1.2e-38, 1e-20, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 255, 2**24, 1e20, 3.4e38]
SPECIAL = np.float32([*SIZES, np.inf, *np.negative([*SIZES, np.inf]), np.nan])
QUICK_DEVICES = ["reference", *(name for name in device_ids() if not compiles_slowly(name))]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def calc(expression, a, b=None, device="cpu"):
    further = {} if b is None else {"b": b}
    return sf.Pipeline(f"a = in; calc --expr '{expression}'", device, inputs=further)(a, **further)


def numpy(expression, **names):
    return np.asarray(eval(expression, FUNCTIONS, names))


def assert_same(got, expected, zeros_have_signs=True):
    expected = expected.astype(np.float32)
    np.testing.assert_array_equal(got, expected, strict=True)
    if zeros_have_signs:
        assert np.array_equal(*(np.signbit(v) & ~np.isnan(v) for v in (got, expected)))


def any_floats(rng, shape):
    return rng.integers(0, 2**32, shape, np.uint32).view(np.float32)


def pairs():
    """All pairs of special values, then floats of any size, and of everyday sizes."""
    rng, side = np.random.default_rng(1), len(SPECIAL)
    for special in np.meshgrid(SPECIAL, SPECIAL):
        usual = rng.normal(0, 50, (100, side)).astype(np.float32)
        yield np.vstack([special, any_floats(rng, (100, side)), usual, usual.round()])


EXACT = [
    *["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a % 360", "a // -0.3", "-a", "+a"],
    *["a * b + a", "a - b * 0.1 - 3", "a / b / 3 * a", "-a ** 2", "a ** -1", "a ** 1 * a ** 0"],
    *["sqrt(a)", "abs(a)", "floor(a)", "round(a)", "sqrt(a*a + b*b)", "2 ** 3 ** 2 * a"],
    *["a < b", "a <= b", "a > b", "a >= b", "a == b", "a != b", "a + 1 < b * 2"],
    *["~(a > b)", "(a > 0) & (b > 0)", "(a > 0) | ~(b > 0) & (a < 2) ^ (b < 2)", "(a > b) * a"],
    *["where(a, b, 2)", "where(a > b, a, -b)", "where(~(a < 1), inf, a)", "where(1, a, b)"],
    *["a * (1 - 0.3) + 1 / 255", "a + -7 // 2 + -7 % 3 + (6 & 3 | 8) + ~5", "a * .5e1 + 0x10 * pi"],
]


@pytest.mark.parametrize("device", QUICK_DEVICES)
def test_arithmetic_is_exact(device):
    a, b = pairs()
    for expression in EXACT:
        print(expression)
        assert_same(calc(expression, a, b, device), numpy(expression, a=a, b=b))
    # Which of two zeros NumPy picks depends on the processor.
    for expression in "min(a, b)", "max(a, b)", "max(0, a, b)", "clip(a, -1, b)", "min(a, nan)":
        assert_same(calc(expression, a, b, device), numpy(expression, a=a, b=b), False)


def test_a_gpu_without_exact_division_gives_the_same(sfumo):
    a, b = pairs()
    np.save(sfumo.folder / "a.npy", a)
    np.save(sfumo.folder / "b.npy", b)
    settings = {"STRICT_INEXACT": "1", "STRICT_SOURCES": ".", "SFUMO_CACHE_DIR": os.devnull}
    words = "calc", "--expr", "[x / b, sqrt(x)]", "a.npy", "--with", "b=b.npy", "-o", "o.npy"
    sfumo(*words, "--device", POCL, env=posing_as(RADEON) | settings)
    assert_same(np.load(sfumo.folder / "o.npy"), np.dstack([a / b, np.sqrt(a)]))
    assert any("ROUNDS_EXACTLY 0" in path.read_text() for path in sfumo.folder.glob("*.cl"))


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
def test_whole_numbers(dtype):
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(2).integers(limits.min, limits.max, (2, 40, 50), dtype, True)
    b[0] = 0
    for expression in "a & b", "a | b", "a ^ b", "~a", "a & ~b", "~(a // 2 | 5)", "a & (b > 9)":
        assert_same(calc(expression, a, b), numpy(expression, a=a, b=b))
    assert_same(calc("a & ~15", a, b), a >> 4 << 4)
    for expression in "a - b", "a * b", "a % 7", "a // 7", "a % -7", "a % b", "a // b", "a * b % 3":
        assert_same(calc(expression, a, b), numpy(expression, a=np.float32(a), b=np.float32(b)))


def test_bits_of_floats_need_whole_numbers():
    a = np.float32([[6, -3, 2.5, np.nan, np.inf, 2**31]])
    assert_same(calc("x & 3", a), np.float32([[2, 1, *[np.nan] * 4]]))
    assert_same(calc("~x", a), np.float32([[-7, 2, *[np.nan] * 4]]))


def test_truths_stay_truths(picture):
    named = sf.Pipeline("m = calc --expr 'x > 99'; calc --expr '~m & (x > 9)'")
    assert_same(named(picture), (picture <= 99) & (picture > 9))
    assert_same(calc("~x", picture > 99), picture <= 99)


def errors_in_ulps(got, exact):
    rounded = exact.astype(np.float32)
    is_special = ~np.isfinite(rounded) | (exact == 0)
    assert_same(got[is_special], rounded[is_special])
    return (np.abs(got - exact) / np.spacing(np.abs(rounded)))[~is_special]


def operands_for(expression, count=30_000):
    rng = np.random.default_rng(3)
    a, b = rng.uniform(-1, 1, (2, count // len(SPECIAL), len(SPECIAL)))
    if expression == "pow(a, b)":  # results of every size, from bases near 1 too
        a = np.exp(a * rng.choice([0.01, 0.4, 3, 80], a.shape))
        b = b * 104 / np.log(a)
    else:
        a *= 104 if "exp" in expression else 3
    special_a, special_b = pairs()
    return np.vstack([special_a, np.float32(a)]), np.vstack([special_b, np.float32(b)])


# The bounds in docs/graphs.md.
BOUNDS = {"exp(a)": 1, "log(a)": 1, "pow(a, b)": 8, "atan2(a, b)": 3}
BOUNDS |= {f"a ** {n}": 3 for n in (-3, -2, 3, 4, 5, 2.5)}


@pytest.mark.parametrize("device", QUICK_DEVICES)
def test_functions_are_within_their_bounds(device):
    for expression, bound in BOUNDS.items():
        a, b = operands_for(expression)
        exact = numpy(expression, a=np.float64(a), b=np.float64(b))
        assert errors_in_ulps(calc(expression, a, b, device), exact).max() <= bound, expression


def test_channels(picture):
    x = np.float32(picture)
    r, g, b = np.moveaxis(x, 2, 0)
    for expression, expected in {
        "x[0] - x[-1]": r - b,
        "x - x[1]": x - g[..., None],
        "[x[2], x[1], x[0]]": x[..., ::-1],
        "[x[0]]": x[..., :1],
        "x * [1, 2, 0.5]": x * [1, 2, 0.5],
        "[7, x + 1, [x[0], 9]]": np.dstack([0 * r + 7, x + 1, r, 0 * r + 9]),
        "(x * [1, 2, 3] + 1)[-2]": 2 * g + 1,
        "5": 0 * r + 5,
    }.items():
        assert_same(calc(expression, picture), expected)
    bands = np.random.default_rng(4).random((5, 6, 256), np.float32)
    assert_same(calc("x * x - x[255]", bands), bands * bands - bands[..., 255:])


def test_types(picture):
    a = np.float32([[-40000, -1.5, 0.5, 1.5, 2.5, 300, 70000, np.nan]])
    for name, dtype in ("u8", "u1"), ("u16", "u2"), ("s16", "i2"):
        expected = np.nan_to_num(a).round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        got = sf.Pipeline(f"calc --expr x --type {name}")(a)
        np.testing.assert_array_equal(got, expected.astype(dtype), strict=True)


def test_one_pixel_broadcasts(picture):
    text = "mean = resize --width 1 --height 1 --method area; "
    mean = sf.Pipeline(text)(picture)
    assert_same(sf.Pipeline(text + "calc --expr x-mean")(picture), np.float32(picture) - mean)


@pytest.mark.parametrize("device", QUICK_DEVICES)
def test_vectors_and_matrices(picture, device):
    x, v, m = np.float32(picture[:9]), np.float32([2, -1, 0.5]), np.arange(6.0).reshape(2, 3)
    for expression, expected in {
        "x * v + v[-1]": x * v + v[-1],
        "x[0] * m[1, 0] + m[-1][2]": x[..., 0] * 3 + 5,
        "x - x[1, 2, 0] + v[0]": x - x[1, 2, 0] + 2,
    }.items():
        pipeline = sf.Pipeline(f"calc --expr '{expression}'", device, inputs=["v", "m"])
        assert_same(pipeline(x, v=v, m=m), expected)


def test_long_expressions(picture):
    x = np.float32(picture)
    total = " + ".join(f"x * {n}" for n in range(500))
    assert_same(calc(total, picture), functools.reduce(np.add, (x * n for n in range(500))))
    assert_same(calc("(" * 256 + "x" + ")" * 256, picture), x)
    repeated = f"max({', '.join(['exp(x / 99)'] * 300)})"  # fits only if it is computed once
    assert_same(calc(repeated, picture), calc("exp(x / 99)", picture))


def test_after_a_model(sfumo, picture):
    g = Graph([1, 3, "h", "w"])
    g.save(g.conv("x", 3, 1), sfumo.folder / "m.onnx")
    planes = sfumo.apply("infer --model m.onnx", picture)
    got = sfumo.apply("infer --model m.onnx | calc --expr x*2-x[0]", picture)
    assert_same(got, np.moveaxis(planes[0] * 2 - planes[0, 0], 0, 2))


def test_python_examples_in_the_docs(picture):
    names = {"sfumo": sf, "np": np, "picture": picture}
    page = (ROOT / "docs/graphs.md").read_text()
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), names)
    last = sf.blur(names["steps"][-1], size=5) * (picture[..., :1] > 99)
    assert_same(names["results"][-1], last)


def through_png(sfumo, array, pipeline):
    Image.fromarray(array).save(sfumo.folder / "in.png")
    sfumo("run", pipeline, "in.png", "-o", "out.png", "--device", "cpu")
    return np.asarray(Image.open(sfumo.folder / "out.png"))


def test_results_look_right_in_a_png(sfumo, picture):
    x = picture.astype(float)
    for expression, expected in {
        "255 - x": 255 - x,
        "x * 1.5": (x * 1.5).clip(0, 255),
        "x / 255": x,
        "x > 99": (x > 99) * 255,
        "x - x[0]": (x - x[..., :1]) / 2 + 127.5,
    }.items():
        got = through_png(sfumo, picture, f"calc --expr '{expression}'")
        assert np.abs(got - expected).max() <= 0.51, expression
    faint = picture // 128  # a small difference is not stretched to white
    assert through_png(sfumo, faint, "calc --expr 'abs(x - x[0])'").max() == 1


def test_alpha(sfumo, picture):
    alpha = picture[::-1, :, 0]
    rgba = np.dstack([picture, alpha])
    for expression, expected in {
        "255 - x": np.dstack([255 - picture, alpha]),
        "x * [1, 0, 1]": rgba * [1, 0, 1, 1],
        "x * [1, 1, 1, 0]": rgba * [1, 1, 1, 0],
        "x[3]": alpha,
        "[x, x[0]]": np.dstack([picture, picture[..., 0]]),
    }.items():
        for option in "", "--type u8":
            got = through_png(sfumo, rgba, f"calc --expr '{expression}' {option}")
            np.testing.assert_array_equal(got, expected, expression)
    named = "m = calc --expr 'x > 99'; mean = resize --width 1 --height 1; calc --expr 0*mean+~m"
    got = through_png(sfumo, rgba, named + " --type u8")
    np.testing.assert_array_equal(got, np.dstack([picture <= 99, alpha]))
    assert_same(calc("255 - x", rgba), 255 - rgba)


@pytest.mark.parametrize(
    ("expression", "saying"),
    [
        ("x + sin(x)", "'sin' at character 5 .*unknown function"),
        ("x +", "at the end .*expected a number"),
        ("x * * 2", r"'\*' at character 5 .*expected a number"),
        ("x 22", "'22' at character 3 .*expected an operator"),
        ("2x", "'2x' at character 1 .*no number"),
        ("x × 2", "'×' at character 3"),  # noqa: RUF001
        ("1 + (x", r"the '\)' for character 5"),
        ("[x, x)", r"'\)' at character 6 .*the '\]' for character 1"),
        ("x[0.5]", "'0.5' at character 3 .*whole number"),
        ("x[:, :, 0]", "':' at character 3"),
        ("1 + x[3]", "'x' at character 5 .*index 3 is outside 0 to 2"),
        ("x[-4]", "index -4 is outside"),
        ("where(x, 1)", "'where' at character 1 .*3 arguments"),
        ("sqrt(x, x)", "'sqrt' at character 1 .*1 argument"),
        ("min()", "2 or more arguments"),
        ("x > 0 & x < 9", r"'<' at character 11 .*\(a < b\) & \(b < c\)"),
        ("x + [1, 2]", r"'\+' at character 3 .*unequal, 3 and 2"),
        ("x - half", "'half' at character 5 .*unequal.*20x28x3 u8.*40x56x3 u8"),
        ("(" * 257 + "x" + ")" * 257, "'x' at character 258 .*nests at most 256"),
        ("-" * 100_000 + "x", "nests at most 256"),
        ("+".join(f"x*{n}" for n in range(999)), "at character .*at most 2048 operations"),
        ("x" + "+x" * 40_000, "at character .*at most 65536 terms"),
        ("[" + "x," * 99 + "x]", "258 channels.*at most 256"),
        (" ", "give --expr"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(picture, expression, saying):
    with pytest.raises(ValueError, match=saying):
        sf.Pipeline(f"half = resize --scale 0.5; calc --expr '{expression}'")(picture)


def test_an_unknown_name_writes_nothing(sfumo, picture):
    words = "calc", "--expr", "x + foo", "picture.npy", "-o", "out.npy"
    sfumo.fails(*words, status=2, saying="'foo' at character 5 of \"x + foo\": unknown name")
