"""Usage, errors, and the commands that inspect: devices, verify, bench, --profile."""

import json
import os
import re
import shlex
import subprocess

import numpy as np
import pytest
from conftest import BUILD, ROOT
from PIL import Image


@pytest.mark.parametrize(
    ("line", "status", "saying"),
    [
        ("blur --sigma 2 absent.png", 1, "absent.png: cannot read: No such file"),
        ("blur --sigma 2 .", 2, "need a folder as the output"),
        ("upscale --model absent.json picture.npy", 1, "absent.json: cannot read"),
        ("blur --sigma 2 --device cuda:99 picture.npy", 1, "device cuda:99"),
        ("blur --sigma 2 --device opencl:nothing picture.npy", 1, "device opencl:nothing"),
        ("sobel --dx 1 --type s16 picture.npy", 1, "PNG cannot hold s16"),
        ("slice --index 0:0 picture.npy", 1, "not a picture"),
        ("slice --index 40 picture.npy", 1, "index 40 is outside axis 0"),
        ("run 'slice --index 0,0 | gray' picture.npy", 1, "gray: cannot take 3 u8"),
        ("blur --sigma 2 --device tpu picture.npy", 2, "device tpu"),
        ("blur --sigma 2 --device cpu:mmx picture.npy", 2, "unknown instruction set"),
        ("blur --sigmma 2 picture.npy", 2, "unknown option '--sigmma'"),
        ("blurr picture.npy", 2, "unknown command 'blurr'"),
        ("blur picture.npy", 2, "give --sigma or --size"),
        ("blur --sigma 2", 2, "give an input file"),
        ("blur --sigma two picture.npy", 2, "not 'two'"),
        ("blur --sigma nan picture.npy", 2, "not 'nan'"),
        ("blur --sigma -1 picture.npy", 2, "not -1"),
        ("blur --sigma 700 picture.npy", 2, "the limit is 4095"),
        ("blur --size 4 picture.npy", 2, "must be odd"),
        ("blur --size 3 --border mirror picture.npy", 2, "reflect101|reflect"),
        ("blur --size 3 --memory lots picture.npy", 2, "such as 512M"),
        ("filter --kernel '1 2; 3' picture.npy", 2, "row 2 has 1 values"),
        ("filter --kernel '1 2' --anchor 2,0 picture.npy", 2, "outside the 2x1 kernel"),
        (f"filter --kernel '{'1 ' * 128}' picture.npy", 2, "from 1 to 127"),
        ("sobel --dx 3 picture.npy", 2, "needs a --size above 3"),
        ("corners --diff 0 picture.npy", 2, "must not be 0"),
        ("resize --scale 2 --width 9 picture.npy", 2, "give either"),
        ("slice --index ::0 picture.npy", 2, "step of 0"),
        ("slice --index 1:x picture.npy", 2, "NumPy's notation"),
        ("corners picture.npy", 2, "--draw writes a picture"),
        ("corners --radius 5 --edge 4 picture.npy", 2, "less than the radius"),
        ("run 'corners | gray' picture.npy", 2, "cannot follow corners"),
        ("run 'gray | | gray' picture.npy", 2, "empty stage"),
        ("run 'gray --x' picture.npy", 2, "gray: unknown option '--x'"),
        ('run "slice --index \'1:" picture.npy', 2, "unclosed"),
        ("run 'a\033[2Jb' picture.npy", 2, "'a?[2Jb'"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_errors(sfumo, picture, line, status, saying):
    sfumo.fails(*shlex.split(line), "-o", "out.png", status=status, saying=saying)


def test_output_errors(sfumo, picture):
    sfumo.fails("gray", "picture.npy", status=2, saying="-o")
    sfumo.fails("gray", "picture.npy", "-o", "a.xyz", status=2, saying="must end in")
    sfumo.fails("gray", "picture.npy", "-o", "absent/a.png", status=1, saying="cannot write")


def test_side_files_overwrite_nothing(sfumo, picture):
    for line in [
        "verify gray picture.npy --diff picture.npy",
        "corners picture.npy --draw ./picture.npy",
        "gray picture.npy -o a.png --trace a.png",
    ]:
        sfumo.fails(*line.split(), status=2, saying="named twice")


def test_the_environment_names_a_device(sfumo, picture):
    words = "gray", "picture.npy", "-o", "a.png", "--explain"
    assert sfumo(*words, env={**os.environ, "SFUMO_DEVICE": "reference"}).stderr.startswith(
        "device: reference"
    )


def test_help_and_docs_cover_every_stage_and_option(sfumo):
    stages = re.findall(r"^  (\w+)", sfumo("--help").stdout.split("stages:")[1], re.M)
    docs = "".join((ROOT / "docs" / name).read_text() for name in ("stages.md", "command.md"))
    assert len(stages) == 43
    for stage in stages:
        text = sfumo(stage, "--help").stdout
        assert "(null)" not in text
        options = re.findall(r"^  (--[\w-]+)", text, re.M)
        assert options
        for word in stage, *options:
            assert re.search(rf"[` ]{word}\b", docs), word


def test_devices(sfumo):
    listed = json.loads(sfumo("devices", "--json").stdout)
    assert {"cpu", "reference"} <= {device["id"] for device in listed}
    assert all(device["name"] for device in listed)
    hidden = {**os.environ, "OCL_ICD_VENDORS": str(sfumo.folder), "CUDA_VISIBLE_DEVICES": ""}
    hidden.pop("OCL_ICD_FILENAMES", None)
    table = sfumo("devices", env=hidden).stdout
    assert re.search(r"^cuda .*unavailable: \w", table, re.M)
    assert re.search(r"^opencl .*unavailable: \w", table, re.M)


def test_verify_goes_through_every_device(sfumo, picture):
    report = sfumo("verify", "blur --sigma 2", "picture.npy", "--diff", "diff.png").stdout
    passed = re.findall(r"^  (\S+) +ok +largest error 0, 0 of 6720 samples differ", report, re.M)
    listed = [device["id"] for device in json.loads(sfumo("devices", "--json").stdout)]
    assert [*passed, "reference"] == listed
    assert np.array_equal(Image.open(sfumo.folder / "diff.png"), np.zeros((40, 56)))


def test_bench(sfumo, picture, device):
    name = 'odd "name"\udcff.npy'
    np.save(sfumo.folder / name, picture[:9])
    words = "bench", "blur --size 5", "picture.npy", name, "--device", device, "--json"
    first, second = json.loads(sfumo(*words).stdout)
    assert first["device"].startswith(device.split(":")[0])
    assert second["input"] == 'odd "name"\ufffd.npy'
    for timing in "first_call", "compute", "with_transfers":
        assert first[timing]["median_ms"] > 0
        assert first[timing]["spread_ms"] >= 0
    nanoseconds = first["compute"]["median_ms"] * 1e6
    assert first["gb_per_s"] * nanoseconds == pytest.approx(2 * picture.size, 1e-3)
    assert first["gflop_per_s"] * nanoseconds == pytest.approx(20 * picture.size, 1e-3)
    assert first["share_of_copy"] == pytest.approx(first["gb_per_s"] / first["copy_gb_per_s"], 1e-2)


def test_profile_and_trace(sfumo, picture, device):
    words = "blur", "--size", 5, "picture.npy", "-o", "a.png", "--device", device
    _, *rows = sfumo(*words, "--profile", "--trace", "t.json").stderr.splitlines()
    times = [float(row.split()[0]) for row in rows]
    assert times == sorted(times, reverse=True)
    events = json.loads((sfumo.folder / "t.json").read_text())["traceEvents"]
    names = [event["name"] for event in events if not event["name"].startswith("plan")]
    work = ["blur: fixed_u8c3_5x5"]
    work = work if device.startswith("cpu") else ["upload", *work, "download"]
    assert names == ["decode NPY", *work, "encode PNG"]
    assert len(rows) == len(events)
    assert all(event["ph"] == "X" and event["dur"] > 0 for event in events)


@pytest.mark.parametrize("arguments", [["-D", "libsfumo.so"], ["-g", "libsfumo.a"]])
def test_libraries_export_the_header_and_nothing_else(arguments):
    listed = subprocess.check_output(["nm", "--defined-only", *arguments], cwd=BUILD, text=True)
    declared = re.findall(
        r"^SFUMO_API [^(]*?(sfumo_\w+)\(", (ROOT / "include/sfumo.h").read_text(), re.M
    )
    assert sorted(re.findall(r"^\w+ \w (\S+)", listed, re.M)) == sorted(declared)
