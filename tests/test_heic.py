"""HEIC, as heif-enc writes it and as phones lay it out."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from conftest import tree
from heif_files import Item, box, coded, codes, full_box, grid, heif
from pictures import (
    COPY,
    WIDE,
    decode,
    distance,
    load_png,
    profile,
    save_png,
    smooth,
    to_bytes,
    tool,
)
from PIL import Image
from test_metadata import PRIVATE, PUBLIC, XMP, camera_exif, tags

FAST = "heif-enc", "-q", 90, "-p", "preset=ultrafast"


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_pixels_are_those_of_libheifs_own_program(sfumo, dtype, channels):
    source = smooth(67, 91, channels, dtype)
    save_png(sfumo.folder / "in.png", source)
    tool(sfumo, *FAST, "--thumb", 32, "in.png", "-o", "a.heic")
    tool(sfumo, "heif-convert", "a.heic", "theirs.png")
    ours, level = decode(sfumo, "a.heic"), np.iinfo(dtype).max / 255
    assert ours.dtype == dtype
    assert distance(ours, source) < 12 * level
    assert distance(ours, load_png(sfumo.folder / "theirs.png")) <= 3 * level


@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p", "yuv420p10", "yuv422p10"])
@pytest.mark.parametrize(("matrix", "is_full"), [(1, False), (9, True)])
def test_the_matrix_and_the_range_are_followed(sfumo, matrix, is_full, layout):
    """Alone and as a tile, whether the codes are in a box or only in the coded picture."""
    source = np.uint8([[[230, 20, 40], [10, 200, 90]], [[0, 0, 0], [255, 255, 255]]])
    tile = coded(
        sfumo, source.repeat(32, 0).repeat(32, 1), layout=layout, matrix=matrix, is_full=is_full
    )
    for said in [], [codes(1, 13, matrix, is_full)]:
        tile.properties += tuple(said)
        tiled = [grid(1, 1, 64, 64, *said), replace(tile, hidden=True)]
        for file in heif([tile]), heif(tiled, [(b"dimg", 1, [2])]):
            (sfumo.folder / "a.heic").write_bytes(file)
            ours = decode(sfumo, "a.heic")
            assert distance(to_bytes(ours[16::32, 16::32]), source) <= 3


def test_premultiplied_alpha_becomes_straight(sfumo):
    straight = smooth(64, 64, 4)
    straight[..., 3] = 128
    save_png(sfumo.folder / "in.png", straight // np.uint8([2, 2, 2, 1]))
    tool(sfumo, *FAST, "--premultiplied-alpha", "in.png", "-o", "a.heic")
    assert distance(decode(sfumo, "a.heic"), straight) < 20


def phone_photograph(sfumo, pixels, shares_references):
    """A grid to be turned, with a thumbnail, a gain map and a position. Since iOS 18, the metadata
    and the maps also refer to a second item, which stands for the picture in HDR."""
    whole = np.pad(pixels, ((0, 64 - len(pixels)), (0, 128 - pixels.shape[1]), (0, 0)), "edge")
    exif = camera_exif()
    exif[274] = 6
    turn, colour = box(b"irot", b"\3"), box(b"colr", b"prof", profile(2.2, WIDE))
    gain = full_box(b"auxC", b"urn:com:apple:photo:2020:aux:hdrgainmap\0")
    items = [
        grid(1, 2, *pixels.shape[:2], colour, turn),
        coded(sfumo, whole[:, :64], hidden=True),
        tile := coded(sfumo, whole[:, 64:], hidden=True),
        Item(b"hvc1", tile.data, tile.properties),
        Item(b"hvc1", tile.data, (*tile.properties, gain)),
        Item(b"Exif", struct.pack(">I", 6) + exif.tobytes(), hidden=True),
        Item(b"mime", XMP, hidden=True, content=b"application/rdf+xml\0"),
        Item(b"tmap", bytes(62)),
    ]
    main = [1, 8] if shares_references else [1]
    references = [(b"dimg", 1, [2, 3]), (b"thmb", 4, [1]), (b"auxl", 5, main)]
    return heif(items, [*references, (b"cdsc", 6, main), (b"cdsc", 7, main), (b"dimg", 8, [1, 5])])


@pytest.mark.parametrize("shares_references", [False, True])
def test_a_phones_photograph_is_turned_once_and_keeps_what_is_public(sfumo, shares_references):
    pixels = smooth(60, 110)
    (sfumo.folder / "a.heic").write_bytes(phone_photograph(sfumo, pixels, shares_references))
    sfumo(*COPY, "a.heic", "-o", "out.png")
    out = sfumo.folder / "out.png"
    assert distance(load_png(out), np.rot90(pixels, -1)) < 14
    assert Image.open(out).info["icc_profile"][128:] == profile(2.2, WIDE)[128:]
    assert tags([out])[0].items() >= PUBLIC.items()
    assert not [secret for secret in PRIVATE if secret in out.read_bytes()]
    sfumo(*COPY, "a.heic", "-o", "all.jpg", "--metadata", "all")
    assert b"secret-place" in (sfumo.folder / "all.jpg").read_bytes()
    assert Image.open(sfumo.folder / "all.jpg").getexif()[274] == 1


def test_further_pictures_are_pages_after_the_primary_one(sfumo):
    pictures = smooth(64, 64), smooth(64, 80, seed=2)
    (sfumo.folder / "a.heic").write_bytes(heif([coded(sfumo, p) for p in pictures], primary=2))
    sfumo.fails(*COPY, "a.heic", "-o", "a.png", status=2, saying="has 2 pages")
    for page, expected in enumerate(reversed(pictures), 1):
        assert distance(decode(sfumo, "a.heic", "--page", page), expected) < 12


def test_hdr_keeps_its_codes(sfumo):
    picture = coded(sfumo, smooth(64, 64), codes(9, 18, 9), layout="yuv422p10", matrix=9)
    (sfumo.folder / "a.hif").write_bytes(heif([picture]))
    sfumo.fails(*COPY, "a.hif", "-o", "a.jpg", status=1, saying="HDR")
    sfumo(*COPY, "a.hif", "-o", "a.png")
    assert b"cICP\x09\x12\0\1" in (sfumo.folder / "a.png").read_bytes()
    assert not sfumo(*COPY, "a.hif", "-o", "a.avif").stderr
    assert "Bit Depth      : 10" in tool(sfumo, "avifdec", "--info", "a.avif")


def test_it_is_only_read_so_its_results_are_png(sfumo):
    (sfumo.folder / "in").mkdir()
    file = heif([coded(sfumo, smooth(64, 64))])
    (sfumo.folder / "in/IMG_1.HEIC").write_bytes(file)
    sfumo("gray", "in", "-o", "out")
    sfumo("gray", "in", "-o", "out", "--format", "jpg")
    assert tree(sfumo.folder / "out") == ["IMG_1.jpg", "IMG_1.png"]
    piped = sfumo("gray", "-", "-o", "-", input=file, text=False).stdout
    assert piped == (sfumo.folder / "out/IMG_1.png").read_bytes()
    sfumo.fails("gray", "in/IMG_1.HEIC", "-o", "a.heic", status=2, saying="only reads HEIC")


def test_a_sequence_does_not_pass_for_its_still(sfumo):
    (sfumo.folder / "a.heic").write_bytes(heif([coded(sfumo, smooth(64, 64))]) + box(b"moov"))
    sfumo.fails(*COPY, "a.heic", "-o", "a.png", status=1, saying="sequence")


def test_a_huge_grid_is_refused(sfumo):
    items = [grid(1, 1, 60000, 60000), coded(sfumo, smooth(64, 64), hidden=True)]
    (sfumo.folder / "a.heic").write_bytes(heif(items, [(b"dimg", 1, [2])]))
    sfumo.fails(
        "gray", "a.heic", "-o", "a.png", "--max-pixels", "1G", status=1, saying="60000x60000"
    )
