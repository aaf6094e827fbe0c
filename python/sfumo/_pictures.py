"""Reading and writing picture files."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _dlpack, _native
from ._arguments import as_tensor

Path = str | bytes | os.PathLike[str]
KEPT_METADATA = (None, "public", "all", "none")  # in the order of sfumo_keep
UNCOMPRESSED = -1
BAND_BYTES = 1 << 20  # Python looks for Ctrl-C between bands


class WriteOptions(TypedDict, total=False):
    metadata: Literal["public", "all", "none"] | None
    quality: int | None
    compression: int | None
    background: Sequence[float] | None


@contextlib.contextmanager
def file_options(
    page: int | None = None,
    lenient: bool = False,
    batch: int = 0,
    /,
    *,
    metadata: str | None = None,
    quality: int | None = None,
    compression: int | None = None,
    background: Sequence[float] | None = None,
) -> Iterator["_native.FileOptions"]:
    """Issues the library's warnings at the end."""
    if metadata not in KEPT_METADATA:
        raise ValueError(f"metadata takes 'public', 'all' or 'none', not {metadata!r}")
    for name, value, allowed in [
        ("page", page, range(1, 2**31)),
        ("quality", quality, range(1, 101)),
        ("compression", compression, range(10)),
    ]:
        if value is not None and not allowed[0] <= value <= allowed[-1]:
            raise ValueError(f"{name} is from {allowed[0]} to {allowed[-1]}, not {value!r}")
    level = UNCOMPRESSED if compression == 0 else compression or 0
    colour = None if background is None else tuple(background)
    notes: list[str] = []
    yield (
        notes,
        page or 0,
        KEPT_METADATA.index(metadata),
        lenient,
        batch,
        quality or 0,
        level,
        colour,
    )
    for note in notes:
        warnings.warn(note, stacklevel=4)


@contextlib.contextmanager
def opened(
    path: Path, options: "_native.FileOptions", pages_to_write: int = 0
) -> Iterator[tuple["_native.File", int]]:
    file, count = _native.open_pages(os.fsencode(path), options, pages_to_write)
    try:
        yield file, count
    except BaseException:
        with contextlib.suppress(Exception):  # a writer says again that it is unfinished
            _native.close_pages(file)
        raise
    _native.close_pages(file)


def move_in_bands(file: "_native.File", array: NDArray[Any]) -> None:
    if array.ndim not in (2, 3) or not array.size:
        return _native.move_rows(file, array)
    rows = max(BAND_BYTES // array[0].nbytes, 1)
    for first in range(0, len(array), rows):
        _native.move_rows(file, array[first : first + rows])


@overload
def read(path: Path, page: int | None = None, *, lenient: bool = False) -> NDArray[Any]: ...
@overload
def read(path: Path, page: Literal["all"], *, lenient: bool = False) -> list[NDArray[Any]]: ...
def read(path: Path, page: int | Literal["all"] | None = None, *, lenient: bool = False) -> Any:
    """The samples of a picture or an NPY file, upright and in RGB order.

    A file of several pages needs `page`, which counts from 1, or is "all" for a list.
    """
    arrays = []
    with file_options(None, lenient) as options, opened(path, options) as (file, count):
        if page != "all" and (count > 1 if page is None else page not in range(1, count + 1)):
            raise ValueError(f"{os.fsdecode(path)}: give a page from 1 to {count}, or page='all'")
        for number in range(1, count + 1) if page is None or page == "all" else [page]:
            (code, shape), *_ = _native.read_page(file, number)
            arrays.append(np.empty(shape, code))
            move_in_bands(file, arrays[-1])
    return arrays if page == "all" else arrays[0]


def as_host_array(array: Any) -> NDArray[Any]:
    if _dlpack.cuda_index(array) is not None:
        raise TypeError("the picture is on a GPU: copy it to the host first")
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"a picture is an array, not a {type(array).__name__}")
    return as_tensor(array) if isinstance(array, np.ndarray) else np.from_dlpack(array)


def describe(array: NDArray[Any], model: "_native.Page | None") -> "_native.Page":
    """What still holds of the model's page, or else what is usual for such an array."""
    form = (array.dtype.str[1:], array.shape)
    (code, shape), has_alpha, levels, delay = model or (("", ()), False, (0.0, 0.0), (0, 0))
    if not model or shape[2:] != array.shape[2:]:
        has_alpha = array.shape[2:] in ((2,), (4,))
    return form, has_alpha, levels if code == form[0] else (0.0, 0.0), delay


def write(
    path: Path,
    picture: _dlpack.Tensor | Sequence[_dlpack.Tensor],
    *,
    like: Path | None = None,
    page: int | None = None,
    has_alpha: bool | None = None,
    white: float | None = None,
    delay: float | None = None,
    **options: Unpack[WriteOptions],
) -> None:
    """Writes an array, or a list of pages, in the format of the path's extension.

    The file appears whole or not at all. It gets the colour profile, metadata and delays of the
    file `like`, page by page, or those of that one's `page`. The last of 2 or 4 channels is alpha
    unless `has_alpha` or `like` says otherwise. Floats and int16 need a `white` in a format that
    cannot hold them. A `delay`, in seconds, makes an animation.
    """
    pages = picture if isinstance(picture, list | tuple) else [picture]
    arrays = [as_host_array(each) for each in pages]
    if not arrays:
        raise ValueError("there is no page to write")
    if delay is not None and not 0 < delay < 3600:
        raise ValueError(f"delay takes seconds, above 0 and below 3600, not {delay!r}")
    if like and not options.get("metadata") and os.path.exists(path):
        options["metadata"] = "all" if os.path.samefile(like, path) else None
    with contextlib.ExitStack() as stack:
        settings = stack.enter_context(file_options(page, **options))
        models, count = stack.enter_context(opened(like, settings)) if like else (None, 1)
        if page is None and count not in (1, len(arrays)):
            raise ValueError(f"like has {count} pages, not {len(arrays)}: choose one with page=N")
        file, _ = stack.enter_context(opened(path, settings, len(arrays)))
        model = None
        for number, array in enumerate(arrays, 1):
            if models and (number == 1 or (page is None and count > 1)):
                model = _native.read_page(models, page or number)
            form, alpha, levels, shown = describe(array, model)
            described = (
                form,
                alpha if has_alpha is None else has_alpha,
                levels if white is None else (0.0, white),
                shown if delay is None else (max(round(delay * 1000), 1), 1000),
            )
            _native.write_page(file, described, *[models] if models else [])
            move_in_bands(file, array)
