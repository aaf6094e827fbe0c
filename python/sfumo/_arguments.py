"""What callers pass, as the library takes it: arrays, numbers, and the text of options."""

import keyword
import os
import re
from typing import Any

import numpy as np

from . import _dlpack, _native
from ._numbers import pin

Form = tuple[np.dtype[Any], tuple[int, ...]]
NUMBERS = (int, float, list, tuple, np.generic)
WIDE = (np.dtype("f8"), np.dtype("i4"))  # calc computes in f64 on pictures of these
MOST_ELEMENTS = 4096  # of a vector or a matrix in calc


def refuse_mask(array: object) -> None:
    if hasattr(array, "mask") and np.ma.is_masked(array):
        raise ValueError("sfumo would ignore this array's mask: pass array.filled(value) instead")


def as_tensor(array: Any) -> Any:
    refuse_mask(array)
    if isinstance(array, np.ndarray) and not array.dtype.isnative:
        return array.astype(array.dtype.newbyteorder("="))
    return array


def as_further_input(value: Any) -> Any:
    """Numbers, and vectors and matrices of wide integers, become f64, as the command's do."""
    value = as_tensor(value)
    if isinstance(value, NUMBERS):
        value = np.asarray(value)
    elif not isinstance(value, np.ndarray) or not (
        value.ndim < 2 or (value.dtype == np.int64 and value.size <= MOST_ELEMENTS)
    ):
        return value
    is_kept = value.dtype.kind not in "iuf" or value.dtype in ("u1", "u2", "i2", "f4")
    return value if is_kept else value.astype(np.float64, copy=False)


def form_of(array: Any) -> Form:
    if isinstance(getattr(array, "dtype", None), np.dtype):
        return array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="), array.shape
    code, shape = _native.form(_dlpack.view(array, _dlpack.UNORDERED))
    return np.dtype(code), shape


def spell_whole(number: Any) -> str:
    if number is not None and (
        isinstance(number, bool) or not isinstance(number, int | np.integer)
    ):
        raise TypeError(
            f"index takes integers, slices, ... and None, or a tuple of them, not {number!r}: "
            "pick by lists or masks with NumPy"
        )
    return str(number)


def spell_term(term: Any) -> str:
    if isinstance(term, slice):
        return ":".join(map(spell_whole, (term.start, term.stop, term.step)))
    return "..." if term is Ellipsis else spell_whole(term)


def spell_index(index: Any) -> str:
    return ",".join(map(spell_term, index if isinstance(index, tuple) else [index])) or "..."


def spell_type(value: Any) -> str:
    """From sfumo's name, or anything that NumPy or PyTorch has for a type."""
    if isinstance(value, str) and re.fullmatch(r"[usf](8|16|32|64)", value):
        return value
    is_torch = type(value).__module__ == "torch"
    try:
        dtype = np.dtype(str(value).removeprefix("torch.") if is_torch else value)
    except TypeError:
        return str(value)  # the library's message lists the choices
    return "bool" if dtype.kind == "b" else f"{dtype.kind.replace('i', 's')}{8 * dtype.itemsize}"


def spell(flag: str, kind: str, value: Any) -> str:
    """A value as the command line has it."""
    value = pin(value)
    if flag == "type":
        return spell_type(value)
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if flag == "index":
        return spell_index(value)
    if kind == "text":
        raise TypeError(f"{flag} takes {'text' if flag == 'expr' else 'a path'}, not {value!r}")
    refuse_mask(value)
    numbers = np.asarray(value)
    if numbers.dtype == bool and (numbers.ndim or flag == "border-value"):
        numbers = numbers.view(np.uint8)
    is_table = kind in ("kernel", "values", "operand")
    if numbers.ndim > 1 + is_table:
        raise ValueError(f"{flag} cannot have the {numbers.ndim} axes of shape {numbers.shape}")
    separator = " " if is_table else "x" if kind == "size" else ","
    return ";".join(separator.join(map(str, row)) for row in np.atleast_2d(numbers).tolist())


def keyword_for(flag: str) -> str:
    return flag.replace("-", "_") + "_" * keyword.iskeyword(flag)
