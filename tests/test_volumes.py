"""A stack's third axis, and the types and borders of blur and box."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import sfumo as sf

MODES = {"reflect101": "mirror", "reflect": "reflect", "replicate": "nearest", "wrap": "wrap"}
MODES["constant --border-value 77"] = "constant"


def stack(*shape, dtype="u2"):
    ends = np.iinfo(dtype if dtype[0] != "f" else "u2")
    return np.random.default_rng(1).integers(ends.min, ends.max + 1, shape).astype(dtype)


def run(pipeline, array, device="cpu", **settings):
    return sf.Pipeline(pipeline, device, **settings)(array)


def same(got, expected):
    return got.dtype == expected.dtype and np.array_equal(got, expected, equal_nan=True)


def gaussian(array, sigmas, mode="mirror"):
    sigmas = [*sigmas[::-1], 0][: array.ndim]
    return ndimage.gaussian_filter(np.float64(array), sigmas, mode=mode, cval=77)


@pytest.mark.parametrize("border", MODES)
@pytest.mark.parametrize("shape", [(9, 21, 300), (1, 1, 1), (3, 7, 2, 3), (30, 2, 5, 6)])
def test_a_gaussian_is_scipys_rounded_once(border, shape):
    volume = stack(*shape)
    got = run(f"blur --sigma 1,2,1.5 --border {border}", volume)
    assert got.dtype == np.uint16
    assert np.abs(got - gaussian(volume, (1, 2, 1.5), MODES[border])).max() < 0.53


def test_sigmas_and_sizes():
    volume = stack(12, 10, 9, dtype="f8") + 1e9
    for options, sigmas in (
        ({"sigma": (0, 0, 2)}, (0, 0, 2)),
        ({"sigma": (1, 1, 0)}, (1, 1, 0)),
        ({"sigma": 1, "size": (9, 9, 9)}, (1, 1, 1)),
    ):
        assert (
            np.abs(sf.blur(volume, device="cpu", **options) - gaussian(volume, sigmas)).max() < 1e-5
        )


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
@pytest.mark.parametrize("sizes", [(2, 1, 3), (4, 4, 8), (6, 7, 5), (32, 32, 32), (34, 33, 33)])
@pytest.mark.parametrize("border", ["reflect", "constant"])
def test_an_integer_box_is_the_exact_mean(dtype, sizes, border):
    volume, pads = stack(9, 20, 31, dtype=dtype), [(n // 2, (n - 1) // 2) for n in sizes[::-1]]
    value = 200 if dtype == "u1" else 30001
    how = {"mode": "symmetric"} if border == "reflect" else {"constant_values": value}
    sums = np.pad(np.int64(volume), pads, **how)
    for axis, size in enumerate(sizes[::-1]):
        sums = np.lib.stride_tricks.sliding_window_view(sums, size, axis).sum(-1)
    exact = sums / np.prod(sizes)
    options = {"size": sizes, "border": border, "border_value": value if len(border) > 7 else None}
    assert same(sf.box(volume, device="cpu", **options), np.rint(exact).astype(dtype))
    assert same(sf.box(volume, device="cpu", type="f64", **options), exact)
    np.testing.assert_allclose(sf.box(volume, device="cpu", type="f32", **options), exact, 1e-7)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("sizes", [(3, 3, 3), (1, 1, 4), (9, 11, 5), (3, 1, 41)])
def test_morphology_is_scipys(dtype, sizes):
    volume, settings = stack(12, 14, 70, dtype=dtype), {"size": sizes, "device": "cpu"}
    least = ndimage.minimum_filter(volume, sizes[::-1], mode="nearest")
    assert same(sf.erode(volume, **settings), least)
    opened = ndimage.maximum_filter(least, sizes[::-1], mode="nearest")
    assert same(sf.morph(volume, op="open", **settings), opened)
    twice = volume
    for _ in range(2):
        twice = ndimage.maximum_filter(twice, sizes[::-1], mode="wrap")
    assert same(sf.dilate(volume, iterations=2, border="wrap", **settings), twice)


@pytest.mark.parametrize(
    ("pipeline", "volume"),
    [
        ("erode --size 3x3x3 | dilate --size 1x1x19", stack(30, 5, 70, dtype="u1")),
        ("blur --sigma 1,1,2 --border wrap | calc --expr 'x > 3e4'", stack(13, 9, 150)),
        ("box --size 7x7x70 --border constant --border-value 999", stack(20, 3, 11, 6)),
        ("convert --type f64 | blur --sigma 0,0,1 --type f32 | box", stack(5, 8, 33)),
    ],
)
def test_every_device_gives_the_references_bytes(sfumo, device, pipeline, volume):
    assert same(sfumo.apply(pipeline, volume, device), run(pipeline, volume, "reference"))


def test_strides_layouts_and_in_place():
    volume = stack(7, 12, 20, 3)
    blur = sf.Pipeline("blur --sigma 1,1,1", "cpu")
    expected = blur(volume)
    assert same(blur(np.asfortranarray(volume[::-1]))[::-1], blur(volume[::-1].copy())[::-1])
    planar = run("blur --sigma 1,1,1", volume.transpose(0, 3, 1, 2), batch="nchw")
    assert same(planar.transpose(0, 2, 3, 1), expected)
    deep = sf.blur(volume, sigma=(0, 0, 1), device="cpu")
    assert same(sf.blur(volume, sigma=(0, 0, 1), device="cpu", out=volume), deep)


def test_other_stages_work_on_each_plane():
    volume = stack(6, 20, 30)
    blurred = sf.blur(volume, sigma=(1, 1, 1), device="cpu")
    expected = np.stack([sf.sobel(plane, dx=1, device="cpu") for plane in blurred])
    assert same(run("blur --sigma 1,1,1 | sobel --dx 1", volume), expected)

    def edges(a):
        return sf.sobel(sf.blur(a, sigma=(1, 1, 1)), dx=1)

    assert same(sf.fuse(device="cpu", batch="nhwc")(edges)(volume), expected)
    with pytest.raises(ValueError, match='fuse batch="nhwc"'):
        sf.fuse(device="cpu")(edges)(volume)


def test_hidden_planes_stay_out():
    volume = np.full((6, 5, 5, 2), [100, 255], np.uint8)
    volume[2] = [255, 0]
    for stage in ("blur --sigma 1,1,1", "box --size 3x3x3"):
        assert (run(f"{stage} --alpha weighted", volume)[..., 0] == 100).all()


def test_the_pages_of_a_tiff(sfumo):
    volume, path = stack(7, 20, 30), sfumo.folder / "in.tif"
    expected = run("blur --sigma 1,1,2", volume)
    tifffile.imwrite(path, volume, imagej=True, metadata={"axes": "ZYX", "spacing": 2.5})
    sfumo("blur", "--sigma", "1,1,2", "in.tif", "-o", "o.tif")
    with tifffile.TiffFile(sfumo.folder / "o.tif") as written:
        assert same(written.asarray(), expected)
        assert written.imagej_metadata["spacing"] == 2.5
    pipeline = "blur --sigma 1,1,2 | calc --expr 'x - whole - flat'"
    tifffile.imwrite(sfumo.folder / "flat.tif", volume[0])
    given = ("--with", "whole=in.tif", "--with", "flat=flat.tif")
    sfumo("run", pipeline, "in.tif", *given, "-o", "o.npy")
    assert same(np.load(sfumo.folder / "o.npy"), np.float32(expected) - volume - volume[0])


def test_tables_of_a_tiff_stack(sfumo):
    tifffile.imwrite(sfumo.folder / "in.tif", stack(5, 30, 40, dtype="u1"))
    sfumo("blur", "--sigma", "0,0,0.5", "in.tif", "-o", "blurred.tif")
    sfumo("corners", "blurred.tif", "-o", "a.csv")
    sfumo("run", "blur --sigma 0,0,0.5 | corners", "in.tif", "-o", "b.csv")
    rows = (sfumo.folder / "a.csv").read_text().replace("blurred.tif", "in.tif")
    assert rows.count("\n") > 10
    assert rows == (sfumo.folder / "b.csv").read_text()


def test_what_is_no_stack_is_refused(sfumo):
    def refuses(name, saying, output="o.tif"):
        sfumo.fails("blur", "--sigma", "1,1,1", name, "-o", output, status=1, saying=saying)

    path = sfumo.folder / "in.tif"
    tifffile.imwrite(path, stack(9, 9, 3, dtype="u1"))
    refuses("in.tif", "For a picture, give two")
    for flavour in ({"imagej": True}, {"ome": True}, {}):
        tifffile.imwrite(path, stack(5, 2, 8, 8), metadata={"axes": "ZCYX"}, **flavour)
        refuses("in.tif", "they are not one stack")
    with tifffile.TiffWriter(path) as pages:
        pages.write(stack(8, 8), metadata=None)
        pages.write(stack(8, 9), metadata=None)
    refuses("in.tif", "page 2 is 8x9 u16 and the first 8x8 u16")
    np.save(sfumo.folder / "in.npy", stack(8, 8))
    refuses("in.npy", "not for 8x8 u16", "o.npy")


@pytest.mark.parametrize(
    ("pipeline", "saying"),
    [
        ("slice --index 1:3 | box --size 3x3x3", "this would index each plane"),
        ("erode --size 3x3x3 --shape ellipse", "only --shape rect"),
        ("blur --size 3x3x4", "must be odd, not 3x3x4"),
        ("blur --size 3x3x0", "has a depth of 0"),
        ("blur --sigma 1,1,1,1", "takes S"),
        ("blur --sigma 1 --sigma 1,1,1", "given twice"),
        ("box --border constant --border-value nan", "u16 cannot hold: start with 'convert"),
    ],
)
def test_refusals(pipeline, saying):
    with pytest.raises(ValueError, match=saying):
        run(pipeline, stack(4, 4, 4))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_nan_border_spoils_just_the_windows_that_reach_it(sfumo, device, dtype):
    pipeline = "box --size 5x3 --border constant --border-value nan"
    expected = np.full((9, 300), np.nan, dtype)
    expected[1:-1, 2:-2] = 0
    assert same(sfumo.apply(pipeline, np.zeros_like(expected), device), expected)


def test_a_type_rounds_once_from_the_full_sum():
    picture = stack(20, 30, dtype="u1")
    exact = ndimage.gaussian_filter(np.float64(picture), 2, mode="mirror", truncate=3)
    assert np.abs(run("blur --sigma 2 --type f32", picture) - exact).max() < 1e-4
    assert np.abs(run("blur --sigma 2 --type f64", picture) - exact).max() < 1e-12
    assert same(run("blur --sigma 2 --type u8", picture), run("blur --sigma 2", picture))
    sums = ndimage.correlate(np.float64(picture), np.ones((3, 3)), mode="mirror")
    assert same(run("box --type f32", picture), np.float32(sums / 9))
