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
    def __call__(self, array: Picture, *a: _P.args, **k: _P.kwargs) -> Any: ...

def _stage(options: Callable[_P, None]) -> _Stage[_P]: ...
@overload
def calc(array: _T, expr: str, *, type: DTypeLike | None = None, **inputs: Any) -> _T: ...
@overload
def calc(array: Picture, expr: str, *, type: DTypeLike | None = None, **inputs: Any) -> Any: ...
@_stage
def blur(
    *,
    sigma: float | tuple[float, float] | tuple[float, float, float] | None = None,
    size: int | tuple[int, int] | tuple[int, int, int] | None = None,
    type: DTypeLike | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Gaussian blur."""

@_stage
def box(
    *,
    size: int | tuple[int, int] | tuple[int, int, int] | None = None,
    type: DTypeLike | None = None,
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
def erode(
    *,
    size: int | tuple[int, int] | tuple[int, int, int] | None = None,
    shape: Literal["rect", "ellipse", "cross"] | None = None,
    kernel: ArrayLike | None = None,
    anchor: tuple[int, int] | None = None,
    iterations: int | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """The least value under a shape, which shrinks what is bright."""

@_stage
def dilate(
    *,
    size: int | tuple[int, int] | tuple[int, int, int] | None = None,
    shape: Literal["rect", "ellipse", "cross"] | None = None,
    kernel: ArrayLike | None = None,
    anchor: tuple[int, int] | None = None,
    iterations: int | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """The greatest value under a shape, which grows what is bright."""

@_stage
def morph(
    *,
    op: Literal["open", "close", "gradient", "tophat", "blackhat"] | None = None,
    size: int | tuple[int, int] | tuple[int, int, int] | None = None,
    shape: Literal["rect", "ellipse", "cross"] | None = None,
    kernel: ArrayLike | None = None,
    anchor: tuple[int, int] | None = None,
    iterations: int | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Opening, closing, and the differences that erode and dilate make."""

@_stage
def median(
    *,
    size: int | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """The median of a window, which removes specks and keeps edges."""

@_stage
def bilateral(
    *,
    size: int | None = None,
    sigma_color: float | None = None,
    sigma_space: float | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: float | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Smooth, but keep the edges."""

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
def color(
    *,
    from_: Literal["rgb", "bgr", "gray", "hsv", "hls", "lab", "ycrcb", "linear"] | None = None,
    to: Literal["rgb", "bgr", "gray", "hsv", "hls", "lab", "ycrcb", "linear"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """From one colour space to another."""

@_stage
def inrange(
    *,
    low: ArrayLike | Tensor | None = None,
    high: ArrayLike | Tensor | None = None,
    **call: Unpack[_Call],
) -> None:
    """A mask of the pixels that lie between two colours."""

@_stage
def normalize(
    *,
    scale: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    layout: Literal["hwc", "chw"] | None = None,
    type: DTypeLike | None = None,
    **call: Unpack[_Call],
) -> None:
    """Scale, centre and lay out a picture for a network."""

@_stage
def threshold(
    *,
    value: ArrayLike | Tensor | None = None,
    method: Literal["otsu", "triangle", "mean", "gaussian"] | None = None,
    size: int | None = None,
    offset: ArrayLike | None = None,
    mode: Literal["binary", "binary-inv", "trunc", "tozero", "tozero-inv"] | None = None,
    max: ArrayLike | None = None,
    type: DTypeLike | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Compare each sample with a given, found or local level."""

@_stage
def lut(
    *,
    table: ArrayLike | Tensor | None = None,
    type: DTypeLike | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Replace each sample by its entry in a table."""

@_stage
def equalize(
    *, alpha: Literal["weighted", "straight"] | None = None, **call: Unpack[_Call]
) -> None:
    """Spread the brightness evenly from black to white."""

@_stage
def clahe(
    *,
    limit: ArrayLike | None = None,
    tiles: int | tuple[int, int] | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Equalize tile by tile, with a limit on the contrast."""

@_stage
def histogram(
    *,
    bins: int | None = None,
    range: float | tuple[float, float] | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """How many samples of each channel fall in each bin, as CSV."""

@_stage
def stats(*, alpha: Literal["weighted", "straight"] | None = None, **call: Unpack[_Call]) -> None:
    """The min, max, mean, deviation and sum of each channel, as CSV."""

@_stage
def resize(
    *,
    scale: float | None = None,
    width: int | None = None,
    height: int | None = None,
    short: int | None = None,
    fit: int | tuple[int, int] | None = None,
    method: Literal["lanczos", "nearest", "linear", "cubic", "area"] | None = None,
    antialias: bool | None = None,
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
def pad(
    *,
    top: ArrayLike | None = None,
    bottom: ArrayLike | None = None,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    width: int | None = None,
    height: int | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: ArrayLike | None = None,
    **call: Unpack[_Call],
) -> None:
    """Add margins."""

@_stage
def warp(
    *,
    matrix: ArrayLike | Tensor | None = None,
    inverse: bool | None = None,
    width: int | None = None,
    height: int | None = None,
    method: Literal["linear", "nearest", "cubic", "lanczos"] | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: ArrayLike | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Apply an affine or a perspective matrix."""

@_stage
def rotate(
    *,
    angle: ArrayLike | Tensor | None = None,
    expand: bool | None = None,
    method: Literal["linear", "nearest", "cubic", "lanczos"] | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: ArrayLike | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Turn about the centre."""

@_stage
def remap(
    *,
    map: ArrayLike | Tensor | None = None,
    method: Literal["linear", "nearest", "cubic", "lanczos"] | None = None,
    border: Literal["reflect101", "reflect", "replicate", "wrap", "constant"] | None = None,
    border_value: ArrayLike | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Take each pixel from where a map says."""

@_stage
def canny(
    *,
    low: ArrayLike | Tensor | None = None,
    high: ArrayLike | Tensor | None = None,
    size: int | None = None,
    l2: bool | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Canny edges, as a mask."""

@_stage
def components(
    *,
    connectivity: int | None = None,
    stats: bool | None = None,
    max: int | None = None,
    **call: Unpack[_Call],
) -> None:
    """Label a mask's connected components, or measure them."""

@_stage
def corners(
    *,
    method: Literal["susan", "harris", "shi-tomasi", "fast"] | None = None,
    quality: float | None = None,
    min_distance: float | None = None,
    radius: int | None = None,
    diff: float | None = None,
    geom: float | None = None,
    edge: int | None = None,
    ratio: float | None = None,
    max: int | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Corners, as CSV of x,y,score."""

@_stage
def upscale(
    *,
    scale: float | None = None,
    width: int | None = None,
    height: int | None = None,
    round: Literal["nearest", "down"] | None = None,
    method: Literal["cubic", "linear"] | None = None,
    strength: ArrayLike | None = None,
    noise: Literal[0, 1, 2, 3] | None = None,
    tta: bool | None = None,
    model: str | PathLike[str] | None = None,
    model_scale: int | None = None,
    once: bool | None = None,
    mirror: int | None = None,
    white: float | None = None,
    tile: int | None = None,
    overlap: int | None = None,
    border: Literal["replicate", "wrap"] | None = None,
    alpha: Literal["weighted", "straight"] | None = None,
    **call: Unpack[_Call],
) -> None:
    """Enlarge and restore with a neural network."""

@_stage
def infer(
    *,
    model: str | PathLike[str] | None = None,
    top: int | None = None,
    labels: str | PathLike[str] | None = None,
    **inputs: Any,
) -> None:
    """Run a neural network, and write its values as CSV or NPY."""
