"""AVIF, against avifenc and avifdec."""

import numpy as np
import pytest
from conftest import psnr
from heif_files import size
from pictures import (
    COPY,
    chunk,
    decode,
    distance,
    encoded,
    load_png,
    noise,
    save_png,
    shown,
    smooth,
    tool,
)
from PIL import Image

ENCODE = "avifenc", "--speed", 10, "--min", 2, "--max", 2, "--minalpha", 0, "--maxalpha", 0


def facts(sfumo, name):
    lines = tool(sfumo, "avifdec", "--info", name).splitlines()
    return {key.strip(" *"): value.strip() for key, _, value in (n.partition(":") for n in lines)}


def theirs(sfumo, name):
    tool(sfumo, "avifdec", "--png-compress", 0, name, "theirs.png")
    return load_png(sfumo.folder / "theirs.png")


@pytest.mark.parametrize(
    "options",
    [
        "--depth 8 --yuv 420",
        "--depth 8 --yuv 422 --range limited --cicp 1/13/1",
        "--depth 10 --yuv 420 --range limited --cicp 1/13/9",
        "--depth 12 --yuv 444",
        "--depth 10 --yuv 444 --premultiply",
    ],
)
def test_pixels_are_those_of_libavifs_own_program(sfumo, options):
    source = smooth(37, 51, 4)
    source[..., 3] |= 128
    save_png(sfumo.folder / "in.png", source)
    tool(sfumo, *ENCODE, *options.split(), "in.png", "a.avif")
    ours = decode(sfumo, "a.avif")
    assert distance(ours, theirs(sfumo, "a.avif")) <= 4  # builds with and without libyuv
    assert distance(ours / np.iinfo(ours.dtype).max * 255, source) < 10


def test_a_grid_is_one_picture(sfumo):
    save_png(sfumo.folder / "in.png", source := smooth(64, 128))
    tool(sfumo, *ENCODE, "--grid", "2x1", "in.png", "a.avif")
    assert distance(decode(sfumo, "a.avif"), source) < 6


@pytest.mark.parametrize("mirror", [None, 0, 1])
@pytest.mark.parametrize("turns", range(4))
def test_it_is_cropped_then_turned_then_mirrored_whatever_exif_says(sfumo, turns, mirror):
    save_png(sfumo.folder / "in.png", source := noise(20, 30, 3))
    options = ["--irot", turns, "--crop", "4,2,21,11"] + ["--imir", mirror] * (mirror is not None)
    exif = Image.Exif()
    exif[274] = 1
    (sfumo.folder / "exif").write_bytes(plain := exif.tobytes()[6:])
    tool(sfumo, "avifenc", "-l", "-s", 10, "--exif", "exif", *options, "in.png", "a.avif")
    exif[274] = 6
    file = sfumo.folder / "a.avif"
    file.write_bytes(file.read_bytes().replace(plain, exif.tobytes()[6:]))
    expected = np.rot90(source[2:13, 4:25], turns)
    expected = expected if mirror is None else np.flip(expected, mirror)
    assert np.array_equal(decode(sfumo, "a.avif"), expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_the_best_quality_is_lossless_and_stays_so(sfumo, channels):
    save_png(sfumo.folder / "in.png", source := noise(21, 33, channels).squeeze())
    sfumo(*COPY, "in.png", "-o", "a.avif", "--quality", 100)
    assert np.array_equal(decode(sfumo, "a.avif").squeeze(), source)
    seen, expected = (Image.fromarray(a).convert("RGBA") for a in (theirs(sfumo, "a.avif"), source))
    assert seen.tobytes() == expected.tobytes()
    if channels > 2:
        sfumo(*COPY, "a.avif", "-o", "b.avif")
        assert np.array_equal(decode(sfumo, "b.avif"), source)


def test_the_default_is_close_with_exact_alpha_and_exact_masks(sfumo):
    source = smooth(45, 61, 4)
    source[..., 3] = noise(45, 61)
    save_png(sfumo.folder / "in.png", source)
    sfumo(*COPY, "in.png", "-o", "a.avif")
    seen = theirs(sfumo, "a.avif")
    assert psnr(seen, source) > 44
    assert np.array_equal(seen[..., 3], source[..., 3])
    sfumo(*COPY, "in.png", "-o", "small.avif", "--quality", 50, "--compression", 4)
    assert [facts(sfumo, name)["Format"] for name in ("a.avif", "small.avif")] == [
        "YUV444",
        "YUV420",
    ]
    save_png(sfumo.folder / "in.png", source[..., 3])
    sfumo("threshold", "--value", 128, "in.png", "-o", "mask.avif")
    assert np.array_equal(decode(sfumo, "mask.avif").squeeze(), (source[..., 3] > 128) * 255)


def test_depth_is_kept_up_to_12_bits(sfumo):
    save_png(sfumo.folder / "in.png", source := smooth(20, 30, 3, np.uint16))
    assert "cannot hold 16-bit" in sfumo(*COPY, "in.png", "-o", "a.avif", "--quality", 100).stderr
    assert distance(theirs(sfumo, "a.avif"), source) <= 9
    for depth in "10", "12":
        tool(sfumo, *ENCODE, "--depth", depth, "in.png", "a.avif")
        assert not sfumo("blur", "--sigma", 1, "a.avif", "-o", "b.avif").stderr
        assert facts(sfumo, "b.avif")["Bit Depth"] == depth


def test_codes_stay_codes_or_become_a_profile(sfumo):
    save_png(sfumo.folder / "p3.png", smooth(20, 30), chunk(b"cICP", bytes([12, 13, 0, 1])))
    sfumo(*COPY, "p3.png", "-o", "a.avif", "--quality", 100)
    assert facts(sfumo, "a.avif")["Color Primaries"] == "12"
    for name in "p3.png", "a.avif":
        sfumo(*COPY, name, "-o", name + ".tif")
    expected = shown(sfumo.folder / "p3.png.tif")
    assert (
        distance(shown(sfumo.folder / "a.avif.tif"), expected)
        == 0
        < distance(expected, smooth(20, 30))
    )


def test_the_curve_of_video_shows_as_srgb(sfumo):
    save_png(sfumo.folder / "in.png", source := smooth(20, 30))
    tool(sfumo, *ENCODE, "--cicp", "1/1/1", "in.png", "a.avif")
    sfumo(*COPY, "a.avif", "-o", "a.ppm")
    assert distance(shown(sfumo.folder / "a.ppm"), source) < 6


def test_it_is_known_by_any_of_its_brands(sfumo):
    file = encoded(source := smooth(20, 30), "AVIF", quality=95, speed=10)
    (sfumo.folder / "a").write_bytes(file[:8] + b"mif1" + file[12:])
    assert distance(decode(sfumo, "a"), source) < 12


def test_further_pictures_are_pages_but_their_thumbnails_and_alpha_are_not(sfumo):
    pictures = smooth(64, 80, 4), smooth(70, 64, seed=2)
    for n, picture in enumerate(pictures):
        save_png(sfumo.folder / f"{n}.png", picture)
    tool(sfumo, "heif-enc", "-q", 95, "-p", "speed=9", "-t", 32, "0.png", "1.png", "-o", "a.avif")
    sfumo(*COPY, "a.avif", "-o", "out-%d.png")
    pages = [load_png(path) for path in sorted(sfumo.folder.glob("out-*"))]
    assert max(distance(*pair) for pair in zip(pages, pictures, strict=True)) < 12


def test_a_header_that_promises_too_much_is_refused(sfumo):
    file = encoded(smooth(20, 30), "AVIF", speed=10)
    (sfumo.folder / "a.avif").write_bytes(file.replace(size(20, 30), size(60000, 60000)))
    sfumo.fails("gray", "a.avif", "-o", "a.png", status=1, saying="too large [60000x60000]")


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [(b":alpha", b":depth", "a map of depth"), (b"colr", b"clli", "light levels")],
)
def test_writing_in_place_loses_no_part(sfumo, old, new, saying):
    save_png(sfumo.folder / "a.png", smooth(16, 16, 4))
    sfumo(*COPY, "a.png", "-o", "a.avif")
    sfumo(*COPY, "a.avif", "-o", "a.avif")
    path = sfumo.folder / "a.avif"
    path.write_bytes(path.read_bytes().replace(old, new))
    sfumo.fails(*COPY, "a.avif", "-o", "a.avif", status=1, saying=saying)
