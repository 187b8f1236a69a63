"""A performance that the user gives, as a clip or a BVH file."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.request import MOST_FRAMES
from humandiff.rigged.performance import Shot
from humandiff.rigged.resampling import resample
from humandiff.rotations import make_continuous
from humandiff.skinning import Motion

JointMap = Mapping[str, str] | str | Path


def is_bvh(source: Clip | str | Path | None) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".bvh"


def rigged_clip(source: Clip | str | Path) -> Clip:
    clip = source if isinstance(source, Clip) else Clip.load(source)
    if clip.joint_names is None:
        raise HumanDiffError("A clip of stored frames has no look or motion apart. Keep those of a rigged clip.")
    return clip


class KeptMotion:
    def __init__(self, source: Clip | str | Path, joint_map: JointMap | None, fps: float | None, body: Tensor) -> None:
        """`fps` defaults to a clip's own. A file is read now, onto the rest joints `body`, so that it fails early."""
        from humandiff import retargeting  # only those who keep a motion wait for it

        self._for_body = retargeting.motion_for_body
        self.seed: int | None = None
        self._joins: list[float] = []  # seconds
        if not isinstance(source, Clip) and is_bvh(source):
            self.fps, self._body = fps or 30.0, body
            self._motion = retargeting.motion_from_bvh(source, body, self.fps, joint_map)
            return
        clip = rigged_clip(source)
        if len(clip) * (fps or clip.fps) / clip.fps > MOST_FRAMES:
            raise HumanDiffError(f"The kept motion would have over {MOST_FRAMES:,} frames. Keep a shorter one.")
        self.fps, self._body, self.seed = fps or clip.fps, clip.skinning.rig.rest_joints, clip.seeds.get("motion")
        self._joins = [frame / clip.fps for frame in clip.joins]
        motion = Motion(make_continuous(clip.skinning.motion.rotations), clip.skinning.motion.root_positions)
        self._motion = resample(motion, clip.fps / self.fps, max(round(len(clip) * self.fps / clip.fps), 1))

    @property
    def seconds(self) -> float:
        return len(self._motion) / self.fps

    def on(self, rest_joints: Tensor) -> Motion:
        return self._for_body(self._motion, self._body, rest_joints, self.fps)

    def joins(self, shot: Shot) -> tuple[int, ...]:
        frames = (round(time * self.fps) for time in self._joins)
        return tuple(frame for frame in frames if frame < shot.frames)
