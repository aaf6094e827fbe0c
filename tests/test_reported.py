"""The inputs in the test data's faults/ give the results that its README calls right."""

import shutil

import numpy as np
import pytest
import tifffile
from pictures import COPY, shown
from PIL import Image, ImageSequence
from test_metadata import tags

import sfumo as sf

TWICE = ("resize", "--scale", 2)


@pytest.fixture(autouse=True)
def folder(sfumo, data):
    shutil.copytree(data / "faults", sfumo.folder, dirs_exist_ok=True)
    for path in sfumo.folder, *sfumo.folder.rglob("*"):
        path.chmod(0o700)  # the originals may be read-only
    return sfumo.folder


def video(path):
    header, frames = path.read_bytes().split(b"\n", 1)
    return {word[:1]: word[1:] for word in header.decode().split()}, frames.split(b"\n", 1)[1]


def test_pixel_aspect(sfumo, folder):
    sfumo("resize", "--width", 128, "--height", 72, "anamorphic.y4m", "-o", "o.y4m")
    assert video(folder / "o.y4m")[0]["A"] == "1:1"
    sfumo(*TWICE, "anamorphic.y4m", "-o", "o.y4m")
    assert video(folder / "o.y4m")[0]["A"] == "32:27"


WHITE, GREY = (255, 255, 255), (127, 127, 127)
PROFILED = [WHITE, (40, 170, 235), (232, 40, 140), (227, 37, 22), GREY]


@pytest.mark.parametrize(
    ("name", "output", "colours"),
    [
        ("cielab.tif", "o.png", [WHITE, (119, 119, 119), (150, 140, 171)]),
        ("cmyk16.tif", "o.png", [WHITE, (0, 255, 255), (255, 0, 255), (255, 0, 0), GREY]),
        ("cmyk_profile.jpg", "o.png", PROFILED),
        ("cmyk_profile.tif", "o.png", PROFILED),
        ("gamma_linear.png", "o.jpg", [(137, 137, 137)]),
        ("chrm_wide.png", "o.tif", [(225, 114, 82)]),
        ("cicp_p3.png", "o.webp", [(216, 69, 50)]),
    ],
)
def test_colours(sfumo, folder, name, output, colours):
    sfumo(*COPY, name, "-o", output)
    picture = shown(folder / output)
    step = picture.shape[1] // len(colours)
    assert np.abs(picture[len(picture) // 2, step // 2 :: step] - colours).max() <= 3


def test_what_alpha_hid_stays_hidden(sfumo, folder):
    sfumo(*COPY, name := "red_disc_hidden_stripes.png", "-o", "o.jpg")
    assert np.abs(shown(folder / "o.jpg") - shown(folder / name)).mean() < 2


@pytest.mark.parametrize(
    ("words", "widths", "heights"),
    [
        (["resize", "--width", 100], [100], [66, 68]),
        (["upscale", "--scale", 1.1], [78, 80], [52, 54]),
    ],
)
def test_even_sides(sfumo, folder, words, widths, heights):
    sfumo(*words, "anamorphic.y4m", "-o", "o.y4m")
    header, _ = video(folder / "o.y4m")
    assert int(header["W"]) in widths
    assert int(header["H"]) in heights


def test_a_model_of_four_channels(sfumo, folder):
    sfumo("upscale", "--model", "rgba_2x.onnx", "translucent.png", "-o", "o.png")
    result = np.asarray(Image.open(folder / "o.png"))
    assert result.shape == (16, 32, 4)
    assert result[8, [8, 24]].tolist() == [[182, 107, 62, 128], [78, 108, 243, 252]]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    "name", ["three_pages.tif", "three_frames.png", "three_frames.webp", "imagej_stack.tif"]
)
def test_pages(sfumo, folder, name, in_place):
    sfumo(*TWICE, name, "-o", output := name if in_place else f"o-{name}")
    pages = [
        np.asarray(p.convert("L")) for p in ImageSequence.Iterator(Image.open(folder / output))
    ]
    assert np.array_equal(pages, [np.full((16, 16), level) for level in (40, 120, 200)])


def test_pages_into_one_picture(sfumo, folder):
    for advice in "--page N", "-o o-%d.jpg":
        sfumo.fails(*TWICE, "three_pages.tif", "-o", "o.jpg", status=2, saying=advice)
    sfumo(*TWICE, "three_pages.tif", "-o", "o.jpg", "--page", 2)
    sfumo(*TWICE, "three_pages.tif", "-o", "o-%d.jpg")
    assert [shown(folder / f"o{n}.jpg").mean() for n in ("", -1, -2, -3)] == [120, 40, 120, 200]


def test_authorship_and_printed_size(sfumo, folder):
    sfumo("upscale", "exif_xmp_300dpi.jpg", "-o", "o.jpg")
    (found,) = tags([folder / "o.jpg"])
    names = "Artist", "DateTimeOriginal", "Title", "XResolution", "YResolution"
    assert [found[n] for n in names] == [
        "A. Painter",
        "2020:01:02 03:04:05",
        "Harbour at noon",
        600,
        600,
    ]
    assert Image.open(folder / "o.jpg").size == shown(folder / "o.jpg").shape[1::-1] == (32, 64)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("grey12.tif", [0, 16, 32776, 65535]),
        ("uint32.tif", [0, 1000, 70000, 1000000]),
        ("int32.tif", [-70000, 0, 1000, 1000000]),
        ("float16.tif", [0, 0.25, 0.5, 1]),
        ("grey.pfm", [[0, 0.25], [0.5, 1]]),
        ("int8.tif", [-128, -1, 0, 127]),
    ],
)
def test_sample_types(sfumo, folder, name, rows):
    sfumo("convert", "--type", "f32", name, "-o", "o.npy")
    assert (np.load(folder / "o.npy") == rows).all()


def test_a_jpeg_without_its_end_marker(sfumo, folder):
    content = (folder / "no_end_marker.jpg").read_bytes()
    (folder / "whole.jpg").write_bytes(content + b"\xff\xd9")
    (folder / "cut.jpg").write_bytes(content[:-12])
    sfumo(*COPY, "no_end_marker.jpg", "-o", "o.png")
    assert np.array_equal(shown(folder / "o.png"), shown(folder / "whole.jpg"))
    sfumo.fails(*COPY, "cut.jpg", "-o", "cut.png", status=1, saying="truncated")


def test_integer_division(sfumo):
    words = ["infer", "--model", "integer_div.onnx", "integer_div_input.npy", "-o", "o.npy"]
    sfumo.fails(*words, status=1, saying="Div")


@pytest.mark.parametrize(
    ("model", "values"),
    [("crop", [2, 3, 4]), ("concat", [1, 2, 3, 4, 5, 6, 10, 20, 30, 40, 50, 60])],
)
def test_ncnn_layers(sfumo, folder, model, values):
    sfumo("infer", "--model", f"{model}.param", "one_to_six.npy", "-o", "o.npy")
    assert np.load(folder / "o.npy").ravel().tolist() == values


def test_super_white(sfumo, folder):
    sfumo(*COPY, "super_white.y4m", "-o", "o.y4m")
    assert video(folder / "o.y4m")[1] == video(folder / "super_white.y4m")[1]


def test_models_of_one_name(folder, monkeypatch):
    for name, factor in ("twice", 2), ("thrice", 3):
        monkeypatch.chdir(folder / name)
        assert (sf.infer(np.ones((1, 4), "f4"), model="model.onnx") == factor).all()


def test_corners_of_a_folder(sfumo, folder):
    sfumo("corners", "squares", "-o", "all.csv")
    _, *rows = (folder / "all.csv").read_text().splitlines()
    assert len(rows) == 8
    assert {row.split(",")[0] for row in rows} == {
        f"squares/{p.name}" for p in folder.glob("squares/*")
    }


def test_a_skipped_file(sfumo, folder):
    assert "unknown.pcx" in sfumo("blur", "--sigma", 1, "mixed", "-o", "out/").stderr
    assert [path.name for path in folder.glob("out/*")] == ["known.png"]


def test_features_beyond_fp16(sfumo, folder, device):
    model = "large_activations_2x.onnx"
    sfumo.run_on(device, "upscale", "--model", model, "flat_magenta.png", "-o", "o.png")
    assert np.array_equal(Image.open(folder / "o.png"), np.full((48, 48, 3), (255, 0, 255)))


def test_privacy(sfumo, folder):
    sfumo("slice", "--index", ":, :32", "private.jpg", "-o", "o.jpg")
    before, after = tags([folder / "private.jpg", folder / "o.jpg"])
    assert (after["Copyright"], after["Model"]) == ("Example Studio", "Example One")
    for word in "GPS", "Serial", "Thumbnail":
        assert [any(word in name for name in found) for found in (before, after)] == [True, False]
    assert (folder / "o.jpg").read_bytes().count(b"\xff\xd8") == 1


def test_a_second_picture_in_place(sfumo, folder):
    before = (path := folder / "second_picture.jpg").read_bytes()
    sfumo.fails("blur", "--sigma", 1, path, "-o", path, status=1, saying="a second picture")
    assert path.read_bytes() == before


def test_a_place_on_the_map(sfumo, folder):
    sfumo("resize", "--scale", 0.5, "terrain.tif", "-o", "o.tif")
    with tifffile.TiffFile(folder / "o.tif") as file:
        place = file.geotiff_metadata
        assert place["ModelPixelScale"][:2] == [60, 60]
        assert place["ModelTiepoint"] == [0, 0, 0, 500000, 4000000, 0]
        assert (place["ProjectedCSTypeGeoKey"], file.pages[0].nodata) == (32633, -9999)
