"""The losses that teach strands."""

import math

import pytest
import torch

from humandiff import Gaussians
from humandiff.camera import Camera
from humandiff_training.detail.album import Painting
from humandiff_training.detail.grain import cross_flow, grain_distances

SIZE = 64


def strands(seed, contrast=0.03):  # [3, H, W], running down the picture
    columns = torch.randn(SIZE, generator=torch.Generator().manual_seed(seed))
    return (0.4 + contrast * columns).expand(3, SIZE, SIZE)


def test_other_strands_of_the_same_kind_are_nearer_than_none_or_crossed_ones():
    real, alike = strands(0)[None], strands(1)[None]
    smooth = torch.full_like(real, 0.4)
    assert (alike - real).abs().mean() > (smooth - real).abs().mean()  # why a loss on pixels cannot teach them
    assert grain_distances(real, real) == 0
    assert 2 * grain_distances(alike, real) < min(grain_distances(smooth, real), grain_distances(alike.mT, real))


def test_an_outline_is_not_taken_for_grain():
    outline = (torch.arange(SIZE) > 28).float().expand(1, 3, SIZE, SIZE)
    assert grain_distances(torch.zeros_like(outline), outline) == 0


@pytest.mark.parametrize(
    ("degrees", "is_hair", "expected"), [(90, True, -1), (0, True, 1), (45, True, 0), (0, False, 0)]
)
def test_hair_is_asked_to_lie_along_the_real_strands(degrees, is_hair, expected):
    half = math.radians(degrees) / 2
    strand = Gaussians(
        torch.tensor([[0.0, 0.0, 1.0]]),
        torch.tensor([[math.cos(half), 0, 0, math.sin(half)]]),
        torch.tensor([[4e-3, 2e-4, 1e-4]]),
        torch.ones(1),
        torch.ones(1, 3),
    )
    camera = Camera(torch.eye(4), torch.tensor([[500.0, 0, SIZE / 2], [0, 500, SIZE / 2], [0, 0, 1]]), SIZE, SIZE)
    pictures = torch.cat([strands(0), torch.ones(1, SIZE, SIZE)]).expand(2, -1, -1, -1)
    assert cross_flow(Painting(strand, torch.tensor([is_hair]), False, camera, pictures)) == pytest.approx(
        expected, abs=0.15
    )
