"""A file that has lost pixels is refused, unless the reader is lenient. Mere oddities open."""

import io
import resource
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from pictures import COPY, chunk, decode, encoded, noise, tiff
from PIL import Image
from test_pages import animation, deflated

PHOTO = cv2.GaussianBlur(noise(192, 256, 3), (0, 0), 1)
JPEGS = {
    "baseline": {"quality": 90},
    "optimised": {"quality": 95, "optimize": True, "subsampling": 0},
    "progressive": {"quality": 90, "progressive": True},
    "restarts": {"quality": 90, "restart_marker_rows": 2},
}


def put(sfumo, content):
    (sfumo.folder / "in").write_bytes(content)
    return "in"


@pytest.mark.parametrize("size", [512, 4096])
@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_with_a_zeroed_block(sfumo, kind, size):
    whole = encoded(PHOTO, "JPEG", **JPEGS[kind])
    (folder := sfumo.folder / "in").mkdir()
    for at in [*range(700, len(whole) - size, 331), len(whole) - size - 2, len(whole) - size]:
        (folder / f"{at}.jpg").write_bytes(whole[:at] + bytes(size) + whole[at + size :])
    sfumo(*COPY, "in", "-o", "out/", "--format", "ppm", status=1)
    assert not list(sfumo.folder.glob("out/*"))


@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_with_padding(sfumo, kind):
    whole = encoded(PHOTO, "JPEG", **JPEGS[kind])
    expected = decode(sfumo, put(sfumo, whole))
    body, end = whole[:-2], whole[-2:]
    for n, content in enumerate(
        [
            body,
            whole + bytes(5000),
            whole + b"a trailer",
            body + b"\xff" * 99 + end,
            body + bytes(3) + end,
            body + bytes(700) + end,
            body + b"\x55" * 700 + end,
            body + bytes(700),
            whole[:20] + bytes(40) + whole[20:],
        ]
    ):
        assert np.array_equal(decode(sfumo, put(sfumo, content)), expected), n


@pytest.mark.parametrize("kind", JPEGS)
def test_flat_and_regular_jpegs_are_not_taken_for_damaged(sfumo, kind):
    y, x = np.indices((512, 512))
    patterns = [
        x * 0,
        (y > 500) * x,
        -x,
        -y,
        -x - y,
        x % 8 * -9,
        (x + y) % 2 * 255,
        (x % 8 + y % 8 == 0) * -99,
    ]
    (folder := sfumo.folder / "in").mkdir()
    for n, pattern in enumerate(patterns):
        for mode in "L", "RGB":
            image = Image.fromarray(pattern.astype(np.uint8)).convert(mode)
            (folder / f"{n}{mode}.jpg").write_bytes(encoded(image, "JPEG", **JPEGS[kind]))
    sfumo(*COPY, "in", "-o", "out/")
    assert len(list(sfumo.folder.glob("out/*"))) == 2 * len(patterns)


def directory_first(array, **settings):
    return tiff(array, rowsperstrip=8, **settings)


CUT = {
    "png": lambda: encoded(PHOTO[:40, :40], "PNG"),
    "jpeg": lambda: encoded(PHOTO, "JPEG"),
    "webp": lambda: encoded(PHOTO, "WEBP"),
    "lossless webp": lambda: encoded(PHOTO, "WEBP", lossless=True),
    "tiff": lambda: directory_first(PHOTO),
    "tiff of one strip": lambda: tiff(PHOTO),
    "deflated tiff": lambda: directory_first(PHOTO, compression="zlib"),
    "tiled tiff": lambda: tiff(PHOTO, tile=(32, 32), compression="lzw"),
    "ppm": lambda: encoded(PHOTO, "PPM"),
    "pgm as text": lambda: b"P2 1 40 255" + b" 100" * 40,
}


@pytest.mark.parametrize("kind", CUT)
def test_lenient_reads_the_rows_that_are_there(sfumo, kind):
    whole = CUT[kind]()
    expected = decode(sfumo, put(sfumo, whole))
    name = put(sfumo, whole[: len(whole) * 3 // 4])
    sfumo.fails(*COPY, name, "-o", "out.npy", status=1, saying="--lenient")
    assert "truncated" in sfumo(*COPY, name, "-o", "out.npy", "--lenient").stderr
    read, half = np.load(sfumo.folder / "out.npy"), len(expected) // 2
    assert read.shape == expected.shape
    assert np.array_equal(read[:half], expected[:half])


def png_of(width, height, depth, colour_type, interlaced, data):
    header = chunk(
        b"IHDR", struct.pack(">2I5B", width, height, depth, colour_type, 0, 0, interlaced)
    )
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", data) + chunk(b"IEND", b"")


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_lenient_gives_a_coarse_picture_of_early_passes(sfumo, kind):
    smooth = cv2.GaussianBlur(PHOTO, (0, 0), 5)
    interlaced = png_of(256, 192, 8, 2, 1, deflated(smooth, True))
    whole = interlaced if kind == "png" else encoded(smooth, "JPEG", **JPEGS["progressive"])
    assert np.array_equal(decode(sfumo, put(sfumo, whole), "--lenient"), decode(sfumo, "in"))
    read = decode(sfumo, put(sfumo, whole[: len(whole) * 2 // 3]), "--lenient")
    assert np.abs(read - smooth.astype(int)).mean() < 2


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "PPM", "TIFF", "NPY"])
def test_lenient_reads_the_pages_that_are_there(sfumo, kind):
    pages = noise(4, 16, 16, 3)
    if kind == "PPM":
        whole = b"".join(encoded(page, kind) for page in pages)
    elif kind == "NPY":
        np.save(file := io.BytesIO(), pages)
        whole = file.getvalue()
    else:
        whole = animation(pages, kind, lossless=True)
    name = put(sfumo, whole[: len(whole) * 5 // 8])
    sfumo.fails(*COPY, name, "-o", "out.npy", status=1, saying="--lenient")
    assert np.array_equal(decode(sfumo, name, "--lenient")[:2], pages[:2])


def test_a_colour_map_that_is_cut_off(sfumo):
    whole = encoded(Image.fromarray(PHOTO).convert("P"), "TIFF", compression="tiff_lzw")
    start = tifffile.TiffFile(io.BytesIO(whole)).pages[0].tags["ColorMap"].valueoffset
    for kept in 0, 700, 1535:
        name = put(sfumo, whole[: start + kept])
        sfumo.fails(*COPY, name, "-o", "out.png", status=1, saying="colour map")


def within(size):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))


def test_a_progressive_jpegs_coefficients_count_as_memory(sfumo):
    small = encoded(PHOTO[:8, :8, 0], "JPEG", progressive=True)
    at = small.index(b"\xff\xc2") + 5
    name = put(
        sfumo, small[:at] + struct.pack(">2H", 30000, 30000) + small[at + 4 :] + bytes(2 << 20)
    )
    words = ["slice", "--index", ":1", name, "-o", "out.png", "--device", "cpu", "--threads", 1]
    sfumo.fails(*words, status=1, saying="MiB are left of", preexec_fn=within(5 << 29))


def test_a_small_png_that_asks_for_too_much_memory(sfumo):
    deflater = zlib.compressobj(1)
    megabyte = deflater.compress(bytes(1 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    name = put(sfumo, png_of(65536, 65536, 1, 3, 0, megabyte + megabyte[2:] * 512))
    content = (sfumo.folder / name).read_bytes()
    put(sfumo, content[:33] + chunk(b"PLTE", bytes(6)) + chunk(b"tRNS", b"\0") + content[33:])
    words = ["slice", "--index", "::-1", name, "-o", "out.png", "--device", "cpu"]  # not streamed
    sfumo.fails(*words, status=1, saying="MiB are left of", preexec_fn=within(4 << 30))
