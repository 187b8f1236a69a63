"""Section 3.2: from a sequence of equally many Gaussians to the structured 4DGS, [J, D³, 14]."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from scipy.spatial import KDTree
from torch import Tensor

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.gaussians import Gaussians
from humandiff.rotations import make_continuous
from humandiff.unet4d.axes import nearest_world_axes, renamed
from humandiff.unet4d.cube import COLORS, MEANS, OPACITY, QUATS, SCALES, to_channels
from humandiff_training.transport import assign, cube_grid

LAYOUTS = ("first-frame", "every-frame", "template")
_HIDDEN = 0.02  # opacity


@dataclass(frozen=True)
class Structure:
    """The defaults are the paper's."""

    side: int = 24  # D
    frames: int = 16  # J
    fps: float = 5.0
    # Where optimal transport is done: "first-frame" is temporal voxel binding and "every-frame" is Table 7's
    # ablation. "template" keeps the source's order, which for the wardrobe is one transport of the bare body.
    layout: str = "first-frame"
    exact_transport: bool = False
    in_place: bool = False  # take out travel along the floor, under which Eq. 2 shrinks a runner to a speck

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise HumanDiffError(f"There is no layout {self.layout!r}. Choose from {', '.join(LAYOUTS)}.")
        if self.side < 2:
            raise HumanDiffError(f"A cube's side cannot be {self.side}. Make it 2 or more.")

    def frame_numbers(self, length: int, fps: float) -> list[int]:
        """Which J frames to keep of `length` at `fps`."""
        numbers = [round(frame * fps / self.fps) for frame in range(self.frames)]
        if numbers[-1] >= length:
            raise HumanDiffError(
                f"{self.frames} frames at {self.fps:g} a second do not fit in a clip of {length / fps:.1f} s. "
                "Lower frames, or raise fps."
            )
        return numbers


def structure_clip(clip: Clip, settings: Structure) -> tuple[Tensor, float]:
    frames = [clip.frame(number) for number in settings.frame_numbers(len(clip), clip.fps)]
    return structure(frames, settings, clip.canonical if settings.layout == "template" else None)


def structure(frames: Sequence[Gaussians], settings: Structure, rest: Gaussians | None = None) -> tuple[Tensor, float]:
    """The cube [J, D³, 14], and the metres in its unit. Index n must be the same Gaussian in every frame.

    Axes are named as suits `rest`, by default the first frame.
    """
    voxels, counts = settings.side**3, {len(frame) for frame in frames}
    if len(counts) != 1 or min(counts) < voxels or (settings.layout == "template" and counts != {voxels}):
        raise HumanDiffError(
            f"Frames of {sorted(counts)} Gaussians do not fill a {settings.side}³ cube. "
            f"Give {voxels} in every frame; more are thinned out, except in the template layout."
        )
    sequence = torch.stack([to_channels(frame) for frame in frames])
    if not (sequence.isfinite().all() and sequence[0, :, MEANS].std(0).max() > 0):
        raise HumanDiffError("The Gaussians are not finite, or all in one place. Fit them again.")
    sequence = with_settled_axes(sequence, (frames[0] if rest is None else rest).quats)
    sequence[..., COLORS] = sequence[:, nearest_visible(frames[0]), COLORS]
    sequence = _thinned(sequence, voxels)
    centres, extent = bounds(sequence[..., MEANS], settings.in_place)
    sequence = in_unit_cube(sequence, centres, extent)

    def order(frame: Tensor) -> Tensor:
        grid = cube_grid(settings.side)
        return torch.from_numpy(assign(frame[:, MEANS].numpy(), grid, settings.exact_transport))

    if settings.layout == "first-frame":
        sequence = sequence[:, order(sequence[0])]
    elif settings.layout == "every-frame":
        sequence = torch.stack([frame[order(frame)] for frame in sequence])
    return sequence, float(extent)


def bounds(means: Tensor, in_place: bool) -> tuple[Tensor, Tensor]:  # [..., J, N, 3] -> [..., J, 1, 3], [..., 1, 1, 1]
    """Eq. 2's centre, for each frame, and its 2·d_max."""
    of_frames = means.mean(-2, keepdim=True)
    centres = of_frames.mean(-3, keepdim=True).expand_as(of_frames)
    if in_place:
        centres = torch.cat([of_frames[..., :2], centres[..., 2:]], dim=-1)
    return centres, 2 * (means - centres).abs().amax((-3, -2, -1), keepdim=True)


def in_unit_cube(sequence: Tensor, centres: Tensor, extent: Tensor) -> Tensor:  # [..., J, N, 14]
    """Eq. 2, in place."""
    sequence[..., MEANS].sub_(centres).div_(extent)
    sequence[..., SCALES].div_(extent)
    return sequence


def with_settled_axes(sequence: Tensor, rest_quats: Tensor) -> Tensor:  # [J, N, 14], [N, 4]
    """One Gaussian has 48 quaternions. Choose the one nearest the identity at rest, and follow it over time."""
    turns = nearest_world_axes(rest_quats)
    quats, scales = renamed(sequence[..., QUATS], sequence[..., SCALES], turns)
    at_rest, _ = renamed(rest_quats, scales[0], turns)
    quats = make_continuous(torch.cat([(at_rest * at_rest[:, :1].sign())[None], quats]))[1:]
    return torch.cat([sequence[..., MEANS], quats, scales, sequence[..., SCALES.stop :]], dim=-1)


def nearest_visible(gaussians: Gaussians) -> Tensor:  # [N]
    """Each Gaussian itself, or for a hidden one its visible neighbour, whose colour is easier to learn than its own."""
    sources, hidden = torch.arange(len(gaussians)), gaussians.opacities < _HIDDEN
    if hidden.any() and not hidden.all():
        _, nearest = KDTree(gaussians.means[~hidden].numpy()).query(gaussians.means[hidden].numpy())
        sources[hidden] = sources[~hidden][nearest]
    return sources


def _thinned(sequence: Tensor, count: int) -> Tensor:  # [J, N, 14] -> [J, count, 14]
    """Some of the visible Gaussians, grown to cover as much as all of them did."""
    if sequence.shape[1] == count:
        return sequence
    opacities = sequence[0, :, OPACITY]
    candidates = opacities.argsort(descending=True, stable=True)[: max(int((opacities >= _HIDDEN).sum()), count)]
    kept = sequence[:, candidates.sort().values[torch.arange(count) * len(candidates) // count]]
    kept[..., SCALES] *= (len(candidates) / count) ** 0.5
    return kept
