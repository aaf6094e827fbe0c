"""Several devices on one job. test_team.c tests how the work is dealt out."""

import json
import re

import numpy as np
import pytest
from other_gpus import RTX_3090, launches
from other_gpus import with_cards as with_cards

import sfumo as package

WIDE = "blur --size 31"


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(1, 256, (height, width, 3), np.uint8)


def shares(done):
    """The percentage of each device, in the list's order."""
    return [float(share) for share in re.findall(r"^share: .* did (.*)% ", done.stderr, re.M)]


def fill(folder, count, height, width):
    folder.mkdir()
    for n in range(count):
        np.save(folder / f"{n:02}.npy", noise(height + n % 3, width, n))


def test_a_folder_is_shared(sfumo, device):
    fill(sfumo.folder / "in", 24, 200, 300)
    sfumo("run", WIDE, "in", "-o", "alone", "--device", "cpu")
    done = sfumo("run", WIDE, "in", "-o", "out", "--device", f"cpu,{device}", "--explain")
    assert len(shares(done)) == 2
    for path in (sfumo.folder / "alone").iterdir():
        assert path.read_bytes() == (sfumo.folder / "out" / path.name).read_bytes()
    assert min(shares(done)) > 0


def test_tables_stay_in_order(sfumo):
    fill(sfumo.folder / "in", 12, 40, 50)
    done = sfumo("stats", "in", "--device", "cpu,reference", "--explain")
    assert done.stdout == sfumo("stats", "in").stdout
    assert min(shares(done)) > 0


def test_the_shares_are_what_the_devices_did(sfumo, with_cards):
    """The mock computes nothing, so its rows are black."""
    np.save(sfumo.folder / "in.npy", noise(640, 900))
    words = "run", WIDE, "in.npy", "-o"
    sfumo(*words, "alone.npy")
    done = sfumo(*words, "out.npy", "--device", "cpu,cuda", "--explain", env=with_cards(RTX_3090))
    alone, out = (np.load(sfumo.folder / name) for name in ("alone.npy", "out.npy"))
    on_cpu = 100 * np.mean((alone == out).all((1, 2)))
    assert 0 < on_cpu < 100
    assert shares(done) == pytest.approx([on_cpu, 100 - on_cpu], abs=0.06)


@pytest.mark.parametrize("names", ["cuda:0,cuda:1", "cuda:1,cuda:1"])
def test_cards_share_a_picture(sfumo, with_cards, names):
    np.save(sfumo.folder / "in.npy", noise(640, 900))
    words = "run", WIDE, "in.npy", "-o", "out.npy", "--trace", "trace.json", "--explain"
    done = sfumo(*words, env=with_cards(RTX_3090, RTX_3090) | {"SFUMO_DEVICE": names})
    events = json.loads((sfumo.folder / "trace.json").read_text())["traceEvents"]
    assert {event["cat"] for event in events} == {"host", *names.split(",")}
    assert min(shares(done)) > 0


def test_a_network_is_shared(sfumo):
    picture = noise(256, 192)
    alone = sfumo.apply("upscale", picture)
    done = sfumo("upscale", "in.npy", "-o", "out.npy", "--device", "cpu,cpu", "--explain")
    assert np.abs(np.load(sfumo.folder / "out.npy") - alone.astype(int)).max() <= 1
    assert min(shares(done)) > 0


def test_a_slow_device_gives_its_work_back(sfumo):
    """The reference would take a minute."""
    np.save(sfumo.folder / "in.npy", noise(512, 512))
    done = sfumo("upscale", "in.npy", "-o", "out.npy", "--device", "reference,cpu", "--explain")
    assert shares(done)[0] < 5  # its first part is a sixteenth


def test_an_overflow_on_any_member_repeats_the_job_in_fp32(sfumo, with_cards):
    picture = noise(256, 192)
    np.save(sfumo.folder / "in.npy", picture)
    log = sfumo.folder / "log"
    words = "upscale", "in.npy", "-o", "out.npy", "--device", "cpu,cuda", "--explain"
    done = sfumo(*words, env=with_cards(RTX_3090, overflow=1, log=log))
    assert launches(log)
    assert shares(done)[1] > 0


def test_a_member_that_fails_fails_the_job(sfumo, with_cards):
    np.save(sfumo.folder / "in.npy", noise(640, 900))
    words = "run", WIDE, "in.npy", "-o", "out/", "--device"
    cards = with_cards(RTX_3090, RTX_3090, busy=1)
    sfumo.fails(*words, "cuda:0,cuda:1", status=1, saying="sfumo: device cuda:1: ", env=cards)
    sfumo.fails(*words, "cpu,cuda", status=1, saying="cuda:0: ", env=with_cards(RTX_3090, broken=1))


@pytest.mark.parametrize(
    ("names", "saying"),
    [
        ("cpu,", "in full"),
        ("cuda:0,1", "'1' is none"),
        ("cpu,auto", "'auto' is none"),
        ("cpu,gpu", "device gpu: not one of"),
        (",".join(["cpu"] * 17), "up to 16"),
    ],
)
def test_a_wrong_list_is_refused(sfumo, picture, names, saying):
    sfumo.fails("gray", "picture.npy", "-o", "o.png", "--device", names, status=2, saying=saying)
    sfumo("verify", "gray", "picture.npy", "--device", names, status=2)


def test_verify_and_bench_take_each_in_turn(sfumo, picture):
    words = "gray", "picture.npy", "--device", "cpu, reference"
    lines = sfumo("verify", *words).stdout.splitlines()[1:]
    assert [line.split()[:2] for line in lines] == [["cpu", "ok"], ["reference", "ok"]]
    results = json.loads(sfumo("bench", *words, "--json").stdout)
    assert [result["device"] for result in results] == ["cpu", "reference"]


def test_python_takes_a_list():
    picture = noise(640, 900)
    pipeline = package.Pipeline(WIDE, device="cpu,cpu")
    assert "shared: by cpu, cpu" in pipeline.explain(picture)
    assert np.array_equal(pipeline(picture), package.Pipeline(WIDE)(picture))
    with pytest.raises(ValueError, match="one at a time"):
        pipeline.verify(picture)
