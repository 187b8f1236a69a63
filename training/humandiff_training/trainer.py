"""The training loop that every denoiser shares: AdamW, cosine decay, EMA, logs, previews and resume."""

import copy
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from humandiff.errors import HumanDiffError
from humandiff.files import make_folder
from humandiff_training.checkpoint import load_checkpoint, save_checkpoint
from humandiff_training.progress import track


class Task(Protocol):
    """What to learn."""

    def create_network(self) -> nn.Module:
        """A new network, on the CPU."""

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        """Draw a batch with `generator` alone and return named, weighted losses, whose sum is minimised."""


@dataclass(frozen=True)
class TrainerSettings:
    steps: int
    batch_size: int
    learning_rate: float = 1e-3
    final_learning_rate: float = 1e-5
    warmup_steps: int = 200
    weight_decay: float = 0.05
    ema_decay: float = 0.999
    log_every: int = 100
    checkpoint_every: int = 1000
    seed: int = 0

    def rate_at(self, step: int) -> float:
        decay = (1 + math.cos(math.pi * step / self.steps)) / 2
        rate = self.final_learning_rate + (self.learning_rate - self.final_learning_rate) * decay
        return rate * min(1.0, (step + 1) / max(self.warmup_steps, 1))


def train(
    task: Task,
    settings: TrainerSettings,
    folder: Path,
    device: torch.device,
    validation: Task | None = None,
    preview: Callable[[nn.Module, Path], None] | None = None,
) -> nn.Module:
    """Train, or go on from the checkpoint in `folder`, and return the EMA network.

    Each step's randomness comes from the seed and the step's number, so a resumed run equals an unbroken one.
    """
    make_folder(folder)
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        network = task.create_network().to(device)
    average = copy.deepcopy(network).requires_grad_(False).eval()
    parameters, averages = list(network.parameters()), list(average.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    done = load_checkpoint(folder, network, average, optimizer)
    generator = torch.Generator(device)
    mixed_precision = torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")
    started = time.monotonic()

    for step in track(range(done + 1, settings.steps + 1), f"Training {folder.name}", settings.steps, done):
        for group in optimizer.param_groups:
            group["lr"] = settings.rate_at(step - 1)
        with mixed_precision:
            losses = task.losses(network, settings.batch_size, generator.manual_seed(_step_seed(settings.seed, step)))
        optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        # The average starts short, so that it forgets the random initial weights.
        get_ema_multi_avg_fn(min(settings.ema_decay, step / (step + 10)))(averages, parameters, None)

        saving = step % settings.checkpoint_every == 0 or step == settings.steps
        if saving or step % settings.log_every == 0:
            record = {name: loss.item() for name, loss in losses.items()}
            if not torch.stack([p.isfinite().all() for p in parameters]).all():
                raise HumanDiffError(
                    f"Training diverged by step {step}; the last good checkpoint is kept. Lower learning_rate."
                )
            if saving and validation is not None:
                with torch.no_grad(), mixed_precision:
                    held_out = validation.losses(average, settings.batch_size, generator.manual_seed(0))
                record |= {f"validation_{name}": loss.item() for name, loss in held_out.items()}
            with (folder / "log.jsonl").open("a") as log:
                print(json.dumps({"step": step, "seconds": round(time.monotonic() - started, 1), **record}), file=log)
        if saving:
            save_checkpoint(folder, step, network, average, optimizer)
            if preview is not None:
                preview(average, folder / f"preview_{step:07d}.png")
    return average


def _step_seed(seed: int, step: int) -> int:
    # The CPU's generator keeps only 32 bits of a seed.
    return (seed * 1_000_003 + step) % 2**32
