"""Pairs made as they are drawn, on the training device, from a pool of figures and motions.

A small network on a GPU eats thousands of frames a second, which no disk supplies. This needs the template layout.
"""

import copy
from collections.abc import Mapping, Sequence

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from humandiff import skeleton
from humandiff.figure import DYES, Figure
from humandiff.rigged.poses import FPS, leg_length
from humandiff.rotations import make_continuous, quats_to_matrices
from humandiff.text import TextEncoder, TextFeatures
from humandiff.unet4d.cube import COLORS, MEANS, OPACITY, QUATS, SCALES, to_channels
from humandiff_training.caption_bank import CaptionBank
from humandiff_training.captioning import draw_examples
from humandiff_training.dataset import Dataset
from humandiff_training.motions.takes import Take
from humandiff_training.progress import track
from humandiff_training.unet4d.structuring import (
    Structure,
    bounds,
    in_unit_cube,
    nearest_visible,
    with_settled_axes,
)

Tensors = Mapping[str, Tensor]
_OUTLINE = slice(None, None, 13)  # Eq. 2's bounds come from these voxels, so that only one frame need be posed in full


def figure_tensors(figure: Figure) -> Tensors:
    rest, rig = figure.gaussians(torch.ones(len(DYES), 3)), figure.rig()
    (channels,), sources = with_settled_axes(to_channels(rest)[None], rest.quats), nearest_visible(rest)
    channels[:, COLORS] = figure.albedo[sources]
    return {
        "channels": channels,
        "dyes": figure.dyes[sources].half(),
        "skin_joints": rig.skin_joints.to(torch.uint8),
        "skin_weights": rig.skin_weights.half(),
        "rest_joints": rig.rest_joints,
        "leg": torch.as_tensor(leg_length(rig.rest_joints)),
    }


def motion_tensors(take: Take, settings: Structure) -> Tensors:
    """The joints' world rotations [J, 31, 4], and the root's place [J, 3] in leg lengths from its rest height."""
    frames = settings.frame_numbers(len(take.motion), FPS)
    local = take.motion.rotations[frames]
    local = make_continuous(torch.where(local[..., :1] < 0, -local, local)).roll(-1, -1)
    world = [local[:, 0]]  # multiplying quaternions keeps neighbouring joints' signs in agreement, for blending
    for joint, parent in enumerate(skeleton.PARENTS[1:], start=1):
        world.append(roma.quat_product(world[parent], local[:, joint]))
    roots = (take.motion.root_positions[frames] - pad(take.rest_joints[0, 2:], (2, 0))) / leg_length(take.rest_joints)
    return {"rotations": torch.stack(world, dim=1).roll(1, -1), "roots": roots}


def stacked(rows: Sequence[Tensors], device: torch.device) -> Tensors:
    return {name: torch.stack([row[name].to(device) for row in rows]) for name in rows[0]}


class PosedPairs:
    def __init__(
        self,
        figures: Tensors,  # stacked `figure_tensors`
        motions: Tensors,  # stacked `motion_tensors`
        examples: Tensors,  # for each caption, its "figure" [C], "motion" [C] and "palette" [C, 8, 3]
        captions: CaptionBank,
        in_place: bool,
    ) -> None:
        self._figures, self._examples, self._captions, self._in_place = figures, examples, captions, in_place
        self._motions = {**motions, "matrices": quats_to_matrices(motions["rotations"])}

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, split: str, figures: int, captions: int, settings: Structure, encoder: TextEncoder
    ) -> "PosedPairs":
        """The split's first `figures`, dyed, paired with takes and captioned anew until there are `captions`."""
        pool, device = copy.copy(dataset), encoder.device
        pool.entries = dataset.entries[: dataset.indices(split)[:figures][-1] + 1]
        indices, entries = zip(*draw_examples(pool, split, captions, seed=0), strict=True)
        people, figure_of = torch.tensor(indices).unique(return_inverse=True)
        takes, motion_of = torch.tensor([entry.take for entry in entries]).unique(return_inverse=True)
        examples = {"figure": figure_of, "motion": motion_of, "palette": torch.tensor([e.palette for e in entries])}
        bodies = [figure_tensors(dataset.figure(i)[0]) for i in track(people.tolist(), "Reading figures", len(people))]
        moves = [motion_tensors(pool.takes[i], settings) for i in track(takes.tolist(), "Reading motions", len(takes))]
        bank = CaptionBank([entry.caption for entry in entries], encoder)
        examples = {name: tensor.to(device) for name, tensor in examples.items()}
        return cls(stacked(bodies, device), stacked(moves, device), examples, bank, settings.in_place)

    def __len__(self) -> int:
        return len(self._captions)

    def clips(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        return self._pose(indices, None)

    def draw(self, count: int, generator: torch.Generator, one_frame: bool) -> tuple[Tensor, TextFeatures]:
        indices, text = self._captions.draw(count, generator)
        frames = torch.randint(self._motions["roots"].shape[1], (count,), generator=generator, device=indices.device)
        with torch.autocast(indices.device.type, enabled=False):
            return self._pose(indices, frames if one_frame else None)[0], text

    def _pose(self, indices: Tensor, frames: Tensor | None) -> tuple[Tensor, Tensor]:  # [B] each
        example = {name: tensor[indices] for name, tensor in self._examples.items()}
        figure = {name: tensor[example["figure"]] for name, tensor in self._figures.items()}
        motion = {name: tensor[example["motion"]] for name, tensor in self._motions.items()}
        rest, joints, matrices = figure["channels"], figure["rest_joints"], motion["matrices"]
        roots = motion["roots"] * figure["leg"][:, None, None] + pad(joints[:, :1, 2:], (2, 0))
        shifts = torch.vmap(skeleton.joint_positions)(joints, matrices, roots)
        shifts = shifts - (matrices * joints[:, None, :, None]).sum(-1)
        bones = torch.cat([matrices.flatten(-2), shifts, motion["rotations"]], dim=-1)  # [B, J, 31, 16]
        weights = rest.new_zeros(*rest.shape[:2], joints.shape[1])
        weights.scatter_add_(2, figure["skin_joints"].long(), normalize(figure["skin_weights"].float(), p=1, dim=-1))

        centres, extents = bounds(_skin(rest[:, _OUTLINE], weights[:, _OUTLINE], bones)[0], self._in_place)
        if frames is not None:
            rows = torch.arange(len(frames), device=frames.device)
            bones, centres = bones[rows, frames, None], centres[rows, frames, None]
        means, turns = _skin(rest, weights, bones)
        quats = roma.quat_product(turns.roll(-1, -1), rest[:, None, :, QUATS].roll(-1, -1).expand_as(turns))
        colors = rest[..., COLORS] * (1 + figure["dyes"].float() @ (example["palette"] - 1))
        fixed = torch.cat([rest[..., SCALES.start : OPACITY + 1], colors.clamp(0, 1)], dim=-1)
        parts = [means, normalize(quats, dim=-1).roll(1, -1), fixed[:, None].expand(-1, means.shape[1], -1, -1)]
        return in_unit_cube(torch.cat(parts, dim=-1), centres, extents), extents.flatten()


def _skin(rest: Tensor, weights: Tensor, bones: Tensor) -> tuple[Tensor, Tensor]:
    """[B, N, 14], [B, N, 31], [B, J, 31, 16] -> the means [B, J, N, 3], and the turns from rest [B, J, N, 4]."""
    blended = (weights @ bones.transpose(1, 2).flatten(2)).unflatten(-1, (-1, 16)).transpose(1, 2)
    matrices, shifts, turns = blended.split([9, 3, 4], dim=-1)
    return (matrices.unflatten(-1, (3, 3)) * rest[:, None, :, None, MEANS]).sum(-1) + shifts, turns
