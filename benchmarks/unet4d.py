"""Time a preset's guided sampling and, with --train, a step of its second stage. Weights and data are random."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from humandiff.text import TextFeatures
from humandiff.unet4d.cube import CHANNELS
from humandiff.unet4d.model import UNet4DModel
from humandiff_training.unet4d.config import PRESETS, UNet4DConfig
from humandiff_training.unet4d.perceptual import Perceptual
from humandiff_training.unet4d.task import CubeTask

_VGG_19 = ((64,) * 2, (128,) * 2, (256,) * 4, (512,) * 4, (512,) * 4)
_TOKENS = 77


class PillarPairs:
    """Gaussians of a figure's size, in a pillar that covers as much of a picture as a figure does."""

    def __init__(self, config: UNet4DConfig, device: torch.device) -> None:
        self.text_width = 768 if "large" in config.text_encoder else 512
        ranges = torch.tensor([0.25, 0.25, 1, *[1] * 4, *[0.005] * 3, *[1] * 4])
        cube = torch.rand(config.structure.side**3, CHANNELS) * ranges
        self.cube = cube.to(device).expand(config.structure.frames, -1, -1)

    def __len__(self) -> int:
        return 1

    def text(self, count: int) -> TextFeatures:
        tokens = torch.randn(count, _TOKENS, self.text_width, device=self.cube.device)
        return TextFeatures(tokens, torch.ones_like(tokens[..., 0], dtype=torch.bool))

    def clips(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        return self.cube.expand(len(indices), -1, -1, -1), torch.ones(len(indices))

    def draw(self, count: int, generator: torch.Generator, one_frame: bool) -> tuple[Tensor, TextFeatures]:
        return self.clips(torch.arange(count))[0], self.text(count)


def random_vgg(blocks: int, device: torch.device) -> Perceptual:
    tensors, number, inputs = {}, 0, 3
    for block in _VGG_19:
        for width in block:
            tensors[f"features.{number}.weight"] = torch.randn(width, inputs, 3, 3) * (2 / 9 / inputs) ** 0.5
            tensors[f"features.{number}.bias"] = torch.zeros(width)
            number, inputs = number + 2, width
        number += 1
    return Perceptual(tensors, blocks, device)


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """A GPU's first call chooses its kernels, so it is not counted."""
    for _ in range(2 if device.type == "cuda" else 1):
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(preset: str, device: torch.device, steps: int | None, train: bool) -> None:
    def show(**figures: float) -> None:
        print(json.dumps({"preset": preset, "device": str(device), **figures}), flush=True)

    config = PRESETS[preset]
    pairs = PillarPairs(config, device)
    start = {"mean": pairs.cube[0], "deviation": torch.full_like(pairs.cube[0], 1e-3)}
    task = CubeTask(config, False, pairs, pairs.text_width, start, random_vgg(config.rendered.vgg_blocks, device))
    with device:
        network = task.create_network()
    show(parameters=sum(parameter.numel() for parameter in network.parameters()))

    sampling = config.sampling if steps is None else replace(config.sampling, steps=steps)
    model = UNet4DModel(network, config.structure.fps, sampling)
    taken = seconds(lambda: model.denoise(model.noise(0)[None], pairs.text(1)), device)
    show(steps_timed=sampling.steps, seconds_a_step=taken / sampling.steps, steps_a_clip=config.sampling.steps)
    if not train:
        return

    settings, optimizer = config.temporal_training, torch.optim.AdamW(network.parameters(), 0.0, fused=True)
    average = [parameter.detach().clone() for parameter in network.parameters()]

    def step() -> None:
        """One process's part of a step, where there is one for each piece."""
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            losses = task.losses(network, settings.batch_size // settings.pieces, torch.Generator(device))
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step()
        torch._foreach_lerp_(average, [parameter.detach() for parameter in network.parameters()], 0.1)

    show(seconds_a_piece=seconds(step, device), pieces_a_step=settings.pieces)
    if device.type == "cuda":
        show(peak_gb=torch.cuda.max_memory_allocated() / 1e9, reserved_gb=torch.cuda.max_memory_reserved() / 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--steps", type=int, help="time this many sampling steps, in place of the preset's")
    parser.add_argument("--train", action="store_true")
    measure(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
