import torch

from humandiff.rigged.resampling import resample
from humandiff.skinning import Motion


def test_a_cycle_of_any_travel_keeps_its_ends():
    rotations = torch.tensor([1.0, 0, 0, 0]).expand(110, 31, 4)
    for metres in torch.linspace(1, 900, 40):
        path = torch.linspace(0, 1, 110)[:, None] * torch.tensor([0.3, -1, 0]) * metres
        cycle = resample(Motion(rotations, path), 109 / 120, 121, cyclic=True)
        torch.testing.assert_close(cycle.root_positions[[0, 60, -1]], torch.stack([path[0], path[-1] / 2, path[-1]]))


def test_a_single_frame_is_held():
    held = resample(Motion(torch.tensor([1.0, 0, 0, 0]).expand(1, 31, 4), torch.ones(1, 3)), 0.5, 2)
    assert held.rotations.shape == (2, 31, 4) and torch.equal(held.root_positions, torch.ones(2, 3))
