"""anny bodies on the MakeHuman mesh, in the rest (A) pose with relaxed hands."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from humandiff.skeleton import JOINT, JOINT_NAMES

SKIN_VERTICES = 13_380  # the rest are helpers that clothes are fitted to
VERTICES = 19_158
# anny's age scale has a young adult at 2/3 and an old one at 1; children lie below.
YOUNGEST_ADULT = 0.68
_REFERENCE = {"gender": 0.5, "age": 0.72, "height": 0.37}
# Degrees at each finger's three joints, from the index finger to the little one.
_CURL = {"index": (12, 24, 14), "middle": (17, 30, 16), "ring": (21, 34, 18), "pinky": (24, 36, 18)}


@dataclass(frozen=True, eq=False)
class Body:
    vertices: np.ndarray  # [19158, 3], metres, bare soles at z = 0, hips over the origin
    joints: np.ndarray  # [31, 3]
    faces: np.ndarray  # [F, 3], the skin's triangles
    uvs: np.ndarray  # [F, 3, 2]
    weights: np.ndarray  # [19158, 31], skin weights


@cache
def _anny() -> Any:
    import anny  # slow to import, and slower still the first time it builds its cache

    model = anny.Anny(rig="cmu_mb", topology="makehuman-full", phenotypes="all", skinning_method="lbs")
    return model.to(dtype=torch.float32)


def _anny_json(name: str) -> Any:
    from anny.paths import get_anny_root_dir

    return json.loads((get_anny_root_dir() / "data" / "mpfb2" / name).read_bytes())


def _joint_order() -> list[int]:
    return [_anny().bone_labels.index(name.replace("Index1", "Finger1")) for name in JOINT_NAMES]


def _straight_handed(phenotypes: Sequence[Mapping[str, float]]) -> tuple[np.ndarray, np.ndarray]:
    columns = {name: torch.tensor([float(each[name]) for each in phenotypes]) for name in phenotypes[0]}
    with torch.no_grad():
        output = _anny()(phenotype_kwargs=columns)
    vertices, joints = output["rest_vertices"].numpy(), output["rest_bone_heads"].numpy()[:, _joint_order()]
    origins = joints[:, [JOINT["Hips"]]].copy()
    origins[:, 0, 2] = vertices[:, :SKIN_VERTICES, 2].min(1)
    return vertices - origins, joints - origins


@cache
def _hand_curl() -> np.ndarray:  # [19158, 3], displacements
    """The CMU rig has no finger joints, so the curl is posed once with MakeHuman's finger weights."""
    (straight,), _ = _straight_handed([_REFERENCE])
    groups = _anny_json("mesh_metadata/basemesh_vertex_groups.json")
    finger_weights = _anny_json("rigs/standard/weights.game_engine.json")["weights"]

    def knuckle(side: str, finger: int, joint: int) -> np.ndarray:
        ((first, last),) = groups[f"joint-{side}-finger-{finger}-{joint}"]
        return straight[first : last + 1].mean(0)

    curled = straight.copy()
    for side, sign in (("l", 1), ("r", -1)):
        across = sign * (knuckle(side, 5, 1) - knuckle(side, 2, 1))
        across /= np.linalg.norm(across)
        for finger, (name, angles) in enumerate(_CURL.items(), start=2):
            share = np.zeros((VERTICES, 1))
            for joint in (3, 2, 1):  # from the tip, so that each joint carries those beyond it
                indices, weights = np.array(finger_weights[f"{name}_0{joint}_{side}"]).T
                share[indices.astype(int), 0] += weights
                pivot = knuckle(side, finger, joint)
                curled = Rotation.from_rotvec(share * across * np.radians(angles[joint - 1])).apply(curled - pivot)
                curled += pivot
    return (curled - straight).astype(np.float32)


def shape_bodies(phenotypes: Sequence[Mapping[str, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Vertices [B, 19158, 3] and joints [B, 31, 3] for anny's phenotype parameters.

    anny's heaviest body is only plump, so a weight over 1 carries on the change from its average one.
    """
    heavy = [index for index, each in enumerate(phenotypes) if each.get("weight", 0) > 1]
    averages = [{**phenotypes[index], "weight": 0.5} for index in heavy]
    vertices, joints = _straight_handed([*phenotypes, *averages])  # anny stops at 1
    for average, index in enumerate(heavy, start=len(phenotypes)):
        for places in (vertices, joints):
            places[index] += 2 * (phenotypes[index]["weight"] - 1) * (places[index] - places[average])
    vertices, joints = vertices[: len(phenotypes)], joints[: len(phenotypes)]
    return vertices + _hand_curl(), joints


@cache
def reference_body() -> Body:
    """The average adult, on whom clothes are tailored and to whom motions are retargeted."""
    model = _anny()
    (vertices,), (joints,) = shape_bodies([_REFERENCE])
    quads = model.faces.numpy()
    is_skin = (quads < SKIN_VERTICES).all(1)
    halves = [[0, 1, 2], [0, 2, 3]]
    uv_indices = model.face_texture_coordinate_indices.numpy()[is_skin][:, halves].reshape(-1, 3)
    weights = torch.zeros(VERTICES, len(JOINT_NAMES)).scatter_add_(
        1, model.vertex_bone_indices, model.vertex_bone_weights
    )
    return Body(
        vertices,
        joints,
        quads[is_skin][:, halves].reshape(-1, 3),
        model.texture_coordinates.numpy()[uv_indices],
        weights.numpy()[:, _joint_order()],
    )
