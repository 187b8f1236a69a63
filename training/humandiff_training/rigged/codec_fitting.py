"""Fitting the linear codec by principal components, and encoding figures with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from humandiff.figure import GAUSSIANS, Figure
from humandiff.rigged.codec import CHANNEL_COUNT, CHANNELS, Block, Codec, relative_size
from humandiff_training.dataset import Dataset
from humandiff_training.progress import track

_CHANNEL_OF_COLUMN = [name for name, count in CHANNELS.items() for _ in range(count)]
# An error of this size in each channel is about equally easy to see. Lengths are in the part's Gaussians' widths.
_VISIBLE_ERROR = {"means": 0.6, "spreads": 0.6, "opacities": 0.6, "albedo": 0.12, "dyes": 0.15, "weights": 0.3}
_UNUSED = {"weights": 0.04, "dyes": 0.02}  # a column that never exceeds this is left out
# Each part's share of the components, for its geometry and colour and for its opacity. It follows how many
# different things the part wears.
_SHARES = {"face": (0.4, 0.25), "hair": (0.45, 0.3), "upper": (1, 0.4), "lower": (0.78, 0.55), "feet": (0.2, 0.3)}
_SHARES |= {"hat": (0.12, 0.01), "beard": (0.08, 0.01), "glasses": (0.08, 0.01), "hands": (0.04, 0.06)}
_CODE_VARIANCE = 14.0  # of a block's whole code: the sampler then settles it about halfway


@dataclass(frozen=True)
class CodecSettings:
    figures: int = 2500  # fitted to; the rest are only encoded
    body_components: int = 28
    most_components: int = 88  # for the upper body; other parts get a share of it
    tolerance: float = 0.02  # components are added until a part's errors are this share of a visible one


@dataclass(frozen=True, eq=False)
class _Projection:
    columns: Tensor  # [F]
    mean: Tensor  # [F]
    matrix: Tensor  # [F, K]

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows[:, self.columns] - self.mean) @ self.matrix


@dataclass(frozen=True, eq=False)
class Encoder:
    codec: Codec
    body: _Projection
    blocks: Sequence[_Projection]

    def encode(self, figures: Sequence[tuple[Figure, Tensor]]) -> Tensor:  # figures with their landmarks -> [B, D]
        cubes = torch.stack([flatten(figure, self.codec.mean_joints) for figure, _ in figures])
        bodies = torch.stack([_body_row(*pair) for pair in figures])
        return torch.cat([self.body(bodies), *(block(cubes) for block in self.blocks)], dim=1)


def fit_codec(dataset: Dataset, settings: CodecSettings) -> Encoder:
    indices = dataset.indices("train")[: settings.figures]
    bodies, extremes, widths = [], torch.zeros(GAUSSIANS, CHANNEL_COUNT), torch.zeros(GAUSSIANS)
    for index in track(indices, "Surveying figures", len(indices)):
        figure, landmarks = dataset.figure(index)
        bodies.append(_body_row(figure, landmarks))
        extremes = extremes.maximum(flatten(figure, figure.rest_joints).view(GAUSSIANS, -1).abs())
        widths += figure.spreads[:, :3].sum(1) / (2 * len(indices))
    body_rows, joint_count = torch.stack(bodies), figure.rest_joints.numel()
    body_mean = body_rows.mean(0)
    directions = _components(body_rows - body_mean, settings.body_components, 0.0)
    scales = _code_scales((body_rows - body_mean) @ directions.T, _CODE_VARIANCE)
    body = _Projection(torch.arange(len(body_mean)), body_mean, directions.T / scales)
    shapes, mean_joints = body(body_rows), body_mean[:joint_count].view(-1, 3)
    joint_basis = (scales[:, None] * directions[:, :joint_count]).unflatten(1, (-1, 3))

    used = extremes > torch.tensor([_UNUSED.get(name, -1.0) for name in _CHANNEL_OF_COLUMN])
    is_opacity = torch.tensor([name == "opacities" for name in _CHANNEL_OF_COLUMN])
    groups = []  # for each part: its geometry and colour, then its opacity, which depends on the parts around it
    for voxels in dataset.parts.values():
        in_part = torch.zeros(GAUSSIANS, 1, dtype=torch.bool).index_fill_(0, voxels, True)
        groups += [(used & in_part & (is_opacity == opacity)).flatten().nonzero()[:, 0] for opacity in (False, True)]
    tables = [torch.empty(len(indices), len(columns)) for columns in groups]
    for row, index in enumerate(track(indices, "Gathering figures", len(indices))):
        cube = flatten(dataset.figure(index)[0], mean_joints)
        for table, columns in zip(tables, groups, strict=True):
            table[row] = cube[columns]

    blocks, projections, first = [], [], shapes.shape[1]
    for number, columns in enumerate(track(groups, "Fitting the codec", len(groups))):
        limit = math.ceil(settings.most_components * _SHARES[list(dataset.parts)[number // 2]][number % 2])
        errors = _visible_errors(columns, widths)
        projection, fitted = _fit_block(tables.pop(0), columns, errors, shapes, first, limit, settings.tolerance)
        blocks += fitted
        projections.append(projection)
        first += projection.matrix.shape[1]
    counts = [projection.matrix.shape[1] for projection in projections]
    sizes = [shapes.shape[1], *(a + b for a, b in zip(counts[::2], counts[1::2], strict=True))]
    return Encoder(Codec(sizes, mean_joints.clone(), joint_basis, blocks), body, projections)


def _body_row(figure: Figure, landmarks: Tensor) -> Tensor:
    return torch.cat([figure.rest_joints.flatten(), landmarks.flatten()])


def flatten(figure: Figure, mean_joints: Tensor) -> Tensor:  # [N * 52]
    """The figure's channels on the average skeleton; `Codec.decode` undoes this."""
    size = relative_size(figure.rest_joints, mean_joints)
    means = (figure.means - figure.weights @ figure.rest_joints) / size + figure.weights @ mean_joints
    channels = [means, figure.spreads / size, figure.opacities[:, None], figure.albedo, figure.dyes, figure.weights]
    return torch.cat(channels, dim=1).flatten()


def _visible_errors(columns: Tensor, widths: Tensor) -> Tensor:  # [F]
    channels = columns % CHANNEL_COUNT
    errors = torch.tensor([_VISIBLE_ERROR[name] for name in _CHANNEL_OF_COLUMN])[channels]
    return errors * torch.where(channels < CHANNELS["means"] + CHANNELS["spreads"], widths[columns // CHANNEL_COUNT], 1)


def _components(centred: Tensor, limit: int, tolerance: float) -> Tensor:
    """Principal directions, [K, F]."""
    energies, emphasis = centred.norm(dim=1).double().square(), torch.ones(len(centred), 1)
    for _ in range(2):  # the second round favours the figures that fared worst, which wear the rare things
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            directions = torch.svd_lowrank(centred * emphasis, min(limit + 16, *centred.shape))[2].T[:limit]
        squares = (centred @ directions.T).double().square()
        errors = (energies - squares.sum(1)).clamp_min(1e-12)
        emphasis = (errors / errors.mean()).sqrt().clamp(0.5, 5).float()[:, None]
    left = (energies.mean() - squares.mean(0).cumsum(0)) / centred.shape[1]
    return directions[: int((left > tolerance**2).sum()) + 1]


def _code_scales(projections: Tensor, variance: float) -> Tensor:  # [figures, K] -> [K]
    """What to divide by so that codes are half whitened: rare garments stay far apart, and mere ripples small."""
    deviations = projections.square().mean(0).sqrt().clamp_min(1e-4)
    return (deviations * deviations.sum() / variance).sqrt()


def _fit_block(
    table: Tensor, columns: Tensor, errors: Tensor, shapes: Tensor, first: int, limit: int, tolerance: float
) -> tuple[_Projection, list[Block]]:
    """Components are spent only on what the body's shape does not predict; a second block adds what it does."""
    mean = table.mean(0)
    table.sub_(mean).div_(errors)
    is_position = columns % CHANNEL_COUNT < CHANNELS["means"]
    regression = torch.linalg.pinv(shapes, rtol=1e-4)
    unexplained = torch.addmm(table, shapes, regression @ table, alpha=-1) if is_position.any() else table
    # With too few figures the body's shape predicts everything, and there is nothing left to find components in.
    directions = _components(unexplained if len(table) > 10 * shapes.shape[1] else table, limit, tolerance)
    projections = table @ directions.T
    # Opacity follows from what is worn, so it is settled later.
    scales = _code_scales(projections, _CODE_VARIANCE if is_position.any() else _CODE_VARIANCE / 4)
    blocks = [quantise(first, columns, mean, scales[:, None] * directions * errors)]
    if is_position.any():
        rest = regression @ (table[:, is_position] - projections @ directions[:, is_position])
        blocks.append(quantise(0, columns[is_position], torch.zeros(1), rest * errors[is_position]))
    return _Projection(columns, mean, directions.T / errors[:, None] / scales), blocks


def quantise(first: int, columns: Tensor, mean: Tensor, basis: Tensor) -> Block:
    row_scales = basis.square().mean(1).sqrt().clamp_min(1e-12)
    column_scales = ((basis / row_scales[:, None]).abs().amax(0) / 127).clamp_min(1e-7).bfloat16()
    levels = (basis / row_scales[:, None] / column_scales.float()).round().clamp(-127, 127).to(torch.int8)
    mask = np.zeros(GAUSSIANS * CHANNEL_COUNT, bool)
    mask[columns.numpy()] = True
    return Block(first, torch.from_numpy(np.packbits(mask)), mean, levels, row_scales, column_scales)
