"""Captured movement as takes, which is how the `rigged` model learns motion."""

from humandiff.retargeting.footing import stand
from humandiff.rigged.poses import FPS, Poses, smooth
from humandiff.rigged.resampling import resample
from humandiff.skinning import Motion
from humandiff_training.dataset import Dataset
from humandiff_training.motions.takes import Take

LEAST_FPS, LEAST_SECONDS = 15, 1.0  # with less, a step's shape would be the interpolation's and not the person's
_JITTER = 1.0  # frames that are smoothed over: each was fitted alone


def captured_takes(dataset: Dataset) -> list[Take]:
    """One for each entry, or none where the clips are too sparse or short to teach motion."""
    if dataset.fps < LEAST_FPS or len(dataset.clip(0)) < LEAST_SECONDS * dataset.fps:
        return []
    takes = []
    for index, entry in enumerate(dataset.entries):
        skinning, name = dataset.clip(index).skinning, entry.performance
        rest_joints, stride = skinning.rig.rest_joints, dataset.fps / FPS
        motion = resample(skinning.motion, stride, int((len(skinning) - 1) / stride) + 1)
        motion = Motion(smooth(motion.rotations, _JITTER), smooth(motion.root_positions, _JITTER))
        motion = stand(Poses.from_motion(motion), rest_joints).to_motion()
        takes.append(Take(name, name, entry.caption, entry.split, motion, rest_joints))
    return takes
