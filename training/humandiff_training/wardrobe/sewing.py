"""Making and altering meshes on the reference body, so that they still follow any other."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from humandiff_training.wardrobe.body import VERTICES, reference_body
from humandiff_training.wardrobe.meshes import Mesh, gauge_lengths

_GREYS = np.stack([*[np.linspace(0, 1, 256)] * 3, np.ones(256)], -1)[None]  # a texture whose u is its grey
_CLOTH_GREY = 0.55


def skin_binding(points: np.ndarray, region: np.ndarray, count: int = 6) -> sparse.csr_array:  # [V, 19158]
    """Each point as the mean of the nearest body vertices in `region` [19158], bool."""
    candidates = np.flatnonzero(region)
    nearest = candidates[KDTree(reference_body().vertices[candidates]).query(points, count)[1]]
    places = (np.arange(len(points)).repeat(count), nearest.ravel())
    return sparse.csr_array((np.full(nearest.size, 1 / count), places), (len(points), VERTICES), dtype=np.float32)


def grid_faces(rows: int, around: int) -> np.ndarray:  # [F, 3]
    """The triangles of a tube."""
    grid = np.arange(rows * around).reshape(rows, around)
    beside = np.roll(grid, 1, axis=1)
    return np.stack([grid[:-1], grid[1:], beside[1:], grid[:-1], beside[1:], beside[:-1]], -1).reshape(-1, 3)


def tube(rings: np.ndarray, region: np.ndarray, tone: float = 1.0) -> Mesh:
    """A surface through `rings` [R, around, 3] that follows the body's vertices in `region`."""
    points, faces, candidates = rings.reshape(-1, 3), grid_faces(*rings.shape[:2]), np.flatnonzero(region)
    places = reference_body().vertices[candidates]
    gauges = candidates[np.column_stack([places.argmin(0), places.argmax(0)])]
    mesh = Mesh(skin_binding(points, region), np.zeros_like(points), gauges, faces, np.empty(0), _GREYS)
    return plain(moved(mesh, points), tone)


def moved(mesh: Mesh, points: np.ndarray) -> Mesh:
    body = reference_body().vertices
    return replace(mesh, offsets=(points - mesh.binding @ body) / gauge_lengths(body, mesh.gauges))


def rebound(mesh: Mesh, region: np.ndarray, shares: np.ndarray) -> Mesh:
    """In the same place, but following the body's vertices in `region` by `shares` [V, 1]."""
    points = mesh.vertices()
    binding = sparse.csr_array(mesh.binding * (1 - shares) + skin_binding(points, region) * shares, dtype=np.float32)
    binding.eliminate_zeros()
    return moved(replace(mesh, binding=binding), points)


def plain(mesh: Mesh, tones: np.ndarray | float = 1.0) -> Mesh:
    """Without its texture. `tones` [F] make faces darker or lighter than the cloth, up to 1.8 times."""
    return replace(
        mesh, uvs=np.ones((len(mesh.faces), 3, 2)) * _CLOTH_GREY * np.reshape(tones, (-1, 1, 1)), texture=_GREYS
    )


def joined(*meshes: Mesh) -> Mesh:
    """One mesh from several plain ones."""
    firsts = np.cumsum([0, *(len(mesh.offsets) for mesh in meshes[:-1])])
    whole = replace(
        meshes[0],
        binding=sparse.vstack([mesh.binding for mesh in meshes], format="csr"),
        faces=np.concatenate([mesh.faces + first for mesh, first in zip(meshes, firsts, strict=True)]),
        uvs=np.concatenate([mesh.uvs for mesh in meshes]),
    )
    return moved(whole, np.concatenate([mesh.vertices() for mesh in meshes]))


def cut_off(mesh: Mesh, excess: np.ndarray, directions: np.ndarray) -> Mesh:
    """Drop what lies `excess` [V] metres beyond a hem along `directions`, and draw the last faces back onto it."""
    kept = (excess[mesh.faces] < 0).any(1)
    mesh = moved(mesh, mesh.vertices() - excess.clip(0)[:, None] * directions)
    return replace(mesh, faces=mesh.faces[kept], uvs=mesh.uvs[kept])


def cut_below(mesh: Mesh, height: float) -> Mesh:
    return cut_off(mesh, height - mesh.vertices()[:, 2], np.array([0, 0, -1]))
