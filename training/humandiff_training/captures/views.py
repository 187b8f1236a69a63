"""Footage as the rasteriser would see it: undistorted, upright, shrunk, masked and cropped to the person."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from humandiff.camera import Camera
from humandiff_training.captures.capture import Recorder
from humandiff_training.captures.checks import check_sizes
from humandiff_training.captures.sources import read_image, read_mask

_PERSON = 2.0  # metres that `size` pixels span
_MARGIN = 0.04  # of the person's size, around a crop


@dataclass(frozen=True, eq=False)
class View:
    recorder: str
    frame: int  # of the clip
    camera: Camera  # of the crop
    pixels: Tensor  # [H, W, 4], uint8: colour over black, and the mask
    box: tuple[slice, slice]  # the mask's rows and columns
    whole: tuple[int, int, int, int]  # the uncropped picture's left, top, right and bottom, from the crop's corner

    def target(self, device: torch.device | str = "cpu") -> tuple[Tensor, Tensor]:  # [H, W, 3], [H, W]
        pixels = self.pixels.to(device) / 255
        return pixels[..., :3], pixels[..., 3]


def load_views(recorder: Recorder, frames: Sequence[int], to_upright: np.ndarray, size: int) -> list[View]:
    """The frames in which `recorder` saw someone, with at most `size` pixels to two metres."""
    check_sizes(recorder, frames)
    viewmat = recorder.viewmat @ np.linalg.inv(to_upright)
    scale = min(size * np.linalg.norm(viewmat[:3] @ [0, 0, 1, 1]) / (_PERSON * recorder.K[1, 1]), 1)
    width, height = (max(round(scale * side), 1) for side in recorder.size)
    intrinsics = np.diag([width / recorder.size[0], height / recorder.size[1], 1]) @ _shifted(recorder.K, 0.5, 0.5)
    maps = cv2.initUndistortRectifyMap(
        recorder.K, recorder.distortion, np.eye(3), recorder.K, recorder.size, cv2.CV_32F
    )
    views = []
    for place, frame in enumerate(frames):
        if not ((image := recorder.images[frame]) and (matte := recorder.masks[frame])):
            continue
        mask = read_mask(matte)[..., None]
        pixels = np.dstack([cv2.multiply(read_image(image), mask.repeat(3, 2), scale=1 / 255), mask])
        if recorder.distortion.any():
            pixels = cv2.remap(pixels, *maps, cv2.INTER_LINEAR)
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        x, y, across, down = cv2.boundingRect((pixels[..., 3] > 127).astype(np.uint8))
        if across:
            margin = round(_MARGIN * max(across, down)) + 1
            left, top = max(x - margin, 0), max(y - margin, 0)
            crop = torch.from_numpy(pixels[top : y + down + margin, left : x + across + margin].copy())
            matrices = (torch.from_numpy(each).float() for each in (viewmat, _shifted(intrinsics, -left, -top)))
            camera = Camera(next(matrices), next(matrices), crop.shape[1], crop.shape[0])
            box = slice(y - top, y - top + down), slice(x - left, x - left + across)
            views.append(View(recorder.name, place, camera, crop, box, (-left, -top, width - left, height - top)))
    return views


def _shifted(intrinsics: np.ndarray, right: float, down: float) -> np.ndarray:
    return intrinsics + np.array([[0, 0, right], [0, 0, down], [0, 0, 0]])
