"""sfumo models, and models that are found by name."""

import json
import os

import numpy as np
import pytest
from checkpoints import compact, tensors, zipped
from graphs import Graph


def install(path, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(zipped(tensors(compact(**settings))))


@pytest.fixture
def home(sfumo, monkeypatch):
    monkeypatch.setenv("HOME", str(sfumo.folder))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.delenv("SFUMO_MODELS", raising=False)
    return sfumo.folder


def test_a_name_is_looked_for_here_then_in_the_list_then_at_home(sfumo, home, picture, monkeypatch):
    monkeypatch.setenv("SFUMO_MODELS", os.pathsep.join(["absent", "", "first", "second"]))
    places = ".local/share/sfumo/models/2x.Mine.pth", "second/2x.Mine.pt", "first/2x.Mine.pth"
    for scale, place in enumerate([*places, "2x.Mine"], 1):
        install(home / place, scale=scale)
        assert len(sfumo.apply("upscale --model 2x.Mine", picture)) == scale * len(picture)
    assert len(sfumo.apply("upscale --model 2x.Mine.pt", picture)) == 2 * len(picture)
    words = "upscale", "picture.npy", "-o", "no.npy", "--model"
    sfumo.fails(*words, "other", status=1, saying="no model of that name is installed")
    sfumo.fails(*words, "./2x.Mine.pt", status=1, saying="No such file")


def test_describing(sfumo, home):
    install(home / "all/grey.pth", channels=1, scale=3)
    g = Graph([1, 3, 8, 8])
    pooled = g.GlobalAveragePool(g.Conv("x", np.ones((5, 3, 1, 1), np.float32)))
    (home / "all/pool.onnx").write_bytes(g.model(pooled).SerializeToString())
    (home / "all/config.json").write_text(' {"settings": 1}')
    (home / "all/notes.txt").write_text("not a model")
    grey, pool = json.loads(sfumo("models", "--json", "all").stdout)
    assert grey["architecture"].startswith("Compact")
    assert (grey["path"], grey["scale"], grey["channels"]) == ("all/grey.pth", 3, 1)
    assert grey["weights"] == pytest.approx(sum(a.size for a in compact(1, 4, 3).values()), abs=8)
    assert grey["multiply_adds"] == pytest.approx(4 * 9 + 9 * 4 * 9, rel=0.05)
    assert (pool["stage"], pool["scale"], pool["multiply_adds"]) == ("infer", None, 5 * 3 * 64)
    text = sfumo("models", "all/").stdout
    assert f"3x, grey, {grey['weights']} weights" in text
    assert "for infer on 1x3x8x8, 15 weights, 960 multiply-adds" in text


def test_listing_goes_on_past_a_bad_file(sfumo, home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    nothing = sfumo("models", "--json")
    assert json.loads(nothing.stdout) == []
    assert f"no models are installed in {home}/data/sfumo/models" in nothing.stderr
    install(home / "data/sfumo/models/good.pth")
    (home / "data/sfumo/models/bad.pth").write_text("<html>")
    done = sfumo("models", status=1)
    assert "good.pth\n  Compact" in done.stdout
    assert "bad.pth: is neither" in done.stderr
