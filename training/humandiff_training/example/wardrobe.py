"""A few plain garments, cut from the body's own surface and written in MakeHuman's formats."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import ConvexHull, KDTree

from humandiff.files import atomic_path, make_folder
from humandiff_training.wardrobe.anatomy import EYE_VERTICES, anatomy
from humandiff_training.wardrobe.body import SKIN_VERTICES, reference_body
from humandiff_training.wardrobe.meshes import SIGNS, THEIR_AXES
from humandiff_training.wardrobe.sewing import grid_faces


@dataclass(frozen=True, eq=False)
class _Shape:
    points: np.ndarray  # [V, 3], on the reference body
    roots: np.ndarray  # [V], the body vertex that each follows
    faces: np.ndarray  # [F, 3]


def write_example_wardrobe(folder: Path) -> None:
    body, (x, y, z) = anatomy(), reference_body().vertices.T
    trunk, eye = np.abs(x) < 0.3, body.left_eye
    scalp = (z > eye[2] + 0.05) | ((y > eye[1] + 0.11) & (z > body.head - 0.03))
    assets = [
        ("tshirt", "clothes", "top", "T-shirt", _shell(trunk & (z > body.hip) & (z < body.neck - 0.02), 0.012)),
        ("trousers", "clothes", "bottom", "trousers", _shell(trunk & (z > body.ankle) & (z < body.waist), 0.007)),
        ("skirt", "clothes", "bottom", "knee-length skirt", _cone(body.waist, body.knee)),
        ("shoes", "clothes", "shoes", "shoes", _shell(z < body.ankle + 0.02, 0.005)),
        ("crop", "hair", "hair", "short hair", _shell(scalp, 0.008)),
        ("eyes", "eyes", "eyes", "eyes", _eyeballs()),
        ("skin", "skins", "skin", "plain skin", None),
    ]
    for name, kind, _, _, shape in assets:
        make_folder(folder / kind / name)
        path = folder / kind / name / name
        with atomic_path(path.with_suffix(".png")) as temporary:
            Image.new("RGB", (4, 4), (210, 205, 200)).save(temporary)
        _write(path.with_suffix(".mhmat"), [f"diffuseTexture {name}.png"])
        if shape is not None:
            _write_mesh(path, shape)
    with atomic_path(folder / "catalog.csv") as temporary, temporary.open("w", newline="") as file:
        rows = [(name, kind, slot, "any", description) for name, kind, slot, description, _ in assets]
        csv.writer(file).writerows([("name", "kind", "slot", "made_for", "description"), *rows])


def _shell(chosen: np.ndarray, gap: float) -> _Shape:
    body = reference_body()
    roots, faces = np.unique(body.faces[chosen[body.faces].all(1)], return_inverse=True)
    points = body.vertices[roots]
    return _Shape(points + gap * anatomy().normals[anatomy().nearest(points)], roots, faces.reshape(-1, 3))


def _cone(top: float, bottom: float, rings: int = 12, around: int = 32) -> _Shape:
    drop, angles = np.meshgrid(np.linspace(0, 1, rings), np.arange(around) * 2 * np.pi / around, indexing="ij")
    radii = 0.12 + 0.11 * np.sqrt(drop)
    points = np.stack([1.25 * radii * np.cos(angles), radii * np.sin(angles) - 0.015, top + drop * (bottom - top)], -1)
    points, faces = points.reshape(-1, 3), grid_faces(rings, around)
    return _Shape(points, KDTree(reference_body().vertices[:SKIN_VERTICES]).query(points)[1], faces)


def _eyeballs() -> _Shape:
    left, right = (np.array(vertices) for vertices in EYE_VERTICES)
    hulls = [ConvexHull(reference_body().vertices[eye]).simplices for eye in (left, right)]
    roots = np.concatenate([left, right])
    return _Shape(reference_body().vertices[roots], roots, np.concatenate([hulls[0], hulls[1] + len(left)]))


def _write_mesh(path: Path, shape: _Shape) -> None:
    body = reference_body().vertices
    gauged = body[:SKIN_VERTICES, THEIR_AXES]
    spans = zip("xyz", gauged.argmin(0), gauged.argmax(0), 10 * np.ptp(gauged, axis=0), strict=True)
    # MakeHuman's units are decimetres.
    offsets, points = (10 * (each * SIGNS)[:, THEIR_AXES] for each in (shape.points - body[shape.roots], shape.points))
    fit = [f"{i} {i} {i} 1 0 0 {x:.4f} {y:.4f} {z:.4f}" for i, (x, y, z) in zip(shape.roots, offsets, strict=True)]
    _write(path.with_suffix(".mhclo"), [*(f"{axis}_scale {a} {b} {d:.4f}" for axis, a, b, d in spans), "verts 0", *fit])
    vertices = [f"v {x:.4f} {y:.4f} {z:.4f}" for x, y, z in points]
    _write(
        path.with_suffix(".obj"), [*vertices, "vt 0.5 0.5", *(f"f {a}/1 {b}/1 {c}/1" for a, b, c in shape.faces + 1)]
    )


def _write(path: Path, lines: Iterable[str]) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text("".join(f"{line}\n" for line in lines))
