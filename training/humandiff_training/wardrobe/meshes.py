"""Textured meshes that follow the body: MakeHuman's .mhclo, .obj and .mhmat files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import sparse

from humandiff.errors import HumanDiffError
from humandiff_training.wardrobe.body import VERTICES, reference_body

# MakeHuman is Y up and faces +Z: our axis i is its axis THEIR_AXES[i], times SIGNS[i].
THEIR_AXES, SIGNS = [0, 2, 1], np.array([1, -1, 1])


@dataclass(frozen=True, eq=False)
class Mesh:
    binding: sparse.csr_array  # [V, 19158], each vertex as a blend of the body's
    offsets: np.ndarray  # [V, 3], in units of the gauges' lengths
    gauges: np.ndarray  # [3, 2], for each axis the two body vertices whose distance scales the offsets
    faces: np.ndarray  # [F, 3]
    uvs: np.ndarray  # [F, 3, 2]
    texture: np.ndarray  # [H, W, 4], 0..1

    def vertices(self) -> np.ndarray:  # [V, 3], on the reference body
        body = reference_body().vertices
        return self.binding @ body + self.offsets * gauge_lengths(body, self.gauges)

    def texels(self, faces: np.ndarray, barycentrics: np.ndarray) -> np.ndarray:  # [S], [S, 3] -> [S, 4]
        return look_up(self.texture, np.einsum("sc,sck->sk", barycentrics, self.uvs[faces]))


def gauge_lengths(body: np.ndarray, gauges: np.ndarray) -> np.ndarray:  # [19158, 3], [..., 3, 2] -> [..., 3]
    return np.abs(body[gauges[..., 0], [0, 1, 2]] - body[gauges[..., 1], [0, 1, 2]])


def look_up(texture: np.ndarray, uvs: np.ndarray) -> np.ndarray:
    height, width = texture.shape[:2]
    return texture[(-uvs[:, 1] % 1 * height).astype(int) % height, (uvs[:, 0] % 1 * width).astype(int) % width]


def skin_mesh(texture: np.ndarray) -> Mesh:
    body = reference_body()
    identity = sparse.eye_array(VERTICES, format="csr", dtype=np.float32)
    return Mesh(identity, np.zeros((VERTICES, 3)), np.zeros((3, 2), int), body.faces, body.uvs, texture)


def read_texture(folder: Path) -> np.ndarray:
    path = folder / f"{folder.name}.mhmat"
    try:
        (name,) = (" ".join(words[1:]) for words in _lines(path) if words[0] == "diffuseTexture")
        path = folder / name
        with Image.open(path) as image:
            return np.asarray(image.convert("RGBA"), np.float32) / 255
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error


def read_mesh(folder: Path) -> Mesh:
    path = folder / f"{folder.name}.mhclo"
    try:
        binding, offsets, gauges = _read_fit(path)
        path = path.with_suffix(".obj")
        faces, uvs = _read_faces(path)
        if faces.min() < 0 or faces.max() >= len(offsets):
            raise ValueError(f"its faces do not match the {len(offsets)} vertices of the .mhclo")
        if not all(np.isfinite(each).all() for each in (binding.data, offsets, uvs)):
            raise ValueError("a number in it or in the .mhclo is not finite")
        if gauges.min() < 0 or gauges.max() >= VERTICES:
            raise ValueError("a scale in the .mhclo names a vertex that the body lacks")
    except (OSError, ValueError, LookupError, OverflowError) as error:
        raise _unreadable(path, error) from error
    return Mesh(binding, offsets, gauges, faces, uvs, read_texture(folder))


def _unreadable(path: Path, error: Exception) -> HumanDiffError:
    return HumanDiffError(f"Cannot read {path} ({error}). Restore the file, or take its row out of catalog.csv.")


def _lines(path: Path) -> list[list[str]]:
    lines = (line.split() for line in path.read_text("utf-8-sig", errors="replace").splitlines())
    return [words for words in lines if words and not words[0].startswith("#")]


def _read_fit(path: Path) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    settings, rows, section = {}, [], ""
    for words in _lines(path):
        if words[0] in ("verts", "delete_verts"):
            section = words[0]
        elif not words[0].isdigit():
            settings[words[0]] = words[1:]
        elif section == "verts":  # a lone index is a vertex that sits on the body's
            rows.append([*words * 3, 1, 0, 0, 0, 0, 0] if len(words) == 1 else words)
    table = np.array(rows, float).reshape(len(rows), 9)
    scales = np.array([settings[f"{axis}_scale"] for axis in "xyz"], float)[THEIR_AXES]  # [3, (a, b, length)]
    entries = (table[:, 3:6].ravel(), (np.arange(len(table)).repeat(3), table[:, :3].astype(int).ravel()))
    binding = sparse.csr_array(entries, shape=(len(table), VERTICES), dtype=np.float32)
    return binding, table[:, 6:][:, THEIR_AXES] * SIGNS / scales[:, 2], scales[:, :2].astype(int)


def _read_faces(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Mesh libraries split or reorder vertices at UV seams, which would break their tie to the .mhclo's lines."""
    lines = _lines(path)
    uvs = np.array([words[1:3] for words in lines if words[0] == "vt"], float)
    polygons = ([corner.split("/")[:2] for corner in words[1:]] for words in lines if words[0] == "f")
    corners = np.array([[p[0], p[i], p[i + 1]] for p in polygons for i in range(1, len(p) - 1)], int) - 1
    return corners[:, :, 0], uvs[corners[:, :, 1]]
