"""The training loop that every denoiser shares: AdamW, cosine decay, EMA, logs, previews, resume and many processes."""

import copy
import math
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from humandiff.errors import HumanDiffError
from humandiff.files import make_folder
from humandiff_training import processes
from humandiff_training.checkpoint import load_checkpoint, save_checkpoint
from humandiff_training.muon import MuonAdamW, weight_matrices
from humandiff_training.progress import track
from humandiff_training.run_log import RunLog


class Task(Protocol):
    """What to learn."""

    def create_network(self) -> nn.Module:
        """A new network, on the CPU."""

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        """Draw a batch with `generator` alone and return named, weighted losses, whose sum is minimised."""


@dataclass(frozen=True)
class TrainerSettings:
    steps: int
    batch_size: int  # over all processes
    learning_rate: float = 1e-3
    final_learning_rate: float = 1e-5
    warmup_steps: int = 200
    weight_decay: float = 0.05
    ema_decay: float = 0.999
    log_every: int = 100
    checkpoint_every: int = 1000
    seed: int = 0
    pieces: int = 1  # a batch is drawn in this many, which the processes share out and accumulate
    muon: bool = False  # for the weight matrices, in place of AdamW; it learns more in a short run

    def rate_at(self, step: int) -> float:
        decay = (1 + math.cos(math.pi * step / self.steps)) / 2
        rate = self.final_learning_rate + (self.learning_rate - self.final_learning_rate) * decay
        return rate * min(1.0, (step + 1) / max(self.warmup_steps, 1))

    def shared_pieces(self) -> int:
        """`pieces`, raised if need be so that every process has equally many."""
        pieces = math.lcm(self.pieces, processes.count())
        if self.batch_size % pieces:
            raise HumanDiffError(
                f"A batch of {self.batch_size} cannot be cut into {self.pieces} piece(s) for {processes.count()} "
                f"process(es). Make batch_size a multiple of {pieces}."
            )
        return pieces


def train(
    task: Task,
    settings: TrainerSettings,
    folder: Path,
    device: torch.device,
    validation: Task | None = None,
    preview: Callable[[nn.Module, Path], None] | None = None,
    deadline: float = math.inf,  # by time.monotonic(); once it has passed, save and return early
) -> nn.Module:
    """Train, or go on from the checkpoint in `folder`, and return the EMA network.

    Each piece's randomness comes from the seed, the step's number and its own. So a resumed run equals an unbroken
    one, and a run on many processes equals one on a single process with as many pieces.
    """
    pieces = settings.shared_pieces()
    make_folder(folder)
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        network = task.create_network().to(device)
    average = copy.deepcopy(network).requires_grad_(False).eval()
    parameters, averages = list(network.parameters()), list(average.parameters())
    optimizer = _create_optimizer(network, settings)
    done = load_checkpoint(folder, network, average, optimizer)
    # Looking at a loss would make each step wait for the GPU. Their sum keeps a NaN until the next look.
    losses_so_far = torch.zeros((), device=device)

    with ExitStack() as stack:
        log = stack.enter_context(closing(RunLog(folder, done))) if processes.is_first() else None
        for step in track(range(done + 1, settings.steps + 1), f"Training {folder.name}", settings.steps, done):
            for group in optimizer.param_groups:
                group["lr"] = settings.rate_at(step - 1)
            optimizer.zero_grad()
            seeds = [_piece_seed(settings.seed, step, piece) for piece in processes.own_share(range(pieces))]
            names, losses = _accumulate(task, network, settings.batch_size // pieces, seeds, pieces, device)
            _add_up([losses, *(p.grad for p in parameters if p.grad is not None)])
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            # The average starts short, so that it forgets the random initial weights.
            get_ema_multi_avg_fn(min(settings.ema_decay, step / (step + 10)))(averages, parameters, None)
            losses_so_far += losses.sum()

            late = deadline < math.inf and bool(processes.add_up(torch.tensor(float(time.monotonic() > deadline))))
            saving = step % settings.checkpoint_every == 0 or step == settings.steps or late
            if not (saving or step % settings.log_every == 0):
                continue
            if not (losses_so_far.isfinite() and nn.utils.get_total_norm(parameters).isfinite()):
                raise HumanDiffError(
                    f"Training diverged by step {step}: a loss or a weight is not finite. "
                    "The last good checkpoint is kept. Train again with a lower learning_rate."
                )
            if log is not None:
                record = dict(zip(names, losses.tolist(), strict=True))
                if saving and validation is not None:
                    record |= _validate(validation, average, settings.batch_size // pieces, pieces, device)
                log.add_numbers(step, record | {"learning_rate": optimizer.param_groups[0]["lr"]})
                if saving:
                    save_checkpoint(folder, step, network, average, optimizer)
                if saving and preview is not None:
                    preview(average, path := folder / f"preview_{step:07d}.png")
                    log.add_preview(step, path)
            if late:
                break
    processes.wait_for_all()
    return average


def _create_optimizer(network: nn.Module, settings: TrainerSettings) -> torch.optim.Optimizer:
    matrices = weight_matrices(network) if settings.muon else []
    others = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    groups = [
        {"params": [p for p in others if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0.0},
        {"params": matrices, "weight_decay": settings.weight_decay, "muon": True},
    ]
    return MuonAdamW(groups, betas=(0.9, 0.99), fused=True)


def _accumulate(
    task: Task, network: nn.Module, size: int, seeds: Iterable[int], pieces: int, device: torch.device
) -> tuple[list[str], Tensor]:
    """The losses' names and these pieces' share of them. Where gradients are on, they are added to the network's."""
    shares = []
    for seed in seeds:
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            losses = task.losses(network, size, torch.Generator(device).manual_seed(seed))
        share = torch.stack(list(losses.values())) / pieces
        if torch.is_grad_enabled():
            share.sum().backward()
        shares.append(share.detach().float())
    return list(losses), torch.stack(shares).sum(0)


@torch.no_grad()
def _validate(task: Task, network: nn.Module, size: int, pieces: int, device: torch.device) -> dict[str, float]:
    names, losses = _accumulate(task, network, size, range(pieces), pieces, device)
    return {f"validation_{name}": loss for name, loss in zip(names, losses.tolist(), strict=True)}


def _add_up(tensors: list[Tensor]) -> None:
    """Sum each over the processes, in one message."""
    if processes.count() > 1:
        sums = processes.add_up(torch.cat([tensor.flatten() for tensor in tensors]))
        for tensor, total in zip(tensors, sums.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))


def _piece_seed(seed: int, step: int, piece: int) -> int:
    # The CPU's generator keeps only 32 bits of a seed. The golden ratio of that range keeps the pieces far apart.
    return (seed * 1_000_003 + step + piece * 0x9E3779B9) % 2**32
