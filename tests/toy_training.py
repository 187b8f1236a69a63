"""A regression that trains in a moment. As a script, it trains into the folder that it is given."""

import sys
from pathlib import Path

import torch
from torch import nn

from humandiff_training.trainer import TrainerSettings, train

SETTINGS = TrainerSettings(60, 32, 4e-2, warmup_steps=2, log_every=2, checkpoint_every=3, pieces=2, muon=True)
CPU = torch.device("cpu")


class Regression:
    def __init__(self, spoil=lambda call, loss: loss):
        self.calls, self._spoil = 0, spoil

    def create_network(self):
        return nn.Sequential(nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 1))

    def losses(self, network, batch_size, generator):
        self.calls += 1
        x = torch.randn(batch_size, 32, generator=generator)
        return {"error": self._spoil(self.calls, (network(x) - x[:, :1]).square().mean())}


if __name__ == "__main__":
    train(Regression(), SETTINGS, Path(sys.argv[1]), CPU)
