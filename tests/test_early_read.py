"""The command reads a large first page while its device starts."""

import numpy as np
import pytest
from other_gpus import RTX_3090
from other_gpus import with_cards as with_cards
from PIL import Image


@pytest.fixture
def large(sfumo):
    pixels = np.random.default_rng(0).integers(0, 256, (700, 700, 3), np.uint8)
    Image.fromarray(pixels).save(sfumo.folder / "large.png", compress_level=0)
    whole = (sfumo.folder / "large.png").read_bytes()
    (sfumo.folder / "cut.png").write_bytes(whole[: len(whole) // 2])
    return pixels


def test_the_page_arrives_whole(sfumo, large, with_cards):
    words = "run", "slice --index ::-1", "large.png", "-o", "out.npy"
    sfumo(*words, "--device", "auto", "--threads", "2", env=with_cards())
    np.testing.assert_array_equal(np.load(sfumo.folder / "out.npy"), large[::-1])


@pytest.mark.parametrize(
    ("fault", "saying"),
    [
        ({}, "sfumo: cut.png: damaged PNG"),
        ({"broken": 1}, "is broken"),
        ({"busy": 0}, "sfumo: device cuda: "),
    ],
)
def test_the_first_fault_is_the_one_told(sfumo, large, with_cards, fault, saying):
    words = "run", "blur --size 3", "cut.png", "-o", "out.npy", "--device", "cuda"
    sfumo.fails(*words, status=1, saying=saying, env=with_cards(RTX_3090, **fault))
    assert not (sfumo.folder / "out.npy").exists()
