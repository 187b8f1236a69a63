"""Training pictures: close-ups of the source meshes, each with the Gaussians that it can show."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from scipy.ndimage import maximum_filter
from torch import Tensor

from humandiff import skeleton
from humandiff.camera import FOV_DEGREES, Camera, orbit_camera
from humandiff.clip import Clip
from humandiff.detail.parents import FAINTEST
from humandiff.files import atomic_path
from humandiff.gaussians import Gaussians
from humandiff.rotations import quats_to_matrices
from humandiff_training.detail.studio import Studio

# What a picture is of, the least and most metres across it, and how far from the front it is usually taken, in degrees.
_SUBJECTS = (
    (("face",), 0.13, 0.26, 40),
    (("upper",), 0.4, 0.65, 60),
    (("lower",), 0.45, 0.7, 360),
    (("hair", "hat", "face"), 0.24, 0.36, 360),
    (("upper",), 0.4, 0.65, 360),
    (("hands",), 0.17, 0.3, 360),
    (("face", "beard", "glasses"), 0.28, 0.45, 55),
    (("upper",), 0.25, 0.6, 360),
    (("lower",), 0.35, 0.7, 360),
    (("feet",), 0.28, 0.5, 360),
)
_MARGIN = 0.03  # metres round the picture and behind its surface, beyond which no Gaussian's children show
_REACH = 2.4  # deviations; a small Gaussian's children reach no further
_DEPTH_STRIDE = 4
_PORTRAIT_PIXELS, _PORTRAIT_METRES = 1024, (0.28, 0.6)
_PORTRAIT_REACH, _COLLAR_SHARE = 0.25, 0.4  # metres from the head's joint, and how much less clothes are looked at
Cameras = Callable[[Studio, Clip, int, random.Random], Iterator[tuple[Camera, float]]]


def camera_on(
    clip: Clip, target: Tensor, joint: str, metres: float, azimuth: float, elevation: float, size: int
) -> Camera:
    """Sees `metres` across at `target`, and turns with the joint, so that azimuth 0 is its front in any pose."""
    turn = skeleton.world_rotations(quats_to_matrices(clip.skinning.motion.rotations[:1]))[0, skeleton.JOINT[joint]]
    distance = metres / 2 / math.tan(math.radians(FOV_DEGREES / 2))
    upright, to_joint = orbit_camera((0, 0, 0), distance, azimuth, size, size, elevation), torch.eye(4)
    to_joint[:3, :3], to_joint[:3, 3] = turn.T, -turn.T @ target
    return Camera(upright.viewmat @ to_joint, upright.K, size, size)


def part_cameras(studio: Studio, clip: Clip, size: int, rng: random.Random) -> Iterator[tuple[Camera, float]]:
    """Of each part in turn, with the metres across the picture."""
    posed = clip.frame(0)
    for parts, least, most, turn in cycle(_SUBJECTS):
        slots = torch.cat([studio.dataset.parts[part] for part in parts])
        target = posed.means[rng.choice(slots[posed.opacities[slots] > 0.5].tolist() or slots.tolist())]
        joint, metres = "Head" if "face" in parts else "Spine1", least * (most / least) ** rng.random()
        angles = rng.gauss(0, turn), max(-70, min(rng.gauss(5, 22), 70))
        yield camera_on(clip, target, joint, metres, *angles, size), metres


def portrait_cameras(studio: Studio, clip: Clip, size: int, rng: random.Random) -> Iterator[tuple[Camera, float]]:
    """Small squares of portraits, in which strands and the grain of skin show."""
    posed, rest = clip.frame(0), clip.canonical
    x, y, z = (rest.means - clip.skinning.rig.rest_joints[skeleton.JOINT["Head"]]).T
    shown = (rest.opacities > 0.5) & (torch.stack([x, y, z]).norm(dim=0) < _PORTRAIT_REACH)
    weights = rest.scales[:, :2].prod(1).sqrt() * shown * torch.where(y < 0, 2, 1)
    weights[studio.dataset.parts["upper"]] *= _COLLAR_SHARE
    weights = weights.cumsum(0).tolist()
    while True:
        (slot,) = rng.choices(range(len(rest)), cum_weights=weights)
        azimuth = math.degrees(math.atan2(x[slot], -y[slot])) + rng.gauss(0, 40)
        elevation = max(-50, min(rng.gauss(8 + 100 * float(z[slot]), 18), 60))
        metres = _PORTRAIT_METRES[0] * (_PORTRAIT_METRES[1] / _PORTRAIT_METRES[0]) ** rng.random()
        whole = camera_on(clip, posed.means[slot], "Head", metres, azimuth, elevation, _PORTRAIT_PIXELS)
        K = whole.K.clone()
        K[:2, 2] = size / 2
        yield Camera(whole.viewmat, K, size, size), metres * size / _PORTRAIT_PIXELS


def write_views(studio: Studio, indices: Sequence[int], cameras: Cameras, views: int, size: int, path: Path) -> None:
    records = []
    for index in indices:
        sitting, rng = studio.sitting(index), random.Random(f"views {index}")
        posed, motion = sitting.clip.frame(0), sitting.clip.skinning.motion
        for camera, metres in islice(cameras(studio, sitting.clip, size, rng), views):
            picture, depths = sitting.reference.photograph(camera)
            in_sight = _in_sight(posed, camera, depths, metres) & (posed.opacities > FAINTEST)
            if not in_sight.any():
                continue
            records.append(
                {
                    "figures": torch.tensor(index),
                    "rotations": motion.rotations,
                    "root_positions": motion.root_positions,
                    "viewmats": camera.viewmat,
                    "Ks": camera.K,
                    "pictures": torch.from_numpy((picture * 255).round().astype(np.uint8)),
                    "in_sight": in_sight,
                }
            )
    with atomic_path(path) as temporary:
        temporary.write_bytes(save({name: torch.stack([each[name] for each in records]) for name in records[0]}))


def _in_sight(gaussians: Gaussians, camera: Camera, depths: np.ndarray, metres: float) -> Tensor:  # [N], bool
    """Leaving out the far side saves time, and makes the near side learn to be opaque by itself."""
    x, y, z = camera.project(gaussians.means).T
    places = torch.stack([y, x]) / z.clamp_min(1e-3) / camera.width  # 0..1
    coarse = depths[::_DEPTH_STRIDE, ::_DEPTH_STRIDE]
    farthest = torch.from_numpy(maximum_filter(coarse, 2 * math.ceil(_MARGIN / metres * len(coarse) / 2) + 1))
    rows, columns = (places * len(coarse)).long().clamp(0, len(coarse) - 1)
    reaches = (_REACH * gaussians.scales.amax(1)).clamp_max(_MARGIN) / metres
    return ((places - 0.5).abs().amax(0) < 0.5 + reaches) & (z > 0) & (z < farthest[rows, columns] + 1.5 * _MARGIN)
