import json
import lzma
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("SFUMO_BUILD", ROOT / "build"))
DATA = Path(os.environ.get("SFUMO_TEST_DATA", ROOT.parent / "shared" / "data"))

os.environ.pop("SFUMO_DEVICE", None)
# PoCL then compiles each kernel once. The Makefile does the same; this is for pytest run by hand.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


def device_ids():
    """Vulkan runs only some of the stages, so it must be named: see scripts/test-vulkan."""
    if named := os.environ.get("SFUMO_TEST_DEVICES"):
        return named.split()
    listed = subprocess.run([BUILD / "sfumo", "devices", "--json"], capture_output=True, check=True)
    ids = [device["id"] for device in json.loads(listed.stdout)]
    return [name for name in ids if not name.startswith(("reference", "cpu:baseline", "vulkan"))]


def compiles_slowly(device):
    """OpenCL or Vulkan on a CPU compiles for seconds, so it gets a share of some tests."""
    if device.startswith("vulkan"):
        return "lvp_icd" in os.environ.get("VK_DRIVER_FILES", "")
    return device.startswith("opencl") and "gpu" not in device


def cases_on_devices(cases, share):
    """Every case on every device; where kernels compile slowly, those that `share` picks."""
    return [
        (name, case)
        for name in device_ids()
        for case in cases
        if share(case) or not compiles_slowly(name)
    ]


def precisions(device):
    in_halves = device.startswith("vulkan") and os.environ.get("SFUMO_VULKAN_MATH") != "fp32"
    return ["fp32", "fp16"] if in_halves or device.startswith("cuda") else ["fp32"]


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean((a.astype(float) - b) ** 2))


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


class Command:
    """The sfumo command, run in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, status=0, text=True, **settings):
        command = [str(word) for word in (BUILD / "sfumo", *words)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=text, **settings)
        assert done.returncode == status, done.stderr
        return done

    def run_on(self, device, *words):
        """Fails unless the plan was made for that device."""
        plan = self(*words, "--device", device, "--explain").stderr
        assert "\ndevice: " + device.split(":")[0] in "\n" + plan

    def apply(self, pipeline, array, device="cpu", *options):
        np.save(self.folder / "in.npy", array)
        self.run_on(device, "run", pipeline, "in.npy", "-o", "out.npy", *options)
        return np.load(self.folder / "out.npy")

    def fails(self, *words, status, saying, **settings):
        """One line on standard error, the right status, and no new file."""
        before = sorted(self.folder.rglob("*"))
        done = self(*words, status=status, **settings)
        assert done.stderr.startswith("sfumo: ")
        assert done.stderr.count("\n") == 1, done.stderr
        assert saying in done.stderr
        assert sorted(self.folder.rglob("*")) == before


@pytest.fixture
def sfumo(tmp_path):
    return Command(tmp_path)


@pytest.fixture(params=device_ids())
def device(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"no test data in {DATA}; set SFUMO_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def models(data, tmp_path_factory):
    """The real models, with the compressed ones unpacked."""
    folder = tmp_path_factory.mktemp("models")
    for source in (data / "models").rglob("*.*"):
        target = folder / source.relative_to(data / "models")
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".xz":
            target.with_suffix("").write_bytes(lzma.decompress(source.read_bytes()))
        else:
            target.symlink_to(source)
    shared_weights = folder / "animevideov3/realesr-animevideov3-x4.bin"
    (folder / "animevideov3/realesr-animevideov3-x2.bin").symlink_to(shared_weights)
    return folder


@pytest.fixture(scope="session")
def vgg7(models):
    return models / "vgg_7/rgb"


@pytest.fixture
def picture(sfumo):
    """A small RGB picture, saved in the command's folder as picture.npy."""
    array = np.random.default_rng(1).integers(0, 256, (40, 56, 3), np.uint8)
    np.save(sfumo.folder / "picture.npy", array)
    return array
