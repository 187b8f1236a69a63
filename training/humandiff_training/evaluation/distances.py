"""How far apart two people or two takes are, for diversity and novelty."""

import torch
from torch import Tensor

from humandiff.rigged.poses import leg_length, rotate, yaw_matrices
from humandiff.skeleton import JOINT
from humandiff_training.evaluation.manner import headings
from humandiff_training.motions.takes import OTHER_SIDE

Traits = dict[str, Tensor]  # each is [T, P, C]: P points at T times, or at one time if it does not move
POSE_STRIDE = 2  # frames
_WINDOW, _STEP = 30, 3  # poses: two seconds, compared five times a second
_SIDED = ("ForeArm", "Hand", "Leg", "Foot", "ToeBase")
_POINTS = [JOINT[name] for name in ("Hips", "Head", *(side + name for side in ("Left", "Right") for name in _SIDED))]
_MIRRORED = [_POINTS.index(OTHER_SIDE[joint]) for joint in _POINTS]
_USUAL_LEG = 820.0  # millimetres


def pose_trait(positions: Tensor) -> Tensor:  # [T, J, 3], metres -> [T / 2, 12, 3]
    """Millimetres on a body of the usual size, without its place or heading."""
    positions = positions[::POSE_STRIDE]
    centred = positions[:, _POINTS] - positions[:, :1] * torch.tensor([1.0, 1.0, 0.0])
    return rotate(yaw_matrices(-headings(positions))[:, None], centred) * (_USUAL_LEG / leg_length(positions[0]))


def mirrored_poses(poses: Tensor) -> Tensor:
    return poses[:, _MIRRORED] * torch.tensor([-1.0, 1.0, 1.0])


class Bank:
    """Traits to search, laid end to end."""

    def __init__(self, rows: Tensor, lengths: Tensor | None = None) -> None:  # [F, P, C], and each item's share of F
        self._rows, self._squares = rows.flatten(1), rows.square().sum((1, 2))
        lengths = torch.ones(len(rows), dtype=torch.long) if lengths is None else lengths
        self._remaining = lengths.cumsum(0).repeat_interleave(lengths) - torch.arange(len(rows))

    def nearest(self, trait: Tensor) -> float:
        """The least root mean square distance of the points. A motion's middle two seconds may match at any time."""
        span = min(len(trait), _WINDOW, int(self._remaining.max()))
        query = trait[(len(trait) - span) // 2 :][:span:_STEP].flatten(1)
        squares = self._squares - 2 * query @ self._rows.T  # [Q, F], short of each query's own square
        starts = len(self._rows) - span + 1
        sums = torch.stack([row[index * _STEP :][:starts] for index, row in enumerate(squares)]).sum(0)
        best = int(sums.masked_fill(self._remaining[:starts] < span, torch.inf).argmin())
        # Measured again directly: the sum above loses small distances to rounding.
        return float(((self._rows[best : best + span : _STEP] - query).square().sum(1).mean() / trait.shape[1]).sqrt())


def distance(one: Tensor, other: Tensor) -> float:
    return Bank(other, torch.tensor([len(other)])).nearest(one)
