"""Prints sfumo/_stages.pyi. After changing a stage's options:

PYTHONPATH=build/python python -P python/write_stubs.py > python/sfumo/_stages.pyi && make format
"""

import inspect

import sfumo
from sfumo import _native
from sfumo._arguments import keyword_for

TYPES = {
    "flag": "bool",
    "integer": "int",
    "size": "int | tuple[int, int]",
    "number": "float",
    "numbers": "float | tuple[float, float]",
    "bytes": "int | str",
    "text": "str | PathLike[str]",
    "point": "tuple[int, int]",
    "kernel": "ArrayLike",
    "values": "ArrayLike",
    "operand": "ArrayLike | Tensor",
}

HEAD = """\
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
"""


def type_of(flag: str, kind: str, value: str) -> str:
    if flag == "type":
        return "DTypeLike"
    if kind == "choice":
        return f"Literal{[int(word) if word.isdigit() else word for word in value.split('|')]}"
    if value.endswith("|auto"):
        return f"{TYPES[kind]} | Literal['auto']"
    if value.endswith("]]"):  # as in W[xH[xD]]
        number = "int" if kind == "size" else "float"
        return f"{TYPES[kind]} | tuple[{number}, {number}, {number}]"
    return "object" if value == "INDEX" else TYPES[kind]


def main() -> None:
    print(HEAD, end="")
    for name, summary, options in _native.stages():
        if name == "calc":  # which takes its further inputs as keywords
            continue
        taken = inspect.signature(getattr(sfumo, name)).parameters
        keywords = [
            f"{keyword}: {type_of(flag, kind, value)} | None = None, "
            for flag, kind, value, _ in options
            if (keyword := keyword_for(flag)) in taken
        ]
        listed = "".join(["*, ", *keywords]) if keywords else ""
        rest = "**inputs: Any" if name == "infer" else "**call: Unpack[_Call]"
        print(f"@_stage\ndef {name}({listed}{rest}) -> None:")
        print(f'    """{summary[0].upper()}{summary[1:]}."""')


if __name__ == "__main__":
    main()
