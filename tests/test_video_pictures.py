"""The pictures of a video file arrive with their times, shape and colours."""

import json
import subprocess

import numpy as np
import pytest
from movies import (
    COPY,
    EVERY_FRAME,
    HELP,
    PICTURE,
    SOUND,
    TWICE,
    UNEVEN,
    Movie,
    convert,
    distance,
    ffmpeg,
)

LOSSLESS = "--quality", 100
DESCRIPTION = [
    "codec_name",
    "pix_fmt",
    "color_range",
    "color_space",
    "color_primaries",
    "color_transfer",
    "chroma_location",
    "sample_aspect_ratio",
    "time_base",
]
RETAG = "setparams=colorspace=bt470bg:color_primaries=bt470bg:color_trc=bt709"
HDR = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084:range=tv"
LEVELS = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"


def describe(movie):
    return {name: movie.picture.get(name) for name in DESCRIPTION}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.mp4", f"-vf {RETAG},setsar=16/15 -color_range tv"),
        ("a.mp4", f"{UNEVEN} -pix_fmt yuvj420p -chroma_sample_location center"),
        ("a.mov", f"{UNEVEN} -pix_fmt yuv422p -video_track_timescale 600"),
        ("a.mov", f"-vf {RETAG} -c:v prores_ks -color_range tv"),
        ("a.mkv", f"{UNEVEN} -pix_fmt yuv420p10le -c:v libx265 -x265-params log-level=error"),
        ("a.mkv", "-pix_fmt gray12le -c:v ffv1 -color_range pc"),
        ("a.webm", f"{UNEVEN} -aspect 16:9 -color_range tv -cpu-used 8"),
    ],
)
def test_only_the_size_changes(sfumo, name, words):
    old, new = convert(sfumo, f"{PICTURE} {EVERY_FRAME} {words}", name, "big" + name[1:])
    assert describe(new) == describe(old)
    assert new.times() == old.times()
    assert distance(new.frames(filters="scale=64:48"), old.frames()) < 4
    assert (new.picture["width"], new.picture["height"], sfumo.said) == (128, 96, "")


def test_frames_that_an_edit_list_hides_stay_hidden(sfumo):
    ffmpeg(sfumo.folder, f"{PICTURE} {SOUND} whole.mp4")
    old, new = convert(
        sfumo, "-ss 0.4 -i whole.mp4 -c copy", "a.mp4", "b.mp4", *LOSSLESS, stage=COPY
    )
    assert len(old.packets_of(old.picture)) == 30
    assert new.times() == old.times()
    assert new.times(new.streams[1]) == old.times(old.streams[1])
    assert np.array_equal(new.frames(), old.frames())


def test_a_last_frame_that_is_held_stays_so(sfumo):
    ffmpeg(sfumo.folder, f"{PICTURE} -bf 0 even.mp4")
    words = "-i even.mp4 -c copy -bsf:v 'setts=duration=if(eq(N\\,29)\\,90000\\,DURATION)'"
    old, new = convert(sfumo, words, "a.mp4", "b.mp4")
    assert float(new.picture["duration"]) == float(old.picture["duration"]) > 3.9
    assert new.times() == old.times()


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_phone_clip_is_set_upright(sfumo, turn):
    ffmpeg(sfumo.folder, f"{PICTURE} -frames 3 -vf setsar=2 flat.mp4")
    words = f"-i flat.mp4 -c copy -metadata:s:v rotate={turn}"
    if "-display_rotation" in HELP:
        words = f"-display_rotation {turn} -i flat.mp4 -c copy"
    old, new = convert(sfumo, words, "a.mp4", "b.mp4", *LOSSLESS, stage=COPY)
    assert old.picture["side_data_list"][0]["rotation"] % 360 == turn
    assert "side_data_list" not in new.picture
    assert np.array_equal(new.frames(), old.frames())
    assert new.picture["sample_aspect_ratio"] == ("2:1" if turn == 180 else "1:2")


@pytest.mark.parametrize(
    ("tags", "expected"),
    [("null", ("bt709", "bt470bg")), (RETAG, ("bt470bg", "bt470bg"))],
    ids=["untagged", "tagged"],
)
def test_standard_definition_keeps_its_colours_in_hd(sfumo, tags, expected):
    words = f"-f lavfi -i color=0x20b030:s=64x576:d=0.04 -vf {tags}"
    old, new = convert(sfumo, words, "a.mp4", "b.mp4")
    assert (new.picture["color_space"], new.picture["color_primaries"]) == expected
    exact = "scale=flags=accurate_rnd+full_chroma_int"
    assert np.abs(new.frames("rgb24", exact)[0, 0] - old.frames("rgb24", exact)[0, 0]).max() <= 2


def levels_of(movie):
    words = ["ffprobe", "-v", "error", "-of", "json", "-show_frames", "-read_intervals", "%+#1"]
    frame = json.loads(subprocess.check_output([*words, movie.path]))["frames"][0]
    blocks = frame.get("side_data_list", []) + movie.picture.get("side_data_list", [])
    names = "green_x", "white_point_y", "max_luminance", "min_luminance", "max_content"
    found = {name: each[name] for each in blocks for name in names if name in each}
    return [float(np.divide(*map(float, f"{found[name]}/1".split("/")[:2]))) for name in names]


@pytest.mark.parametrize("output", ["b.mp4", "b.webm"])
def test_hdr_keeps_its_tags_and_levels(sfumo, output):
    words = f"{PICTURE} -frames 3 -vf {HDR} -pix_fmt yuv420p10le -c:v libx265"
    old, new = convert(
        sfumo,
        f"{words} -x265-params {LEVELS}:max-cll=900,300",
        "a.mp4",
        output,
        "--ffmpeg",
        "-x265-params aq-mode=3",
    )
    for name in "pix_fmt", "color_space", "color_primaries", "color_transfer":
        assert new.picture[name] == old.picture[name]
    assert levels_of(new) == pytest.approx([0.265, 0.329, 1000, 0.005, 900], rel=1e-3)
    if output == "b.mp4":
        assert new.picture["codec_tag_string"] == "hvc1"
        assert all(setting in new.path.read_bytes() for setting in (b"aq-mode=3", b"cll=900,300"))


MOVING_BAR = "-f lavfi -i \"nullsrc=s=96x48:r=50:d=0.32,geq='16+200*between(X-5*N,0,7)':128:128\""


def combing(frames):
    """The bar is upright, so each row should be as the next."""
    return np.abs(np.diff(frames[1:-1], axis=1)).mean()


def bar_places(frames):
    return [round(np.argmax(frame.mean(0) > 128) / 5) for frame in frames]


@pytest.mark.parametrize(
    ("order", "words", "options"),
    [
        ("tff", "-flags +ildct+ilme -qp 1 a.mp4", []),
        ("bff", "-flags +ildct+ilme -c:v mpeg2video -q:v 1 a.ts", ["--double-rate"]),
        ("bff", "-c:v ffv1 a.mkv", ["--double-rate"]),
        ("bff", "-qp 0 -x264-params interlaced=0 a.mp4", ["--fields", "bottom"]),
        ("tff", "a.y4m", []),
    ],
)
def test_fields_are_never_mixed(sfumo, order, words, options):
    ffmpeg(sfumo.folder, f"{MOVING_BAR} -vf interlace={order}:lowpass=off {words}")
    name = words.split()[-1]
    sfumo(*COPY, name, "-o", "b.mkv", *LOSSLESS, *options)
    old, new = Movie(sfumo.folder / name), Movie(sfumo.folder / "b.mkv")
    assert combing(new.frames()) < 1 < 10 < combing(old.frames())
    step = 1 if "--double-rate" in options else 2
    assert bar_places(new.frames()) == list(range(0, 16, step))
    assert np.allclose(np.diff(np.float64(new.times())), step / 50)
    assert new.picture["field_order"] == "progressive"


def test_frames_of_another_size_are_fitted_to_the_first(sfumo):
    for name, size, start in ("1.ts", "64x48", 0), ("2.ts", "32x48", 8), ("3.ts", "128x96", 16):
        ffmpeg(
            sfumo.folder,
            f"-f lavfi -i color=white:s={size}:r=1:d=8 -output_ts_offset {start}"
            f" -c:v libx264 -bf 0 {name}",
        )
    _, new = convert(sfumo, "-i concat:1.ts|2.ts|3.ts -c copy", "a.ts", "b.mkv")
    assert np.allclose(np.float64(new.times()), np.arange(24))
    frames = new.frames()
    assert frames.shape == (24, 96, 128)
    assert [frame[48, 8] > 128 for frame in frames] == [True] * 8 + [False] * 8 + [True] * 8
    assert frames[:, 48, 64].min() > 250


@pytest.mark.parametrize(
    ("words", "pixels"),
    [
        ("-s 720x480 -pix_fmt yuv411p a.dv", "yuv420p"),
        ("-c:v ffv1 -pix_fmt yuv410p a.nut", "yuv420p"),
        ("-c:v ffv1 -pix_fmt yuv440p a.avi", "yuv444p"),
        ("-c:v rawvideo -pix_fmt uyvy422 a.avi", "yuv422p"),
        ("-c:v utvideo -pix_fmt gbrp a.avi", "yuv420p"),
    ],
)
def test_other_layouts_become_the_nearest(sfumo, words, pixels):
    words, name = words.rsplit(" ", 1)
    source = "-f lavfi -i color=0x20b030:s=64x48:r=30000/1001:d=0.1"
    old, new = convert(sfumo, f"{source} {words}", name, "b.mp4", stage=COPY)
    assert new.picture["pix_fmt"] == pixels
    assert np.abs(new.frames("rgb24") - old.frames("rgb24")).max() <= 3


def test_odd_sides_are_kept(sfumo):
    words = "-f lavfi -i testsrc=s=65x49:d=0.2 -pix_fmt yuv420p -c:v ffv1"
    old, new = convert(sfumo, words, "a.mkv", "b.mp4", *LOSSLESS, stage=COPY)
    assert np.array_equal(new.frames(), old.frames())


VEIL = "-f lavfi -i \"color=s=64x48:d=0.2,format=rgba,geq=r=200:g=40:b=60:a='255*gte(X,32)'\""


@pytest.mark.parametrize(
    ("words", "name", "output", "left"),
    [
        ("-c:v qtrle", "a.mov", "b.mov", None),
        ("-pix_fmt yuva420p", "a.webm", "b.webm", None),
        ("-c:v prores_ks -pix_fmt yuva444p10le", "a.mov", "b.mkv", None),
        ("-c:v png", "a.mov", "b.mp4", [255, 255, 255, 255]),
    ],
)
def test_alpha_is_kept_or_put_on_white(sfumo, words, name, output, left):
    _, new = convert(sfumo, f"{VEIL} {words}", name, output)
    frames = new.frames("rgba", before="-c:v libvpx-vp9" if output == "b.webm" else "")
    assert np.abs(frames[:, 40, 100] - [200, 40, 60, 255]).max() <= 3
    assert np.abs(frames[:, 40, 20] - left if left else frames[:, 40, 20, 3]).max() <= 3


def test_a_stage_may_make_rgba_grey(sfumo):
    _, new = convert(sfumo, f"{VEIL} -c:v qtrle", "a.mov", "b.mkv", stage=["gray"])
    assert new.frames("rgba")[0, 9, 50].tolist() == [90, 90, 90, 255]
    assert new.frames("rgba")[0, 9, 9, 3] == 0


def test_the_encoder_can_be_chosen_and_tuned(sfumo):
    _, rough = convert(sfumo, PICTURE, "a.mp4", "rough.mp4", "--quality", 30)
    sfumo(*TWICE, "a.mp4", "-o", "usual.mp4", "--ffmpeg", "-g 1 -vf 'crop=100:90'")
    sfumo(*TWICE, "a.mp4", "-o", "rate.mp4", "--ffmpeg", "-b:v 70k")
    assert b"bitrate=70" in (sfumo.folder / "rate.mp4").read_bytes()
    assert b"crf=39.0" in rough.path.read_bytes()
    usual = Movie(sfumo.folder / "usual.mp4")
    assert b"crf=18.0" in usual.path.read_bytes()
    assert all("K" in packet["flags"] for packet in usual.packets)
    assert usual.picture["width"] == 100
    sfumo(*TWICE, "a.mp4", "-o", "b.mkv", "--codec", "av1", "--duration", 0.1)
    assert Movie(sfumo.folder / "b.mkv").picture["codec_name"] == "av1"
    for options, status, saying in [
        ("b.webm --codec h264", 2, "WebM cannot hold h264: its codecs are vp9 av1"),
        ("b.mov --codec prores --quality 50", 2, "--quality does not apply"),
        ("b.mp4 --codec h264_absent", 1, "Unknown encoder 'h264_absent'"),
        ("b.mp4 --ffmpeg a.mp4", 2, "'a.mp4' is not one"),
        ("b.y4m --codec hevc", 2, "--codec is for MP4"),
        ("b.mp4 --start soon", 2, "--start takes a time"),
        ("b.mp4 --start 1:00", 1, "--start is past its end"),
        ("b.avi", 2, "video is written as .mp4"),
        ("a.mp4", 2, "in place"),
    ]:
        sfumo.fails(*TWICE, "a.mp4", "-o", *options.split(), status=status, saying=saying)


def test_files_mix_with_y4m_and_tables(sfumo):
    ffmpeg(sfumo.folder, f"{PICTURE} {UNEVEN} {EVERY_FRAME} a.mp4")
    old = Movie(sfumo.folder / "a.mp4")
    rows = sfumo("stats", "a.mp4").stdout.splitlines()
    assert rows[-1].startswith(f"{len(old.times())},")
    piped = sfumo(*COPY, "a.mp4", "-o", "-", "--format", "y4m", text=False).stdout
    assert piped.startswith(b"YUV4MPEG2 W64 H48 F30000:1001 Ip A1:1 C420mpeg2")
    assert piped.count(b"FRAME\n") >= 30
    sfumo(*COPY, "-", "-o", "b.mp4", *LOSSLESS, input=piped, text=False)
    new = Movie(sfumo.folder / "b.mp4")
    shown = [new.times().index(time) for time in old.times()]
    assert np.array_equal(new.frames()[shown], old.frames())
