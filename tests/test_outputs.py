"""Outputs replace nothing that they should not, are never stale, and mean what was asked."""

import errno
import io
import os
import struct
import subprocess

import numpy as np
import onnx
import pytest
from conftest import BUILD, tree
from PIL import Image

ACCESS_LIST, STAMP = "system.posix_acl_access", "user.sfumo.stamp"
NO_DEVICE = "--device", "opencl:63"  # so a job that reaches the device fails with another message
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def save_model(path, operator):
    text = f"""<ir_version: 8, opset_import: ["" : 13]>
        g (float[1,2] x) => (float[1,2] y) {{ y = {operator}(x, x) }}"""
    path.write_bytes(onnx.parser.parse_model(text).SerializeToString())


@pytest.fixture
def work(sfumo, picture):
    """A folder with pictures, arrays, a video, a kernel and models."""
    folder = sfumo.folder
    for name in "album", "arrays":
        (folder / name).mkdir()
    for name in "album/a.jpg", "album/b.png":
        Image.fromarray(picture).save(folder / name)
    for n in 1, 2:
        np.save(folder / f"arrays/{n}.npy", np.full((1, 2), n + 2, "f4"))
    np.save(folder / "k.npy", np.ones((3, 3)) / 9)
    save_model(folder / "m.onnx", "Add")
    (folder / "n.param").write_text(
        "7767517\n2 2\nInput x 0 1 x\nConvolution y 1 1 x y 0=3 1=1 6=9\n"
    )
    (folder / "n.bin").write_bytes(bytes(4) + np.eye(3, dtype="f4").tobytes())
    (folder / "v.y4m").write_bytes(b"YUV4MPEG2 W2 H2 F25:1 Cmono\nFRAME\n" + b"\x80" * 4)
    (folder / "v.rgb").write_bytes(bytes(12))
    return folder


def contents(folder):
    return {name: (folder / name).read_bytes() for name in tree(folder)}


def refused(sfumo, line, saying, status=2):
    before = contents(sfumo.folder)
    sfumo.fails(*line.split(), status=status, saying=saying)
    assert contents(sfumo.folder) == before


@pytest.mark.parametrize(
    "line",
    [
        "filter --kernel @k.npy picture.npy -o k.npy",
        "filter --kernel @k.npy picture.npy -o soft.npy",
        "filter --kernel @k.npy picture.npy -o hard/",
        "infer --model m.onnx arrays/1.npy --trace m.onnx",
        "infer --model n.param picture.npy --trace n.bin",
        "infer --model m.onnx arrays -o arrays/2.npy",
        "gray picture.npy -o a.png --binary v.rgb --trace v.rgb",
        "gray picture.npy -o k.npy --binary k.npy",
        "gray album -o out/ --trace album/b.png",
        "gray album -o hard/ --trace ./hard/b.png",
        "corners picture.npy -o a.npy --draw ./a.npy",
        "verify gray picture.npy --binary k.npy --diff soft.npy",
    ],
)
def test_what_a_job_reads_or_writes_is_not_replaced(sfumo, work, line):
    (work / "soft.npy").symlink_to("k.npy")
    (work / "hard").mkdir()
    (work / "hard/picture.npy").hardlink_to(work / "k.npy")
    refused(sfumo, line, "would be overwritten")


def test_an_original_beside_an_input_is_spared(sfumo, work):
    line = "gray album/a.jpg --format png -o album/"
    for _ in range(2):
        sfumo(*line.split())
    sfumo("gray", "album/a.png", "-o", "album/a.png")  # which makes it the user's own
    refused(sfumo, line, "album/a.png would be overwritten")
    sfumo("gray", "album/b.png", "-o", "album/a.png")
    refused(sfumo, line, "album/a.png would be overwritten")
    (work / "a.jpg").symlink_to("album/a.jpg")
    refused(sfumo, "gray a.jpg --format png -o album/", "may be an original")
    (work / "out").mkdir()
    (work / "out/a.png").symlink_to("../album/a.png")
    refused(sfumo, "gray album/a.jpg --format png -o out/", "may be an original")


def access_list(user):
    entries = (1, 6, -1), (2, 6, user), (4, 0, -1), (16, 6, -1), (32, 0, -1)
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def access(path):
    about = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path) if name != STAMP}
    return about.st_uid, about.st_gid, about.st_mode, attributes


@pytest.mark.parametrize("has_list", [False, True])
def test_a_replaced_file_keeps_its_access(sfumo, picture, has_list):
    (old := sfumo.folder / "old.npy").touch(0o640)
    os.setxattr(old, "user.rating", b"5")
    os.setxattr(sfumo.folder, "system.posix_acl_default", access_list(77))
    if has_list:
        os.setxattr(old, ACCESS_LIST, access_list(1234))
    if os.geteuid() == 0:
        os.chown(old, 1000, 2000)
    before = access(old)
    sfumo("gray", "picture.npy", "-o", old)
    assert np.load(old).shape == picture.shape[:2]
    assert access(old) == before


@needs_root
def test_a_file_whose_owner_would_change_stays(sfumo, picture):
    (old := sfumo.folder / "old.npy").write_text("precious")
    os.chown(old, 1000, 2000)
    words = "setpriv", "--bounding-set=-chown", BUILD / "sfumo", "gray", "picture.npy", "-o", old
    done = subprocess.run([*words, *NO_DEVICE], cwd=sfumo.folder, capture_output=True, text=True)
    assert done.returncode == 1
    assert "keep its owner" in done.stderr
    assert old.read_text() == "precious"


def remade(sfumo, line, folder="out"):
    """Resumes a job, and returns the outputs that it wrote."""
    for name in tree(out := sfumo.folder / folder):
        (out / name).write_text("kept")
    sfumo(*line.split(), "--resume")
    return [name for name, content in contents(out).items() if content != b"kept"]


def test_resume_keeps_only_what_is_up_to_date(sfumo, work):
    line, both = "filter --kernel @k.npy album -o out/", ["a.jpg", "b.png"]
    assert remade(sfumo, line) == both
    assert remade(sfumo, line + " --threads 1") == []
    assert b"album" not in os.getxattr(work / "out/a.jpg", STAMP)

    old = (work / "album/b.png").stat()
    (work / "twin").write_bytes((work / "album/b.png").read_bytes())
    os.utime(work / "twin", ns=(old.st_atime_ns, old.st_mtime_ns))
    (work / "twin").replace(work / "album/b.png")
    assert remade(sfumo, line) == ["b.png"]
    (work / "out/a.jpg").unlink()
    (work / "out/a.jpg").touch()
    assert remade(sfumo, line) == ["a.jpg"]

    np.save(work / "k.npy", np.ones((3, 3)) / 10)
    for more in "", " --delta 1", " --quality 50", " --compression 1", " --precision fp32":
        assert remade(sfumo, line := line + more) == both
        assert remade(sfumo, line) == []


def test_resume_makes_a_missing_drawing(sfumo, work):
    (work / "out").mkdir()
    line = "corners picture.npy -o out/c.csv --draw out/c.png"
    assert remade(sfumo, line) == ["c.csv", "c.png"]
    assert remade(sfumo, line) == []
    (work / "out/c.png").unlink()
    assert remade(sfumo, line) == ["c.csv", "c.png"]


def test_a_resumed_table_has_every_row(sfumo, work):
    def values(status=0):
        sfumo("infer", "--model", "m.onnx", "arrays", "-o", "x.csv", "--resume", status=status)
        return [int(row.split(",")[1]) for row in (work / "x.csv").read_text().splitlines()[1:]]

    assert values() == [6, 8]
    (work / "x.csv").write_text("name,y\nkept,0\n")
    assert values() == [0]
    (work / "arrays/3.npy").write_text("damaged")
    assert values(status=1) == values(status=1) == [6, 8]
    np.save(work / "arrays/3.npy", np.full((1, 2), 5, "f4"))
    assert values() == [6, 8, 10]
    save_model(work / "m.onnx", "Mul")
    assert values() == [9, 16, 25]
    (work / "arrays/1.npy").unlink()
    assert values() == [16, 25]


def test_a_table_among_its_inputs_is_not_one_of_them(sfumo, work):
    for _ in range(2):
        sfumo("infer", "--model", "m.onnx", "arrays", "-o", "arrays/all.npy")
        assert np.load(work / "arrays/all.npy").tolist() == [[6, 6], [8, 8]]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("gray picture.npy -o absent/a.png", errno.ENOENT),
        ("gray picture.npy -o k.npy/a.png", errno.ENOTDIR),
        ("gray album -o k.npy/new/", errno.ENOTDIR),
        ("gray album -o taken/", errno.EISDIR),
        ("gray picture.npy -o LONG.png", errno.ENAMETOOLONG),
        ("gray album -o new/LONG/", errno.ENAMETOOLONG),
        ("gray v.y4m -o absent/v.y4m", errno.ENOENT),
        ("gray picture.npy -o a.png --trace absent/t.json", errno.ENOENT),
        ("gray picture.npy -o a.png --trace album", errno.EISDIR),
        ("corners picture.npy --draw absent/a.png", errno.ENOENT),
        ("infer --model m.onnx arrays -o absent/x.csv", errno.ENOENT),
        ("verify gray picture.npy --diff absent/a.png", errno.ENOENT),
        ("bench gray picture.npy --trace absent/t.json", errno.ENOENT),
        ("compile -o absent/a.bin", errno.ENOENT),
        ("compile -o a.bin --emit k.npy", errno.ENOTDIR),
    ],
)
def test_an_unwritable_output_is_found_before_a_device_opens(sfumo, work, line, error):
    (work / "taken/b.png").mkdir(parents=True)
    line = " ".join([line.replace("LONG", "x" * 256), *NO_DEVICE])
    refused(sfumo, line, f"cannot write: {os.strerror(error)}", status=1)


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("infer --model m.onnx arrays -o a.json", "CSV or .npy"),
        ("infer --model m.onnx arrays -o out/ --format json", "CSV or .npy"),
        ("corners picture.npy -o a.txt", "CSV or .npy"),
        ("corners picture.npy --format png", "CSV or .npy"),
        ("corners album -o all.npy", "cannot say which picture"),
        ("corners picture.npy -o a.csv --format npy", "contradicts"),
        ("gray picture.npy -o a.png --format jpg", "contradicts"),
        ("gray album -o out/ --format tar.png", "an extension such as png"),
        ("gray v.y4m -o - --format png", "is video"),
        ("gray picture.npy -o a.png --quality 50", "--quality is for"),
        ("gray album/b.png -o - --quality 50", "--quality is for"),
        ("gray album -o out/ --format png --quality 50", "--quality is for"),
        ("gray v.y4m -o o.y4m --quality 50", "--quality is for"),
        ("gray picture.npy -o a.jpg --compression 3", "--compression is for"),
        ("gray picture.npy -o a.webp --quality 50 --compression 3", "--compression is for"),
        ("gray picture.npy -o a.png --matrix 709", "--matrix is for"),
        ("gray picture.npy -o - --range full", "--range is for"),
        ("gray v.rgb -o o.rgb --raw 2x2 --range full", "--range is for"),
        ("gray album/b.png -o o.rgb --raw 2x2", "b.png: with --raw"),
        ("gray v.rgb -o o.mp4 --raw 2x2", "o.mp4: with --raw"),
        ("gray picture.npy -o a.png --recursive", "--recursive is for"),
        ("gray picture.npy -o - --resume", "--resume keeps files"),
        ("gray - -o a.png --resume", "standard input"),
        ("gray picture.npy -o picture.npy --resume", "its own input"),
        ("gray picture.npy -o a.png --output=b.png", "given twice"),
        ("gray album --output=", "needs a value"),
        ("gray album -o all.gif", "need a folder"),
        ("compile --emit out --device opencl", "only for -o"),
        ("--version gray", "unexpected word"),
    ],
)
def test_no_argument_is_ignored(sfumo, work, line, saying):
    refused(sfumo, line, saying)


def test_only_a_run_draws(sfumo, work):
    sfumo.fails("verify", "corners --draw a.png", "picture.npy", status=2, saying="draws nothing")


@pytest.mark.parametrize(
    ("line", "made"),
    [
        ("gray album -o out.v2 --quality 50 --compression 1", "out.v2/a.jpg"),
        ("gray album v.y4m -o out/ --matrix 709", "out/v.y4m"),
        ("gray album -o out/ --format .webp", "out/a.webp"),
        ("gray album -o out/ --trace out/t.json", "out/t.json"),
        ("gray picture.npy -o a.JPG --format jpeg -o a.JPG", "a.JPG"),
        ("gray v.rgb -o o.rgb --raw 2x2", "o.rgb"),
        ("corners picture.npy --draw a.png --compression 1", "a.png"),
    ],
)
def test_arguments_that_agree(sfumo, work, line, made):
    sfumo(*line.split())
    assert (work / made).stat().st_size


def test_a_table_on_standard_output_takes_the_format(sfumo, work):
    done = sfumo("infer", "--model", "m.onnx", "arrays", "--format", "npy", text=False)
    assert np.load(io.BytesIO(done.stdout)).tolist() == [[6, 6], [8, 8]]
