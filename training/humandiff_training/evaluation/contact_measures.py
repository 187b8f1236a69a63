"""Whether a figure sinks through the floor, floats above it, or has its hands in its torso."""

import math
from itertools import pairwise

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from humandiff.clip import Clip
from humandiff.rigged.poses import THIGHS, Poses, rotate
from humandiff.skeleton import JOINT
from humandiff_training.evaluation.surface_measures import VISIBLE, visible_tracks

_TOLERANCE = 0.02  # metres
_LONGEST_FLIGHT = 0.9  # seconds; a jump of 1 m lasts this long
_SPINE = [JOINT[name] for name in ("Hips", "LowerBack", "Spine", "Spine1")]
_LIMBS = [index for name, index in JOINT.items() if name.endswith(("Arm", "Hand", "FingerBase", "Index1", "Thumb"))]
_HEAD = [JOINT["Neck1"], JOINT["Head"]]
_SLICES = 10
_ANGLES = torch.arange(16) * math.tau / 16
_OUTWARDS = torch.stack([_ANGLES.cos(), _ANGLES.sin()])  # [2, 16]


def floor_faults(clip: Clip) -> dict[str, float]:
    """Shares of frames, and the deepest point in metres, by the lowest visible Gaussian."""
    heights = visible_tracks(clip)[..., 2]
    if not heights.numel():
        return {"penetration": 0.0, "floating": 1.0, "depth": 0.0}
    lowest = heights.amin(1).numpy()
    flight = np.ones(min(round(_LONGEST_FLIGHT * clip.fps) + 1, len(clip)), bool)
    return {
        "penetration": float(np.mean(lowest < -_TOLERANCE)),
        "floating": float(ndimage.binary_opening(lowest > _TOLERANCE, flight).mean()),
        "depth": max(-float(lowest.min()), 0.0),
    }


def hands_in_torso(clip: Clip) -> float:
    """The share of frames in which the middle of a hand is over 2 cm inside the clothed torso.

    The torso is a stack of convex slices at rest. Each moves with the spine's bone at its height.
    """
    rig, positions = clip.skinning.rig, clip.skinning.joint_positions
    rotations, joints = Poses.from_motion(clip.skinning.motion).rotations, rig.rest_joints
    visible = clip.canonical.opacities > VISIBLE
    means, weights = clip.canonical.means[visible], rig.dense_weights()[visible]
    torso = means[weights[:, _LIMBS + _HEAD].sum(1) < 0.3]
    edges = torch.linspace(float(joints[THIGHS, 2].mean()), float(joints[JOINT["LeftArm"], 2]), _SLICES + 1)
    hands = torch.stack([_middle_of_hand(side, joints, positions, rotations) for side in ("Left", "Right")], dim=1)
    inside = torch.zeros(len(clip), dtype=torch.bool)
    for low, high in pairwise(edges):
        ring = torso[(low <= torso[:, 2]) & (torso[:, 2] < high), :2]
        if len(ring):
            bone = [joint for joint in _SPINE if joint == 0 or joints[joint, 2] <= (low + high) / 2][-1]
            at_rest = joints[bone] + rotate(rotations[:, bone, None].mT, hands - positions[:, bone, None])
            depths = ((ring @ _OUTWARDS).amax(0) - at_rest[..., :2] @ _OUTWARDS).amin(-1)
            inside |= ((depths > _TOLERANCE) & (low <= at_rest[..., 2]) & (at_rest[..., 2] < high)).any(1)
    return float(inside.float().mean())


def _middle_of_hand(side: str, joints: Tensor, positions: Tensor, rotations: Tensor) -> Tensor:  # [T, 3], metres
    wrist, knuckle = JOINT[f"{side}Hand"], JOINT[f"{side}HandIndex1"]
    return positions[:, wrist] + rotate(rotations[:, wrist], 0.75 * (joints[knuckle] - joints[wrist]))
