"""Read a BVH file on the CMU skeleton into the project's axes."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pymotion.io.bvh import BVH
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.rigged.poses import ANKLES, FPS, KNEES, Poses, both_sides
from humandiff.rigged.resampling import resample
from humandiff.rotations import make_continuous
from humandiff.skeleton import JOINT_NAMES, PARENTS
from humandiff.skinning import Motion

_MIN_FRAMES = 8


@dataclass(frozen=True, eq=False)
class Recording:
    """An actor's motion at 30 frames a second with Z up, in the file's unit of length. Frame 0 is a T-pose."""

    rest_joints: Tensor  # [J, 3], with every rotation zero
    poses: Poses


def read_bvh(path: Path) -> Recording:
    bvh = _parse(path)
    names = bvh.data["names"].tolist()
    if missing := [name for name in JOINT_NAMES if name not in names]:
        raise HumanDiffError(f"{path} has no joint {missing[0]}. Retarget it to the 31-joint CMU skeleton first.")
    order = [names.index(name) for name in JOINT_NAMES]
    if [names[bvh.data["parents"][joint]] for joint in order[1:]] != [JOINT_NAMES[parent] for parent in PARENTS[1:]]:
        raise HumanDiffError(f"{path} links its joints in another way. Retarget it to the 31-joint CMU skeleton first.")

    quats, positions, _, offsets, _, _ = bvh.get_data()
    rest_joints = _z_up(offsets[order])
    for joint in (*KNEES, *ANKLES, *both_sides("ForeArm"), *both_sides("Hand")):
        if not rest_joints[joint].any():
            raise HumanDiffError(f"In {path}, the bone to {JOINT_NAMES[joint]} has no length. Export it again.")
    rest_joints[0] = 0
    for joint, parent in enumerate(PARENTS[1:], start=1):
        rest_joints[joint] += rest_joints[parent]
    rotations = torch.cat([torch.from_numpy(quats[:, order, :1]).float(), _z_up(quats[:, order, 1:])], dim=-1)
    root_positions = _z_up(positions[:, 0])

    fps = round(1 / bvh.data["frame_time"], 2)
    count = int((len(rotations) - 2) * FPS / fps) + 1
    if count < _MIN_FRAMES:
        raise HumanDiffError(f"{path} holds under {_MIN_FRAMES / FPS:.1f} s of motion. Use a longer recording.")
    moving = resample(Motion(make_continuous(rotations[1:]), root_positions[1:]), fps / FPS, count)
    motion = Motion(
        torch.cat([rotations[:1], moving.rotations]), torch.cat([root_positions[:1], moving.root_positions])
    )
    return Recording(rest_joints, Poses.from_motion(motion))


def _parse(path: Path) -> BVH:
    bvh = BVH()
    try:
        lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        # pymotion reads only from a path, stumbles on blank lines, and fills missing frames with zeros.
        with tempfile.TemporaryDirectory() as folder:
            tidy = Path(folder) / "tidy.bvh"
            tidy.write_text("\n".join(lines))
            bvh.load(str(tidy))
        frames = len(lines) - 1 - next(index for index, line in enumerate(lines) if "Frame Time" in line)
        numbers = (bvh.data[key].astype(float) for key in ("rotations", "positions", "offsets"))
        if frames != len(bvh.data["rotations"]) or not all(np.isfinite(array).all() for array in numbers):
            raise ValueError("frames or numbers are missing")
        if not 1e-3 <= bvh.data["frame_time"] <= 1:
            raise ValueError("its frame time is not between 0.001 and 1 s")
    except OSError as error:
        raise HumanDiffError(f"Cannot read {path}: {error.strerror}. Check its name in captions.csv.") from error
    except Exception as error:  # pymotion raises whatever its parser runs into
        cause = f" ({error})" if isinstance(error, ValueError) else ""
        raise HumanDiffError(f"{path} is not a whole BVH file{cause}. Export or copy it again.") from error
    return bvh


def _z_up(vectors: np.ndarray) -> Tensor:
    """From Y up and facing +Z, to Z up and facing −Y."""
    return torch.from_numpy(vectors[..., [0, 2, 1]] * [1, -1, 1]).float()
