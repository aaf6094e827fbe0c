"""A network with its loss and its optimisers."""

import torch
from network import UNIT, Network, fused, of_each_head
from samples import BATCH
from torch import Tensor

# The branches' norms settle at about 4.4 * sqrt(BRANCH_RATE / DECAY). Well above 1, f16 overflows.
BRANCH_RATE, OTHER_RATE, DECAY = 0.0016, 4e-4, 0.05
LOSS_SCALE = 2.0**11  # keeps f16 gradients out of the denormals
SHARES = {1: 0.15, 2: 1.0, 4: 0.2}  # of each scale in the loss
TEACHERS_SHARE = 0.5
UNSEEN = 2.5  # levels of error, below which an example counts for ever less
EXAMPLES = {1: slice(None), 2: slice(BATCH[2]), 4: slice(BATCH[2], None)}  # of a batch


def wanted_changes(batches: dict[str, Tensor]) -> dict[str, Tensor]:
    """Turns each truth into what its head should give."""
    given = batches["given"].half()
    wanted = {"given": given, "strength": batches["strength"]}
    wanted["is_grey"] = (given == given[:, :, :1]).flatten(2).all(2).half()
    for scale, part in EXAMPLES.items():
        truth = batches["same" if scale == 1 else f"{scale}x"].permute(0, 1, 3, 4, 2)
        blocks = truth.unflatten(3, (-1, scale)).unflatten(2, (-1, scale)).transpose(3, 4)
        repeated = given[:, part].permute(0, 1, 3, 4, 2)[..., None, :]
        wanted[f"{scale}x"] = (blocks.flatten(4, 5) - repeated).flatten(4) / UNIT
    return wanted


def distance(errors: Tensor, is_grey: Tensor) -> Tensor:
    """Like PSNR, the mean of each example's logarithm. Luma counts most, but grey stays grey."""
    red, green, blue = errors.unflatten(3, (-1, 3)).unbind(4)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    tint = (red - green) ** 2 + (blue - green) ** 2
    squares = luma**2 + (0.1 + 15 * is_grey.view(-1, 1, 1, 1)) * tint
    return (squares.mean((1, 2, 3)) + (UNSEEN / UNIT) ** 2).log().mean()


@fused
def loss_of(found: Tensor, taught: Tensor | None, batch: dict[str, Tensor]) -> Tensor:
    terms = []
    for scale, part in EXAMPLES.items():
        wanted = batch[f"{scale}x"].float()
        if taught is not None:
            wanted = wanted.lerp(of_each_head(taught, 3)[scale][part].float(), TEACHERS_SHARE)
        errors = of_each_head(found, 3)[scale][part] - wanted
        terms.append(SHARES[scale] * distance(errors, batch["is_grey"][part]))
    return sum(terms)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings every singular value near 1 by Newton-Schulz iteration, as the Muon optimiser does."""
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(5):
        square = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(square, square, square, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


class Learner:
    """Muon moves the 3x3 convolutions, and Adam the rest."""

    def __init__(self, network: Network, teacher: "Learner | None" = None) -> None:
        self.network, self.teacher = network, teacher
        self.branches = [level.branches for level in network.levels]
        self.momenta = [torch.zeros_like(each) for each in self.branches]
        self.rate, self.other_rate, self.losses = network.first.new_zeros(3).unbind()
        others = [each for name, each in network.named_parameters() if "branches" not in name]
        self.adam = torch.optim.AdamW(
            others, self.other_rate, (0.9, 0.99), weight_decay=DECAY, fused=True, capturable=True
        )

    def set_rate(self, share: float) -> None:
        self.rate.fill_(BRANCH_RATE * share)
        self.other_rate.fill_(OTHER_RATE * share)

    def predict(self, batch: dict[str, Tensor]) -> None:
        self.found: Tensor = self.network(batch["given"], batch["strength"])

    def learn(self, batch: dict[str, Tensor]) -> None:
        """From the latest prediction, and the teacher's."""
        loss = loss_of(self.found, self.teacher.found.detach() if self.teacher else None, batch)
        self.network.zero_grad()
        (LOSS_SCALE * loss).backward()
        with torch.no_grad():
            for each in self.network.parameters():
                each.grad.nan_to_num_(0, 0, 0)
            for each, momentum in zip(self.branches, self.momenta, strict=True):
                ahead = each.grad.lerp(momentum.lerp_(each.grad, 0.05), 0.95)
                change = orthogonalise(ahead.flatten(3).flatten(0, 1)).view_as(each) + DECAY * each
                each.sub_(self.rate * change)
            self.adam.step()
            self.losses += loss
