"""The report's previews and contact sheets, and its videos for VBench."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from humandiff.clip import Clip
from humandiff.files import atomic_path, make_folder
from humandiff.sheet import contact_sheet
from humandiff.skinning import Motion
from humandiff.stored_frames import StoredFrames
from humandiff.video import Studio, render_clip
from humandiff_training.evaluation.cache import spread

VBENCH_FOLDERS = ("time", "views")
VIEWS = 8
_AZIMUTH = 25.0  # degrees; shows the face and the stride
_PREVIEW_FPS, _PREVIEW_SIZE, _STRIP_SIZE, _VBENCH_SIZE = 10, 192, 240, 512


def thinned(clip: Clip) -> Clip:
    """At about ten frames a second, and sharing no frames with `clip`."""
    step = max(round(clip.fps / _PREVIEW_FPS), 1)
    kept = torch.arange(0, len(clip), step)
    if isinstance(frames := clip.deformation, StoredFrames):
        frames = StoredFrames(frames.means[kept], frames.quats[kept], frames.scales[kept])
    else:
        frames = replace(frames, motion=Motion(frames.motion.rotations[kept], frames.motion.root_positions[kept]))
    return Clip(clip.canonical, frames, clip.fps / step)


def write_preview(clip: Clip, path: Path) -> None:
    make_folder(path.parent)
    render_clip(thinned(clip), path, _PREVIEW_SIZE, _AZIMUTH)


def strip(clip: Clip, count: int) -> list[np.ndarray]:
    """Pictures evenly spread over the clip."""
    studio, margin = Studio(thinned(clip), _STRIP_SIZE), _STRIP_SIZE // 6
    return [studio.picture(frame, _AZIMUTH)[:, margin:-margin] for frame in spread(len(studio.clip), count)]


def write_strips(rows: Sequence[tuple[list[np.ndarray], str]], path: Path, columns: int) -> None:
    pictures, labels = zip(*rows, strict=True)
    with atomic_path(path) as temporary:
        contact_sheet(pictures, labels, columns).save(temporary)


def write_vbench_videos(clip: Clip, folder: Path, name: str) -> list[Path]:
    """The clip from the front, and its middle frame from all round."""
    pose = clip.frame(len(clip) // 2)
    held = StoredFrames(*(rows.expand(VIEWS, -1, -1) for rows in (pose.means, pose.quats, pose.scales)))
    paths = [folder / kind / name for kind in VBENCH_FOLDERS]
    for path, filmed, orbit in zip(paths, (clip, Clip(pose, held, VIEWS)), (False, True), strict=True):
        make_folder(path.parent)
        render_clip(filmed, path, _VBENCH_SIZE, orbit=orbit)
    return paths


def write_vbench_prompts(prompts: Mapping[str, str], folder: Path) -> None:  # by the video's file name
    with atomic_path(folder / "prompts.json") as temporary:
        temporary.write_text(json.dumps(prompts, indent=1))
