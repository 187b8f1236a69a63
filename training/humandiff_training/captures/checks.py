"""The mistakes that would waste a fit, found from a few frames. Each check relies on those before it."""

from collections.abc import Sequence

import cv2
import numpy as np

from humandiff.errors import HumanDiffError
from humandiff_training.captures.capture import Capture, Recorder
from humandiff_training.captures.keypoints import Track, locate, nearest_points, pair, world_rays
from humandiff_training.captures.layouts import FEWEST_CAMERAS, size_text
from humandiff_training.captures.sources import image_size, read_mask

_TRACKED_FRAMES, _VIEWED_FRAMES = 12, 3
_OFF_CENTRE = 0.2  # of an image's side, for its principal point
_RAY_MISS = 0.15  # of the person's size, for the rays through the masks' centres
_OUTLINE = (0.7, 2.9)  # metres, the longer side of a person's outline
_ANKLE_TO_SHOULDER = (0.8, 1.75)  # metres, along the leg and trunk
_MASK_MARGIN = 0.04  # of the person's size, by which a keypoint may lie outside
_OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])


def check_capture(capture: Capture) -> Track:
    """Return the keypoints of frames from all over the capture."""
    for recorder in capture.recorders:
        _check_calibration(capture, recorder)
    frames = capture.spread_frames(_TRACKED_FRAMES)
    fullest = sorted(frames, key=lambda frame: -sum(recorder.has(frame) for recorder in capture.recorders))
    masks = {frame: _masks(capture, frame) for frame in fullest[:_VIEWED_FRAMES]}
    _check_placement(capture, max(masks.values(), key=len))
    track = locate(capture, frames)
    _check_stature(capture, track)
    hits: dict[Recorder, list[bool]] = {}
    for frame, of_frame in masks.items():
        row = frames.index(frame)
        for recorder, mask in of_frame.items():
            hits.setdefault(recorder, []).extend(
                _on_mask(recorder, mask, track.points[row, track.confidences[row] > 0])
            )
    _check_agreement(capture, {recorder: float(np.mean(each)) for recorder, each in hits.items() if each})
    return track


def check_sizes(recorder: Recorder, frames: Sequence[int]) -> None:
    for path in (each for frame in frames for each in (recorder.images[frame], recorder.masks[frame]) if each):
        if (size := image_size(path)) != recorder.size:
            raise HumanDiffError(
                f"{path} is {size_text(size)}, but its camera's first image is {size_text(recorder.size)}. "
                "Give all of a camera's images and masks one size."
            )


def _check_calibration(capture: Capture, recorder: Recorder) -> None:
    rotation, (cx, cy) = recorder.viewmat[:3, :3], recorder.K[:2, 2] + 0.5
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) or np.linalg.det(rotation) < 0:
        raise HumanDiffError(
            f"{capture.extrinsics_file}: camera {recorder.name}'s rotation scales or mirrors. Give a pure rotation."
        )
    if min(recorder.K[0, 0], recorder.K[1, 1]) <= 0 or not np.allclose(recorder.K[2], [0, 0, 1]):
        raise HumanDiffError(
            f"{capture.intrinsics_file}: camera {recorder.name}'s K is not a camera matrix. "
            "Write it row by row: fx 0 cx, 0 fy cy, 0 0 1."
        )
    if np.abs(np.array([cx, cy]) / recorder.size - 0.5).max() > _OFF_CENTRE:
        raise HumanDiffError(
            f"{capture.intrinsics_file} suits images of about {size_text((round(2 * cx), round(2 * cy)))}, but "
            f"{next(filter(None, recorder.images))} is {size_text(recorder.size)}. "
            "Use the original images, or scale K to match."
        )


def _masks(capture: Capture, frame: int) -> dict[Recorder, np.ndarray]:
    masks = {}
    for recorder in capture.recorders:
        check_sizes(recorder, [frame])
        if (path := recorder.masks[frame]) and (mask := read_mask(path) > 127).any():
            if mask.mean() > 0.6:
                raise HumanDiffError(
                    f"{path} marks most of the picture as the person. Give the background the value 0."
                )
            masks[recorder] = mask
    return masks


def _check_placement(capture: Capture, masks: dict[Recorder, np.ndarray]) -> None:
    """The rays through the masks' centres must meet in front of the cameras, on someone of a human size."""
    if len(masks) < FEWEST_CAMERAS:
        path = next(filter(None, capture.recorders[0].masks)).parents[1]
        raise HumanDiffError(f"The masks in {path} show a person to only {len(masks)} cameras. Make them again.")
    centres, angles = np.empty((len(masks), 2)), np.empty(len(masks))
    for row, (recorder, mask) in enumerate(masks.items()):
        rays = recorder.rays(np.argwhere(mask)[:: max(mask.sum() // 2000, 1), ::-1])
        centres[row], angles[row] = rays.mean(0), np.ptp(np.quantile(rays, [0.005, 0.995], axis=0), axis=0).max()

    def person_size(viewmats: np.ndarray) -> float | None:
        origins, directions = world_rays(viewmats, centres)
        weights = np.ones(len(angles))
        for _ in range(4):  # so that one stray camera does not condemn the rest
            offsets = nearest_points(origins, directions, weights) - origins
            sizes = (offsets * directions).sum(1) * angles
            misses = np.linalg.norm(np.cross(offsets, directions), axis=1) / np.abs(sizes).clip(1e-9)
            weights = 1 / (misses + 0.02)
        return float(np.median(sizes)) if ((misses < _RAY_MISS) & (sizes > 0)).mean() > 0.7 else None

    given = np.stack([recorder.viewmat for recorder in masks])
    if (size := person_size(given)) is None:
        transposed, placed = given.copy(), given.copy()
        transposed[:, :3, :3], placed[:, :3, 3:] = (
            given[:, :3, :3].transpose(0, 2, 1),
            -given[:, :3, :3] @ given[:, :3, 3:],
        )
        conventions = {
            "holds camera-to-world poses": np.linalg.inv(given),
            "uses OpenGL's axes, with y up and z backward": _OPENGL @ given,
            "holds camera-to-world poses in OpenGL's axes": _OPENGL @ np.linalg.inv(given),
            "holds transposed rotations": transposed,
            "holds the cameras' positions in place of translations": placed,
        }
        fitting = (cause for cause, viewmats in conventions.items() if person_size(viewmats))
        raise HumanDiffError(
            f"{capture.extrinsics_file} {next(fitting, 'has cameras that do not look at the person in their masks')}. "
            "Give each camera's own world-to-camera pose, with x right, y down and z forward."
        )
    if not _OUTLINE[0] < size < _OUTLINE[1]:
        raise HumanDiffError(
            f"{capture.units_file} has the wrong units: the cameras make the person {size:.3g} m tall. "
            f"Multiply its distances by {_factor(size / 1.7)}."
        )


def _check_stature(capture: Capture, track: Track) -> None:
    chain = track.points[:, [pair(name) for name in ("ankle", "knee", "hip", "shoulder")]]
    length = float(np.median(np.linalg.norm(np.diff(chain, axis=1), axis=-1).sum(1)))
    if not _ANKLE_TO_SHOULDER[0] < length < _ANKLE_TO_SHOULDER[1]:
        path = capture.keypoints.path if capture.keypoints.in_3d else capture.units_file
        raise HumanDiffError(
            f"{path} has the wrong units: the person measures {length:.3g} m from ankle to shoulder. "
            f"Multiply its distances by {_factor(length / 1.3)}."
        )


def _factor(excess: float) -> str:
    power = 10.0 ** round(np.log10(excess))
    return f"{1 / power:g}" if 0.7 < excess / power < 1.4 else f"about {1 / excess:.2g}"


def _on_mask(recorder: Recorder, mask: np.ndarray, points: np.ndarray) -> list[bool]:
    """For each of `points` that falls in the picture."""
    if not len(points):
        return []
    pixels = recorder.pixels(points).round()
    x, y = pixels[((pixels >= 0) & (pixels < recorder.size)).all(1)].astype(int).T
    margin = _MASK_MARGIN * max(cv2.boundingRect(mask.astype(np.uint8))[2:])
    return (cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)[y, x] <= margin).tolist() or [False]


def _check_agreement(capture: Capture, shares: dict[Recorder, float]) -> None:
    """`shares` are of the keypoints that fall on each camera's masks."""
    if np.median([*shares.values()] or [0]) < 0.7:
        raise HumanDiffError(
            f"The keypoints in {capture.keypoints.path} miss the masks when seen through {capture.extrinsics_file}. "
            f"Check that both use one world and one frame numbering, and the scale in {capture.units_file.name}."
        )
    for recorder, share in shares.items():
        if share < 0.5:
            raise HumanDiffError(
                f"{capture.extrinsics_file}: through camera {recorder.name}, only {share:.0%} of the keypoints fall on "
                "the person. Calibrate it again, or remove its images."
            )
