"""--with, --also, --batch and --alpha."""

import json
import os

import numpy as np
import onnx
import pytest
import tifffile
from conftest import tree
from onnx import TensorProto, helper
from pictures import noise, profile
from PIL import Image

import sfumo as sf

DIFFERENCE = "calc", "--expr", "abs(x - b)", "--type", "u8"
BRANCHES = "run", "soft = blur --size 3; soft | calc --expr 'abs(x - b)' --type u8"


@pytest.fixture(autouse=True)
def home(sfumo, monkeypatch):
    monkeypatch.chdir(sfumo.folder)
    monkeypatch.setenv("SFUMO_DEVICE", "cpu")


def save(name, seed, shape=(9, 12, 3), **settings):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    Image.fromarray(array := noise(*shape, seed=seed)).save(name, **settings)
    return array


def load(name):
    return np.asarray(Image.open(name))


def distance(a, b):
    return np.abs(a.astype(int) - b)


def test_further_inputs_and_outputs_keep_their_metadata(sfumo):
    a, b = save("a.png", 1, dpi=(300, 300)), save("b.png", 2)
    pipeline = "half = resize --scale 0.5; calc --expr 'abs(x - b)' --type u8"
    sfumo("run", pipeline, "a.png", "--with", "b=b.png", "--also=half=h.tif", "-o", "o.png")
    assert np.array_equal(load("o.png"), distance(a, b))
    assert np.array_equal(load("h.tif"), sf.resize(a, scale=0.5))
    assert [round(Image.open(name).info["dpi"][0]) for name in ("o.png", "h.tif")] == [300, 150]


def test_numbers(sfumo):
    a = save("a.png", 1)
    values = "--with", "k=0.5", "--with", "v=1,2,-3", "--with", "m=1,2;3,4"
    sfumo("calc", "--expr", "x * k + v + m[1, 0]", *values, "a.png", "-o", "o.npy")
    assert np.array_equal(np.load("o.npy"), a * 0.5 + [1, 2, -3] + 3)


def test_pages_pair_or_one_serves_all(sfumo):
    a, b = noise(3, 9, 12, seed=1), noise(3, 9, 12, seed=2)
    for name, pages in {"a": a, "b": b, "one": b[0], "two": b[:2]}.items():
        tifffile.imwrite(f"{name}.tif", pages, photometric="minisblack", metadata=None)
    for name, other in {"b": b, "one": b[0]}.items():
        sfumo(*DIFFERENCE, "a.tif", "--with", f"b={name}.tif", "-o", "o.npy")
        assert np.array_equal(np.load("o.npy"), distance(a, other))
    sfumo(*DIFFERENCE, "a.tif", "--with", "b=b.tif", "--page", "2", "-o", "o.npy")
    assert np.array_equal(np.load("o.npy"), distance(a[1], b[1]))
    sfumo.fails(*DIFFERENCE, "a.tif", "--with", "b=two.tif", "-o", "p.tif", status=1, saying="2 pa")
    with tifffile.TiffWriter("odd.tif") as odd:
        for page in b[0], b[1], b[2, :5]:
            odd.write(page, metadata=None)
    outputs = "--also", "soft=s%d.png", "-o", "p.tif"
    sfumo.fails(*BRANCHES, "a.tif", "--with", "b=odd.tif", *outputs, status=1, saying="page 3")


def test_folders_pair_by_name_and_resume(sfumo):
    a, _, b = save("in/a.png", 1), save("in/c.png", 2), save("masks/a.tif", 3)
    words = *BRANCHES, "in", "--with", "b=masks", "--also", "soft=more/", "-o", "out/", "--resume"
    sfumo.fails(*words, status=1, saying="masks has no picture named as c.png")
    save("masks/c.png", 4)
    sfumo(*words)
    assert np.array_equal(load("out/a.png"), distance(load("more/a.png"), b))
    assert np.array_equal(load("more/a.png"), sf.blur(a, size=3))

    def rewritten():
        before = {name: os.stat(name).st_ino for name in tree(sfumo.folder)}
        sfumo(*words)
        return [name for name in tree(sfumo.folder) if os.stat(name).st_ino != before.get(name)]

    assert rewritten() == []
    save("masks/c.png", 5, compress_level=0)
    assert rewritten() == ["more/c.png", "out/c.png"]
    os.remove("more/a.png")
    assert rewritten() == ["more/a.png", "out/a.png"]
    sfumo(*BRANCHES, "in", "--with", "b=7", "--also", "soft=both/", "-o", "both")
    assert tree(sfumo.folder / "both") == ["a.png", "a.soft.png", "c.png", "c.soft.png"]


@pytest.mark.parametrize(
    ("words", "status", "saying"),
    [
        ("--with b=b.png -o b.png", 2, "b.png"),
        ("--with b=b.png --also soft=b.png -o o.png", 2, "b.png"),
        ("--with b=b.png --also soft=a.png -o o.png", 2, "a.png"),
        ("--with b=b.png --also soft=./o.png -o o.png", 2, "named twice"),
        ("--with b=b.png --also soft=no/s.png -o o.png", 1, "no/s.png"),
        ("--with b=b.png --also soft=s.xyz -o o.png", 2, "s.xyz"),
        ("--with b=b.png --also sofa=s.png -o o.png", 2, "'sofa'"),
        ("--with b=b.png --also soft -o o.png", 2, "NAME=FILE"),
        ("b.png --with b=1 --also soft=s.png -o out/", 2, "need a folder"),
        ("--with b=1 --with c=2 -o o.png", 2, "nothing reads"),
        ("--with b=1,2;3 -o o.png", 2, "different lengths"),
        ("--with b=absent.png -o o.png", 1, "absent.png"),
        ("--with b=b.y4m -o o.png", 2, "video"),
        ("--with b=wide.png -o o.png", 1, "colour profile"),
        ("--with b=1 --batch nhwc -o o.npy", 2, "NPY"),
    ],
)
def test_refusals(sfumo, words, status, saying):
    a, b = save("a.png", 1), save("b.png", 2)
    save("wide.png", 3, icc_profile=profile(1.0, (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)))
    sfumo.fails(*BRANCHES, "a.png", *words.split(), status=status, saying=saying)
    assert np.array_equal([load("a.png"), load("b.png")], [a, b])


def test_video_with_a_still_mask(sfumo):
    frames, mask = noise(2, 8, 12, 3), save("m.png", 2, (8, 12))
    masked = "calc", "--expr", "where(m > 127, x, 0)", "--type", "u8", "--with", "m=m.png", "-"
    raw = sfumo(*masked, "--raw", "12x8", "-o", "-", input=frames.tobytes(), text=False).stdout
    assert raw == (frames * (mask > 127)[..., None]).tobytes()
    y4m = b"YUV4MPEG2 W12 H8 F25:1 Cmono XCOLORRANGE=FULL\nFRAME\n" + frames[0, ..., 0].tobytes()
    result = sfumo(*masked, "-o", "-", input=y4m, text=False).stdout
    assert result.endswith((frames[0, ..., 0] * (mask > 127)).tobytes())
    (sfumo.folder / "v.y4m").write_bytes(y4m)
    words = "run", "g = gray; box", "v.y4m", "--also", "g=g.png", "-o", "o.y4m"
    sfumo.fails(*words, status=2, saying="no --also")


def test_batches(sfumo):
    stack = noise(3, 24, 30, 3)
    stack[1] = 0
    expected = np.stack([sf.box(item) for item in stack])
    assert np.array_equal(sfumo.apply("box", stack, "cpu", "--batch", "nhwc"), expected)
    planar = sfumo.apply("box", stack.transpose(0, 3, 1, 2), "cpu", "--batch", "nchw")
    assert np.array_equal(planar, expected.transpose(0, 3, 1, 2))
    tables = sfumo.apply("corners", stack, "cpu", "--batch", "nhwc")
    for table, item in zip(tables, stack, strict=True):
        assert np.array_equal(table[~np.isnan(table[:, 0])], sf.corners(item))
    rows = sfumo("corners", "in.npy", "--batch", "nhwc").stdout.splitlines()[1:]
    assert len(rows) == np.isfinite(tables[..., 0]).sum()
    assert {row.split(",")[0] for row in rows} == {"in.npy[0]", "in.npy[2]"}
    sfumo.fails("box", "in.npy", "--batch", "nhwc", "-o", "o.tif", status=2, saying="write .npy")
    assert " ok " in sfumo("verify", "corners", "in.npy", "--batch=nhwc", "--device=cpu").stdout


def test_alpha_for_a_whole_pipeline(sfumo):
    a = save("a.png", 1, (9, 12, 4))
    sfumo("run", "box", "a.png", "--alpha", "straight", "-o", "straight.png")
    sfumo("run", "box", "a.png", "-o", "weighted.png")
    assert np.array_equal(load("straight.png"), sf.box(a))
    assert not np.array_equal(load("weighted.png"), sf.box(a))


def test_a_models_further_outputs_are_written(sfumo):
    heads = {"main": "Relu", "/side:0": "Sigmoid", "odd": "Det"}
    nodes = [helper.make_node(op, ["x"], [name]) for name, op in heads.items()]
    x, *outputs = (
        helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 4]) for n in ["x", *heads]
    )
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], outputs)), "m.onnx")
    np.save("a.npy", a := np.float32([[-1, 0, 1, 2]]))
    infer = "infer", "--model", "m.onnx", "a.npy"
    assert "'odd' is left out" in sfumo(*infer, "a.npy", "-o", "o.npy").stderr
    assert np.array_equal(np.load("o.npy"), np.maximum([*a, *a], 0))
    assert np.allclose(np.load("o._side_0-2.npy"), 1 / (1 + np.exp(-a)), atol=1e-5)
    assert "'/side:0' is left out" in sfumo(*infer).stderr
    sfumo(*infer, "--also", "/side:0=side.csv")
    assert (sfumo.folder / "side.csv").read_text().startswith("name,/side:0_0,")
    assert "of 8 samples" in sfumo("verify", "infer --model m.onnx", "a.npy", "--device=cpu").stdout


def test_verify_and_bench_take_every_port(sfumo):
    save("a.png", 1), save("b.png", 2)
    words = BRANCHES[1], "a.png", "--with", "b=b.png", "--also", "soft", "--device"
    assert f"0 of {2 * 9 * 12 * 3} samples differ" in sfumo("verify", *words, "cpu").stdout
    (result,) = json.loads(sfumo("bench", *words, "reference", "--json").stdout)
    moved = result["gb_per_s"] * result["compute"]["median_ms"] * 1e6
    assert moved == pytest.approx(4 * 9 * 12 * 3, rel=1e-3)
