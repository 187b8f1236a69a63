"""Niantic's SPZ files, version 3, which more programs read than version 4. See docs/formats.md."""

import gzip
import io
import math
import struct

import numpy as np

from humandiff.errors import HumanDiffError
from humandiff.formats.splats import Splats, to_bytes

VERSION = 3
_FRACTION_BITS = 12  # of 24, as in Niantic's writer: steps of 0.24 mm, up to 2,048 m
_OTHER_THREE = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])


def encode_spz(splats: Splats, mark: str, y_down: bool = False) -> bytes:
    splats = splats.y_down() if y_down else splats.y_up()
    whole_bits = math.ceil(math.log2(float(np.abs(splats.means).max()) + 2))
    fraction_bits = min(_FRACTION_BITS, 23 - whole_bits)  # a long run ends kilometres away
    if fraction_bits < 0:
        raise HumanDiffError("The figure is too far from the origin for an SPZ file. Export a PLY file.")
    positions = (splats.means * 2**fraction_bits).round().astype("<i4", order="C")
    blocks = [
        positions[..., None].view(np.uint8)[..., :3],
        to_bytes(splats.opacities * 255),
        to_bytes((0.15 * splats.sh_dc + 0.5) * 255),
        to_bytes((np.log(splats.scales) + 10) * 16),
        _smallest_three(splats.quats_xyzw),
    ]
    header = struct.pack("<4sIIBBxx", b"NGSP", VERSION, len(splats), 0, fraction_bits)
    file = io.BytesIO()
    with gzip.GzipFile(mark, "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        stream.write(header + b"".join(block.tobytes() for block in blocks))
    return file.getvalue()


def _smallest_three(quats: np.ndarray) -> np.ndarray:  # [N, 4] -> [N]
    """Two bits name the largest component, which is made positive and left out. The others get a sign and 9 bits."""
    largest, rows = np.abs(quats).argmax(1), np.arange(len(quats))
    others = quats[rows[:, None], _OTHER_THREE[largest]] * np.sign(quats[rows, largest])[:, None]
    fields = (others < 0) << 9 | (np.abs(others) * (math.sqrt(2) * 511)).round().astype(np.int64)
    return (largest << 30 | fields[:, 0] << 20 | fields[:, 1] << 10 | fields[:, 2]).astype("<u4")
