"""The examples in the README and the docs run as written, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import zarr
from checkpoints import compact, tensors, zipped
from conftest import BUILD, ROOT, device_ids
from distributed import Client
from graphs import Graph
from PIL import Image
from test_dask import client  # noqa: F401

import sfumo as sf

PAGES = {page.name: page for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}

# Without a board, PoCL stands in for it, and for the vendor's compiler.
POCL = "'opencl:Portable Computing Language'"
STAND_INS = {
    "sh kernels/intel.sh BOARD": "sfumo compile --device opencl:accelerator "
    "-o kernels/sfumo.aocx --kernels separable --max-taps 7 --max-channels 1",
    "--binary": "--device opencl:accelerator --binary",
    "opencl:accelerator": POCL,
    "cuda:0,cuda:1": "cpu,cpu",
    "--device vulkan": "--device cpu",  # test_vulkan.py has a device for it
}


def commands(page):
    """Indented lines that call a program, but for synopses, which have placeholders."""
    pattern = r"^    (?:\$ )?((?:sfumo|ffmpeg|ln|sh|waifu2x-converter-cpp) .*(?:(?<=\|)\n.*)*)"
    lines = re.findall(pattern, PAGES[page].read_text(), re.M)
    return [line for line in lines if not re.search(r"INPUT| \[", line.split("#")[0])]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


@pytest.fixture
def home(sfumo, picture):
    """A folder with the files that the examples name."""
    folder = sfumo.folder
    for name in "bin", "photos", "frames", "in", "models_rgb":
        (folder / name).mkdir()
    pictures = "photo.jpg photo.png in.jpg a.jpg cat.png frame.ppm photos/a.jpg in/a.jpg"
    for name in [*pictures.split(), "frames/a.png"]:
        Image.fromarray(picture).save(folder / name)
    Image.fromarray(picture[..., 0]).save(folder / "grey.png")
    with zipfile.ZipFile(folder / "comic.cbz", "w") as comic:
        comic.write(folder / "a.jpg", "1.jpg")
    page = Image.fromarray(picture)
    page.save(folder / "scan.tif", save_all=True, append_images=[page.rotate(180)])
    page.save(folder / "wave.gif", save_all=True, append_images=[page.rotate(180)], duration=50)
    g = Graph([1, 3, "h", "w"])
    g.save(g.GlobalAveragePool(g.conv("x", 3, 1)), folder / "m.onnx")
    shutil.copy(folder / "m.onnx", folder / "steering.onnx")
    g = Graph([1, 3, "h", "w"])
    g.save(g.Flatten(g.GlobalAveragePool(g.conv("x", 3, 5))), folder / "resnet18.onnx")
    (folder / "imagenet.txt").write_text("ant\nbee\ncat\ndog\neel\n")
    (folder / "4x_downloaded.pth").write_bytes(zipped(tensors(compact(scale=4))))
    shutil.copy(ROOT / "models/fast.onnx", folder / "models_rgb/noise1_scale2.0x_model.onnx")
    return folder


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if commands(page)])
def test_commands(home, page):
    script = "\n".join(commands(page))
    for real, stand_in in STAND_INS.items():
        script = script.replace(real, stand_in)
    if "in.mp4" in script:
        clip = "-f lavfi -i testsrc=size=64x48:rate=1/15:duration=100 -pix_fmt yuv420p"
        script = f"ffmpeg {clip} in.mp4\n{script}"
    if "IMG_0042.HEIC" in script:
        script = "heif-enc photo.png -o IMG_0042.HEIC\n" + script
    environment = {**os.environ, "HOME": str(home)}
    environment["PATH"] = f"{BUILD}:{home}/bin:{os.environ['PATH']}"
    environment.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    before = set(home.rglob("*"))
    shell = ["bash", "-exo", "pipefail", "-c", script]
    done = subprocess.run(shell, cwd=home, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(home.rglob("*")) > before


C_FLAGS = "-std=c11", "-Wall", "-Werror", f"-I{ROOT}/include", f"-Wl,-rpath,{BUILD}"
C_PROGRAM = """
#include <sfumo.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned char pixels[9][32], frames_left = 3;
static int width = 10, height = 9, stride = 32;
static int fail(const char *message) { return fputs(message, stderr), 1; }
static int next_frame(sfumo_tensor *frame) { return frame->data && frames_left--; }

int main(void) {
    sfumo_device *device = NULL;
    sfumo_tensor frame = sfumo_picture(pixels, SFUMO_U8, width, height, 3, stride);
    %s
    return puts("done") < 0;
}
"""


def test_c(tmp_path):
    (tmp_path / "main.c").write_text(C_PROGRAM % "\n".join(blocks("c.md", "c")))
    subprocess.run(["cc", *C_FLAGS, "main.c", BUILD / "libsfumo.so"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out") == b"done\n"


def test_python(home, picture, client, monkeypatch):  # noqa: F811
    monkeypatch.chdir(home)
    client.run(os.chdir, home)
    zarr.save_array("scan.zarr", picture)
    result = np.zeros(picture.shape[:2], np.int16)
    names = {"picture": picture, "frames": [picture], "result": result, "zarr": zarr, "Path": Path}
    with Client(client.cluster):
        for block in blocks("python.md", "python"):
            if "torch" not in block:
                exec(block, names)
    assert result.any()
    assert np.abs(zarr.load("large.zarr").astype(int) - sf.upscale(picture)).max() <= 1
    assert Image.open("out/a.png").size == (112, 80)


MOVES = r"^\| `(.+)` \| `(?!sfumo)(.+)` \| (?:equal|within (\S+)) \|"


@pytest.mark.parametrize(
    ("theirs", "text", "distance"), re.findall(MOVES, PAGES["moving.md"].read_text(), re.M)
)
def test_moving_from_opencv(picture, tmp_path, monkeypatch, theirs, text, distance):
    monkeypatch.chdir(tmp_path)
    np.save("k.npy", kernel := np.array([[0.5, -1, 1.25]]))
    pictures = {"a": picture, "g": np.where(picture[..., 0] > 99, picture[..., 1], 0)}
    further = {
        "b": picture[::-1].copy(),
        "t": picture.ravel()[:256],
        "m": np.array([[1, 0.2, 3], [0, 1, 0], [0, 0.002, 1]]),
        "xy": picture[..., :2] / np.float32(5),
    }
    expected = eval(theirs, {**vars(cv2), "np": np, "k": kernel, **pictures, **further})
    read = {name: further[name] for name in further.keys() & re.findall(r"\w+", text)}
    result = sf.Pipeline(text)(pictures[re.search(r"\b[ag]\b", theirs)[0]], **read)
    assert result.squeeze().shape == expected.squeeze().shape
    assert np.abs(result.squeeze() - expected.squeeze().astype(float)).max() <= float(distance or 0)


@pytest.mark.skipif(not any("cuda" in name for name in device_ids()), reason="no CUDA device")
def test_python_on_a_gpu(picture):
    torch = pytest.importorskip("torch")
    names = {"torch": torch, "sfumo": sf, "stream": torch.cuda.Stream()}
    names["tensor"] = torch.from_numpy(picture).cuda()
    (block,) = [block for block in blocks("python.md", "python") if "torch" in block]
    exec(block, names)
    torch.cuda.synchronize()
    assert np.array_equal(names["soft"].cpu().numpy(), sf.blur(picture, sigma=2))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / (path or page)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_folders_use_only_those_above_them_in_the_architecture():
    folders = re.findall(r"^\| `([\w/]+)` \|", PAGES["architecture.md"].read_text(), re.M)
    assert {f"src/{path.name}" for path in (ROOT / "src").iterdir()} < set(folders)
    exceptions = {"src/os": "src/base", "src/ir": "src/reference", "src/plan": "src/run"}
    for place, folder in enumerate(folders):
        allowed = [*folders[: place + 1], exceptions.get(folder)]
        for source in (ROOT / folder).rglob("*.[ch]"):
            for used in re.findall(r'#include "(\w+)/', source.read_text()):
                assert f"src/{used}" in allowed, source


def test_the_readme_in_c_and_python(home, monkeypatch):
    monkeypatch.chdir(home)
    (c,), (python,) = blocks("README.md", "c"), blocks("README.md", "python")
    Path("main.c").write_text(
        f"#include <sfumo_files.h>\n#include <stdio.h>\nint main(void) {{{c}}}"
    )
    subprocess.run(["cc", *C_FLAGS, "main.c", BUILD / "libsfumo_files.so"], check=True)
    assert subprocess.check_output("./a.out") == b""
    photo = sf.read("photo.jpg")
    assert np.array_equal(sf.read("small.png"), sf.resize(sf.unsharp(photo), scale=0.5))
    names = {}
    exec(python, names)
    slopes = [cv2.Sobel(photo, cv2.CV_32F, *order) for order in [(1, 0), (0, 1)]]
    np.testing.assert_allclose(names["strength"], np.hypot(*slopes), rtol=1e-6)
