"""DLPack's rules, then PyTorch's and CuPy's tensors, which need a CUDA device and the library."""

import contextlib
import ctypes
import struct
import sys
import types

import numpy as np
import pytest
from conftest import device_ids

import sfumo as sf
from sfumo import _dlpack

HAS_CUDA = any(name.startswith("cuda") for name in device_ids())
EDGES = "gray | blur --sigma 1.1 | sobel --dx 1 --type s16"
STALL_CYCLES = 400_000_000  # a fifth of a second, in which the host queues all that follows


def gpu_library(name):
    if not HAS_CUDA:
        pytest.skip("no CUDA device")
    return pytest.importorskip(name)


class Torch:
    def __init__(self):
        self.module = gpu_library("torch")
        self.kind = self.module.Tensor

    def upload(self, array):
        return self.module.from_numpy(array).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def address(self, tensor):
        return tensor.data_ptr()

    def new_stream(self):
        stream = self.module.cuda.Stream()  # these do not wait for the default stream
        return stream, self.module.cuda.stream(stream)

    def is_idle(self, stream):
        return stream.query()

    def stall(self):
        self.module.cuda._sleep(STALL_CYCLES)

    def finish(self):
        self.module.cuda.synchronize()


class Cupy:
    def __init__(self):
        self.module = gpu_library("cupy")
        self.kind = self.module.ndarray
        self.spin = self.module.RawKernel(
            'extern "C" __global__ void spin(long long cycles) {'
            "    for (long long start = clock64(); clock64() - start < cycles;) {}"
            "}",
            "spin",
        )

    def upload(self, array):
        return self.module.asarray(array)

    def download(self, tensor):
        return tensor.get()

    def address(self, tensor):
        return tensor.data.ptr

    def new_stream(self):
        stream = self.module.cuda.Stream(non_blocking=True)
        return stream, stream

    def is_idle(self, stream):
        return stream.done

    def stall(self):
        self.spin((1,), (1,), (np.int64(STALL_CYCLES),))

    def finish(self):
        self.module.cuda.runtime.deviceSynchronize()


@pytest.fixture(params=[Torch, Cupy])
def library(request):
    return request.param()


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape).astype(dtype)


def on_cpu(text, array):
    return sf.Pipeline(text, "cpu")(array)


def same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


class Versioned:
    """Offers rows of bytes in a DLManagedTensorVersioned, with any field as it is told."""

    NAME = b"dltensor_versioned"

    def __init__(self, array, major=1, flags=0, device=1, rank=2, dtype=(1, 8, 1), offset=0):
        self.array, self.device = array, device
        self.shape = np.array(array.shape, np.int64)
        head = struct.pack("IIPPQ", major, 7, 0, 0, flags)
        place = (array.ctypes.data - offset, device, 0)
        tensor = struct.pack("PiiiBBHPPQ", *place, rank, *dtype, self.shape.ctypes.data, 0, offset)
        self.managed = ctypes.create_string_buffer(head + tensor)

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, *, max_version):
        assert max_version[0] == 1
        kinds = (ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        new_capsule = ctypes.PYFUNCTYPE(*kinds)(("PyCapsule_New", ctypes.pythonapi))
        return new_capsule(self.managed, self.NAME, None)


READ_ONLY, COPIED = 1, 2


@pytest.mark.parametrize(
    "fields",
    [{"flags": READ_ONLY}, {"flags": COPIED}, {"offset": 77}, {"device": 3}, {"device": 11}],
)
def test_a_versioned_tensor_is_read_and_written(fields):
    source, out = noise(9, 14), np.zeros((9, 14), np.uint8)
    sf.box(Versioned(source, **fields), out=Versioned(out, **fields | {"flags": 0}))
    same(out, on_cpu("box", source))


@pytest.mark.parametrize(
    ("fields", "error", "saying"),
    [
        ({"flags": READ_ONLY}, ValueError, "read-only"),
        ({"flags": COPIED}, ValueError, "a copy"),
        ({"major": 2}, BufferError, "DLPack 2.7"),
        ({"device": 4}, ValueError, "DLPack device 4"),
        ({"rank": -1}, ValueError, "-1 axes"),
        ({"dtype": (1, 12, 1)}, TypeError, "1 x 12 bits"),
        ({"dtype": (1, 8, 4)}, TypeError, "4 x 8 bits"),
        ({"dtype": (4, 16, 1)}, TypeError, "DLPack type 4"),
    ],
)
def test_an_unfit_output_is_refused_and_untouched(fields, error, saying):
    out = np.zeros((9, 14), np.uint8)
    with pytest.raises(error, match=saying):
        sf.box(noise(9, 14), out=Versioned(out, **fields))
    assert not out.any()


def test_a_library_without_versions_still_serves():
    source = noise(9, 14)
    old = types.SimpleNamespace(
        __dlpack__=lambda stream=None: source.__dlpack__(), __dlpack_device__=lambda: (1, 0)
    )
    same(sf.box(old), on_cpu("box", source))


def test_pytorch_exports_while_the_tensors_card_is_current(monkeypatch):
    cards = [0]

    @contextlib.contextmanager
    def make_current(card):
        cards.append(card)
        yield
        cards.pop()

    class Tensor:
        device = 1

        def __dlpack_device__(self):
            return 2, self.device

        def __dlpack__(self, stream, max_version):
            return cards[-1], stream

    torch = types.SimpleNamespace(Tensor=Tensor, cuda=types.SimpleNamespace(device=make_current))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert _dlpack.view(Tensor(), 0) == (1, 1)
    assert cards == [0]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
@pytest.mark.parametrize(
    "text", ["blur --sigma 2", EDGES, "resize --scale 1.5", "corners --diff 32"]
)
def test_a_round_trip_gives_the_cpus_bytes(library, text, dtype):
    source, pipeline = noise(241, 323, 3, dtype=dtype), sf.Pipeline(text)
    tensor = library.upload(source)
    result = pipeline(tensor)
    assert pipeline.explain(tensor).startswith("device: cuda:0")
    assert isinstance(result, library.kind)
    assert result.device == tensor.device
    same(library.download(result), on_cpu(text, source))


def test_a_fused_function_mixes_tensors_arrays_and_numbers(library):
    @sf.fuse
    def change(now, old, level):
        difference = abs(sf.box(now) - old * 1.0)
        return difference, difference > level

    now, old = noise(41, 67, 3), noise(41, 67)
    expected = abs(sf.box(now, device="cpu") - old[..., None].astype("f4"))
    for level, other in (20, old), (50, library.upload(old)):
        difference, moved = change(library.upload(now), other, level)
        same(library.download(difference), expected)
        same(library.download(moved), expected > level)


def test_a_planar_batch_stays_on_the_gpu(library):
    stack = noise(4, 3, 41, 67)
    result = sf.blur(library.upload(stack), size=5, batch="nchw")
    same(library.download(result), sf.blur(stack, size=5, batch="nchw", device="cpu"))


def test_an_upscale_stays_on_the_gpu(library):
    source = sf.blur(noise(90, 120, 3), sigma=1, device="cpu")
    result = sf.Pipeline("upscale", precision="fp32")(library.upload(source))
    assert isinstance(result, library.kind)
    difference = library.download(result).astype(int) - on_cpu("upscale", source)
    assert np.abs(difference).max() <= 1


def test_views_are_read_and_written_where_they_lie(library):
    planar, canvas = noise(3, 200, 300), np.full((120, 400, 3), 7, np.uint8)
    view = library.module.moveaxis(library.upload(planar), 0, 2)[10:110, 1::2]
    target = library.upload(canvas)
    out = target[5:105, 33:183]
    address = library.address(out)
    assert sf.blur(view, sigma=2, out=out) is out
    assert library.address(out) == address
    canvas[5:105, 33:183] = on_cpu("blur --sigma 2", np.moveaxis(planar, 0, 2)[10:110, 1::2])
    same(library.download(target), canvas)


def test_out_may_be_the_input_or_on_the_other_side(library):
    source = noise(200, 300, 3)
    expected, tensor = on_cpu("box", source), library.upload(source)
    same(sf.box(tensor, out=np.empty_like(source)), expected)
    same(library.download(sf.box(source, out=library.upload(source * 0))), expected)
    same(library.download(sf.box(tensor, out=tensor)), expected)


def test_a_run_is_ordered_with_a_stream_of_the_callers(library):
    """A run that starts early reads zeros, and a reader that starts early finds an old result."""
    text = " | ".join(["blur --sigma 12"] * 6)
    source, pipeline = noise(2000, 3000, 3), sf.Pipeline(text)
    fresh = library.upload(source)
    tensor, out, seen = (library.upload(source * 0) for _ in range(3))
    stream, made_current = library.new_stream()
    library.finish()

    def queue(contents):
        library.stall()
        tensor[...] = contents
        pipeline(tensor, out=out)
        seen[...] = out
        tensor[...] = 0

    with made_current:
        queue(tensor * 0)  # compiling and allocating would synchronise, so they come first
        library.finish()
        queue(fresh)
        assert not library.is_idle(stream), "the call waited for the GPU"
        stream.synchronize()
        same(library.download(seen), on_cpu(text, source))
        same(library.download(pipeline(fresh)), on_cpu(text, source))


def test_the_profile_shows_no_copy(library):
    """PyTorch's profiler records all of the process's CUDA work, whoever queued it."""
    torch = Torch().module
    torch.cuda.init()
    profiler = torch.profiler
    source, pipeline = noise(1080, 1920, 3), sf.Pipeline("blur --sigma 2", "cuda")
    tensor = library.upload(source)

    def copies_for(array):
        pipeline(array)
        library.finish()
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
            pipeline(array)
            library.finish()
        names = [event.name for event in profile.events()]
        assert any("_u8c3" in name for name in names), f"no kernel of ours in {names}"
        return {name.split()[1] for name in names if name.startswith("Memcpy ")}

    assert copies_for(source) == {"HtoD", "DtoH"}
    assert not copies_for(tensor)
    with library.new_stream()[1]:
        assert not copies_for(tensor)


def test_a_device_that_cannot_reach_the_tensor_is_refused(library):
    with pytest.raises(ValueError, match="the input is on cuda:0, but the pipeline runs on cpu"):
        sf.box(library.upload(noise(8, 8)), device="cpu")


def test_one_librarys_tensor_is_written_from_the_others():
    torch, cupy, source = Torch(), Cupy(), noise(100, 150)
    out = sf.box(torch.upload(source), out=cupy.upload(source * 0))
    same(cupy.download(out), on_cpu("box", source))


def test_a_call_on_another_librarys_tensors_waits(library):
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    source, pipeline = noise(200, 300, 3), sf.Pipeline("blur --sigma 2")
    tensor, out = library.upload(source), library.upload(source * 0)
    stream, made_current = library.new_stream()
    pipeline(tensor)
    library.finish()
    with made_current:
        library.stall()
        pipeline(Foreign(tensor), out=Foreign(out))
        assert library.is_idle(stream)
    same(library.download(out), on_cpu("blur --sigma 2", source))
