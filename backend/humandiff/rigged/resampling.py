"""Change a motion's frame rate."""

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.skinning import Motion


def resample(motion: Motion, stride: float, count: int) -> Motion:
    """`count` poses, `stride` frames apart. The motion's quaternions must not flip sign between frames."""
    if stride == 1:
        return Motion(motion.rotations[:count], motion.root_positions[:count])
    times = np.minimum(np.arange(count) * stride, len(motion) - 1)

    def at_times(values: Tensor) -> Tensor:
        return torch.from_numpy(CubicSpline(np.arange(len(values)), values.numpy())(times)).float()

    return Motion(normalize(at_times(motion.rotations), dim=-1), at_times(motion.root_positions))
