"""The check that stops a package whose libraries we may not hand out."""

import subprocess
import sys

import pytest
from conftest import ROOT

MIT, LGPL = "Licence: MIT\n", "Licence: LGPL-3.0-or-later\n"
CODEC = "Libraries: libcodec\n"


def check(package, about, files):
    names = ["lib/libcodec-sfumo.so.1", "_native.abi3.so", "sfumo_files.dll"]
    for name in [*names, *(f"licences/codec-1.0/{file}" for file in files)]:
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(about if name.endswith("about.txt") else "text")
    command = sys.executable, ROOT / "scripts/licences.py", "check", package
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("about", "more"),
    [
        (MIT + CODEC, []),
        ("Licence: IJG AND Zlib\n" + CODEC, []),
        (LGPL + CODEC, ["codec_1.0.orig.tar.gz"]),
        (LGPL + CODEC + "Source: https://example.org/codec.tar.gz\n", []),
    ],
)
def test_allowed(tmp_path, about, more):
    done = check(tmp_path, about, ["about.txt", "COPYING", *more])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("about", "files", "saying"),
    [
        ("Licence: GPL-2.0-or-later\n" + CODEC, ["about.txt", "COPYING"], "is not allowed"),
        ("Licence: MIT AND GPL-3.0-only\n" + CODEC, ["about.txt", "COPYING"], "is not allowed"),
        (CODEC, ["about.txt", "COPYING"], "is not allowed"),
        (MIT + CODEC, ["about.txt"], "lacks the text"),
        (MIT + CODEC, ["COPYING"], "has no about.txt"),
        (MIT + CODEC, [], "libcodec has no licence"),
        (MIT + "Libraries: libother\n", ["about.txt", "COPYING"], "libcodec has no licence"),
        (LGPL + CODEC, ["about.txt", "COPYING"], "its source must go with it"),
        (LGPL + "Libraries: libstatic\n", ["about.txt", "COPYING"], "must be a shared library"),
    ],
)
def test_refused(tmp_path, about, files, saying):
    done = check(tmp_path, about, files)
    assert done.returncode == 1
    assert saying in done.stderr
