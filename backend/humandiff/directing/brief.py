"""What is asked of the `rigged` model, with defaults filled in and contradictions refused."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import torch

from humandiff.clauses import split_actions
from humandiff.clip import Clip
from humandiff.directing.kept_motion import JointMap, KeptMotion, is_bvh, rigged_clip
from humandiff.errors import HumanDiffError
from humandiff.request import LONGEST_SECONDS, SHORTEST_ACTION
from humandiff.rigged.codec import Codec
from humandiff.rigged.performance import Shot
from humandiff.rigged.poses import FPS
from humandiff.skinning import Motion

_ACTION_SECONDS = 4.0


class RiggedOptions(TypedDict, total=False):
    loop: bool  # the frame after the last would be the first again, but for the travel and turn of one cycle
    in_place: bool  # without travel
    look: Clip | str | Path | None  # keep this person
    motion: Clip | str | Path | None  # keep this performance: a clip, or a .bvh file
    joint_map: JointMap | None  # for a BVH file: our joint names to its own
    start: Motion | None  # go on from the pose, place and heading of its last frame


@dataclass(frozen=True, eq=False)
class Brief:
    prompt: str
    actions: list[str]  # the prompt's clauses; none where the motion is kept
    seconds: float
    shot: Shot
    look: Clip | None
    motion: KeptMotion | None


def write_brief(
    prompt: str,
    seconds: float | None,
    fps: float | None,
    codec: Codec,
    loop: bool = False,
    in_place: bool = False,
    look: Clip | str | Path | None = None,
    motion: Clip | str | Path | None = None,
    joint_map: JointMap | None = None,
    start: Motion | None = None,
) -> Brief:
    if loop and start is not None:
        raise HumanDiffError("A loop starts from its own end, so it cannot go on from a pose. Choose one of the two.")
    if joint_map is not None and not is_bvh(motion):
        raise HumanDiffError("A joint map is for a BVH file. Give one as the motion, or leave the map out.")
    person, kept = None if look is None else rigged_clip(look), None
    if motion is None:
        actions = split_actions(prompt)
        seconds = min(_ACTION_SECONDS * len(actions), LONGEST_SECONDS) if seconds is None else seconds
    else:
        body = codec.decode(torch.zeros(sum(codec.sizes))).rig() if person is None else person.skinning.rig
        actions, kept = [], KeptMotion(motion, joint_map, fps, body.rest_joints)
        fps, seconds = kept.fps, kept.seconds if seconds is None else seconds
        if round(seconds * fps) > round(kept.seconds * fps):
            raise HumanDiffError(
                f"The kept motion lasts {kept.seconds:.3g} seconds, not {seconds:g}. Ask for less, or give no duration."
            )
    least = SHORTEST_ACTION * max(len(actions), 1)
    if (loop or len(actions) > 1) and seconds < least:
        what = f"{len(actions)} actions" if len(actions) > 1 else "a loop"
        raise HumanDiffError(f"{seconds:g} seconds are too few for {what}. Ask for {least:g} or more.")
    fps = float(fps or FPS)
    return Brief(prompt, actions, seconds, Shot(max(round(seconds * fps), 1), fps, loop, in_place, start), person, kept)
