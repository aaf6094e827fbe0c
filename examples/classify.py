"""Prepares a batch of photographs for a classifier, and names what each shows.

python classify.py resnet18.onnx labels.txt batch.npy
"""

import shlex
import sys

import numpy as np
from numpy.typing import NDArray

import sfumo

# What timm does for resnet18.a1_in1k. Only the part that the crop keeps is resized.
prepare = sfumo.Pipeline(
    "resize --short 235 --method cubic --antialias | crop --width 224 --height 224"
    " | normalize --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --type f16 --layout chw",
    batch="nhwc",
)


def classify(batch: NDArray[np.uint8], model: str, labels: str) -> list[list[sfumo.Prediction]]:
    """The five best classes of each picture. The model runs in the same graph."""
    network = shlex.join(["infer", "--model", model, "--top", "5", "--labels", labels])
    best: list[list[sfumo.Prediction]] = (prepare | network)(batch)
    return best


if __name__ == "__main__":
    model, labels, pictures = sys.argv[1:]
    for best in classify(np.load(pictures), model, labels):
        print("; ".join(f"{each.label} {each.score:.2f}" for each in best))
