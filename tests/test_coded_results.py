"""Masks, labels and the numbers of other colour spaces reach files as they are, or are refused."""

import numpy as np
import pytest
import tifffile
from pictures import WIDE, decode, encoded, noise, profile, tiff
from PIL import Image

ADOBE = profile(563 / 256, WIDE)
COLOURS = noise(16, 24, 3)


@pytest.fixture(autouse=True)
def files(sfumo):
    place = [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (0, 0, 0, 500, 4000, 0))]
    contents = {
        "wide.png": encoded(COLOURS, "PNG", icc_profile=ADOBE),
        "grey.png": encoded(COLOURS[..., 0] // 128 * 99, "PNG", icc_profile=profile(1.0)),
        "lossy.webp": encoded(COLOURS, "WEBP", quality=80),
        "floats.tif": tiff(np.float32(COLOURS / 255), photometric="rgb"),
        "map.tif": tiff(np.float32(COLOURS[..., 0]), extratags=[*place, (42113, "s", 0, "-9999")]),
    }
    for name, aspect in ("square.y4m", b"1:1"), ("wide.y4m", b"3:2"):
        contents[name] = b"YUV4MPEG2 W24 H16 F25:1 A%s C444\nFRAME\n" % aspect + COLOURS.tobytes()
    for name, content in contents.items():
        (sfumo.folder / name).write_bytes(content)


def profile_after(sfumo, pipeline, name):
    sfumo("run", pipeline, name, "-o", "out.png")
    with Image.open(sfumo.folder / "out.png") as picture:
        return picture.info.get("icc_profile")


@pytest.mark.parametrize(
    ("pipeline", "name"),
    [
        ("color --to hsv | median", "wide.png"),
        ("threshold --value 99 --max 100", "wide.png"),
        ("inrange --low 50 | blur --sigma 1", "grey.png"),
        ("components --connectivity 4 | convert --type u8 --scale 1", "grey.png"),
    ],
)
def test_no_profile_describes_or_changes_them(sfumo, pipeline, name):
    assert not profile_after(sfumo, pipeline, name)
    sfumo("run", pipeline, name, "-o", "out.pnm")
    assert np.array_equal(decode(sfumo, "out.pnm"), decode(sfumo, "out.png"))


@pytest.mark.parametrize(
    "pipeline",
    [
        "color --to hsv | color --from hsv",
        "m = inrange --low 50; calc --expr 'where(m > 0, in, 0)' --type u8",
        "threshold --value 99 --mode trunc",
    ],
)
def test_what_is_colours_again_keeps_its_profile(sfumo, pipeline):
    assert profile_after(sfumo, pipeline, "wide.png") == ADOBE


@pytest.mark.parametrize("space", ["gray", "lab", "linear"])
def test_spaces_that_are_defined_by_srgb_start_from_it(sfumo, space):
    sfumo("color", "--to", space, "wide.png", "-o", "a.png")
    sfumo("color", "--to", space, "wide.png", "-o", "b.png", "--metadata", "none")
    assert np.array_equal(decode(sfumo, "a.png"), decode(sfumo, "b.png"))


def test_masks_in_lossy_formats(sfumo):
    assert not sfumo("inrange", "--low", 99, "lossy.webp", "-o", "out.webp").stderr
    assert list(np.unique(decode(sfumo, "out.webp"))) == [0, 255]
    assert "JPEG cannot hold masks" in sfumo("threshold", "grey.png", "-o", "out.jpg").stderr


@pytest.mark.parametrize(
    ("pipeline", "name", "output", "saying"),
    [
        ("color --to hsv", "floats.tif", "o.png", "not colours"),
        ("normalize --mean 0.5 --std 0.2", "floats.tif", "o.png", "not colours"),
        ("normalize --layout chw", "wide.png", "o.tif", "channels come first"),
        ("gray | threshold | components", "square.y4m", "o.y4m", "not colours"),
        ("convert --type f32 | color --to lab", "square.y4m", "o.y4m", "not colours"),
        ("normalize --layout chw --mean 0.5", "square.y4m", "o.y4m", "not colours"),
        ("rotate --angle 30", "wide.y4m", "o.y4m", "pixels are 3:2"),
        ("rotate --angle 30", "map.tif", "map.tif", "its place on the map"),
    ],
)
def test_what_would_be_a_wrong_picture_is_refused(sfumo, pipeline, name, output, saying):
    sfumo.fails("run", pipeline, name, "-o", output, status=1, saying=saying)


def test_video_turns_once_its_pixels_are_square(sfumo):
    sfumo("run", "resize --width 36 --height 16 | rotate --angle 30", "wide.y4m", "-o", "o.y4m")
    assert b" A1:1 " in (sfumo.folder / "o.y4m").read_bytes()[:60]


def test_a_map_keeps_only_the_tags_that_are_still_true(sfumo):
    assert not sfumo("inrange", "--low", 99, "map.tif", "-o", "out.tif").stderr
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        assert [tag.code for tag in file.pages[0].tags if tag.code > 30000] == [33550, 33922]
    assert "place on the map" in sfumo("rotate", "--angle", 5, "map.tif", "-o", "out.tif").stderr


def test_slips_are_refused_with_the_way_on(sfumo):
    sfumo.fails("corners", "--draw", "d.png", "square.y4m", status=2, saying="marks a picture")
    sfumo.fails("lut", "--table", "t.csv", "grey.png", "-o", "o.png", status=2, saying="@FILE")
