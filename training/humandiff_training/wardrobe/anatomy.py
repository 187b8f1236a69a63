"""Places on the reference body, and what covers them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from humandiff.skeleton import JOINT
from humandiff_training.wardrobe.body import SKIN_VERTICES, reference_body
from humandiff_training.wardrobe.meshes import skin_mesh
from humandiff_training.wardrobe.rays import Scene, unit
from humandiff_training.wardrobe.samples import face_areas, sample_surface

HAND_JOINTS = [index for name, index in JOINT.items() if any(word in name for word in ("Hand", "Finger", "Thumb"))]
ARM_JOINTS = HAND_JOINTS + [index for name, index in JOINT.items() if name.endswith("Arm")]
EYE_VERTICES = (range(14598, 14670), range(14670, 14742))  # the left and right eyeballs, among the helpers
_ANCHOR_SPACING = 0.006
_POKE_DEPTH = 0.015  # a layer this far below another has poked through it, and still counts as covering it
_COVER_REACH = 0.12


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Anchors are even points on the skin. Every Gaussian and every layer is described by the anchors beneath it."""

    anchors: np.ndarray  # [A, 3]
    normals: np.ndarray  # [A, 3]
    tree: KDTree
    left_eye: np.ndarray  # [3]
    crotch: float  # the rest are heights in metres
    hip: float
    waist: float
    knee: float
    ankle: float
    neck: float
    head: float

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return self.tree.query(points, eps=0.5)[1]

    def cover_heights(self, layer: Scene, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """How far above each point the layer lies, or NaN where it does not."""
        heights = layer.distances(points - _POKE_DEPTH * normals, normals) - _POKE_DEPTH
        near = np.flatnonzero(heights < _COVER_REACH)
        beneath_hits = self.nearest(points[near] + heights[near, None] * normals[near])
        # Cloth that faces the ray belongs to another limb: a bare arm is not covered by the shirt beside it.
        own = near[((self.normals[beneath_hits] * normals[near]).sum(1) > -0.1) | (heights[near] < 0.012)]
        result = np.full(len(points), np.nan)
        result[own] = heights[own]
        return result


@cache
def anatomy() -> Anatomy:
    body = reference_body()
    vertex_normals = np.zeros_like(body.vertices)
    np.add.at(vertex_normals, body.faces, face_areas(body.vertices[body.faces])[:, None])
    samples = sample_surface(skin_mesh(np.ones((1, 1, 4))), 0, 0, _ANCHOR_SPACING)
    normals = unit(np.einsum("sc,sck->sk", samples.barycentrics, unit(vertex_normals)[body.faces[samples.faces]]))
    skin = body.vertices[:SKIN_VERTICES]
    heights = {"hip": "LeftUpLeg", "waist": "LowerBack", "knee": "LeftLeg", "ankle": "LeftFoot"}
    heights |= {"neck": "Neck", "head": "Head"}
    return Anatomy(
        samples.points,
        normals,
        KDTree(samples.points),
        body.vertices[EYE_VERTICES[0]].mean(0),
        crotch=float(skin[np.abs(skin[:, 0]) < 0.003, 2].min()),
        **{name: float(body.joints[JOINT[joint], 2]) for name, joint in heights.items()},
    )


def skin_above(height: float) -> np.ndarray:  # [19158], bool
    vertices = reference_body().vertices
    return (np.arange(len(vertices)) < SKIN_VERTICES) & (vertices[:, 2] >= height)


def trunk_skin() -> np.ndarray:  # [19158], bool
    """The skin that neither an arm nor the head carries."""
    carried = reference_body().weights[:, [*ARM_JOINTS, JOINT["Head"], JOINT["Neck1"]]].sum(1) > 0.1
    return skin_above(anatomy().hip - 0.05) & ~carried


def armpit_distances(points: np.ndarray) -> np.ndarray:
    armpit = reference_body().joints[JOINT["LeftArm"]] - [0, 0, 0.1]
    return np.linalg.norm(np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) - armpit, axis=1)


def along_arm(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Metres down the nearer upper arm from its shoulder [N], that direction [N, 3], and turns round the arm [N]."""
    shoulder, elbow, wrist = reference_body().joints[[JOINT[f"Left{name}"] for name in ("Arm", "ForeArm", "Hand")]]
    mirror = np.where(points[:, :1] > 0, 1, [-1, 1, 1])
    upper, lower, offsets = unit(elbow - shoulder), unit(wrist - elbow), points * mirror - elbow
    axes = np.where((offsets @ (upper + lower) > 0)[:, None], lower, upper)
    hinge = unit(np.cross(upper, lower))
    turns = np.arctan2((offsets * np.cross(axes, hinge)).sum(1), offsets @ hinge) / (2 * np.pi)
    return np.linalg.norm(elbow - shoulder) + (offsets * axes).sum(1), axes * mirror, turns


def depths_inside(points: np.ndarray, inside: np.ndarray, limit: float = 0.05) -> np.ndarray:
    """For each point, the distance to the nearest one that is not `inside`, up to `limit`."""
    depths = np.zeros(len(points))
    depths[inside] = KDTree(points[~inside], balanced_tree=False).query(points[inside], distance_upper_bound=limit)[0]
    return np.minimum(depths, limit)


def by_majority(points: np.ndarray, flags: np.ndarray, neighbours: int = 12) -> np.ndarray:
    """Flags without specks, such as single rays that slipped through a seam."""
    return flags[KDTree(points, balanced_tree=False).query(points, neighbours)[1]].mean(1) >= 0.5
