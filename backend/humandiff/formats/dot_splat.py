"""The .splat files of web viewers: 32 bytes a Gaussian, and no header. See docs/formats.md."""

import numpy as np

from humandiff.formats.splats import Splats, to_bytes


def encode_splat(splats: Splats) -> bytes:
    splats = splats.y_down()
    floats = np.hstack([splats.means, splats.scales], dtype="<f4")
    levels = np.column_stack([splats.colors * 255, splats.opacities * 255, splats.quats * 128 + 128])
    return np.hstack([np.ascontiguousarray(floats).view(np.uint8), to_bytes(levels)]).tobytes()
