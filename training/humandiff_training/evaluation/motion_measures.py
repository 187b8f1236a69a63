"""Skating, jerk, and the guards that keep either from being won by hovering or by smoothing.

Everything is measured on joint positions [T, J, 3], in metres, at 30 frames a second.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import torch
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.rigged.poses import FPS, TOES, Poses
from humandiff_training.motions.takes import Take, Takes

_LOW = 0.05  # metres; a toe joint under this is on the floor
_SLIDING = 0.5  # metres a second
_STALLED = 0.4  # of the clip's own speed


@dataclass(frozen=True)
class MotionMeasures:
    skating: float  # share of frames with a toe low in this frame and the last, and sliding
    jerk: float  # mean absolute third difference, metres
    floor_contact: float  # share of frames with a toe low
    joint_speed: float  # metres a second
    persistence: float  # the limbs' speed about the hips in the last third, over that in the whole clip
    lowest_joint: float  # metres


@dataclass(frozen=True)
class MotionReport:
    """Clips beside the captured spans of the same actions. Ratios are the clips' mean over the data's."""

    skating: float
    data_skating: float
    jerk_ratio: float
    floor_contact_ratio: float
    joint_speed_ratio: float
    keeps_going: float  # share of the clips whose action has no end that do not stall in their last third
    lowest_joint: float  # metres, in any clip


def measure(positions: Tensor) -> MotionMeasures:
    if len(positions) < 4:
        raise HumanDiffError(f"A motion of {len(positions)} frames cannot be measured. Give at least 4.")
    toes = positions[:, TOES]
    low = toes[..., 2] < _LOW
    sliding = toes[..., :2].diff(dim=0).norm(dim=-1) * FPS > _SLIDING
    limb_speeds = (positions - positions[:, :1]).diff(dim=0).norm(dim=-1).mean(1)
    return MotionMeasures(
        skating=float((low[1:] & low[:-1] & sliding).any(1).float().mean()),
        jerk=float(positions.diff(n=3, dim=0).abs().mean()),
        floor_contact=float(low.any(1).float().mean()),
        joint_speed=float(positions.diff(dim=0).norm(dim=-1).mean() * FPS),
        persistence=float(limb_speeds[-(len(limb_speeds) // 3) :].mean() / limb_speeds.mean().clamp_min(1e-9)),
        lowest_joint=float(positions[..., 2].min()),
    )


def compare(clips: Sequence[Tensor], actions: Sequence[str], takes: Takes) -> MotionReport:
    """`actions` names, for each clip, the action of captions.csv that was asked for."""
    spans = {action: captured_spans(takes, action) for action in set(actions)}
    if unknown := sorted(action for action in spans if not spans[action]):
        raise HumanDiffError(f"The motions have no action {unknown[0]!r}. Name one from their captions.csv.")
    data_of = {
        action: _mean([measure(Poses.from_motion(take.captured).positions(takes.rest_joints)) for take in group])
        for action, group in spans.items()
    }
    each = [measure(positions) for positions in clips]
    ours, data = _mean(each), _mean([data_of[action] for action in actions])
    endless = {action: sum(take.kind.ends for take in group) < len(group) / 2 for action, group in spans.items()}
    going = [one.persistence > _STALLED for one, action in zip(each, actions, strict=True) if endless[action]]
    return MotionReport(
        skating=ours.skating,
        data_skating=data.skating,
        jerk_ratio=ours.jerk / max(data.jerk, 1e-9),
        floor_contact_ratio=ours.floor_contact / max(data.floor_contact, 1e-9),
        joint_speed_ratio=ours.joint_speed / max(data.joint_speed, 1e-9),
        keeps_going=sum(going) / len(going) if going else 1.0,
        lowest_joint=min(one.lowest_joint for one in each),
    )


def captured_spans(takes: Takes, action: str) -> list[Take]:
    """Each span once. An action that exists only as a variation, such as phoning, has the spans beneath it."""
    found = [take for take in takes if take.action == action and not take.is_mirrored]
    return [take for take in found if not take.recipe] or found


def _mean(measures: Sequence[MotionMeasures]) -> MotionMeasures:
    return MotionMeasures(*torch.tensor([astuple(each) for each in measures]).mean(0).tolist())
