"""Standard 3D Gaussian splatting PLY files. See docs/formats.md."""

from pathlib import Path

import numpy as np

from humandiff.clip import Clip
from humandiff.formats.splats import Progress, Splats, write_stills
from humandiff.sequences import is_pattern

VERSION = 1
_PROPERTIES = "x y z nx ny nz f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"


def export_ply(clip: Clip, path: Path, frame: int | None = None, on_progress: Progress | None = None) -> list[Path]:
    def encode(splats: Splats, mark: str) -> bytes:
        return _encode(splats.y_down(), [f"humandiff-ply version {VERSION}", mark, f"fps {clip.fps:g}"])

    return write_stills(encode, clip, ply_target(path, frame), frame, on_progress)


def ply_target(path: Path, frame: int | None) -> Path:
    """Viewers play numbered PLY files, so these are a sequence unless one frame is asked for."""
    return path if frame is not None or is_pattern(path) else path.with_name(f"{path.stem}_####.ply")


def _encode(splats: Splats, comments: list[str]) -> bytes:
    # The prompt stays out: some readers search the header for words such as end_header, even in comments.
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment}" for comment in comments),
        f"element vertex {len(splats)}",
        *(f"property float {name}" for name in _PROPERTIES.split()),
        "end_header\n",
    ]
    opacities = splats.opacities.clip(1e-6, 1 - 1e-6)[:, None]  # readers drop or choke on infinities
    logits = np.log(opacities / (1 - opacities))
    columns = [splats.means, np.zeros_like(splats.means), splats.sh_dc, logits, np.log(splats.scales), splats.quats]
    return "\n".join(header).encode() + np.hstack(columns, dtype="<f4").data
