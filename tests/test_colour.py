"""Each kind of picture shows the same in each format, to a viewer made of other libraries."""

import struct

import imagecodecs
import numpy as np
import pytest
from pictures import (
    COPY,
    D65,
    WIDE,
    chunk,
    decode,
    encoded,
    noise,
    profile,
    shown,
    tiff,
    with_chunks,
)
from PIL import Image


def patches(*colours):
    """Each is as large as JPEG's and WebP's blocks."""
    return np.array([colours], np.uint8).repeat(16, 0).repeat(16, 1)


RGB = patches((190, 110, 80), (70, 140, 110), (90, 100, 200), (64, 64, 64), (255, 255, 255))
GREY = patches(0, 64, 128, 200, 255)
RGBA = np.dstack([RGB, patches(255, 0, 255, 255, 0)])
GREY_ALPHA = np.dstack([GREY, RGBA[..., 3]])
FAINT = np.dstack([RGB, patches(255, 0, 128, 30, 200)])
ADOBE, LINEAR, LINEAR_GREY = profile(563 / 256, WIDE), profile(1.0, WIDE), profile(1.0)
GAMMA = chunk(b"gAMA", struct.pack(">I", 80000))
PRIMARIES = chunk(b"cHRM", struct.pack(">8I", *(round(n * 1e5) for n in (*D65, *WIDE))))


def wide(array):
    return array.astype(np.uint16) * 257


def as_mode(mode):
    return Image.fromarray(RGB).convert(mode, dither=Image.Dither.NONE)


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return exif.tobytes()


KINDS = {
    "rgb.png": lambda: encoded(RGB, "PNG"),
    "bits.png": lambda: encoded(as_mode("1"), "PNG"),
    "palette.png": lambda: encoded(as_mode("P"), "PNG", transparency=as_mode("P").getpixel((0, 0))),
    "keyed.png": lambda: encoded(RGB, "PNG", transparency=(64, 64, 64)),
    "faint.png": lambda: encoded(FAINT, "PNG"),
    "grey alpha.png": lambda: encoded(GREY_ALPHA, "PNG"),
    "16 bits.png": lambda: imagecodecs.png_encode(wide(FAINT)),
    "grey 16 bits.png": lambda: encoded(wide(GREY), "PNG", icc_profile=LINEAR_GREY),
    "profile.png": lambda: encoded(RGBA, "PNG", icc_profile=ADOBE),
    "grey profile.png": lambda: encoded(GREY_ALPHA, "PNG", icc_profile=LINEAR_GREY),
    "gamma.png": lambda: with_chunks(encoded(RGB, "PNG"), GAMMA),
    "grey gamma.png": lambda: with_chunks(encoded(GREY, "PNG"), GAMMA),
    "primaries.png": lambda: with_chunks(encoded(RGB, "PNG"), GAMMA, PRIMARIES),
    "overruled.png": lambda: with_chunks(encoded(RGB, "PNG", icc_profile=ADOBE), GAMMA),
    "rgb.jpg": lambda: encoded(RGB, "JPEG", subsampling=0, progressive=True),
    "not ycbcr.jpg": lambda: encoded(RGB, "JPEG", keep_rgb=True, subsampling=0),
    "turned.jpg": lambda: encoded(RGB, "JPEG", subsampling=0, exif=turned(), icc_profile=ADOBE),
    "grey.jpg": lambda: encoded(GREY, "JPEG", icc_profile=LINEAR_GREY),
    "cmyk.jpg": lambda: encoded(as_mode("CMYK"), "JPEG"),
    "lossy.webp": lambda: encoded(RGB, "WEBP", icc_profile=ADOBE),
    "faint.webp": lambda: encoded(FAINT, "WEBP", lossless=True),
    "bits.tif": lambda: encoded(as_mode("1"), "TIFF", compression="group4"),
    "palette.tif": lambda: encoded(as_mode("P"), "TIFF", icc_profile=ADOBE),
    "white is zero.tif": lambda: tiff(GREY, photometric="miniswhite"),
    "cmyk.tif": lambda: encoded(as_mode("CMYK"), "TIFF"),
    "lab.tif": lambda: encoded(as_mode("LAB"), "TIFF"),
    "ycbcr.tif": lambda: tiff(RGB, compression="jpeg", subsampling=(1, 1)),
    "premultiplied.tif": lambda: tiff(
        np.asarray(Image.fromarray(FAINT).convert("RGBa")), extrasamples=["assocalpha"]
    ),
    "16 bits.tif": lambda: tiff(wide(RGB), iccprofile=LINEAR),
    "floats.tif": lambda: tiff(RGB / np.float32(255), photometric="rgb", iccprofile=LINEAR),
    "float alpha.tif": lambda: tiff(FAINT / np.float32(255), photometric="rgb"),
    "bits.pbm": lambda: encoded(as_mode("1"), "PPM"),
    "16 bits.pgm": lambda: encoded(wide(GREY), "PPM"),
    "rgb.ppm": lambda: encoded(RGB, "PPM"),
    "faint.pam": lambda: (
        b"P7\nWIDTH 80\nHEIGHT 16\nDEPTH 4\nMAXVAL 255\nENDHDR\n" + FAINT.tobytes()
    ),
    "grey.pfm": lambda: encoded(GREY / np.float32(255), "PPM"),
}


def difference(before, after):
    """At the middle of each patch."""
    assert before.shape == after.shape
    return np.abs(before - after)[8::16, 8::16].max()


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_shows_the_same_in_every_format(sfumo, name):
    (source := sfumo.folder / name).write_bytes(KINDS[name]())
    for extension in "png", "jpg", "webp", "tif", "pnm", "pam", "pfm":
        sfumo(*COPY, name, "-o", output := sfumo.folder / f"out.{extension}")
        behind = (255, 255, 255) if extension in ("jpg", "pnm", "pfm") else (0, 90, 0)
        is_lossy = extension == "jpg" or (extension == "webp" and "lossy" in name)
        assert difference(shown(source, behind), shown(output, behind)) <= 1 + 3 * is_lossy, output


@pytest.mark.parametrize("name", ["profile.png", "primaries.png", "grey.jpg", "16 bits.tif"])
@pytest.mark.parametrize("extension", ["png", "jpg", "webp", "tif", "pgm"])
def test_gray_is_the_luma_of_what_shows(sfumo, name, extension):
    (source := sfumo.folder / name).write_bytes(KINDS[name]())
    sfumo("gray", name, "-o", output := sfumo.folder / f"out.{extension}")
    luma = (shown(source) @ [0.299, 0.587, 0.114])[..., None].repeat(3, 2)
    assert difference(luma, shown(output)) <= 2


def test_gray_of_floats_keeps_the_look_of_neutral_colours(sfumo):
    (source := sfumo.folder / "in.tif").write_bytes(KINDS["floats.tif"]())
    for output in "out.tif", "out.jpg", "out.pgm":
        sfumo("gray", source, "-o", output)
        assert difference(shown(source)[:, 48:], shown(sfumo.folder / output)[:, 48:]) <= 1


def test_exif_marks_adobe_rgb(sfumo):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 65535, 0xA005: {1: "R03"}}
    (sfumo.folder / "in.jpg").write_bytes(encoded(RGB, "JPEG", exif=exif.tobytes()))
    (sfumo.folder / "twin.jpg").write_bytes(encoded(RGB, "JPEG", icc_profile=ADOBE))
    for output in "out.png", "out.ppm", "out.tif", "out.webp":
        sfumo(*COPY, "in.jpg", "-o", output)
        assert difference(shown(sfumo.folder / "twin.jpg"), shown(sfumo.folder / output)) <= 1


def test_hdr_is_kept_or_refused(sfumo):
    codes = chunk(b"cICP", bytes([9, 16, 0, 1]))
    (sfumo.folder / "in.png").write_bytes(with_chunks(imagecodecs.png_encode(wide(RGB)), codes))
    sfumo.fails(
        *COPY, "in.png", "-o", "out.jpg", status=1, saying="write .png, .avif, .jxl or .npy"
    )
    sfumo(*COPY, "in.png", "-o", "out.png")
    assert codes in (sfumo.folder / "out.png").read_bytes()


@pytest.mark.parametrize("name", ["faint.png", "profile.png", "grey profile.png", "16 bits.png"])
@pytest.mark.parametrize(
    ("word", "colour"),
    [("black", (0, 0, 0)), ("90,120,200", (90, 120, 200)), ("#808080", [128] * 3)],
)
def test_the_background_is_in_srgb(sfumo, name, word, colour):
    (source := sfumo.folder / name).write_bytes(KINDS[name]())
    for output in "out.jpg", "out.ppm":
        sfumo(*COPY, name, "-o", output, "--background", word)
        assert difference(shown(source, colour), shown(sfumo.folder / output)) <= 3


@pytest.mark.parametrize("channels", [2, 4])
def test_flattening_rounds_to_nearest(sfumo, channels):
    array = noise(200, 203, channels)
    (source := sfumo.folder / "in.png").write_bytes(encoded(array, "PNG"))
    for colour in (255, 255, 255), (255, 3, 130):
        sfumo(*COPY, source, "-o", "out.ppm", "--background", ",".join(map(str, colour)))
        assert np.array_equal(shown(sfumo.folder / "out.ppm"), np.rint(shown(source, colour)))


@pytest.mark.parametrize("extension", ["png", "webp", "tif", "pam"])
@pytest.mark.parametrize("pipeline", ["gray", "sobel --dx 1", "convert --scale -1 --offset 255"])
def test_alpha_reaches_the_file(sfumo, pipeline, extension):
    (sfumo.folder / "in.png").write_bytes(KINDS["faint.png"]())
    sfumo("run", pipeline, "in.png", "-o", f"out.{extension}")
    sfumo("slice", "--index", ":, :, -1", f"out.{extension}", "-o", "alpha.npy")
    alpha = np.load(sfumo.folder / "alpha.npy")
    assert np.array_equal(np.rint(alpha * (255 / alpha.max())), FAINT[..., 3])


@pytest.mark.parametrize("extension", ["png", "jpg"])
def test_slopes_show_around_mid_grey(sfumo, extension):
    (sfumo.folder / "in.png").write_bytes(
        encoded(patches(0, 255, 0), "PNG", icc_profile=LINEAR_GREY)
    )
    sfumo("sobel", "--dx", 1, "in.png", "-o", f"out.{extension}")
    row = shown(sfumo.folder / f"out.{extension}")[8, :, 0]
    assert np.abs(row[[4, 16, 32]] - [128, 255, 0]).max() <= 3


@pytest.mark.parametrize("extension", ["png", "jpg"])
@pytest.mark.parametrize("white", [1, 255, 65535])
def test_floats_show_by_their_own_white(sfumo, white, extension):
    np.save(sfumo.folder / "in.npy", RGB * np.float32(white / 255))
    sfumo(*COPY, "in.npy", "-o", f"out.{extension}")
    assert difference(RGB, shown(sfumo.folder / f"out.{extension}")) <= 2


def test_an_array_gets_the_samples_as_they_are(sfumo):
    (sfumo.folder / "in.png").write_bytes(KINDS["profile.png"]())
    assert np.array_equal(decode(sfumo, "in.png"), RGBA)
