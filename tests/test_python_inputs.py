"""What Python's calls take beside arrays and sfumo's own names."""

import pickle

import numpy as np
import pytest
import tifffile
from PIL import Image

import sfumo as sf

same = np.testing.assert_array_equal


@pytest.mark.parametrize(
    ("given", "dtype"),
    [(np.float32, "f4"), (np.dtype("u2"), "u2"), ("int16", "i2"), ("u8", "u1"), ("<f4", "f4")],
)
def test_a_type_may_be_numpys(picture, given, dtype):
    assert sf.convert(picture, type=given).dtype == dtype
    assert sf.calc(picture, "x", type=given).dtype == dtype
    assert sf.fuse(lambda a: sf.calc(a, "x", type=given))(picture).dtype == dtype


@pytest.mark.parametrize("given", [np.uint64, "bytes please", np.complex64])
def test_other_types_are_refused(picture, given):
    with pytest.raises(ValueError, match="--type takes u8"):
        sf.convert(picture, type=given)


@pytest.mark.parametrize(
    ("mode", "shown"),
    [("RGB", "RGB"), ("L", "L"), ("1", "L"), ("P", "RGB"), ("CMYK", "RGB"), ("YCbCr", "RGB")],
)
def test_an_image_is_filtered_as_it_looks(picture, mode, shown):
    image = Image.fromarray(picture).convert(mode)
    expected = sf.box(np.asarray(image.convert(shown)))
    same(sf.box(image), expected)
    same(sf.fuse(sf.box)(image), expected)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_hidden_colour_stays_hidden_in_images_and_paths(sfumo, picture, mode):
    alpha = np.where(picture[..., :1] > 100, 255, 0).astype(np.uint8)
    image = Image.fromarray(np.dstack([picture, alpha]))
    image = image.quantize() if mode == "P" else image.convert(mode)
    image.save(path := sfumo.folder / "in.png")
    sfumo("box", path, "-o", "out.png")
    expected = sf.read(sfumo.folder / "out.png")
    assert (expected != sf.box(sf.read(path))).any()
    for source in path, str(path), Image.open(path):
        same(sf.box(source), expected)


@pytest.mark.parametrize("pipeline", ["box", "box | convert --type u8 --scale auto"])
def test_a_paths_missing_samples_stay_out(sfumo, pipeline):
    heights = np.full((9, 9), 100, np.float32)
    heights[4, 4] = -9999
    tifffile.imwrite(path := sfumo.folder / "in.tif", heights, extratags=[(42113, "s", 0, "-9999")])
    sfumo("run", pipeline, path, "-o", "out.tif")
    same(sf.Pipeline(pipeline)(path), sf.read(sfumo.folder / "out.tif"))


def test_a_path_needs_one_page(tmp_path, picture):
    sf.write(path := tmp_path / "two.tif", [picture, picture])
    with pytest.raises(ValueError, match="has 2 pages"):
        sf.box(path)
    with pytest.raises(OSError, match=r"absent\.png"):
        sf.box(tmp_path / "absent.png")


def test_whatever_numpy_takes(picture):
    class Holder:
        def __array__(self, dtype=None, copy=None):
            return picture

    for source in picture.tolist(), Holder(), memoryview(picture):
        same(sf.box(source), sf.box(picture), strict=True)
    assert sf.box([[-1, 2], [3, 4]]).dtype == np.int16
    same(sf.calc(picture, "x - other", other=Image.fromarray(picture)), 0)


def test_pipelines_join(picture):
    soften = sf.Pipeline("soft = blur --size 5; calc --expr 'x - soft * gain' --type u8")
    detail = sf.Pipeline("mean = box; calc --expr 'in - mean'", "cpu", also="mean")
    joined = "gray" | soften | detail | "convert --scale 2"
    last, mean = detail(soften(sf.gray(picture), gain=0.5))
    for pipeline in joined, pickle.loads(pickle.dumps(joined)):
        results = pipeline(picture, gain=0.5)
        same(results[0], 2 * last)
        same(results[1], mean)
    assert "device='cpu'" in repr(joined)
    same(sf.fuse(lambda a: (sf.Pipeline("gray") | "box")(a))(picture), sf.box(sf.gray(picture)))
    with pytest.raises(ValueError, match="device='cpu' and 'reference'"):
        detail | sf.Pipeline("box", "reference")
    with pytest.raises(ValueError, match="'mean' is taken"):
        detail | detail


def test_devices_are_those_of_the_command(sfumo, picture):
    listed = sfumo("devices").stdout
    assert {"cpu", "reference"} <= set(sf.devices())
    for device in sf.devices():
        assert device.name in listed
        assert sf.Pipeline("box", device).explain(picture).startswith(f"device: {device}")


def test_options_may_be_values_of_each_call(picture):
    traces = []

    @sf.fuse
    def job(image, level, angle, matrix, places):
        traces.append(level)
        turned = sf.warp(sf.rotate(sf.remap(image, map=places), angle=angle), matrix=matrix)
        return sf.inrange(sf.threshold(turned, value=level + 1), low=(0, level, 0))

    places = picture[..., :2] / np.float32(6)
    for level, angle, shift in (90, 10.0, 1.5), (120, -33.5, -2):
        matrix = np.array([[1, 0, shift], [0, 1.25, 0]])
        expected = job.__wrapped__(picture, level, angle, matrix, places)
        assert expected.any()
        same(job(picture, level, angle, matrix, places), expected)
    assert len(traces) == 3
