"""sfumo compile and --binary, under the strict layer. $STRICT_BOARD names the platform."""

import os
import re
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import BUILD, ROOT, Command
from PIL import Image

POCL = "Portable Computing Language"
PLATFORM = os.environ.get("STRICT_BOARD", POCL)
LAYER = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/libstrict.so")}
STRICT = {**LAYER, "STRICT_BOARD": PLATFORM}
HEADER = struct.Struct("<8sIIQQ")


def compile_to(folder, *options):
    Command(folder)("compile", "--device", f"opencl:{PLATFORM}", "-o", "k.bin", *options)
    return folder / "k.bin"


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return compile_to(tmp_path_factory.mktemp("default"))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The design that docs/fpga.md works out."""
    options = "--kernels separable --pixels 4 --max-taps 7 --max-channels 1 --max-bits 8"
    return compile_to(tmp_path_factory.mktemp("small"), *options.split())


def verify(sfumo, pipeline, file, binary, *options):
    """The lines after the verdict, which tell what fell back."""
    done = sfumo("verify", pipeline, file, "--binary", binary, *options, env=STRICT)
    assert "strict board" not in done.stderr
    _, verdict, *notes = done.stdout.splitlines()
    assert re.match(r"  opencl:\d+ +ok +largest error 0, 0 of [1-9]\d* samples differ", verdict)
    return [note.strip() for note in notes]


def blur_words(binary):
    return "blur", "--size", 3, "picture.npy", "-o", "out.npy", "--binary", binary


def test_a_1080p_photograph_matches_the_reference(sfumo, binary, small, data):
    photo = np.asarray(Image.open(data / "exif/Portrait_6.jpg"))[:1080]
    frame = np.hstack([photo, photo[:, :-121:-1]])
    assert frame.shape == (1080, 1920, 3)
    np.save(sfumo.folder / "rgb.npy", frame)
    np.save(sfumo.folder / "grey.npy", frame[..., 1])
    for pipeline, file in [
        ("blur --sigma 2", "rgb.npy"),
        ("box --size 5 | slice --index '::-1, 7:-9'", "rgb.npy"),
        ("filter --kernel '0 -1 0; -1 5 -1; 0 -1 0'", "rgb.npy"),
        ("sobel --dx 1 --type f32 | blur --sigma 1.1 | laplacian", "grey.npy"),
        ("corners", "grey.npy"),
    ]:
        assert verify(sfumo, pipeline, file, binary) == []
    assert verify(sfumo, "blur --sigma 1", "grey.npy", small) == []


def test_a_small_design_says_what_it_lacks(sfumo, small, picture):
    np.save(sfumo.folder / "u8.npy", picture[..., 0])
    np.save(sfumo.folder / "u16.npy", picture[..., 0].astype(np.uint16) * 257)
    assert verify(sfumo, "blur --sigma 1 | box | sobel --dx 1 --type s16", "u8.npy", small) == []
    for pipeline, file, why in [
        ("blur --sigma 2", "u8.npy", "more taps than --max-taps"),
        ("box", "picture.npy", "more channels than --max-channels"),
        ("box", "u16.npy", "--max-bits 16"),
        ("sepfilter --kx 0.5", "u8.npy", "built without the kernel separable_float"),
        ("corners", "u8.npy", "built without the kernel corners"),
        ("resize --scale 2", "u8.npy", "no FPGA kernel does this"),
    ]:
        reason, nothing = verify(sfumo, pipeline, file, small)
        assert "falls back to cpu: " in reason
        assert why in reason
        assert nothing.startswith("nothing ran on opencl:")


def test_a_pipeline_is_shared_with_pocl(sfumo, small, picture):
    """Under the layer, PoCL cannot be both the board and a device with a compiler."""
    pipeline = "gray | blur --sigma 1 | resize --scale 2 | sobel --dx 1"
    done = sfumo(
        *("run", pipeline, "picture.npy", "-o", "shared.npy", "--explain", "--profile"),
        *("--device", f"opencl:{PLATFORM}", "--binary", small, "--fallback", f"opencl:{POCL}"),
        env=None if PLATFORM == POCL else STRICT,
    )
    assert np.array_equal(
        np.load(sfumo.folder / "shared.npy"), sfumo.apply(pipeline, picture, "reference")
    )
    names = dict(line.split(None, 1) for line in sfumo("devices").stdout.splitlines())
    ran_on = {
        stage: names[device]
        for device, stage in re.findall(r" (opencl:\d+) +(\w+): \w+$", done.stderr, re.M)
    }
    assert PLATFORM in ran_on["blur"]
    assert PLATFORM in ran_on["sobel"]
    assert POCL in ran_on["gray"]
    assert POCL in ran_on["resize"]
    assert done.stderr.count(", the fallback:\n") == 2
    assert re.search(r"^note: +resize \(resample\) falls back to opencl:\d", done.stderr, re.M)


def test_bench_checks_and_times_a_board(sfumo, small, picture):
    np.save(sfumo.folder / "u8.npy", picture[..., 0])
    done = sfumo("bench", "box", "u8.npy", "--binary", small, env=STRICT)
    assert "verified" in done.stdout
    assert "with transfers" in done.stdout


def test_bad_files_never_reach_the_driver(sfumo, small, picture):
    good = small.read_bytes()
    magic, version, identity_size, size, checksum = HEADER.unpack_from(good)
    assert (magic, version) == (b"sfumobin", 1)
    assert HEADER.size + identity_size + size == len(good)
    body = good[HEADER.size :]
    assert fnv1a(body) == checksum
    other = b"X" + body[1:]
    for content, saying in [
        (b"", "not a file from 'sfumo compile'"),
        (b"S" + good[1:], "not a file from 'sfumo compile'"),
        (good[:20], "damaged: it ends within its header"),
        (good[:-1], "damaged: its length"),
        (good + b"\0", "damaged: its length"),
        (good[:-99] + bytes([good[-99] ^ 1]) + good[-98:], "damaged: its checksum"),
        (HEADER.pack(magic, 1, 2**32 - 1, size, checksum) + body, "damaged: its length"),
        (HEADER.pack(magic, 2, identity_size, size, checksum) + body, "format is version 2"),
        (HEADER.pack(magic, 1, identity_size, size, fnv1a(other)) + other, "another device"),
    ]:
        (sfumo.folder / "bad.bin").write_bytes(content)
        sfumo.fails(*blur_words("bad.bin"), status=1, saying=saying, env=STRICT)
    sfumo.fails(*blur_words("absent.bin"), status=1, saying="absent.bin: cannot read", env=STRICT)


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def test_a_vendors_file_goes_to_the_driver_as_it_is(sfumo, picture):
    (sfumo.folder / "k.xclbin").write_bytes(b"xclbin2\0" + bytes(1000))
    sfumo.fails(*blur_words("k.xclbin"), status=1, saying="the driver does not take", env=STRICT)


def build(source):
    """The driver's binary, and the file that release 76952f1's `compile -o` makes of it."""
    done = subprocess.run(
        [sys.executable, ROOT / "tests/build_opencl.py", PLATFORM],
        input=source.encode(),
        capture_output=True,
        check=True,
    )
    built, identity = done.stdout, done.stderr.splitlines()[-1] + b", -cl-std=CL1.2 -w\0"
    head = HEADER.pack(b"sfumobin", 1, len(identity), len(built), fnv1a(identity + built))
    return built, head + identity + built


def build_emitted(sfumo, old="", new=""):
    """Builds the emitted source, edited, as a vendor's compiler would, and returns the file."""
    sfumo("compile", "--emit", ".", "--kernels", "slice")
    source = (sfumo.folder / "sfumo.cl").read_text()
    assert old in source
    bare, wrapped = build(source.replace(old, new))
    # Only the emulator's binaries are ELF files, as an .aocx is.
    (sfumo.folder / "k.aocx").write_bytes(wrapped if PLATFORM == POCL else bare)
    return "k.aocx"


def test_a_binary_of_the_first_interface_loads_and_verifies(sfumo, picture):
    """A driver's binary suits only one machine, so this builds it from the source that release
    76952f1 emitted with its default design. Never edit that source."""
    _, wrapped = build((ROOT / "tests/stored/fpga-interface-1.txt").read_text())
    (sfumo.folder / "old.bin").write_bytes(wrapped)
    np.save(sfumo.folder / "grey.npy", picture[..., 1])
    np.save(sfumo.folder / "u16.npy", picture.astype(np.uint16) * 257)
    for file, *stages in [
        (
            "picture.npy",
            "slice --index '::-1, 2:, ::-1'",
            "blur --sigma 1 --border wrap",
            "box --size 4x3 --border constant --border-value 77",
            "sobel --dx 1 --type s16 --border reflect",
            "filter --kernel '0.3 1; -1.5 2' --delta 0.5 --type f32 --border replicate",
            "blur --sigma 1",
        ),
        ("u16.npy", "filter --kernel '0 -1 0; -1 5 -1; 0 -1 0' --delta 3", "slice --index ::2"),
        ("grey.npy", "corners --diff 8"),
    ]:
        assert verify(sfumo, " | ".join(stages), file, "old.bin") == []


def test_emitted_source_builds_and_verifies(sfumo, picture):
    assert verify(sfumo, "slice --index ::-1", "picture.npy", build_emitted(sfumo)) == []


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ("#define SF_FPGA_INTERFACE 1", "#define SF_FPGA_INTERFACE 2", "interface version 2"),
        ("#define PIXELS 4", "#define PIXELS 0", "an impossible design"),
        ("(sfumo_describe,", "(another,", "does not take it as sfumo's kernels"),
    ],
)
def test_other_kernels_are_refused(sfumo, picture, old, new, saying):
    file = build_emitted(sfumo, old, new)
    sfumo.fails(*blur_words(file), status=1, saying=saying, env=STRICT)


def test_a_kernel_that_never_ends_does_not_hold_the_process(sfumo, picture):
    spin = "while (*(volatile GLOBAL const uchar *)in | 1) *(volatile GLOBAL uchar *)out = 0;"
    file = build_emitted(sfumo, "long index[8]", spin + "long index[8]")
    words = "slice", "--index", "1:", "picture.npy", "-o", "a.npy", "--binary", file
    saying = "kernel sfumo_slice did not finish"
    sfumo.fails(*words, "--timeout", 3, status=1, saying=saying, env=STRICT, timeout=30)


@pytest.mark.parametrize("profile", [[], ["--profile"]])
def test_a_hung_board_gives_an_error_and_a_clean_exit(sfumo, small, picture, profile):
    np.save(sfumo.folder / "picture.npy", picture[..., 0])
    sfumo(*blur_words(small), env=STRICT)
    (sfumo.folder / "out.npy").unlink()
    hung = {**STRICT, "STRICT_HANG": "separable"}
    done = sfumo(*blur_words(small), "--timeout", 2, *profile, status=1, env=hung, timeout=60)
    assert "kernel sfumo_separable did not finish in 2 s, so the device is lost" in done.stderr
    assert not (sfumo.folder / "out.npy").exists()


def test_a_timeout_guards_a_device_with_a_compiler(sfumo, picture):
    words = "gray", "picture.npy", "--device", f"opencl:{POCL}", "-o"
    sfumo(*words, "fine.npy", "--timeout", 60)
    expected = sfumo.apply("gray", picture, "reference")
    assert np.array_equal(np.load(sfumo.folder / "fine.npy"), expected)
    hung = {**LAYER, "STRICT_BOARD": "none", "STRICT_HANG": "gray"}
    start = time.monotonic()
    sfumo.fails(*words, "a.npy", "--timeout", 1, status=1, saying="kernel gray", env=hung)
    assert 1 < time.monotonic() - start < 30


def test_emitted_source_stands_alone(sfumo):
    options = "--kernels separable,slice --pixels 8 --max-width 960 --max-taps 5 --max-bits 8"
    report = sfumo("compile", "--emit", "a/b", *options.split()).stdout
    assert report.startswith("Arithmetic, not measurement")
    # Two strips of 120 words and one that leads in, for 1084 rows; four lines of 121 x 24 bytes.
    assert re.search(rf"separable +5x5 +11.3 KiB +{2 * 121 * 1084 / 240e3:.2f} ms", report)
    folder = sfumo.folder / "a/b"
    source = subprocess.run(
        ["cc", "-E", "-P", "-nostdinc", "-Werror", "-xc", "sfumo.cl"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    kernels = re.findall(r"void (sfumo_\w+)", source)
    assert kernels == ["sfumo_describe", "sfumo_separable", "sfumo_slice"]
    assert not re.findall(r"\b(?:MAX|SF)_\w+", source)
    assert re.findall(r"-k (\w+)", (folder / "amd.sh").read_text()) == kernels
    assert "sfumo.cl -o sfumo.aocx" in (folder / "intel.sh").read_text()
    for script in "amd.sh", "intel.sh":
        subprocess.run(["sh", "-n", folder / script], check=True)


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ("compile", "give -o FILE"),
        ("compile -o k.bin --device cpu", "needs an OpenCL --device"),
        ("compile --emit out --kernels separable,blur", "'blur' is not one of"),
        ("compile --emit out --pixels 33", "--pixels must be from 1 to 32"),
        ("compile --emit out --max-bits 12", "8 or 16"),
        ("gray picture.npy -o a.npy --device cpu --binary k.bin", "only an OpenCL device"),
        ("gray picture.npy -o a.npy --fallback cpu", "only for a device with a binary"),
        ("gray picture.npy -o a.npy --timeout -1", "--timeout"),
    ],
)
def test_wrong_usage(sfumo, picture, words, saying):
    sfumo.fails(*words.split(), status=2, saying=saying)


def test_a_board_without_a_binary_or_a_fallback(sfumo, small, picture):
    words = "gray", "picture.npy", "-o", "a.npy", "--device", "opencl:accelerator"
    sfumo.fails(*words, status=1, saying="needs --binary", env=STRICT)
    words += "--binary", small, "--fallback", "opencl:63"
    sfumo.fails(*words, status=1, saying="its fallback: device opencl:63", env=STRICT)
