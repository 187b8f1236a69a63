"""Change a motion's frame rate."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.skinning import Motion


def resample(motion: Motion, stride: float, count: int, cyclic: bool = False) -> Motion:
    """`count` poses, `stride` frames apart. The motion's quaternions must not flip sign between frames.

    In a `cyclic` motion the last frame is the next cycle's first, so speeds must meet there too.
    """
    if stride == 1:
        return Motion(motion.rotations[:count], motion.root_positions[:count])
    if len(motion) == 1:
        return Motion(motion.rotations.repeat(count, 1, 1), motion.root_positions.repeat(count, 1))
    from scipy.interpolate import CubicSpline  # slow to import, and most clips keep their rate

    times = np.minimum(np.arange(count) * stride, len(motion) - 1)

    def at_times(values: Tensor) -> Tensor:
        frames, curves = np.arange(len(values)), values.double().numpy()
        if not cyclic:
            return torch.from_numpy(CubicSpline(frames, curves)(times)).float()
        slopes = (curves[-1] - curves[0]) / frames[-1]
        level = curves - np.multiply.outer(frames, slopes)
        level[-1] = level[0]  # scipy allows less than the rounding of a few metres' travel
        spline = CubicSpline(frames, level, bc_type="periodic")
        return torch.from_numpy(spline(times) + np.multiply.outer(times, slopes)).float()

    return Motion(normalize(at_times(motion.rotations), dim=-1), at_times(motion.root_positions))
