"""A model on disk: model.json, and safetensors files whose checksums it holds. See docs/formats.md."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder

VERSION = 1
_SCALES = ".row_scales"
Weights = Mapping[str, Mapping[str, Tensor]]  # by file, then by name


def shrink(network: nn.Module) -> dict[str, Tensor]:
    """The network's state in 16 bits, and the matrices inside its blocks in 8 bits with a scale for each row."""
    state = network.state_dict()
    for name, parameter in network.named_parameters():
        if "blocks." in name and parameter.ndim == 2:
            scales = parameter.detach().abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
            state[name], state[name + _SCALES] = (parameter.detach() / scales).round().to(torch.int8), scales
        else:
            state[name] = parameter.detach().half()
    return state


def expand(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    names = [name for name in state if not name.endswith(_SCALES)]
    return {name: state[name] * state[name + _SCALES] if name + _SCALES in state else state[name] for name in names}


def write_model(folder: Path, settings: Mapping[str, Any], weights: Weights) -> None:
    make_folder(folder)
    checksums = {}
    for name, tensors in weights.items():
        contents = save({key: tensor.contiguous() for key, tensor in tensors.items()})
        checksums[name] = zlib.crc32(contents)
        with atomic_path(folder / f"{name}.safetensors") as temporary:
            temporary.write_bytes(contents)
    with atomic_path(folder / "model.json") as temporary:
        temporary.write_text(json.dumps({"version": VERSION, **settings, "crc32": checksums}, indent=2) + "\n")


@contextmanager
def open_model(folder: Path) -> Iterator[tuple[dict[str, Any], Weights]]:
    """Settings and weights. Whatever goes wrong while they are put to use is reported as a damaged model."""
    if not (folder / "model.json").is_file():
        raise HumanDiffError(f"There is no model in {folder}. Give a folder that `humandiff train` has finished.")
    try:
        settings = json.loads((folder / "model.json").read_text("utf-8-sig"))
        if settings["version"] > VERSION:
            raise HumanDiffError(f"The model in {folder} is of version {settings['version']}. Upgrade humandiff.")
        weights = {}
        for name, checksum in settings["crc32"].items():
            contents = (folder / f"{name}.safetensors").read_bytes()
            if zlib.crc32(contents) != checksum:
                raise ValueError(f"{name}.safetensors fails its checksum")
            weights[name] = load(contents)
        yield settings, weights
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise HumanDiffError(f"The model in {folder} is damaged ({cause}). Reinstall it or copy it again.") from error
