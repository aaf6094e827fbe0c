"""Progress and Ctrl-C in Python."""

import signal
import threading

import numpy as np
import pytest
from test_python import noise

import sfumo as sf

RGB = noise(21, 34, 3)


class StopError(Exception):
    pass


def stop(*_):
    raise StopError


def slow_pipeline():
    """It would take many seconds on the array that comes with it."""
    return sf.Pipeline("upscale --tta", "cpu", 1), np.zeros((1000, 1000, 3), np.uint8)


@pytest.fixture
def alarm():
    previous = signal.signal(signal.SIGVTALRM, stop)
    yield lambda: signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)


def test_progress_ends_at_one_and_may_cancel():
    seen = []
    sf.box(RGB, progress=seen.append)
    assert seen[-1] == 1
    pipeline, array = slow_pipeline()
    with pytest.raises(StopError):
        pipeline(array, progress=lambda done: stop(seen.append(done)))
    assert seen[-1] < 1
    with pytest.raises(RuntimeError, match="holds the device"):
        pipeline(array, progress=lambda _: pipeline(RGB))


@pytest.mark.parametrize("call", ["__call__", "verify", "run_file"])
def test_a_signal_cancels_a_long_call(alarm, tmp_path, call):
    pipeline, array = slow_pipeline()
    np.save(tmp_path / "in.npy", array)
    arguments = [tmp_path / "in.npy", tmp_path / "out.npy"] if call == "run_file" else [array]
    alarm()
    with pytest.raises(StopError):
        getattr(pipeline, call)(*arguments)
    assert [each.name for each in tmp_path.iterdir()] == ["in.npy"]


@pytest.mark.parametrize("is_planned", [True, False])
def test_a_signal_cancels_the_wait_for_a_device(alarm, is_planned):
    pipeline, array = slow_pipeline()
    has_started, must_stop = threading.Event(), threading.Event()

    def hold_the_device():
        with pytest.raises(StopError):
            pipeline(array, progress=lambda _: stop() if must_stop.is_set() else has_started.set())

    holder = threading.Thread(target=hold_the_device)
    holder.start()
    try:
        has_started.wait()
        alarm()
        with pytest.raises(StopError):
            pipeline(array if is_planned else array[1:])
        assert holder.is_alive()
    finally:
        must_stop.set()
        holder.join()
