"""BMP and TGA: odd files made by hand, and ordinary ones against Pillow."""

import struct

import numpy as np
import pytest
from pictures import COPY, decode, encoded, noise, save_png
from PIL import Image

R, G, B, W = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]
BGRX = b"\0\0\xff\0\0\xff\0\0\xff\0\0\0"


def bmp(width, height, bits, pixels, coding=0, after=b"", size=40):
    """`after` follows the first 40 bytes of the header: the rest of it, masks, or a palette."""
    fields = struct.pack("<I2i2H6I", size, width, height, 1, bits, coding, 0, 0, 0, 0, 0)
    header = (fields[:size] + after).ljust(size, b"\0")
    return struct.pack("<2s3I", b"BM", 0, 0, 14 + len(header)) + header + pixels


def masks(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


def tga(kind, width, height, bits, pixels, flags=32, palette=(0, 0, 0, b""), alpha_kind=None):
    *layout, colours = palette
    file = struct.pack(
        "<3B2HB4H2B", 0, bool(colours), kind, *layout, 0, 0, width, height, bits, flags
    )
    file += colours + pixels
    if alpha_kind is None:
        return file
    extension = struct.pack("<H492xB", 495, alpha_kind)
    return file + extension + struct.pack("<2I", len(file), 0) + b"TRUEVISION-XFILE.\0"


ARGB = masks(0xFF0000, 0xFF00, 0xFF, 0xFF000000)
CORE = struct.pack("<2s4I4H", b"BM", 0, 0, 32, 12, 2, 1, 1, 1) + b"\0\0\xff\0\xff\0\x40\0\0\0"
SQUARE = b"\0\0\xff\0\xff\0\xff\0\0\xff\xff\xff"
ODD = {
    "core.bmp": (CORE, [[R, G]]),
    "os2.bmp": (bmp(2, 1, 4, b"\x21\0\0\0", after=BGRX, size=16), [[B, G]]),
    "two bits.bmp": (bmp(3, 1, 2, b"\x18\0\0\0", after=BGRX), [[R, G, B]]),
    "top down, unpadded.bmp": (bmp(1, -2, 24, b"\0\0\xff\0\0\xff\0"), [[R], [G]]),
    "555.bmp": (bmp(2, 1, 16, b"\0\xfc\x10\0"), [[R, [0, 0, 132]]]),
    "565.bmp": (bmp(2, 1, 16, b"\xe0\7\0\xf8", 3, masks(0xF800, 0x7E0, 0x1F)), [[G, R]]),
    "ten bits.bmp": (
        bmp(1, 1, 32, masks(1023 << 20 | 1), 3, masks(1023 << 20, 1023 << 10, 1023)),
        [[[65535, 0, 64]]],
    ),
    "unused byte.bmp": (bmp(2, 1, 32, b"\0\0\xff\xff\0\xff\0\0"), [[R, G]]),
    "unsaid alpha.bmp": (bmp(2, 1, 32, b"\0\0\xff\x17\0\xff\0\0"), [[[*R, 23], [*G, 0]]]),
    "unused alpha.bmp": (bmp(1, 1, 32, b"\0\0\xff\0", 3, ARGB, 124), [[R]]),
    "alpha.bmp": (bmp(2, 1, 32, b"\0\0\xff\0\0\xff\0\7", 3, ARGB, 56), [[[*R, 0], [*G, 7]]]),
    "alpha fields.bmp": (
        bmp(1, 1, 16, b"\x0f\x10", 6, masks(0xF00, 0xF0, 0xF, 0xF000)),
        [[[*B, 17]]],
    ),
    "rle8.bmp": (
        bmp(4, 3, 8, b"\0\3\1\2\1\0\1\2\0\0\0\2\1\1\2\1\0\1", 1, BGRX),
        [[R, G, G, R], [R, R, R, R], [G, B, G, B]],
    ),
    "rle4.bmp": (bmp(7, 1, 4, b"\3\x12\0\3\x20\x10\2\x22\0\1", 2, BGRX), [[G, B, G, B, R, G, B]]),
    "bottom left.tga": (tga(2, 2, 2, 24, SQUARE, 0), [[B, W], [R, G]]),
    "bottom right.tga": (tga(2, 2, 2, 24, SQUARE, 16), [[W, B], [G, R]]),
    "top right.tga": (tga(2, 2, 2, 24, SQUARE, 48), [[G, R], [W, B]]),
    "a run across rows.tga": (tga(10, 2, 2, 24, b"\x82\0\0\xff\0\xff\0\0"), [[R, R], [R, B]]),
    "555.tga": (tga(2, 2, 1, 16, b"\0\xfc\x1f\0"), [[R, B]]),
    "5551.tga": (tga(2, 2, 1, 16, b"\0\xfc\x1f\0", 33), [[[*R, 255], [*B, 0]]]),
    "palette from 5.tga": (tga(1, 2, 1, 8, b"\6\5", palette=(5, 2, 24, SQUARE[:6])), [[G, R]]),
    "idle palette.tga": (tga(2, 1, 1, 24, SQUARE[6:9], palette=(0, 2, 24, SQUARE[:6])), [[B]]),
    "unused alpha.tga": (tga(2, 3, 1, 32, BGRX, 40), [[R, G, B]]),
    "denied alpha.tga": (tga(2, 1, 1, 32, b"\0\0\xff\7", 40, alpha_kind=2), [[R]]),
    "premultiplied.tga": (tga(2, 1, 1, 32, b"\0\0\x33\x33", 40, alpha_kind=4), [[[*R, 51]]]),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_files(sfumo, name):
    file, expected = ODD[name]
    (sfumo.folder / "unnamed").write_bytes(file)
    assert np.array_equal(decode(sfumo, "unnamed"), expected)


@pytest.mark.parametrize(
    ("kind", "mode", "rle"),
    [("BMP", mode, False) for mode in ("1", "L", "P", "RGB")]
    + [("TGA", mode, rle) for mode in ("L", "LA", "P", "RGB", "RGBA") for rle in (False, True)],
)
def test_pillows_files_are_read(sfumo, kind, mode, rle):
    image = (
        Image.fromarray(noise(9, 7, 4).repeat(3, 1))
        .convert("RGB" if mode == "P" else mode)
        .convert(mode)
    )
    (sfumo.folder / "a").write_bytes(encoded(image, kind, rle=rle))
    assert np.array_equal(
        decode(sfumo, "a").squeeze(), image.convert({"1": "L", "P": "RGB"}.get(mode, mode))
    )


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["a.bmp", "a.tga"])
def test_pillow_reads_ours(sfumo, name, channels):
    image = Image.fromarray(source := noise(9, 21, channels).squeeze())
    save_png(sfumo.folder / "in.png", source)
    sfumo(*COPY, "in.png", "-o", name)
    written = Image.open(sfumo.folder / name)
    assert written.convert("RGBA").tobytes() == image.convert("RGBA").tobytes()
    assert np.array_equal(decode(sfumo, name).squeeze(), written)


def test_resolution_and_comments_are_kept(sfumo):
    (sfumo.folder / "a.bmp").write_bytes(encoded(noise(4, 4), "BMP", dpi=(300, 150)))
    (sfumo.folder / "a.tga").write_bytes(encoded(noise(4, 4), "TGA", id_section=b"A remark"))
    sfumo("resize", "--scale", 2, "a.bmp", "a.tga", "-o", "out/")
    assert Image.open(sfumo.folder / "out/a.bmp").info["dpi"] == pytest.approx((600, 300), 1e-3)
    assert Image.open(sfumo.folder / "out/a.tga").info["id_section"] == b"A remark"


@pytest.mark.parametrize(
    ("file", "saying"),
    [
        (bmp(60000, 60000, 24, bytes(99)), "promises too many"),
        (bmp(1 << 20, 1 << 20, 8, b"\0\1", 1, BGRX), "--max-pixels"),
        (bmp(60000, 60000, 8, b"\0\1", 1, BGRX), "promises too many"),
        (bmp(60, 60, 8, b"\1\1\1\1", 1, BGRX), "truncated"),
        (bmp(1, 1, 0, bytes(99), 5), "compression 5"),
        (tga(10, 65535, 65535, 32, bytes(99)), "promises too many"),
        (b"BMW and other makes of car, in a plain text.", "not a PNG"),
    ],
    ids=range(7),
)
def test_refusals(sfumo, file, saying):
    (sfumo.folder / "a").write_bytes(file)
    sfumo.fails("gray", "a", "-o", "a.png", status=1, saying=saying, timeout=5)
