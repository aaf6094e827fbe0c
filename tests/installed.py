"""Checks an installed package, for scripts/test-packages, in the folder that holds its pictures."""

import ctypes
import importlib.metadata
import sys
from pathlib import Path

import numpy as np

import sfumo

package = Path(sfumo.__file__).parent
assert package.is_relative_to(sys.prefix)
assert {"py.typed", "_stages.pyi"} <= {path.name for path in package.iterdir()}
assert f"sfumo {importlib.metadata.version('sfumo')}" == f"sfumo {sfumo.__version__}" == sys.argv[1]
small = np.load("small.npy")
np.testing.assert_array_equal(sfumo.upscale(small, device="cpu"), np.load("expected.npy"))

if "with-extras" in sys.argv:
    from sfumo.dask import map_chunks

    chunked = map_chunks(sfumo.Pipeline("box"), small).compute(scheduler="synchronous")
    np.testing.assert_array_equal(chunked, sfumo.box(small))

    # The name that the library asks for now leads to the wheel's NVRTC, and that can compile.
    nvrtc, program = ctypes.CDLL("libnvrtc.so.12"), ctypes.c_void_p()
    kernel = b"__global__ void one(float *x) { *x = 1; }"
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), kernel, b"one.cu", 0, None, None)
    assert not nvrtc.nvrtcCompileProgram(program, 0, None)
    loaded = [line for line in Path("/proc/self/maps").read_text().split() if "nvrtc.so.12" in line]
    assert loaded
    assert all(Path(path).is_relative_to(sys.prefix) for path in loaded)
