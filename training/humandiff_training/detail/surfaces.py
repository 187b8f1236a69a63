"""The meshes that a piece's Gaussians stand for, bleached and lit as those are, but at their textures' sharpness.

Colours lie on a lattice over each triangle, because hair cards share their UVs and sewn garments have none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save
from scipy import sparse
from scipy.spatial import KDTree

from humandiff.figure import DYES
from humandiff.files import atomic_path
from humandiff_training.wardrobe import face
from humandiff_training.wardrobe.anatomy import anatomy
from humandiff_training.wardrobe.body import VERTICES, reference_body
from humandiff_training.wardrobe.catalog import Asset
from humandiff_training.wardrobe.cloth import prepare_cloth
from humandiff_training.wardrobe.meshes import Mesh, gauge_lengths, read_mesh
from humandiff_training.wardrobe.pieces import Piece
from humandiff_training.wardrobe.rays import OPAQUE
from humandiff_training.wardrobe.samples import Samples, join, samples_at
from humandiff_training.wardrobe.tailor import SKIN, beside_face, cloth_samples, lit, skin_part, tailor
from humandiff_training.wardrobe.workshop import Order, face_assets

# A lattice point's bytes: its albedo, then these.
STRENGTH, ALPHA, DYE = 3, 4, 5
ALBEDO_STEPS = 160
_SPACING = {"upper": 0.0025, "lower": 0.003, "feet": 0.0025, "hands": 0.002, "hat": 0.002, "hair": 0.0013}  # metres
_FINE_SPACING = 0.001
_MOST_STEPS = 64
_REACH = 0.005  # metres; a triangle with no sample this near was covered or trimmed
_BLENDED = 4
_FACE_SAMPLES = 0.0007  # metres apart, to light it
_SHADE_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Surface:
    """A piece's meshes as one, less what the piece leaves out."""

    piece: Piece
    arrays: dict[str, np.ndarray]  # `_Layer.geometry` and the lattice; a face also has a factor [L, 3] for each paint

    def vertices(self, body: np.ndarray) -> np.ndarray:  # [19158, 3] -> [V, 3]
        a = self.arrays
        entries = (a["binding_data"], a["binding_indices"], a["binding_indptr"])
        binding = sparse.csr_array(entries, shape=(len(a["offsets"]), VERTICES))
        return binding @ body + a["offsets"] * gauge_lengths(body, a["gauges"])[a["mesh"]] + a["shifts"]

    def at_vertices(self, values: np.ndarray) -> np.ndarray:  # one for each of the piece's Gaussians, [G, C] -> [V, C]
        return np.einsum("vk,vkc->vc", self.arrays["shares"], values[self.arrays["gaussians"]].astype(np.float32))

    def weights(self) -> np.ndarray:  # [V, 31]
        """Where the skin of two parts meets it has the body's own weights, so that no pose opens a crack."""
        weights, seams = self.at_vertices(self.piece.weights), self.arrays["seam"]
        weights[seams >= 0] = reference_body().weights[seams[seams >= 0]]
        return weights

    def save(self, path: Path) -> None:
        self.piece.save(path.with_name(f"{path.name}.piece"))
        with atomic_path(path) as temporary:
            temporary.write_bytes(save({name: np.ascontiguousarray(array) for name, array in self.arrays.items()}))

    @classmethod
    def load(cls, path: Path) -> "Surface":
        return cls(Piece.load(path.with_name(f"{path.name}.piece")), load_file(path))


def lattice_sizes(steps: np.ndarray) -> np.ndarray:
    """The points on triangles whose sides have so many `steps`."""
    return (steps + 1) * (steps + 2) // 2


def lattice_index(steps: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Of the point i steps towards a triangle's second corner and j towards its third."""
    return i * (2 * steps + 3 - i) // 2 + j


def make_surface(order: Order, body: Mesh, wardrobe: Sequence[Asset]) -> Surface:
    part, assets = order
    if part == "face":
        return _face_surface(body, *face_assets(wardrobe))
    cut, layers = tailor(part, assets, body), []
    owners = np.zeros(len(cut.piece.dye), int)
    owners[cut.labels] = cut.samples.mesh
    for index in np.unique(owners):
        own = cut.samples.mesh == index
        layer = _Layer(part, cut.meshes[index], index, cut.samples[own], cut.shade[own])
        points, alphas = layer.points, layer.alphas
        if index == SKIN:  # some of which is a slip, an undershirt or the scalp
            near = layer.samples[layer.nearest]
            dyed = near.dye != DYES.index("skin")
            points.dye[dyed], points.albedo[dyed] = near.dye[dyed], near.albedo[dyed]
        else:
            even = cloth_samples(part, layer.mesh, index)
            points = join([points, even])
            prepare_cloth(points, assets[index - 1], layer.mesh, np.arange(len(points)) >= len(alphas))
            points = points[np.arange(len(alphas))]
        if part == "hair":
            inside = _on_scalp(points.points, cut.piece) if index == SKIN else OPAQUE + beside_face(points.points)
            alphas = np.minimum(alphas, inside)
        lattice = _packed(points.albedo * layer.shade[:, None], points, alphas)
        layers.append(layer.geometry(cut.piece, np.flatnonzero(owners == index)) | {"lattice": lattice})
    return Surface(cut.piece, _joined(layers, cut.meshes))


def _face_surface(body: Mesh, eyes: Asset, paints: Sequence[Asset]) -> Surface:
    piece, meshes, layers = face.tailor_face(body, eyes, ())[0], [body, read_mesh(eyes.folder)], []
    samples, shade = lit("face", face.face_samples(meshes, _FACE_SAMPLES), meshes)
    for index, mesh in enumerate(meshes):
        own = samples.mesh == index
        layer = _Layer("face", mesh, index, samples[own], shade[own])
        if index != SKIN:
            layer.points.dye[:] = DYES.index("eyes")
            face.prepare_eyes(layer.points, layer.alphas >= OPAQUE)
        arrays = {a.name: _bytes(face.paint_factors(a, body, layer.points), ALBEDO_STEPS) for a in paints}
        arrays["lattice"] = _packed(face.unpainted(layer.points, layer.shade), layer.points, layer.alphas)
        layers.append(layer.geometry(piece, np.flatnonzero(piece.on_skin == (index == SKIN))) | arrays)
    return Surface(piece, _joined(layers, meshes))


class _Layer:
    """The triangles of one mesh that kept `samples`, and the lattice of points on them."""

    def __init__(self, part: str, mesh: Mesh, index: int, samples: Samples, shade: np.ndarray) -> None:
        self.part, self.mesh, self.index, self.samples = part, mesh, index, samples
        self.tree, corners = KDTree(samples.points, balanced_tree=False), mesh.vertices()[mesh.faces]
        self.kept = np.isfinite(self.tree.query(corners.mean(1), distance_upper_bound=_REACH)[0])
        self.kept[samples.faces] = True
        if index == SKIN and part != "hair":
            self.kept &= skin_part(mesh) == part
        corners, spacing = corners[self.kept], _SPACING.get(part, _FINE_SPACING)
        density = np.sqrt(face.face_importance(corners.mean(1))) if part == "face" else 1
        longest = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=2).max(1)
        self.steps = np.ceil(longest * density / spacing).clip(1, _MOST_STEPS).astype(np.int32)
        faces = np.flatnonzero(self.kept).repeat(lattice_sizes(self.steps))
        barycentrics = np.concatenate([_lattice(steps) for steps in self.steps.tolist()])
        self.points, self.alphas = samples_at(mesh, index, DYES.index("skin"), faces, barycentrics)
        self.nearest = self.tree.query(self.points.points, eps=0.5)[1]
        neighbours = self.tree.query(samples.points, min(12, len(samples)), eps=0.5)[1]
        for _ in range(_SHADE_ROUNDS):  # a sample's own light comes from only a few rays
            shade = shade[neighbours].mean(1)
        self.shade = shade[self.nearest]

    def geometry(self, piece: Piece, gaussians: np.ndarray) -> dict[str, Any]:
        """Each vertex follows the nearest few of the piece's `gaussians` when they are lifted, hidden or posed."""
        used, faces = np.unique(self.mesh.faces[self.kept], return_inverse=True)
        vertices = self.mesh.vertices()[used]
        ranks = np.arange(_BLENDED).clip(max=len(gaussians) - 1) + 1
        distances, nearest = KDTree(piece.reference_means[gaussians]).query(vertices, ranks)
        shares = 1 / (distances + 0.003) ** 2
        seams = self.mesh.faces[skin_part(self.mesh) != self.part] if self.index == SKIN else []
        return {
            "binding": self.mesh.binding[used],
            "offsets": self.mesh.offsets[used],
            "mesh": np.full(len(used), self.index),
            "shifts": self.samples.shifts[self.tree.query(vertices)[1]],
            "gaussians": gaussians[nearest],
            "shares": shares / shares.sum(1, keepdims=True),
            "seam": np.where(np.isin(used, seams), used, -1),  # the body's vertex
            "faces": faces.reshape(-1, 3),
            "steps": self.steps,
        }


@cache
def _lattice(steps: int) -> np.ndarray:  # [L, 3], barycentric coordinates
    return np.array([(steps - i - j, i, j) for i in range(steps + 1) for j in range(steps + 1 - i)]) / steps


def _on_scalp(points: np.ndarray, hair: Piece) -> np.ndarray:  # [L, 3] -> [L], 0..1
    distances, anchors = anatomy().tree.query(points, 12)
    shares = np.exp(-((distances / 0.007) ** 2)) + 1e-12
    return (shares * np.isfinite(hair.cover_heights)[anchors]).sum(1) / shares.sum(1)


def _bytes(values: np.ndarray, steps: int) -> np.ndarray:
    return (values * steps).round().clip(0, 255).astype(np.uint8)


def _packed(albedo: np.ndarray, points: Samples, alphas: np.ndarray) -> np.ndarray:  # [L, 6]
    shares = _bytes(np.column_stack([points.dye_strength, alphas]), 255)
    return np.column_stack([_bytes(albedo, ALBEDO_STEPS), shares, points.dye.astype(np.uint8)])


def _joined(layers: Sequence[dict[str, Any]], meshes: Sequence[Mesh]) -> dict[str, np.ndarray]:
    first = 0
    for layer in layers:
        layer["faces"] += first
        first += len(layer["offsets"])
    binding = sparse.vstack([layer.pop("binding") for layer in layers], format="csr")
    arrays = {name: np.concatenate([layer[name] for layer in layers]) for name in layers[0]}
    arrays |= {"binding_data": binding.data, "binding_indices": binding.indices, "binding_indptr": binding.indptr}
    return arrays | {"gauges": np.stack([mesh.gauges for mesh in meshes])}
