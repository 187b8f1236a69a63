"""A training run's state in one safetensors file, replaced atomically."""

from collections import defaultdict
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn, tensor
from torch.optim import Optimizer

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path

VERSION = 1


def save_checkpoint(path: Path, step: int, network: nn.Module, average: nn.Module, optimizer: Optimizer) -> None:
    groups = {"network": network.state_dict(), "average": average.state_dict()}
    groups |= {str(index): state for index, state in optimizer.state_dict()["state"].items()}
    groups["run"] = {"version": tensor(VERSION), "step": tensor(step)}
    flat = {f"{group}/{name}": value.contiguous() for group, state in groups.items() for name, value in state.items()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(flat))


def load_checkpoint(path: Path, network: nn.Module, average: nn.Module, optimizer: Optimizer) -> int:
    """Restore the three in place, and return the number of steps done."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        for key, value in load_file(path).items():
            group, name = key.split("/")
            groups[group][name] = value.clone()
        run = groups.pop("run")
        if run["version"] > VERSION:
            raise HumanDiffError(f"{path} was written by a newer humandiff. Upgrade to resume it.")
        network.load_state_dict(groups.pop("network"))
        average.load_state_dict(groups.pop("average"))
        state = {int(index): values for index, values in groups.items()}
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise HumanDiffError(f"{path} is damaged or belongs to another run. Delete it to start again.") from error
    return int(run["step"])
