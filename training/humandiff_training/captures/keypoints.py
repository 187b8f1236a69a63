"""The body's keypoints in space, and the upright frame that they define."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from humandiff.errors import HumanDiffError
from humandiff_training.captures.capture import KEYPOINTS, Capture, Recorder

NAMES = (  # BODY_25's order
    *("nose", "neck", "right_shoulder", "right_elbow", "right_wrist", "left_shoulder", "left_elbow", "left_wrist"),
    *("pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle"),
    *("right_eye", "left_eye", "right_ear", "left_ear"),
    *("left_big_toe", "left_small_toe", "left_heel", "right_big_toe", "right_small_toe", "right_heel"),
)


def pair(name: str) -> list[int]:
    return [NAMES.index(f"left_{name}"), NAMES.index(f"right_{name}")]


TRUNK_AND_LIMBS = [i for name in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle") for i in pair(name)]
_UNSURE = 0.2  # a detection's confidence
_AGREEMENT = 0.05  # metres by which a ray may miss the point that it votes for
_GUESSES = 40  # pairs of cameras tried
_NEAR_AN_AXIS = np.cos(np.radians(30))
_ANKLE_HEIGHT = 0.085  # metres


@dataclass(frozen=True, eq=False)
class Track:
    points: np.ndarray  # [T, 25, 3], metres; an unseen one is interpolated in time
    confidences: np.ndarray  # [T, 25], 0 where unseen

    def middle(self, name: str) -> np.ndarray:  # [T, 3]
        return self.points[:, pair(name)].mean(1)

    def across(self) -> np.ndarray:  # [T, 3], towards the person's left
        left, right = self.points[:, [pair("hip"), pair("shoulder")]].sum(1).transpose(1, 0, 2)
        return left - right

    def moved(self, transform: np.ndarray) -> "Track":  # [4, 4]
        return Track(self.points @ transform[:3, :3].T + transform[:3, 3], self.confidences)


def locate(capture: Capture, frames: Sequence[int], ignored: Sequence[Recorder] = ()) -> Track:
    """In the capture's own world. The `ignored` cameras' detections are not used."""
    source = capture.keypoints
    found = np.stack([source.read(frame) for frame in frames])
    if not source.in_3d:
        found[:, [recorder in ignored for recorder in capture.recorders]] = 0
        found = np.stack([triangulate(capture.recorders, detections) for detections in found])
    points, confidences = found[..., :3], found[..., 3].clip(0, 1)
    usable = (confidences[:, TRUNK_AND_LIMBS] > 0).mean(1) >= 0.5
    never = [NAMES[index] for index in TRUNK_AND_LIMBS if not confidences[:, index].any()]
    if never or usable.mean() < 0.5:
        what = f"no {never[0].replace('_', ' ')}" if usable.mean() >= 0.5 else f"a person in only {usable.sum()}"
        agreed = "" if source.in_3d else " that several cameras agree on"
        raise HumanDiffError(
            f"Keypoints are missing: in {len(frames)} frames, {source.path} gives {what}{agreed}. "
            "Detect them again, in pixels of the calibrated images, or choose other frames."
        )
    times = np.array(frames)
    for index in np.flatnonzero(confidences.any(0)):
        seen = confidences[:, index] > 0
        points[:, index] = np.stack([np.interp(times, times[seen], axis) for axis in points[seen, index].T], axis=1)
    return Track(points, confidences)


def nearest_points(origins: np.ndarray, directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Where rays from [C, 3] along unit [..., C, 3] come closest, by weighted least squares: [..., 3]."""
    rejections = weights[..., None, None] * (np.eye(3) - directions[..., :, None] * directions[..., None, :])
    return np.linalg.solve(rejections.sum(-3) + 1e-9 * np.eye(3), (rejections @ origins[..., None]).sum(-3))[..., 0]


def world_rays(viewmats: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # [C, 4, 4], [..., C, 2]
    """Origins [C, 3] and unit directions [..., C, 3]."""
    to_world = np.linalg.inv(viewmats)
    directions = (to_world[:, :3, :2] @ rays[..., None])[..., 0] + to_world[:, :3, 2]
    return to_world[:, :3, 3], directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def triangulate(recorders: Sequence[Recorder], detections: np.ndarray) -> np.ndarray:  # [C, 25, 3] -> [25, 4]
    """Pairs of cameras propose points, and the proposal with most support is refined from its supporters alone."""
    rays = np.stack([recorder.rays(each[:, :2]) for recorder, each in zip(recorders, detections, strict=True)], 1)
    origins, directions = world_rays(np.stack([recorder.viewmat for recorder in recorders]), rays)
    sureness = np.where(detections[..., 2] > _UNSURE, detections[..., 2], 0).T  # [25, C]

    def support(points: np.ndarray) -> np.ndarray:  # [..., 25, 3] -> [..., 25, C]
        offsets = points[..., None, :] - origins
        along = np.einsum("...k,...k->...", offsets, directions)
        misses = np.einsum("...k,...k->...", offsets, offsets) - along**2
        return sureness * (along > 0) * (1 - misses / _AGREEMENT**2).clip(0)

    pairs = np.random.default_rng(0).permutation(list(combinations(range(len(recorders)), 2)))[:_GUESSES]
    guesses = np.stack([nearest_points(origins[two], directions[:, two], sureness[:, two]) for two in pairs])
    points = guesses[support(guesses).sum(-1).argmax(0), np.arange(KEYPOINTS)]
    for _ in range(3):
        points = nearest_points(origins, directions, support(points))
    votes = (support(points) > 0).sum(1)
    enough = votes >= np.maximum((sureness > 0).sum(1) / 3, 2 + (len(recorders) > 5))
    return np.column_stack([points, np.minimum(votes / 5, 1)]) * enough[:, None]


def find_up(track: Track) -> np.ndarray:  # [3]
    """No layout states its up axis. It is the world's axis along which the person stands, if they stand along one."""
    up = np.median(track.middle("shoulder") - track.middle("ankle"), axis=0)
    up /= np.linalg.norm(up)
    axis = np.abs(up).argmax()
    return np.sign(up[axis]) * np.eye(3)[axis] if abs(up[axis]) > _NEAR_AN_AXIS else up


def upright_frame(track: Track, up: np.ndarray) -> np.ndarray:  # [4, 4]
    """From the capture's world to one where the person starts on the floor at the origin, facing −Y."""
    backward = np.cross(up, track.across()[0])
    backward /= np.linalg.norm(backward)
    transform = np.eye(4)
    transform[:3, :3] = np.cross(backward, up), backward, up
    turned = track.moved(transform)
    floor = np.quantile(turned.points[:, pair("ankle"), 2].min(1), 0.3) - _ANKLE_HEIGHT
    transform[:3, 3] = *-turned.middle("hip")[0, :2], -floor
    return transform
