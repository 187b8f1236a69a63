"""A clip's skeleton and motion as a BVH file: centimetres, Y up, facing +Z, with the figure's A-pose at rest."""

import warnings
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from humandiff.clip import Clip
from humandiff.files import atomic_path
from humandiff.skeleton import JOINT, JOINT_NAMES, PARENTS

_CENTIMETRES = 100
_TIP_LENGTHS = {"ToeBase": 7.0, "Head": 18.0, "Index1": 7.0, "Thumb": 6.0}  # centimetres past the last joint


def write_bvh(clip: Clip, path: str | Path) -> None:
    rig, motion = clip.skinning.rig, clip.skinning.motion
    rest_joints = _y_up(rig.rest_joints.numpy(force=True)) * _CENTIMETRES
    quats = motion.rotations.numpy(force=True)
    rows = np.concatenate([_y_up(motion.root_positions.numpy(force=True)) * _CENTIMETRES, _angles(quats)], axis=1)
    lines = ["HIERARCHY", *_block(0, rest_joints), "MOTION", f"Frames: {len(rows)}", f"Frame Time: {1 / clip.fps:.9f}"]
    with atomic_path(path) as temporary, temporary.open("w", newline="\n") as file:
        np.savetxt(file, rows.round(4) + 0.0, fmt="%.4f", header="\n".join(lines), comments="")  # + 0.0 clears −0


def _y_up(vectors: np.ndarray) -> np.ndarray:  # [..., 3]
    return vectors[..., [0, 2, 1]] * np.array([1.0, 1.0, -1.0])


def _angles(quats: np.ndarray) -> np.ndarray:  # [T, J, 4] -> [T, J × 3], degrees about Z, X and Y
    """Curves without jumps, since importers interpolate the angles between frames."""
    xyzw = np.concatenate([_y_up(quats[..., 1:]), quats[..., :1]], axis=-1)
    with warnings.catch_warnings(action="ignore"):  # in gimbal lock any of the equal answers will do
        angles = Rotation.from_quat(xyzw.reshape(-1, 4)).as_euler("ZXY", degrees=True).reshape(len(quats), -1, 3)
    # Every rotation has a second set of angles, which is the nearer one once X has passed 90°.
    others = angles * [1, -1, 1] + 180
    stay, cross = (np.abs((each[1:] - angles[:-1] + 180) % 360 - 180).sum(-1) for each in (angles, others))
    crossed = np.pad((cross < stay).cumsum(0) % 2 == 1, ((1, 0), (0, 0)))
    return np.unwrap(np.where(crossed[..., None], others, angles), period=360, axis=0).reshape(len(quats), -1)


def _block(joint: int, rest_joints: np.ndarray) -> list[str]:
    """The skeleton lists its joints depth first, so their columns are in its order."""
    rotation = "Zrotation Xrotation Yrotation"
    if joint == 0:
        # Readers disagree on whether the root's position replaces its offset or adds to it, so it has none.
        body = [_offset(np.zeros(3)), f"CHANNELS 6 Xposition Yposition Zposition {rotation}"]
    else:
        body = [_offset(rest_joints[joint] - rest_joints[PARENTS[joint]]), f"CHANNELS 3 {rotation}"]
    children = [line for child, parent in enumerate(PARENTS) if parent == joint for line in _block(child, rest_joints)]
    body += children or _braced("End Site", [_offset(_tip(joint, rest_joints))])
    return _braced(f"{'JOINT' if joint else 'ROOT'} {JOINT_NAMES[joint]}", body)


def _tip(joint: int, rest_joints: np.ndarray) -> np.ndarray:
    name = JOINT_NAMES[joint]
    direction = (
        np.array([0.0, 1.0, 0.0]) if joint == JOINT["Head"] else rest_joints[joint] - rest_joints[PARENTS[joint]]
    )
    if name.endswith("ToeBase"):
        direction[1] = 0  # along the floor
    length = next(length for ending, length in _TIP_LENGTHS.items() if name.endswith(ending))
    return direction * length / max(float(np.linalg.norm(direction)), 1e-6)


def _offset(vector: np.ndarray) -> str:
    return "OFFSET " + " ".join(f"{value:z.4f}" for value in vector)


def _braced(title: str, body: list[str]) -> list[str]:
    return [title, "{", *(f"\t{line}" for line in body), "}"]
