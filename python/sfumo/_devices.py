"""Devices, opened on first use by each process."""

import ctypes
import functools
import glob
import os

from _sfumo_launcher import nvrtc_folders

from . import _native

PRECISIONS = (None, "fp32", "fp16", "bf16")  # in the order of sfumo_precision


@functools.cache
def load_nvrtc() -> None:
    """Loads the wheel's NVRTC, which the library then finds by name, as NVRTC does its builtins."""
    for folder in nvrtc_folders():
        for name in ("libnvrtc-builtins.so.*", "libnvrtc.so.*"):
            for path in glob.glob(os.path.join(glob.escape(folder), name)):
                ctypes.CDLL(path)


class DeviceId(str):
    """What `device=` takes, such as "cuda:0". Its `name` is the hardware's."""

    name: str


def devices() -> list[DeviceId]:
    """The devices that work on this machine, as `sfumo devices` lists them."""
    load_nvrtc()
    found = []
    for text, name in _native.devices():
        found.append(DeviceId(text))
        found[-1].name = name
    return found


class Devices:
    """The device that was named, and for auto, the GPUs on which tensors have arrived."""

    def __init__(self, name: str, threads: int, precision: str | None) -> None:
        if precision not in PRECISIONS:
            raise ValueError(f"precision takes 'fp32', 'fp16' or 'bf16', not {precision!r}")
        self.name, self.threads, self.precision = name, threads, precision
        self.opened: dict[str, _native.Device] = {}

    def get(self, cuda_index: int | None) -> "_native.Device":
        name = self.name
        if name == "cuda" or (name == "auto" and cuda_index is not None):
            name = f"cuda:{cuda_index or 0}"
        if name not in self.opened:
            if name == "auto" or "cuda" in name:
                load_nvrtc()
            device = _native.open_device(name, self.threads, PRECISIONS.index(self.precision))
            self.opened.setdefault(name, device)
        return self.opened[name]
