"""Starts the wheel's command. It lies outside the package so that it need not import NumPy."""

import os
import signal
import sys


def nvrtc_folders() -> list[str]:
    """Where NVIDIA's wheels have put their compilers: CUDA 13 and later, then 11 and 12."""
    roots = [os.path.join(root, "nvidia") for root in sys.path if root]
    folders = (os.path.join(root, name, "lib") for root in roots for name in ("cu13", "cuda_nvrtc"))
    return list(filter(os.path.isdir, folders))


def main() -> None:
    if folders := nvrtc_folders():
        searched = os.environ.get("LD_LIBRARY_PATH")
        os.environ["LD_LIBRARY_PATH"] = ":".join([searched, *folders] if searched else folders)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # the command would inherit Python's SIG_IGN
    os.execv(os.path.join(os.path.dirname(__file__), "sfumo", "bin", "sfumo"), sys.argv)
