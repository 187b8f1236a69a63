"""Dense points on a mesh's surface, the raw material of Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from humandiff_training.wardrobe.meshes import Mesh
from humandiff_training.wardrobe.rays import OPAQUE, unit

_PLASTIC = np.array([0.7548776662, 0.5698402910])  # steps of a low-discrepancy sequence in the plane


@dataclass(eq=False)
class Samples:
    mesh: np.ndarray  # [S], which of a piece's meshes each lies on
    faces: np.ndarray  # [S]
    barycentrics: np.ndarray  # [S, 3]
    points: np.ndarray  # [S, 3], metres, on the reference body
    normals: np.ndarray  # [S, 3]
    shifts: np.ndarray  # [S, 3], metres, a move off the surface that every body shares
    albedo: np.ndarray  # [S, 3]
    dye: np.ndarray  # [S], an index into DYES
    dye_strength: np.ndarray  # [S], 0..1
    importance: np.ndarray  # [S], Gaussians per area, relative to the rest
    panel: np.ndarray  # [S], which of a pattern's colours each has; no Gaussian spans two

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, selection: np.ndarray) -> "Samples":
        return Samples(*(getattr(self, field.name)[selection] for field in fields(self)))


def join(parts: Sequence[Samples]) -> Samples:
    return Samples(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Samples)))


def sample_surface(mesh: Mesh, index: int, dye: int, spacing: float, importance: np.ndarray | float = 1.0) -> Samples:
    """Opaque points about `spacing` metres apart, and denser on faces of greater `importance` [F]."""
    areas = np.linalg.norm(face_areas(mesh.vertices()[mesh.faces]), axis=1)
    importance = np.broadcast_to(importance, len(areas))
    shares = np.cumsum(areas * importance / spacing**2)
    faces = np.searchsorted(shares, np.arange(0.5, shares[-1]))
    u, v = (np.arange(len(faces))[:, None] * _PLASTIC % 1).T
    barycentrics = np.stack([1 - np.sqrt(u), np.sqrt(u) * (1 - v), np.sqrt(u) * v], 1)
    samples, alphas = samples_at(mesh, index, dye, faces, barycentrics)
    samples.importance = importance[faces].astype(float)
    return samples[alphas >= OPAQUE]


def samples_at(
    mesh: Mesh, index: int, dye: int, faces: np.ndarray, barycentrics: np.ndarray
) -> tuple[Samples, np.ndarray]:
    """Points in the texture's own colours, and its alpha at each."""
    corners, texels = mesh.vertices()[mesh.faces], mesh.texels(faces, barycentrics)
    samples = Samples(
        mesh=np.full(len(faces), index),
        faces=faces,
        barycentrics=barycentrics,
        points=np.einsum("sc,sck->sk", barycentrics, corners[faces]),
        normals=unit(face_areas(corners))[faces],
        shifts=np.zeros((len(faces), 3)),
        albedo=texels[:, :3],
        dye=np.full(len(faces), dye),
        dye_strength=np.ones(len(faces)),
        importance=np.ones(len(faces)),
        panel=np.zeros(len(faces), int),
    )
    return samples, texels[:, 3]


def face_areas(corners: np.ndarray) -> np.ndarray:  # [F, 3, 3] -> [F, 3], along each triangle's normal
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def smoothstep(low: float, high: float, x: np.ndarray) -> np.ndarray:
    """0 at `low` and 1 at `high`, which may come in either order."""
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)
