"""Full disks, protected files, closed pipes, signals and a damaged cache: nothing is lost."""

import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import BUILD, device_ids, tree
from PIL import Image

COPY = "slice", "--index", ":"
VIDEO = b"YUV4MPEG2 W300 H300 F25:1 Cmono XCOLORRANGE=FULL\n", b"FRAME\n" + bytes(300 * 300)


def start(sfumo, *words, **settings):
    return subprocess.Popen([BUILD / "sfumo", *words], cwd=sfumo.folder, **settings)


def size_limit(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.fixture
def inputs(sfumo, picture):
    """Three files in a folder, of which the second is much the largest."""
    pictures = {"a.png": picture[:2], "b.png": picture, "c.png": picture[:3]}
    (sfumo.folder / "in").mkdir()
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(sfumo.folder / "in" / name)
    return pictures


def assert_resumes(sfumo, inputs):
    sfumo(*COPY, "in", "-o", "out", "--resume")
    assert tree(sfumo.folder / "out") == list(inputs)
    for name, pixels in inputs.items():
        assert np.array_equal(Image.open(sfumo.folder / "out" / name), pixels)


@pytest.mark.parametrize("extension", ["png", "jpg", "webp", "tif", "ppm", "npy"])
def test_a_failed_write_leaves_the_old_file(sfumo, picture, extension):
    (old := sfumo.folder / f"old.{extension}").write_text("precious")
    sfumo.fails(*COPY, "picture.npy", "-o", old, status=1, saying="too large", **size_limit(1000))
    assert old.read_text() == "precious"
    (full := sfumo.folder / f"full.{extension}").symlink_to("/dev/full")
    sfumo.fails(*COPY, "picture.npy", "-o", full, status=1, saying="No space left")


def test_a_folder_job_that_ran_out_of_room_resumes(sfumo, inputs):
    assert "out/b.png" in sfumo(*COPY, "in", "-o", "out", status=1, **size_limit(4000)).stderr
    assert tree(sfumo.folder / "out") == ["a.png", "c.png"]
    assert_resumes(sfumo, inputs)


@pytest.mark.parametrize("protected", ["out", "out/b.png"])
def test_what_is_read_only_stays(sfumo, inputs, protected):
    sfumo(*COPY, "in/b.png", "-o", "out/")
    (sfumo.folder / protected).chmod(0o555)
    old = (sfumo.folder / "out/b.png").read_bytes()
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    words = [*as_user, BUILD / "sfumo", "gray", "in/b.png", "-o", "out/"]
    done = subprocess.run(words, cwd=sfumo.folder, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "sfumo: out/b.png: cannot write: Permission denied\n"
    assert (sfumo.folder / "out/b.png").read_bytes() == old
    (sfumo.folder / protected).chmod(0o755)
    assert_resumes(sfumo, inputs)


@pytest.mark.parametrize(
    "line", ["gray picture.npy -o -", "gray video.y4m -o -", "corners picture.npy", "devices"]
)
def test_a_closed_pipe_is_an_error(sfumo, picture, line):
    (sfumo.folder / "video.y4m").write_bytes(VIDEO[0] + VIDEO[1] * 9)
    reader, writer = os.pipe()
    os.close(reader)
    with start(sfumo, *line.split(), stdout=writer, stderr=subprocess.PIPE, text=True) as process:
        os.close(writer)
        (message,) = process.stderr.readlines()
    assert process.returncode == 1
    assert "Broken pipe" in message


def takes_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


def is_writing_in(process, folder):
    files = f"/proc/{process.pid}/fd"
    try:
        return any(str(folder) in os.readlink(f"{files}/{n}") for n in os.listdir(files))
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("old", [None, VIDEO[0]], ids=["new", "replacing"])
def test_an_interrupted_run_resumes(sfumo, picture, number, old):
    """The last input is a pipe, which stalls half-way through its video's output."""
    os.mkfifo(source := sfumo.folder / "b.y4m")
    (out := sfumo.folder / "out").mkdir()
    if old:
        (out / "b.y4m").write_bytes(old)
    words = *COPY, "picture.npy", "b.y4m", "-o", "out/", "--threads", "1"
    with (
        start(sfumo, *words, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)) as process,
        open(source, "wb") as pipe,
    ):
        pipe.write(VIDEO[0] + VIDEO[1] * 2)
        pipe.flush()
        while not is_writing_in(process, out):
            assert process.poll() is None
        process.send_signal(number)
        assert process.wait(20) == -number
    is_tidy = number != signal.SIGKILL or takes_unnamed_files(out)
    left = [name for name in tree(out) if is_tidy or name[0] != "."]
    assert left == ["b.y4m"] * bool(old) + ["picture.npy"]

    first = (out / "picture.npy").stat()
    source.unlink()
    source.write_bytes(b"".join(VIDEO))
    sfumo(*words, "--resume")
    assert (out / "b.y4m").read_bytes().startswith(b"YUV4MPEG2 W300 H300")
    assert (out / "b.y4m").read_bytes().endswith(VIDEO[1])
    assert (out / "picture.npy").stat().st_ino == first.st_ino


@pytest.mark.parametrize("gpu", [name for name in device_ids() if not name.startswith("cpu")])
def test_processes_share_a_cache_that_is_being_damaged(sfumo, picture, gpu):
    cache, random = sfumo.folder / "cache", np.random.default_rng(0)
    settings = {"env": {**os.environ, "SFUMO_CACHE_DIR": str(cache)}}
    pipeline = "blur --size 5 | slice --index ::-1"
    expected, damaged = sfumo.apply(pipeline, picture, "reference"), 0
    for turn in range(3):
        words = "run", pipeline, "picture.npy", "--device", gpu, "-o"
        processes = [start(sfumo, *words, f"{turn}{n}.npy", **settings) for n in range(3)]
        while any(process.poll() is None for process in processes):
            for entry in cache.glob("*.sfumo-kernel"):
                with open(entry, "r+b") as file:
                    file.seek(random.integers(file.seek(0, os.SEEK_END) + 1))
                    file.truncate() if (damaged := damaged + 1) % 2 else file.write(b"\xa5")
            time.sleep(0.02 * 4**turn)
        for n, process in enumerate(processes):
            assert process.returncode == 0
            assert np.array_equal(np.load(sfumo.folder / f"{turn}{n}.npy"), expected)
    assert damaged > 1
