"""Environments in which sfumo meets GPUs that are not at hand: see mock_cuda.c and strict.h."""

import os
import subprocess

import pytest
from conftest import BUILD, ROOT

RTX_3090 = "86 82 1695 NVIDIA GeForce RTX 3090"
T400 = "75 6 1425 NVIDIA T400 4GB"
UHD_620 = "0x8086 24 1100"
RADEON = "0x1002 60 2100"
POCL = "opencl:Portable Computing Language"


@pytest.fixture(scope="session")
def with_cards(tmp_path_factory):
    """Gives the environment of a machine with these CUDA cards, and no OpenCL GPU."""
    folder = tmp_path_factory.mktemp("mock")
    compiler = [
        "cc",
        "-shared",
        "-fPIC",
        "-Wl,-soname,libnvrtc.so.13",
        f"-I{ROOT}/include",
        f"-I{ROOT}/src",
    ]
    subprocess.run(
        [*compiler, ROOT / "tests/mock_cuda.c", "-o", folder / "libcuda.so.1"], check=True
    )
    (folder / "libnvrtc.so.13").symlink_to("libcuda.so.1")
    libraries = [str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    base = {
        **os.environ,
        "LD_LIBRARY_PATH": ":".join(libraries),
        # Preloading puts it ahead of a wheel's NVRTC.
        "LD_PRELOAD": str(folder / "libnvrtc.so.13"),
        "OCL_ICD_VENDORS": str(folder),
        "OCL_ICD_FILENAMES": "",
        "SFUMO_CACHE_DIR": os.devnull,
        "PYTHONPATH": str(BUILD / "python"),
    }
    return lambda *cards, **settings: (
        base
        | ({"MOCK_CARDS": ";".join(cards)} if cards else {})
        | {f"MOCK_{name.upper()}": str(value) for name, value in settings.items()}
    )


def posing_as(gpu, environment=os.environ):
    """The environment in which OpenCL's devices report themselves as that GPU."""
    drivers = ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES")
    kept = {name: value for name, value in environment.items() if name not in drivers}
    own = {name: os.environ[name] for name in drivers if name in os.environ}
    layers = f"{BUILD}/tests/libstrict.so {environment.get('LD_PRELOAD', '')}"
    return kept | own | {"LD_PRELOAD": layers, "STRICT_GPU": gpu}


def launches(log):
    """Each kernel's name, and the corner and size of its part of the grid."""
    lines = [line.split() for line in log.read_text().splitlines() if line != "wait"]
    return [(name, *map(int, numbers)) for name, *numbers in lines]
