"""How near a retargeted motion is to the performance that its BVH file was written from."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from bvh_families import X, Y, Z, unit
from humandiff.rigged.poses import ANKLES, Poses
from humandiff.skeleton import JOINT
from humandiff_training.evaluation.motion_measures import measure

BONES = [JOINT[side + name] for side in ("Left", "Right") for name in ("UpLeg", "Leg", "Arm", "ForeArm")]


@dataclass(frozen=True)
class Score:
    limbs: float  # degrees between the directions of the eight long bones, on average
    twist: float  # degrees between the planes in which knees and elbows bend, or by which hands roll: the worst mean
    trunk: float  # degrees between the rotations of the hips, and of the chest and head where the family has them
    feet: float  # degrees between the ways that the soles face
    extra_skating: float


def score(performance, family, motion, rest_joints):
    poses = Poses.from_motion(motion)
    frames = min(len(motion), len(performance.turns))
    positions = poses.positions(rest_joints)[:frames]
    ours, rotations, rest = (
        positions.double().numpy(),
        poses.rotations[:frames].double().numpy(),
        rest_joints.double().numpy(),
    )
    theirs, turns = performance.positions[:frames], performance.turns[:frames]
    children = [joint + 1 for joint in BONES]
    bones, wanted = (unit(each[:, children] - each[:, BONES]) for each in (ours, theirs))
    # The figure starts facing −Y, and the performance any way.
    flat = [each[..., 0] + 1j * each[..., 1] for each in (bones, wanted)]
    turn = Rotation.from_rotvec(np.angle((flat[0] * flat[1].conj()).sum()) * Z).as_matrix()
    wanted, turns = wanted @ turn.T, turn @ turns

    twists = []
    for index in range(0, len(BONES), 2):
        joint = BONES[index]
        own = X if index % 4 == 0 else np.cross(rest[joint + 1] - rest[joint], rest[joint + 2] - rest[joint + 1])
        folds = np.cross(wanted[:, index], wanted[:, index + 1])
        if (bent := np.linalg.norm(folds, axis=-1) > 0.24).any():
            twists.append(_degrees(rotations[bent, joint] @ own, folds[bent]))
        if index % 4:  # the thumb points forward in a T-pose, and the way that the elbow bends in the figure's rest
            thumb = np.cross(own, rest[joint + 2] - rest[joint + 1])
            thumbs = rotations[:, joint + 2] @ thumb, turns[:, joint + 3] @ -Y
            twists.append(_degrees(*(np.cross(wanted[:, index + 1], each) for each in thumbs)))
    parts = [0, *[JOINT["Spine1"]] * (" " in family.spine), *[JOINT["Head"]] * bool(family.neck)]
    errors = rotations[:, parts] @ turns[:, parts].transpose(0, 1, 3, 2)
    trunk = np.degrees(Rotation.from_matrix(errors.reshape(-1, 3, 3)).magnitude()).mean()
    skating = measure(positions).skating - measure(torch.from_numpy(theirs)).skating
    return Score(
        _degrees(bones, wanted),
        max(twists),
        float(trunk),
        _degrees(rotations[:, ANKLES, :, 2], turns[:, ANKLES, :, 2]),
        skating,
    )


def _degrees(ones, others):
    return float(np.degrees(np.arccos((unit(ones) * unit(others)).sum(-1).clip(-1, 1))).mean())
