from collections.abc import Callable, Sequence
from typing import Any, NewType, TypeAlias

Device = NewType("Device", object)
Graph = NewType("Graph", object)
File = NewType("File", object)
Plan = NewType("Plan", object)

# NumPy's code for a type, such as "u1", and a shape.
Form: TypeAlias = tuple[str, tuple[int, ...]]

# The lowest and the highest of some finite samples and 0.
Range: TypeAlias = tuple[float, float]

Progress: TypeAlias = Callable[[float], object] | None

# A graph for a picture that comes in parts. The range tells white, if a stage needs that.
Whole: TypeAlias = tuple[Graph, Form, Range | None]

# x, y, width and height.
Rect: TypeAlias = tuple[int, int, int, int]

# A list for warnings, and then sfumo_file_options from `page` to `background`, without `format`.
FileOptions: TypeAlias = tuple[list[str], int, int, bool, int, int, int, tuple[float, ...] | None]

# sfumo_page: the pixels, has_alpha, black and white, and the delay.
Page: TypeAlias = tuple[Form, bool, tuple[float, float], tuple[int, int]]

# Black, white, an opaque alpha or 0, the no-data value, and whether the file is a picture.
Meaning: TypeAlias = tuple[float, float, float, float | None, bool]

# A plan with one input and one output, the class of its arrays, and a function with the arguments
# that make its output.
Run: TypeAlias = tuple[Plan, type, Callable[..., object], tuple[object, ...]]

# A stage function's options, the runs of the pipeline for them, and that pipeline.
Call: TypeAlias = tuple[dict[str, Any], Sequence[Run], object]

# A tensor is a buffer or a DLPack capsule.

def version() -> str: ...
def stages() -> list[tuple[str, str, list[tuple[str, str, str, str]]]]:
    """Each name, summary and options. An option is its name, kind, value and help."""

def devices() -> list[tuple[str, str]]:
    """The id and the name of each that works."""

def open_device(name: str, threads: int, precision: int, /) -> Device: ...
def parse(
    texts: tuple[bytes, ...], inputs: tuple[str, ...], also: tuple[str, ...] = (), alpha: int = 0, /
) -> Graph:
    """Each text reads the result of the one before."""

def inputs(graph: Graph, /) -> list[str]:
    """The further ones: those declared, and then any that the text reads."""

def result(graph: Graph, inputs: list[Form], is_item: bool, /) -> tuple[Form, bool]:
    """The last result, and whether it has alpha."""

def set_main_thread(identity: int, /) -> None:
    """Long calls on that thread run its signal handlers."""

def describe(graph: Graph, /) -> tuple[int, bool]:
    """A digest of all that decides its results, and whether it has read files."""

def labels(graph: Graph, /) -> list[str]:
    """The names of the classes in its last result, if that has any."""

def is_stale(graph: Graph, missing_counts: bool, /) -> bool:
    """Whether the names of its files could now give something else."""

def plan(
    device: Device, graph: Graph, inputs: list[Form], batch: int, meaning: Meaning | None, /
) -> tuple[Plan, list[Form], str]:
    """The plan, its outputs and its explanation."""

def run(plan: Plan, stream: int, progress: Progress, /, *tensors: object) -> list[int] | None:
    """Takes the inputs and then the outputs. Of a table, gives the rows that each item filled."""

def repeat_run(runs: Sequence[Run], array: object, /) -> Any:
    """A new result from the first plan that is for such an array, or None."""

def repeat_call(calls: Sequence[Call], array: object, options: dict[str, Any], /) -> Any:
    """The same, among the runs of the first call that had these options."""

def finish(plan: Plan, /) -> None:
    """Waits for the work that is queued on its device."""

def form(tensor: object, /) -> Form: ...
def describe_whole(whole: Whole, /) -> tuple[Form, bool]:
    """Its result, and whether the input's samples decide white."""

def needs(whole: Whole, region: Rect, /) -> Rect:
    """The part of the input that a region of the result reads."""

def run_region(device: Device, whole: Whole, region: Rect, part: object, out: object, /) -> None:
    """Computes the region from that part."""

def verify(
    device: Device, graph: Graph, inputs: list[object], batch: int, full: bool, /
) -> tuple[bool, bool, int, int, float, float, str]:
    """The fields of a Verdict."""

def open_pages(path: bytes, options: FileOptions, pages: int, /) -> tuple[File, int]:
    """A writer of so many pages, or for 0 a reader. Also gives the count of its pages."""

def close_pages(file: File, /) -> None: ...
def read_page(reader: File, number: int, /) -> Page: ...
def meaning(reader: File, /) -> Meaning: ...
def write_page(writer: File, page: Page, metadata_from: File = ..., /) -> None: ...
def move_rows(file: File, rows: object, /) -> None:
    """Reads or writes the page's next rows."""

def run_files(
    device: Device,
    graph: Graph,
    inputs: list[tuple[str | None, object]],
    outputs: list[tuple[str | None, bytes]],
    options: FileOptions,
    progress: Progress,
    /,
) -> None:
    """Takes names with their paths. A further input may have a tensor instead."""

def run_file(
    device: Device, graph: Graph, input: bytes, output: bytes, stamp: bytes, rivals: bytes, /
) -> None:
    """The stamp comes from survey(). Pages get none of the rivals' names, each between slashes."""

def survey(graph: Graph, precision: int, files: list[tuple[bytes, bytes]], /) -> list[bytes | None]:
    """Refuses outputs that must not or cannot be written. Otherwise gives the stamp for each pair
    of an input and its output, or None where the output is up to date."""
