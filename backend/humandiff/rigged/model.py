"""The `rigged` model's parts, together."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from humandiff.diffusion import SamplingSettings
from humandiff.gaussians import Gaussians
from humandiff.model_folder import Weights, expand, shrink, write_model
from humandiff.rigged.codec import Codec
from humandiff.rigged.look import LookDenoiser, generate_look
from humandiff.rigged.motion_denoiser import MotionDenoiser
from humandiff.rigged.motion_sampling import generate_motion, window_count
from humandiff.skinning import Skinning
from humandiff.text import TextFeatures

ARCHITECTURE = "rigged"
_MOTION_STREAM = 0x9E3779B9  # so that one seed does not give the look and the motion the same noise


@dataclass(frozen=True, eq=False)
class RiggedModel:
    codec: Codec
    look: LookDenoiser
    motion: MotionDenoiser
    look_sampling: SamplingSettings
    motion_sampling: SamplingSettings

    def sample(
        self, text: TextFeatures, seed: int, seconds: float, fps: float, on_progress: Callable[[float], None]
    ) -> tuple[Gaussians, Skinning]:
        total = self.look_sampling.steps + self.motion_sampling.steps * window_count(self.motion, seconds, fps)
        done = iter(range(1, total + 1))

        def on_step() -> None:
            on_progress(next(done) / total)

        noise = torch.Generator().manual_seed(seed)
        gaussians, rig = generate_look(self.look, self.codec, text, noise, self.look_sampling, on_step)
        noise.manual_seed(seed ^ _MOTION_STREAM)
        motion = generate_motion(self.motion, text, rig.rest_joints, seconds, fps, noise, self.motion_sampling, on_step)
        return gaussians, Skinning(rig, motion)

    def save(self, folder: Path, name: str, text_encoder: str) -> None:
        settings = {
            "architecture": ARCHITECTURE,
            "name": name,
            "text_encoder": text_encoder,
            "look": asdict(self.look.settings),
            "motion": asdict(self.motion.settings),
            "look_sampling": asdict(self.look_sampling),
            "motion_sampling": asdict(self.motion_sampling),
        }
        weights = {"codec": self.codec.tensors(), "look": shrink(self.look), "motion": shrink(self.motion)}
        write_model(folder, settings, weights)

    @classmethod
    def restore(cls, settings: Mapping[str, Any], weights: Weights, device: torch.device) -> "RiggedModel":
        codec = Codec.from_tensors(weights["codec"])
        with torch.random.fork_rng([]):  # initialising must not disturb the caller's random numbers
            look, motion = LookDenoiser(codec.sizes, **settings["look"]), MotionDenoiser(**settings["motion"])
        for file, network in (("look", look), ("motion", motion)):
            network.load_state_dict(expand(weights[file]))
            network.to(device).eval().requires_grad_(False)
        sampling = (SamplingSettings(**settings[f"{file}_sampling"]) for file in ("look", "motion"))
        return cls(codec, look, motion, *sampling)
