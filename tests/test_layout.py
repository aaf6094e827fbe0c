"""Which parts of the source may know of which."""

import re

from conftest import ROOT

SYSTEM = re.compile(
    r"#\s*include\s*<(?:(?:sys|linux|arpa|netinet)/\w+|dirent|dlfcn|endian|fcntl|fnmatch|ftw|glob"
    r"|iconv|langinfo|libgen|netdb|poll|pthread|pwd|sched|search|semaphore|signal|spawn|strings"
    r"|termios|unistd|utime|windows)\.h>"
    r"|\b(?:pthread|PTHREAD)_\w+"  # which os/thread.h would let through
)


def find(pattern, folders, but):
    """Each match in the C files of those folders, with its file."""
    paths = [
        path.relative_to(ROOT) for folder in folders for path in (ROOT / folder).rglob("*.[ch]")
    ]
    return [
        f"{path}: {match}"
        for path in paths
        if not any(path.is_relative_to(folder) for folder in but)
        for match in pattern.findall((ROOT / path).read_text())
    ]


def test_only_os_knows_the_system():
    assert find(SYSTEM, ["src/os"], but=[])
    assert find(SYSTEM, ["src", "include", "cli", "python"], but=["src/os"]) == []


def test_no_kernel_has_a_number_of_type_long():
    """For NVRTC on Windows it would have 32 bits."""
    number = re.compile(r"\b(?:0x[0-9a-f]+|\d+)U?L\b")
    kernels = [*(ROOT / "src/gpu/kernels").iterdir(), *(ROOT / "src/ir").glob("*.h")]
    assert [path.name for path in kernels if number.search(path.read_text())] == []
