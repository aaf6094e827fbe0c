"""What AVIF, JPEG XL, GIF, BMP and TGA keep on the way from and to the other formats."""

import itertools
import re

import numpy as np
import pytest
from conftest import psnr
from heif_files import coded, heif
from pictures import (
    COPY,
    WIDE,
    chunk,
    decode,
    distance,
    encoded,
    noise,
    profile,
    save_png,
    shown,
    smooth,
    tool,
)
from PIL import Image, ImageSequence
from test_metadata import PRIVATE, PUBLIC, described, tags

DELAYS = [30, 1500, 70]
FRAMES = np.stack([smooth(20, 30, seed=n) & 0xE0 for n in range(3)])


def animation(plays):
    first, *more = map(Image.fromarray, FRAMES)
    return encoded(first, "PNG", save_all=True, append_images=more, duration=DELAYS, loop=plays)


def timing(sfumo, name):
    """The delays in milliseconds, and how often they play, as other programs read them."""
    if name.endswith(".jxl"):
        told = tool(sfumo, "jxlinfo", "-v", name)
        delays = [float(n) for n in re.findall(r"[Dd]uration: ([\d.]+) ms", told)]
        return delays, int(re.search(r"(?:num_loops|Loops): (\d+)", told)[1])
    image = Image.open(sfumo.folder / name)
    loop = image.info.get("loop")
    delays = [each.load() and each.info["duration"] for each in ImageSequence.Iterator(image)]
    if name.endswith(".avif"):
        [found] = tags([sfumo.folder / name])
        plays = found["TrackDuration"] / found["MediaDuration"]
        repeats = b"elst\1\0\0\1" in (sfumo.folder / name).read_bytes()
        return delays, 1 if not repeats else round(plays) if 1 < plays < 1e6 else 0
    return delays, loop if not name.endswith(".gif") else 1 if loop is None else loop and loop + 1


@pytest.mark.parametrize("plays", [0, 1, 3])
def test_timing_and_loops_survive_every_animated_format(sfumo, plays):
    names = ["0.png", "1.gif", "2.jxl", "3.webp", "4.gif", "5.avif", "6.avif", "7.jxl", "8.png"]
    (sfumo.folder / names[0]).write_bytes(animation(plays))
    for source, target in itertools.pairwise(names):
        sfumo(*COPY, source, "-o", target)
        assert timing(sfumo, target) == (DELAYS, plays), target
    assert np.array_equal(decode(sfumo, "4.gif"), FRAMES)
    assert psnr(decode(sfumo, "8.png"), FRAMES) > 30


def test_a_rate_that_no_format_shares_does_not_drift(sfumo):
    for n in range(7):
        save_png(sfumo.folder / f"{n}.png", np.full((8, 8, 4), 200 + n, np.uint8))
    frames = (f"{n}.png" for n in range(7))
    tool(sfumo, "avifenc", "-s", 10, "--timescale", 90000, "--duration", 3003, *frames, "a.avif")
    for name, most in ("b.gif", 5), ("b.png", 0.1), ("b.webp", 0.5):
        sfumo(*COPY, "a.avif", "-o", name)
        assert sum(timing(sfumo, name)[0]) == pytest.approx(7 * 3003 / 90, abs=most)


@pytest.mark.parametrize("name", ["a.avif", "a.jxl", "a.gif"])
def test_public_metadata_is_kept_and_read_back(sfumo, name):
    (sfumo.folder / "in.jpg").write_bytes(described("JPEG"))
    sfumo(*COPY, "in.jpg", "-o", name)
    sfumo(*COPY, name, "-o", "back.png")
    expected = {"Title": PUBLIC["Title"], "Comment": "A remark"} if name == "a.gif" else PUBLIC
    for found in tags([sfumo.folder / name, sfumo.folder / "back.png"]):
        assert found.items() >= expected.items()
    assert not [secret for secret in PRIVATE if secret in (sfumo.folder / name).read_bytes()]
    sfumo(*COPY, "in.jpg", "-o", name, "--metadata", "all")
    assert b"48,51.4321N" in (sfumo.folder / name).read_bytes()
    sfumo(*COPY, name, "-o", "back.webp")
    assert not [secret for secret in PRIVATE if secret in (sfumo.folder / "back.webp").read_bytes()]


@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize("name", ["a.avif", "a.jxl", "a.gif", "a.bmp", "a.tga"])
def test_a_profile_is_kept_or_applied(sfumo, name, is_grey):
    source = smooth(20, 30, 1 if is_grey else 3) & 0xE0
    icc = profile(1.4, None if is_grey else WIDE)
    (sfumo.folder / "in.png").write_bytes(encoded(source, "PNG", icc_profile=icc))
    sfumo(*COPY, "in.png", "-o", name, *["--quality", 100] * (name == "a.avif"))
    sfumo(*COPY, name, "-o", "back.png")
    assert distance(shown(sfumo.folder / "back.png"), shown(sfumo.folder / "in.png")) <= 3


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_keeps_its_codes(sfumo, transfer):
    codes = chunk(b"cICP", bytes([9, transfer, 0, 1]))
    save_png(sfumo.folder / "0.png", source := smooth(20, 30, 3, np.uint16), codes)
    for before, after in itertools.pairwise(
        ["0.png", "1.jxl", "2.avif", "3.avif", "4.jxl", "5.png"]
    ):
        sfumo(*COPY, before, "-o", after, *["--quality", 95] * (after == "2.avif"))
    assert f"Transfer Char. : {transfer}" in tool(sfumo, "avifdec", "--info", "3.avif")
    assert ("PQ" if transfer == 16 else "HLG") in tool(sfumo, "jxlinfo", "4.jxl")
    assert codes in (sfumo.folder / "5.png").read_bytes()
    assert psnr(decode(sfumo, "5.png") / 257, source / 257) > 30
    sfumo.fails(*COPY, "4.jxl", "-o", "a.gif", status=1, saying="HDR")


@pytest.mark.parametrize(
    "name", ["a.avif", "a.jxl", "a.gif", "a.bmp", "a.tga", "a.heic", "b.avif", "b.jxl", "b.gif"]
)
def test_a_truncated_file_is_refused(sfumo, name):
    """The second of each kind is an animation."""
    path = sfumo.folder / name
    (sfumo.folder / "in").write_bytes(
        animation(0) if name[0] == "b" else encoded(noise(40, 40, 3), "PNG")
    )
    if name == "a.heic":
        path.write_bytes(heif([coded(sfumo, noise(64, 64, 3))]))
    elif name == "b.avif":
        Image.open(sfumo.folder / "in").save(path, save_all=True, speed=10)
    else:
        sfumo(*COPY, "in", "-o", name)
    file = path.read_bytes()
    for size in 40, len(file) // 2, len(file) * 7 // 8:
        path.write_bytes(file[:size])
        sfumo.fails(*COPY, name, "-o", "out.npy", status=1, saying="truncated")
    if name in ("a.gif", "a.bmp", "a.tga", "b.gif", "b.jxl", "b.avif"):
        assert "truncated" in sfumo(*COPY, name, "-o", "out.npy", "--lenient").stderr
        assert np.load(sfumo.folder / "out.npy").any()


@pytest.mark.parametrize(("name", "width"), [("a.avif", 32769), ("a.gif", 65536), ("a.tga", 65536)])
def test_a_side_past_the_formats_limit_is_refused(sfumo, name, width):
    np.save(sfumo.folder / "in.npy", np.zeros((1, width), np.uint8))
    sfumo.fails(*COPY, "in.npy", "-o", name, status=1, saying=f"at most {width - 1}")


def test_a_png_loads_no_other_codec(sfumo, monkeypatch):
    save_png(sfumo.folder / "in.png", noise(8, 8))
    monkeypatch.setenv("LD_DEBUG", "files")
    heavy = re.compile(r"file=\S*lib(avif|heif|jxl|gif|tiff)\.")
    for name, expected in ("a.png", set()), ("a.jxl", {"jxl"}):
        told = sfumo("blur", "--sigma", 1, "in.png", "-o", name).stderr
        assert set(heavy.findall(told)) == expected
