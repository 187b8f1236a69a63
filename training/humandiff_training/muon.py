"""AdamW, with Muon's orthogonalised momentum for a network's weight matrices.

torch.optim.Muon takes no convolutions, and launches every matrix's kernels separately, which would double a small
network's step on a GPU. Here matrices of one shape go together.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAM_SIZE = 0.2  # the usual root mean square of Adam's update, so that both take one learning rate
_NARROWEST = 32


def weight_matrices(network: nn.Module) -> list[Tensor]:
    layers = (module for module in network.modules() if isinstance(module, nn.Linear | nn.Conv3d))
    return [layer.weight for layer in layers if min(layer.weight.flatten(1).shape) >= _NARROWEST]


class MuonAdamW(torch.optim.AdamW):
    """Parameter groups with "muon" set take Muon's step, and the others AdamW's."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for parameter in group["params"] if group.get("muon") else ():
                by_shape[parameter.shape].append(parameter)
            for parameters in by_shape.values():
                self._step_together(parameters, group["lr"], group["weight_decay"])
        return super().step(closure)

    def _step_together(self, parameters: list[Tensor], rate: float, decay: float) -> None:
        gradients = torch.stack([p.grad for p in parameters if p.grad is not None]).flatten(2)
        state = self.state[parameters[0]]  # holds the momentum of them all
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradients))  # AdamW wants a step to restore
        momentum = state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
        updates = _orthogonalised(gradients.lerp(momentum, _MOMENTUM)).to(gradients.dtype).contiguous()
        size = _ADAM_SIZE * max(updates.shape[1:]) ** 0.5
        torch._foreach_mul_(parameters, 1 - rate * decay)
        torch._foreach_add_(parameters, updates.view(-1, *parameters[0].shape).unbind(), alpha=-rate * size)
        for parameter in parameters:
            parameter.grad = None  # so that AdamW passes over it


def _orthogonalised(matrices: Tensor) -> Tensor:  # [B, R, C]
    tall, (a, b, c) = matrices.shape[1] > matrices.shape[2], _NEWTON_SCHULZ
    x = nn.functional.normalize(matrices, dim=(1, 2))  # type: ignore[arg-type]
    x = (x.mT if tall else x).to(torch.bfloat16 if x.is_cuda else x.dtype)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x
