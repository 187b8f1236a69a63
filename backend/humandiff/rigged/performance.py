"""What a person does in a clip: from plans, or from a motion that is kept, to the finished motion on their body."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from humandiff.rigged import loops
from humandiff.rigged.clearance import clear_figure
from humandiff.rigged.footlock import FEWEST_FRAMES
from humandiff.rigged.look import Person
from humandiff.rigged.motion_sampling import JOIN_FRAMES, MotionSampler
from humandiff.rigged.placing import features_to_poses, going_on_from, poses_to_features, without_travel
from humandiff.rigged.poses import FPS, UP, Poses
from humandiff.rigged.resampling import resample
from humandiff.skinning import Motion


@dataclass(frozen=True, eq=False)
class Shot:
    frames: int
    fps: float
    loop: bool = False
    in_place: bool = False
    start: Motion | None = None  # at `fps`; the clip goes on from its last frame

    @property
    def learnt_frames(self) -> int:
        """Its length at the frame rate that the denoiser works in."""
        if self.loop:
            return round(self.frames * FPS / self.fps)
        return max(math.ceil((self.frames - 1) * FPS / self.fps) + 1, FEWEST_FRAMES)

    def lengths(self, actions: int) -> list[int]:
        """Frames to draw for each action. They share the time equally; a loop has spare frames to be cut from."""
        ends = [round(self.learnt_frames * action / actions) for action in range(actions + 1)]
        ends[-1] += loops.spare_frames(self.learnt_frames) * self.loop
        return [end - start for start, end in pairwise(ends)]


@dataclass(frozen=True, eq=False)
class Performance:
    motion: Motion
    joins: tuple[int, ...] = ()


def perform(
    sampler: MotionSampler,
    plans: Tensor,  # [B, actions, plan size]
    people: Sequence[Person],
    generators: Sequence[torch.Generator],
    shot: Shot,
) -> list[Performance]:
    lengths, cue = shot.lengths(plans.shape[1]), None
    if shot.start is not None:
        poses = _last_poses(shot.start, shot.fps, sampler.cue_frames)
        cue = torch.stack([poses_to_features(poses, rig.rest_joints) for _, rig in people])
    drawn = sampler.perform(plans, lengths, generators, cue)
    joins = [end + JOIN_FRAMES / 2 for end in accumulate(lengths[:-1])]
    performances = []
    for features, plan, person, generator in zip(drawn, plans[:, -1], people, generators, strict=True):
        if shot.loop:
            cycle, first = loops.close_cycle(features, shot.learnt_frames, sampler, plan, generator)
            motion, rate = _finish_cycle(cycle, person, shot), shot.frames / len(cycle)
        else:
            poses = features_to_poses(features, person[1].rest_joints)[0 if cue is None else cue.shape[1] - 1 :]
            motion, first, rate = _finish(poses, FPS, person, shot), 0, shot.fps / FPS
        frames = (round((join - first) * rate) for join in joins)
        performances.append(Performance(motion, tuple(frame for frame in frames if 0 < frame < shot.frames)))
    return performances


def keep(sampler: MotionSampler, motion: Motion, person: Person, generator: torch.Generator, shot: Shot) -> Motion:
    """Finish a `motion` that is already on the person's body, at the shot's frame rate, and as long or longer."""
    if not shot.loop:
        return _finish(Poses.from_motion(motion)[: shot.frames], shot.fps, person, shot)
    frames = min(math.floor((len(motion) - 1) * FPS / shot.fps) + 1, sum(shot.lengths(1)))
    features = poses_to_features(Poses.from_motion(resample(motion, shot.fps / FPS, frames)), person[1].rest_joints)
    return _finish_cycle(loops.close_cycle(features, shot.learnt_frames, sampler, None, generator)[0], person, shot)


def _finish(poses: Poses, fps: float, person: Person, shot: Shot) -> Motion:
    poses = clear_figure(poses, *person)
    motion = poses.to_motion() if shot.start is None else going_on_from(poses, shot.start)
    return resample(without_travel(motion, fps) if shot.in_place else motion, fps / shot.fps, shot.frames)


def _finish_cycle(cycle: Tensor, person: Person, shot: Shot) -> Motion:
    motion = loops.seal(loops.stage_cycle(cycle, person, shot.in_place), shot.in_place)
    motion = resample(motion, len(cycle) / shot.frames, shot.frames + 1, cyclic=True)
    travel = (motion.root_positions[-1] - motion.root_positions[0]) * (1 - UP)
    motion = resample(motion, 1, shot.frames)
    return without_travel(motion, shot.fps, travel) if shot.in_place else motion


def _last_poses(motion: Motion, fps: float, count: int) -> Poses:
    """Its last `count` frames at the denoiser's rate. Where it is too short, its first pose is held."""
    rows = (len(motion) - 1 - torch.arange(math.ceil((count - 1) * fps / FPS) + 2)).clamp_min(0)
    backwards = Poses.from_motion(Motion(motion.rotations[rows], motion.root_positions[rows])).to_motion()
    backwards = resample(backwards, fps / FPS, count)
    return Poses.from_motion(Motion(backwards.rotations.flip(0), backwards.root_positions.flip(0)))
