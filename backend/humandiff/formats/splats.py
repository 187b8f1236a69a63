"""One frame's Gaussians as the writers want them: checked, in numpy, and turned to a format's axes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path
from humandiff.sequences import is_pattern, mark, write_sequence

_SH_C0 = 0.28209479177387814
Progress = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class Splats:
    """The fields of `Gaussians`, in float32. Quaternions are unit, and scales have a logarithm."""

    means: np.ndarray
    quats: np.ndarray
    scales: np.ndarray
    opacities: np.ndarray
    colors: np.ndarray

    @classmethod
    def of(cls, clip: Clip, frame: int) -> "Splats":
        tensors = clip.frame(frame).tensors().values()
        means, quats, scales, opacities, colors = arrays = [t.to(torch.float32).numpy(force=True) for t in tensors]
        lengths = np.sqrt(np.einsum("ni,ni->n", quats, quats))[:, None]
        if not (all(np.isfinite(array).all() for array in arrays) and lengths.all()):
            raise HumanDiffError("The clip has Gaussians that are not finite or have no rotation. Generate it again.")
        return cls(means, quats / lengths, np.abs(scales).clip(min=1e-8), opacities.clip(0, 1), colors)

    def __len__(self) -> int:
        return len(self.means)

    @property
    def sh_dc(self) -> np.ndarray:  # [N, 3], the colours as spherical harmonics of degree 0
        return (self.colors - 0.5) / _SH_C0

    @property
    def quats_xyzw(self) -> np.ndarray:  # [N, 4]
        return np.roll(self.quats, -1, axis=1)

    def y_up(self) -> "Splats":
        """(x, y, z) becomes (x, z, −y), so the figure faces +Z."""
        return self._quarter_turn_about_x(-1)

    def y_down(self) -> "Splats":
        """(x, y, z) becomes (x, −z, y), so the figure faces −Z."""
        return self._quarter_turn_about_x(1)

    def _quarter_turn_about_x(self, s: int) -> "Splats":
        turn_means = np.array([[1, 0, 0], [0, 0, s], [0, -s, 0]], np.float32)
        turn_quats = math.sqrt(0.5) * np.array([[1, s, 0, 0], [-s, 1, 0, 0], [0, 0, 1, s], [0, 0, -s, 1]], np.float32)
        return replace(self, means=self.means @ turn_means, quats=self.quats @ turn_quats)


def write_stills(
    encode: Callable[[Splats, str], bytes],  # also gets a line of ASCII to put at the start of the file
    clip: Clip,
    path: Path,
    frame: int | None,
    on_progress: Progress | None,
) -> list[Path]:
    """For a format that holds one frame: all frames if `path` is a pattern, or else `frame`, by default the first."""
    if is_pattern(path):
        contents = (encode(Splats.of(clip, index), mark(index)) for index in range(len(clip)))
        return write_sequence(path, len(clip), contents, on_progress)
    splats = Splats.of(clip, frame or 0)
    with atomic_path(path) as temporary:
        temporary.write_bytes(encode(splats, f"humandiff single frame {(frame or 0) % len(clip)}."))
        if on_progress:
            on_progress(1.0)
    return [path]


def to_bytes(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)
