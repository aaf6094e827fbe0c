"""The stand-in for waifu2x-converter-cpp."""

import subprocess

import cv2
import numpy as np
import pytest
from conftest import BUILD, tree
from PIL import Image


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED).astype(int)


@pytest.mark.parametrize(
    ("expected", "source", "folder", "flags"),
    [
        ("cat_scale2", "cat", "rgb", "-m scale"),
        ("cat_scale1.5", "cat", "rgb", "-m scale --scale-ratio 1.5"),
        ("cat_scale3", "cat", "rgb", "-m scale --scale-ratio 3"),
        ("cat_scale4", "cat", "rgb", "--mode scale --scale_ratio 4"),
        ("cat_scale2_tta", "cat", "rgb", "-m scale -t 1"),
        ("cat16_scale2", "cat16", "rgb", "-m scale"),
        ("cat_y_scale2", "cat", "y", "-m scale"),
        ("astronaut_noise1", "astronaut_q40", "rgb", "-m noise --noise-level 1"),
        ("astronaut_noise1_scale2", "astronaut_q40", "rgb", "-m noise_scale"),
    ],
)
def test_goldens(sfumo, data, models, expected, source, folder, flags):
    golden = data / "golden/w2x"
    words = [
        "--model-dir",
        models / "vgg_7" / folder,
        "-i",
        golden / f"in/{source}.png",
        "-o",
        "o.png",
    ]
    assert not sfumo("w2xc", *words, *flags.split()).stderr
    error = read(sfumo.folder / "o.png") - read(golden / f"out/{expected}.png")
    assert np.abs(error).max() <= (4 if source == "cat16" else 1)


@pytest.fixture
def w2xc(sfumo, picture):
    """Runs on cat.png unless told otherwise, and returns the new files."""
    (sfumo.folder / "in/sub").mkdir(parents=True)
    for name in "cat.png", "in/a.png", "in/sub/b.jpg":
        Image.fromarray(cv2.GaussianBlur(picture, (0, 0), 1)[:20, :24]).save(sfumo.folder / name)

    def run(line=""):
        before = set(sfumo.folder.rglob("*.*"))
        run.done = sfumo("w2xc", "-i", "cat.png", *line.split())
        return sorted(
            str(path.relative_to(sfumo.folder)) for path in set(sfumo.folder.rglob("*.*")) - before
        )

    return run


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("", ["cat_[L1][x2.00].png"]),
        ("-m noise --noise-level 3", ["cat_[L3].png"]),
        ("-m scale --scale-ratio 1.25 --tta 1 -f jpg", ["cat_[x1.25][T].jpg"]),
        ("-o big --output-format webp", ["big.webp"]),
        ("--output new/", ["new/cat_[L1][x2.00].png"]),
        ("-o new/ -a 0", ["new/cat.png"]),
        ("--input in", ["in/a_[L1][x2.00].png"]),
        ("-r 1 -q 20 -f jpg -o big.png", ["big.png"]),
        ("-a 0 -f webp", ["cat.webp"]),
        ("-i in -r 1 -a 0 -f webp", ["in/a.webp", "in/sub/b.webp"]),
        ("-i in -r 1", ["in/a_[L1][x2.00].png", "in/sub/b_[L1][x2.00].png"]),
        ("-i in --recursive-directory 1 --auto-naming 0 -o new", ["new/a.png", "new/b.png"]),
        ("-i in -r 1 -g 1 -a 0 -o new", ["new/a.png", "new/sub/b.png"]),
        ("-i in -r 1 --generate-subdir 0 -a 0 -o new", ["new/a.png", "new/b.png"]),
    ],
)
def test_output_names(w2xc, line, names):
    assert w2xc(line) == names


def test_it_is_upscale_with_the_built_in_models(sfumo, w2xc):
    w2xc("-o a.png --noise-level 2")
    assert "built-in models" in w2xc.done.stderr
    sfumo("upscale", "--noise", 2, "cat.png", "-o", "b.png")
    assert np.array_equal(read(sfumo.folder / "a.png"), read(sfumo.folder / "b.png"))


@pytest.mark.parametrize("ratio", [1, 0.7])
def test_shrinking_is_bilinear_rounds_down_and_needs_no_model(sfumo, w2xc, ratio):
    w2xc(f"-m scale --scale-ratio {ratio} --model-dir in -t 1 -o small.png")
    size = int(24 * ratio), int(20 * ratio)
    expected = cv2.resize(np.float32(read(sfumo.folder / "cat.png")), size)
    assert np.abs(read(sfumo.folder / "small.png") - expected).max() < 0.51


@pytest.mark.parametrize("flag", ["-s", "--silent", "-v 1", "--log-level 0"])
def test_silence(w2xc, flag):
    assert w2xc(flag)
    assert not w2xc.done.stderr


@pytest.mark.parametrize("flag", ["-z", "--resume"])
def test_resume(sfumo, w2xc, flag):
    (name,) = w2xc("-i in")
    (sfumo.folder / name).write_text("kept")
    assert not w2xc(f"-i in {flag}")
    assert (sfumo.folder / name).read_text() == "kept"
    assert not w2xc("-i in")
    assert read(sfumo.folder / name).shape == (40, 48, 3)


def test_results_can_be_converted_again(w2xc):
    w2xc("-i in -o once")
    assert w2xc("-i once -o twice") == ["twice/a_[L1][x2.00]_[L1][x2.00].png"]


def test_quality_and_compression(sfumo, w2xc):
    def written(line):
        w2xc(line)
        return (sfumo.folder / line.split()[1]).read_bytes()

    assert (
        written("-o a.jpg") == written("-o a.jpg -q 90") != written("-o a.jpg --image-quality 20")
    )
    assert written("-o a.webp") == written("-o a.webp -q 101") != written("-o a.webp -q 100")
    assert b"VP8L" in written("-o a.webp")
    assert (
        len(written("-o a.png -c 0")) > 40 * 48 * 3 > len(written("-o a.png --png-compression 9"))
    )


@pytest.mark.parametrize("name", ["a.avif", "a.jxl"])
def test_quality_in_the_newer_formats(sfumo, w2xc, name):
    def pixels(line):
        w2xc(line)
        sfumo("slice", "--index", ":", line.split()[1], "-o", "back.npy")
        return np.load(sfumo.folder / "back.npy").astype(int)

    exact = pixels("-o a.png")
    errors = [
        abs(pixels(f"-o {name} {q}") - exact).mean() for q in ("", "-q 101", "-q 90", "-q 20")
    ]
    assert 0 == errors[0] == errors[1] < errors[2] < errors[3]


def test_processors_threads_and_blocks(sfumo, w2xc):
    def plan(line):
        w2xc(f"-v 4 {line}")
        return w2xc.done.stderr

    listed = sfumo("w2xc", "-l").stdout
    assert listed == sfumo("w2xc", "--list-processor").stdout
    number, name = listed.splitlines()[1].split(": ")
    assert f"device: {name} " in plan(f"-p {number}")
    assert "device: cpu" in plan("--disable-gpu --processor -1")
    assert "device: opencl" in plan("--force-OpenCL")
    assert "4 tiles of 24x20" in plan("--block-size 24")
    few, many = (
        float(plan(f"--disable-gpu {jobs}").split("arena:")[1].split()[0])
        for jobs in ("-j 1", "--jobs 8")
    )
    assert few < many  # each thread has its own scratch memory


@pytest.mark.parametrize(
    ("flag", "saying"),
    [
        ("--version", "sfumo 0."),
        ("-h", "--noise-level"),
        ("--help", "--tta"),
        ("--list-supported-formats", ".webp"),
        ("--list-opencv-formats", ".png"),
    ],
)
def test_information_through_a_link(sfumo, flag, saying):
    (link := sfumo.folder / "waifu2x-converter-cpp").symlink_to(BUILD / "sfumo")
    assert saying in subprocess.check_output([link, flag], text=True)


@pytest.mark.parametrize(
    ("line", "status", "saying"),
    [
        ("", 2, "give the input"),
        ("-i absent.png", 1, "absent.png: cannot read"),
        ("-i cat.png -a 0", 2, "cat.png would be overwritten"),
        ("-i cat.png -m bigger", 2, "noise|scale|noise-scale"),
        ("-i cat.png -p 60", 2, "no processor 60"),
        ("-i cat.png --disable-gpu --force-OpenCL", 2, "give either"),
        ("-i cat.png -p 0 --force-OpenCL", 2, "leave out -p or --force-OpenCL"),
        ("-i cat.png -f xyz", 2, "must end in"),
        ("-i cat.png --model-dir in", 1, "has no noise1_model"),
        ("-i cat.png --model-dir absent", 1, "is not a folder"),
    ],
)
def test_errors(sfumo, w2xc, line, status, saying):
    sfumo.fails("w2xc", "-s", *line.split(), status=status, saying=saying)


def test_a_result_is_known_by_its_suffix_and_an_original_is_spared(sfumo, w2xc):
    (result := sfumo.folder / "cat_[L1][x2.00].png").write_text("from the other tool")
    w2xc("-z")
    assert read(result).shape == (40, 48, 3)
    (sfumo.folder / "in/sub/b.png").write_text("precious")
    sfumo.fails("w2xc", "-s", "-i", "in/sub/b.jpg", "-a", 0, status=2, saying="may be an original")


def test_its_naming_is_open_to_any_stage(sfumo, w2xc):
    sfumo("gray", "in", "--recursive", "--flatten", "--suffix", "-grey", "-o", "new")
    assert tree(sfumo.folder / "new") == ["a-grey.png", "b-grey.jpg"]
    for _ in range(2):
        sfumo("gray", "in", "--recursive", "--suffix", "2")
        assert tree(sfumo.folder / "in") == ["a.png", "a2.png", "sub/b.jpg", "sub/b2.jpg"]


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("cat.png --suffix 2 -o big.png", "--suffix is for"),
        ("cat.png --suffix /../2", "another folder"),
        ("in --flatten -o new", "--flatten is for"),
        ("in --recursive --flatten --suffix 2", "--flatten is for"),
        ("cat.png -o big.png --mirror 10", "--mirror is for a --model"),
        ("cat.png -o big.png --once", "--once is for a --model"),
        ("cat.png -o big.png --mirror 10 --border wrap", "give either"),
    ],
)
def test_ordinary_options_that_would_do_nothing(sfumo, w2xc, line, saying):
    sfumo.fails("upscale", *line.split(), status=2, saying=saying)
