"""The `rigged` model's parts, together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from humandiff.diffusion import SamplingSettings
from humandiff.model_folder import Weights, expand, shrink, write_model
from humandiff.rigged.code_denoiser import CodeDenoiser, sample_codes
from humandiff.rigged.codec import Codec
from humandiff.rigged.look import Person, decode_look, look_parts
from humandiff.rigged.motion_denoiser import MotionDenoiser, plan_parts
from humandiff.text import TextFeatures

ARCHITECTURE = "rigged"
NETWORKS = ("look", "plan", "motion")


@dataclass(frozen=True)
class RiggedSampling:
    look: SamplingSettings = field(default_factory=lambda: SamplingSettings(16, 2.0, 0.3))
    plan: SamplingSettings = field(default_factory=lambda: SamplingSettings(12, 2.5, 0.3, 1.5))
    motion: SamplingSettings = field(default_factory=lambda: SamplingSettings(12, 2.0, 0.3))


@dataclass(frozen=True, eq=False)
class RiggedModel:
    codec: Codec
    look: CodeDenoiser
    plan: CodeDenoiser
    motion: MotionDenoiser
    plan_basis: Mapping[str, Tensor]  # what gives a movement its plan; only fine-tuning needs it
    sampling: RiggedSampling

    def draw_people(
        self, text: TextFeatures, generators: Sequence[torch.Generator], on_step: Callable[[], None] | None = None
    ) -> list[Person]:
        looks = sample_codes(self.look, text, generators, self.sampling.look, on_step)
        return [decode_look(look, self.codec) for look in looks]

    def draw_plans(
        self,
        actions: Sequence[TextFeatures],
        generators: Sequence[torch.Generator],
        on_step: Callable[[], None] | None = None,
    ) -> Tensor:  # [generators, actions, plan size]
        return torch.stack(
            [sample_codes(self.plan, text, generators, self.sampling.plan, on_step) for text in actions], 1
        )

    def save(self, folder: Path, about: Mapping[str, Any]) -> None:
        """`about` gives what every model has: its "name", "text_encoder" and "words"."""
        networks = {name: getattr(self, name) for name in NETWORKS}
        settings = {name: asdict(network.settings) for name, network in networks.items()}
        write_model(
            folder,
            {"architecture": ARCHITECTURE, **settings, "sampling": asdict(self.sampling), **about},
            {"codec": self.codec.tensors(), "plan_basis": self.plan_basis}
            | {name: shrink(network) for name, network in networks.items()},
        )

    @classmethod
    def restore(cls, settings: Mapping[str, Any], weights: Weights, device: torch.device) -> "RiggedModel":
        codec = Codec.from_tensors(weights["codec"])
        with torch.random.fork_rng([]):  # initialising must not disturb the caller's random numbers
            motion = MotionDenoiser(**settings["motion"])
            look = CodeDenoiser(look_parts(codec.sizes), **settings["look"])
            plan = CodeDenoiser(plan_parts(motion.settings), **settings["plan"])
        for name, network in zip(NETWORKS, (look, plan, motion), strict=True):
            network.load_state_dict(expand(weights[name]))
            network.to(device).eval().requires_grad_(False)
        sampling = RiggedSampling(*(SamplingSettings(**settings["sampling"][name]) for name in NETWORKS))
        return cls(codec, look, plan, motion, weights["plan_basis"], sampling)
