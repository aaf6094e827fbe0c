"""Writing in place keeps all that the file held, or is refused."""

import io
import subprocess

import cv2
import numpy as np
import pytest
import tifffile
from pictures import chunk, decode, encoded, marker, noise, tiff, with_chunks, with_markers
from PIL import Image
from test_metadata import KINDS, PIXELS, PRIVATE, described, holds, tags, with_maker_note
from test_pages import FRAMES, STACK, animation, apng, multi_picture

FLIP = ("slice", "--index", "::-1")
JPEG, PNG = encoded(PIXELS, "JPEG"), encoded(PIXELS, "PNG")


def opencv(extension):
    return cv2.imencode(extension, PIXELS)[1].tobytes()


ORDINARY = {
    "camera.jpg": with_maker_note,
    "camera with a large preview.jpg": lambda: multi_picture(0x10001),
    "padded.jpg": lambda: JPEG + bytes(99),
    "for the web.jpg": lambda: with_markers(
        JPEG, marker(0xEC, b"Ducky\0\1\0\4\0\0\0\x3c\0\0"), marker(0xEE, b"Adobe\0d\xc0\0\0\0\1")
    ),
    "palette.png": lambda: encoded(Image.fromarray(PIXELS).convert("P"), "PNG"),
    "hints.png": lambda: with_chunks(PNG, chunk(b"sBIT", b"\5\6\5"), chunk(b"tIME", bytes(7))),
    "frames.png": lambda: animation(FRAMES, "PNG"),
    "frames.webp": lambda: animation(FRAMES, "WEBP", lossless=True),
    "pillow.tif": lambda: encoded(PIXELS, "TIFF", compression="tiff_lzw", dpi=(300, 300)),
    "tifffile.tif": lambda: tiff(STACK, photometric="minisblack"),
    "imagej.tif": lambda: tiff(STACK, imagej=True, metadata={"axes": "ZYX"}),
    "ome.tif": lambda: tiff(STACK, ome=True, photometric="minisblack"),
    **{f"opencv.{e}": lambda e=e: opencv(f".{e}") for e in ("jpg", "png", "webp", "tif", "ppm")},
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_files_are_written(sfumo, name):
    (sfumo.folder / name).write_bytes(ORDINARY[name]())
    before = decode(sfumo, name).astype(int)
    sfumo(*FLIP, name, "-o", name)
    sfumo(*FLIP, name, "-o", name)
    assert np.abs(decode(sfumo, name) - before).mean() <= 6 * name.endswith(".jpg")


@pytest.mark.parametrize("extension", KINDS)
def test_private_metadata_stays(sfumo, extension):
    (path := sfumo.folder / f"in.{extension}").write_bytes(described(KINDS[extension]))
    (before,) = tags([path], "-EXIF:all", "-XMP:all", "-IPTC:all", "-ICC_Profile:all", "-Comment")
    sfumo(*FLIP, path, "-o", path)
    (after,) = tags([path])
    storage = ("Thumbnail", "Preview", "Strip", "Compression")
    lost = [name for name, value in before.items() if after.get(name) != value]
    assert not [name for name in lost if not any(word in name for word in storage)]
    assert all(holds(path, text) for text in PRIVATE)
    assert not holds(path, b"old-preview")


@pytest.mark.parametrize(
    ("mode", "before", "after"),
    [("RGBA", b"\0a\0b\0c", b"\0a\0b\0c"), ("1", b"\0\1", b"\0\xff"), ("P", b"\1", b"\0d\0e\0f")],
)
def test_a_suggested_backdrop_stays(sfumo, mode, before, after):
    image = Image.new(mode, (2, 2))
    if mode == "P":
        image.putpalette(b"abcdef")
    png = encoded(image, "PNG")
    at = png.index(b"IDAT") - 4
    (path := sfumo.folder / "in.png").write_bytes(png[:at] + chunk(b"bKGD", before) + png[at:])
    sfumo(*FLIP, path, "-o", path)
    assert chunk(b"bKGD", after) in path.read_bytes()
    subprocess.run(["pngcheck", "-q", path], check=True)


def masked():
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(STACK[0])
        writer.write(STACK[0] > 9, subfiletype=4, photometric=4)
    return file.getvalue()


REFUSED = {
    "gain map.jpg": (lambda: multi_picture(0), "a second picture"),
    "video.jpg": (lambda: JPEG + b"\0\0\0\x18ftypmp42", "data after the picture"),
    "credentials.jpg": (lambda: with_markers(JPEG, marker(0xEB, b"JP")), "an APP11 marker"),
    "cmyk.jpg": (lambda: encoded(Image.fromarray(PIXELS).convert("CMYK"), "JPEG"), "CMYK inks"),
    "really png.jpg": (lambda: PNG, "a PNG picture"),
    "own chunk.png": (lambda: with_chunks(PNG, chunk(b"mkTS", b"layers")), "a mkTS chunk"),
    "appended.png": (lambda: PNG + b"PK", "data after the picture"),
    "still.png": (lambda: apng([(PIXELS, 0, 0, 0, 0)] * 2, 2, still=PIXELS), "a still picture"),
    "layers.tif": (lambda: tiff(PIXELS, extratags=[(37724, "B", 6, b"layers")]), "tag 37724"),
    "mask.tif": (masked, "a mask"),
    "lab.tif": (lambda: tiff(PIXELS, photometric="cielab"), "Lab colours"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_would_be_lost_is_named(sfumo, name):
    make, lost = REFUSED[name]
    (path := sfumo.folder / name).write_bytes(content := make())
    sfumo.fails(*FLIP, name, "-o", name, status=1, saying=f"holds {lost}")
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("options", "lost"), [(["--page", 1], "further pages"), (["--compression", 0], "its stack")]
)
def test_options_that_would_lose_something(sfumo, options, lost):
    (sfumo.folder / "in.tif").write_bytes(
        tiff(noise(2, 3, 4, 5), imagej=True, metadata={"axes": "TCYX"})
    )
    sfumo.fails(*FLIP, "in.tif", "-o", "in.tif", *options, status=1, saying=lost)
