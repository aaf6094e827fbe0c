"""CBZ and ZIP files in and out."""

import io
import resource
import signal
import struct
import subprocess
import warnings
import zipfile
import zlib

import numpy as np
import pytest
from conftest import tree
from PIL import Image

DOUBLE = "resize", "--scale", "2", "--method", "nearest"
INFO = b"<?xml version='1.0'?><ComicInfo><Title>" + b"A title " * 40 + b"</Title></ComicInfo>"


def page(seed, kind="PNG", side=12, **options):
    pixels = np.random.default_rng(seed).integers(0, 256, (side, side + seed % 5, 3), np.uint8)
    Image.fromarray(pixels).save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def doubled(data):
    return pixels(data).repeat(2, 0).repeat(2, 1)


def pack(path, members, method=zipfile.ZIP_DEFLATED, comment=b""):
    with zipfile.ZipFile(path, "w", method) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of duplicates
        archive.comment = comment
        for name, data in members:
            archive.writestr(name, data)


def unpack(path):
    """It checks every checksum, and that each local header has the directory's name."""
    with zipfile.ZipFile(path) as archive:
        return [(info.orig_filename, archive.read(info)) for info in archive.infolist()]


def patch(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def restate(path, offset, form, value):
    """Changes a field of every member in the directory."""
    data, at = bytearray(path.read_bytes()), 0
    while (at := data.find(b"PK\1\2", at) + 1) > 0:
        struct.pack_into(form, data, at - 1 + offset, value)
    path.write_bytes(data)


@pytest.fixture
def book(sfumo):
    pack(sfumo.folder / "book.cbz", [(f"{n}.png", page(n)) for n in range(5)], zipfile.ZIP_STORED)
    return sfumo.folder / "book.cbz"


def test_pages_are_done_and_all_else_is_kept(sfumo, device):
    link = zipfile.ZipInfo("link.png")
    link.external_attr = 0o120777 << 16
    dated = zipfile.ZipInfo("dated.png", (2001, 2, 3, 4, 5, 6))
    dated.comment, dated.external_attr = b"a note", 0o100640 << 16
    dated.extra = struct.pack("<HHBI", 0x5455, 5, 1, 981173106)
    pages = [
        ("10.png", page(1)),
        ("ch 2/第1話.PNG", page(2)),
        ("2.tif", page(3, "TIFF")),
        ("100%d.webp", page(4, "WEBP", lossless=True)),
        ("nameless", page(5)),
        ("10.png", page(6)),
        (dated, page(7)),
    ]
    others = [
        ("ch 2/", b""),
        ("ComicInfo.xml", INFO),
        ("__MACOSX/._10.png", b"\0\5\26\7"),
        ("ch 2/._1.png", b"\0\5\26\7"),
        ("Thumbs.db", b"\xd0\xcf"),
        ("empty.txt", b""),
        (link, b"10.png"),
    ]
    members = [member for pair in zip(others, pages, strict=True) for member in pair]
    pack(sfumo.folder / "in.cbz", members, comment=b'{"ComicBookInfo/1.0": {}}')
    sfumo.run_on(device, *DOUBLE, "in.cbz", "-o", "out.zip")
    after = [data for _, data in unpack(sfumo.folder / "out.zip")]
    assert after[::2] == [data for _, data in others]
    for (_, old), new in zip(pages, after[1::2], strict=True):
        assert np.array_equal(pixels(new), doubled(old))
        assert new[:4] == old[:4]
    fields = "filename", "date_time", "comment", "external_attr", "create_system", "extra"
    said = []
    for name in "in.cbz", "out.zip":
        with zipfile.ZipFile(sfumo.folder / name) as archive:
            infos = [[getattr(info, field) for field in fields] for info in archive.infolist()]
            said.append((archive.comment, infos))
    assert said[0] == said[1]


def test_many_pages_keep_their_order_on_several_devices(sfumo):
    members = [(f"{n * 37 % 200}.png", page(n, side=400 if n == 3 else 9)) for n in range(200)]
    pack(sfumo.folder / "in.cbz", members)
    words = "in.cbz", "-o", "out.cbz", "--threads", "6", "--device", "cpu,reference", "--explain"
    told = sfumo(*DOUBLE, *words).stderr
    assert told.count("\nshare: ") == 2
    assert " in 0 parts" not in told
    for (name, old), (kept, new) in zip(members, unpack(sfumo.folder / "out.cbz"), strict=True):
        assert kept == name
        assert np.array_equal(pixels(new), doubled(old))


def test_a_name_is_never_a_path(sfumo):
    (sfumo.folder / "a/b").mkdir(parents=True)
    (victim := sfumo.folder / "victim.png").write_bytes(b"mine")
    names = ["../../victim.png", "../new.png", str(victim), "..\\new.png", "C:/new.png", "-"]
    members = [(name, page(1)) for name in names]
    pack(sfumo.folder / "a/b/in.zip", members)
    sfumo("gray", "a/b/in.zip", "-o", "a/c/")
    pack(sfumo.folder / "a/b/in.zip", [*members, ("../../victim.png", page(1)[:60])])
    sfumo.fails("gray", "a/b/in.zip", "-o", "a/c/", status=1, saying="victim.png")
    assert tree(sfumo.folder) == ["a/b/in.zip", "a/c/in.zip", "victim.png"]
    assert victim.read_bytes() == b"mine"
    assert [name for name, _ in unpack(sfumo.folder / "a/c/in.zip")] == names


def test_names_in_code_pages_keep_their_bytes(sfumo):
    """The second byte of 表 is a backslash."""
    names = ["表紙.png".encode("shift_jis"), "café.png".encode("cp437")]
    known = zipfile.ZipInfo("BBBB.png")
    field = struct.pack("<BI", 1, zlib.crc32(names[1])) + "café.png".encode()
    known.extra = struct.pack("<HH", 0x7075, len(field)) + field
    pack(path := sfumo.folder / "in.cbz", [("AAAA.png", page(1)), (known, page(2))])
    patch(path, b"AAAA.png", names[0])
    patch(path, b"BBBB.png", names[1])
    sfumo("gray", "in.cbz", "-o", "out.cbz")
    assert [name.encode("cp437") for name, _ in unpack(sfumo.folder / "out.cbz")] == names
    assert (sfumo.folder / "out.cbz").read_bytes().count(known.extra) == 2
    sfumo("gray", "in.cbz", "-o", "out.cbz", "--format", "jpg")
    with zipfile.ZipFile(sfumo.folder / "out.cbz") as archive:
        japanese, french = archive.infolist()
    assert japanese.filename.encode("cp437").decode("shift_jis") == "表紙.jpg"
    assert (french.filename, french.flag_bits & 0x800) == ("café.jpg", 0x800)


def test_format_is_that_of_the_pages(sfumo):
    members = [("a.png", page(1)), ("a.jpg", page(2, "JPEG")), ("b.png", page(3)), ("c", page(4))]
    pack(sfumo.folder / "in.cbz", [*members, ("ComicInfo.xml", INFO)])
    sfumo("gray", "in.cbz", "-o", "out/", "--format", "jpg", "--quality", "50")
    after = unpack(sfumo.folder / "out/in.cbz")
    assert [name for name, _ in after] == ["a.png.jpg", "a.jpg", "b.jpg", "c.jpg", "ComicInfo.xml"]
    assert [data[:2] for _, data in after] == [b"\xff\xd8"] * 4 + [b"<?"]
    words = "gray", "in.cbz", "-o", "o.cbz", "--format"
    sfumo.fails(*words, "png", "--quality", "50", status=2, saying="--quality is for")
    pack(sfumo.folder / "in.cbz", [*members, ("a.png.jpg", page(5, "JPEG"))])
    sfumo.fails(*words, "jpg", status=1, saying="both be named a.png.jpg")


def test_each_format_stays_but_one_that_is_only_read(sfumo):
    (sfumo.folder / "a.png").write_bytes(page(0, side=64))
    subprocess.run(["heif-enc", "a.png"], cwd=sfumo.folder, check=True, capture_output=True)
    moving = page(2, "GIF", save_all=True, append_images=[Image.new("RGB", (14, 12))], duration=70)
    members = [("a.heic", (sfumo.folder / "a.heic").read_bytes()), ("b.gif", moving)]
    pack(
        sfumo.folder / "in.zip", [*members, ("c.bmp", page(3, "BMP")), ("d.jfif", page(4, "JPEG"))]
    )
    sfumo(*DOUBLE, "in.zip", "-o", "out.zip")
    after = {name: Image.open(io.BytesIO(data)) for name, data in unpack(sfumo.folder / "out.zip")}
    assert [(name, each.format, each.height) for name, each in after.items()] == [
        ("a.png", "PNG", 128),
        ("b.gif", "GIF", 24),
        ("c.bmp", "BMP", 24),
        ("d.jfif", "JPEG", 24),
    ]
    assert (after["b.gif"].n_frames, after["b.gif"].info["duration"]) == (2, 70)
    words = "gray", "in.zip", "-o", "o.zip", "--format", "jpg"
    sfumo.fails(*words, status=1, saying="in.zip: b.gif has 2 pages, which one JPEG file")


def test_a_misnamed_page_keeps_its_real_format(sfumo):
    moving = page(2, "GIF", save_all=True, append_images=[Image.new("RGB", (14, 12))])
    pack(sfumo.folder / "in.cbz", [("a.jpg", page(1)), ("b.jpg", moving)])
    sfumo(*DOUBLE, "in.cbz", "-o", "in.cbz")
    (a, exact), (b, frames) = unpack(sfumo.folder / "in.cbz")
    assert (a, b, Image.open(io.BytesIO(frames)).n_frames) == ("a.jpg", "b.jpg", 2)
    assert np.array_equal(pixels(exact), doubled(page(1)))
    pack(sfumo.folder / "in.cbz", [("a.jpg", page(1))])
    sfumo("gray", "in.cbz", "-o", "out.cbz", "--format", "jpg")
    assert unpack(sfumo.folder / "out.cbz")[0][1].startswith(b"\xff\xd8")


def test_what_only_looks_like_a_page_is_copied(sfumo):
    others = [("camera.dng", page(1, "TIFF")), ("notes.txt", b"P1 is the cover")]
    pack(sfumo.folder / "in.zip", [*others, ("a.png", page(2))])
    assert sfumo("gray", "in.zip", "-o", "out.zip").stderr.count("copied as it is") == 2
    assert unpack(sfumo.folder / "out.zip")[:2] == others


def test_zip64_and_streamed_members(sfumo, monkeypatch):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile(stream := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        for n in range(3):
            with archive.open(f"{n}.png", "w", force_zip64=True) as member:
                member.write(page(n))
    assert b"PK\6\6" in stream.getvalue()
    assert b"PK\7\x08" in stream.getvalue()
    (sfumo.folder / "in.zip").write_bytes(stream.getvalue())
    sfumo(*DOUBLE, "in.zip", "-o", "out.zip")
    assert np.array_equal(pixels(unpack(sfumo.folder / "out.zip")[2][1]), doubled(page(2)))


def test_archives_among_a_folders_files(sfumo, book):
    (folder := sfumo.folder / "in").mkdir()
    for name in "a.cbz", "b.zip", "zip.cbr", "letter.docx":
        (folder / name).write_bytes(book.read_bytes())
    (folder / "c.png").write_bytes(page(1))
    (folder / "rar.cbr").write_bytes(b"Rar!\x1a\x07\x00")
    (folder / "cut.cbz").write_bytes(book.read_bytes()[:-30])
    pack(folder / "sources.zip", [("main.c", b"int")])
    words = *DOUBLE, "in", "-o", "out", "--resume"
    *skipped, error = sfumo(*words, status=1).stderr.splitlines()
    assert [line.split()[2] for line in skipped] == [
        "in/letter.docx",
        "in/rar.cbr",
        "in/sources.zip",
    ]
    assert "in/cut.cbz: " in error
    assert tree(sfumo.folder / "out") == ["a.cbz", "b.zip", "c.png", "zip.cbr"]
    assert np.array_equal(pixels(unpack(sfumo.folder / "out/zip.cbr")[4][1]), doubled(page(4)))
    (folder / "cut.cbz").unlink()
    assert "device:" not in sfumo(*words, "--explain").stderr
    done = sfumo("stats", "in")
    assert "in/a.cbz is skipped: an archive cannot be the input of a table" in done.stderr
    assert "in/c.png" in done.stdout


def test_in_place_keeps_the_metadata(sfumo):
    exif = Image.Exif()
    exif.get_ifd(0x8825)[1] = "N"
    pack(path := sfumo.folder / "in.cbz", [("a.jpg", page(0, "JPEG", exif=exif))])
    for name, has_position in ("out.cbz", False), (path.name, True):
        sfumo(*DOUBLE, path.name, "-o", name)
        result = Image.open(io.BytesIO(unpack(sfumo.folder / name)[0][1]))
        assert result.size == (24, 24)
        assert bool(result.getexif().get_ifd(0x8825)) == has_position


def test_a_bad_page_fails_the_archive_unless_lenient(sfumo):
    members = [("a.png", page(1)), ("b.png", b"no picture"), ("c.jp2", b"unknown")]
    pack(sfumo.folder / "in.cbz", members)
    words = "gray", "in.cbz", "-o", "out.cbz"
    sfumo.fails(*words, "--quiet", status=1, saying="sfumo: in.cbz: b.png: not a PNG")
    sfumo.fails(*words[:3], "new//deep/", "--quiet", status=1, saying="b.png: not a PNG")
    sfumo(*words[:3], "new//deep/", "--lenient")
    assert tree(sfumo.folder) == ["in.cbz", "new/deep/in.cbz"]
    assert sfumo(*words, "--lenient").stderr.count("copied as it is") == 2
    first, *rest = unpack(sfumo.folder / "out.cbz")
    assert pixels(first[1]).ndim == 2
    assert rest == members[1:]


def test_every_truncation_is_refused(sfumo, book):
    whole = book.read_bytes()
    for size in [*range(4, len(whole), 211), len(whole) - 22, len(whole) - 8]:
        book.write_bytes(whole[:size])
        sfumo.fails("gray", book, "-o", "out/", status=1, saying="truncated or damaged")


def test_a_stored_archive_does_not_pass_for_a_truncated_one(sfumo, book):
    pack(outer := sfumo.folder / "all.zip", [("book.cbz", book.read_bytes())], zipfile.ZIP_STORED)
    outer.write_bytes(outer.read_bytes()[:-60])
    sfumo.fails("gray", outer, "-o", "out.zip", status=1, saying="truncated or damaged")


def state_count(path, count):
    data = path.read_bytes()
    path.write_bytes(data[:-14] + struct.pack("<HH", count, count) + data[-10:])


def state_size(path, size):
    restate(path, 20, "<I", size // 1000)
    restate(path, 24, "<I", size)


def swell(path):
    """The file is large enough for what its members say."""
    pack(path, [(f"{n}.png", bytes(2_200_000)) for n in range(17)], zipfile.ZIP_STORED)
    state_size(path, 2**31 - 1)


@pytest.mark.parametrize(
    ("spoil", "saying"),
    [
        (lambda path: path.write_bytes(b"Rar!\x1a\x07\x01\x00"), "it is a RAR archive"),
        (lambda path: path.write_bytes(b"7z\xbc\xaf\x27\x1c"), "it is a 7z archive"),
        (lambda path: path.write_bytes(b""), "not a ZIP archive"),
        (lambda path: pack(path, []), "holds no pictures"),
        (lambda path: pack(path, [("a.txt", b"P")]), "holds no pictures"),
        (lambda path: pack(path, [("a.png", page(1))], zipfile.ZIP_LZMA), "a.png: it is packed by"),
        (lambda path: restate(path, 8, "<H", 1), "0.png: it is encrypted"),
        (lambda path: patch(path, page(4)[50:60], bytes(10)), "4.png: the ZIP archive is trunc"),
        (lambda path: state_count(path, 3), "more members than it says"),
        (lambda path: state_count(path, 6), "truncated or damaged"),
        (lambda path: state_count(path, 65001), "65001 members, and the limit is 65000"),
        (lambda path: state_size(path, 2**31), "a member must be under 2 GiB"),
        (lambda path: state_size(path, 2**21), "truncated or damaged"),
        (swell, "an archive must be under 32 GiB"),
    ],
)
def test_what_is_refused(sfumo, book, spoil, saying):
    spoil(book)
    sfumo.fails("gray", book, "-o", "out.cbz", status=1, saying=saying)


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ("gray book.cbz -o out.png", "must be a file that ends in .cbz or .zip"),
        ("gray book.cbz -o -", "must be a file that ends in .cbz or .zip"),
        ("gray book.cbz -o out.cbz --page 2", "takes no --page"),
        ("gray book.cbz -o out.cbz --format cbz", "that of its pages"),
        ("gray picture.npy -o out.cbz", "only a CBZ or ZIP file is written as one"),
        ("stats book.cbz", "cannot be the input of a table"),
    ],
)
def test_wrong_usage(sfumo, book, picture, words, saying):
    sfumo.fails(*words.split(), status=2, saying=saying)


@pytest.mark.parametrize("limit", [300, 2000])
def test_a_full_disk_leaves_nothing(sfumo, book, limit):
    """The first limit stops a page, and the second the archive."""

    def shrink():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    words = "blur", "--size", "3", book, "-o", "out.cbz", "--device", "cpu"
    sfumo.fails(*words, status=1, saying="File too large", preexec_fn=shrink)
