"""Chunks and files on a real cluster of two worker processes."""

import contextlib
import ctypes
import os
import resource
import signal
import sys
import threading
import time
from pathlib import Path

import cloudpickle
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from PIL import Image

import sfumo as sf
from sfumo.dask import map_chunks, map_files

cloudpickle.register_pickle_by_value(sys.modules[__name__])

BLUR = sf.Pipeline("blur --sigma 3", "cpu", 1)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)


def kept_by_worker():
    from sfumo._pipeline import resident

    return os.getpid(), resident.cache_info()


def assert_chunks_match(text, source, chunks, scheduler="synchronous", levels=0):
    pipeline = sf.Pipeline(text, "cpu", 1)
    lazy, whole = map_chunks(pipeline, da.from_array(source, chunks)), pipeline(source)
    assert lazy.npartitions > 1
    assert (lazy.shape, lazy.dtype) == (whole.shape, whole.dtype)
    result = lazy.compute(scheduler=scheduler)
    np.testing.assert_allclose(result.astype(float), whole, rtol=0, atol=levels, strict=False)


def test_a_chunked_blur_from_zarr_to_zarr_equals_the_whole(client, tmp_path):
    source = noise(700, 900, 3)
    stored = zarr.create_array(tmp_path / "in.zarr", data=source, chunks=(128, 200, 1))
    lazy = map_chunks(BLUR, stored)
    assert lazy.numblocks == (6, 5, 1)
    client.compute(lazy.to_zarr(tmp_path / "out.zarr", compute=False)).result()
    assert zarr.open_array(tmp_path / "out.zarr")[:].tobytes() == BLUR(source).tobytes()

    workers = dict(client.run(kept_by_worker).values())
    assert len(workers) == 2
    assert os.getpid() not in workers
    assert all(kept.misses <= 1 for kept in workers.values())
    assert sum(kept.hits + kept.misses for kept in workers.values()) == 30


def test_a_chunked_upscale_is_within_one_level(client):
    assert_chunks_match("upscale", noise(120, 150, 3), (50, 64, 3), client, levels=1)


@pytest.mark.parametrize(
    "text",
    [
        "blur --sigma 9",  # reaches past the next chunk
        "gray | blur --sigma 1.1 | sobel --dx 1 --type s16",
        "box --size 8x3 --border constant --border-value 77 | unsharp --border replicate",
        "sepfilter --kx '1 2 3 4 5 6 7 8 9 10 11 12 13' --anchor 12,0 --type f32",
        "convert --type f32 | box --size 21 | laplacian --size 5 --border reflect",
        "resize --scale 2 | blur --sigma 1",
        "resize --scale 1.5 --method cubic",
        "resize --scale 1/3 --method area",
        "resize --scale 1/4 | resize --scale 4 --method linear",
        "resize --scale 0.5 --method nearest",
        "gray | box --border wrap",
        "slice --index '::-1, 4::3' | box",
        "slice --index 0",
        "resize --width 100 --height 50",
        "resize --scale 1.5 --method nearest",
        "slice --index '..., ::-1' | box | slice --index ':, :, 0'",
    ],
)
def test_chunks_of_any_size_give_the_same_bytes(text):
    assert_chunks_match(text, noise(96, 120, 3), ((7, 40, 1, 48), (31, 31, 55, 3), (2, 1)))


@pytest.mark.parametrize(
    ("text", "channels"),
    [("upscale --scale 3 --noise 1", 3), ("upscale --tta", 1), ("upscale | unsharp --amount 0", 4)],
)
def test_networks_are_cut_by_their_own_reach(text, channels):
    assert_chunks_match(text, noise(150, 130, channels), (75, 65, 4), levels=1)


def test_a_chunk_reads_no_more_than_the_pipeline_reaches():
    source = da.from_array(noise(100, 100), 5)
    lazy = map_chunks(sf.Pipeline("box --size 11x3 | box --size 11x1"), source)
    read = {key[1:] for key in lazy.dask.cull({(lazy.name, 10, 10)}) if key[0] == source.name}
    assert read == {(y, x) for y in range(9, 12) for x in range(8, 13)}


def write_ncnn(path, *layers):
    lines = ["7767517", f"{len(layers) + 1} {len(layers) + 1}", "Input in 0 1 in", *layers]
    path.write_text("\n".join(lines) + "\n")
    path.with_suffix(".bin").write_bytes(b"")
    return path


def test_chunks_need_not_follow_a_networks_stride(tmp_path):
    model = write_ncnn(
        tmp_path / "coarse.param",
        "Pooling down 1 1 in a 0=0 1=4 2=4 5=1",
        "Interp up 1 1 a out 0=1 1=8.0 2=8.0",
    )
    assert_chunks_match(f"upscale --model {model}", noise(90, 75, 3), (21, 26, 3))


def test_global_pooling_takes_one_chunk_that_must_not_be_huge(tmp_path):
    model = write_ncnn(
        tmp_path / "gated.param",
        "Pooling mean 1 1 in gate 0=1 4=1",
        "Scale gated 2 1 in gate out 0=-233",
    )
    pipeline, source = sf.Pipeline(f"upscale --model {model}", "cpu", 1), noise(64, 64, 3)
    lazy = map_chunks(pipeline, da.from_array(source, 16))
    assert lazy.npartitions == 1
    np.testing.assert_array_equal(lazy.compute(scheduler="synchronous"), pipeline(source))
    with pytest.raises(ValueError, match="a chunk needs the whole picture"):
        map_chunks(pipeline, da.zeros((20000, 20000, 3), dtype="u1"))


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("corners", "the result is a table"),
        ("slice --index '0, 0'", "is not that of a picture"),
    ],
)
def test_what_cannot_be_cut_is_refused_with_the_reason(text, saying):
    with pytest.raises(ValueError, match="cannot run in chunks: .*" + saying):
        map_chunks(sf.Pipeline(text), da.zeros((200, 301, 3), dtype="u1", chunks=64))


def write_pictures(folder, count):
    pictures = {folder / f"{i:02}.png": noise(60 + i, 80, 3) for i in range(count)}
    for path, pixels in pictures.items():
        Image.fromarray(pixels).save(path)
    return pictures


def assert_all_whole(folder, pictures):
    assert sorted(os.listdir(folder)) == sorted(path.name for path in pictures)
    for path, pixels in pictures.items():
        np.testing.assert_array_equal(Image.open(folder / path.name), BLUR(pixels))


def test_files_fail_one_by_one_and_a_second_run_resumes(client, tmp_path):
    pictures, out = write_pictures(tmp_path, 6), tmp_path / "out"
    cut, absent, *good = pictures
    whole = cut.read_bytes()
    cut.write_bytes(whole[:200])
    absent.rename(tmp_path / "aside")
    report = map_files(BLUR, pictures, out, client=client)
    assert (sorted(report.done), report.skipped, set(report.failed)) == (good, [], {cut, absent})
    assert "No such file" in report.failed[absent]
    assert_all_whole(out, {path: pictures[path] for path in good})

    cut.write_bytes(whole)
    (tmp_path / "aside").rename(absent)
    report = map_files(BLUR, pictures, out, client=client)
    assert (sorted(report.done), report.skipped, report.failed) == ([cut, absent], good, {})
    assert_all_whole(out, pictures)
    assert map_files(BLUR, pictures, out, client=client).skipped == list(pictures)


def test_files_take_another_format_and_never_overwrite_each_other(client, tmp_path):
    ((path, pixels),) = write_pictures(tmp_path, 1).items()
    edges = sf.Pipeline("sobel --dx 1 --type s16")
    assert "cannot hold s16" in map_files(edges, [path], tmp_path / "a", client=client).failed[path]
    map_files(edges, [path], tmp_path / "a", suffix=".npy", client=client)
    np.testing.assert_array_equal(np.load(tmp_path / "a/00.npy"), edges(pixels))
    with pytest.raises(ValueError, match="would be overwritten"):
        map_files(edges, [path], tmp_path, client=client)
    with pytest.raises(ValueError, match="would both be written"):
        map_files(edges, [path, tmp_path / "b/00.png"], tmp_path / "a", client=client)


WRITTEN = 100


def die_while_writing(name, marker):
    """Makes the first worker that writes this file stop for good, after WRITTEN bytes of it."""
    from sfumo import _native

    def run_file(device, graph, source, target, *rest, real=_native.run_file):
        if target.endswith(name) and not marker.exists():
            marker.write_text(f"{os.getpid()}\n")
            libc = ctypes.CDLL(None)
            libc.signal(signal.SIGXFSZ, libc.pause)
            resource.setrlimit(resource.RLIMIT_FSIZE, (WRITTEN, WRITTEN))
        real(device, graph, source, target, *rest)

    _native.run_file = run_file


def is_stuck_writing(pid):
    for file in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if file.stat().st_size == WRITTEN:
                return True
    return False


def test_every_output_is_whole_although_a_worker_is_killed(client, tmp_path):
    pictures, out, marker = write_pictures(tmp_path, 24), tmp_path / "out", tmp_path / "stuck"
    client.run(die_while_writing, b"12.png", marker)
    before, reports = set(client.run(os.getpid).values()), []
    job = threading.Thread(
        target=lambda: reports.append(map_files(BLUR, pictures, out, client=client)), daemon=True
    )
    job.start()
    while job.is_alive() and not (marker.exists() and marker.read_text().endswith("\n")):
        time.sleep(0.01)
    victim = int(marker.read_text())
    assert victim in before
    while job.is_alive() and not is_stuck_writing(victim):
        time.sleep(0.01)
    assert not (out / "12.png").exists()
    os.kill(victim, signal.SIGKILL)
    job.join(120)
    assert (sorted(reports[0].done), reports[0].failed) == (list(pictures), {})
    assert_all_whole(out, pictures)
