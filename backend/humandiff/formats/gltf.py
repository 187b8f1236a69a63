"""Binary glTF 2.0 files with the extension KHR_gaussian_splatting. See docs/formats.md."""

import json
import struct
from itertools import accumulate
from typing import Any

import numpy as np

from humandiff.formats.splats import Splats

_EXTENSION = "KHR_gaussian_splatting"
_FLOAT, _VERTEX_BUFFER, _POINTS = 5126, 34962, 0
_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}


def encode_glb(splats: Splats, mark: str, prompt: str) -> bytes:
    splats = splats.y_up()
    attributes = {
        "POSITION": splats.means,
        "COLOR_0": _linear(splats.colors.clip(0, 1), splats.opacities),  # for programs that draw only points
        f"{_EXTENSION}:ROTATION": splats.quats_xyzw,
        f"{_EXTENSION}:SCALE": splats.scales,
        f"{_EXTENSION}:OPACITY": splats.opacities[:, None],
        f"{_EXTENSION}:SH_DEGREE_0_COEF_0": splats.sh_dc,
    }
    views = [values.astype("<f4").tobytes() for values in attributes.values()]
    *offsets, size = accumulate(map(len, views), initial=0)
    accessors: list[dict[str, Any]] = [
        {"bufferView": index, "componentType": _FLOAT, "count": len(values), "type": _TYPES[values.shape[1]]}
        for index, values in enumerate(attributes.values())
    ]
    accessors[0] |= {"min": splats.means.min(0).tolist(), "max": splats.means.max(0).tolist()}
    primitive = {
        "mode": _POINTS,
        "attributes": {name: index for index, name in enumerate(attributes)},
        "extensions": {_EXTENSION: {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}},
    }
    document = {
        "asset": {"version": "2.0", "generator": "humandiff", "extras": {"frame": mark, "prompt": prompt}},
        "extensionsUsed": [_EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "Human", "mesh": 0}],
        "meshes": [{"name": "Human", "primitives": [primitive]}],
        "accessors": accessors,
        "bufferViews": [
            {"buffer": 0, "byteOffset": offset, "byteLength": len(view), "target": _VERTEX_BUFFER}
            for offset, view in zip(offsets, views, strict=True)
        ],
        "buffers": [{"byteLength": size}],
    }
    text = json.dumps(document).encode()
    chunks = _chunk(b"JSON", text + b" " * (-len(text) % 4)) + _chunk(b"BIN\0", b"".join(views))
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack("<I4s", len(content), kind) + content


def _linear(colors: np.ndarray, opacities: np.ndarray) -> np.ndarray:  # [N, 3] in sRGB and [N] -> [N, 4]
    decoded = np.where(colors <= 0.04045, colors / 12.92, ((colors + 0.055) / 1.055) ** 2.4)
    return np.column_stack([decoded.clip(0, 1), opacities])
