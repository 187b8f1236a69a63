"""A piece: the Gaussians of one part of a figure in one way of dressing it, able to follow any body."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save
from scipy import sparse

from humandiff.figure import SYMMETRIC_COLUMNS, SYMMETRIC_ROWS
from humandiff.files import atomic_path
from humandiff_training.wardrobe.body import VERTICES, reference_body
from humandiff_training.wardrobe.clustering import mean_operator
from humandiff_training.wardrobe.meshes import Mesh, gauge_lengths
from humandiff_training.wardrobe.rays import unit
from humandiff_training.wardrobe.samples import Samples

_SMALLEST = 4e-4  # metres
_MOST_GROWTH = 1.6


@dataclass(frozen=True, eq=False)
class Shape:
    """G centres and their two tangent axes, as a linear function of the body's vertices."""

    binding: sparse.csr_array  # [3G, 19158]: all centres, then all first axes, then all second axes
    offsets: np.ndarray  # [3G, M, 3], for each of M meshes, in units of its gauges' lengths
    gauges: np.ndarray  # [M, 3, 2]
    constants: np.ndarray  # [3G, 3], metres
    thickness: np.ndarray  # [G], metres

    def on(self, body: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # [19158, 3] -> means [G, 3], spreads [G, 6]
        scaled = np.einsum("gmk,mk->gk", self.offsets, gauge_lengths(body, self.gauges))
        means, first, second = (self.binding @ body + scaled + self.constants).reshape(3, -1, 3)
        # With M = [first second], the covariance's square root is M (MᵀM)^-½ Mᵀ, and a 2 × 2 root has a closed form.
        a, b, c = (np.einsum("gk,gk->g", *pair)[:, None] for pair in ((first,) * 2, (first, second), (second,) * 2))
        area = np.sqrt(np.maximum(a * c - b * b, 1e-20))
        scale = 1 / (area * np.sqrt(a + c + 2 * area))
        left, right = scale * ((c + area) * first - b * second), scale * ((a + area) * second - b * first)
        normals = unit(np.cross(first, second))
        i, j = SYMMETRIC_ROWS, SYMMETRIC_COLUMNS
        across = self.thickness[:, None] * normals[:, i] * normals[:, j]
        return means, left[:, i] * first[:, j] + right[:, i] * second[:, j] + across


def fit_shape(meshes: Sequence[Mesh], samples: Samples, labels: np.ndarray, overlaps: np.ndarray) -> Shape:
    """Each cluster's Gaussian. Its axes are regressions on its samples, so they stretch and turn with the surface."""
    count = int(labels.max()) + 1
    mean = mean_operator(labels, count)
    points = samples.points + samples.shifts
    centred = points - (mean @ points)[labels]
    covariances = (mean @ (centred[:, :, None] * centred[:, None, :]).reshape(-1, 9)).reshape(-1, 3, 3)
    variances, axes = np.linalg.eigh(covariances)
    deviations = np.sqrt(np.maximum(variances, 1e-14))
    # A cluster of far-flung leftovers would be a spike.
    overlaps = overlaps * np.minimum(1.4 * np.percentile(deviations[:, 2], 95) / deviations[:, 2:], 1)
    whitened = np.einsum("sk,skd->sd", centred, axes[labels]) / deviations[labels]
    rows = sparse.vstack([mean, *(mean * (overlaps[labels, 0] * whitened[:, axis]) for axis in (2, 1))], format="csr")
    floors = [axes[:, :, axis] * np.maximum(_SMALLEST - overlaps * deviations[:, [axis]], 0) for axis in (2, 1)]

    to_vertices = [rows @ barycentric_operator(mesh, samples, samples.mesh == i) for i, mesh in enumerate(meshes)]
    pairs = list(zip(to_vertices, meshes, strict=True))
    return Shape(
        binding=sparse.csr_array(sum(operator @ mesh.binding for operator, mesh in pairs), dtype=np.float32),
        offsets=np.stack([operator @ mesh.offsets for operator, mesh in pairs], 1).astype(np.float32),
        gauges=np.stack([mesh.gauges for mesh in meshes]),
        constants=(rows @ samples.shifts + np.concatenate([np.zeros((count, 3)), *floors])).astype(np.float32),
        # Some thickness keeps a surface whole when it is seen edge-on.
        thickness=np.maximum(1.3 * deviations[:, 0], 0.25 * deviations[:, 1]).astype(np.float32),
    )


def barycentric_operator(mesh: Mesh, samples: Samples, chosen: np.ndarray) -> sparse.csr_array:  # [S, V]
    """The `chosen` samples as blends of the mesh's vertices; the other rows are empty."""
    places = (np.flatnonzero(chosen).repeat(3), mesh.faces[samples.faces[chosen]].ravel())
    return sparse.csr_array((samples.barycentrics[chosen].ravel(), places), shape=(len(samples), len(mesh.offsets)))


@dataclass(frozen=True, eq=False)
class Piece:
    shape: Shape
    albedo: np.ndarray  # [G, 3]
    dye: np.ndarray  # [G], an index into DYES
    dye_strength: np.ndarray  # [G]
    weights: np.ndarray  # [G, 31], skin weights
    on_skin: np.ndarray  # [G], bool: part of the body's own surface
    anchor: np.ndarray  # [G], the nearest anchor
    cover_heights: np.ndarray  # [A], how far above each anchor the piece's clothing lies; NaN where it does not
    cover_depths: np.ndarray  # [A], how far inside the clothing's outline each anchor is

    @cached_property
    def reference_means(self) -> np.ndarray:
        return self.shape.on(reference_body().vertices)[0]

    @cached_property
    def _largest_sizes(self) -> np.ndarray:
        return _MOST_GROWTH * self.shape.on(reference_body().vertices)[1][:, :3].sum(1)

    def on(self, body: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Shape.on`, but without the spikes that come of a Gaussian across a crease that this body opens."""
        means, spreads = self.shape.on(body)
        return means, spreads * np.minimum(self._largest_sizes / spreads[:, :3].sum(1), 1)[:, None]

    def reordered(self, order: np.ndarray) -> "Piece":
        shape, rows = self.shape, np.concatenate([order + third * len(self.dye) for third in range(3)])
        return Piece(
            Shape(
                shape.binding[rows], shape.offsets[rows], shape.gauges, shape.constants[rows], shape.thickness[order]
            ),
            cover_heights=self.cover_heights,
            cover_depths=self.cover_depths,
            **{field.name: getattr(self, field.name)[order] for field in fields(self)[1:-2]},
        )

    def save(self, path: Path) -> None:
        binding = self.shape.binding
        arrays = {field.name: getattr(owner, field.name) for owner in (self, self.shape) for field in fields(owner)[1:]}
        arrays |= {"data": binding.data, "indices": binding.indices, "indptr": binding.indptr}
        with atomic_path(path) as temporary:
            temporary.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))

    @classmethod
    def load(cls, path: Path) -> "Piece":
        arrays = load_file(path)
        entries = (arrays["data"], arrays["indices"], arrays["indptr"])
        binding = sparse.csr_array(entries, shape=(len(arrays["offsets"]), VERTICES))
        shape = Shape(binding, *(arrays[field.name] for field in fields(Shape)[1:]))
        return cls(shape, *(arrays[field.name] for field in fields(cls)[1:]))
