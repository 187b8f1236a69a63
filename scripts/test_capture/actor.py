"""A dressed body's textured meshes in motion, with a skirt that swings in a way that skinning cannot copy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import ImageColor
from scipy.ndimage import gaussian_filter1d

from humandiff import Clip
from humandiff.rigged.poses import Poses, leg_length
from humandiff.skeleton import JOINT
from humandiff_training.wardrobe.anatomy import anatomy
from humandiff_training.wardrobe.body import reference_body, shape_bodies
from humandiff_training.wardrobe.catalog import read_catalog
from humandiff_training.wardrobe.meshes import Mesh, gauge_lengths, read_mesh, read_texture, skin_mesh
from humandiff_training.wardrobe.rays import Scene
from humandiff_training.wardrobe.weights import skirt_weights

_SHAPES = {
    "male": {"gender": 0.0, "age": 0.8, "height": 0.41, "weight": 0.7, "muscle": 0.4, "proportions": 0.3},
    "female": {"gender": 1.0, "age": 0.72, "height": 0.34, "weight": 0.45, "muscle": 0.3, "proportions": 0.1},
}
_STAGE_RADIUS = 0.3  # metres that the hips may stray from the middle
# BODY_25 as a joint and metres from it. They lie a centimetre or two from where the fit expects, as a detector's do.
_LEFT_KEYPOINTS = {
    (5, 2): ("LeftArm", 0, 0, 0),
    (6, 3): ("LeftForeArm", 0, 0, 0),
    (7, 4): ("LeftHand", 0, 0, 0),
    (12, 9): ("LeftUpLeg", 0, 0, 0),
    (13, 10): ("LeftLeg", 0, 0, 0),
    (14, 11): ("LeftFoot", 0, 0, 0),
    (16, 15): ("Head", 0.032, -0.09, 0.04),
    (18, 17): ("Head", 0.075, 0, 0.02),
    (19, 22): ("LeftToeBase", -0.025, -0.05, 0),
    (20, 23): ("LeftToeBase", 0.03, -0.015, 0),
    (21, 24): ("LeftFoot", 0, 0.04, -0.045),
    (0, 0): ("Head", 0, -0.11, 0.005),
}
OTHER_SIDE = np.arange(25)
for _left, _right in _LEFT_KEYPOINTS:
    OTHER_SIDE[[_left, _right]] = _right, _left


@dataclass(frozen=True, eq=False)
class Actor:
    meshes: list[Mesh]
    vertices: list[np.ndarray]  # for each mesh [T, V, 3], metres
    joints: np.ndarray  # [T, 31, 3]
    keypoints: np.ndarray  # [T, 25, 3]


def perform(wardrobe: Path, wear: Sequence[str], sex: str, clip: Clip, frames: Sequence[int]) -> Actor:
    """`wear` names assets, the skin first. After a colon comes a CSS colour to tint one, or "diamonds" to print it."""
    catalog = {asset.name: asset for asset in read_catalog(wardrobe)}
    names, _, finishes = zip(*(each.partition(":") for each in wear), strict=True)
    skin, *assets = (catalog[name] for name in names)
    meshes = [read_mesh(asset.folder) for asset in assets]
    clothes = [mesh for mesh, asset in zip(meshes, assets, strict=True) if asset.slot not in ("hair", "eyes")]
    meshes.append(_uncovered(skin_mesh(read_texture(skin.folder)), clothes))
    meshes = list(map(_finished, meshes, [*finishes[1:], finishes[0]]))

    (body,), (rest_joints,) = shape_bodies([_SHAPES[sex]])
    poses, rest = Poses.from_motion(clip.skinning.motion), torch.from_numpy(rest_joints)
    roots = poses.root_positions * leg_length(rest) / leg_length(clip.skinning.rig.rest_joints)
    roots[:, :2] -= roots[frames, :2].mean(0)
    roots[:, :2] *= min(1, _STAGE_RADIUS / (float(roots[frames, :2].norm(dim=1).max()) + 1e-6))
    rotations, joints = poses.rotations.numpy()[frames], Poses(poses.rotations, roots).positions(rest).numpy()
    knees = joints[:, [JOINT["LeftLeg"], JOINT["RightLeg"]]].mean(1)
    lag = (gaussian_filter1d(knees, 0.2 * clip.fps, axis=0, mode="nearest") - knees)[frames] * [1, 1, 0]
    joints = joints[frames]
    transforms = np.concatenate([rotations, joints[..., None] - rotations @ rest_joints[..., None]], axis=-1)

    def posed(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        blended = (weights @ transforms.reshape(len(frames), -1, 12)).reshape(len(frames), -1, 3, 4)
        return np.einsum("tvij,vj->tvi", blended[..., :3], points) + blended[..., 3]

    vertices = []
    for mesh, asset in zip(meshes, [*assets, skin], strict=True):
        points = mesh.binding @ body + mesh.offsets * gauge_lengths(body, mesh.gauges)
        weights = (mesh.binding @ reference_body().weights).clip(0)
        weights = skirt_weights(mesh.vertices(), weights) if asset.is_skirted else weights
        moved = posed(points, weights / weights.sum(1, keepdims=True))
        if asset.is_skirted:
            drop = (rest_joints[0, 2] - points[:, 2:]).clip(0) / 0.4
            around, seconds = np.arctan2(points[:, 1], points[:, 0]), np.array(frames)[:, None] / clip.fps
            outward = (points * [1, 1, 0] / 0.25) @ rotations[:, 0].transpose(0, 2, 1)
            moved += drop * (0.7 * lag[:, None] + 0.025 * (1 + np.sin(5 * around + 4 * seconds))[..., None] * outward)
        vertices.append(moved.astype(np.float32))

    keypoints = np.zeros((len(frames), 25, 3))
    for (left, right), (name, x, y, z) in _LEFT_KEYPOINTS.items():
        for index, joint, side in ((left, JOINT[name], 1), (right, JOINT[name.replace("Left", "Right")], -1)):
            keypoints[:, index] = joints[:, joint] + rotations[:, joint] @ np.array([side * x, y, z])
    keypoints[:, 1], keypoints[:, 8] = keypoints[:, [2, 5]].mean(1), keypoints[:, [9, 12]].mean(1)
    return Actor(meshes, vertices, joints, keypoints)


def _finished(mesh: Mesh, finish: str) -> Mesh:
    if finish != "diamonds":
        return replace(mesh, texture=mesh.texture * np.array(ImageColor.getcolor(finish or "white", "RGBA")) / 255)
    x, y, z = mesh.vertices()[mesh.faces].transpose(2, 0, 1)
    across = np.abs(np.arctan2(x, -y)) / np.pi * 4
    squares = (np.indices((64, 64)) // 32).sum(0) % 2
    texture = np.array([(0.8, 0.1, 0.12, 1), (0.95, 0.8, 0.15, 1)])[squares]
    return replace(mesh, uvs=np.stack([across + z / 0.22, across - z / 0.22], axis=-1) / 2, texture=texture)


def _uncovered(skin: Mesh, clothes: Sequence[Mesh]) -> Mesh:
    """Skin close under cloth is cut away, or it would poke through."""
    points = skin.vertices()
    heights = anatomy().cover_heights(Scene(clothes), points, anatomy().normals[anatomy().nearest(points)])
    shown = ~(heights < 0.04)[skin.faces].all(1)
    return replace(skin, faces=skin.faces[shown], uvs=skin.uvs[shown])
