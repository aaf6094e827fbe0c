"""Files and verify in Python."""

import numpy as np
import pytest
from PIL import Image, ImageCms
from test_python import noise, same

import sfumo as sf

RGB = noise(21, 34, 3)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm", "a.npy"])
def test_what_is_written_is_read_back(tmp_path, name):
    large = noise(700, 600, 3, dtype=np.uint16)[::-1]  # several bands
    sf.write(tmp_path / name, large, **({"compression": 0} if name == "a.png" else {}))
    same(sf.read(tmp_path / name), large)


def test_any_array_goes_through_npy(tmp_path):
    for array in np.arange(5), np.float32(3)[...], noise(2, 3, 4, 5), noise(0, 3):
        sf.write(tmp_path / "a.npy", array)
        same(np.load(tmp_path / "a.npy"), array)
        same(sf.read(tmp_path / "a.npy"), array)


def test_like_carries_metadata_and_options_reach_the_encoder(tmp_path):
    source, target = tmp_path / "in.png", tmp_path / "out.jpg"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(RGB).save(source, icc_profile=profile)
    same(sf.read(source), RGB)
    sf.write(target, RGB, like=source, quality=20)
    with Image.open(target) as written:
        assert written.info["icc_profile"] == profile
        assert written.quantization[0][0] == 40
    sf.write(target, np.zeros((8, 8, 4), "u1"), background=(0, 0, 1))
    assert sf.read(target)[4, 4].tolist() == pytest.approx([0, 0, 255], abs=2)
    sf.write(source, np.float32([[0, 1, 2]]), white=2)
    assert np.rint(sf.read(source) / sf.read(source).max() * 2).tolist() == [[0, 1, 2]]


def test_pages_are_never_dropped_unasked(tmp_path):
    path, pages = tmp_path / "pages.tif", [RGB, noise(5, 6)]
    sf.write(path, pages)
    np.testing.assert_equal(sf.read(path, "all"), pages)
    same(sf.read(path, 2), pages[1])
    for page in None, 3:
        with pytest.raises(ValueError, match="give a page from 1 to 2"):
            sf.read(path, page)
    with pytest.raises(ValueError, match="page"):
        sf.write(tmp_path / "pages.jpg", pages)
    with pytest.raises(OSError, match=r"absent\.png"):
        sf.read(tmp_path / "absent.png")
    assert [each.name for each in tmp_path.iterdir()] == ["pages.tif"]


def test_damage_is_refused_or_else_warned_of(tmp_path):
    path = tmp_path / "cut.jpg"
    sf.write(path, noise(64, 64, 3))
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(ValueError, match=r"cut\.jpg"):
        sf.read(path)
    with pytest.warns(UserWarning, match="."):
        assert sf.read(path, lenient=True).shape == (64, 64, 3)


def test_a_pipeline_runs_from_file_to_file(tmp_path):
    now, old, out, grey = (tmp_path / name for name in ("a.png", "b.png", "c.npy", "d.png"))
    sf.write(now, RGB)
    sf.write(old, RGB[::-1])
    pipeline = sf.Pipeline("g = gray; calc --expr '(x - before) * k'", "cpu", also="g")
    pipeline.run_file(now, out, inputs={"before": old, "k": 2}, also={"g": grey})
    same(np.load(out), (RGB.astype("f4") - RGB[::-1]) * 2)
    same(sf.read(grey), sf.gray(RGB))
    with pytest.raises(ValueError, match=r"the pipeline has \['before', 'k'\]"):
        pipeline.run_file(now, out, inputs={"k": 2}, also={"g": grey})


def test_verify_compares_every_sample(device):
    verdict = sf.Pipeline("box | calc --expr 'x * k'", device).verify(RGB, k=0.3)
    assert verdict
    assert (verdict.compared, verdict.differing, verdict.is_whole) == (RGB.size, 0, True)


@pytest.mark.parametrize("name", ["a.jxl", "a.gif"])
def test_like_carries_an_animations_timing_and_loops(tmp_path, name):
    first, *more = map(Image.fromarray, frames := noise(3, 8, 9))
    first.save(tmp_path / "in.png", save_all=True, append_images=more, duration=70, loop=4)
    sf.write(tmp_path / name, list(frames), like=tmp_path / "in.png")
    read = sf.read(tmp_path / name, "all")
    same(np.atleast_3d(read[2])[..., 0], frames[2])
    sf.write(tmp_path / "out.png", read, like=tmp_path / name)
    with Image.open(tmp_path / "out.png") as written:
        assert (written.n_frames, written.info["duration"], written.info["loop"]) == (3, 70, 4)
