"""Video files for the tests: making them with ffmpeg, and seeing them as ffprobe does."""

import json
import shlex
import subprocess
from fractions import Fraction

import numpy as np

TWICE = "resize", "--scale", "2"
COPY = "slice", "--index", ":"
PICTURE = "-f lavfi -i testsrc2=s=64x48:r=30000/1001:d=1"
SOUND = "-f lavfi -i sine=d=1:r=48000"
UNEVEN = "-vf \"select='lt(mod(n*n,7),3)'\""  # frames that are one, two and three ticks long
SUBTITLES = "1\n00:00:00,200 --> 00:00:00,600\nHello\n\n2\n00:00:00,700 --> 00:00:00,900\nBye\n"

HELP = subprocess.run(["ffmpeg", "-h", "long"], capture_output=True, text=True).stdout
EVERY_FRAME = f"{'-fps_mode' if '-fps_mode' in HELP else '-vsync'} passthrough"


def ffmpeg(folder, words, given=None):
    line = ["ffmpeg", "-v", "error", "-y", *shlex.split(words)]
    done = subprocess.run(line, cwd=folder, input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


class Movie:
    def __init__(self, path):
        self.path = path
        asked = "-v error -of json -show_streams -show_format -show_chapters -show_packets"
        asked += " -show_data_hash crc32"
        report = json.loads(subprocess.check_output(["ffprobe", *asked.split(), f"file:{path}"]))
        self.streams, self.packets = report["streams"], report["packets"]
        self.tags = {k.lower(): v for k, v in report["format"].get("tags", {}).items()}
        self.chapters = [
            (float(each["start_time"]), float(each["end_time"]), each["tags"]["title"])
            for each in report["chapters"]
        ]
        self.picture = self.of_type("video")[0]

    def of_type(self, kind):
        return [stream for stream in self.streams if stream["codec_type"] == kind]

    def packets_of(self, stream):
        return [packet for packet in self.packets if packet["stream_index"] == stream["index"]]

    def times(self, stream=None):
        """Exact, in seconds. An edit list hides the packets that are marked D."""
        stream = stream or self.picture
        shown = [packet for packet in self.packets_of(stream) if "D" not in packet["flags"]]
        return sorted(packet["pts"] * Fraction(stream["time_base"]) for packet in shown)

    def content(self, stream):
        return [packet["data_hash"] for packet in self.packets_of(stream)]

    def frames(self, pixels="gray", filters="null", before=""):
        """As a player shows them, so upright."""
        words = f"{before} -i {shlex.quote(f'file:{self.path}')} -map 0:{self.picture['index']}"
        words += f" {EVERY_FRAME} -vf {filters} -pix_fmt {pixels} -c:v pam -f image2pipe -"
        data = ffmpeg(None, words)
        header = data[: data.index(b"ENDHDR\n") + 7]
        width, height, depth = map(int, header.split()[2:7:2])
        frames = np.frombuffer(data, np.uint8).reshape(-1, len(header) + width * height * depth)
        return frames[:, len(header) :].reshape(-1, height, width, depth).squeeze().astype(int)


def convert(sfumo, words, name, output, *options, stage=TWICE):
    """Makes `name` with ffmpeg, and puts it through sfumo."""
    ffmpeg(sfumo.folder, f"{words} {name}")
    sfumo.said = sfumo(*stage, name, "-o", output, *options).stderr
    assert not list(sfumo.folder.glob("*.unfinished"))
    return Movie(sfumo.folder / name), Movie(sfumo.folder / output)


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a - b).mean()
