"""Densification-constrained fitting (section 3.2, after GaussianCube): the count may reach N, and never passes it."""

import torch

from humandiff.rotations import quats_to_matrices
from humandiff_training.captures.avatar import Avatar

_FAINT = 0.05  # opacity
_SHRINK = 1.6  # of a split Gaussian's longest axis


class Densifier:
    def __init__(self, avatar: Avatar, optimiser: torch.optim.Optimizer) -> None:
        self._avatar, self._optimiser = avatar, optimiser
        self._pull, self._rounds = torch.zeros_like(avatar.opacity_logits), 0

    def observe(self) -> None:
        """Call after each backward pass."""
        gradients = self._avatar.means.grad
        assert gradients is not None
        self._pull += gradients.norm(dim=1)

    @torch.no_grad()
    def run(self, count: int) -> None:
        """Prune, then grow towards `count` where the images pull hardest. Rounds clone and split in turn."""
        avatar = self._avatar
        avatar.alive &= avatar.opacity_logits.sigmoid() > _FAINT
        living = int(avatar.alive.sum())
        free = (~avatar.alive).nonzero()[: min(max(count - living, 0), living), 0]
        parents = (self._pull * avatar.log_scales.amax(1).exp()).where(avatar.alive, -1).topk(len(free)).indices
        for tensor in (*avatar.of_gaussians(), avatar.first_weights, avatar.skin_joints, avatar.alive):
            tensor[free] = tensor[parents]
        for parameter in avatar.of_gaussians():
            for moment in ("exp_avg", "exp_avg_sq"):
                self._optimiser.state[parameter][moment][free] = self._optimiser.state[parameter][moment][parents]
        both, rows = torch.cat([parents, free]), torch.arange(len(free), device=free.device)
        lengths, longest = avatar.log_scales[parents].max(1)
        step = quats_to_matrices(avatar.quats[parents])[rows, :, longest] * lengths.exp()[:, None]
        splitting = self._rounds % 2 == 0
        avatar.means[both] += (0.7 if splitting else 0.2) * torch.cat([step, -step])
        if splitting:
            avatar.log_scales[both, longest.repeat(2)] -= torch.tensor(_SHRINK).log()
        else:  # the twins together let as much through as one did
            avatar.opacity_logits[both] = (1 - (-avatar.opacity_logits[both]).sigmoid().sqrt()).logit(1e-4)
        avatar.bind()
        self._pull.zero_()
        self._rounds += 1
