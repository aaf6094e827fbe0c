"""Pages and frames: which a file has, how they are drawn, and where they are written."""

import io
import itertools
import struct
import subprocess
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from conftest import tree
from pictures import COPY, chunk, decode, encoded, marker, noise, tiff, with_markers
from PIL import Image, ImageSequence

STACK = noise(3, 6, 10)
FRAMES = noise(3, 6, 10, 4)


def frames_of(path):
    with Image.open(path) as image:
        frames = [
            (np.asarray(f.convert("RGBA")), f.info["duration"])
            for f in ImageSequence.Iterator(image)
        ]
        return np.array([f for f, _ in frames]), [t for _, t in frames], image.info["loop"]


def animation(frames, kind, **settings):
    first, *rest = (Image.fromarray(frame) for frame in frames)
    return encoded(first, kind, save_all=True, append_images=rest, **settings)


def deflated(pixels, interlaced):
    starts = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [*starts, (1, 0, 2, 1)] if interlaced else [(0, 0, 1, 1)]
    rows = (row for y, x, down, across in passes for row in pixels[y::down, x::across] if row.size)
    return zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))


def apng(frames, colour_type, interlaced=False, palette=b"", still=None):
    """A frame is its pixels, x, y, disposal and blending."""
    numbers = itertools.count()
    header = struct.pack(">2I5B", *frames[0][0].shape[1::-1], 8, colour_type, 0, 0, interlaced)
    file = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header)
    file += chunk(b"acTL", struct.pack(">2I", len(frames), 0)) + palette
    file += b"" if still is None else chunk(b"IDAT", deflated(still, interlaced))
    for pixels, x, y, *ways in frames:
        control = struct.pack(">5I2H2B", next(numbers), *pixels.shape[1::-1], x, y, 1, 0, *ways)
        file += chunk(b"fcTL", control)
        data = deflated(pixels, interlaced)
        is_first = b"IDAT" not in file
        file += (
            chunk(b"IDAT", data)
            if is_first
            else chunk(b"fdAT", struct.pack(">I", next(numbers)) + data)
        )
    return file + chunk(b"IEND", b"")


def drawn(frames, to_rgba):
    canvas = Image.new("RGBA", frames[0][0].shape[1::-1])
    for pixels, x, y, disposal, blends in frames:
        before, top = canvas.copy(), Image.fromarray(to_rgba(pixels)).convert("RGBA")
        (canvas.alpha_composite if blends else canvas.paste)(top, (x, y))
        yield np.asarray(canvas)
        if disposal == 1:
            canvas.paste(Image.new("RGBA", top.size), (x, y))
        canvas = before if disposal == 2 else canvas


def premultiplied(frames):
    frames = np.array([np.asarray(Image.fromarray(f).convert("RGBA")) for f in frames], float)
    return np.concatenate([frames[..., :3] * frames[..., 3:] / 255, frames[..., 3:]], -1)


@pytest.mark.parametrize(("colour_type", "channels"), [(6, [4]), (2, [3]), (3, []), (4, [2])])
def test_apng_frames_are_disposed_of_and_blended(sfumo, colour_type, channels):
    colours = noise(256, 4)
    palette = chunk(b"PLTE", colours[:, :3].tobytes()) + chunk(b"tRNS", colours[:, 3].tobytes())
    for n, (first, second, third) in enumerate(itertools.product(range(3), repeat=3)):
        frames = [
            (noise(9, 10, *channels, seed=1), 0, 0, first, n % 2),
            (noise(9, 10, *channels, seed=2), 0, 0, second, n // 2 % 2),
            (noise(4, 5, *channels, seed=3), 3, 2, third, 1),
            (noise(3, 3, *channels, seed=4), 1, 1, 0, n % 2),
        ]
        still = noise(9, 10, *channels, seed=5) if n % 4 == 1 else None
        file = apng(frames, colour_type, n % 5 == 2, b"" if channels else palette, still)
        (sfumo.folder / "in.png").write_bytes(file)
        expected = drawn(frames, lambda pixels: pixels if channels else colours[pixels])
        assert (
            np.abs(premultiplied(decode(sfumo, "in.png")) - premultiplied(expected)).max() <= 2
        ), n


@pytest.mark.parametrize("output", ["out.png", "out.webp"])
@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_an_animation_keeps_its_frames_and_timing(sfumo, kind, output):
    frames = FRAMES[[0, 0, 1]] | np.uint8([0, 0, 0, 1])
    frames[1, 3, 5] = 77
    settings = {"duration": [40, 1500, 70], "loop": 3, "lossless": True, "exact": True}
    (sfumo.folder / "in").write_bytes(animation(frames, kind, **settings))
    sfumo("slice", "--index", "::-1", "in", "-o", output)
    pixels, durations, plays = frames_of(sfumo.folder / output)
    assert (durations, plays) == ([40, 1500, 70], 3)
    assert np.array_equal(pixels, frames[:, ::-1])
    if output == "out.png":
        command = ["ffmpeg", "-v", "error", "-i", output, "-vsync", "0", "-f", "rawvideo", "-"]
        assert subprocess.check_output(command, cwd=sfumo.folder) == pixels.tobytes()


def test_rounded_durations_do_not_drift(sfumo):
    file = apng([(noise(2, 2, 3, seed=n), 0, 0, 0, 0) for n in range(30)], 2)
    (sfumo.folder / "in.png").write_bytes(file)
    command = ["ffmpeg", "-v", "error", "-i", "in.png", "-vsync", "drop", "-f", "rawvideo", "-"]
    raw = subprocess.check_output(command, cwd=sfumo.folder)
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        "2x2",
        "-r",
        "30",
    ]
    subprocess.run([*command, "-i", "-", "in.apng"], input=raw, cwd=sfumo.folder, check=True)
    sfumo(*COPY, "in.apng", "-o", "out.webp")
    assert sum(frames_of(sfumo.folder / "out.webp")[1]) == 1000


@pytest.mark.parametrize("quality", [30, 75, 95])
@pytest.mark.parametrize(("frames", "channels"), [(1, 3), (1, 4), (3, 3)])
def test_a_lossy_webp_keeps_about_its_size(sfumo, quality, frames, channels):
    pictures = [
        cv2.GaussianBlur(noise(128, 128, channels, seed=n), (0, 0), 1) for n in range(frames)
    ]
    (sfumo.folder / "in.webp").write_bytes(before := animation(pictures, "WEBP", quality=quality))
    sfumo("slice", "--index", "1:, 1:", "in.webp", "-o", "out.webp")
    after = (sfumo.folder / "out.webp").read_bytes()
    assert b"VP8 " in after
    assert len(after) < 2 * len(before)


def test_a_pnm_stream(sfumo):
    stream = b"P5 2 1 255\nab" + b"P2 1 1 15 5\n" + b"P6 1 1 255\r\ncde" + b"P4 2 1\n\x80"
    done = sfumo(*COPY, "-", "-o", "-", input=stream, text=False)
    assert done.stdout == b"P5\n2 1\n255\nabP5\n1 1\n255\nUP6\n1 1\n255\ncdeP5\n2 1\n255\n\0\xff"


STACKS = {
    "tifffile": {},
    "tifffile in one directory": {"truncate": True},
    "ImageJ": {"imagej": True, "metadata": {"axes": "ZYX"}},
    "ImageJ in one directory": {"imagej": True, "truncate": True, "byteorder": ">"},
    "OME": {"ome": True},
    "BigTIFF": {"bigtiff": True, "tile": (16, 16), "compression": "zlib"},
}


@pytest.mark.parametrize("kind", STACKS)
def test_stacks(sfumo, kind):
    stack = noise(3, 6, 10, dtype=np.uint16)
    (sfumo.folder / "in.tif").write_bytes(tiff(stack, photometric="minisblack", **STACKS[kind]))
    assert np.array_equal(decode(sfumo, "in.tif"), stack)
    assert np.array_equal(decode(sfumo, "in.tif", "--page", 3), stack[2])
    for options in [], ["--metadata", "all"], ["--compression", 0]:
        sfumo("slice", "--index", "1:, 2:", "in.tif", "-o", "out.tif", *options)
        assert np.array_equal(tifffile.imread(sfumo.folder / "out.tif"), stack[:, 1:, 2:])


def test_a_hyperstack_keeps_its_axes(sfumo):
    stack = noise(2, 3, 6, 10)
    (sfumo.folder / "in.tif").write_bytes(tiff(stack, imagej=True, metadata={"axes": "TCYX"}))
    sfumo("resize", "--scale", 2, "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        assert (file.series[0].axes, file.series[0].shape) == ("TCYX", (2, 3, 12, 20))


def test_a_metamorph_stack(sfumo):
    planes = (33629, "2I", 3, [1] * 6)
    file = tiff(STACK[0], extratags=[planes], metadata=None)
    assert file.endswith(STACK[0].tobytes())
    (sfumo.folder / "in.stk").write_bytes(file + STACK[1:].tobytes())
    assert np.array_equal(decode(sfumo, "in.stk"), STACK)


def test_pyramids_thumbnails_and_masks_are_not_pages(sfumo):
    with tifffile.TiffWriter(sfumo.folder / "in.tif") as file:
        file.write(STACK[0, ::3, ::3], subfiletype=1)
        file.write(STACK[0], subifds=1)
        file.write(STACK[0, ::2, ::2], subfiletype=1)
        file.write(STACK[0] > 9, subfiletype=4, photometric=4)
        file.write(STACK[1])
    assert np.array_equal(decode(sfumo, "in.tif"), STACK[:2])


def test_pages_may_differ(sfumo):
    pages = [noise(4, 5, 3), noise(7, 2, dtype=np.uint16), noise(3, 3, 4)]
    with tifffile.TiffWriter(sfumo.folder / "in.tif") as file:
        for page in pages:
            file.write(page, photometric="rgb" if page.ndim == 3 else None)
    sfumo(*COPY, "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        assert [p.asarray().tolist() for p in file.pages] == [page.tolist() for page in pages]
    sfumo.fails(*COPY, "in.tif", "-o", "out.npy", status=1, saying="a name with %d")


def multi_picture(kind):
    """Two flat JPEGs, of 40 and 200. `kind` is the second's type in the index."""
    first, second = (encoded(np.full((8, 8), level, np.uint8), "JPEG") for level in (40, 200))
    head = b"MPF\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0xB002, 7, 32, 26, 0)
    size = len(first) + len(head) + 36
    entries = struct.pack("<8I", 0x20030000, size, 0, 0, kind, len(second), size - 28, 0)
    return with_markers(first, marker(0xE2, head + entries)) + second


@pytest.mark.parametrize(("kind", "levels"), [(0x20002, [40, 200]), (0x10001, [40]), (0, [40])])
def test_views_are_pages_but_previews_and_gain_maps_are_not(sfumo, kind, levels):
    (sfumo.folder / "in.jpg").write_bytes(multi_picture(kind))
    assert decode(sfumo, "in.jpg")[..., 0, 0].ravel().tolist() == levels


@pytest.fixture
def scan(sfumo):
    (sfumo.folder / "in").mkdir()
    (sfumo.folder / "in/scan.tif").write_bytes(tiff(STACK, photometric="minisblack"))
    return "in/scan.tif"


def test_one_picture_needs_a_page_or_a_number(sfumo, scan):
    for output in "o.jpg", "o.png", "o.webp", "o.pfm":
        sfumo.fails(*COPY, scan, "-o", output, status=2, saying="--page N")
    sfumo.fails(*COPY, scan, "-o", "o.png", "--page", 4, status=1, saying="no page 4")
    sfumo(*COPY, scan, "-o", "all-%03d.png")
    sfumo(*COPY, scan, "-o", "one-%d.png", "--page", 2)
    assert tree(sfumo.folder) == ["all-001.png", "all-002.png", "all-003.png", scan, "one-2.png"]
    for name, page in ("all-001.png", 0), ("all-003.png", 2), ("one-2.png", 1):
        assert np.array_equal(Image.open(sfumo.folder / name), STACK[page])


def test_a_folder_run_numbers_pages_and_resumes(sfumo, scan):
    def run():
        sfumo(*COPY, "in", "-o", "out/", "--format", "png", "--resume")
        return {path.name: path.stat().st_mtime_ns for path in (sfumo.folder / "out").iterdir()}

    first = run()
    assert sorted(first) == ["scan-1.png", "scan-2.png", "scan-3.png"]
    assert run() == first
    for name in first:
        (sfumo.folder / "out" / name).unlink()
        assert sorted(run()) == sorted(first)


def test_a_page_does_not_replace_another_output_or_an_input(sfumo, scan):
    (rival := sfumo.folder / "in/scan-2.png").write_bytes(content := encoded(noise(2, 2), "PNG"))
    assert "scan-2.png" in sfumo(*COPY, "in", "-o", "out/", "--format", "png", status=1).stderr
    assert Image.open(sfumo.folder / "out/scan-2.png").size == (2, 2)
    assert "scan-2.png" in sfumo(*COPY, scan, "-o", "in/", "--format", "png", status=2).stderr
    assert rival.read_bytes() == content


def test_a_bad_page_leaves_none(sfumo):
    file = tiff(STACK, photometric="minisblack", compression="zlib")
    at = tifffile.TiffFile(io.BytesIO(file)).pages[2].dataoffsets[0]
    (sfumo.folder / "in.tif").write_bytes(file[:at] + bytes(9) + file[at + 9 :])
    for output in "o.tif", "o-%d.png":
        sfumo.fails(*COPY, "in.tif", "-o", output, status=1, saying="page 3")
