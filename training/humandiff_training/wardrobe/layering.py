"""Where two pieces meet: the outer one clears the inner, and what it covers is hidden."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from humandiff_training.wardrobe.anatomy import anatomy
from humandiff_training.wardrobe.pieces import Piece
from humandiff_training.wardrobe.weights import hanging

_OVERLAP = 0.02  # metres of the inner layer that stay under the outer one's edge
_CLEARANCE, _HAIR_CLEARANCE, _HAT_CLEARANCE = 0.006, 0.022, 0.014
_MOST_LIFT, _MOST_HAIR_LIFT = 0.05, 0.1  # hair must clear a hood
_LIFT_RADIUS = 0.03


@dataclass(frozen=True, eq=False)
class Adjustment:
    hidden: np.ndarray  # [G], bool
    moves: np.ndarray  # [G, 3], metres


def layer_pieces(pieces: dict[str, Piece], one_outfit: bool) -> dict[str, Adjustment]:
    """How each of a figure's pieces gives way to the others. The halves of `one_outfit` already fit."""
    pairs = [("upper", "hands"), ("upper", "face"), ("hair", "face"), ("hat", "face")]
    pairs.append(_outer_first(pieces, "lower", "feet"))
    if not one_outfit:
        pairs.append(_outer_first(pieces, "upper", "lower"))
    hidden = {part: np.zeros(len(piece.dye), bool) for part, piece in pieces.items()}
    moves = {part: np.zeros((len(piece.dye), 3), np.float32) for part, piece in pieces.items()}
    for outer, inner in pairs:
        if outer in pieces and inner in pieces:
            outer_skin, inner_hidden, lifts = _meet(pieces[outer], pieces[inner], outer in ("upper", "lower", "feet"))
            hidden[outer] |= outer_skin
            hidden[inner] |= inner_hidden
            moves[outer] += lifts
    if "hair" in pieces and "hat" in pieces:
        hidden["hair"] |= _under_hat(pieces["hair"], pieces["hat"])
    if "hair" in pieces:
        moves["hair"] += _drape(pieces["hair"], pieces["upper"])
    return {part: Adjustment(hidden[part], moves[part]) for part in pieces}


def _outer_first(pieces: dict[str, Piece], higher: str, lower: str) -> tuple[str, str]:
    """A shirt is tucked in, and trousers go inside boots, when that is how they lie."""
    gaps = pieces[higher].cover_heights - pieces[lower].cover_heights
    gaps = gaps[np.isfinite(gaps)]
    return (lower, higher) if len(gaps) and np.median(gaps) < -0.003 else (higher, lower)


def _heights(piece: Piece) -> np.ndarray:
    body = anatomy()
    return ((piece.reference_means - body.anchors[piece.anchor]) * body.normals[piece.anchor]).sum(1)


@lru_cache(maxsize=4096)
def _meet(outer: Piece, inner: Piece, can_lift: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outer piece's hidden skin, the inner piece's hidden Gaussians, and the outer piece's moves."""
    outer_skin = outer.on_skin & (inner.cover_depths[outer.anchor] > _OVERLAP / 2)
    depths = outer.cover_depths[inner.anchor]
    hidden = depths > _OVERLAP
    if can_lift and np.isfinite(inner.cover_heights).any():
        return outer_skin, hidden, _lifts(outer, inner, ~hidden & ~inner.on_skin, _CLEARANCE, _MOST_LIFT)
    poking = (depths > 0) & (_heights(inner) > outer.cover_heights[inner.anchor]) & ~inner.on_skin
    return outer_skin, hidden | poking, np.zeros((len(outer.dye), 3), np.float16)


@lru_cache(maxsize=4096)
def _under_hat(hair: Piece, hat: Piece) -> np.ndarray:
    """Hair fills a hat, so all that stays is what hangs below it or lies well inside its rim."""
    depths = hat.cover_depths[hair.anchor]
    touching = KDTree(hat.reference_means).query(hair.reference_means)[0] < _HAT_CLEARANCE
    poking = _heights(hair) > hat.cover_heights[hair.anchor]
    return (depths > _OVERLAP) | ((depths > 0) & (touching | poking) & ~hair.on_skin)


@lru_cache(maxsize=4096)
def _drape(hair: Piece, upper: Piece) -> np.ndarray:
    lifts = _lifts(hair, upper, ~upper.on_skin, _HAIR_CLEARANCE, _MOST_HAIR_LIFT)
    return lifts * np.sqrt(hanging(hair.reference_means)).astype(np.float16)


def _lifts(outer: Piece, inner: Piece, obstacles: np.ndarray, clearance: float, most: float) -> np.ndarray:
    body = anatomy()
    tree = KDTree(body.anchors[inner.anchor[obstacles]], balanced_tree=False)
    distances, nearest = tree.query(body.anchors[outer.anchor], 6, distance_upper_bound=_LIFT_RADIUS)
    needed = np.append(_heights(inner)[obstacles], 0)[nearest] + clearance - _heights(outer)[:, None]
    lifts = (needed.clip(0, most) * (1 - np.minimum(distances / _LIFT_RADIUS, 1) ** 2)).max(1) * ~outer.on_skin
    return (lifts[:, None] * body.normals[outer.anchor]).astype(np.float16)
