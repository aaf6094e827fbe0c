"""The build does without what a system such as Ubuntu 22.04 lacks."""

import os
import shutil
import subprocess

from conftest import ROOT


def test_a_missing_or_old_library_is_left_out_unless_it_is_asked_for(tmp_path):
    (tmp_path / "avif").mkdir()
    (tmp_path / "avif/avif.h").write_text("#define AVIF_VERSION 90300\n")
    (tmp_path / "vulkan").mkdir()
    (tmp_path / "vulkan/vulkan_core.h").touch()
    (tmp_path / "jxl").mkdir()
    (tmp_path / "jxl/decode.h").write_text("#error\n")
    old = [f"-D{name}_INCLUDE_DIR={tmp_path}" for name in ("AVIF", "JXL", "VULKAN")]

    def configure(*options):
        words = "cmake", "-S", ROOT, "-B", tmp_path / "build", *old, *options
        return subprocess.run(words, capture_output=True, text=True)

    done = configure("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert done.returncode == 0, done.stderr
    assert all(f"leaves {name} out" in done.stderr for name in ("AVIF", "JXL", "VULKAN"))
    commands = (tmp_path / "build/compile_commands.json").read_text()
    for wanted in "SF_WITH_AVIF=0", "SF_WITH_JXL=0", "SF_WITH_HEIC=1", "vulkan/absent.c":
        assert wanted in commands
    done = configure("-DSFUMO_AVIF=ON")
    assert done.returncode != 0
    assert "AVIF needs libavif 0.11" in done.stderr


def test_a_package_that_is_not_offered_stops_no_other(tmp_path):
    """The path has only mocks of the package tools, and no micromamba."""
    mocks = {
        "id": "echo 0",
        "dpkg-query": "exit 1",
        "apt-cache": "exit 100",
        "apt-get": 'case "$*" in *libjxl*) exit 100 ;; esac; echo "got $*"',
        "grep": "exit 1",
        "ls": "exit 1",
    }
    for name, text in mocks.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    for name in "env", "dirname":
        (tmp_path / name).symlink_to(shutil.which(name))
    words = ROOT / "scripts/install-missing", "build"
    done = subprocess.run(
        words, env={**os.environ, "PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "libheif-dev" in done.stdout.split("got install")[1]
    assert "does not offer libjxl-dev" in done.stdout
    assert "needs micromamba" in done.stderr
