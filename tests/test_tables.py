"""Tables of several files, pages and frames."""

import csv
import io

import numpy as np
import pytest
from graphs import Graph
from PIL import Image

import sfumo as sf


def table(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.fixture
def frames():
    """Grey, with a square that moves. The third frame lacks it."""
    frames = np.zeros((5, 32, 40), np.uint8)
    for i in 0, 1, 3, 4:
        frames[i, 8:20, 8 + 2 * i : 20 + 2 * i] = 200
    return frames


def y4m(frames, fields="p"):
    head = f"YUV4MPEG2 W40 H32 F25:1 I{fields} Cmono XCOLORRANGE=FULL\n".encode()
    return head + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)


def corners_of(frames, *name):
    found = [(i + 1, corner) for i, frame in enumerate(frames) for corner in sf.corners(frame)]
    assert found
    return [[*name, str(i), *(f"{x:.9g}" for x in corner)] for i, corner in found]


@pytest.mark.parametrize("fields", "pt")
def test_a_video_has_a_column_of_frames(sfumo, frames, fields):
    (sfumo.folder / "a.y4m").write_bytes(y4m(frames, fields))
    sfumo("corners", "a.y4m", "-o", "a.csv", "--threads", "4")
    got = table((sfumo.folder / "a.csv").read_text())
    assert got == [["frame", "x", "y", "score"], *corners_of(frames)]


def test_raw_frames_from_a_pipe(sfumo, frames):
    rgb = frames[..., None].repeat(3, 3).tobytes()
    done = sfumo("corners", "--raw", "40x32", "-", input=rgb, text=False)
    assert table(done.stdout.decode())[1:] == corners_of(frames)
    done = sfumo("corners", "--raw", "40x32", "-", input=b"", text=False)
    assert done.stdout == b"frame,x,y,score\n"


def test_a_video_is_seen_in_rgb_and_may_be_an_array(sfumo):
    planes = np.uint8([[81, 90, 240], [41, 240, 110]]).repeat(16, 1)  # red, then blue
    video = b"YUV4MPEG2 W4 H4 F25:1 C444\n" + b"".join(b"FRAME\n" + x.tobytes() for x in planes)
    (sfumo.folder / "a.y4m").write_bytes(video)
    g = Graph(["n", 3, "h", "w"])
    g.save(g.Flatten(g.GlobalAveragePool("x")), sfumo.folder / "m.onnx")
    sfumo("infer", "--model", "m.onnx", "a.y4m", "-o", "a.npy", "--matrix", "601")
    assert np.abs(np.load(sfumo.folder / "a.npy") - [[255, 0, 0], [0, 0, 255]]).max() <= 1
    header, *rows = table(sfumo("infer", "--model", "m.onnx", "--top", "1", "a.y4m").stdout)
    assert header == ["frame", "rank", "class", "score"]
    assert [row[:3] for row in rows] == [["1", "1", "0"], ["2", "1", "2"]]
    sfumo.fails("corners", "a.y4m", "-o", "b.npy", status=2, saying="which frame a row is from")


def test_a_truncated_video_leaves_no_table(sfumo, frames):
    (sfumo.folder / "a.y4m").write_bytes(y4m(frames)[:-9])
    sfumo.fails("corners", "a.y4m", "-o", "a.csv", status=1, saying="frame 5: it is truncated")


def test_a_folder_of_pictures_and_videos_keeps_its_order(sfumo, frames):
    (folder := sfumo.folder / "in").mkdir()
    expected = [["name", "frame", "x", "y", "score"]]
    for i in range(30):  # the first takes longest
        picture = np.pad(frames[i % 2], ((0, 0 if i else 2000), (0, 0 if i else 900)))
        Image.fromarray(picture).save(folder / f"{i:02}.png")
        expected += [[f"in/{i:02}.png", "", *row[1:]] for row in corners_of([picture])]
    (folder / "cut.y4m").write_bytes(y4m(frames)[:-9])
    (folder / "whole.y4m").write_bytes(y4m(frames))
    done = sfumo("corners", "in", "--threads", "4", status=1)
    assert "cut.y4m: frame 5" in done.stderr
    assert table(done.stdout) == expected + corners_of(frames, "in/whole.y4m")


def test_a_file_that_fails_on_a_later_page_has_no_rows(sfumo, frames):
    pages = [Image.fromarray(frames[0]), Image.fromarray(frames[1, :9])]
    pages[0].save(sfumo.folder / "a.tif", save_all=True, append_images=pages[1:])
    pages[0].save(sfumo.folder / "b.png")
    done = sfumo("run", "crop --height 30 | corners", "a.tif", "b.png", status=1)
    assert {row[0] for row in table(done.stdout)[1:]} == {"b.png"}


def test_the_library_writes_what_the_command_does(sfumo, frames, monkeypatch):
    pages = [*map(Image.fromarray, frames)]
    pages[0].save(sfumo.folder / "=a.tif", save_all=True, append_images=pages[1:])
    monkeypatch.chdir(sfumo.folder)
    corners = sf.Pipeline("corners")
    corners.run_file("=a.tif", "a.csv")
    text = (sfumo.folder / "a.csv").read_text()
    assert text == sfumo("corners", "=a.tif").stdout
    assert table(text)[1][0] == "'=a.tif[page 1]"
    corners.run_file("=a.tif", "a%d.npy")
    assert np.array_equal(np.load("a2.npy"), sf.corners(frames[1]))
    for name, saying in ("b.npy", "which page"), ("b.png", "CSV or .npy"), ("%d.csv", "every page"):
        with pytest.raises(ValueError, match=saying):
            corners.run_file("=a.tif", name)


def test_the_library_gathers_files(sfumo, frames, monkeypatch):
    monkeypatch.chdir(sfumo.folder)
    names = [f"{i}.npy" for i in range(20)]
    for i, name in enumerate(names):
        np.save(name, frames[i % 5, i:])
    stats = sf.Pipeline("stats")
    stats.run_file(names, "all.csv")
    assert (sfumo.folder / "all.csv").read_text() == sfumo("stats", *names).stdout
    stats.run_file(iter(names), "all.npy")
    assert np.array_equal(np.load("all.npy"), [stats(name) for name in names])
    with pytest.raises(OSError, match="absent"):
        stats.run_file([*names, "absent.png"], "some.csv")
    assert not (sfumo.folder / "some.csv").exists()
    with pytest.raises(ValueError, match="overwritten"):
        stats.run_file(names, names[3])
    with pytest.raises(ValueError, match="only a table"):
        sf.Pipeline("gray").run_file(names, "all.png")


def test_a_grey_picture_leaves_a_colour_histograms_cells_empty(sfumo):
    Image.new("L", (3, 2), 1).save(sfumo.folder / "a.png")
    Image.new("RGB", (2, 2), (0, 1, 200)).save(sfumo.folder / "b.png")
    header, *rows = table(sfumo("histogram", "--bins", "2", "a.png", "b.png").stdout)
    assert header[-3:] == ["count_0", "count_1", "count_2"]
    assert [row[-3:] for row in rows] == [["6", "", ""], ["0", "", ""], [*"440"], [*"004"]]
    sfumo.fails("histogram", "a.png", "b.png", "-o", "all.npy", status=1, saying="another shape")


def test_numbers_read_back_exactly(sfumo):
    noise = np.random.default_rng(0).normal(size=(20, 20, 40)) * 10.0 ** np.arange(-20, 20)
    np.save(sfumo.folder / "a.npy", noise.astype(np.float32))
    _, *rows = table(sfumo("stats", "a.npy").stdout)
    assert np.array_equal(np.array(rows, float)[:, 1:], sf.stats(noise.astype(np.float32)))


def test_a_batch_names_its_items(sfumo, frames):
    np.save(sfumo.folder / "a.npy", frames)
    _, *rows = table(sfumo("components", "--stats", "a.npy", "--batch", "nhwc").stdout)
    assert [row[0] for row in rows] == ["a.npy[0]", "a.npy[1]", "a.npy[3]", "a.npy[4]"]


def test_tables_beside_pictures(sfumo, frames):
    for name in "ab":
        Image.fromarray(frames[0]).save(sfumo.folder / f"{name}.png")
    sfumo("run", "s = stats; in | blur --sigma 1", "a.png", "b.png", "-o", "o/", "--also", "s=s/")
    assert (sfumo.folder / "s/b.csv").read_text() == sfumo("stats", "b.png").stdout
