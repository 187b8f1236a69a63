"""A training run's state in one safetensors file, replaced atomically."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn, tensor
from torch.optim import Optimizer

from humandiff.errors import HumanDiffError
from humandiff.files import write_file

VERSION = 1
_NAME = "checkpoint.safetensors"


def save_checkpoint(folder: Path, step: int, network: nn.Module, average: nn.Module, optimizer: Optimizer) -> None:
    groups = {"network": network.state_dict(), "average": average.state_dict()}
    groups |= {str(index): state for index, state in optimizer.state_dict()["state"].items()}
    groups["run"] = {"version": tensor(VERSION), "step": tensor(step)}
    flat = {f"{group}/{name}": value.contiguous() for group, state in groups.items() for name, value in state.items()}
    write_file(folder / _NAME, save(flat))


def load_checkpoint(folder: Path, network: nn.Module, average: nn.Module, optimizer: Optimizer) -> int:
    """Restore the three in place, and return the number of steps done: 0 where there is no checkpoint."""
    if not (folder / _NAME).exists():
        return 0
    with _opened(folder / _NAME) as groups:
        network.load_state_dict(groups["network"])
        average.load_state_dict(groups["average"])
        state = {int(index): values for index, values in groups.items() if index.isdigit()}
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        return int(groups["run"]["step"])


def finished_network(folder: Path, network: nn.Module, steps: int) -> nn.Module | None:
    """`network` with the EMA weights, if the run in `folder` has done its `steps`."""
    if not (folder / _NAME).exists():
        return None
    with _opened(folder / _NAME) as groups:
        network.load_state_dict(groups["average"])
        return network if groups["run"]["step"] >= steps else None


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, dict[str, Tensor]]]:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        for key, value in load(path.read_bytes()).items():
            group, name = key.split("/")
            groups[group][name] = value.clone()
        if groups["run"]["version"] > VERSION:
            raise HumanDiffError(f"{path} was written by a newer humandiff. Upgrade to resume it.")
        yield groups
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise HumanDiffError(f"{path} is damaged or belongs to another run. Delete it to start again.") from error
