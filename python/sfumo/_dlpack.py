"""Tensors of other libraries: viewing them, making more of their kind, and their streams."""

import contextlib
import sys
from typing import Any, Protocol

import numpy as np

CUDA_DEVICES = (2, 13)  # kDLCUDA and kDLCUDAManaged
DEFAULT_STREAM = 1  # DLPack has no stream 0
UNORDERED = -1  # as a stream, for a tensor whose samples will not be read
VERSION = (1, 0)


class Tensor(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


def cuda_index(tensor: Any) -> int | None:
    if not hasattr(tensor, "__dlpack_device__"):
        return None
    kind, index = tensor.__dlpack_device__()
    return int(index) if kind in CUDA_DEVICES else None


def first_on_cuda(tensors: list[Any]) -> tuple[Any, int | None]:
    """The tensor that decides the card, the stream and the kind of the results, and its card."""
    for tensor in tensors:
        if type(tensor) is not np.ndarray and (index := cuda_index(tensor)) is not None:
            return tensor, index
    return tensors[0], None


def library_of(tensor: Any, name: str, kind: str) -> Any:
    """The module, if the tensor is of that class of it. Imports nothing."""
    module = sys.modules.get(name)
    return module if module and isinstance(tensor, getattr(module, kind)) else None


def on_its_card(tensor: Any) -> Any:
    """Makes a CUDA tensor's card its library's current one, from which alone PyTorch exports."""
    if torch := library_of(tensor, "torch", "Tensor"):
        return torch.cuda.device(tensor.device)
    return tensor.device if library_of(tensor, "cupy", "ndarray") else contextlib.nullcontext()


def export(tensor: Any, **options: int) -> object:
    """Only a versioned capsule can be read-only, or say that it is a copy."""
    try:
        return tensor.__dlpack__(max_version=VERSION, **options)
    except TypeError:  # its library is older than DLPack 1.0
        return tensor.__dlpack__(**options)


def view(tensor: Any, stream: int) -> object:
    """What the extension can read and write in place, from that stream."""
    if isinstance(tensor, np.ndarray) or not hasattr(tensor, "__dlpack__"):
        return tensor
    if cuda_index(tensor) is None:
        return export(tensor)
    with on_its_card(tensor):
        return export(tensor, stream=stream or DEFAULT_STREAM)


def empty_like(tensor: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    if torch := library_of(tensor, "torch", "Tensor"):
        return torch.empty(shape, dtype=getattr(torch, dtype.name), device=tensor.device)
    if cupy := library_of(tensor, "cupy", "ndarray"):
        with tensor.device:
            return cupy.empty(shape, dtype)
    if cuda_index(tensor) is not None:
        raise TypeError(f"cannot make a {type(tensor).__name__} on the GPU: give out=")
    return np.empty(shape, dtype)


def retyped(tensor: Any, old: str, new: str) -> Any:
    """A view of it as another type of that size, if it has the old one."""
    names = library_of(tensor, "torch", "Tensor") or np
    found, wanted = (np.dtype(x) if names is np else getattr(names, x) for x in (old, new))
    return tensor.view(wanted) if getattr(tensor, "dtype", None) == found else tensor


def has_unknown_stream(tensor: Any) -> bool:
    """Its library could then reuse its memory under work that is still queued."""
    known = library_of(tensor, "torch", "Tensor") or library_of(tensor, "cupy", "ndarray")
    return not known and cuda_index(tensor) is not None


def current_stream(tensor: Any) -> int:
    """The CUstream on which a CUDA tensor's library is queueing work, or 0 for the default."""
    if torch := library_of(tensor, "torch", "Tensor"):
        return int(torch.cuda.current_stream(tensor.device).cuda_stream)
    if cupy := library_of(tensor, "cupy", "ndarray"):
        with tensor.device:
            return int(cupy.cuda.get_current_stream().ptr)
    return 0
