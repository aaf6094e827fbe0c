"""The numbers among a fused function's arguments, followed through Python's own arithmetic."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

PLAIN = (int, float, np.integer, np.floating, np.bool_)


class Tape:
    """What a trace computed from its numbers, so that later calls can do so with theirs."""

    def __init__(self, capture: Callable[[Any], Any]) -> None:
        self.capture = capture  # makes a traced array of a real one
        self.steps: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self.pinned: dict[int, Any] = {}  # results on whose very values the trace depends
        self.count = 0
        self.is_open = True

    def add(self, value: Any) -> "Number":
        """The arguments come first, and then the result of each step."""
        self.count += 1
        return Number(self, self.count - 1, value)

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        operands = tuple(x if type(x) is Number and x._tape is self else pin(x) for x in operands)
        value = function(*[x._value if type(x) is Number else x for x in operands])
        if not (self.is_open and isinstance(value, PLAIN)):
            pin(operands)
            return value
        self.steps.append((function, operands))
        return self.add(value)

    def replay(self, numbers: Sequence[Any]) -> list[Any] | None:
        """Every result, or None if these numbers would have given another trace."""
        values = list(numbers)
        for index in range(self.count):
            if index == len(values):
                function, operands = self.steps[index - len(numbers)]
                given = [values[x._index] if type(x) is Number else x for x in operands]
                values.append(function(*given))
            if index in self.pinned and repr(values[index]) != repr(self.pinned[index]):
                return None
        return values


def pin(value: Any) -> Any:
    """The plain value, on which the trace then depends."""
    if type(value) is Number:
        if value._tape.is_open:
            value._tape.pinned[value._index] = value._value
        return value._value
    if type(value) is slice:
        return slice(*pin((value.start, value.stop, value.step)))
    return type(value)(map(pin, value)) if type(value) in (tuple, list) else value


def is_array(value: Any) -> bool:
    return type(value) is not Number and hasattr(type(value), "__dlpack__")


class Number:
    """Passes for an int or a float. Any use that needs its value pins that."""

    def __init__(self, tape: Tape, index: int, value: Any) -> None:
        self._tape, self._index, self._value = tape, index, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._value)

    def __bool__(self) -> bool:
        return bool(pin(self._tape.apply(bool, self)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        getattr(self._value, name)  # so that asking for what it lacks pins nothing
        return getattr(pin(self), name)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(pin(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(is_array(x) and not isinstance(x, np.ndarray) for x in inputs):
            return NotImplemented
        pictures = [isinstance(x, np.ndarray) and x.ndim > 1 for x in inputs]
        function = functools.partial(getattr(ufunc, method), **options)
        if not any(pictures):
            return self._tape.apply(function, *inputs)
        capture = self._tape.capture
        return function(*[capture(x) if p else x for x, p in zip(inputs, pictures, strict=True)])


def define_operators() -> None:
    def following(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
        def method(self: Number, *others: Any) -> Any:
            if any(map(is_array, others)):
                return NotImplemented
            return self._tape.apply(function, *((*others, self) if reflected else (self, *others)))

        return method

    def pinning(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *others: function(pin(self), *others)

    binary = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
    for name in f"{binary} lt le gt ge eq ne neg pos abs invert".split():
        setattr(Number, f"__{name}__", following(getattr(operator, f"__{name}__")))
    for name in binary.split():
        setattr(Number, f"__r{name}__", following(getattr(operator, f"__{name}__"), True))
    for function in (round, math.floor, math.ceil, math.trunc, divmod):
        setattr(Number, f"__{function.__name__}__", following(function))
    for reader in (int, float, operator.index, hash, str, repr, format):
        setattr(Number, f"__{reader.__name__}__", pinning(reader))


define_operators()
