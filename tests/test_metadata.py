"""What an output keeps of EXIF, XMP, IPTC and text, as exiftool and Pillow read it."""

import json
import struct
import subprocess

import numpy as np
import pytest
from pictures import (
    COPY,
    WIDE,
    chunk,
    decode,
    encoded,
    marker,
    noise,
    profile,
    shown,
    with_chunks,
    with_markers,
)
from PIL import Image, ImageOps, PngImagePlugin

KINDS = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "tif": "TIFF"}
PIXELS = noise(16, 24, 3)
PREVIEW = encoded(noise(8, 8, 3, seed=2), "JPEG", comment=b"old-preview")
XMP = """<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:a="http://ns.adobe.com/exif/1.0/aux/"
 xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:g="http://ns.adobe.com/xap/1.0/g/img/"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:own="http://example.org/own/"
 xap:Rating="4" a:SerialNumber="secret-xmp-serial" exif:GPSLatitude="48,51.4321N">
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Fjörd &amp; &lt;sea&gt;</rdf:li>
</rdf:Alt></dc:title>
<own:Note>secret-unknown</own:Note>
<xap:Thumbnails><rdf:Alt><rdf:li rdf:parseType="Resource"><g:image>old-preview</g:image></rdf:li>
</rdf:Alt></xap:Thumbnails></rdf:Description></rdf:RDF>
</x:xmpmeta>   <?xpacket end="w"?>""".encode()
PUBLIC = {
    "Artist": "A. Painter",
    "Copyright": "Example Studio",
    "Model": "Example One",
    "DateTimeOriginal": "2020:01:02 03:04:05",
    "FNumber": 2.8,
    "ISO": 400,
    "Title": "Fjörd & <sea>",
    "Rating": 4,
}
PRIVATE = [b"secret-body", b"secret-place", b"secret-xmp-serial", b"secret-unknown", b"48,51.4321N"]


def tags(path, *options):
    done = subprocess.run(
        ["exiftool", "-j", "-n", *options, *path], capture_output=True, check=True
    )
    return json.loads(done.stdout)


def camera_exif(order="<"):
    exif = Image.Exif()
    exif.endian = order
    exif.update({315: "A. Painter", 33432: "Example Studio", 272: "Example One"})
    exif[0x8769] = {0x9003: "2020:01:02 03:04:05", 0x829D: 2.8, 0x8827: 400, 0xA431: "secret-body"}
    exif[0x8825] = {1: "N", 2: (48.0, 51.0, 30.0), 18: "secret-place"}
    return exif


def with_thumbnail(exif, thumbnail=PREVIEW, tag_ids=(513, 514)):
    """The block, with a second directory that points to the thumbnail."""
    block = bytearray(exif.tobytes()[6:])
    order = exif.endian
    link = 10 + 12 * struct.unpack_from(order + "H", block, 8)[0]
    struct.pack_into(order + "I", block, link, len(block))
    entries = (tag_ids[0], 4, 1, len(block) + 30, tag_ids[1], 4, 1, len(thumbnail))
    return b"Exif\0\0" + block + struct.pack(order + "HHHIIHHIII", 2, *entries, 0) + thumbnail


def iptc():
    sets = [(0, b"\0\4"), (110, b"An agency"), (25, b"one"), (25, b"two"), (90, b"secret-city")]
    sets.append((202, b"old-preview"))
    return b"".join(struct.pack(">BBBH", 0x1C, 2, n, len(text)) + text for n, text in sets)


def photoshop():
    return b"".join(
        struct.pack(">4sHHI", b"8BIM", number, 0, len(data)) + data + bytes(len(data) % 2)
        for number, data in [(1028, iptc()), (1036, bytes(28) + PREVIEW), (1037, b"\0\0\0x")]
    )


def described(kind, order="<"):
    """A file with all that its format has a place for."""
    exif = camera_exif(order)
    settings = {"icc_profile": profile(2.2, WIDE), "dpi": (300, 150)}
    if kind == "TIFF":
        exif.update({700: XMP, 34377: photoshop()})
        return encoded(PIXELS, kind, exif=exif.tobytes(), **settings)
    exif.update({282: 300.0, 283: 150.0, 296: 2})
    settings["exif"] = with_thumbnail(exif)
    if kind == "PNG":
        text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
        text.add_text("Comment", "A remark")
        text.add_text("parameters", "secret-prompt")
        text.add_text("Raw profile type iptc", f"\niptc\n{len(iptc())}\n{iptc().hex()}\n", zip=True)
        return encoded(PIXELS, kind, pnginfo=text, **settings)
    file = encoded(PIXELS, kind, xmp=XMP, comment=b"A remark", **settings)
    return (
        with_markers(file, marker(0xED, b"Photoshop 3.0\0" + photoshop()))
        if kind == "JPEG"
        else file
    )


def write_everywhere(sfumo, source, *options):
    outputs = [sfumo.folder / f"out.{extension}" for extension in KINDS]
    for path in outputs:
        sfumo("resize", "--scale", 2, source, "-o", path, *options)
    return zip(outputs, tags(outputs), strict=True)


def holds(path, text):
    content = path.read_bytes()
    return text in content or text.hex().encode() in content.replace(b"\n", b"")


def dpi_of(found):
    if "PixelsPerUnitX" in found:
        return [round(found[f"PixelsPerUnit{axis}"] * 0.0254) for axis in "XY"]
    return [found.get(f"{axis}Resolution") for axis in "XY"]


@pytest.mark.parametrize(
    ("privacy", "order"), [(None, "<"), ("public", ">"), ("all", "<"), ("all", ">")]
)
@pytest.mark.parametrize("source", KINDS)
def test_every_pair_of_formats(sfumo, source, privacy, order):
    (sfumo.folder / f"in.{source}").write_bytes(described(KINDS[source], order))
    options = ["--metadata", privacy] if privacy else []
    for path, found in write_everywhere(sfumo, f"in.{source}", *options):
        assert {name: found.get(name) for name in PUBLIC} == PUBLIC, path
        assert dpi_of(found) == [600, 300], path
        assert "Warning" not in found, path
        assert not holds(path, b"old-preview"), path
        assert [holds(path, text) for text in PRIVATE] == [privacy == "all"] * len(PRIVATE), path
        assert ("GPSLongitude" in found or "GPSLatitudeRef" in found) == (privacy == "all")
        if source != "webp":
            assert found["Credit"] == "An agency", path
            assert found.get("Keywords", found.get("Subject")) == ["one", "two"], path
            assert holds(path, b"secret-city") == (privacy == "all"), path
        if source in ("jpg", "png"):
            assert found.get("Comment", found.get("UserComment")) == "A remark", path
        assert holds(path, b"secret-prompt") == (
            privacy == "all" and path.suffix[1:] == source == "png"
        )


@pytest.mark.parametrize("source", KINDS)
def test_none_leaves_only_the_look(sfumo, source):
    (original := sfumo.folder / f"in.{source}").write_bytes(described(KINDS[source]))
    for path, found in write_everywhere(sfumo, original, "--metadata", "none"):
        assert not {*PUBLIC, "Credit", "Comment", "UserComment", "ProfileClass"} & set(found), path
        assert dpi_of(found) in ([None, None], [1, 1]), path
        assert not any(
            holds(path, text) for text in (b"secret", b"old-preview", b"Exif", b"xmpmeta")
        )
    sfumo(*COPY, original, "-o", "plain.png", "--metadata", "none")
    assert np.abs(shown(sfumo.folder / "plain.png") - shown(original)).mean() < 0.5


@pytest.mark.parametrize("output", KINDS)
def test_png_text_finds_a_place(sfumo, output):
    texts = chunk(b"tEXt", b"Author\0Zo\xeb"), chunk(b"tEXt", b"Description\0Two\nlines")
    (sfumo.folder / "in.png").write_bytes(with_chunks(encoded(PIXELS, "PNG"), *texts))
    sfumo(*COPY, "in.png", "-o", f"out.{output}")
    (found,) = tags([sfumo.folder / f"out.{output}"])
    assert (found.get("Author", found.get("Creator")), found["Description"]) == (
        "Zoë",
        "Two\nlines",
    )


def test_comments_pass_through_pnm(sfumo):
    (sfumo.folder / "in.jpg").write_bytes(encoded(PIXELS, "JPEG", comment=b"A remark"))
    for source, output in ("in.jpg", "a.ppm"), ("a.ppm", "b.pam"), ("b.pam", "c.png"):
        sfumo(*COPY, source, "-o", output)
    assert Image.open(sfumo.folder / "c.png").info["Comment"] == "A remark"


def with_maker_note(thumbnail=PREVIEW, tag_ids=(513, 514)):
    """Canon's is a directory whose offsets count from the start of EXIF's block."""
    exif = camera_exif()
    exif.update({271: "Canon", 274: 6})
    exif[0x8769] = {0x927C: struct.pack("<HHHI4sI", 1, 9, 2, 13, b"HERE", 0) + b"secret-owner\0"}
    exif[0x8769] |= {0xA001: 65535, 0xA002: 24, 0xA003: 16}
    block = with_thumbnail(exif, thumbnail, tag_ids)
    block = block.replace(b"HERE", struct.pack("<I", block.index(b"secret-owner") - 6))
    return encoded(PIXELS, "JPEG", exif=block, icc_profile=profile(2.2, WIDE))


@pytest.mark.parametrize("output", ["jpg", "png", "webp"])
@pytest.mark.parametrize("pipeline", ["resize --scale 2", "resize --scale 2 | gray"])
def test_a_maker_note_stays_where_it_points(sfumo, pipeline, output):
    (sfumo.folder / "in.jpg").write_bytes(with_maker_note())
    sfumo("run", pipeline, "in.jpg", "-o", f"all.{output}", "--metadata", "all")
    (found,) = tags([sfumo.folder / f"all.{output}"])
    assert (found["OwnerName"], found["Orientation"], found.get("Warning")) == (
        "secret-owner",
        1,
        None,
    )
    assert (found["ExifImageWidth"], found["ExifImageHeight"]) == (32, 48)
    assert found["ColorSpace"] == (1 if "gray" in pipeline else 65535)
    sfumo("run", pipeline, "in.jpg", "-o", f"public.{output}")
    assert not holds(sfumo.folder / f"public.{output}", b"secret")


NESTED = with_markers(PREVIEW, marker(0xE5, encoded(noise(1, 1), "JPEG")))


@pytest.mark.parametrize(
    ("thumbnail", "tag_ids"),
    [(PREVIEW[:-9], (513, 514)), (NESTED, (513, 514)), (b"old-preview!", (273, 279))],
    ids=["cut", "nested", "plain"],
)
def test_no_preview_hides_beside_a_maker_note(sfumo, thumbnail, tag_ids):
    (sfumo.folder / "in.jpg").write_bytes(with_maker_note(thumbnail, tag_ids))
    sfumo(*COPY, "in.jpg", "-o", "out.jpg", "--metadata", "all")
    assert holds(sfumo.folder / "out.jpg", b"secret-owner")
    assert not holds(sfumo.folder / "out.jpg", b"old-preview")


@pytest.mark.parametrize("source", KINDS)
def test_every_orientation_is_applied_once(sfumo, source):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.update({274: orientation, 282: 300.0, 283: 100.0, 296: 2})
        path = sfumo.folder / f"in.{source}"
        path.write_bytes(encoded(PIXELS, KINDS[source], exif=exif.tobytes(), lossless=True))
        with path.open("rb") as file:
            upright = np.asarray(ImageOps.exif_transpose(Image.open(file)))
        assert np.array_equal(decode(sfumo, path), upright)
        sfumo(*COPY, path, "-o", "out.png")
        assert np.array_equal(shown(sfumo.folder / "out.png"), upright)
        dpi = Image.open(sfumo.folder / "out.png").info["dpi"]
        assert np.rint(dpi).tolist() == ([100, 300] if orientation > 4 else [300, 100])
