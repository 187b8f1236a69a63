"""What the benchmarks work on. The prompts share few words, so that none is quick for having followed another."""

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the sections that time commands must stay small
    from humandiff import Clip

PROMPTS = (
    "a tall man in a grey cardigan and brown trousers stretches",
    "an elderly woman with her white bun, wearing a long purple dress, walks backwards",
    "boxing",
    "young girl, short pink hair, denim jacket, black leggings, sneakers, doing one cartwheel",
    "someone dressed for work mops the floor",
    "a bald heavy guy sporting an orange hoodie plus navy shorts jogs around",
    "slim blonde lady, yellow blouse over green skirt, dancing salsa",
)
CROWD_PROMPT = "a person strolls along"


def dancer() -> "Clip":
    """Four seconds, of 13,824 Gaussians."""
    import humandiff

    return humandiff.load().generate("a woman in a red dress with long black hair dances salsa", detail="standard")


def lasting(clip: "Clip", seconds: float) -> "Clip":
    """Played to and fro for that long."""
    import torch

    from humandiff.skinning import Motion, Skinning

    last, motion = len(clip) - 1, clip.skinning.motion
    frames = last - (torch.arange(round(seconds * clip.fps)) % (2 * last) - last).abs()
    longer = Motion(motion.rotations[frames], motion.root_positions[frames])
    return replace(clip, deformation=Skinning(clip.skinning.rig, longer))
