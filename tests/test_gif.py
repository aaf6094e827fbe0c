"""GIF: odd files made by hand, and results as giflib's tools and Pillow read them."""

import struct

import numpy as np
import pytest
from conftest import psnr
from pictures import COPY, decode, distance, encoded, noise, save_png, smooth, tool
from PIL import Image, ImageSequence

PALETTE = np.uint8([[255, 0, 0], [0, 255, 0], [0, 0, 255], [9, 9, 9]])
R, G, B, K = ([*colour, 255] for colour in PALETTE)
_ = [0, 0, 0, 0]


def frame(indices, left=0, top=0, disposal=1, clear=None, palette=None, interlaced=False, delay=5):
    """Each index follows a code that clears the table, so that all codes have 8 bits."""
    indices = np.uint8(indices)
    height, width = indices.shape
    if interlaced:
        indices = np.vstack([indices[0::8], indices[4::8], indices[2::4], indices[1::2]])
    codes = bytes(n for index in indices.flat for n in (128, index)) + b"\x81"
    control = struct.pack(
        "<3sBHBx", b"!\xf9\4", disposal << 2 | (clear is not None), delay, clear or 0
    )
    flags = interlaced << 6 | (0 if palette is None else 0x81)
    header = struct.pack("<c4HB", b",", left, top, width, height, flags)
    colours = b"" if palette is None else palette.tobytes()
    return control + header + colours + bytes([7, len(codes)]) + codes + b"\0"


def gif(width, height, *records):
    screen = struct.pack("<6s2H3B", b"GIF89a", width, height, 0x81, 3, 0)
    return screen + PALETTE.tobytes() + b"".join(records) + b";"


def frames_of(path):
    return np.array([each.convert("RGBA") for each in ImageSequence.Iterator(Image.open(path))])


def animate(sfumo, frames):
    first, *more = map(Image.fromarray, frames)
    settings = {"save_all": True, "append_images": more, "duration": 50, "compress_level": 1}
    (sfumo.folder / "in.png").write_bytes(encoded(first, "PNG", **settings))
    sfumo(*COPY, "in.png", "-o", "out.gif")
    return frames_of(sfumo.folder / "out.gif")


ODD = {
    "disposals": (
        gif(
            3,
            1,
            frame([[0, 0, 0]]),
            frame([[1]], disposal=3),
            frame([[2]], 1, disposal=2),
            frame([[3]], 2),
        ),
        [[[R, R, R]], [[G, R, R]], [[R, B, R]], [[R, _, K]]],
    ),
    "a clear index that hides nothing": (
        gif(2, 1, frame([[0, 1]], clear=3), frame([[3, 2]], clear=3)),
        np.array([[[R, G]], [[R, B]]])[..., :3],
    ),
    "a local palette": (gif(2, 1, frame([[0, 3]], palette=PALETTE[::-1])), [[K[:3], R[:3]]]),
    "interlacing": (
        gif(1, 11, frame(np.arange(11)[:, None] % 3, interlaced=True)),
        PALETTE[np.arange(11)[:, None] % 3],
    ),
    "frames past the screen": (
        gif(1, 1, frame([[0]], 1), frame([[1, 2, 2], [2, 2, 2]]), frame([[0]], 5, 5)),
        [[[_, R]], [[G, B]], [[G, B]]],
    ),
    "padding, and no end": (gif(1, 1, b"\0", frame([[1]], delay=0), b"\0")[:-1], [[G[:3]]]),
    "an index past the palette": (gif(1, 1, frame([[9]])), [[[0, 0, 0]]]),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_files_show_as_in_a_browser(sfumo, name):
    file, expected = ODD[name]
    (sfumo.folder / "a.gif").write_bytes(file)
    assert np.array_equal(decode(sfumo, "a.gif"), expected)
    sfumo(*COPY, "a.gif", "-o", "b.gif")
    assert np.array_equal(decode(sfumo, "b.gif"), expected)


def test_giflibs_tools_agree_on_256_colours(sfumo):
    source = noise(256, 3)[np.arange(40 * 50).reshape(40, 50) * 7 % 256]
    save_png(sfumo.folder / "in.png", source)
    sfumo(*COPY, "in.png", "-o", "a.gif")
    tool(sfumo, "gif2rgb", "-1", "-o", "a.rgb", "a.gif")
    assert (sfumo.folder / "a.rgb").read_bytes() == source.tobytes()
    tool(sfumo, "sh", "-c", "giftool -i 1 <a.gif >b.gif")
    assert np.array_equal(decode(sfumo, "b.gif"), source)


def test_a_photographs_palette_beats_pillows_and_keeps_its_tones(sfumo):
    save_png(sfumo.folder / "in.png", source := smooth(128, 192))
    sfumo(*COPY, "in.png", "-o", "a.gif")
    ours = np.array(Image.open(sfumo.folder / "a.gif").convert("RGB"))
    pillows = np.array(Image.fromarray(source).quantize().convert("RGB"))
    from_afar = [np.array(Image.fromarray(a).reduce(4)) for a in (source, ours, pillows)]
    assert psnr(ours, source) > psnr(pillows, source) - 1
    assert psnr(from_afar[1], from_afar[0]) > psnr(from_afar[2], from_afar[0]) + 2


def test_what_stands_still_does_not_flicker(sfumo):
    frames = np.stack([smooth(64, 96)] * 4)
    for n, each in enumerate(frames):
        each[8:40, 4 * n : 4 * n + 32] = smooth(32, 32, seed=n + 2)
    seen = animate(sfumo, frames)[..., :3]
    assert (seen[1:] == seen[:-1])[(frames[1:] == frames[:-1]).all(-1)].all()
    assert min(psnr(*pair) for pair in zip(seen, frames, strict=True)) > 30


def test_a_little_noise_changes_few_pixels(sfumo):
    frames = smooth(64, 96) + noise(3, 64, 96, 3) % 2
    seen = animate(sfumo, frames)
    assert (seen[1:] != seen[:-1]).any(-1).mean() < 0.25


def test_a_shape_that_moves_over_nothing_leaves_no_trail(sfumo):
    frames = np.zeros((4, 12, 30, 4), np.uint8)
    frames[0, 2:6, :5] = frames[1, 2:6, :9] = R
    frames[2, 4:9, 12:20] = [*G[:3], 128]
    frames[2, 0, 0] = frames[3, 1, 1] = [*B[:3], 127]
    seen = animate(sfumo, frames)
    shows = frames[..., 3] > 127
    assert np.array_equal(seen[..., 3], shows * 255)
    assert distance(seen[shows][:, :3], frames[shows][:, :3]) == 0


def test_frames_of_all_256_greys_are_exact(sfumo):
    frames = noise(3, 64, 64)
    assert np.array_equal(animate(sfumo, frames)[..., 0], frames)


def test_short_delays_play_as_they_did(sfumo):
    def delays(name):
        frames = ImageSequence.Iterator(Image.open(sfumo.folder / name))
        return [each.load() and each.info["duration"] for each in frames]

    (sfumo.folder / "a.gif").write_bytes(gif(1, 1, *(frame([[n]], delay=n) for n in range(3))))
    sfumo(*COPY, "a.gif", "-o", "b.gif")
    sfumo(*COPY, "a.gif", "-o", "b.avif")
    assert delays("b.gif") == [0, 10, 20]
    assert delays("b.avif") == [100, 10, 20]
    first, *more = map(Image.fromarray, noise(3, 2, 2))
    first.save(sfumo.folder / "fast.png", save_all=True, append_images=more, duration=16)
    sfumo(*COPY, "fast.png", "-o", "fast.gif")
    assert delays("fast.gif") == [20, 20, 20]


def test_a_frame_or_a_screen_that_promises_too_much_is_refused(sfumo):
    huge = gif(1, 1, frame([[0]])).replace(b"\0\0\1\0\1\0", b"\0\0\xff\xff\xff\xff")
    for file in huge, gif(65535, 65535, frame([[0]])):
        (sfumo.folder / "a.gif").write_bytes(file)
        sfumo.fails("gray", "a.gif", "-o", "a.png", status=1, saying="promises too many")
