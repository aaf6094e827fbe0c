"""Long video jobs, folders of them, and files and names that could mislead FFmpeg."""

import os
import pty
import re
import resource
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import pairwise

import numpy as np
import pytest
from conftest import BUILD, tree
from movies import COPY, EVERY_FRAME, PICTURE, SOUND, TWICE, UNEVEN, Movie, convert, ffmpeg
from PIL import Image

JOURNAL_ENTRY_BYTES = 64
LONG = "-f lavfi -i testsrc2=s=64x48:r=1000/1001:d=60 -f lavfi -i sine=d=60:r=8000"


@contextmanager
def held_encoder(folder, part):
    """An environment in which the encoder of that part waits, so that a job cannot end before it
    is killed."""
    (tools := folder / "tools").mkdir()
    (tools / "ffmpeg").write_text(
        f'#!/bin/sh\ncase "$*" in *-part{part}) while [ -d {tools} ]; do sleep 0.1; done;; esac\n'
        f'case "$*" in *framecrc*) echo "$*" >>{folder}/decoders;; esac\n'
        f'exec {shutil.which("ffmpeg")} "$@"\n'
    )
    (tools / "ffmpeg").chmod(0o755)
    try:
        yield {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"}
    finally:
        shutil.rmtree(tools)


def kill_after_part(sfumo, words, part, number):
    """Returns what the job said."""
    journal = sfumo.folder / f"{words[words.index('-o') + 1]}.unfinished/sfumo-0-journal"
    with held_encoder(sfumo.folder, part + 1) as environment:
        line = [BUILD / "sfumo", *words, "--checkpoint", "0.000001"]
        job = subprocess.Popen(
            line, cwd=sfumo.folder, env=environment, stderr=subprocess.PIPE, start_new_session=True
        )
        deadline = time.monotonic() + 60
        while not journal.exists() or journal.stat().st_size < part * JOURNAL_ENTRY_BYTES:
            assert job.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.01)
        job.send_signal(number)
        assert job.wait() == -number
        with suppress(ProcessLookupError):  # its FFmpegs would go on for a moment
            os.killpg(job.pid, signal.SIGKILL)
    return job.communicate()[1].decode()


@pytest.mark.parametrize("kind", ["mp4", "webm", "ts"])
def test_a_job_that_is_killed_twice_has_every_frame_once(sfumo, kind):
    codec = "-cpu-used 8 -deadline realtime" if kind == "webm" else "-c:v libx264 -c:a aac"
    ffmpeg(sfumo.folder, f"{LONG} {UNEVEN} {EVERY_FRAME} -g 3 {codec} a.{kind}")
    output = "it's #1?." + kind.replace("ts", "mp4")
    exact = (
        ["--ffmpeg", "-lossless 1 -deadline realtime"] if kind == "webm" else ["--quality", "100"]
    )
    words = [*COPY, f"a.{kind}", "-o", output, *exact]
    assert kill_after_part(sfumo, words, 4, signal.SIGKILL) == ""
    said = kill_after_part(sfumo, words, 7, signal.SIGTERM)
    assert not (sfumo.folder / output).exists()
    said += sfumo(*words).stderr
    assert re.findall(r"resuming at frame (\d+)", said) == ["5", "8"]
    decoder = (sfumo.folder / "decoders").read_text().splitlines()[-1]
    assert (" -ss " in decoder) == (kind != "ts")
    old, new = Movie(sfumo.folder / f"a.{kind}"), Movie(sfumo.folder / output)
    assert np.array_equal(new.frames(), old.frames())
    shift = old.times()[0] - new.times()[0] if kind == "ts" else 0
    assert [time + shift for time in new.times()] == old.times()
    sounds = np.float64(new.times(new.streams[1])) + shift, np.float64(old.times(old.streams[1]))
    assert np.allclose(*np.float64(sounds), rtol=0, atol=5e-4)
    assert tree(sfumo.folder) == [f"a.{kind}", "decoders", output]


def test_parts_with_reordered_frames_join_without_a_seam(sfumo):
    words = f"-f lavfi -i testsrc2=s=320x240:d=4 {SOUND} {UNEVEN} {EVERY_FRAME} -preset ultrafast"
    old, new = convert(sfumo, words, "a.mp4", "b.mp4", "--checkpoint", 0.08, stage=COPY)
    assert new.path.read_bytes().count(b"x264 - core") > 1
    assert new.times() == old.times()
    assert np.abs(new.frames() - old.frames()).mean((1, 2)).max() < 2


def test_the_parts_of_another_job_are_not_used(sfumo):
    ffmpeg(sfumo.folder, f"{LONG} a.mp4")
    kill_after_part(sfumo, [*COPY, "a.mp4", "-o", "b.mp4"], 1, signal.SIGKILL)
    sfumo.fails(
        *COPY, "a.mp4", "-o", "b.mp4", "--codec", "h246", status=1, saying="h246"
    )  # spares them
    (sfumo.folder / "b.mp4.unfinished/notes.txt").write_text("mine")
    assert sfumo("slice", "--index", "::-1", "a.mp4", "-o", "b.mp4").stderr == ""
    assert tree(sfumo.folder) == ["a.mp4", "b.mp4", "b.mp4.unfinished/notes.txt", "decoders"]


def test_a_repeated_frame_is_computed_once(sfumo):
    ffmpeg(sfumo.folder, "-f lavfi -i testsrc2=s=64x48:r=5:d=1 -vf fps=20 -qp 0 a.mp4")
    profile = sfumo("median", "a.mp4", "-o", "b.y4m", "--profile").stderr
    assert re.search(r"% +5 .*median", profile), profile
    sfumo("median", "a.mp4", "-o", "b.mkv", "--quality", 100, "--threads", 4)
    frames = Movie(sfumo.folder / "b.mkv").frames()
    assert np.array_equal(frames, Movie(sfumo.folder / "b.y4m").frames())
    assert [np.array_equal(a, b) for a, b in pairwise(frames)] == ([True] * 3 + [False]) * 4 + [
        True
    ] * 3


def test_several_devices_share_the_frames_in_order(sfumo):
    ffmpeg(sfumo.folder, f"{PICTURE} a.mp4")
    for name, devices in ("one.mkv", "cpu"), ("two.mkv", "cpu,reference"):
        options = "--codec", "ffv1", "--device", devices, "--profile"
        steps = sfumo("median", "a.mp4", "-o", name, *options).stderr
        assert all(f" {device} " in steps for device in devices.split(","))
    one, two = Movie(sfumo.folder / "one.mkv"), Movie(sfumo.folder / "two.mkv")
    assert one.content(one.picture) == two.content(two.picture)


def test_a_terminal_shows_the_pace_and_the_time_left(sfumo):
    ffmpeg(sfumo.folder, "-f lavfi -i testsrc2=s=64x48:d=20 a.mp4")
    ours, theirs = pty.openpty()
    line = [
        BUILD / "sfumo",
        "median",
        "--size",
        "31",
        "--device",
        "reference",
        "a.mp4",
        "-o",
        "b.mp4",
    ]
    job, shown = subprocess.Popen(line, cwd=sfumo.folder, stderr=theirs), b""
    os.close(theirs)
    while b"left" not in shown:
        shown += os.read(ours, 1000)
    job.kill()
    job.wait()
    os.close(ours)
    assert re.search(rb"a\.mp4 \[#* *\] +\d+%  [\d.]+ frames/s  \d+:\d\d", shown)


def test_a_folder_may_hold_pictures_and_videos(sfumo):
    (album := sfumo.folder / "album").mkdir()
    Image.new("RGB", (8, 8)).save(album / "a.jpg")
    ffmpeg(album, f"{PICTURE} {SOUND} a.mov -t 0.2 old.avi")
    words = *TWICE, "album", "-o", "out/", "--resume"
    sfumo(*words, "--format", "png")
    assert tree(sfumo.folder / "out") == ["a.mov", "a.png", "old.avi.mkv"]
    made = [path.stat().st_mtime_ns for path in sorted(sfumo.folder.glob("out/*"))]
    sfumo(*words, "--format", "png")
    assert [path.stat().st_mtime_ns for path in sorted(sfumo.folder.glob("out/*"))] == made
    sfumo(*TWICE, "album", "-o", "mp4/", "--format", "mp4")
    assert tree(sfumo.folder / "mp4") == ["a.jpg", "a.mp4", "old.mp4"]


@pytest.mark.parametrize("words", ["-movflags faststart a.mp4", "a.mov", "a.mkv", "a.avi"])
def test_a_truncated_file_is_refused(sfumo, words):
    ffmpeg(sfumo.folder, f"{PICTURE} -g 5 {words}")
    path = sfumo.folder / words.split()[-1]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    sfumo.fails(*TWICE, path.name, "-o", "b.mkv", status=1, saying=f"{path.name}: it is truncated")
    if path.name == "a.mp4":
        assert "may be damaged" in sfumo(*TWICE, "a.mp4", "-o", "b.mkv", "--lenient").stderr
        assert 5 < len(Movie(sfumo.folder / "b.mkv").times()) < 30


def test_a_recording_of_no_stated_length_that_breaks_off_is_refused(sfumo):
    whole = ffmpeg(sfumo.folder, f"{PICTURE} -f matroska -")
    (sfumo.folder / "a.mkv").write_bytes(whole[:-500])
    sfumo.fails(*TWICE, "a.mkv", "-o", "b.mkv", status=1, saying="it is truncated")


@pytest.mark.parametrize("share", [0.3, 0.95])
def test_a_full_disk_leaves_no_output(sfumo, share):
    """The first limit stops the encoder, and the second the joining."""
    _, whole = convert(sfumo, f"{PICTURE} {SOUND}", "a.mp4", "b.mkv")
    size = int(whole.path.stat().st_size * share)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}
    sfumo.fails(*TWICE, "a.mp4", "-o", "c.mkv", status=1, saying="File too large", **limit)


def test_damage_within_a_file_stops_the_job(sfumo):
    ffmpeg(sfumo.folder, f"{PICTURE} a.mp4")
    data = bytearray((sfumo.folder / "a.mp4").read_bytes())
    at = int(Movie(sfumo.folder / "a.mp4").packets[20]["pos"])
    data[at : at + 40] = b"\xff" * 40
    (sfumo.folder / "a.mp4").write_bytes(data)
    sfumo.fails(*TWICE, "a.mp4", "-o", "b.mp4", status=1, saying="without --lenient")


@pytest.mark.parametrize("name", ["-y.mp4", "concat:a|b.mp4", "pipe:1.mkv", "%20 ?#'\n.mp4"])
def test_a_name_is_only_a_name(sfumo, name):
    ffmpeg(sfumo.folder, f"{PICTURE} {SOUND} a{name[-4:]}")
    (sfumo.folder / f"a{name[-4:]}").rename(sfumo.folder / name)
    output = name[:-4] + "2" + name[-4:]
    environment = {**os.environ, "XDG_CACHE_HOME": str(sfumo.folder / "cache")}
    sfumo(*TWICE, f"--output={output}", "--", name, env=environment)
    assert len(Movie(sfumo.folder / output).streams) == 2
    assert tree(sfumo.folder) == sorted([name, output])


def test_nothing_but_the_file_is_opened(sfumo):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        (sfumo.folder / url).mkdir(parents=True)
        ffmpeg(sfumo.folder, f"{PICTURE} other.ts file:{url}/a.mp4")
        sfumo(*TWICE, f"{url}/a.mp4", "-o", f"{url}/b.mp4", timeout=60)
        assert Movie(sfumo.folder / url / "b.mp4").picture["width"] == 128
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n%s\n#EXT-X-ENDLIST\n"
        for text in hls % "other.ts", hls % f"{url}/a.ts", "ffconcat version 1.0\nfile other.ts\n":
            (sfumo.folder / "list.mp4").write_text(text)
            sfumo.fails(
                *TWICE, "list.mp4", "-o", "c.mp4", status=1, saying="list.mp4: ", timeout=60
            )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_without_ffmpeg_the_message_says_so(sfumo):
    (sfumo.folder / "a.mkv").write_bytes(b"\x1a\x45\xdf\xa3")
    sfumo.fails(*TWICE, "a.mkv", "-o", "b.mp4", status=1, saying="need FFmpeg", env={"PATH": "/no"})
