"""Trains both built-in models on one NVIDIA GPU, and writes them as ONNX.

    python training/train.py PICTURES FOLDER

PICTURES comes from sources.py. A run that is stopped goes on from its checkpoint in FOLDER.
"""

import sys
from pathlib import Path

import torch
from export import export
from learner import Learner
from network import SHAPES, Network
from trainer import STEPS_AT_ONCE, Trainer
from truths import Truths

STEPS = 150_000
WARM_UP = 300  # steps, after each start
COOLING = 0.5  # the share of the steps in which the rates fall to 0
STEPS_BETWEEN_CHECKPOINTS = 4000
AVERAGED = 8000  # the result is the mean of the weights over so many last steps


def main(pictures: Path, folder: Path) -> None:
    torch.manual_seed(1)
    networks = torch.nn.ModuleDict(
        {name: Network(levels) for name, levels in SHAPES.items()}
    ).cuda()
    checkpoint, first = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        first, weights = torch.load(checkpoint)
        networks.load_state_dict(weights)
        print(f"going on from step {first}")
    best = Learner(networks["best"])
    trainer = Trainer([best, Learner(networks["fast"], best)], Truths(pictures), seed=100 * first)
    mean = torch.optim.swa_utils.AveragedModel(networks)
    for done in range(first + STEPS_AT_ONCE, STEPS + 1, STEPS_AT_ONCE):
        losses = trainer.run(min((done - first) / WARM_UP, 1, (1 - done / STEPS) / COOLING))
        if done > STEPS - AVERAGED:
            mean.update_parameters(networks)
        elif done % STEPS_BETWEEN_CHECKPOINTS == 0:
            torch.save((done, networks.state_dict()), unfinished := folder / "checkpoint.new")
            unfinished.replace(checkpoint)
            print(f"{done} steps, with losses of {losses.tolist()}", flush=True)
    for name, network in mean.module.items():
        export(network, folder / f"{name}.onnx")
    checkpoint.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
