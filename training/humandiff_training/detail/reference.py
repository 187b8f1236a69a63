"""Pictures of a figure's source meshes, by ray casting. No Gaussian is drawn in them."""

from collections.abc import Mapping

import numpy as np
import torch
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from scipy.ndimage import maximum_filter, minimum_filter

from humandiff import skeleton
from humandiff.camera import Camera
from humandiff.rotations import quats_to_matrices
from humandiff.skinning import Skinning
from humandiff_training.detail.surfaces import ALBEDO_STEPS, ALPHA, DYE, STRENGTH, Surface, lattice_index, lattice_sizes
from humandiff_training.wardrobe.layering import layer_pieces
from humandiff_training.wardrobe.people import Person
from humandiff_training.wardrobe.rays import OPAQUE, unit

_CUT_OUT_LAYERS = 16
_AFAR = 0.3  # metres; a probing ray starts outside the head and any hat
_STEP = 5e-5  # metres past a hole in a texture
_SUBPIXELS = np.array([(-1, -3), (3, -1), (1, 3), (-3, 1)]) / 8
_EDGE = 0.04  # the contrast around a pixel at which it gets more rays


class Reference:
    """A dressed, dyed person in the first pose of `skinning`."""

    def __init__(
        self, person: Person, surfaces: Mapping[str, Surface], body: np.ndarray, palette: np.ndarray, skinning: Skinning
    ) -> None:
        pieces = {part: surface.piece for part, surface in surfaces.items()}
        adjustments = layer_pieces(pieces, person.wears_one_piece)
        transforms, self._palette = _joint_transforms(skinning), palette.astype(np.float32)
        vertices, faces, steps, starts, lattices = (list[np.ndarray]() for _ in range(5))
        for part, surface in surfaces.items():
            arrays, adjustment = surface.arrays, adjustments[part]
            hidden = surface.at_vertices(adjustment.hidden[:, None])[arrays["faces"], 0].mean(1)
            shown = hidden < (0.5 if part == "hair" else 0.9)
            rest = surface.vertices(body) + surface.at_vertices(adjustment.moves)
            blended, sizes = (surface.weights() @ transforms).reshape(-1, 3, 4), lattice_sizes(arrays["steps"])
            faces.append(arrays["faces"][shown] + sum(map(len, vertices)))
            steps.append(arrays["steps"][shown])
            starts.append((sizes.cumsum() - sizes)[shown] + sum(map(len, lattices)))
            vertices.append(np.einsum("vij,vj->vi", blended[:, :, :3], rest) + blended[:, :, 3])
            lattices.append(_painted(surface, person) if part == "face" else arrays["lattice"])
        self._parts = np.repeat(list(surfaces), list(map(len, faces)))
        self._steps, self._starts, self._lattice = map(np.concatenate, (steps, starts, lattices))
        self._embree = EmbreeScene()
        self._vertices = np.concatenate(vertices).astype(np.float32)
        self._faces = np.concatenate(faces).astype(np.int32)
        TriangleMesh(self._embree, self._vertices, self._faces)

    def photograph(self, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        """Colour over black with alpha, [H, W, 4], and depth in metres, [H, W]. Edges get five rays a pixel."""
        pixels = np.indices((camera.height, camera.width), np.float32)[::-1].reshape(2, -1).T + 0.5
        colours, depths = self._cast(camera, pixels)
        picture = colours.reshape(camera.height, camera.width, 4)
        level = picture.sum(2) / 3
        edges = np.flatnonzero(maximum_filter(level, 3) - minimum_filter(level, 3) > 3 * _EDGE)
        more = self._cast(camera, (pixels[edges] + _SUBPIXELS[:, None]).reshape(-1, 2))[0]
        colours[edges] = (colours[edges] + more.reshape(len(_SUBPIXELS), -1, 4).sum(0)) / (1 + len(_SUBPIXELS))
        return picture, depths.reshape(level.shape)

    def probe(self, part: str, targets: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, ...]:  # [R, 3] twice
        """Where rays towards `targets` first meet `part`: points, normals and colours, each [S, 3], and dyes [S]."""
        origins = targets - _AFAR * directions
        colours, depths, faces, dyes = self._shoot(origins, directions)
        met = np.flatnonzero(np.isfinite(depths) & (self._parts == part)[faces])
        a, b, c = self._vertices[self._faces[faces[met]].T]
        points = origins[met] + depths[met, None] * directions[met]
        return points, unit(np.cross(b - a, c - a)), colours[met, :3], dyes[met]

    def _cast(self, camera: Camera, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # [R, 2] -> [R, 4], [R]
        to_world = torch.linalg.inv(camera.viewmat).numpy()
        back = to_world[:3, :3] @ torch.linalg.inv(camera.K).numpy()
        directions = (pixels @ back[:, :2].T + back[:, 2]).astype(np.float32)  # of depth 1
        colours, depths, *_ = self._shoot(np.broadcast_to(to_world[:3, 3], directions.shape), directions)
        return colours, depths

    def _shoot(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, ...]:  # [R, 3] twice
        """Each ray's colour [R, 4], how many of its direction's lengths it flew, and the face and dye that it met."""
        count = len(origins)
        colours, depths = np.zeros((count, 4), np.float32), np.full(count, np.inf, np.float32)
        flying, travelled, met = np.arange(count), np.zeros(count, np.float32), np.zeros((2, count), np.int32)
        for _ in range(_CUT_OUT_LAYERS):
            if not len(flying):
                break
            hits = self._embree.run(origins[flying] + travelled[:, None] * directions, directions, output=1)
            hit = np.flatnonzero(hits["geomID"] >= 0)
            flying, directions, travelled = flying[hit], directions[hit], travelled[hit] + hits["tfar"][hit]
            texels = self._texels(hits["primID"][hit], hits["u"][hit], hits["v"][hit])
            solid = texels[:, ALPHA] >= OPAQUE * 255
            texels, dyes = texels[solid], self._palette[texels[solid, DYE].astype(int)]
            dyed = texels[:, :3] / ALBEDO_STEPS * (1 + texels[:, [STRENGTH]] / 255 * (dyes - 1))
            colours[flying[solid], :3], colours[flying[solid], 3] = np.minimum(dyed, 1), 1
            depths[flying[solid]] = travelled[solid]
            met[:, flying[solid]] = hits["primID"][hit][solid], texels[:, DYE]
            flying, directions, travelled = flying[~solid], directions[~solid], travelled[~solid] + _STEP
        return colours, depths, *met

    def _texels(self, faces: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:  # [R] thrice -> [R, 6]
        """Blended from the three lattice points around each hit, with the dye of one of them."""
        steps, starts = self._steps[faces], self._starts[faces]
        x, y = (each.clip(0) * (steps.astype(np.float32) * 0.9999) for each in (u, v))
        i, j = x.astype(np.int32), y.astype(np.int32)
        x, y = x % 1, y % 1
        upper = x + y > 1
        a, b, c = (
            self._lattice.take(starts + lattice_index(steps, i + di, j + dj), 0, mode="clip").astype(np.float32)
            for di, dj in ((upper, upper), (1, 0), (0, 1))
        )
        texels = a + np.where(upper, 1 - y, x)[:, None] * (b - a) + np.where(upper, 1 - x, y)[:, None] * (c - a)
        texels[:, DYE] = a[:, DYE]
        return texels


def _painted(face: Surface, person: Person) -> np.ndarray:
    lattice = face.arrays["lattice"].copy()
    for paint in person.paints:
        product = lattice[:, :3].astype(np.uint16) * face.arrays[paint.name]
        lattice[:, :3] = np.minimum((product + ALBEDO_STEPS // 2) // ALBEDO_STEPS, 255)
    return lattice


def _joint_transforms(skinning: Skinning) -> np.ndarray:  # [J, 12], row by row
    rotations = skeleton.world_rotations(quats_to_matrices(skinning.motion.rotations[:1]))[0]
    translations = skinning.joint_positions[0, :, :, None] - rotations @ skinning.rig.rest_joints[:, :, None]
    return torch.cat([rotations, translations], dim=-1).flatten(1).numpy()
