"""Choosing where networks run."""

import torch

from humandiff.errors import HumanDiffError


def find_device(name: str | torch.device) -> torch.device:
    available = ["cpu", *(f"cuda:{index}" for index in range(0 if name == "cpu" else torch.cuda.device_count()))]
    wanted = "cuda:0" if str(name) == "cuda" else str(name)
    if wanted not in available:
        raise HumanDiffError(f"There is no device {str(name)!r} here. Choose from: {', '.join(available)}.")
    return torch.device(wanted)
