"""A trained 4D U-Net, and how to sample it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from humandiff.diffusion import SamplingSettings, sample
from humandiff.gaussians import Gaussians
from humandiff.model_folder import Weights, write_model
from humandiff.stored_frames import StoredFrames
from humandiff.text import TextFeatures
from humandiff.unet4d.cube import CHANNELS, repeat_first_appearance, to_metres
from humandiff.unet4d.network import NetworkSettings, UNet4D

ARCHITECTURE = "unet4d"


@dataclass(frozen=True, eq=False)
class UNet4DModel:
    network: UNet4D
    fps: float  # of the J frames that it generates
    sampling: SamplingSettings

    def noise(self, seed: int) -> Tensor:  # [J, N, 14], on the CPU
        shape = self.network.frames, self.network.side**3, CHANNELS
        return repeat_first_appearance(torch.randn(shape, generator=torch.Generator().manual_seed(seed)))

    def denoise(self, noise: Tensor, text: TextFeatures, on_step: Callable[[], None] | None = None) -> Tensor:
        """From noise [B, J, N, 14] to cubes in Eq. 2's units."""
        device = self.network.mean.device
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            return self.network.unstandardise(sample(self.network, noise, text, self.sampling, on_step))

    def sample(
        self, text: TextFeatures, seed: int, on_progress: Callable[[float], None] = lambda _: None
    ) -> tuple[Gaussians, StoredFrames]:
        done = iter(range(1, self.sampling.steps + 1))
        (cube,) = self.denoise(self.noise(seed)[None], text, lambda: on_progress(next(done) / self.sampling.steps))
        return to_metres(cube.cpu(), float(self.network.body_size))

    def save(self, folder: Path, name: str, text_encoder: str) -> None:
        network = self.network
        settings = {
            "architecture": ARCHITECTURE,
            "name": name,
            "text_encoder": text_encoder,
            "sizes": {"side": network.side, "frames": network.frames, "text_width": network.text_width},
            "fps": self.fps,
            "network": asdict(network.settings),
            "sampling": asdict(self.sampling),
        }
        weights = {
            "network": {key: parameter.detach().half() for key, parameter in network.named_parameters()},
            "statistics": dict(network.named_buffers()),
        }
        write_model(folder, settings, weights)

    @classmethod
    def restore(cls, settings: Mapping[str, Any], weights: Weights, device: torch.device) -> "UNet4DModel":
        with torch.random.fork_rng([]):  # initialising must not disturb the caller's random numbers
            network = UNet4D(NetworkSettings(**settings["network"]), **settings["sizes"])
        network.load_state_dict({**weights["network"], **weights["statistics"]})
        network.to(device).eval().requires_grad_(False)
        return cls(network, float(settings["fps"]), SamplingSettings(**settings["sampling"]))
