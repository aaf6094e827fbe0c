"""What a pipeline is made from, which is all that is pickled."""

import os
from typing import Literal, NamedTuple

from . import _native

BATCHES = (None, "nhwc", "nchw")  # in the order of sfumo_batch
ALPHAS = (None, "weighted", "straight")  # in the order of sfumo_alpha
UNSET = ("auto", 0, None)

Batch = Literal["nhwc", "nchw"] | None
Alpha = Literal["weighted", "straight"] | None
Precision = Literal["fp32", "fp16", "bf16"] | None


class Recipe(NamedTuple):
    """All that a pipeline is made from."""

    text: str
    device: str
    threads: int
    precision: Precision
    inputs: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    batch: Batch = None
    alpha: Alpha = None
    then: tuple[str, ...] = ()  # texts that were joined to it

    def parse(self) -> "_native.Graph":
        texts = tuple(map(os.fsencode, (self.text, *self.then)))
        return _native.parse(texts, self.inputs, self.also, ALPHAS.index(self.alpha))

    def join(self, later: "Recipe") -> "Recipe":
        settings = {}
        for name in "device", "threads", "precision", "batch", "alpha":
            first, second = getattr(self, name), getattr(later, name)
            if first != second and first not in UNSET and second not in UNSET:
                raise ValueError(f"cannot join pipelines with {name}={first!r} and {second!r}")
            settings[name] = second if first in UNSET else first
        return self._replace(
            inputs=tuple(dict.fromkeys(self.inputs + later.inputs)),
            also=self.also + later.also,
            then=(*self.then, later.text, *later.then),
            **settings,
        )
