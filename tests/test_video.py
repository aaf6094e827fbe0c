"""Y4M and raw frames, with ffmpeg on both sides."""

import json
import subprocess
import time
import zlib

import numpy as np
import pytest
from conftest import BUILD

COLOURS = [
    (191, 191, 0),
    (0, 191, 191),
    (20, 191, 20),
    (191, 0, 191),
    (191, 10, 0),
    (0, 0, 191),
    (235, 235, 235),
    (8, 8, 8),
]
FRAMES = 7


def ffmpeg(words, given):
    return subprocess.run(
        ["ffmpeg", "-v", "error", *words.split()], input=given, capture_output=True, check=True
    ).stdout


def chart(width=128, height=32):
    """Bars that move on by one with each frame."""
    bars = [np.roll(COLOURS, n, 0).repeat(width // 8, 0) for n in range(FRAMES)]
    return np.uint8(bars)[:, None].repeat(height, 1)


def encode(frames, pixels, matrix="bt601", levels="limited"):
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    scale = f"scale=out_color_matrix={matrix}:out_range={levels}:flags=accurate_rnd"
    words = f"-f rawvideo -pix_fmt rgb24 -s {size} -r 30000/1001 -i - -vf {scale} -pix_fmt {pixels}"
    return ffmpeg(
        f"{words} -color_range {'pc' if levels == 'full' else 'tv'} -strict -1 -f yuv4mpegpipe -",
        frames.tobytes(),
    )


def bars_of(video, shape, matrix="bt601"):
    scale = f"scale=in_color_matrix={matrix}:flags=accurate_rnd+full_chroma_int"
    frames = np.frombuffer(
        ffmpeg(f"-i - -vf {scale} -f rawvideo -pix_fmt rgb24 -", video), np.uint8
    )
    return frames.reshape(-1, *shape, 3)[:, shape[0] // 2, shape[1] // 16 :: shape[1] // 8].astype(
        int
    )


@pytest.mark.parametrize("levels", ["limited", "full"])
@pytest.mark.parametrize(
    "pixels", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le", "yuv422p10le", "yuv444p10le"]
)
def test_round_trip(sfumo, pixels, levels):
    video = sfumo(
        "upscale", "-", "-o", "-", input=encode(chart(), pixels, levels=levels), text=False
    ).stdout
    probe = "ffprobe -v error -count_frames -show_streams -of json -"
    (stream,) = json.loads(subprocess.check_output(probe.split(), input=video))["streams"]
    assert (stream["width"], stream["height"], stream["pix_fmt"].replace("j", "")) == (
        256,
        64,
        pixels,
    )
    assert (stream["nb_read_frames"], stream["r_frame_rate"]) == (str(FRAMES), "30000/1001")
    assert stream["color_range"] == {"limited": "tv", "full": "pc"}[levels]
    assert np.abs(bars_of(video, (64, 256)) - chart()[:, 0, 8::16]).max() <= 4


@pytest.mark.parametrize("levels", ["limited", "full"])
@pytest.mark.parametrize(
    ("matrix", "width", "words"),
    [("bt601", 128, []), ("bt709", 1280, []), ("bt2020", 128, ["--matrix", 2020])],
)
def test_the_pipeline_sees_true_colours(sfumo, matrix, width, words, levels):
    """Swapping red and blue comes out right only with the right matrix and range."""
    (sfumo.folder / "in.y4m").write_bytes(encode(chart(width), "yuv420p", matrix, levels))
    sfumo("slice", "--index", "..., ::-1", "in.y4m", "-o", "out.y4m", *words)
    got = bars_of((sfumo.folder / "out.y4m").read_bytes(), (32, width), matrix)
    assert np.abs(got - chart()[:, 0, 8::16, ::-1]).max() <= 4


@pytest.mark.parametrize("space", ["420jpeg", "420mpeg2", "420paldv", "422"])
def test_chroma_stays_in_its_place(sfumo, space):
    """A ramp survives interpolation and halving, unless they disagree on the siting."""
    y, x = np.mgrid[: 7 if space == "422" else 4, :8]
    planes = bytes([128] * 7 * 15) + np.uint8([100 + 8 * x, 108 + 8 * y]).tobytes()
    video = f"YUV4MPEG2 W15 H7 C{space}\nFRAME\n".encode() + planes
    got = sfumo("convert", "--offset", 0.1, "-", "-o", "-", input=video, text=False).stdout
    assert len(got) == len(video)
    ours, theirs = (
        np.frombuffer(each[-2 * x.size :], np.uint8).reshape(2, *x.shape) for each in (got, video)
    )
    assert np.abs(ours.astype(int) - theirs)[:, 1:-1, 1:-1].max() <= 1


def test_raw_frames(sfumo, picture):
    frames = np.stack([np.roll(picture, n, 1) for n in range(9)])
    got = sfumo(
        "blur", "--sigma", 1, "--raw", "56x40", "-", "-o", "-", input=frames.tobytes(), text=False
    )
    assert got.stdout == b"".join(
        sfumo.apply("blur --sigma 1", frame).tobytes() for frame in frames
    )
    grey = sfumo("gray", "--raw", "56x40", "-", "-o", "-", input=picture.tobytes(), text=False)
    assert grey.stdout == sfumo.apply("gray", picture).repeat(3).tobytes()


def write_large_frames(sfumo, kind):
    """Frames of more than a pipe holds. Returns the words that read them."""
    frames = np.random.default_rng(2).integers(0, 256, (6, 701 * 601 * 3), np.uint8)
    head, marker = (b"", b"") if kind == "raw" else (b"YUV4MPEG2 W701 H601 C444\n", b"FRAME\n")
    (sfumo.folder / "in").write_bytes(head + b"".join(marker + each.tobytes() for each in frames))
    return ["in", "--threads", "1", *(["--raw", "701x601"] if kind == "raw" else [])]


@pytest.mark.parametrize("pipeline", ["blur --sigma 1", "gray"])
@pytest.mark.parametrize("kind", ["y4m", "raw"])
def test_a_slow_reader_gets_what_a_file_gets(sfumo, device, kind, pipeline):
    words = ["run", pipeline, *write_large_frames(sfumo, kind)]
    sfumo.run_on(device, *words, "-o", f"out.{kind}")
    command, got = [BUILD / "sfumo", *words, "--device", device, "-o", "-"], b""
    with subprocess.Popen(command, cwd=sfumo.folder, stdout=subprocess.PIPE) as process:
        while part := process.stdout.read(1 << 18):
            got += part
            time.sleep(0.005)
    assert process.returncode == 0
    assert zlib.crc32(got) == zlib.crc32((sfumo.folder / f"out.{kind}").read_bytes())


def test_a_reader_leaves_in_the_middle_of_a_large_frame(sfumo):
    command = [BUILD / "sfumo", "gray", *write_large_frames(sfumo, "y4m"), "-o", "-"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=sfumo.folder, **pipes) as process:
        process.stdout.read(1 << 18)
        process.stdout.close()
        assert process.stderr.read().endswith(b"cannot write: Broken pipe\n")
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("content", "line", "status", "saying"),
    [
        (
            b"W4 H4 C444\nFRAME\n" + bytes(48) + b"FRAME\n123",
            "gray -o o.y4m",
            1,
            "in.y4m: frame 2: it is truncated",
        ),
        (
            b"W4 H4 C444\nFRAME\n" + bytes(50),
            "gray -o o.y4m",
            1,
            "frame 2: it does not start with FRAME",
        ),
        (b"W9999 H9999\nFRAME\n", "gray -o o.y4m", 1, "truncated"),
        (b"W4 H-4\n", "gray -o o.y4m", 1, "needs a width and a height"),
        (b"W4 H4 C411\n", "gray -o o.y4m", 1, "C411 is not supported"),
        (b"W4 H4 Im\n", "gray -o o.y4m", 1, "mixes interlaced and progressive frames"),
        (b"W4 H4 It\n", "slice --index :2 -o o.y4m", 1, "two fields need 3 rows"),
        (b"W4 H4 It\n", "slice --index 0 -o o.y4m", 1, "its rows must stay rows"),
        (b"W4 H4 A4\n", "gray -o o.y4m", 1, "A4 is not a pixel aspect"),
        (b"W4 H4\n", "slice --index ...,:2 -o o.y4m", 1, "cannot hold 4x4x2 u8"),
        (b"W4 H4\n", "gray -o o.png", 2, ".webm or .y4m"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_video(sfumo, content, line, status, saying):
    (sfumo.folder / "in.y4m").write_bytes(b"YUV4MPEG2 " + content)
    sfumo.fails(*line.split(), "in.y4m", status=status, saying=saying)
