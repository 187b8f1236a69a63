"""What a scene asks of generated loops: to play for ever, to walk a path, or to keep a crowd moving."""

import math
from dataclasses import replace

import numpy as np
import torch

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.request import LONGEST_SECONDS
from humandiff.rigged.clearance import clear_figure
from humandiff.rigged.placing import at_origin
from humandiff.rigged.poses import Poses
from humandiff.skinning import Skinning
from humandiff.staging import cycles
from humandiff.staging.feet import in_footsteps
from humandiff.staging.paths import Track, distances_along, steered

MOST_CROWD_FRAMES = 200_000  # of all who walk together; their keys take 2 GB in Blender
_SLOWEST_WALK = 0.1  # metres a second; a generated loop either travels faster, or returns to its spot
_SPARE = 3.0  # metres


def endless(loop: Clip) -> Clip:
    return _with(loop, cycles.closed(_poses(loop), loop.fps))


def along(clip: Clip, path: Track, is_loop: bool) -> Clip:
    """A loop repeats until the path ends."""
    poses = _poses(clip)
    if is_loop and travels(clip):
        if path.length / _speed(clip) > LONGEST_SECONDS:
            raise HumanDiffError(
                f"The curve is {path.length:.0f} m long, which would take over {LONGEST_SECONDS / 60:g} minutes. "
                "Shorten it."
            )
        poses = cycles.repeated(poses, math.ceil((path.length + _SPARE) / _speed(clip) * clip.fps) + len(clip))
    elif is_loop:
        raise HumanDiffError("The motion hardly travels, so it cannot follow a curve. Describe a walk or a run.")
    return _with(clip, steered(poses, clip.skinning.rig.rest_joints, path))


def check_crowd(loops: list[Clip], frames: int) -> None:
    if (walking := sum(map(travels, loops))) * frames > MOST_CROWD_FRAMES:
        raise HumanDiffError(
            f"{walking} people cannot walk for {frames:,} frames. "
            f"Shorten the frame range to {MOST_CROWD_FRAMES // walking:,}, or add fewer."
        )


def in_crowd(loop: Clip, circuit: np.ndarray, frames: int) -> Clip:  # circuit: [P, 3], metres
    """From a random moment of the loop: `frames` around the circuit if it travels, or else a closed cycle."""
    rest_joints = loop.skinning.rig.rest_joints
    first = int(np.random.default_rng(loop.seeds["motion"]).integers(len(loop)))
    if not travels(loop):
        return _with(loop, at_origin(cycles.closed(_poses(loop), loop.fps, first)))
    poses = cycles.repeated(_poses(loop), frames + math.ceil(_SPARE / _speed(loop) * loop.fps), first)
    lap = np.concatenate([circuit, circuit[:1]])
    laps = distances_along(poses.root_positions.numpy())[-1] / Track(lap).length
    poses = steered(poses, rest_joints, Track(np.tile(lap, (math.ceil(1.2 * laps), 1))))
    return _with(loop, poses[:frames])


def retraced(performance: Clip, person: Clip) -> Clip:
    rig = person.skinning.rig
    poses = in_footsteps(performance.skinning, rig.rest_joints)
    poses = clear_figure(poses, person.canonical, rig)
    return _with(replace(person, fps=performance.fps), poses)


def travels(loop: Clip) -> bool:
    return _speed(loop) >= _SLOWEST_WALK


def _speed(loop: Clip) -> float:  # metres a second, as the crow flies
    roots = loop.skinning.motion.root_positions
    return float(torch.dist(roots[-1, :2], roots[0, :2])) * loop.fps / max(len(loop) - 1, 1)


def _poses(clip: Clip) -> Poses:
    return Poses.from_motion(clip.skinning.motion)


def _with(clip: Clip, poses: Poses) -> Clip:
    return replace(clip, deformation=Skinning(clip.skinning.rig, poses.to_motion()), joins=())
