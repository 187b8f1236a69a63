"""A tiny motions folder made in code: walking, waving and standing, as BVH files with a captions.csv."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pymotion.io.bvh import BVH

from humandiff.files import atomic_path, make_folder
from humandiff.skeleton import JOINT, JOINT_NAMES, PARENTS

_FPS, _FRAMES = 30, 120
_THIGH = _SHIN = 42.0
_HIP_DROP, _ANKLE_HEIGHT = 8.0, 7.0
# In centimetres, Y up and facing +Z, in a T-pose. The right side mirrors the left, and other joints have no offset.
_OFFSETS = {
    "LeftUpLeg": (9, -_HIP_DROP, 0),
    "LeftLeg": (0, -_THIGH, 0),
    "LeftFoot": (0, -_SHIN, 0),
    "LeftToeBase": (0, -5, 13),
    "Spine": (0, 15, 0),
    "Spine1": (0, 15, 0),
    "Neck1": (0, 18, 0),
    "Head": (0, 9, 0),
    "LeftArm": (18, 12, 0),
    "LeftForeArm": (28, 0, 0),
    "LeftHand": (24, 0, 0),
    "LeftHandIndex1": (8, 0, 0),
}
_Z, _Y, _X = range(3)  # the order of each joint's channels
_SIDES = (("Left", 1), ("Right", -1))

# (seconds [T]) -> angles [T, J, 3] in degrees, and the root's positions [T, 3]
Animation = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _stand(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    angles = np.zeros((len(times), len(JOINT_NAMES), 3))
    breath = np.sin(times * np.pi)
    angles[:, JOINT["Spine1"], _X] = 1.5 * breath
    for side, sign in _SIDES:
        angles[:, JOINT[f"{side}Arm"], _Z] = sign * (breath - 78)
        angles[:, JOINT[f"{side}ForeArm"], _Y] = sign * -15
    return angles, np.tile([0, _HIP_DROP + _THIGH + _SHIN + _ANKLE_HEIGHT, 0], (len(times), 1))


def _wave(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    angles, roots = _stand(times)
    angles[:, JOINT["RightArm"]] = [10, 15, -85]
    angles[:, JOINT["RightForeArm"], _Y] = 95 + 25 * np.sin(times * 3 * np.pi)
    return angles, roots


def _walk(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One stride a second. Each ankle follows a path, from which the hip and knee angles are solved."""
    stride, stance, hip_height = 100.0, 0.6, 78.0
    angles, roots = _stand(times)
    for side, sign in _SIDES:
        phases = (times + (sign > 0) / 2) % 1
        swung = np.clip((phases - stance) / (1 - stance), 0, 1)
        ahead = stride * (stance / 2 - phases + (1 - np.cos(np.pi * swung)) / 2)
        below = hip_height - 9 * np.sin(np.pi * swung)
        lean, bend = np.arctan2(ahead, below), np.arccos(np.hypot(ahead, below) / (_THIGH + _SHIN))
        for name, angle in (("UpLeg", -lean - bend), ("Leg", 2 * bend), ("Foot", lean - bend)):
            angles[:, JOINT[side + name], _X] = np.degrees(angle)
        angles[:, JOINT[f"{side}Arm"], _Y] = sign * 20 * np.cos(2 * np.pi * phases)
    roots[:, 1], roots[:, 2] = hip_height + _HIP_DROP + _ANKLE_HEIGHT, stride * times
    return angles, roots


_ACTIONS: dict[str, tuple[Animation, str]] = {
    "walk": (_walk, "A person walks forward."),
    "wave": (_wave, "A person waves hello with the right hand."),
    "idle": (_stand, "A person stands still."),
}


def write_example_motions(folder: Path) -> None:
    """Three takes of each action, at different paces, so that there is one to hold out."""
    make_folder(folder)
    rows = [["file", "start_s", "end_s", "action", "description"]]
    for action, (animation, description) in _ACTIONS.items():
        for number, pace in enumerate((0.9, 1.0, 1.1), start=1):
            name = f"{action}_{number}.bvh"
            _write_bvh(folder / name, *animation(pace * np.arange(_FRAMES) / _FPS))
            rows.append([name, f"{1 / _FPS:.3f}", f"{_FRAMES / _FPS:.3f}", action, description])
    with atomic_path(folder / "captions.csv") as path, path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def _write_bvh(target: Path, angles: np.ndarray, roots: np.ndarray) -> None:
    offsets = np.zeros((len(JOINT_NAMES), 3))
    for name, (x, y, z) in _OFFSETS.items():
        offsets[JOINT[name.replace("Left", "Right")]] = -x, y, z
        offsets[JOINT[name]] = x, y, z
    positions = np.tile(offsets, (len(angles) + 1, 1, 1))
    positions[:, 0] = np.concatenate([roots[:1], roots])
    tips = [joint for joint in range(len(JOINT_NAMES)) if joint not in PARENTS]
    bvh = BVH()
    bvh.data = {
        "names": np.array(JOINT_NAMES),
        "offsets": offsets,
        "end_sites": np.zeros((len(tips), 3)),
        "end_sites_parents": np.array(tips),
        "parents": np.maximum(PARENTS, 0),
        "rot_order": np.tile(["z", "y", "x"], (len(JOINT_NAMES), 1)),
        "channels": np.array([6] + [3] * (len(JOINT_NAMES) - 1)),
        "positions": positions,
        "rotations": np.concatenate([np.zeros_like(angles[:1]), angles]),  # the T-pose first
        "frame_time": 1 / _FPS,
    }
    with atomic_path(target) as path:
        bvh.save(str(path))
