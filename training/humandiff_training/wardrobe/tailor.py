"""Turning the meshes that dress one part of the reference body into that part's Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from humandiff.figure import DYES
from humandiff.skeleton import JOINT
from humandiff_training.wardrobe.anatomy import (
    ARM_JOINTS,
    HAND_JOINTS,
    anatomy,
    armpit_distances,
    by_majority,
    depths_inside,
    trunk_skin,
)
from humandiff_training.wardrobe.body import reference_body
from humandiff_training.wardrobe.catalog import Asset
from humandiff_training.wardrobe.cloth import prepare_cloth
from humandiff_training.wardrobe.clustering import cluster, mean_operator, without_outliers
from humandiff_training.wardrobe.garments import hemmed, taken_in
from humandiff_training.wardrobe.meshes import Mesh
from humandiff_training.wardrobe.parts import SECTIONS, SIZES
from humandiff_training.wardrobe.pieces import Piece, Shape, barycentric_operator, fit_shape
from humandiff_training.wardrobe.rays import Scene, unit
from humandiff_training.wardrobe.samples import Samples, join, sample_surface, smoothstep
from humandiff_training.wardrobe.sewing import rebound
from humandiff_training.wardrobe.weights import (
    hair_weights,
    hanging,
    skirt_stretch,
    skirt_weights,
    smoothed_weights,
    stride_moves,
)

SKIN = 0  # the body's place among a piece's meshes
# Metres between samples, for some 25 to a Gaussian.
_SPACING = {"upper": 0.003, "lower": 0.0032, "hands": 0.002, "feet": 0.003, "hair": 0.0025, "hat": 0.003}
_FINE_SPACING = 0.001
# How much a cluster's deviation is widened, so that neighbours overlap into an opaque surface. Pinholes show most
# in the face, which has dark hair behind it.
_OVERLAP = {"face": 2.35, "hair": 2.2, "hat": 2.1, "glasses": 1.9, "hands": 1.9}
_DETAIL_OVERLAP = 1.9  # around the eyes and lips, which broad Gaussians would close
_HEM_WIDTH = 0.015
_SHOULDER_JOINTS = [JOINT[name] for name in ("LeftShoulder", "RightShoulder", "Spine1")]
_SLIP_LENGTH = 0.2  # metres above the hem; higher up, a skirt moves with the thighs and hides them
_TUCK = 0.012  # metres of a covered layer that stay, so that no gap opens at a hem


@dataclass(frozen=True, eq=False)
class Cut:
    """A piece with the meshes and samples that it came from."""

    piece: Piece
    meshes: Sequence[Mesh]  # the body, then what it wears
    samples: Samples
    labels: np.ndarray  # [S], each sample's Gaussian
    shade: np.ndarray  # [S]


def skin_part(body: Mesh) -> np.ndarray:
    """The part that each of the body's faces belongs to."""
    weights, heights = reference_body().weights[body.faces].mean(1), body.vertices()[body.faces, 2].mean(1)
    tests = {
        "face": weights[:, JOINT["Head"]] > 0.5,
        "hands": weights[:, HAND_JOINTS].sum(1) > 0.5,
        "feet": heights < anatomy().ankle,
        "lower": heights < anatomy().hip,
    }
    return np.select(list(tests.values()), list(tests), "upper")


def tailor(part: str, assets: Sequence[Asset], body: Mesh) -> Cut:
    """The Gaussians of `part` when it wears `assets`, innermost first."""
    meshes = [body, *map(_worn_mesh, assets)]
    spacing = _SPACING.get(part, _FINE_SPACING)
    layers = [_garment_samples(part, asset, meshes[index], index) for index, asset in enumerate(assets, start=1)]
    hem = min((float(layer.points[:, 2].min()) for layer in layers), default=np.inf)
    loose = any(asset.is_skirted for asset in assets) if part == "lower" else part == "upper" and hem < anatomy().crotch
    for index in range(len(layers) - 1):
        layers[index] = _uncovered(layers[index], Scene(meshes[index + 2 :]))

    clothing = Scene(meshes[1:]) if assets else None
    cover_heights = _cover_heights(part, clothing, loose)
    if part == "hair":
        layers.append(_scalp_cap(body, spacing, cover_heights))
    elif part in ("upper", "lower", "hands", "feet"):
        skin = sample_surface(body, SKIN, DYES.index("skin"), spacing, skin_part(body) == part)
        if clothing is not None:
            if part == "lower" and loose:
                skin = _with_slip(skin, clothing, int(np.bincount(layers[0].dye).argmax()))
            else:
                skin = _uncovered(skin, clothing, patch_dye=int(np.bincount(layers[-1].dye).argmax()))
            if part == "upper" and not any(asset.is_cropped for asset in assets):
                _dye_undershirt(skin)
        layers.append(skin)
    return cut(part, meshes, join(layers), cover_heights, loose)


def cut(part: str, meshes: Sequence[Mesh], samples: Samples, cover_heights: np.ndarray, loose: bool = False) -> Cut:
    """Light the samples, drop those that nothing can see, and cluster the rest."""
    samples, shade = lit(part, samples, meshes)
    fitted = np.zeros((len(samples), len(JOINT)), np.float32)
    for index, mesh in enumerate(meshes):
        vertex_weights = (mesh.binding @ reference_body().weights).clip(0)
        fitted += barycentric_operator(mesh, samples, samples.mesh == index) @ vertex_weights
    on_arm = fitted[:, ARM_JOINTS].sum(1) > 0.5
    edges = np.minimum(_hem_distances(part, samples, cover_heights, loose), _panel_distances(samples))
    labels = _cluster_sections(part, samples, on_arm, edges, _pose_moves(part, samples, fitted, loose))
    kept = without_outliers(samples.points, labels)
    samples, shade, fitted, labels = samples[kept], shade[kept], fitted[kept], labels[kept]
    mean = mean_operator(labels, SIZES[part])
    points = mean @ samples.points
    weights = mean @ fitted
    on_skin = mean @ (samples.mesh == SKIN) > 0.5
    overlaps = np.interp(mean @ samples.importance, (1.5, 3.5), (_OVERLAP.get(part, 2.05), _DETAIL_OVERLAP))
    if part in ("upper", "lower"):
        weights, slopes = smoothed_weights(points, anatomy().normals[anatomy().nearest(points)], weights)
        overlaps *= 1 + np.minimum(0.09 * slopes, 0.5)
    shape = fit_shape(meshes, samples, labels, overlaps[:, None])
    if part == "upper":  # an armpit's cloth turns further than its Gaussians do, so they must not be flat
        shape = _deepened(
            shape, np.minimum(0.12 * slopes, 0.6) * (weights[:, _SHOULDER_JOINTS].sum(1) > 0.1) * ~on_skin
        )
    if part in ("hair", "hat", "beard", "glasses"):
        weights = hair_weights(points, hangs=part == "hair")
    elif loose:
        weights = np.where(on_skin[:, None], weights, skirt_weights(points, weights))
        # Skinning cannot stretch a Gaussian, so those that a stride pulls apart are deep enough to bridge the gap.
        shape = _deepened(shape, np.minimum(1.5 * skirt_stretch(points), 0.9) * ~on_skin)
    dye = np.zeros(SIZES[part], np.uint8)
    dye[labels] = samples.dye
    covered = np.isfinite(cover_heights)
    piece = Piece(
        shape,
        albedo=(mean @ (samples.albedo * shade[:, None])).astype(np.float32),
        dye=dye,
        dye_strength=(mean @ samples.dye_strength).astype(np.float32),
        weights=(weights / weights.sum(1, keepdims=True)).astype(np.float32),
        on_skin=on_skin & (part != "hair"),
        anchor=anatomy().nearest(points),
        cover_heights=cover_heights.astype(np.float32),
        cover_depths=depths_inside(anatomy().anchors, covered).astype(np.float32),
    )
    return Cut(piece, meshes, samples, labels, shade)


def _deepened(shape: Shape, shares: np.ndarray) -> Shape:
    """Each Gaussian at least `shares` [G] as thick as it is wide."""
    widths = shape.on(reference_body().vertices)[1][:, :3].sum(1) / 2
    return replace(shape, thickness=np.maximum(shape.thickness, shares * widths).astype(np.float32))


def _worn_mesh(asset: Asset) -> Mesh:
    """Coats and skirts lose cloth that their Gaussians cannot cover. Socks stop at the ankle, to suit shorts too."""
    mesh = asset.mesh()
    if asset.is_a("coat") and (hem := mesh.vertices()[:, 2].min()) < anatomy().crotch:
        return hemmed(mesh, max(hem, anatomy().knee + 0.07), flare=0.14)
    if asset.is_skirted:
        return taken_in(mesh)
    if asset.slot == "hair":  # its lengths follow the shape of the back that they lie on
        return rebound(mesh, trunk_skin(), hanging(mesh.vertices()))
    if "socks" not in asset.description:
        return mesh
    low = mesh.vertices()[mesh.faces, 2].min(1) < anatomy().ankle + 0.02
    return replace(mesh, faces=mesh.faces[low], uvs=mesh.uvs[low])


def cloth_samples(part: str, mesh: Mesh, index: int) -> Samples:
    samples = sample_surface(mesh, index, 0, _SPACING.get(part, _FINE_SPACING))
    return _trimmed(samples) if part == "hair" else samples


def _garment_samples(part: str, asset: Asset, mesh: Mesh, index: int) -> Samples:
    samples = cloth_samples(part, mesh, index)
    outward = anatomy().normals[anatomy().nearest(samples.points)]
    samples.normals[(samples.normals * outward).sum(1) < 0] *= -1
    prepare_cloth(samples, asset, mesh, np.full(len(samples), True))
    samples = samples[np.argsort(samples.dye, kind="stable")]
    if asset.slot == "full":
        samples = samples[(samples.points[:, 2] < anatomy().hip + 0.04) == (part == "lower")]
    return samples


def beside_face(points: np.ndarray) -> np.ndarray:  # [S, 3] -> [S], positive where hair may hang
    x, y, z = (points - anatomy().left_eye * [0, 1, 1]).T
    return np.maximum(y / 0.025, (x / 0.062) ** 4 + ((z + 0.048) / 0.075) ** 4) - 1


def _trimmed(hair: Samples) -> Samples:
    """Gaussians are too broad to let a face show between strands, or to draw a single strand."""
    hair = hair[beside_face(hair.points) > 0]
    crowded = KDTree(hair.points, balanced_tree=False).query(hair.points, [16], distance_upper_bound=0.009)[0]
    return hair[np.isfinite(crowded[:, 0])]


def _cover_heights(part: str, clothing: Scene | None, loose: bool) -> np.ndarray:
    body = anatomy()
    heights = np.full(len(body.anchors), np.nan)
    if clothing is None or part in ("beard", "glasses"):
        return heights
    x, y, z = body.anchors.T
    allowed = np.ones(len(z), bool)
    if part in ("hair", "hat"):  # the scalp: a fringe or a brim does not replace the face or ears behind it
        eye = body.left_eye
        allowed = (z > eye[2] + 0.035) | ((y > eye[1] + 0.105) & (z > body.head - 0.04))
    elif loose:  # legs come out from under a skirt or coat when they move
        allowed = z > body.crotch + 0.03
    heights[allowed] = body.cover_heights(clothing, body.anchors[allowed], body.normals[allowed])
    near = np.flatnonzero(allowed & (depths_inside(body.anchors, np.isnan(heights), 0.02) < 0.02))
    covered = np.zeros(len(x), bool)
    covered[near] = by_majority(body.anchors[near], np.isfinite(heights[near]))
    return np.where(covered, np.nan_to_num(heights, nan=0.005), np.nan)


def _uncovered(samples: Samples, cover: Scene, patch_dye: int | None = None) -> Samples:
    """What `cover` leaves in sight, and a strip tucked under its edges.

    Slivers of skin far from any real opening, as in an armpit, take `patch_dye` and so mend the cloth.
    """
    outward = anatomy().normals[anatomy().nearest(samples.points)]
    heights = anatomy().cover_heights(cover, samples.points, outward)
    covered = by_majority(samples.points, np.isfinite(heights))
    depths = depths_inside(samples.points, covered, 1.01 * _TUCK)
    sinking = np.where(covered, np.clip(0.005 - np.nan_to_num(heights, nan=1), 0, 0.02), 0)
    samples.shifts = -outward * sinking[:, None]
    if patch_dye is not None:
        opening = depths_inside(samples.points, ~covered, 0.012) >= 0.012
        sliver = depths_inside(samples.points, ~opening, 0.035) >= 0.035
        armpit = armpit_distances(samples.points)
        if (rim := covered[(armpit > 0.08) & (armpit < 0.11)]).any() and rim.mean() > 0.8:
            # A sleeve is too short for a raised arm, so the skin beneath it stays, as more cloth.
            sliver |= (armpit < 0.09) & (covered | (armpit < 0.07))
            depths[armpit < 0.07] = 0
        samples.dye[sliver], samples.albedo[sliver] = patch_dye, 1.0
    return samples[depths <= _TUCK]


def _with_slip(skin: Samples, skirt: Scene, dye: int) -> Samples:
    """Legs under a skirt wear its colour, so that a knee that swings through it looks like more skirt."""
    body = anatomy()
    under = np.isfinite(skirt.distances(skin.points * [0, 0, 1], unit(skin.points * [1, 1, 0])))
    depths = depths_inside(skin.points, by_majority(skin.points, under))
    slip = (depths > 0.02) | (skin.points[:, 2] > body.crotch - 0.03)
    skin.dye[slip], skin.albedo[slip], skin.importance[slip] = dye, 1.0, 0.8
    skin.shifts = -0.01 * skin.normals * smoothstep(0, 0.04, depths)[:, None]
    top = max(skin.points[under, 2].min() + _SLIP_LENGTH, body.knee + 0.06)
    return skin[(skin.points[:, 2] < top) | (depths < 0.02)]


def _dye_undershirt(skin: Samples) -> None:
    """A short top over low trousers shows an undershirt, not a strip of skin."""
    belly = (skin.points[:, 2] < anatomy().waist + 0.04) & (np.abs(skin.points[:, 0]) < 0.3)
    skin.dye[belly], skin.albedo[belly] = DYES.index("top"), 1.0


def _scalp_cap(body: Mesh, spacing: float, cover_heights: np.ndarray) -> Samples:
    """Hair-coloured scalp, which fills the gaps between strands."""
    cap = sample_surface(body, SKIN, DYES.index("hair"), spacing, body.vertices()[body.faces[:, 0], 2] > anatomy().neck)
    cap = cap[np.isfinite(cover_heights[anatomy().nearest(cap.points)])]
    cap.albedo[:], cap.shifts, cap.importance[:] = 0.85, 0.001 * cap.normals, 0.5
    return cap


def lit(part: str, samples: Samples, meshes: Sequence[Mesh]) -> tuple[Samples, np.ndarray]:
    """Only the body and the outermost mesh cast shadows: where an inner one pokes through, it has been dropped."""
    rng, world = np.random.default_rng(0), Scene([meshes[SKIN], *meshes[1:][-1:]])
    seen, light = world.daylight(samples.points, samples.normals, rng)
    # A fold's or a strand's outer side is not always the one that faces away from the body.
    doubtful = np.flatnonzero((light < 0.3) & (samples.mesh != SKIN))
    seen_behind, light_behind = world.daylight(samples.points[doubtful], -samples.normals[doubtful], rng)
    seen[doubtful] |= seen_behind
    light[doubtful] = np.maximum(light[doubtful], light_behind)
    dark = np.flatnonzero(~seen | (light < 0.2))
    if part in ("upper", "lower"):  # an armpit is dark but opens up; a lining has cloth right above it
        outward = anatomy().normals[anatomy().nearest(samples.points[dark])]
        gaps = Scene(meshes[-1:]).distances(samples.points[dark], outward)
        beyond = anatomy().normals[anatomy().nearest(samples.points[dark] + outward * gaps.clip(0, 1)[:, None])]
        seen[dark] = (gaps > 0.03) | ((beyond * outward).sum(1) < 0)
        light[dark] = np.maximum(light[dark], 0.3)
    if part != "face":
        seen |= samples.mesh == SKIN
    if part in ("feet", "hair", "hat"):  # soles, insides and under-layers need few Gaussians
        samples.importance *= np.where(
            (samples.points[:, 2] < 0.01) & (samples.normals[:, 2] < -0.5), 0.2, 0.15 + light
        )
    slip = (samples.mesh == SKIN) & (samples.dye != DYES.index("skin"))
    light[slip] = 0.72 if part == "lower" else np.maximum(light[slip], 0.55)
    floor = np.where(samples.dye == DYES.index("skin"), 0.58 if part == "face" else 0.48, 0.36)
    return samples[seen], (floor + (1.04 - floor) * light)[seen]


def _hem_distances(part: str, samples: Samples, cover_heights: np.ndarray, loose: bool) -> np.ndarray:
    """How far each sample is from where cloth ends, up to _HEM_WIDTH."""
    distances = np.full(len(samples), _HEM_WIDTH)
    if part not in ("upper", "lower") or np.isnan(cover_heights).all():
        return distances
    body, covered = anatomy(), np.isfinite(cover_heights)
    edge = covered & (depths_inside(body.anchors, covered, 0.01) < 0.007)
    if loose:  # its cover ends at the hips, where the cloth does not
        edge &= body.anchors[:, 2] > body.crotch + 0.045
        cloth = samples.mesh != SKIN
        distances[cloth] = np.minimum(_HEM_WIDTH, samples.points[cloth, 2] - samples.points[cloth, 2].min())
    hems = body.anchors[edge] + body.normals[edge] * cover_heights[edge, None]
    return np.minimum(distances, KDTree(hems).query(samples.points, distance_upper_bound=_HEM_WIDTH)[0])


def _panel_distances(samples: Samples) -> np.ndarray:
    """How far each sample is from where a pattern changes colour, up to _HEM_WIDTH."""
    distances = np.full(len(samples), _HEM_WIDTH)
    cloth = np.flatnonzero(samples.mesh == samples.mesh.max())
    if samples.panel.any():
        panels, points = samples.panel[cloth], samples.points[cloth]
        distances[cloth] = sum(depths_inside(points, panels == panel, _HEM_WIDTH) for panel in np.unique(panels))
    return distances


def _pose_moves(part: str, samples: Samples, weights: np.ndarray, loose: bool) -> np.ndarray:  # [S, K], metres
    """Roughly how far deep poses carry each sample: sitting, kneeling, raising an arm and taking a long step."""
    if part not in ("upper", "lower"):
        return np.zeros((len(samples), 0))
    draped = (samples.mesh != SKIN) & loose
    weights = np.where(draped[:, None], skirt_weights(samples.points, weights), weights)
    shins = weights[:, [JOINT[f"{side}{name}"] for side in ("Left", "Right") for name in ("Leg", "Foot")]].sum(1)
    legs = shins + weights[:, [JOINT["LeftUpLeg"], JOINT["RightUpLeg"]]].sum(1)
    arms = weights[:, ARM_JOINTS].sum(1)
    return np.column_stack([0.16 * legs, 0.08 * shins, 0.12 * arms, stride_moves(samples.points) * draped])


def _cluster_sections(
    part: str, samples: Samples, on_arm: np.ndarray, hem_distances: np.ndarray, pose_moves: np.ndarray
) -> np.ndarray:
    sides = np.where(samples.points[:, 0] > 0, "left", "right")
    sections = {"upper": np.where(on_arm, sides, "trunk")}.get(part, sides)
    labels, first = np.empty(len(samples), int), 0
    for section, count in SECTIONS[part].items():
        chosen = np.full(len(samples), True) if section == "all" else sections == section
        members = samples[chosen]
        # Differences of colour and of facing count like distance, so that clusters stop at edges and creases.
        size = _SPACING.get(part, _FINE_SPACING) * np.sqrt(len(members) / count / np.median(members.importance))
        facing = 0.0 if part in ("hair", "beard") else 0.3
        tints = np.column_stack([members.albedo.mean(1), members.dye_strength])
        features = np.column_stack([members.points + members.shifts, facing * size * members.normals, size * tints])
        features = np.column_stack([features, 1.3 * hem_distances[chosen]])  # clusters lie along a hem, not across
        features = np.column_stack([features, pose_moves[chosen]])  # and are narrower where a pose pulls them apart
        importance = members.importance * np.where(hem_distances[chosen] < _HEM_WIDTH, 2.5, 1)
        groups = members.dye + len(DYES) * ((members.mesh == SKIN) * (part != "hair") + 2 * members.panel)
        labels[chosen] = first + cluster(features, importance, groups, count)
        first += count
    return labels
