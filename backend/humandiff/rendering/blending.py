"""Front-to-back alpha blending of splats, and its gradients.

Threads share out square tiles, whose pixels stay in the fastest cache. Within a tile each splat visits only the blocks
of 4 × 4 pixels under its box, a block at a time. A pixel that has ended keeps its transmittance with a minus sign.
"""

import math
from typing import Any

import numpy as np

from humandiff.rendering.kernels import helper, kernel
from humandiff.rendering.lanes import LANES, if_less, load, repeat, shift_into_exponent, store, total
from humandiff.rendering.projection import BLUE, CONIC_UU, CONIC_UV, CONIC_VV, GREEN, OPACITY, RED, U, V
from humandiff.rendering.rules import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE

Lanes = Any

TILE, BLOCK = 32, 4  # pixels a side
_BLOCKS = TILE // BLOCK  # a side
_CENTRES = (np.indices((BLOCK, BLOCK))[::-1].reshape(2, LANES) + 0.5).astype(np.float32)  # u and v in a block
_HALF_LOG2_E = np.float32(0.5 / math.log(2))
_ROUNDER = 1.5 * 2**23 + 127  # adding it rounds a float32, and leaves the biased exponent of 2^that in the low bits
# The coefficients of 2^x from −0.5 to 0.5, as exact as a float32 is.
_EXP2 = tuple(np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=np.polynomial.Polynomial).coef)


@kernel
def bin_splats(order: np.ndarray, boxes: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """List each tile's splats, keeping their order: tile t has `entries[starts[t]:starts[t + 1]]`."""
    columns, rows = -(-width // TILE), -(-height // TILE)
    starts = np.zeros(rows * columns + 2, np.int64)
    for index in order:
        for row in range(boxes[index, 2] // TILE, boxes[index, 3] // TILE + 1):
            for column in range(boxes[index, 0] // TILE, boxes[index, 1] // TILE + 1):
                starts[row * columns + column + 2] += 1
    for tile in range(1, len(starts)):
        starts[tile] += starts[tile - 1]
    entries = np.empty(starts[-1], np.uint32)
    for index in order:
        for row in range(boxes[index, 2] // TILE, boxes[index, 3] // TILE + 1):
            for column in range(boxes[index, 0] // TILE, boxes[index, 1] // TILE + 1):
                entries[starts[row * columns + column + 1]] = index
                starts[row * columns + column + 1] += 1
    return starts[:-1], entries


@helper
def _is_mine(tile: int, starts: np.ndarray, part: int, parts: int) -> bool:
    """Give each part a run of tiles with about as many entries as the others. Empty tiles are nobody's."""
    return starts[tile] < starts[tile + 1] and (starts[tile] + starts[tile + 1]) * parts // (2 * starts[-1]) == part


@helper
def _corner(tile: int, width: int) -> tuple[int, int]:
    row, column = divmod(tile, -(-width // TILE))
    return column * TILE, row * TILE


@helper
def _place(x: int, y: int) -> tuple[int, int]:
    """The block and the lane of a tile's pixel."""
    return y // BLOCK * _BLOCKS + x // BLOCK, y % BLOCK * BLOCK + x % BLOCK


@helper
def _blocks_under(first: int, last: int, corner: int) -> range:
    return range(max(first - corner, 0) // BLOCK, min(last - corner, TILE - 1) // BLOCK + 1)


@helper
def _shape(splats: np.ndarray, index: int) -> tuple[float, float, float, float]:
    """The opacity, and the coefficients of du², du·dv and dv² in the falloff's logarithm to base 2."""
    a, b, c = splats[index, CONIC_UU], splats[index, CONIC_UV], splats[index, CONIC_VV]
    return splats[index, OPACITY], -_HALF_LOG2_E * a, -_HALF_LOG2_E * (b + b), -_HALF_LOG2_E * c


@helper
def _exp2(power: Lanes) -> Lanes:
    power = if_less(power, -30.0, -30.0, power)
    rounded = power + _ROUNDER
    x = power - (rounded - _ROUNDER)
    square = x * x
    series = _EXP2[0] + _EXP2[1] * x + square * (_EXP2[2] + _EXP2[3] * x + square * (_EXP2[4] + _EXP2[5] * x))
    return series * shift_into_exponent(rounded)


@helper
def _cover(shape: tuple[float, float, float, float], du: Lanes, dv: Lanes, before: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A splat's alpha in a block, zero where it does not count; its colour's weight; the transmittance after it."""
    opacity, uu, uv, vv = shape
    alpha = opacity * _exp2(du * (uu * du + uv * dv) + vv * dv * dv)
    alpha = if_less(alpha, MIN_ALPHA, 0.0, if_less(alpha, MAX_ALPHA, alpha, MAX_ALPHA))
    after = before * (1.0 - alpha)
    alpha = if_less(MIN_TRANSMITTANCE, after, alpha, 0.0)
    ended = if_less(before, 0.0 - before, before, 0.0 - before)
    return alpha, alpha * before, if_less(MIN_TRANSMITTANCE, after, after, ended)


@kernel
def blend(
    part: int,
    parts: int,
    splats: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    image: np.ndarray,  # out: [H, W, 3], zero on entry
    alphas: np.ndarray,  # out: [H, W], zero on entry
) -> None:
    height, width = alphas.shape
    state = np.empty((_BLOCKS**2 * 4, LANES), np.float32)  # a block has red, green, blue and transmittance
    for tile in range(len(starts) - 1):
        if not _is_mine(tile, starts, part, parts):
            continue
        left, top = _corner(tile, width)
        for at in range(len(state)):
            store(state, at, repeat(at % 4 == 3))
        for entry in range(starts[tile], starts[tile + 1]):
            index = entries[entry]
            shape = _shape(splats, index)
            red, green, blue = splats[index, RED], splats[index, GREEN], splats[index, BLUE]
            first_du, first_dv = load(_CENTRES, 0) + left - splats[index, U], load(_CENTRES, 1) + top - splats[index, V]
            columns = _blocks_under(boxes[index, 0], boxes[index, 1], left)
            for row in _blocks_under(boxes[index, 2], boxes[index, 3], top):
                dv = first_dv + row * BLOCK
                for column in columns:
                    at = (row * _BLOCKS + column) * 4
                    _, weight, after = _cover(shape, first_du + column * BLOCK, dv, load(state, at + 3))
                    store(state, at, load(state, at) + weight * red)
                    store(state, at + 1, load(state, at + 1) + weight * green)
                    store(state, at + 2, load(state, at + 2) + weight * blue)
                    store(state, at + 3, after)
        for y in range(min(TILE, height - top)):
            for x in range(min(TILE, width - left)):
                block, lane = _place(x, y)
                for channel in range(3):
                    image[top + y, left + x, channel] = state[block * 4 + channel, lane]
                alphas[top + y, left + x] = 1 - abs(state[block * 4 + 3, lane])


@kernel
def blend_backward(
    part: int,
    parts: int,
    splats: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    image: np.ndarray,
    alphas: np.ndarray,
    image_grads: np.ndarray,
    alpha_grads: np.ndarray,
    entry_grads: np.ndarray,  # out: [entries, 9]; a row each, so that no sum depends on the number of threads
) -> None:
    """Blend again, front to back. What lies behind a splat is the finished pixel less what has been blended so far."""
    height, width = alphas.shape
    state = np.empty((_BLOCKS**2 * 5, LANES), np.float32)  # the three colour gradients, transmittance, loss behind
    for tile in range(len(starts) - 1):
        if not _is_mine(tile, starts, part, parts):
            continue
        left, top = _corner(tile, width)
        for at in range(len(state)):
            store(state, at, repeat(at % 5 == 3))
        for y in range(min(TILE, height - top)):
            for x in range(min(TILE, width - left)):
                block, lane = _place(x, y)
                behind = alpha_grads[top + y, left + x] * (alphas[top + y, left + x] - 1)
                for channel in range(3):
                    state[block * 5 + channel, lane] = image_grads[top + y, left + x, channel]
                    behind += image_grads[top + y, left + x, channel] * image[top + y, left + x, channel]
                state[block * 5 + 4, lane] = behind
        for entry in range(starts[tile], starts[tile + 1]):
            index = entries[entry]
            shape = _shape(splats, index)
            red, green, blue = splats[index, RED], splats[index, GREEN], splats[index, BLUE]
            first_du, first_dv = load(_CENTRES, 0) + left - splats[index, U], load(_CENTRES, 1) + top - splats[index, V]
            columns = _blocks_under(boxes[index, 0], boxes[index, 1], left)
            # Moments, in du and dv, of the gradient of alpha's logarithm.
            m = mu = mv = muu = muv = mvv = d_red = d_green = d_blue = repeat(0.0)
            for row in _blocks_under(boxes[index, 2], boxes[index, 3], top):
                dv = first_dv + row * BLOCK
                for column in columns:
                    at = (row * _BLOCKS + column) * 5
                    du = first_du + column * BLOCK
                    alpha, weight, after = _cover(shape, du, dv, load(state, at + 3))
                    r, g, b = weight * load(state, at), weight * load(state, at + 1), weight * load(state, at + 2)
                    own = r * red + g * green + b * blue
                    rest = load(state, at + 4) - own
                    store(state, at + 3, after)
                    store(state, at + 4, rest)
                    d = if_less(alpha, MAX_ALPHA, own - rest * alpha / (1.0 - alpha), 0.0)
                    d_red, d_green, d_blue = d_red + r, d_green + g, d_blue + b
                    m, mu, mv = m + d, mu + d * du, mv + d * dv
                    muu, muv, mvv = muu + d * du * du, muv + d * du * dv, mvv + d * dv * dv
            sum_u, sum_v = total(mu), total(mv)
            entry_grads[entry, U] = splats[index, CONIC_UU] * sum_u + splats[index, CONIC_UV] * sum_v
            entry_grads[entry, V] = splats[index, CONIC_UV] * sum_u + splats[index, CONIC_VV] * sum_v
            entry_grads[entry, CONIC_UU], entry_grads[entry, CONIC_VV] = -0.5 * total(muu), -0.5 * total(mvv)
            entry_grads[entry, CONIC_UV], entry_grads[entry, OPACITY] = -total(muv), total(m) / splats[index, OPACITY]
            entry_grads[entry, RED], entry_grads[entry, GREEN] = total(d_red), total(d_green)
            entry_grads[entry, BLUE] = total(d_blue)


@kernel
def sum_entries(entries: np.ndarray, entry_grads: np.ndarray, splat_grads: np.ndarray) -> None:
    for entry in range(len(entries)):
        for column in range(entry_grads.shape[1]):
            splat_grads[entries[entry], column] += entry_grads[entry, column]
