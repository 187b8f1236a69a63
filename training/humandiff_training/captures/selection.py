"""Choosing the clips with notable motion. The paper asks Gemini; the keypoints answer it exactly, and offline."""

from dataclasses import dataclass

import numpy as np

from humandiff.errors import HumanDiffError
from humandiff_training.captures.capture import Capture
from humandiff_training.captures.keypoints import TRUNK_AND_LIMBS, locate

_FASTEST = 3.0  # metres a second; a wrong keypoint counts for no more
_JUDGED_FPS = 5.0  # between closer frames, the keypoints' jitter would pass for motion


@dataclass(frozen=True)
class Window:
    first: int  # the capture's frame
    speed: float  # the limbs' mean, in metres a second


def clip_frames(capture: Capture, first: int, count: int, rate: float) -> list[int]:
    """The capture's frames that are nearest to `count` at `rate` a second."""
    if rate > capture.fps * 1.001:
        raise HumanDiffError(
            f"{capture.folder} has {capture.fps:g} frames a second, not {rate:g}. Lower --rate, or correct --fps."
        )
    frames = [first + round(index * capture.fps / rate) for index in range(count)]
    if frames[-1] >= len(capture):
        raise HumanDiffError(
            f"{capture.folder} has {len(capture)} frames, and {count} at {rate:g} a second need {frames[-1] + 1}. "
            "Lower --frames, or raise --rate."
        )
    return frames


def liveliest(capture: Capture, count: int, rate: float, most: int) -> list[Window]:
    """Up to `most` clips of `count` frames that do not overlap, liveliest first."""
    span, stride = clip_frames(capture, 0, count, rate)[-1], max(round(capture.fps / _JUDGED_FPS), 1)
    track = locate(capture, range(0, len(capture), stride))
    seen = track.confidences[:, TRUNK_AND_LIMBS] > 0
    speeds = np.linalg.norm(np.diff(track.points[:, TRUNK_AND_LIMBS], axis=0), axis=-1) * capture.fps / stride
    speeds = (speeds.clip(0, _FASTEST) * (seen[1:] & seen[:-1])).mean(1)
    steps = max(span // stride, 1)
    windows = [
        Window(first, round(float(speeds[index : index + steps].sum()) / steps, 3))
        for index, first in enumerate(range(0, len(capture) - span, stride))
    ]
    chosen: list[Window] = []
    for window in sorted(windows, key=lambda window: -window.speed):
        if len(chosen) < most and all(abs(window.first - other.first) > span for other in chosen):
            chosen.append(window)
    return chosen
