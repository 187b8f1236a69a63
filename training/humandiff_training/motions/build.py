"""From a folder of BVH files and captions.csv to takes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.rigged.poses import FPS
from humandiff.skinning import Motion
from humandiff_training.motions.bvh import read_bvh
from humandiff_training.motions.captions import Span, read_spans
from humandiff_training.motions.recipes import choose_recipes
from humandiff_training.motions.retarget import retarget
from humandiff_training.motions.splits import split_files
from humandiff_training.motions.takes import Take, Takes

_SHORTEST_SPAN = 15  # frames
_OVERRUN = 8  # frames that a span may run past its file's end, as rounded times do


def build_takes(
    folder: Path,
    rest_joints: Tensor | np.ndarray,  # [J, 3], the reference body's, metres
    on_progress: Callable[[float], None] | None = None,  # gets 0..1 after each file
) -> Takes:
    rest_joints = torch.as_tensor(rest_joints, dtype=torch.float32)
    captions = folder / "captions.csv"
    spans = read_spans(captions)
    splits = split_files(spans)
    for span in spans:
        if not (folder / span.file).is_file():
            raise HumanDiffError(
                f"{captions}, line {span.line} names {span.file}, which is not there. Add the file or remove the row."
            )
    motions = {}
    for file in splits:
        motions[file] = retarget(read_bvh(folder / file), rest_joints).to_motion()
        if on_progress is not None:
            on_progress(len(motions) / len(splits))
    cuts = [_cut(motions[span.file], span, captions) for span in spans]
    takes = [
        Take(span.file, span.action, span.description, splits[span.file], cut, rest_joints)
        for span, cut in zip(spans, cuts, strict=True)
    ]
    return Takes(takes, choose_recipes(takes))


def _cut(motion: Motion, span: Span, captions: Path) -> Motion:
    """Times count from the file's T-pose, which `motion` no longer has."""
    start, end = max(round(span.start_s * FPS) - 1, 0), round(span.end_s * FPS)
    where = f"{captions}, line {span.line}"
    if end > len(motion) + _OVERRUN:
        raise HumanDiffError(
            f"{where} ends at {span.end_s:g} s, but {span.file} lasts {len(motion) / FPS:.2f} s. Correct end_s."
        )
    if min(end, len(motion)) - start < _SHORTEST_SPAN:
        raise HumanDiffError(f"{where} spans under {_SHORTEST_SPAN / FPS:g} s. Lengthen it, or remove the row.")
    return Motion(motion.rotations[start:end], motion.root_positions[start:end])
