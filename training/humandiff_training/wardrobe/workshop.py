"""A build's pieces, kept in a folder, and the figures assembled from them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from humandiff.figure import CUBE_SIDE
from humandiff.files import atomic_path
from humandiff.rigged.poses import TOES
from humandiff.skinning import INFLUENCES
from humandiff_training.transport import assign, cube_grid
from humandiff_training.wardrobe.body import SKIN_VERTICES, shape_bodies
from humandiff_training.wardrobe.catalog import Asset
from humandiff_training.wardrobe.dyeing import average_skin
from humandiff_training.wardrobe.face import tailor_face
from humandiff_training.wardrobe.layering import layer_pieces
from humandiff_training.wardrobe.meshes import Mesh, read_texture, skin_mesh
from humandiff_training.wardrobe.parts import PARTS, SECTIONS, SIZES
from humandiff_training.wardrobe.people import Person
from humandiff_training.wardrobe.pieces import Piece
from humandiff_training.wardrobe.tailor import tailor

Order = tuple[str, tuple[Asset, ...]]  # a part, and what it wears
_LANDMARKS = slice(0, SKIN_VERTICES, 41)
_TOE_HEIGHT = 0.024  # metres; a shoe bends at its sole, however thick that is
_SOLE = 0.002  # metres from the lowest Gaussian's centre to the floor


def templates_for(people: Sequence[Person]) -> dict[str, Order]:
    """The piece whose Gaussians define each part's slots: bare skin, or else the first thing worn there."""
    worn = {part: (part, assets) for person in reversed(people) for part, assets in person.outfit.items()}
    return worn | {part: (part, ()) for part in ("face", "upper", "hands", "lower", "feet")}


def bare_body(assets: Sequence[Asset]) -> Mesh:
    return skin_mesh(average_skin([read_texture(asset.folder) for asset in assets if asset.slot == "skin"]))


def face_assets(assets: Sequence[Asset]) -> tuple[Asset, list[Asset]]:
    """The eyes, and every paint."""
    return next(a for a in assets if a.slot == "eyes"), [a for a in assets if a.slot in ("skin", "eyebrows")]


def order_name(order: Order) -> str:
    return "+".join([order[0], *(asset.name for asset in order[1])])


class Workshop:
    def __init__(self, folder: Path, assets: Sequence[Asset], templates: dict[str, Order]) -> None:
        self.folder, self.assets, self.templates = folder, assets, templates
        self._load = cache(Piece.load)

    def path(self, order: Order) -> Path:
        return self.folder / order_name(order)

    @cached_property
    def _body(self) -> Mesh:
        return bare_body(self.assets)

    def make(self, order: Order) -> None:
        """Tailor a piece, and match its Gaussians to the template's slots. Templates are made first."""
        part, assets = order
        if part == "face":
            piece, paints = tailor_face(self._body, *face_assets(self.assets))
            with atomic_path(self.folder / "paints") as temporary:
                temporary.write_bytes(save(paints))
        else:
            piece = tailor(part, assets, self._body).piece
        if order != self.templates[part]:
            slots = self._load(self.path(self.templates[part])).reference_means
            sections = np.split(np.arange(SIZES[part]), np.cumsum(list(SECTIONS[part].values()))[:-1])
            matched = [rows[assign(piece.reference_means[rows], slots[rows])] for rows in sections]
            piece = piece.reordered(np.concatenate(matched))
        piece.save(self.path(order))

    def voxel_order(self) -> np.ndarray:
        """For each voxel of the cube, the slot that optimal transport puts there."""
        pieces = [self._piece(self.templates.get(part)) or self._absent(part) for part in PARTS]
        points = np.concatenate([piece.reference_means for piece in pieces])
        return assign((points - points.min(0)) / np.ptp(points, axis=0) - 0.5, cube_grid(CUBE_SIDE))

    def assemble(self, people: Sequence[Person], voxel_order: np.ndarray) -> list[dict[str, np.ndarray]]:
        bodies = zip(people, *shape_bodies([person.phenotype for person in people]), strict=True)
        return [self._figure(person, vertices, joints, voxel_order) for person, vertices, joints in bodies]

    def _piece(self, order: Order | None) -> Piece | None:
        return self._load(self.path(order)) if order else None

    def _absent(self, part: str) -> Piece:
        """Unused slots rest on the face, transparent."""
        return _first(self._load(self.path(("face", ()))), SIZES[part])

    @cached_property
    def _paints(self) -> dict[str, np.ndarray]:
        return load_file(self.folder / "paints")

    def _figure(
        self, person: Person, vertices: np.ndarray, joints: np.ndarray, voxel_order: np.ndarray
    ) -> dict[str, np.ndarray]:
        pieces = {part: self._load(self.path((part, assets))) for part, assets in person.worn.items()}
        adjustments = layer_pieces(pieces, person.wears_one_piece)
        parts = {}
        for part in PARTS:
            piece = pieces.get(part) or self._absent(part)
            means, spreads = piece.on(vertices)
            skin_joints, skin_weights = _strongest_weights(piece)
            if part == "face":
                piece = replace(piece, albedo=piece.albedo * np.prod([self._paints[a.name] for a in person.paints], 0))
            parts[part] = {
                "means": means + adjustments[part].moves if part in pieces else means,
                "spreads": spreads,
                "opacities": 1.0 - adjustments[part].hidden if part in pieces else np.zeros(len(means)),
                "albedo": piece.albedo,
                "dye": piece.dye,
                "dye_strength": piece.dye_strength,
                "skin_joints": skin_joints,
                "skin_weights": skin_weights,
            }
        lift = np.array([0, 0, _SOLE - parts["feet"]["means"][:, 2].min()], np.float32)
        figure = {name: np.concatenate([each[name] for each in parts.values()])[voxel_order] for name in parts["face"]}
        figure["means"] += lift
        joints = joints + lift
        joints[TOES, 2] = np.minimum(joints[TOES, 2], _TOE_HEIGHT)
        return figure | {"rest_joints": joints, "landmarks": vertices[_LANDMARKS] + lift}


@cache
def _first(piece: Piece, count: int) -> Piece:
    return piece.reordered(np.arange(count))


@cache
def _strongest_weights(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
    joints = np.argsort(-piece.weights, axis=1)[:, :INFLUENCES]
    weights = np.take_along_axis(piece.weights, joints, 1)
    return joints.astype(np.uint8), weights / weights.sum(1, keepdims=True)
