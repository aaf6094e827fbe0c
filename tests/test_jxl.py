"""JPEG XL, against cjxl and djxl."""

import os
import resource
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from conftest import psnr
from pictures import (
    COPY,
    D65,
    WIDE,
    chunk,
    decode,
    distance,
    encoded,
    load_png,
    noise,
    save_png,
    smooth,
    tool,
)
from PIL import Image
from test_metadata import PUBLIC, described, tags


def theirs(sfumo, name):
    tool(sfumo, "djxl", name, "theirs.png")
    return load_png(sfumo.folder / "theirs.png")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_lossless_files_go_both_ways(sfumo, channels, dtype):
    source = noise(21, 33, channels, dtype=dtype).squeeze()
    save_png(sfumo.folder / "in.png", source)
    sfumo(*COPY, "in.png", "-o", "ours.jxl")
    assert np.array_equal(theirs(sfumo, "ours.jxl"), source)
    tool(sfumo, "cjxl", "-d", 0, "-e", 2, f"--container={channels % 2}", "theirs.png", "a.jxl")
    errors = np.atleast_3d(abs(decode(sfumo, "a.jxl") - source.astype(int))).max((0, 1))
    assert not errors[: 3 if channels > 2 else 1].any()
    assert errors[-1] <= 129 * (dtype == np.uint16)  # cjxl 0.7 gives alpha only 8 bits


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_lossy_file_is_read_as_djxl_does_and_stays_lossy(sfumo, channels):
    save_png(sfumo.folder / "in.png", smooth(300, 270, channels))
    tool(sfumo, "cjxl", "-d", 1, "-e", 3, "in.png", "a.jxl")
    ours = decode(sfumo, "a.jxl", "--threads", 2).squeeze()
    assert distance(ours, theirs(sfumo, "a.jxl")) <= 1
    sfumo(*COPY, "a.jxl", "-o", "b.jxl")
    assert "lossy" in tool(sfumo, "jxlinfo", "b.jxl")
    assert psnr(theirs(sfumo, "b.jxl"), ours) > 40


def test_floats_keep_their_values(sfumo):
    source = np.random.default_rng(1).normal(0.5, 2, (20, 30, 3)).astype(np.float32)
    np.save(sfumo.folder / "in.npy", source)
    assert not sfumo(*COPY, "in.npy", "-o", "a.jxl").stderr
    assert np.array_equal(imagecodecs.jpegxl_decode((sfumo.folder / "a.jxl").read_bytes()), source)
    assert np.array_equal(decode(sfumo, "a.jxl"), source)


def test_ten_bits_fill_sixteen(sfumo):
    source = noise(8, 9, 3, dtype=np.uint16) >> 6
    file = imagecodecs.jpegxl_encode(source, lossless=True, bitspersample=10)
    (sfumo.folder / "a.jxl").write_bytes(file)
    assert distance(decode(sfumo, "a.jxl"), source / 1023 * 65535) < 0.6


@pytest.mark.parametrize(
    "gamma", [2.2, np.linspace(0, 1, 64, dtype="f4") ** 3 / 2 + np.linspace(0, 0.5, 64, dtype="f4")]
)
def test_a_lossy_file_comes_back_in_its_own_profile(sfumo, gamma):
    """Its colours lie outside sRGB, and libjxl has no words for the second curve."""
    corners = [n for i in (0, 2, 4) for n in (*WIDE[i : i + 2], 1.0)]
    curve = {"gamma": gamma} if np.isscalar(gamma) else {"transferfunction": gamma}
    icc = imagecodecs.cms_profile("rgb", whitepoint=(*D65, 1.0), primaries=corners, **curve)
    source = smooth(40, 50)
    save_png(sfumo.folder / "in.png", source, chunk(b"iCCP", b"a\0\0" + zlib.compress(icc)))
    sfumo(*COPY, "in.png", "-o", "a.jxl", "--quality", 98)
    sfumo(*COPY, "a.jxl", "-o", "a.png")
    assert psnr(load_png(sfumo.folder / "a.png"), source) > 38
    assert Image.open(sfumo.folder / "a.png").info["icc_profile"]


def test_a_jpegs_metadata_and_orientation_come_through_its_compressed_boxes(sfumo):
    (sfumo.folder / "in.jpg").write_bytes(described("JPEG"))
    tool(sfumo, "exiftool", "-n", "-Orientation=6", "in.jpg")
    tool(sfumo, "cjxl", "--lossless_jpeg=1", "-e", 3, "in.jpg", "a.jxl")
    assert b"brob" in (sfumo.folder / "a.jxl").read_bytes()
    sfumo(*COPY, "a.jxl", "-o", "a.png")
    assert tags([sfumo.folder / "a.png"])[0].items() >= PUBLIC.items()
    assert distance(load_png(sfumo.folder / "a.png"), theirs(sfumo, "a.jxl")) <= 1


def test_the_frames_of_cjxl_are_composed(sfumo):
    frames = [np.zeros((20, 30, 3), np.uint8) for _ in range(3)]
    for n, frame in enumerate(frames):
        frame[5:10, 5 * n : 5 * n + 8] = (255, 40 * n, 0)
    first, *more = map(Image.fromarray, frames)
    file = encoded(first, "PNG", save_all=True, append_images=more, duration=[30, 70, 200])
    (sfumo.folder / "in.png").write_bytes(file)
    tool(sfumo, "cjxl", "-d", 0, "-e", 2, "in.png", "a.jxl")
    assert np.array_equal(decode(sfumo, "a.jxl")[..., :3], frames)
    assert np.array_equal(decode(sfumo, "a.jxl", "--page", 3)[..., :3], frames[2])


def test_a_header_that_promises_too_much_is_refused(sfumo):
    side = 3 | (1 << 24) - 1 << 2  # the longest form, and 1 less than the side
    bits = side << 1 | 1 << 33 | 3 << 36  # square, with all defaults
    (sfumo.folder / "a.jxl").write_bytes(b"\xff\x0a" + struct.pack("<Q", bits) + bytes(64))
    sfumo.fails("gray", "a.jxl", "-o", "a.png", status=1, saying="16777216x16777216 is more than")


def test_a_folders_encoders_share_the_memory(sfumo):
    """Each takes about a fifth of the limit, which also counts what each arena has freed."""
    (sfumo.folder / "in").mkdir()
    for n in range(7):
        save_png(sfumo.folder / f"in/{n}.png", smooth(30, 40))

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))

    words = "resize", "--scale", 40, "in", "-o", "out", "--format", "jxl", "--quality", 80
    one_arena = os.environ | {"MALLOC_ARENA_MAX": "1"}
    sfumo(*words, "--threads", 6, "--device", "cpu", preexec_fn=limit, env=one_arena)
    assert len(list(sfumo.folder.glob("out/*.jxl"))) == 7
