"""Ray casting against meshes on the reference body, through their alpha cut-outs."""

from collections.abc import Sequence

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from humandiff_training.wardrobe.meshes import Mesh

OPAQUE = 0.45  # a texel of less alpha is a hole
_CUT_OUT_LAYERS = 8
_STEP = 3e-4  # metres past a surface, so that a ray does not hit it again
_SKY_RAYS = 8
_SHADOW_REACH = 0.12  # metres; farther things, such as a hanging arm, move away once the figure is posed


class Scene:
    def __init__(self, meshes: Sequence[Mesh]) -> None:
        self._meshes = meshes
        self._embree = EmbreeScene()
        for mesh in meshes:
            TriangleMesh(self._embree, mesh.vertices().astype(np.float32), mesh.faces.astype(np.int32))
        self._cut_outs = [index for index, mesh in enumerate(meshes) if mesh.texture[..., 3].min() < OPAQUE]

    def distances(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:  # [R, 3] twice -> [R]
        """How far each ray goes; infinite where it hits nothing."""
        distances = np.zeros(len(origins), np.float32)
        flying = np.arange(len(origins))
        for _ in range(_CUT_OUT_LAYERS):
            starts = origins[flying] + (distances[flying, None] + _STEP) * directions[flying]
            hits = self._embree.run(starts.astype(np.float32), directions[flying].astype(np.float32), output=1)
            distances[flying] += np.where(hits["geomID"] < 0, np.inf, hits["tfar"] + _STEP)
            passing = np.zeros(len(flying), bool)
            for index in self._cut_outs:
                on = hits["geomID"] == index
                u, v = hits["u"][on], hits["v"][on]
                alpha = self._meshes[index].texels(hits["primID"][on], np.stack([1 - u - v, u, v], 1))[:, 3]
                passing[on] = alpha < OPAQUE
            flying = flying[passing]
            if not len(flying):
                break
        return distances

    def daylight(
        self, points: np.ndarray, normals: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """For points [S, 3]: whether any ray escapes, and how much soft light arrives.

        The sky is brighter above and dimmer at the sides, which rounds the limbs.
        """
        directions = rng.standard_normal((len(points), _SKY_RAYS, 3), np.float32)
        directions = unit(normals[:, None] + 0.98 * unit(directions))  # cosine-weighted
        distances = self.distances((points + _STEP * normals).repeat(_SKY_RAYS, 0), directions.reshape(-1, 3))
        distances = distances.reshape(-1, _SKY_RAYS)
        sky = 1 + 0.5 * directions[:, :, 2] - 0.4 * directions[:, :, 0] ** 2
        light = np.minimum(distances / _SHADOW_REACH, 1) * sky
        return distances.max(1) > _SHADOW_REACH, light.mean(1)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...k,...k->...", vectors, vectors) + 1e-30)[..., None]
