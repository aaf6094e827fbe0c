"""The tarball and the wheel, on the oldest system that they promise, for `make test-dist`.

That system is a root with nothing but glibc 2.28 and GCC 8's runtime, and for the wheel a Python.
"""

import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parent.parent))
from conftest import BUILD, ROOT, psnr

LOSSLESS = ["png", "tif", "bmp", "tga", "gif"]
LOSSY = ["jpg", "webp", "avif", "jxl", "heic"]
GLIBC = (
    "ld-linux-x86-64.so.2 libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1"
)
UNPACKED = "/downloads/新しい folder"


def run(*words, **settings):
    done = subprocess.run(words, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_from_conda(prefix, *packages):
    channel = "--override-channels", "--channel", "conda-forge"
    run("micromamba", "create", "--yes", "--no-pyc", "--prefix", prefix, *channel, *packages)


def newest(pattern):
    return max((ROOT / "dist").glob(pattern), key=lambda file: file.stat().st_mtime)


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    root, old = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("conda") / "old"
    install_from_conda(old, "--no-deps", "sysroot_linux-64=2.28", "libgcc-ng=8", "libstdcxx-ng=8")
    libraries = [old / "x86_64-conda-linux-gnu/sysroot/lib64" / name for name in GLIBC.split()]
    libraries += [old / "lib/libgcc_s.so.1", old / "lib/libstdc++.so.6"]
    for name in ("lib64", "proc", "dev", "work", "bin"):
        (root / name).mkdir()
    run("cp", *libraries, root / "lib64")
    return root


@pytest.fixture(scope="session")
def tarball(root):
    archive = newest("sfumo-*-linux-x64.tar.gz")
    with tarfile.open(archive) as opened:
        opened.extractall(root / UNPACKED[1:], filter="data")
    return [f"{UNPACKED}/{archive.name.removesuffix('.tar.gz')}/bin/sfumo"]


@pytest.fixture(scope="session")
def wheel(root):
    install_from_conda(root / "python", "python=3.11")
    pip = sys.executable, "-m", "pip", "--python", root / "python/bin/python"
    run(*pip, "install", "--no-compile", newest("sfumo-*-abi3-manylinux_2_28_x86_64.whl"))
    return ["/python/bin/python", "/python/bin/sfumo"]


@pytest.fixture(params=["tarball", "wheel"])
def command(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def inside(root, tmp_path):
    """Runs a program in the root. Every function must be there, whether it is called or not."""
    mounts = "--ro-bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--bind", tmp_path, "/work"
    variables = "--clearenv", "--setenv", "LD_BIND_NOW", "1"
    return lambda *words: run("bwrap", *mounts, *variables, "--chdir", "/work", *words)


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A picture in every format, written by the system's own codecs."""
    folder = tmp_path_factory.mktemp("samples")
    with open(folder / "large.ppm", "w") as large:
        subprocess.run(BUILD / "draw_sample", stdout=large, check=True)
    for kind in {*LOSSLESS, *LOSSY} - {"heic"}:
        run(BUILD / "sfumo", "resize", "--width", "96", "large.ppm", "-o", f"in.{kind}", cwd=folder)
    run("heif-enc", "-q", "90", "in.png", "-o", "in.heic", cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def work(samples, tmp_path, monkeypatch):
    run("cp", *samples.glob("in.*"), tmp_path)
    monkeypatch.chdir(tmp_path)


def pixels(name, *stage):
    """What the ordinary build makes of a file."""
    stage = stage or ("slice", "--index", "...")
    run(BUILD / "sfumo", *stage, "--device", "cpu", name, "-o", "expected.npy")
    return np.load("expected.npy")


def test_upscales_a_jpeg(inside, command):
    inside(*command, "upscale", "in.jpg", "-o", "large.png")
    assert np.array_equal(pixels("large.png"), pixels("in.jpg", "upscale"))


@pytest.mark.parametrize("kind", LOSSLESS + LOSSY)
def test_reads_each_format(inside, command, kind):
    inside(*command, "slice", "--index", "...", f"in.{kind}", "-o", "read.npy")
    difference = np.load("read.npy").astype(int) - pixels(f"in.{kind}")
    assert np.abs(difference).max() <= (2 if kind in ("avif", "jxl") else 0)


@pytest.mark.parametrize("kind", [kind for kind in LOSSLESS + LOSSY if kind != "heic"])
def test_writes_each_format(inside, tarball, kind):
    inside(*tarball, "slice", "--index", "::-1", "in.png", "-o", f"out.{kind}")
    written, expected = pixels(f"out.{kind}"), pixels("in.png")[::-1]
    assert np.array_equal(written, expected) or psnr(written, expected) > 27


def test_a_link_to_the_tarballs_command_stands_in_for_another_tool(inside, root, tarball):
    (root / "bin/realesrgan-ncnn-vulkan").symlink_to(tarball[0])
    inside("/bin/realesrgan-ncnn-vulkan", "-i", "in.heic", "-o", "large.png", "-s", "2")
    assert pixels("large.png").shape[1] == 192


def test_the_wheels_module_reads_each_format(inside, wheel):
    program = (
        "import sfumo, sys, numpy\nfor name in sys.argv[1:]: numpy.save(name, sfumo.read(name))"
    )
    program += "\nnumpy.save('large', sfumo.upscale(sfumo.read('in.jpg')))"
    names = [f"in.{kind}" for kind in LOSSLESS + LOSSY]
    inside(wheel[0], "-c", program, *names)
    assert np.array_equal(np.load("large.npy"), pixels("in.jpg", "upscale"))
    for name in names:
        assert np.abs(np.load(f"{name}.npy").astype(int) - pixels(name)).max() <= 2


def test_nothing_is_sought_where_the_build_was(root, tarball, wheel):
    files = [*(root / UNPACKED[1:]).rglob("*"), *root.glob("python/**/site-packages/sfumo/**/*")]
    programs = [file for file in files if file.is_file() and file.read_bytes()[:4] == b"\x7fELF"]
    assert len(programs) > 40
    assert [file for file in programs if bytes(ROOT / "build") in file.read_bytes()] == []
