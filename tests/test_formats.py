"""WebP, TIFF, metadata, the PNG writer, and real files through upscale."""

import io
import subprocess
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageOps, PngImagePlugin
from test_files import COPY, decode, opencv
from test_limits import chunk, encoded, patched, png, save, tiff


def pngcheck(*paths):
    subprocess.run(["pngcheck", "-q", *paths], check=True)


def independent(path):
    if path.name == "tiff_tiled_planar_16bit_RGB.tiff":
        return independent(path.with_name("tiff_16bit_RGB.tiff"))  # the same pixels
    if (
        path.suffix in (".tif", ".tiff", ".pgm") and "RGBa" not in path.name
    ):  # Pillow has only 8 bits
        return opencv(path)
    image = ImageOps.exif_transpose(Image.open(path))
    return np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)


def test_oddities_decode_as_others_show_them(sfumo, data):
    paths = [
        path
        for path in (data / "oddities").iterdir()
        if not path.name.startswith(("LICENSE", "SOURCES"))
    ]
    assert len(paths) > 15
    for path in paths:
        got, theirs = decode(sfumo, path).astype(float), independent(path).astype(float)
        if path.name == "tiff_16bit_RGBa.tiff":  # Pillow straightens it in 8 bits
            got, theirs = (each[..., :3] * each[..., 3:] / 255 for each in (got / 257, theirs))
        if path.name == "anim.webp":
            got = got[0]
        assert got.shape == theirs.shape, path
        assert np.abs(got - theirs).max() <= (
            2 if path.suffix == ".jpg" or "RGBa" in path.name else 0
        ), path


@pytest.mark.parametrize("folder", ["pngsuite", "exif", "oddities"])
def test_real_files_survive_upscale(sfumo, data, folder):
    pipeline = "upscale" if folder == "pngsuite" else "slice --index ':96, :128' | upscale"
    inputs = [
        path
        for path in (data / folder).iterdir()
        if not path.name.startswith(("x", "LICENSE", "SOURCES", "PngSuite."))
    ]
    (sfumo.folder / "in").mkdir()
    for n, path in enumerate(inputs):
        (sfumo.folder / f"in/{n}{path.suffix}").symlink_to(path)
    sfumo("run", pipeline, "in", "-o", "out", "--format", "png")
    sfumo(
        "run",
        pipeline.replace("upscale", "resize --scale 2"),
        "in",
        "-o",
        "plain",
        "--format",
        "png",
    )
    for n, path in enumerate(inputs):
        got, plain = (
            np.atleast_3d(opencv(sfumo.folder / f"{name}/{n}.png")) for name in ("out", "plain")
        )
        assert (got.shape, got.dtype) == (plain.shape, plain.dtype), path
        visible = plain[..., -1:] > 0 if plain.shape[2] == 4 else 1
        assert (
            np.abs((got.astype(float) - plain) * visible).mean() < 0.12 * np.iinfo(got.dtype).max
        ), path
    pngcheck(*(sfumo.folder / "out").iterdir())


@pytest.mark.parametrize(
    ("name", "dtype", "channels"),
    [
        ("a.webp", np.uint8, 3),
        ("a.webp", np.uint8, 4),
        *(
            ("a.tif", dtype, n)
            for dtype in (np.uint8, np.uint16, np.int16, np.float32)
            for n in (1, 2, 3, 4)
        ),
    ],
)
def test_lossless_round_trips(sfumo, name, dtype, channels):
    array = np.random.default_rng(1).integers(0, 256, (9, 7, channels)).astype(dtype).squeeze()
    np.save(sfumo.folder / "in.npy", array)
    sfumo(*COPY, "in.npy", "-o", name)
    assert decode(sfumo, name).tobytes() == array.tobytes()
    if dtype is np.uint8 or channels in (1, 3):
        assert np.array_equal(
            Image.open(sfumo.folder / name) if dtype is np.uint8 else opencv(sfumo.folder / name),
            array,
        )


@pytest.mark.parametrize(
    ("mode", "shown"), [("1", "L"), ("P", "RGB"), ("CMYK", "RGB"), ("LA", "LA"), ("RGBX", "RGB")]
)
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_other_tiffs(sfumo, picture, mode, shown, orientation):
    image = Image.fromarray(picture).convert(mode)
    image.save(sfumo.folder / "a.tif", compression="tiff_lzw", tiffinfo={274: orientation})
    expected = np.rot90(image.convert(shown), {1: 0, 3: 2, 6: -1}[orientation])
    assert np.abs(decode(sfumo, "a.tif").astype(int) - expected).max() <= 1


@pytest.mark.parametrize("output", ["b.png", "b.jpg", "b.webp", "b.tif"])
@pytest.mark.parametrize("source", ["a.png", "a.jpg", "a.webp", "a.tif"])
def test_profile_and_resolution_are_kept(sfumo, data, picture, source, output):
    profile, exif = (
        Image.open(data / "oddities/rgb-to-gbr-test.jpg").info["icc_profile"],
        Image.Exif(),
    )
    exif.update({274: 8, 282: 300, 283: 150, 296: 2})
    Image.fromarray(picture).save(
        sfumo.folder / source, icc_profile=profile, dpi=(300, 150), exif=exif
    )
    assert not sfumo("upscale", source, "-o", output).stderr
    got = Image.open(sfumo.folder / output)
    assert got.info["icc_profile"] == profile
    assert (got.size, got.getexif().get(274, 1)) == ((80, 112), 1)
    assert list(
        map(float, got.info.get("dpi") or map(got.getexif().get, (282, 283)))
    ) == pytest.approx([300, 600], abs=0.1)


def test_colour_chunks_are_kept(sfumo, picture):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (55555).to_bytes(4, "big"))
    chunks.add(
        b"cHRM",
        b"".join(
            n.to_bytes(4, "big") for n in (31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
        ),
    )
    Image.fromarray(picture).save(sfumo.folder / "a.png", pnginfo=chunks)
    sfumo("blur", "--size", 3, "a.png", "-o", "b.png")
    assert Image.open(sfumo.folder / "b.png").info == Image.open(sfumo.folder / "a.png").info


@pytest.mark.parametrize("name", ["a.webp", "a.tif"])
def test_truncated_files(sfumo, picture, name):
    Image.fromarray(picture).save(sfumo.folder / name)
    whole = (sfumo.folder / name).read_bytes()
    for size in 14, len(whole) // 2, len(whole) - 20:
        (sfumo.folder / name).write_bytes(whole[:size])
        sfumo.fails(*COPY, name, "-o", "out.png", status=1, saying="truncated")


@pytest.mark.parametrize(
    ("mode", "compression"), [("L", "jpeg"), ("YCbCr", "jpeg"), ("1", "group3"), ("1", "group4")]
)
def test_libtiff_may_not_make_up_pixels(sfumo, mode, compression):
    whole = encoded("TIFF", mode, compression=compression)
    (size,) = Image.open(io.BytesIO(whole)).tag_v2[279]
    cut = patched(whole, b"\x17\x01\x04\0\1\0\0\0", 8, (size // 2).to_bytes(4, "little"))
    sfumo(*COPY, save(sfumo, "a.tif", whole), "-o", "o.npy")
    sfumo.fails(*COPY, save(sfumo, "a.tif", cut), "-o", "o.png", status=1, saying="damaged")


@pytest.mark.parametrize("big", [False, True])
def test_tiles_may_pass_a_tiffs_edge(sfumo, big):
    content = tiff(3, 2, 8, colour=1, tile=16, big=big, data=zlib.compress(bytes(range(256))))
    assert decode(sfumo, save(sfumo, "a.tif", content)).tolist() == [[0, 1, 2], [16, 17, 18]]


@pytest.mark.parametrize("cut", [-4, 2])
def test_the_checksum_of_png_pixels_counts(sfumo, cut):
    stream = zlib.compress(bytes(4))[:-4] + b"oops"
    name = save(sfumo, "a.png", png(1, 1, pixels=[stream[:cut], stream[cut:]]))
    sfumo.fails(*COPY, name, "-o", "o.png", status=1, saying="damaged PNG")


def test_damaged_colour_chunks_are_dropped(sfumo):
    damaged = chunk(b"gAMA", b"\0\0\xb1\x8f")[:-4] + b"oops", chunk(b"cHRM", b"short")
    sfumo(*COPY, save(sfumo, "a.png", png(1, 1, *damaged)), "-o", "b.png")
    pngcheck(sfumo.folder / "b.png")


def test_large_profiles(sfumo):
    """libpng's default limit is 8 MB, and JPEG has room for 16.7."""
    small = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    size = 17_000_000
    profile = (size.to_bytes(4, "big") + small[4:12] + b"mntrRGB " + small[20:]).ljust(size, b"\0")
    name = save(sfumo, "a.png", png(1, 1, chunk(b"iCCP", b"a\0\0" + zlib.compress(profile, 1))))
    sfumo(*COPY, name, "-o", "b.tif")
    assert profile in (sfumo.folder / "b.tif").read_bytes()
    sfumo(*COPY, name, "-o", "b.jpg")
    assert "icc_profile" not in Image.open(sfumo.folder / "b.jpg").info


def test_quality(sfumo, picture):
    for name in "a.jpg", "a.webp":
        sizes = []
        for quality in 10, 60, 98:
            sfumo(*COPY, "picture.npy", "-o", name, "--quality", quality)
            sizes.append((sfumo.folder / name).stat().st_size)
        assert sizes == sorted(set(sizes))


def screenshot():
    image = Image.new("RGB", (1500, 500), "white")
    for line in range(25):
        ImageDraw.Draw(image).text(
            (line, 20 * line), f"{line**9} the quick brown fox " * 7, "navy", font_size=16
        )
    return np.asarray(image)


@pytest.mark.parametrize("level", [0, 1, 6, 9])
@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 1), (np.uint8, 3), (np.uint16, 4)])
def test_png_bands_join(sfumo, level, dtype, channels):
    random = np.random.default_rng(5)
    noise = random.integers(0, np.iinfo(dtype).max, (500, 1500, 4), dtype)
    text = np.dstack([screenshot()] * 2)[..., :4].astype(dtype)
    array = np.vstack(
        [noise[:150], cv2.GaussianBlur(noise, (0, 0), 2), text, noise[:1].repeat(9, 0)]
    )[..., :channels].squeeze()
    np.save(sfumo.folder / "in.npy", array)
    for threads in 1, 3:
        sfumo(*COPY, "in.npy", "-o", f"{threads}.png", "--compression", level, "--threads", threads)
    assert (sfumo.folder / "1.png").read_bytes() == (sfumo.folder / "3.png").read_bytes()
    assert np.array_equal(opencv(sfumo.folder / "3.png"), array)
    pngcheck(sfumo.folder / "3.png")


@pytest.mark.parametrize("kind", ["text", "pattern"])
def test_artwork_is_about_as_small_as_with_zlib(sfumo, picture, kind):
    array = screenshot() if kind == "text" else np.tile(picture, (12, 20, 1))
    np.save(sfumo.folder / "in.npy", array)
    sfumo(*COPY, "in.npy", "-o", "a.png")
    Image.fromarray(array).save(theirs := io.BytesIO(), "PNG", compress_level=6)
    assert (sfumo.folder / "a.png").stat().st_size <= 1.25 * theirs.tell()
