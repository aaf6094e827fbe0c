"""Sound, subtitles, chapters and tags go along with a video's pictures."""

import numpy as np
import pytest
from movies import COPY, EVERY_FRAME, PICTURE, SOUND, SUBTITLES, TWICE, Movie, convert, ffmpeg
from PIL import Image

CHAPTERS = ";FFMETADATA1\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={start + 500}\ntitle={title}\n"
    for start, title in [(0, "One"), (500, "Two")]
)
PLACE = "+48.8577+002.2950/"
EXTRAS = {
    "mp4": "-map 5 -c:v:1 copy -disposition:v:1 attached_pic -c:s mov_text",
    "mov": "-c:a:1 pcm_s16le -c:s mov_text -timecode 01:00:00:00",
    "mkv": "-c:a flac -c:s ass -attach font.ttf -metadata:s:t:0 mimetype=font/ttf "
    "-attach cover.png -metadata:s:t:1 mimetype=image/png",
    "webm": "-cpu-used 8",
}


def full(folder, kind):
    """The words for a file with all that its kind can hold. The sound comes first."""
    (folder / "s.srt").write_text(SUBTITLES)
    (folder / "chapters").write_text(CHAPTERS)
    (folder / "font.ttf").write_bytes(b"glyphs")
    Image.new("RGB", (16, 16), "red").save(folder / "cover.png")
    return (
        f"{SOUND} {PICTURE} -f lavfi -i sine=880:d=1:r=48000 -i s.srt -i chapters"
        f" -i cover.png -map 0 -map 1 -map 2 -map 3 -map_chapters 4 {EXTRAS[kind]}"
        " -metadata title='A = \"b\"; $c' -metadata creation_time=2020-01-02T03:04:05Z"
        " -metadata:s:a:0 language=fra -metadata:s:a:1 language=deu -metadata:s:s language=eng"
        " -disposition:a:0 0 -disposition:a:1 default"
    )


def labels(stream):
    tags = {name.lower(): value for name, value in stream.get("tags", {}).items()}
    for name in "encoder", "duration", "vendor_id", "handler_name" * ("timecode" in tags):
        tags.pop(name, None)
    return stream["codec_type"], stream.get("codec_name"), stream["disposition"], tags


@pytest.mark.parametrize("kind", EXTRAS)
def test_every_stream_arrives_unchanged(sfumo, kind):
    old, new = convert(sfumo, full(sfumo.folder, kind), f"a.{kind}", f"b.{kind}")
    assert len(old.streams) >= 4
    assert [labels(stream) for stream in new.streams] == [labels(each) for each in old.streams]
    assert (new.tags, new.chapters, sfumo.said) == (old.tags, old.chapters, "")
    assert len(new.chapters) == 2
    assert new.times() == old.times()
    for before, after in zip(old.streams, new.streams, strict=True):
        if before["codec_type"] not in ("video", "data"):
            assert new.content(after) == old.content(before)
        if before["codec_type"] in ("audio", "attachment"):
            assert after.get("extradata_hash") == before.get("extradata_hash")
        if before["codec_type"] in ("audio", "subtitle"):
            assert new.times(after) == old.times(before)


@pytest.mark.parametrize(
    ("name", "output", "codecs", "warning"),
    [
        ("a.mkv", "b.mp4", "flac h264 flac mov_text png bin_data", "files are left out, 1 in all"),
        ("a.mov", "b.webm", "opus vp9 opus webvtt", ""),
        ("a.mp4", "b.mkv", "aac h264 aac subrip png", ""),
    ],
)
def test_what_a_container_cannot_hold_is_converted(sfumo, name, output, codecs, warning):
    old, new = convert(sfumo, full(sfumo.folder, name[2:]), name, output)
    assert sorted(stream["codec_name"] for stream in new.streams) == sorted(codecs.split())
    assert warning in sfumo.said
    assert sfumo.said.count("\n") == bool(warning)
    assert [title for *_, title in new.chapters] == ["One", "Two"]
    text = ffmpeg(sfumo.folder, f"-i {output} -map 0:s -f srt -").decode()
    assert "Hello" in text
    assert "Bye" in text
    assert len(new.times()) == len(old.times())


def test_subtitles_that_are_pictures_are_not_lost(sfumo):
    def segment(kind, body):
        return b"PG" + bytes(8) + bytes([kind, 0, len(body)]) + body

    show = segment(0x16, bytes([0, 64, 0, 48, 16, 0, 0, 128, 0, 0, 0])) + segment(0x80, b"")
    (sfumo.folder / "s.sup").write_bytes(show)
    _, new = convert(sfumo, f"{PICTURE} -i s.sup -map 0 -map 1 -c:s copy", "a.mkv", "b.mkv")
    assert new.streams[1]["codec_name"] == "hdmv_pgs_subtitle"
    sfumo.fails(*TWICE, "a.mkv", "-o", "b.mp4", status=2, saying="write .mkv")
    sfumo(*TWICE, "a.mkv", "-o", "b.mp4", "--ffmpeg", "-sn")
    assert len(Movie(sfumo.folder / "b.mp4").streams) == 1


def test_a_position_is_kept_only_on_request(sfumo):
    apple = "com.apple.quicktime"
    tags = {"location": PLACE, f"{apple}.location.ISO6709": PLACE, "serial": "SN1234"}
    tags |= {f"{apple}.model": "Phone 9", "title": "Paris"}
    words = " ".join(f"-metadata '{name}={value}'" for name, value in tags.items())
    old, new = convert(sfumo, f"{PICTURE} {words} -movflags use_metadata_tags", "a.mov", "b.mov")
    assert (new.tags["title"], new.tags[f"{apple}.model"]) == ("Paris", "Phone 9")
    for secret in b"48.8577", b"SN1234":
        assert secret in old.path.read_bytes()
        assert secret not in new.path.read_bytes()
    sfumo(*TWICE, "a.mov", "-o", "all.mov", "--metadata", "all")
    kept = Movie(sfumo.folder / "all.mov").tags
    assert all(kept[name.lower()] == value for name, value in tags.items())
    sfumo(*TWICE, "a.mov", "-o", "none.mkv", "--metadata", "none")
    assert set(Movie(sfumo.folder / "none.mkv").tags) == {"encoder"}


@pytest.mark.parametrize("output", ["b.mp4", "b.mkv"])
def test_a_position_does_not_hide_in_a_cover_or_in_subtitles(sfumo, output):
    (exif := Image.Exif()).get_ifd(0x8825)[18] = "SECRET"
    Image.new("RGB", (16, 16), "red").save(sfumo.folder / "c.jpg", exif=exif)
    (sfumo.folder / "s.srt").write_text(SUBTITLES.replace("Hello", "SECRET"))
    words = f"{PICTURE} -i c.jpg -i s.srt -map 0 -map 1 -map 2 -c:v:1 copy -c:s mov_text"
    words += " -disposition:1 attached_pic -metadata:s:s handler_name=DJI.Subtitle"
    old, new = convert(sfumo, words, "a.mp4", output)
    assert (old.path.read_bytes().count(b"SECRET"), new.path.read_bytes().count(b"SECRET")) == (
        2,
        0,
    )
    assert ffmpeg(sfumo.folder, f"-i {output} -map 0:1 -f rawvideo -pix_fmt rgb24 -")[0] > 250
    sfumo(*TWICE, "a.mp4", "-o", output, "--metadata", "all")
    assert new.path.read_bytes().count(b"SECRET") == 2


def test_a_chapter_keeps_only_its_public_tags(sfumo):
    (sfumo.folder / "chapters").write_text(CHAPTERS + "location=SECRET\n")
    old, new = convert(sfumo, f"{PICTURE} -i chapters", "a.mkv", "b.mkv")
    assert (b"SECRET" in old.path.read_bytes(), b"SECRET" in new.path.read_bytes()) == (True, False)
    assert new.chapters == old.chapters


# A flash and a beep, both 1.2 seconds after the start of their own streams.
FLASH = "-f lavfi -i \"color=s=64x48:r=25:d=2,negate=enable='between(t,1.19,1.3)'\""
BEEP = "-f lavfi -i \"aevalsrc='sin(3000*t)*between(t,1.2,1.3)':d=2:s=48000\""


def lag(movie):
    """From the flash to the beep, as they play."""
    flash = movie.times()[np.argmax(movie.frames().mean((1, 2)) > 128)]
    from_zero = "aresample=8000:async=1:min_hard_comp=0.001:first_pts=0"
    words = f"-copyts -i {movie.path} -af {from_zero} -f s16le -"
    samples = np.frombuffer(ffmpeg(None, words), np.int16)
    return np.argmax(np.abs(samples) > 8000) / 8000 - float(flash)


@pytest.mark.parametrize(
    ("name", "output", "delay", "options"),
    [
        ("a.mp4", "b.mp4", 0.32, []),
        ("a.mp4", "b.mkv", -0.32, []),
        ("a.mkv", "b.mp4", -0.32, ["--start", "0:01", "--duration", 0.8]),
        ("a.mp4", "b.mkv", 0.32, ["--start", 0.9]),
        ("a.ts", "b.mp4", -0.32, []),
        ("a.ts", "b.mkv", 0.32, ["--start", 0.5]),
    ],
)
def test_sound_that_starts_apart_stays_in_step(sfumo, name, output, delay, options):
    words = f"-itsoffset {max(-delay, 0)} {FLASH} -itsoffset {max(delay, 0)} {BEEP}"
    words += " -c:v libx264 -g 10 -c:a aac " + EVERY_FRAME
    old, new = convert(sfumo, words, name, output, *options)
    assert lag(old) == pytest.approx(delay, abs=0.03)
    assert lag(new) == pytest.approx(lag(old), abs=0.003)


def test_an_excerpt_has_just_its_frames_and_chapters(sfumo):
    words = full(sfumo.folder, "mp4")
    excerpt = "--start", 0.4, "--duration", 0.3, "--quality", 100
    old, new = convert(sfumo, words, "a.mp4", "b.mp4", *excerpt, stage=COPY)
    assert np.array_equal(new.frames(), old.frames()[12:21])
    assert new.chapters == [(0, 0.1, "One"), (0.1, 0.3, "Two")]
    assert 0.26 < new.times(new.streams[0])[-1] < 0.3
    assert len(new.streams) == len(old.streams)


def test_an_excerpt_of_a_broadcast_may_start_between_keyframes(sfumo):
    words = "-f lavfi -i testsrc2=s=64x48:r=5:d=24 -c:v libx264 -g 50"
    excerpt = "--start", 17, "--duration", 1, "--quality", 100
    old, new = convert(sfumo, words, "a.ts", "b.mkv", *excerpt, stage=COPY)
    assert np.array_equal(new.frames(), old.frames()[85:90])
    assert new.times()[0] == 0


def test_a_live_recording_starts_at_zero(sfumo):
    words = f"{FLASH} {BEEP} -c:v libx264 -c:a aac -output_ts_offset 5000"
    _, new = convert(sfumo, words, "a.flv", "b.mp4")
    assert new.times()[0] < 0.1
    assert lag(new) == pytest.approx(0, abs=0.003)


def test_options_for_the_sound_reach_it(sfumo):
    options = "--ffmpeg", "-preset ultrafast -ac 2 -c:a libopus -metadata title='My film'"
    _, new = convert(sfumo, f"{PICTURE} {SOUND}", "a.mp4", "b.mkv", *options)
    assert (new.streams[1]["codec_name"], new.streams[1]["channels"]) == ("opus", 2)
    assert new.tags["title"] == "My film"
