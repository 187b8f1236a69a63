"""Hoodies, boots, dresses, and other sleeves and hems, made from the wardrobe's own garments."""

import numpy as np

from humandiff.skeleton import JOINT
from humandiff_training.wardrobe.anatomy import ARM_JOINTS, along_arm, anatomy, skin_above, trunk_skin
from humandiff_training.wardrobe.body import VERTICES, reference_body
from humandiff_training.wardrobe.meshes import Mesh, skin_mesh
from humandiff_training.wardrobe.rays import Scene
from humandiff_training.wardrobe.samples import smoothstep
from humandiff_training.wardrobe.sewing import cut_below, cut_off, joined, moved, plain, rebound, tube

_AROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_SKIRT_VERTICES = range(18002, 18722)  # among the helpers
_SHORT_SLEEVE = 0.15  # metres from the shoulder joint
_MIDDLE = np.array([0, -0.015])  # of the hips, seen from above
_SOLE = 0.0  # a shoe's sole lies beneath the bare foot


def short_sleeved(top: Mesh) -> Mesh:
    lengths, directions, _ = along_arm(top.vertices())
    on_arm = (top.binding @ reference_body().weights)[:, ARM_JOINTS].sum(1) > 0.6
    return cut_off(top, np.where(on_arm, lengths - _SHORT_SLEEVE, -1), directions)


def hoodie(top: Mesh) -> Mesh:
    """A roomier `top` with a kangaroo pocket, drawstrings, and a hood that lies on the shoulders."""
    body, points = anatomy(), top.vertices()
    room = 0.008 * smoothstep(body.neck, body.neck - 0.1, points[:, 2:])
    top = moved(top, points + room * body.normals[body.nearest(points)])
    cloth, hem = Scene([top]), points[np.abs(points[:, 0]) < 0.05, 2].min()

    def on_front(x: np.ndarray, z: np.ndarray, lift: np.ndarray | float) -> np.ndarray:
        origins = np.stack(np.broadcast_arrays(x, -1.0, z), -1)
        depths = cloth.distances(origins.reshape(-1, 3), np.tile([0.0, 1, 0], (origins[..., 0].size, 1)))
        return origins + (depths.reshape(origins.shape[:-1]) - lift)[..., None] * [0, 1, 0]

    rise, sweep = np.linspace(0, 1, 9)[:, None], np.cos(_AROUND)
    half_widths = np.interp(rise, (0.35, 1), (0.115, 0.07))
    pocket = on_front(half_widths * sweep, hem + 0.06 + 0.14 * rise, 0.008)
    strings = [
        on_front(x + 0.004 * sweep, body.neck - 0.1 - 0.12 * rise, 0.005 + 0.002 * np.sin(_AROUND))
        for x in (-0.035, 0.035)
    ]
    trunk = trunk_skin()
    details = [tube(pocket, trunk, 0.75), *(tube(string, trunk, 1.7) for string in strings), *_hood()]
    return joined(plain(top), *details)


def _hood() -> list[Mesh]:
    neck = reference_body().joints[JOINT["Neck"]]
    turn = np.linspace(-np.pi, np.pi, 41)[:, None]  # from the throat, round the nape, to the throat
    back = 0.5 + 0.5 * np.cos(turn)
    radii = 0.086 + (0.011 + 0.017 * back) * np.cos(_AROUND) + 0.008 * back
    heights = -0.075 + 0.09 * back**0.55 + (0.016 + 0.02 * back) * np.sin(_AROUND)
    rim = np.stack([radii * np.sin(turn), 1.08 * radii * np.cos(turn) - 0.012, heights], -1)
    drop = np.linspace(0, np.pi, 17)[:, None]
    girth = np.sin(drop) * (1 + 0.3 * np.cos(drop))
    x, z = 0.112 * girth * np.cos(_AROUND), -0.065 + 0.1 * np.cos(drop)
    bag = np.stack(
        np.broadcast_arrays(x, 0.098 - 0.2 * z.clip(None, 0) + 0.045 * girth * np.sin(_AROUND) - 2 * x**2, z), -1
    )
    return [tube(neck + rim, trunk_skin(), 0.88), tube(neck + bag, trunk_skin(), 0.88)]


def ankle_boots(shoes: Mesh) -> Mesh:
    return _boots(shoes, anatomy().ankle + 0.11, 0.009)


def knee_boots(shoes: Mesh) -> Mesh:
    return _boots(shoes, anatomy().knee - 0.085, 0.013)


def _boots(shoes: Mesh, top: float, gap: float) -> Mesh:
    """The `shoes` with a shaft round each leg, `gap` metres from the skin."""
    body, skin = reference_body(), Scene([skin_mesh(np.ones((1, 1, 4)))])
    shoes = cut_off(shoes, shoes.vertices()[:, 2] - anatomy().ankle - 0.01, np.array([0, 0, 1]))
    heights = np.linspace(anatomy().ankle - 0.025, top, 24)
    rays = np.tile(np.column_stack([np.cos(_AROUND), np.sin(_AROUND), 0 * _AROUND]), (len(heights), 1))
    left = skin_above(0) & (body.vertices[:, 0] > 0)
    leg = anatomy().anchors[anatomy().anchors[:, 0] > 0]
    centres = np.array([[*leg[np.abs(leg[:, 2] - z) < 0.01, :2].mean(0), z] for z in heights]).repeat(len(_AROUND), 0)
    # A boot does not follow the ankle in.
    radii = np.maximum(skin.distances(centres, rays).clip(0, 0.09) + gap, 0.041 + 0.05 * centres[:, 2].clip(0.1))
    shaft = (centres + radii[:, None] * rays).reshape(len(heights), -1, 3)
    tones = np.where(shoes.vertices()[shoes.faces, 2].mean(1) < _SOLE, 0.3, 1)
    return joined(plain(shoes, tones), tube(shaft, left), tube(shaft * [-1, 1, 1], skin_above(0) & ~left))


def long_skirt(skirt: Mesh) -> Mesh:
    return hemmed(skirt, anatomy().ankle + 0.1)


def dress(top: Mesh, skirt: Mesh) -> Mesh:
    waistband = skirt.vertices()[np.abs(skirt.vertices()[:, 0]) < 0.05]
    waist = min(waistband[side, 2].max() for side in (waistband[:, 1] < 0, waistband[:, 1] > 0))
    on_arm = (top.binding @ reference_body().weights)[:, ARM_JOINTS].sum(1) > 0.5
    bodice = cut_off(top, np.where(on_arm, -1, waist - 0.02 - top.vertices()[:, 2]), np.array([0, 0, -1]))
    whole = joined(plain(bodice), plain(skirt))
    points = whole.vertices()
    seam = smoothstep(0.14, 0.05, np.abs(points[:, 2:] - waist)) * (np.abs(points[:, :1]) < 0.25)
    return rebound(whole, trunk_skin(), seam)  # so that no figure parts the two


def long_dress(top: Mesh, skirt: Mesh) -> Mesh:
    return dress(top, long_skirt(skirt))


def mini_dress(top: Mesh, skirt: Mesh) -> Mesh:
    return dress(top, cut_below(skirt, anatomy().crotch - 0.14))


def hemmed(mesh: Mesh, height: float, flare: float = 0.0) -> Mesh:
    """Let down or taken up to `height`, keeping its room round the legs and widening by the share `flare`."""
    points, hip = mesh.vertices(), anatomy().hip
    drops = (hip - points[:, 2]).clip(0)
    new_drops = drops * (hip - height) / drops.max()
    points[:, :2] *= _fullest(new_drops) / _fullest(drops) * (1 + flare * smoothstep(0, 0.22, new_drops[:, None]))
    points[:, 2] += drops - new_drops
    return _hung(mesh, points)


def taken_in(mesh: Mesh) -> Mesh:
    """A full skirt made narrower and its folds shallower, as it has more cloth than its Gaussians can cover."""
    points, hip = mesh.vertices(), anatomy().hip
    fullness = np.linalg.norm((points[:, :2] - _MIDDLE) / _fullest((hip - points[:, 2]).clip(0)), axis=1).clip(1)
    easing = smoothstep(hip + 0.1, hip, points[:, 2])
    points[:, :2] += (points[:, :2] - _MIDDLE) * (easing * ((0.8 + 0.2 * fullness) / fullness - 1))[:, None]
    return _hung(mesh, points)


def _hung(mesh: Mesh, points: np.ndarray) -> Mesh:
    """Moved to `points`, and following the base mesh's own skirt below the hips, whatever it followed before."""
    below = smoothstep(anatomy().hip, anatomy().crotch - 0.05, points[:, 2:])
    return rebound(moved(mesh, points), np.isin(np.arange(VERTICES), _SKIRT_VERTICES), below)


def _fullest(drops: np.ndarray) -> np.ndarray:  # [V] -> [V, 2]
    """A wide skirt's half width and half depth, so many metres below the hips."""
    return np.array([0.185, 0.135]) + drops[:, None] * np.array([0.15, 0.09])
