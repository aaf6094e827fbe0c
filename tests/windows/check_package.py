"""The Windows ZIP under Wine, beside Linux's command. scripts/test-windows runs this."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import termios
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

sys.path.insert(0, str(Path(__file__).parent.parent))
from conftest import ROOT, psnr, tree

WINDOWS = ROOT / "build/windows"
WINDOWS_OWN = re.compile(r"api-ms-win-crt-.*|kernel32\.dll|advapi32\.dll")


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip") / "ダウンロード (1)"
    [archive] = (ROOT / "dist").glob("sfumo-*-windows-x64.zip")
    zipfile.ZipFile(archive).extractall(folder)
    return folder / archive.stem


@pytest.fixture
def windows(package, tmp_path):
    def run(*words, program="sfumo.exe", status=0, stdin=b"", **variables):
        done = subprocess.run(
            ["wine", package / program, *words],
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            env=os.environ | {"SFUMO_DEVICE": "cpu"} | variables,
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def save(path, seed=0, size=(97, 61), **settings):
    """Smooth colours with some noise."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 240, (7, 9, 3), np.uint8))
    pixels = np.asarray(coarse.resize(size, Image.Resampling.BICUBIC)).clip(0, 240)
    pixels = pixels + random.integers(0, 16, pixels.shape, np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **settings)
    return pixels


def load(path):
    return np.asarray(Image.open(path).convert("RGB"))


def test_it_needs_only_windows(package):
    """Wine would stand in for a missing DLL of Microsoft's."""
    files = [*package.glob("*.dll"), *package.glob("*.exe")]
    headers = subprocess.run(["llvm-objdump", "-p", *files], capture_output=True, text=True).stdout
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)", headers)}
    missing = needed - {file.name.lower() for file in files}
    assert "vcruntime140.dll" in needed
    assert [name for name in missing if not WINDOWS_OWN.fullmatch(name)] == []
    assert list(package.glob("licences/libexif*/libexif*.orig.tar.*")), "the LGPL asks for it"


PIPELINES = [
    "blur --sigma 2.3 | sobel --dx 1 | resize --scale 1.37 --method lanczos",
    "bilateral | median --size 5 | box --size 9 | rotate --angle 33",
    "gray | clahe | canny --low 40 --high 90",
    "convert --type f32 | blur --sigma 7 | calc --expr 'sqrt(in) * exp(-in / 99) + log(in + 1)'",
    "convert --type u16 --scale 257 | resize --scale 0.3 --method area | dilate | equalize",
    "gray | threshold --method otsu | components",
]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_filters_give_linuxs_bytes(windows, sfumo, tmp_path, pipeline):
    save(tmp_path / "in.png", size=(403, 301))
    sfumo.run_on("cpu", "run", pipeline, "in.png", "-o", "linux.npy")
    windows("run", pipeline, "in.png", "-o", "windows.npy")
    assert (tmp_path / "windows.npy").read_bytes() == (tmp_path / "linux.npy").read_bytes()


@pytest.mark.parametrize("pipeline", ["stats", "corners"])
def test_tables_have_linuxs_text(windows, sfumo, tmp_path, pipeline):
    save(tmp_path / "in.png")
    assert windows(pipeline, "in.png").stdout == sfumo(pipeline, "in.png", text=False).stdout


@pytest.mark.parametrize("extension", ["png", "jpg", "webp", "tif"])
def test_each_codec_reads_writes_and_refuses(windows, sfumo, tmp_path, extension):
    name = f"in.{extension}"
    exif = Image.Exif()
    exif[0x010F] = "Maker"
    save(tmp_path / name, exif=exif)
    sfumo("blur", "--sigma", "2", name, "-o", f"linux.{extension}")
    windows("blur", "--sigma", "2", name, "-o", name)
    assert np.array_equal(load(tmp_path / name), load(tmp_path / f"linux.{extension}"))
    assert Image.open(tmp_path / name).getexif()[0x010F] == "Maker"

    whole = (tmp_path / name).read_bytes()  # libpng and libjpeg then jump out of their DLLs
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    assert name.encode() in windows("box", name, "-o", "out.png", status=1).stderr
    assert tree(tmp_path) == [name, f"linux.{extension}"]


@pytest.mark.parametrize("extension", ["gif", "bmp", "tga"])
def test_simple_formats_give_linuxs_files(windows, sfumo, tmp_path, extension):
    save(tmp_path / f"in.{extension}")
    sfumo("median", f"in.{extension}", "-o", f"linux.{extension}")
    windows("median", f"in.{extension}", "-o", f"windows.{extension}")
    assert len({path.read_bytes() for path in tmp_path.glob(f"[lw]*.{extension}")}) == 1


def test_an_archive_and_a_comparison_are_written(windows, tmp_path):
    pixels = save(tmp_path / "in.png")
    with zipfile.ZipFile(tmp_path / "本.cbz", "w") as book:
        for name in "一/1.png", "二/2.png":
            book.write(tmp_path / "in.png", name)
    windows("slice", "--index", "::-1", "本.cbz", "-o", "本.cbz")
    with zipfile.ZipFile(tmp_path / "本.cbz") as book:
        assert book.namelist() == ["一/1.png", "二/2.png"]
        assert np.array_equal(load(book.open("二/2.png")), pixels[::-1])
    windows("box", "in.png", "-o", "out.png", "--compare", "page.html")
    assert (tmp_path / "page.html").read_text().count("data:image/") == 2
    assert tree(tmp_path) == ["in.png", "out.png", "page.html", "本.cbz"]


def test_upscale_takes_a_folder_with_japanese_names(windows, sfumo, tmp_path):
    deep = "/".join(["長い名前のフォルダー" * 6] * 5)  # more than 260 characters
    for seed, name in enumerate(["猫.png", "犬 の 絵.jpg", f"{deep}/鳥🐦.png"]):
        save(tmp_path / "写真" / name, seed, (40, 30))
    sfumo.run_on("cpu", "upscale", "写真", "--recursive", "-o", "linux")
    windows("upscale", "写真\\", "--recursive", "-o", "拡大\\")
    assert tree(tmp_path / "拡大") == tree(tmp_path / "写真")
    for name in tree(tmp_path / "写真"):
        assert np.array_equal(load(tmp_path / "拡大" / name), load(tmp_path / "linux" / name))
    assert "無い.png" in windows("upscale", "無い.png", "-o", "a.png", status=1).stderr.decode()


def test_wildcards_match_inputs_but_not_pipelines(windows, tmp_path):
    for name in ["a/猫[1].png", "a/B.PNG", "b/c.png", "b/d.jpg", "b/._e.png"]:
        save(tmp_path / name)
    windows("run", "calc --expr in*2", "?\\*.png", "-o", "out\\")
    assert tree(tmp_path / "out") == ["B.PNG", "c.png", "猫[1].png"]
    assert b"No such file" in windows("box", "*.gif", "-o", "x.png", status=1).stderr


def test_names_that_differ_in_case_do_not_overwrite_each_other(windows, tmp_path):
    save(tmp_path / "in/A.jpg")
    save(tmp_path / "in/a.png")
    windows("box", "in", "--format", "png", "-o", "out")
    assert tree(tmp_path / "out") == ["A.jpg.png", "a.png"]


def test_pipes_carry_every_byte(windows, sfumo):
    frames = b"YUV4MPEG2 W32 H8 F25:1 Cmono\n" + (b"FRAME\n" + bytes(range(256))) * 3
    for data in b"P5 16 16 255\n" + bytes(range(256)), frames:
        words = "slice", "--index", "::-1", "-", "-o", "-"
        assert windows(*words, stdin=data).stdout == sfumo(*words, input=data, text=False).stdout


def test_a_console_shows_progress_and_ctrl_c_leaves_no_file(package, tmp_path):
    save(tmp_path / "in.png", size=(900, 900))
    (tmp_path / "a犬.png").write_text("damaged")
    reader, console = pty.openpty()
    termios.tcsetwinsize(console, (24, 80))
    words = "upscale", "--tile", "64", "--device", "cpu", "--threads", "1", "*.png"
    child = subprocess.Popen(
        ["setsid", "--ctty", "wine", package / "sfumo.exe", *words, "-o", "out/"],
        cwd=tmp_path,
        stdin=console,
        stdout=console,
        stderr=console,
    )
    os.close(console)
    shown = b""
    while b"left" not in shown or "犬".encode() not in shown:
        shown += os.read(reader, 4096)
    os.write(reader, b"\x03")
    assert child.wait(30)
    assert re.search(rb"\d+%", shown)
    assert tree(tmp_path) == ["a犬.png", "in.png"]


def test_a_drop_in_has_its_own_program(windows, tmp_path):
    pixels = save(tmp_path / "in.png")
    words = "-i", "in.png", "-o", "out.png", "-s", "2", "-g", "-1"
    windows(*words, program="waifu2x-ncnn-vulkan.exe")
    assert psnr(np.asarray(Image.open(tmp_path / "out.png").reduce(2)), pixels) > 25


def test_a_program_links_the_dll(windows, sfumo, package, tmp_path):
    save(tmp_path / "猫.tif")
    program = shutil.copy(WINDOWS / "bin/example_file_to_file.exe", tmp_path)
    windows("median", "猫.tif", "犬.png", program=program, WINEPATH=str(package))
    sfumo("median", "猫.tif", "-o", "linux.png")
    assert np.array_equal(load(tmp_path / "犬.png"), load(tmp_path / "linux.png"))


def test_cuda_is_found_by_its_names_and_cached(windows, tmp_path):
    save(tmp_path / "in.png")
    (tmp_path / "cuda").mkdir()
    settings = {"MOCK_CARDS": "86 82 1700 Card", "MOCK_LOG": "log", "WINEPATH": f"{tmp_path}/cuda"}
    words = "box", "in.png", "-o", "out.png", "--device", "cuda"
    for name in "nvcuda.dll", "nvrtc64_130_0.dll":
        lacking = windows(*words, status=1, **settings).stderr
        assert (b"nvcuda.dll" if name == "nvcuda.dll" else b"NVRTC") in lacking
        shutil.copy(WINDOWS / "tests/mock_cuda.dll", tmp_path / "cuda" / name)
    windows(*words, **settings)
    assert "box" in (tmp_path / "log").read_text()
    windows(*words, MOCK_BROKEN="1", **settings)
    assert list(WINDOWS.glob("wine/drive_c/users/*/AppData/Local/sfumo/cache/*.sfumo-kernel"))


def test_opencl_agrees_with_the_reference(windows, tmp_path):
    """Wine passes the calls on to Linux's driver. These kernels have 64-bit arguments and sums."""
    save(tmp_path / "in.png")
    devices = json.loads(windows("devices", "--json").stdout)
    assert any(device["id"].startswith("opencl") for device in devices)
    pipeline = "resize --scale 1.5 | gray | threshold --method otsu | stats"
    assert b"opencl" in windows("verify", pipeline, "in.png", "--device", "opencl").stdout


def test_vulkan_agrees_with_the_reference(windows, tmp_path):
    save(tmp_path / "in.png", size=(24, 16))
    assert b"vulkan" in windows("verify", "upscale", "in.png", "--device", "vulkan").stdout
