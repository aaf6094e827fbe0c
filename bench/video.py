"""Video files, as whole processes: MP4 to MP4 beside its two limits, and memory over a long job."""

import functools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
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


@functools.cache
def mirrored_photograph() -> Array:
    photo = np.asarray(Image.open(DATA / "photos/kodim05.png"))
    return np.pad(photo, [(0, 1500), (0, 3000), (0, 0)], "symmetric")


def view_of_photograph(height: int, frame: int) -> Array:
    """A camera that pans."""
    return mirrored_photograph()[frame:, 3 * frame :][:height, : height * 16 // 9].copy()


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


def prepare(folder: Path, device: str, height: int, frames: int) -> None:
    make_clip(folder, height, frames)
    seconds(f"sfumo upscale in.mp4 -o upscaled.y4m --device {device}", folder)


def compare(folder: Path, device: str, height: int, rounds: int) -> Table:
    """Sharper frames take longer to encode, so FFmpeg runs both on sfumo's and on its own."""
    frames, on_gpu = count_frames(folder / "in.mp4"), device != "cpu"
    encode = "-crf 18 -c:a copy theirs.mp4"
    lines = {
        "sfumo": f"sfumo upscale in.mp4 -o ours.mp4 --device {device}",
        "FFmpeg, encoding sfumo's frames": f"{FFMPEG} -i upscaled.y4m -i in.mp4 -map 0 -map 1:a "
        f"{encode} -map 1:v -f null -",
        "FFmpeg, enlarging by bicubic": f"{FFMPEG} -i in.mp4 -vf scale=2*iw:2*ih {encode}",
    }
    job = Job(Device(device), "upscale", view_of_photograph(height, 0), DEVICE if on_gpu else HOST)
    network = Runner(job, job.device.finish)
    network.batch(1)
    samples = []
    for _ in range(rounds):
        (folder / "ours.mp4").unlink(missing_ok=True)
        samples.append([network.batch(100 if on_gpu else 20) * frames])
        for name, line in lines.items():
            samples[-1].append(seconds(line, folder))
            print(f"{name}: {samples[-1][-1]:.2f} s; network {samples[-1][0]:.2f} s", flush=True)
    assert count_frames(folder / "ours.mp4") == frames
    alone, ours, *peers = map(statistics.median, zip(*samples, strict=True))
    against = "the slower of it and the network" if on_gpu else "it and the network in turn"
    head = [f"{frames} frames, {height}p to {2 * height}p", "Frames/s", f"sfumo against {against}"]
    table = Table("video-gpu" if on_gpu else "video-cpu", head)
    table.add("sfumo", f"{frames / ours:.1f}", "")
    table.add("The network alone", f"{frames / alone:.1f}", "")
    for name, taken in zip(list(lines)[1:], peers, strict=True):
        limit = max(alone, taken) if on_gpu else alone + taken
        table.add(name, f"{frames / taken:.1f}", f"{limit / ours:.0%}")
    listed = json.loads(subprocess.check_output([BUILD / "sfumo", "devices", "--json"]))
    name = next(each["name"] for each in listed if each["id"].startswith(device))
    version = subprocess.check_output(["ffmpeg", "-version"], text=True).split()[2]
    table.note(f"{name}, {CORES} cores; FFmpeg {version.split('-')[0]}.")
    return table


def speed(device: str, height: int, frames: int) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), device, height, frames)
        return compare(Path(folder), device, height, 3)


def on_cpu() -> Iterator[Table]:
    yield speed("cpu", 360, 60)


def on_gpu() -> Iterator[Table]:
    yield speed("cuda", 1080, 360)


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
