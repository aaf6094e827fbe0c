"""Many inputs, and progress."""

import contextlib
import csv
import os
import pty
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, tree
from other_gpus import RTX_3090
from other_gpus import with_cards as with_cards
from PIL import Image


def table(text):
    return list(csv.reader(text.splitlines()))


@pytest.fixture
def nested(sfumo, picture):
    for n, name in enumerate(
        ["a.png", "a.jpg", "sub/a.png", "sub/deep/-é b.webp", ".hidden/c.png"]
    ):
        (sfumo.folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture[: 9 + n]).save(sfumo.folder / "in" / name)
    Image.fromarray(picture).save(sfumo.folder / "in/sub/nameless", "PNG")
    (sfumo.folder / "in/notes.txt").write_text("P1 is not a picture"[2:])
    (sfumo.folder / "in/sub/bad.png").write_bytes(b"\x89PNG but no more")
    (sfumo.folder / "in/sub/loop").symlink_to("..")
    return sfumo.folder


def test_a_nested_folder_with_a_bad_file_and_a_clash(sfumo, nested):
    done = sfumo("upscale", "in", "-o", "out", "--recursive", "--format", "png", status=1)
    expected = ["a.jpg.png", "a.png", "sub/a.png", "sub/deep/-é b.png", "sub/nameless.png"]
    assert tree(nested / "out") == expected
    assert [Image.open(nested / "out" / name).height for name in expected] == [20, 18, 22, 24, 80]
    *skipped, warning, error = done.stderr.splitlines()
    assert [line.split()[2] for line in skipped] == ["in/.hidden", "in/notes.txt", "in/sub/loop"]
    assert "in/a.jpg is written to out/a.jpg.png" in warning
    assert "in/sub/bad.png" in error


def test_without_recursion_and_in_each_own_format(sfumo, nested):
    sfumo("gray", "in/", "-o", "in/out/")
    assert [Image.open(nested / "in/out" / name).format for name in tree(nested / "in/out")] == [
        "JPEG",
        "PNG",
    ]
    sfumo("gray", "in", "-o", "in/out", "--recursive", status=1)
    assert not (nested / "in/out/out").exists()


def test_no_input_is_overwritten(sfumo, nested):
    sfumo.fails("gray", "in", "-o", "in", status=2, saying="would be overwritten")
    sfumo.fails("gray", "in/a.png", "in/sub", "-o", "new", status=2, saying="would both be written")
    (nested / "out").mkdir()
    (nested / "out/a.jpg").hardlink_to(nested / "in/a.png")
    sfumo.fails("gray", "in", "-o", "out", status=2, saying="in/a.png would be overwritten")
    (nested / "empty").mkdir()
    sfumo.fails("gray", "empty", "-o", "new", status=1, saying="holds no pictures")


def test_only_a_terminal_shows_progress(sfumo):
    np.save(sfumo.folder / "in.npy", np.zeros((70, 70, 3), np.uint8))
    words = ["upscale", "in.npy", "-o", "o.png", "--device", "reference", "--tile", "24"]
    assert not sfumo(*words).stderr
    ours, theirs = pty.openpty()
    subprocess.run([BUILD / "sfumo", *words], cwd=sfumo.folder, stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert "%" in shown
    assert " left" in shown
    assert shown.endswith("\r\033[K")


def test_resume_after_a_rival_appears(sfumo, picture):
    (sfumo.folder / "in").mkdir()
    for height, name in (9, "a.jpg"), (5, "a.png"):
        Image.fromarray(picture[:height]).save(sfumo.folder / "in" / name)
        sfumo("gray", "in", "-o", "out", "--format", "png", "--resume")
    assert [Image.open(sfumo.folder / "out" / name).height for name in ("a.jpg.png", "a.png")] == [
        9,
        5,
    ]


def test_an_unsupported_picture_is_reported(sfumo, picture):
    (sfumo.folder / "in").mkdir()
    Image.fromarray(picture).save(sfumo.folder / "in/a.jp2")
    sfumo.fails("gray", "in", "-o", "out", status=1, saying="a.jp2: not a PNG")


def test_skipped_files_are_told_of(sfumo, picture):
    (sfumo.folder / "in/sub").mkdir(parents=True)
    Image.fromarray(picture).save(sfumo.folder / "in/known.png")
    (sfumo.folder / "in/unknown.pcx").write_bytes(b"\x0a\x05\x01\x08")
    folder, file = sfumo("gray", "in", "-o", "out/").stderr.splitlines()
    assert "in/sub is skipped" in folder
    assert "in/unknown.pcx is skipped" in file
    assert tree(sfumo.folder / "out") == ["known.png"]
    for n in range(30):
        (sfumo.folder / f"in/{n}.txt").touch()
    *named, summary = sfumo("gray", "in", "-o", "out/").stderr.splitlines()
    assert len(named) == 10
    assert "22 more: 32 are skipped" in summary
    assert not sfumo("gray", "in", "-o", "out/", "--quiet").stderr


def test_corners_of_several_pictures_make_one_table(sfumo):
    names = ["=1+1.png", 'a,"b".png', "blank.png"]
    (sfumo.folder / "in").mkdir()
    for n, name in enumerate(names):
        square = np.zeros((32, 32), np.uint8)
        square[8 + n : 20, 10:22] = 255 * (n < 2)
        for folder in ".", "in":
            Image.fromarray(square).save(sfumo.folder / folder / name)
    rows = [(name, row) for name in names for row in table(sfumo("corners", name).stdout)[1:]]
    assert len(rows) == 8
    header = [["name", "x", "y", "score"]]
    sfumo("corners", "in", "-o", "all.csv")
    assert table((sfumo.folder / "all.csv").read_text()) == header + [
        [f"in/{name}", *row] for name, row in rows
    ]
    assert table(sfumo("corners", *names).stdout) == header + [
        [name.replace("=", "'="), *row] for name, row in rows
    ]
    sfumo("corners", "in", "-o", "each")
    assert (sfumo.folder / "each/blank.csv").read_text() == "x,y,score\n"


def test_a_refused_job_leaves_no_folder(sfumo, picture, with_cards):
    words = "gray", "picture.npy", "-o", "out/deep/", "--device", "cuda"
    sfumo.fails(*words, status=1, saying="device cuda", env=with_cards(RTX_3090, busy=0))
    sfumo.fails(*words, status=1, saying="cuda:0", env=with_cards(RTX_3090, broken=1))
    sfumo(*words, env=with_cards(RTX_3090))
    assert tree(sfumo.folder / "out") == ["deep/picture.npy"]


def wait_until_asleep(process):
    """Until all its threads have been found waiting three times in a row."""
    quiet = 0
    while quiet < 3:
        time.sleep(0.02)
        states = set()
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            with contextlib.suppress(OSError):  # it has just ended
                states.add((thread / "stat").read_text().split()[2])
        quiet = quiet + 1 if states <= {"S", "Z"} else 0


def test_no_file_is_read_before_it_fits_the_gibibyte(sfumo, picture):
    """The small file lets all the workers start. Four of the large ones fit, and six do not. Each
    stays in memory until its output, a pipe, has a reader."""
    for name in "in", "out":
        (sfumo.folder / name).mkdir()
    (sfumo.folder / "picture.npy").rename(sfumo.folder / "in/0.npy")
    pipes = [sfumo.folder / f"out/{n}.npy" for n in range(7)]
    for pipe in pipes[1:]:
        np.lib.format.open_memmap(sfumo.folder / "in" / pipe.name, "w+", np.uint8, (15000, 16000))
    for pipe in pipes:
        os.mkfifo(pipe)
    words = "slice", "--index", "::-10000", "in", "-o", "out", "--threads", "8"
    with subprocess.Popen([BUILD / "sfumo", *words], cwd=sfumo.folder) as process:
        wait_until_asleep(process)
        pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        readers = [os.open(pipe, os.O_RDONLY | os.O_NONBLOCK) for pipe in pipes]
    for reader in readers:
        os.close(reader)
    assert process.returncode == 0
    assert 3 * 240e6 < pages * os.sysconf("SC_PAGESIZE") < 2**30


def test_a_workers_results_do_not_show_through(sfumo, device):
    """Each takes the memory of the one before, if that is near its size."""
    (sfumo.folder / "in").mkdir()
    random = np.random.default_rng(0)
    for n, height in enumerate([40, 30, 41, 9, 9, 80]):
        np.save(sfumo.folder / f"in/{n}.npy", random.integers(1, 256, (height, 33, 3), np.uint8))
    sfumo.run_on(device, "slice", "--index", "::-1", "in", "-o", "out", "--threads", "1")
    for path in (sfumo.folder / "in").iterdir():
        assert np.array_equal(np.load(sfumo.folder / "out" / path.name), np.load(path)[::-1])


def test_auto_starts_a_gpu_for_the_first_file_if_all_would_pay(sfumo, with_cards):
    (sfumo.folder / "in").mkdir()
    for n in range(40):
        np.save(sfumo.folder / f"in/{n}.npy", np.zeros((200, 200, 3), np.uint8))
    words = "-o", "out/", "--explain", "--threads", "1"
    for path, expected in ("in/0.npy", "cpu"), ("in", "cuda:0"):
        plans = sfumo("upscale", path, *words, env=with_cards(RTX_3090)).stderr
        assert plans.split()[:2] == ["device:", expected]
