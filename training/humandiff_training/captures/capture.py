"""A multi-view recording as it lies on disk, whatever its layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

KEYPOINTS = 25  # OpenPose's BODY_25


@dataclass(frozen=True, eq=False)
class Recorder:
    """One camera, and what it filmed. The lists have an item for each of the capture's frames."""

    name: str
    K: np.ndarray  # [3, 3], in pixels of its images; as in OpenCV, the first pixel's centre is (0, 0)
    distortion: np.ndarray  # OpenCV's coefficients
    viewmat: np.ndarray  # [4, 4], from the capture's world, in metres, to the camera
    size: tuple[int, int]  # width and height of its images
    images: Sequence[Path | None]  # None for a dropped frame
    masks: Sequence[Path | None]

    def has(self, frame: int) -> bool:
        return self.images[frame] is not None and self.masks[frame] is not None

    def rays(self, pixels: np.ndarray) -> np.ndarray:  # [..., 2] -> [..., 2], x/z and y/z
        flat = np.ascontiguousarray(pixels, np.float64).reshape(-1, 1, 2)
        return cv2.undistortPoints(flat, self.K, self.distortion).reshape(pixels.shape)

    def pixels(self, points: np.ndarray) -> np.ndarray:  # [P, 3] in the world -> [P, 2]
        seen = points @ self.viewmat[:3, :3].T + self.viewmat[:3, 3]
        return cv2.projectPoints(seen, np.zeros(3), np.zeros(3), self.K, self.distortion)[0][:, 0]


@dataclass(frozen=True, eq=False)
class KeypointSource:
    path: Path  # the file or folder, for messages
    # For a frame: x, y, z and confidence [25, 4], or each recorder's pixels and confidence [C, 25, 3]. 0 is unseen.
    read: Callable[[int], np.ndarray]
    in_3d: bool


@dataclass(frozen=True, eq=False)
class Capture:
    """Frames are counted from 0 in the order of their files, however those are numbered."""

    folder: Path
    recorders: Sequence[Recorder]
    keypoints: KeypointSource
    fps: float
    extrinsics_file: Path
    intrinsics_file: Path
    units_file: Path  # what sets the cameras' distance

    def __len__(self) -> int:
        return len(self.recorders[0].images)

    def spread_frames(self, count: int) -> list[int]:
        return sorted({round(frame) for frame in np.linspace(0, len(self) - 1, count)})
