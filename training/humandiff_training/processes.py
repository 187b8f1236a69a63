"""Sharing a job among the processes that `torchrun` starts. Without it there is one, and these do nothing.

The machines must share the folders that the job reads and writes.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from humandiff.devices import find_device
from humandiff.errors import HumanDiffError

T = TypeVar("T")
_PATIENCE = timedelta(days=7)  # one process may work alone for hours; one that dies is noticed at once


@contextmanager
def joined(device_name: str = "cpu") -> Iterator[torch.device]:
    """Join the other processes, and yield this one's device: "cuda" is the machine's card of its local rank."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield find_device(device_name)
        return
    device = find_device(f"cuda:{os.environ['LOCAL_RANK']}" if device_name == "cuda" else device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_first() -> bool:
    """The first process writes what is written only once."""
    return rank() == 0


def own_share(jobs: Sequence[T]) -> Sequence[T]:
    return jobs[rank() :: count()]


def add_up(tensor: Tensor) -> Tensor:
    """Replace `tensor` by its sum over the processes."""
    if count() > 1:
        try:
            distributed.all_reduce(tensor)
        except RuntimeError as error:
            raise HumanDiffError("Another process of this job has stopped. See its message for the cause.") from error
    return tensor


def wait_for_all() -> None:
    add_up(torch.zeros(1))
