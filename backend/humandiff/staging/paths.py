"""Steering a motion along a path.

The space around the motion's own track is bent onto the path. What stands still in one stands still in the other, so
planted feet stay planted on bends and slopes, and no contact needs to be detected.
"""

import math

import numpy as np
import torch
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn.functional import pad

from humandiff.errors import HumanDiffError
from humandiff.rigged.poses import ANKLES, TOES, UP, Poses, rotate, yaw_matrices
from humandiff.rotations import rotvecs_to_matrices
from humandiff.staging.feet import place_feet

LONGEST_PATH = 10_000.0  # metres
_SHORTEST_PATH = 0.5  # metres
_STEEPEST = math.radians(40)
_SPACING = 0.025  # metres between a track's samples
_MARGIN = 3.0  # metres of straight line beyond each end, for the foot that is there
_CORNER = 0.25  # metres over which a path's corners are rounded
_STRIDE = 1.0  # metres; anything finer in a motion's own track is sway, and is kept


def distances_along(points: np.ndarray) -> np.ndarray:  # [P, 3] -> [P], metres
    return np.pad(np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum(), (1, 0))


class Track:
    """A smooth line, measured from its first point."""

    def __init__(self, points: np.ndarray, rounding: float = _CORNER) -> None:  # [P, 3], and metres
        given, kept = np.unique(distances_along(points), return_index=True)
        if not _SHORTEST_PATH <= given[-1] <= LONGEST_PATH:
            raise HumanDiffError(
                f"The curve is {given[-1]:.3g} m long. Draw one of {_SHORTEST_PATH:g} to {LONGEST_PATH:,.0f} m."
            )
        count, margin = math.ceil(given[-1] / _SPACING), round(_MARGIN / _SPACING)
        even = make_interp_spline(given, points[kept], k=1)(np.linspace(0, given[-1], count + 1))
        # Mirroring through an end keeps it in place under smoothing, and carries its direction on.
        even = np.pad(even, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
        self._points = gaussian_filter1d(even, rounding / _SPACING, axis=0, mode="nearest")
        self._distances = distances_along(self._points)
        self._distances -= self._distances[margin]
        x, y, z = np.gradient(self._points, axis=0).T
        self._headings, self._slopes = np.unwrap(np.arctan2(x, -y)), np.arctan2(z, np.hypot(x, y))
        self.length = float(self._distances[margin + count])
        if np.abs(self._slopes).max() > _STEEPEST:
            raise HumanDiffError(
                f"The curve is steeper than {math.degrees(_STEEPEST):.0f}°. Flatten it, or draw it from above."
            )

    def at(self, distances: Tensor) -> tuple[Tensor, Tensor, Tensor]:  # [...] -> [..., 3], [..., 3, 3] twice
        """The points, the turns from facing −Y to facing along the track, and the tilts that come before those."""
        columns = (*self._points.T, self._headings, self._slopes)
        *point, heading, slope = (
            torch.from_numpy(np.interp(distances.numpy(), self._distances, column)).float() for column in columns
        )
        return torch.stack(point, dim=-1), yaw_matrices(heading), rotvecs_to_matrices(pad(-slope[..., None], (0, 2)))

    def locate(self, points: Tensor, guesses: Tensor) -> Tensor:  # [..., 3], [...] -> [...], metres
        """How far along the track each point is, near the guess. For a level track."""
        for _ in range(5):
            nearest, turns, _ = self.at(guesses)
            guesses = guesses - ((points - nearest) * turns[..., 1]).sum(-1)
        return guesses


def steered(poses: Poses, rest_joints: Tensor, path: Track) -> Poses:
    """The motion from the path's start, at its own pace. It ends early if the path does."""
    waypoints = _waypoints(poses.root_positions.numpy())
    corners = (poses.root_positions[waypoints] * (1 - UP)).double().numpy()
    if len(waypoints) < 2:
        raise HumanDiffError("The motion stays in one place, so it cannot follow a curve. Describe a walk or a run.")
    track = Track(corners, _STRIDE / 2)
    guesses = np.interp(np.arange(len(poses.root_positions)), waypoints, distances_along(corners))
    travelled = track.locate(poses.root_positions, torch.from_numpy(guesses * track.length / guesses[-1]))
    count = int((travelled.cummax(0).values < path.length).sum()) + 1
    poses, travelled = poses[:count], travelled[:count]

    (origins, turns, _), (places, new_turns, _) = track.at(travelled), path.at(travelled)
    body_turns = new_turns @ turns.mT
    rotations = body_turns[:, None] @ poses.rotations
    roots = places + rotate(body_turns, poses.root_positions - origins)

    toes = poses.positions(rest_joints)[:, TOES]
    trodden = track.locate(toes, travelled[:, None].expand(-1, 2))
    (origins, turns, _), (places, new_turns, tilts) = track.at(trodden), path.at(trodden)
    foot_turns = new_turns @ tilts @ turns.mT
    for joints in (ANKLES, TOES):
        rotations[:, joints] = foot_turns @ poses.rotations[:, joints]
    return place_feet(Poses(rotations, roots), places + rotate(foot_turns, toes - origins), rest_joints)


def _waypoints(roots: np.ndarray) -> list[int]:  # [T, 3]
    """Frames in which the body is a stride from where it was in the one before."""
    places, frames = roots[:, :2].tolist(), [0]
    for frame, place in enumerate(places):
        if math.dist(place, places[frames[-1]]) >= _STRIDE:
            frames.append(frame)
    return frames
