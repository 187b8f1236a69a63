"""Teaching the U-Net: Eq. 3's noise and Eq. 5's loss, in either stage."""

import math
from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn

from humandiff.unet4d.cube import CHANNELS, MEANS, body_size, repeat_first_appearance
from humandiff.unet4d.network import UNet4D
from humandiff_training.progress import track
from humandiff_training.unet4d.config import UNet4DConfig
from humandiff_training.unet4d.pairs import Pairs
from humandiff_training.unet4d.perceptual import Perceptual
from humandiff_training.unet4d.rendered_loss import rendered_losses

_STATISTICS_BATCH = 8
_MEASURED_BODIES = 64
# Of the channel's mean deviation. Without a floor, a voxel that hardly varies would have its noise blown up.
_DEVIATION_FLOOR = 0.3


def statistics(pairs: Pairs, most: int) -> dict[str, Tensor]:
    """Section 4.1's mean and deviation of each voxel and channel over the first `most` clips, and a body's size."""
    batches = torch.arange(min(len(pairs), most)).split(_STATISTICS_BATCH)
    sums, squares, frames = torch.zeros(()), torch.zeros(()), 0
    sizes: list[Tensor] = []
    for batch in track(batches, "Measuring the data", len(batches)):
        cubes, metres = pairs.clips(batch)
        if len(sizes) < _MEASURED_BODIES:
            sizes += [body_size(cube[0, :, MEANS]) * float(unit) for cube, unit in zip(cubes, metres, strict=True)]
        values = cubes.flatten(0, 1).double()
        sums, squares, frames = sums + values.sum(0), squares + values.square().sum(0), frames + len(values)
    mean = sums / frames
    deviation = (squares / frames - mean.square()).clamp_min(0).sqrt()
    deviation = deviation.maximum(_DEVIATION_FLOOR * deviation.mean(0)).clamp_min(1e-5)
    found = {"mean": mean, "deviation": deviation, "body_size": torch.stack(sizes).mean()}
    return {name: tensor.to("cpu", torch.float32) for name, tensor in found.items()}


def noised(clean: Tensor, spread: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:  # [B, J, N, 14]
    """Eq. 3 on the sampler's cosine schedule: (noisy, times [B]). Times are uniform where `spread` is 1."""
    uniform = torch.rand(len(clean), generator=generator, device=clean.device)
    angles = (uniform * math.pi / 2).tan().abs().pow(spread).atan()[:, None, None, None]
    noise = torch.randn(clean.shape, generator=generator, device=clean.device)
    return repeat_first_appearance(angles.cos() * clean + angles.sin() * noise), angles.flatten() / (math.pi / 2)


def create_network(config: UNet4DConfig, text_width: int, first_stage: bool) -> UNet4D:
    settings = replace(config.network, temporal=False) if first_stage else config.network
    return UNet4D(settings, config.structure.side, config.structure.frames, text_width)


class CubeTask:
    """The first stage teaches the 3D U-Net single frames. The second adds the temporal layers, and whole clips."""

    def __init__(
        self,
        config: UNet4DConfig,
        first_stage: bool,
        pairs: Pairs,
        text_width: int,
        start: Mapping[str, Tensor],  # the statistics, and for the second stage the first one's weights
        perceptual: Perceptual | None,  # None leaves the rendered loss out
    ) -> None:
        self._config, self._first_stage, self._pairs = config, first_stage, pairs
        self._text_width, self._start, self.perceptual = text_width, start, perceptual

    def create_network(self) -> UNet4D:
        network = create_network(self._config, self._text_width, self._first_stage)
        network.load_state_dict({**network.state_dict(), **self._start})
        network.recompute = self._config.activation_checkpointing
        return network

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        assert isinstance(network, UNet4D)
        config, rendered = self._config, self._config.rendered
        cubes, text = self._pairs.draw(batch_size, generator, one_frame=self._first_stage)
        clean = network.standardise(cubes)
        noisy, times = noised(clean, config.noise_spread, generator)
        x0 = network(noisy, times, text)
        errors = (x0 - clean).abs().mean((0, 1, 2)) * (config.cube_weight / config.network.signal / CHANNELS)
        losses = {"positions": config.position_weight * errors[MEANS].sum(), "attributes": errors[MEANS.stop :].sum()}
        if self.perceptual is not None:
            shown = times.argsort()[: math.ceil(rendered.share * batch_size - 1e-6)]
            frames = network.unstandardise(x0[shown]).flatten(0, 1), cubes[shown].flatten(0, 1)
            distances = rendered_losses(*frames, rendered, self.perceptual, generator)
            losses |= {name: loss * (rendered.weight * len(shown) / batch_size) for name, loss in distances.items()}
        return losses
