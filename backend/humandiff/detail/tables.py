"""Storing a large table of learnt numbers in a few bits each."""

import zlib
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

MOST_IN_A_BYTE = 8  # Huffman's code spends at least a bit on a number


def pack_table(table: Tensor, coarseness: float, emphasis: Tensor) -> dict[str, Tensor]:
    """Rows are turned to their principal axes, and rounded in steps of `coarseness` times the table's deviation.

    A column's `emphasis` makes it so many times as exact.
    """
    rows = table.flatten(0, -2) * emphasis
    axes = (127 * torch.linalg.eigh(rows.T @ rows)[1].T).round()
    turned = rows @ axes.inverse()
    steps = (coarseness * turned.square().mean().sqrt()).maximum(turned.abs().amax(0) / 127).clamp_min(1e-12)
    # Axis by axis, so that each stretch of the stream gets a code that suits its spread.
    packer, levels = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY), (turned / steps).T.round().to(torch.int8).numpy()
    packed = bytearray(packer.compress(levels.tobytes()) + packer.flush())
    scales = {"axes": axes.to(torch.int8), "steps": steps, "emphasis": emphasis}
    return {"levels": torch.frombuffer(packed, dtype=torch.uint8), **scales}


def unpack_table(packed: Mapping[str, Tensor], shape: torch.Size) -> Tensor:
    unpacked = zlib.decompressobj().decompress(packed["levels"].numpy().data, shape.numel() + 1)
    levels = torch.from_numpy(np.frombuffer(unpacked, np.int8).astype(np.float32)).view(shape[-1], -1)
    return (levels.T @ (packed["steps"][:, None] * packed["axes"] / packed["emphasis"])).view(shape)
