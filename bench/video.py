"""Video files, as whole processes: MP4 to MP4 beside its two limits, and memory over a long job."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from library import BUILD, DATA, DEVICE, HOST, Array, Device, Job
from measure import CORES, Runner, Table
from PIL import Image

FFMPEG = "ffmpeg -v error -y"


def seconds(line: str, folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(line.replace("sfumo", f"'{BUILD}/sfumo'"), shell=True, cwd=folder, check=True)
    return time.perf_counter() - start


def view_of_photograph(height: int, frame: int) -> Array:
    """A camera that pans over a photograph, which is mirrored to have no end."""
    photo = np.asarray(Image.open(DATA / "photos/kodim05.png"))
    tile = np.pad(photo, [(0, photo.shape[0]), (0, photo.shape[1]), (0, 0)], "symmetric")
    moved = np.roll(tile, (-frame, -3 * frame), (0, 1))
    return np.tile(moved, (2, 2, 1))[:height, : height * 16 // 9].copy()


def make_clip(folder: Path, height: int, frames: int) -> None:
    raw = f"-f rawvideo -pix_fmt rgb24 -s {height * 16 // 9}x{height} -r 30 -i -"
    line = f"{FFMPEG} {raw} -f lavfi -i sine=d={frames / 30} -pix_fmt yuv420p -preset veryfast"
    with subprocess.Popen([*line.split(), "in.mp4"], stdin=subprocess.PIPE, cwd=folder) as encoder:
        assert encoder.stdin
        for frame in range(frames):
            encoder.stdin.write(view_of_photograph(height, frame).tobytes())
    assert encoder.returncode == 0


def count_frames(path: Path) -> int:
    words = "ffprobe -v error -select_streams v -show_entries stream=nb_frames -of csv=p=0"
    return int(subprocess.check_output([*words.split(), path]))


def compare(folder: Path, device: str, height: int, preset: str, rounds: int) -> list[str]:
    """The cells of a row, for the clip in the folder."""
    frames, on_gpu = count_frames(folder / "in.mp4"), device != "cpu"
    job = Job(Device(device), "upscale", view_of_photograph(height, 0), DEVICE if on_gpu else HOST)
    network = Runner(job, job.device.finish)
    network.batch(1)
    ours = f"sfumo upscale in.mp4 -o ours.mp4 --device {device} --ffmpeg '-preset {preset}'"
    theirs = f"{FFMPEG} -i in.mp4 -vf scale=2*iw:2*ih -crf 18 -preset {preset} -c:a copy theirs.mp4"
    samples = []
    for _ in range(rounds):
        (folder / "ours.mp4").unlink(missing_ok=True)
        alone = network.batch(min(frames, 100 if on_gpu else 10)) * frames
        samples.append((seconds(ours, folder), alone, seconds(theirs, folder)))
    assert count_frames(folder / "ours.mp4") == frames
    taken, alone, codecs = map(statistics.median, zip(*samples, strict=True))
    limit = max(alone, codecs) if on_gpu else alone + codecs
    rates = [f"{frames / each:.1f}" for each in (taken, alone, codecs)]
    return [f"{frames} frames of {height}p, {preset}", *rates, f"{limit / taken:.0%}"]


def speed(device: str, rows: Sequence[tuple[int, int, str]], rounds: int = 3) -> Table:
    limit = "their sum" if device == "cpu" else "the slower"
    head = ["Frames a second", "sfumo", "The network alone", "FFmpeg alone", f"Of {limit}"]
    table = Table("video-cpu" if device == "cpu" else "video-gpu", head)
    for height, frames, preset in rows:
        with tempfile.TemporaryDirectory() as folder:
            make_clip(Path(folder), height, frames)
            table.add(*compare(Path(folder), device, height, preset, rounds))
    listed = json.loads(subprocess.check_output([BUILD / "sfumo", "devices", "--json"]))
    name = next(each["name"] for each in listed if each["id"].startswith(device))
    version = subprocess.check_output(["ffmpeg", "-version"], text=True).split()[2]
    table.note(f"{name}, {CORES} cores; FFmpeg {version.split('-')[0]}.")
    return table


def on_cpu() -> Iterator[Table]:
    yield speed("cpu", [(360, 90, "medium")])


def on_gpu() -> Iterator[Table]:
    yield speed("cuda", [(1080, 300, "medium"), (1080, 600, "ultrafast")])


def peak_of(process: int) -> float:
    """In MiB, or 0 once it has ended."""
    try:
        status = Path(f"/proc/{process}/status").read_text()
    except OSError:
        return 0
    return int(status.partition("VmHWM:")[2].partition("kB")[0] or 0) / 1024


def peaks(folder: Path) -> tuple[float, float]:
    """Of sfumo's own process, and of the largest process of the job."""
    line = ["/usr/bin/time", "-f", "%M", "-o", "peak", BUILD / "sfumo", "resize", "--scale", "2"]
    with subprocess.Popen([*map(str, line), "in.mp4", "-o", "out.mp4"], cwd=folder) as timer:
        own = 0.0
        while timer.poll() is None:
            children = Path(f"/proc/{timer.pid}/task/{timer.pid}/children").read_text()
            own = max([own, *map(peak_of, map(int, children.split()))])
            time.sleep(0.02)
    assert timer.returncode == 0
    return own, int((folder / "peak").read_text()) / 1024


def peaks_for(frames: int, sound: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        sources = f"-f lavfi -i testsrc2=s=64x48:r=30 {sound} -t {frames / 30 - 0.01}"
        seconds(f"{FFMPEG} {sources} -preset ultrafast in.mp4", folder := Path(name))
        found = peaks(folder)
        assert count_frames(folder / "out.mp4") == frames
    return found


def memory() -> Iterator[Table]:
    table = Table("video-memory", ["Peak memory, MiB", "1,000 frames", "100,000 frames", "Growth"])
    for name, sound in ("silent", ""), ("with sound", "-f lavfi -i anullsrc=r=48000:cl=mono"):
        columns = peaks_for(1000, sound), peaks_for(100_000, sound)
        for process, few, many in zip(("sfumo", "The largest FFmpeg"), *columns, strict=True):
            table.add(f"{process}, {name}", f"{few:.1f}", f"{many:.1f}", f"{many / few - 1:+.1%}")
    yield table


SECTIONS = [on_cpu, on_gpu, memory]
