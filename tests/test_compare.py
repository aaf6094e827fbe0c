"""--compare, and its page in a real browser."""

import base64
import io
import os
import re
import struct

import numpy as np
import pytest
from browser import SHIFT, Browser
from PIL import Image, ImageCms, ImageOps

RED, BLUE = (200, 30, 30), (55, 225, 225)
INVERT = "calc --expr '255 - x' --type u8"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """No page may throw, or ask for anything but itself."""
    yield chromium
    assert not chromium.heard("Runtime.exceptionThrown")
    urls = [event["request"]["url"] for event in chromium.heard("Network.requestWillBeSent")]
    assert [url[:5] for url in urls if not url.startswith("data:")] == ["file:"]


@pytest.fixture
def page(sfumo):
    """Red before, and blue after, at 400x200."""
    Image.new("RGB", (100, 50), RED).save(sfumo.folder / "a.png")
    sfumo("run", f"resize --scale 4 | {INVERT}", "a.png", "-o", "b.png", "--compare", "page.html")
    return sfumo.folder / "page.html"


def share_before(browser):
    """Of the picture's pixels on the screen."""
    shot = browser.screenshot()
    before, after = ((shot == colour).all(2).sum() for colour in (RED, BLUE))
    return before / (before + after)


def place_in_picture(browser, point):
    box = browser.box("#after")
    assert browser.box("#before") == pytest.approx(box, abs=0.1)
    return (point - box[:2]) / box[2:]


def test_mouse(browser, page):
    browser.open(page)
    assert browser.box("#after")[2:] == pytest.approx([800, 400])
    assert share_before(browser) == pytest.approx(0.5, abs=0.01)
    browser.drag(browser.centre("#divider"), (200, 300))
    assert share_before(browser) == pytest.approx(0.25, abs=0.01)

    point = np.array([600.0, 310])
    place = place_in_picture(browser, point)
    for _ in range(2):
        browser.mouse("mouseWheel", point, deltaX=0, deltaY=-150)
    assert browser.box("#after")[2] == pytest.approx(1600, abs=0.1)
    assert place_in_picture(browser, point) == pytest.approx(place, abs=0.005)
    browser.drag(point, point + 40)
    assert place_in_picture(browser, point + 40) == pytest.approx(place, abs=0.005)
    assert share_before(browser) == pytest.approx(0.25, abs=0.01)

    browser.drag(point, point, clicks=2)
    assert browser.box("#after")[2] == pytest.approx(800)
    for button, width in ("actual", 400), ("in", 566), ("out", 400), ("fit", 800):
        browser.click(f"#{button}")
        assert browser.box("#after")[2] == pytest.approx(width, abs=1)


def test_keyboard(browser, page):
    browser.open(page, density=2)
    for keys, share in (["Home"], 0), (["End"], 1), (["ArrowLeft"] * 10, 0.8):
        browser.press(*keys)
        assert share_before(browser) == pytest.approx(share, abs=0.01)
    assert browser("document.querySelector('[role=slider]').ariaValueNow") == "80"
    browser.press("+", "+", "+", "-")
    assert (box := browser.box("#after"))[2] == pytest.approx(1600, abs=0.1)
    browser.press("ArrowRight", "ArrowDown", modifiers=SHIFT)
    assert browser.box("#after")[:2] == pytest.approx(box[:2] - 60, abs=0.1)
    browser.press("1", "p")
    assert browser.box("#after")[2] == pytest.approx(200)
    assert browser("getComputedStyle(document.images[0]).imageRendering") == "pixelated"


def test_touch_on_a_phone(browser, page):
    browser.open(page, 360, 640, touch=True)
    assert browser("document.documentElement.scrollWidth") == 360
    browser.swipe([(100.0, 320.0)], [(270.0, 320.0)])
    assert share_before(browser) == pytest.approx(0.75, abs=0.02)
    browser.swipe([(80.0, 320.0), (160.0, 320.0)], [(40.0, 320.0), (200.0, 320.0)])
    assert browser.box("#after")[[0, 2]] == pytest.approx([-120, 720], abs=1)
    browser.swipe([(100.0, 320.0)], [(50.0, 320.0)])
    assert browser.box("#after")[0] == pytest.approx(-170, abs=1)


def test_names_stay_text(sfumo, browser, picture):
    name = "\"'><img src=x onerror=window.hit=1>&amp;{{after.png}}  é猫\\.png"
    Image.fromarray(picture).save(sfumo.folder / name)
    output = os.fsdecode(b"<script>\xff\n<!--.png")
    sfumo("gray", name, "-o", output, "--compare", "page.html")
    browser.open(sfumo.folder / "page.html")
    assert browser("[$('before-name').textContent, $('before-name').title]") == [name, name]
    assert browser("$('after-name').textContent") == "<script>??<!--.png"
    assert browser("[document.images.length, document.scripts.length, 'hit' in window]") == [
        2,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("stage", "box"),
    [
        ("crop --x 8 --y 4 --width 20 --height 10 | resize --scale 3", [0, 0, 1, 1]),
        ("pad --left 56 --bottom 10", [0.5, 0, 0.5, 0.8]),
        ("rotate --angle 90 --expand", [0, 12 / 49, 1, 25 / 49]),
    ],
)
def test_the_pictures_line_up(sfumo, browser, picture, stage, box):
    sfumo("run", stage, "picture.npy", "-o", "b.png", "--compare", "page.html")
    browser.open(sfumo.folder / "page.html")
    before, after = browser.box("#before"), browser.box("#after")
    assert [*(before[:2] - after[:2]) / after[2:], *before[2:] / after[2:]] == pytest.approx(
        box, abs=0.01
    )


def test_the_longest_side_shows(sfumo, browser):
    Image.new("RGB", (8, 65535), RED).save(sfumo.folder / "a.png")
    sfumo("run", INVERT, "a.png", "-o", "b.png", "--compare", "page.html")
    browser.open(sfumo.folder / "page.html")
    browser.press("1", *"+" * 10)
    assert share_before(browser) == pytest.approx(0.5, abs=0.01)


def embedded(sfumo, name="page.html"):
    texts = re.findall(r"base64,([^\"]+)", (sfumo.folder / name).read_text())
    return [base64.b64decode(text, validate=True) for text in texts]


def shown(sfumo, name="page.html"):
    return [np.asarray(Image.open(io.BytesIO(file))) for file in embedded(sfumo, name)]


@pytest.mark.parametrize("extension", ["jpg", "tif", "webp", "ppm"])
def test_it_shows_the_output_as_it_was_written(sfumo, picture, extension):
    sfumo("upscale", "picture.npy", "-o", "new/", "--format", extension, "--compare", "new/a.htm")
    before, after = shown(sfumo, "new/a.htm")
    assert np.array_equal(before, picture)
    assert np.array_equal(after, Image.open(sfumo.folder / f"new/picture.{extension}"))


def test_in_place_with_alpha_and_a_further_input(sfumo, picture):
    Image.fromarray(rgba := np.dstack([picture, picture[::-1, :, 0]])).save(sfumo.folder / "a.png")
    words = "calc", "--expr", "x * k", "--type", "u8", "--with", "k=0.5"
    sfumo(*words, "a.png", "-o", "a.png", "--compare", "page.html")
    before, after = shown(sfumo)
    assert np.array_equal(before, rgba)
    assert np.array_equal(after, Image.open(sfumo.folder / "a.png"))


@pytest.mark.parametrize("stage", ["sobel --dx 1", "convert --type f32 --scale 1/255"])
def test_other_samples_look_as_they_would_in_a_png(sfumo, picture, stage):
    sfumo("run", stage, "picture.npy", "-o", "b.tif", "--compare", "page.html")
    sfumo("run", stage, "picture.npy", "-o", "b.png")
    assert np.array_equal(shown(sfumo)[1], Image.open(sfumo.folder / "b.png"))


def test_floats_that_overshoot_keep_the_inputs_white(sfumo, picture):
    np.save(sfumo.folder / "a.npy", np.float32(picture / 255))
    words = "filter", "--kernel", "-4 9 -4", "a.npy", "-o"
    sfumo(*words, "b.npy", "--compare", "page.html")
    expected = 255 * np.load(sfumo.folder / "b.npy").clip(0, 1)
    assert np.abs(shown(sfumo)[1] - expected).max() < 0.51


def test_floats_without_a_white_show_over_their_range_and_nan_as_black(sfumo):
    np.save(sfumo.folder / "a.npy", np.float32([[0, 1275, 5100]]))
    words = "calc", "--expr", "sqrt(1275 - x) * sqrt(1275) * 4", "a.npy", "-o", "b.npy"
    assert "from 0 to 5100" in sfumo(*words, "--compare", "page.html").stderr
    assert [each.tolist() for each in shown(sfumo)] == [[[0, 64, 255]], [[255, 0, 0]]]


def test_nothing_private_gets_in(sfumo, picture):
    (folder := sfumo.folder / "secret").mkdir()
    exif = Image.Exif()
    exif[0x013B], exif[0x0112] = "secret", 6  # the artist, and the orientation
    exif.get_ifd(0x8825)[2] = (48.0, 51.0, 29.0)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(picture).save(
        folder / "a.jpg", exif=exif, icc_profile=profile, comment="secret"
    )
    (folder / "k.txt").write_text("1")
    stages = f"filter --kernel @{folder}/k.txt | crop --x 3 --y 5 --width 20 --height 30"
    words = folder / "a.jpg", "-o", folder / "b.png", "--metadata", "all"
    sfumo("run", stages, *words, "--compare", "page.html")
    assert b"secret" in (folder / "b.png").read_bytes()
    assert "secret" not in (sfumo.folder / "page.html").read_text()
    for file in embedded(sfumo):
        at = 8
        while at < len(file):
            size, kind = struct.unpack_from(">I4s", file, at)
            assert kind in (b"IHDR", b"IDAT", b"IEND")
            at += size + 12
    upright = np.asarray(ImageOps.exif_transpose(Image.open(folder / "a.jpg")))
    assert np.array_equal(shown(sfumo)[0], upright[5:35, 3:23])  # without what was cropped away


@pytest.fixture
def files(sfumo, picture):
    frames = [Image.fromarray(picture), Image.fromarray(255 - picture)]
    for name in "moves.png", "pages.tif":
        frames[0].save(sfumo.folder / name, save_all=True, append_images=frames[1:])
    frames[0].save(sfumo.folder / "a.png")
    frames[0].save(sfumo.folder / "a.html", "PNG")
    (sfumo.folder / "a.y4m").write_bytes(b"YUV4MPEG2 W2 H2 F1:1 Cmono\nFRAME\n1234")
    np.save(sfumo.folder / "bands.npy", np.zeros((4, 4, 5), np.uint8))


@pytest.mark.parametrize("number", [None, 2])
def test_an_animation_shows_one_frame_and_says_which(sfumo, files, picture, number):
    words = ["--page", number] if number else []
    sfumo("run", INVERT, "moves.png", "-o", "b.png", "--compare", "page.html", *words)
    before, after = shown(sfumo)
    assert np.array_equal(before, 255 - picture if number else picture)
    assert np.array_equal(after, 255 - before)
    assert f"page {number or 1} of 2" in (sfumo.folder / "page.html").read_text()


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("gray . -o new/", "not a folder"),
        ("gray a.png moves.png -o new/", "one picture"),
        ("gray a.y4m -o b.y4m", "not video"),
        ("gray a.png -o -", "both must be files"),
        ("stats a.png -o b.csv", "is a table"),
        ("gray pages.tif -o b-%d.png", "--page N"),
        ("gray pages.tif -o new/ --format jpg", "--page N"),
        ("box --size 3 bands.npy -o b.npy", "no look in a browser"),
        ("run gray|components a.png -o b.tif", "no look in a browser"),
        ("upscale --width 8193 --height 8192 a.png -o b.png", "up to 67108864 pixels"),
        ("resize --width 65536 --height 1 a.png -o b.png", "65535 a side"),
        ("gray a.png -o b.png --compare a.png", "must end in .html"),
        ("gray a.html -o b.png --compare a.html", "named twice"),
    ],
)
def test_refusals_come_before_any_work(sfumo, files, line, saying):
    words = [] if "--compare" in line else ["--compare", "page.html"]
    sfumo.fails(*line.split(), *words, status=2, saying=saying)


def test_a_page_that_cannot_be_written_stops_the_job(sfumo, files):
    sfumo.fails("gray", "a.png", "-o", "b.png", "--compare", "no/a.html", status=1, saying="no/a")
