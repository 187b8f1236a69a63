"""The structured 4DGS of section 3.2, held as [J, N, 14] with N = D³ voxels, x slowest; and the way back to metres."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.gaussians import Gaussians
from humandiff.stored_frames import StoredFrames

MEANS, QUATS, SCALES, OPACITY, COLORS = slice(0, 3), slice(3, 7), slice(7, 10), 10, slice(11, 14)
MOVING, SHARED = slice(0, 10), slice(10, 14)  # colour and opacity do not change over time
CHANNELS = 14
_THINNEST = 5e-5  # of the unit cube
_BODY_SAMPLES = 1024
_NEIGHBOURHOOD = 16  # a Gaussian's neighbourhood is this small a part of the figure
_SOLE_SHARE = 0.002  # of the visible Gaussians may be under the floor, so that one stray does not lift the figure


def to_channels(gaussians: Gaussians) -> Tensor:  # [N, 14]
    g = gaussians
    return torch.cat([g.means, g.quats, g.scales, g.opacities[:, None], g.colors], dim=-1)


def to_gaussians(channels: Tensor) -> Gaussians:  # [N, 14]
    """A network's output can leave each attribute's range, so this brings it back."""
    quats, scales = normalize(channels[:, QUATS], dim=-1), channels[:, SCALES].clamp(_THINNEST, 0.25)
    return Gaussians(
        channels[:, MEANS], quats, scales, channels[:, OPACITY].clamp(0, 1), channels[:, COLORS].clamp(0, 1)
    )


def share_over_time(cubes: Tensor) -> Tensor:  # [..., J, N, 14]
    shared = cubes[..., SHARED]
    return torch.cat([cubes[..., MOVING], shared.mean(-3, keepdim=True).expand_as(shared)], dim=-1)


def repeat_first_appearance(cubes: Tensor) -> Tensor:  # [..., J, N, 14]
    """For noise, which averaging would weaken."""
    return torch.cat([cubes[..., MOVING], cubes[..., :1, :, SHARED].expand_as(cubes[..., SHARED])], dim=-1)


def body_size(means: Tensor) -> Tensor:  # [N, 3] -> []
    """The mean radius of a Gaussian's neighbourhood: a length that grows with the body, and hardly with its pose."""
    points = means[torch.randperm(len(means), generator=torch.Generator().manual_seed(0))[:_BODY_SAMPLES]]
    return torch.cdist(points, points).kthvalue(len(points) // _NEIGHBOURHOOD + 2).values.mean()


def to_metres(cube: Tensor, usual_body_size: float) -> tuple[Gaussians, StoredFrames]:  # [J, N, 14], metres
    """Undo Eq. 2, which forgot the clip's size and place: a body of the usual size, from the origin, on the floor."""
    frames = [to_gaussians(frame) for frame in cube]
    means, quats, scales = (torch.stack([getattr(f, name) for f in frames]) for name in ("means", "quats", "scales"))
    opacities, colors = frames[0].opacities, frames[0].colors
    visible = means[:, opacities >= opacities.max() / 2]
    floor = visible[..., 2].quantile(_SOLE_SHARE, dim=1).min()
    origin = torch.cat([visible[0, :, :2].mean(0), floor[None]])
    metres = usual_body_size / body_size(means[0]).clamp_min(_THINNEST)
    from humandiff.unet4d.axes import renamed, thin_axis_last  # slow to import, and `rigged` does without it

    stored = StoredFrames((means - origin) * metres, *renamed(quats, scales * metres, thin_axis_last(scales.mean(0))))
    return Gaussians(stored.means[0], stored.quats[0], stored.scales[0], opacities, colors), stored
