"""From one capture to a rigged clip: `humandiff fit`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, check_writable
from humandiff.sheet import contact_sheet
from humandiff.stored_frames import StoredFrames
from humandiff_training.captures.capture import Capture
from humandiff_training.captures.checks import check_capture
from humandiff_training.captures.keypoints import Track, find_up, locate, upright_frame
from humandiff_training.captures.layouts import FEWEST_CAMERAS, read_capture
from humandiff_training.captures.optimising import optimise
from humandiff_training.captures.pose import fit_pose
from humandiff_training.captures.scoring import Score, score, side_by_side
from humandiff_training.captures.selection import clip_frames, liveliest
from humandiff_training.captures.settings import FitSettings
from humandiff_training.captures.views import View, load_views
from humandiff_training.progress import track

MODEL = "capture"
_MOST_BYTES = 2.5e9  # of views, so that a fit stays within 4 GB


@dataclass(frozen=True, eq=False)
class Shot:
    """A clip's footage, in metres, with the person upright at the origin."""

    keypoints: Track
    views: list[View]  # to fit to
    held_out: list[View]

    @property
    def judged(self) -> list[View]:
        return self.held_out or self.views


def open_capture(folder: Path, settings: FitSettings) -> tuple[Capture, np.ndarray]:
    """The capture, checked, and its up axis."""
    capture = read_capture(folder, settings.fps)
    if len(capture.recorders) - settings.hold_out < FEWEST_CAMERAS:
        raise HumanDiffError(
            f"{folder} has {len(capture.recorders)} cameras, and a fit needs {FEWEST_CAMERAS}. Lower --hold-out."
        )
    return capture, find_up(check_capture(capture))


def load_shot(capture: Capture, up: np.ndarray, first: int, settings: FitSettings) -> Shot:
    frames, recorders = clip_frames(capture, first, settings.frames, settings.rate), capture.recorders
    held_out = [recorders[(2 * i + 1) * len(recorders) // (2 * settings.hold_out)] for i in range(settings.hold_out)]
    keypoints = locate(capture, frames, held_out)
    to_upright = upright_frame(keypoints, up)
    shot, size = Shot(keypoints.moved(to_upright), [], []), 0
    for done, recorder in enumerate(track(recorders, "Reading images", len(recorders)), start=1):
        views = load_views(recorder, frames, to_upright, settings.size)
        (shot.held_out if recorder in held_out else shot.views).extend(views)
        size += sum(view.pixels.numel() for view in views)
        if (needed := size / done * len(recorders)) > _MOST_BYTES:
            raise HumanDiffError(f"{capture.folder}'s images need {needed / 1e9:.1f} GB. Lower --frames or --size.")
    if settings.hold_out and not shot.held_out:
        raise HumanDiffError(f"In {capture.folder}, the held-out cameras miss these frames. Change --hold-out.")
    for place, count in enumerate(np.bincount([view.frame for view in shot.views], minlength=len(frames))):
        if count < 2:
            raise HumanDiffError(
                f"In {capture.folder}, {count} masks show a person in frame {frames[place]}. Choose other frames."
            )
    return shot


def fit_shot(shot: Shot, settings: FitSettings, device: torch.device, prompt: str = "") -> Clip:
    performer = fit_pose(shot.keypoints, settings.rate)
    fitted = optimise(performer, shot.views, settings.gaussians, settings.steps, device)
    return Clip(*fitted, settings.rate, prompt, model=MODEL)


def baked(clip: Clip) -> Clip:
    """As stored frames: no skeleton, but every player shows the cloth as it was captured."""
    frames = [clip.frame(index) for index in range(len(clip))]
    tables = (torch.stack([getattr(frame, name) for frame in frames]) for name in ("means", "quats", "scales"))
    return replace(clip, canonical=frames[0], deformation=StoredFrames(*tables))


def fit_capture(
    folder: Path,
    output: Path,
    settings: FitSettings,
    device: torch.device,
    first: int | None = None,  # by default, where the person moves most
    baked_output: Path | None = None,
    sheet: Path | None = None,
) -> dict[Path, Score]:
    """Write the clips, and score each as it is read back."""
    for path, suffixes in ((output, [".npz"]), (baked_output, [".npz"]), (sheet, [".png", ".jpg"])):
        if path is not None:
            if path.suffix.lower() not in suffixes:
                raise HumanDiffError(f"Cannot write {path}. End its name in {' or '.join(suffixes)}.")
            check_writable(path)
    if baked_output is not None and baked_output.resolve() == output.resolve():
        raise HumanDiffError(f"{output} cannot hold both clips. Give --baked another name.")
    capture, up = open_capture(folder, settings)
    first = liveliest(capture, settings.frames, settings.rate, 1)[0].first if first is None else first
    shot = load_shot(capture, up, first, settings)
    clip = fit_shot(shot, settings, device, f"{folder.resolve().name}, from frame {first}")
    clip.save(output)
    if baked_output is not None:
        baked(clip).save(baked_output)
    saved = {path: Clip.load(path) for path in (output, baked_output) if path is not None}
    scores = {path: score(each, shot.judged) for path, each in saved.items()}
    if sheet is not None:
        rows = [side_by_side(each, shot.judged, 4) for each in saved.values()]
        with atomic_path(sheet) as temporary:
            contact_sheet(rows, [f"{path.name}: {each}" for path, each in scores.items()]).save(temporary)
    return scores
