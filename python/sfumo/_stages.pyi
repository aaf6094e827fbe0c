# Written by write_stubs.py from the stages' descriptors.
from collections.abc import Callable
from os import PathLike
from typing import Any, Literal, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._dlpack import Tensor
from ._sources import Picture

_P = ParamSpec("_P")
_T = TypeVar("_T", bound=Tensor)

class _Call(TypedDict, total=False):
    out: Tensor | None
    device: str
    threads: int
    batch: Literal["nhwc", "nchw"] | None
    progress: Callable[[float], object] | None

class _Stage(Protocol[_P]):
    @overload
    def __call__(self, array: NDArray[Any], *a: _P.args, **k: _P.kwargs) -> NDArray[Any]: ...
    @overload
    def __call__(self, array: _T, *a: _P.args, **k: _P.kwargs) -> _T: ...
    @overload
    def __call__(self, array: Picture, *a: _P.args, **k: _P.kwargs) -> NDArray[Any]: ...

def _stage(options: Callable[_P, None]) -> _Stage[_P]: ...
@overload
def calc(array: _T, expr: str, *, type: DTypeLike | None = None, **inputs: Any) -> _T: ...
@overload
def calc(array: Picture, expr: str, *, type: DTypeLike | None = None, **inputs: Any) -> Any: ...
@_stage
def blur(
    *,
    sigma: float | tuple[float, float] | None = None,
    size: int | tuple[int, int] | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Gaussian blur."""

@_stage
def box(
    *,
    size: int | tuple[int, int] | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """The mean of a window."""

@_stage
def filter(
    *,
    kernel: ArrayLike | None = None,
    anchor: tuple[int, int] | None = None,
    delta: float | None = None,
    type: DTypeLike | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Correlate with a kernel (filter2D)."""

@_stage
def sepfilter(
    *,
    kx: ArrayLike | None = None,
    ky: ArrayLike | None = None,
    anchor: tuple[int, int] | None = None,
    delta: float | None = None,
    type: DTypeLike | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Correlate with a row kernel and a column kernel."""

@_stage
def sobel(
    *,
    dx: int | None = None,
    dy: int | None = None,
    size: int | None = None,
    scale: float | None = None,
    delta: float | None = None,
    type: DTypeLike | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Sobel derivative."""

@_stage
def scharr(
    *,
    dx: int | None = None,
    dy: int | None = None,
    size: int | None = None,
    scale: float | None = None,
    delta: float | None = None,
    type: DTypeLike | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Scharr first derivative."""

@_stage
def laplacian(
    *,
    size: int | None = None,
    scale: float | None = None,
    delta: float | None = None,
    type: DTypeLike | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """The sum of both second derivatives."""

@_stage
def unsharp(
    *,
    sigma: float | None = None,
    amount: float | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Sharpen: input + amount x (input - Gaussian)."""

@_stage
def gray(**call: Unpack[_Call]) -> None:
    """RGB to grey."""

@_stage
def convert(
    *,
    type: DTypeLike | None = None,
    scale: float | Literal["auto"] | None = None,
    offset: float | None = None,
    **call: Unpack[_Call],
) -> None:
    """Scale, offset and change the type of each sample."""

@_stage
def resize(
    *,
    scale: float | None = None,
    width: int | None = None,
    height: int | None = None,
    method: Literal["lanczos", "nearest", "linear", "cubic", "area"] | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Enlarge or shrink by interpolation."""

@_stage
def slice(*, index: object | None = None, **call: Unpack[_Call]) -> None:
    """Crop, flip, skip or pick channels."""

@_stage
def crop(
    *,
    width: int | None = None,
    height: int | None = None,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    **call: Unpack[_Call],
) -> None:
    """Keep a rectangle, by default from the centre."""

@_stage
def corners(
    *,
    radius: int | None = None,
    diff: float | None = None,
    geom: float | None = None,
    edge: int | None = None,
    ratio: float | None = None,
    max: int | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """SUSAN corners, as CSV of x,y,score."""

@_stage
def upscale(
    *,
    scale: float | None = None,
    width: int | None = None,
    height: int | None = None,
    noise: Literal[0, 1, 2, 3] | None = None,
    tta: bool | None = None,
    model: str | PathLike[str] | None = None,
    model_scale: int | None = None,
    white: float | None = None,
    tile: int | None = None,
    border: Literal["replicate", "wrap"] | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Enlarge or denoise with a neural network."""

@_stage
def infer(*, model: str | PathLike[str] | None = None, **call: Unpack[_Call]) -> None:
    """Run a neural network, and write its values as CSV or NPY."""
