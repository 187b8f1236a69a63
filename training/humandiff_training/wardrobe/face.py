"""The face: one set of Gaussians, painted with each skin and each pair of eyebrows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from humandiff.figure import DYES
from humandiff_training.wardrobe.anatomy import anatomy
from humandiff_training.wardrobe.catalog import Asset
from humandiff_training.wardrobe.clustering import mean_operator
from humandiff_training.wardrobe.dyeing import bleached_skin
from humandiff_training.wardrobe.meshes import Mesh, read_mesh, read_texture
from humandiff_training.wardrobe.parts import SIZES
from humandiff_training.wardrobe.pieces import Piece
from humandiff_training.wardrobe.samples import Samples, join, sample_surface, smoothstep
from humandiff_training.wardrobe.tailor import SKIN, cut, skin_part

_SPACING = 0.0013
_EYE_IMPORTANCE = 9.0
_IRIS_RADIUS = 0.0062  # metres
_BROW_DARKNESS = np.array([0.6, 0.64, 0.66])


def tailor_face(body: Mesh, eyes: Asset, paints: Sequence[Asset]) -> tuple[Piece, dict[str, np.ndarray]]:
    """The face in plain white, and for each skin or eyebrows in `paints` the factor [G, 3] that paints it."""
    meshes = [body, read_mesh(eyes.folder)]
    face = cut("face", meshes, face_samples(meshes), np.full(len(anatomy().anchors), np.nan))
    mean = mean_operator(face.labels, SIZES["face"])
    factors = {asset.name: (mean @ paint_factors(asset, body, face.samples)).astype(np.float32) for asset in paints}
    return replace(face.piece, albedo=(mean @ unpainted(face.samples, face.shade)).astype(np.float32)), factors


def face_samples(meshes: Sequence[Mesh], spacing: float = _SPACING) -> Samples:  # the body and the eyes
    body, eyes = meshes
    importance = face_importance(body.vertices()[body.faces].mean(1)) * (skin_part(body) == "face")
    eyeballs = sample_surface(eyes, 1, DYES.index("eyes"), spacing, _EYE_IMPORTANCE)
    prepare_eyes(eyeballs, np.full(len(eyeballs), True))
    return join([sample_surface(body, SKIN, DYES.index("skin"), spacing, importance), eyeballs])


def unpainted(samples: Samples, shade: np.ndarray) -> np.ndarray:  # [S, 3]
    return np.where(samples.mesh[:, None] == SKIN, shade[:, None], samples.albedo * shade[:, None] ** 0.5)


def paint_factors(asset: Asset, body: Mesh, samples: Samples) -> np.ndarray:  # [S, 3]
    factors, skin = np.ones((len(samples), 3)), samples.mesh == SKIN
    if asset.slot == "skin":
        painted = replace(body, texture=bleached_skin(read_texture(asset.folder)))
        factors[skin] = painted.texels(samples.faces[skin], samples.barycentrics[skin])[:, :3]
    else:
        factors[skin] -= _BROW_DARKNESS * _brow_cover(asset, samples.points[skin])[:, None]
    return factors


def face_importance(points: np.ndarray) -> np.ndarray:
    """Most Gaussians go where people look: the eyes, then the brows, lips and nostrils."""
    offsets = np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) - anatomy().left_eye
    front = smoothstep(0.06, 0.02, offsets[:, 1]) * smoothstep(0.075, 0.045, offsets[:, 2])
    importance = 0.3 + 0.6 * front + 0.4 * smoothstep(0.065, 0.075, np.abs(points[:, 0]))
    middle = -anatomy().left_eye[0]
    # x and z from the eye, half width, half height, importance
    for x, z, width, height, extra in (
        (0.0, 0.0, 0.02, 0.011, 5.0),
        (0.002, 0.018, 0.028, 0.009, 2.5),
        (middle, -0.07, 0.03, 0.013, 3.0),
        (middle, -0.042, 0.022, 0.01, 1.5),
    ):
        importance += (
            extra * front * np.exp(-(((offsets[:, 0] - x) / width) ** 2) - ((offsets[:, 2] - z) / height) ** 2)
        )
    return importance


def prepare_eyes(samples: Samples, even: np.ndarray) -> None:
    """Bleach the irises, which alone take the dye. `even` is as for `bleach`."""
    centres = anatomy().left_eye * np.where(samples.points[:, :1] > 0, 1, [-1, 1, 1])
    offsets = samples.points - centres
    samples.normals[(samples.normals * offsets).sum(1) < 0] *= -1
    iris = (np.hypot(offsets[:, 0], offsets[:, 2]) < _IRIS_RADIUS) & (offsets[:, 1] < 0)
    greys = samples.albedo[iris].mean(1, keepdims=True)
    samples.albedo[~iris] = np.minimum(1.2 * samples.albedo[~iris], 1)
    samples.albedo[iris] = np.minimum(greys / np.median(greys[even[iris]]), 1.3)
    samples.shifts[:, 1] = -0.0006  # so that the lids, which are nearer, do not sort over the whole eye
    samples.dye_strength = iris.astype(float)


def _brow_cover(eyebrows: Asset, points: np.ndarray) -> np.ndarray:
    """The eyebrows' alpha, projected onto the skin from the front."""
    mesh = read_mesh(eyebrows.folder)
    cards = sample_surface(replace(mesh, texture=np.ones((1, 1, 4))), 0, 0, 0.0004)
    alpha = mesh.texels(cards.faces, cards.barycentrics)[:, 3]
    flatten = np.array([1, 0.15, 1])
    distances, nearest = KDTree(cards.points * flatten).query(points * flatten, 4, distance_upper_bound=0.002)
    cover = np.where(np.isfinite(distances), np.append(alpha, 0)[nearest], 0).mean(1)
    return np.minimum(1.4 * cover, 1)
