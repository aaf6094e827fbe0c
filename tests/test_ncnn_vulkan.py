"""The stand-in for the ncnn-vulkan tools of waifu2x, Real-CUGAN, Real-ESRGAN and Upscayl."""

import json
import os
import re
import shlex
import subprocess
import zlib

import numpy as np
import pytest
from conftest import BUILD, tree
from ncnn_nets import Net
from PIL import Image

WAIFU2X, CUGAN, ESRGAN = (f"{name}-ncnn-vulkan" for name in ("waifu2x", "realcugan", "realesrgan"))
UPSCAYL = "upscayl-bin"


def read(path):
    return np.asarray(Image.open(path)).astype(int)


class Tools:
    """Links in tools/, which is on the PATH, with models beside them."""

    def __init__(self, sfumo):
        self.folder, self.home = sfumo.folder, sfumo.folder / "tools"
        self.home.mkdir()
        for name in "sfumo", WAIFU2X, CUGAN, ESRGAN, UPSCAYL:
            for suffix in "", ".exe":
                (self.home / f"{name}{suffix}").symlink_to(BUILD / "sfumo")
        self.env = {**os.environ, "PATH": f"{self.home}:{os.environ['PATH']}", "SFUMO_MODELS": ""}
        self.env["XDG_DATA_HOME"] = str(self.folder / "data")

    def __call__(self, line, status=0):
        words = shlex.split(line)
        done = subprocess.run(words, cwd=self.folder, env=self.env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def add_model(self, name, scale):
        """Each name has weights of its own. It pads with zeros, so that the tool's padding shows.
        Returns a function that runs it in ncnn."""
        net = Net(zlib.crc32(name.encode()))
        x = net.conv(net.conv(0, 3, 4), 4, 3 * scale * scale)
        net.add("Sigmoid", [net.add("PixelShuffle", [x], f"0={scale}")])
        own = self.folder / "nets" / name
        own.mkdir(parents=True)
        net.save(own)
        (self.home / name).parent.mkdir(exist_ok=True)
        for suffix in ".param", ".bin":
            (self.home / f"{name}{suffix}").write_bytes((own / f"m{suffix}").read_bytes())

        def run(picture, padding=0):
            padded = np.pad(picture, [(padding, padding)] * 2 + [(0, 0)], "reflect")
            planes = np.ascontiguousarray(padded.transpose(2, 0, 1) / 255, np.float32)
            rim = slice(padding * scale, -padding * scale or None)
            return 255 * net.run_in_ncnn(own, planes).transpose(1, 2, 0)[rim, rim]

        return run


@pytest.fixture
def tools(sfumo, picture):
    (sfumo.folder / "tmp_frames").mkdir()
    for name in "input.jpg", "origin.jpg", "input.png", "tmp_frames/1.png", "tmp_frames/2.jpg":
        Image.fromarray(picture).save(sfumo.folder / name)
    return Tools(sfumo)


# From the tools' READMEs and Real-ESRGAN's guides. Then the model, its scale and the padding.
DOCUMENTED = [
    (f"{WAIFU2X}.exe -i input.jpg -o output.png -n 2 -s 2", "models-cunet/noise2_scale2.0x_model"),
    (f"{CUGAN}.exe -i input.jpg -o output.png", "models-se/up2x-conservative"),
    (f"{ESRGAN}.exe -i input.jpg -o output.png", "models/realesr-animevideov3-x4", 4, 10),
    (
        f"{ESRGAN}.exe -i input.jpg -o output.png -n realesrgan-x4plus-anime",
        *("models/realesrgan-x4plus-anime", 4, 10),
    ),
    (
        f"{ESRGAN}.exe -i input.jpg -o output.png -n realesr-animevideov3 -s 2",
        *("models/realesr-animevideov3-x2", 2, 10),
    ),
    (f"{UPSCAYL} -i input.jpg -o output.png", "models/realesrgan-x4plus", 4, 10),
]
FLAGS = [
    (WAIFU2X, "", "models-cunet/noise0_scale2.0x_model"),
    (WAIFU2X, "-n 3 -s 1 -t 400 -j 4:4:4 -f jpg", "models-cunet/noise3_model", 1),
    (WAIFU2X, "-n -1 -m models-upconv_7_photo -g -1", "models-upconv_7_photo/scale2.0x_model"),
    (CUGAN, "-n 0 -s 3 -c 1 -t 32", "models-se/up3x-no-denoise", 3),
    (CUGAN, "-n3 -s4 -mmodels-pro -g auto", "models-pro/up4x-denoise3x", 4),
    (ESRGAN, "-s 4 -s 3 -j 1:2,2,2:2 -t 0,0,0", "models/realesr-animevideov3-x3", 3, 10),
    (ESRGAN, "-n 2x_other -m mine", "mine/2x_other", 2, 10),
    (UPSCAYL, "-n realesr-animevideov3 -z 2", "models/realesr-animevideov3-x2", 2, 10),
    (UPSCAYL, "'' '' -n upscayl-lite-4x '' -f png -c 0", "models/upscayl-lite-4x", 4, 10),
]
LINES = DOCUMENTED + [(f"{t} -i input.jpg -o output.png {f}", *rest) for t, f, *rest in FLAGS]


@pytest.mark.parametrize("is_linked", [True, False])
@pytest.mark.parametrize("case", LINES, ids=lambda case: case[0])
def test_each_line_picks_its_model_and_gives_ncnns_pixels(tools, case, is_linked):
    line, name, scale, padding = *case, *(2, 0)[len(case) - 2 :]
    in_ncnn = tools.add_model(name, scale)
    tools(line if is_linked else "sfumo ncnn-vulkan " + line.split(" ", 1)[1])
    expected = in_ncnn(read(tools.folder / "input.jpg"), padding)
    assert np.abs(read(tools.folder / "output.png") - expected).max() < 0.51


def test_the_documented_line_with_eight_orientations(tools):
    in_ncnn = tools.add_model("models-se/up2x-denoise1x", 2)
    tools(f"{CUGAN}.exe -i origin.jpg -o output.png -s 2 -n 1 -x")
    picture = read(tools.folder / "origin.jpg")
    ways = [
        np.rot90(in_ncnn(np.rot90(picture[::flip], turn)), -turn)[::flip]
        for flip in (1, -1)
        for turn in range(4)
    ]
    assert np.abs(read(tools.folder / "output.png") - np.mean(ways, 0)).max() < 0.51


@pytest.mark.parametrize("exists", [True, False])
def test_the_documented_line_for_frames(tools, exists):
    tools.add_model("models/realesr-animevideov3-x2", 2)
    if exists:
        (tools.folder / "out_frames").mkdir()
    tools(f"./tools/{ESRGAN}.exe -i tmp_frames -o out_frames -n realesr-animevideov3 -s 2 -f jpg")
    assert tree(tools.folder / "out_frames") == ["1.jpg", "2.jpg"]
    result = Image.open(tools.folder / "out_frames/1.jpg")
    assert result.size == (112, 80)
    assert set(result.quantization[0]) == {1}  # quality 100


@pytest.mark.parametrize(
    ("tool", "flags", "real", "name", "source", "golden"),
    [
        (WAIFU2X, "-n -1", "cunet", "models-cunet", "cat", "cat_cunet"),
        (WAIFU2X, "-n 1 -s 1", "cunet", "models-cunet", "cat", "cat_cunet_noise1"),
        (WAIFU2X, "-n -1 -m photo -x", "upconv_7", "photo", "cat", "cat_upconv7_tta"),
        (ESRGAN, "", "animevideov3", "models", "cat", "cat_animevideov3_x4"),
        (ESRGAN, "-s 2", "animevideov3", "models", "cat", "cat_animevideov3_x2"),
        (UPSCAYL, "-n realesr-animevideov3-x4", "animevideov3", "models", "cat", None),
    ],
)
def test_goldens(tools, data, models, tool, flags, real, name, source, golden):
    (tools.home / name).symlink_to(models / real)
    tools(f"{tool} -i {data}/golden/ncnn/in/{source}.png -o big.png {flags} -g -1")
    expected = read(data / f"golden/ncnn/out/{golden or 'cat_animevideov3_x4'}.png")
    error = np.abs(read(tools.folder / "big.png") - expected)
    assert error.max() <= 1
    assert error.mean() < 0.001


def test_waifu2x_repeats_its_model_and_may_only_copy(tools, picture):
    in_ncnn = tools.add_model("models-cunet/noise1_scale2.0x_model", 2)
    tools(f"{WAIFU2X} -i input.png -o big.png -n 1 -s 4")
    assert np.abs(read(tools.folder / "big.png") - in_ncnn(in_ncnn(picture).round())).max() < 1
    tools(f"{WAIFU2X} -i input.png -o same.webp -n -1 -s 1")
    assert np.array_equal(read(tools.folder / "same.webp"), picture)


def cubic(old, new):
    """The matrix of Keys's kernel for -0.75, which widens as it shrinks. The edge is repeated."""
    places = np.arange(-old, 2 * old)
    distances = (np.arange(new)[:, None] + 0.5) * old / new - 0.5 - places
    d = np.abs(distances) / max(old / new, 1)
    taps = np.where(d < 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2) * (d < 2)
    return taps / taps.sum(1, keepdims=True) @ np.eye(old)[places.clip(0, old - 1)]


@pytest.mark.parametrize(
    ("scale", "flags", "size"),
    [
        (4, "-s 2", (112, 80)),
        (4, "-s 1", (56, 40)),
        (2, "-s 8", (448, 320)),
        (1, "-s 4", (224, 160)),
        (4, "-w 99", (99, 70)),
        (4, "-w 500:box -t 100", (500, 357)),
        (4, "-r 100x90:mitchell", (100, 90)),
    ],
)
def test_upscayl_runs_its_model_once_and_resizes(tools, picture, scale, flags, size):
    in_ncnn = tools.add_model("models/m", scale)
    tools(f"{UPSCAYL} -i input.png -o big.png -m {tools.home}/models -n m -f png -c 0 {flags}")
    planes = in_ncnn(picture, 10).transpose(2, 0, 1)
    planes = cubic(planes.shape[1], size[1]) @ planes @ cubic(planes.shape[2], size[0]).T
    assert np.abs(read(tools.folder / "big.png") - planes.transpose(1, 2, 0)).max() < 0.51


@pytest.mark.parametrize("extension", ["png", "jpg", "webp"])
@pytest.mark.parametrize("compression", [0, 30])
def test_upscayls_double_pass_writes_in_place(tools, extension, compression):
    tools.add_model("models/m", 2)
    name = f"new folder/my%20dog_upscayl_4x_m.{extension}"
    tools(f"{UPSCAYL} -i input.jpg -o '{name}' -m models -n m -f {extension}")
    tools(f"{UPSCAYL} -i '{name}' -o '{name}' -m models -n m -f {extension} -c {compression} -x")
    result = Image.open(tools.folder / name)
    assert result.size == (224, 160)
    if extension == "webp":
        assert (b"VP8L" in (tools.folder / name).read_bytes()) == (compression == 0)
    if extension == "jpg":
        assert result.quantization[0][0] == (10 if compression else 1)


def test_upscayl_hears_of_each_file_and_of_nothing_that_sounds_like_failure(tools):
    tools.add_model("models/m", 2)
    (tools.folder / "tmp_frames/failed to read.txt").write_text("Error")
    said = tools(f"{UPSCAYL} -i tmp_frames -o tmp_frames/upscayl_png_m -n m -f png -c 0").stderr
    assert re.sub(r"(?m)^\d\d?\.\d\d%\n", "", said) == 2 * "100.00%\n\nUpscayled Successfully!\n"


def test_progress_rises_from_zero(tools, picture):
    Image.fromarray(np.tile(picture, (2, 2, 1))).save(tools.folder / "large.png")
    tools.env["SFUMO_DEVICE"] = "reference"  # which is slow enough to show some
    notice, *lines = tools(f"{ESRGAN} -i large.png -o big.png").stderr.splitlines()
    assert "built-in model" in notice
    assert all(re.fullmatch(r"\d\d?\.\d\d%", line) for line in lines)
    shares = [float(line[:-1]) for line in lines]
    assert shares[0] == 0 < shares[-1]
    assert shares == sorted(shares)


@pytest.mark.parametrize(
    ("tool", "stream"),
    [(WAIFU2X, "stdout"), (CUGAN, "stdout"), (ESRGAN, "stderr"), (UPSCAYL, "stderr")],
)
def test_verbose_lines(tools, tool, stream):
    assert "done" not in getattr(tools(f"{tool} -i tmp_frames -o out"), stream)
    said = getattr(tools(f"{tool} -i tmp_frames -o out -v"), stream)
    assert "tmp_frames/1.png -> out/1.png done\n" in said
    assert "tmp_frames/2.jpg -> out/2.png done\n" in said


@pytest.mark.parametrize(
    ("line", "options"),
    [(f"{WAIFU2X} -n 2", "--noise 2"), (f"{CUGAN} -s 3", "--strength 0 --scale 3")],
)
def test_without_any_models_the_built_in_one_serves(tools, line, options):
    assert "built-in model" in tools(f"{line} -i input.png -o a.png").stderr
    tools(f"sfumo upscale {options} input.png -o b.png")
    assert np.array_equal(read(tools.folder / "a.png"), read(tools.folder / "b.png"))


@pytest.mark.parametrize("place", ["models", "data/sfumo/models", "data/sfumo/models/models"])
def test_models_are_found_here_and_among_the_installed(tools, place):
    tools.add_model("models/m", 3)
    (tools.folder / place).parent.mkdir(parents=True, exist_ok=True)
    (tools.home / "models").rename(tools.folder / place)
    tools(f"{ESRGAN} -i input.png -o big.png -n m")
    assert Image.open(tools.folder / "big.png").size == (168, 120)


@pytest.mark.parametrize(
    ("line", "status", "saying"),
    [
        (f"{WAIFU2X} -n 4", 2, "failed: -n takes a whole number from -1 to 3"),
        (f"{WAIFU2X} -s 3", 2, "1, 2, 4, 8, 16 or 32"),
        (f"{WAIFU2X} -n 1", 1, "models-cunet/noise1_scale2.0x_model.param is not here"),
        (f"{WAIFU2X} -c 1", 2, "unknown option '-c'"),
        (f"{WAIFU2X} -j 2", 2, "such as 1:2:2"),
        (f"{WAIFU2X} -g 0x", 2, "such as 0,1"),
        (f"{WAIFU2X} -s", 2, "-s needs a value"),
        (f"{WAIFU2X} more.png", 2, "unexpected word"),
        (f"{WAIFU2X} -o ''", 2, "output with -o"),
        (f"{WAIFU2X} -i tmp_frames -o tmp_frames", 2, "would be overwritten"),
        (f"{CUGAN} -m absent", 1, "absent/up2x-conservative.param"),
        (f"{ESRGAN} -n absent", 1, "failed: models/absent.param"),
        (f"{UPSCAYL} -n m -g 99", 1, "Error: Invalid GPU 99"),
        (f"{UPSCAYL} -n m -i absent.png", 1, "Error: absent.png: cannot read"),
        (f"{UPSCAYL} -n m -r 100", 2, "such as 1920x1080"),
        (f"{UPSCAYL} -n m -c 101", 2, "Error: -c"),
    ],
)
def test_errors(tools, line, status, saying):
    tools.add_model("models-cunet/noise0_scale2.0x_model", 2)
    tools.add_model("models/m", 2)
    before = tree(tools.folder)
    tool, flags = line.split(" ", 1)
    assert saying in tools(f"{tool} -i input.png -o big.png {flags}", status).stderr
    assert tree(tools.folder) == before


def test_gpus_have_vulkans_numbers_and_may_be_listed(tools, picture):
    ids = [device["id"] for device in json.loads(tools("sfumo devices --json").stdout)]
    in_ncnn = tools.add_model("models/m", 2)
    tools.env["SFUMO_DEVICE"] = "absent"  # so only -g can name one
    has_gpu = any(name.startswith(("vulkan:", "cuda:")) for name in ids)
    for gpus in ["-1", "-1,-1", *["0", "0,-1"] * has_gpu]:
        tools(f"{ESRGAN} -i input.png -o {gpus}.png -n m -g {gpus}")
        assert np.abs(read(tools.folder / f"{gpus}.png") - in_ncnn(picture, 10)).max() < 2


@pytest.mark.parametrize("line", ["sfumo ncnn-vulkan --help", f"{CUGAN} -h", f"{UPSCAYL} -r help"])
def test_help(tools, line):
    assert "-r WxH" in tools(line).stdout
