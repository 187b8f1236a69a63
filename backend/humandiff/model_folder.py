"""A model on disk: model.json, and safetensors files whose checksums it holds. See docs/formats.md."""

import json
import os
import threading
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_files, make_folder, write_file

VERSION = 1
LARGEST_SETTINGS, LARGEST_WEIGHTS = 2**24, 2**33  # bytes
DEEPEST_NESTING = 8
# By a setting's name, wherever it stands. An integer range takes whole numbers only.
RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(["width", "widths", "text_width", "head_width", "condition_width", "reader_width"], (1, 4096)),
    **dict.fromkeys(["depth", "reader_depth", "blocks"], (1, 64)),
    "plan_size": (1, 4096),
    **dict.fromkeys(["hair_children", "face_children", "collar_children", "hand_children", "children"], (1, 64)),
    **dict.fromkeys(["slot_code", "style_code"], (1, 256)),
    "voxel_width": (0, 256),
    "window": (16, 1024),
    "side": (2, 64),
    "frames": (1, 256),
    "fps": (0.1, 240.0),
    "signal": (0.001, 1000.0),
    "steps": (1, 1000),
    "guidance": (0, 30.0),
    "guide_until": (0, 1.0),
    "skew": (0.25, 4.0),
}
_SPARE = 4  # loading may register a parameter more than once
_DAMAGE: tuple[type[Exception], ...]
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError)
_DAMAGE += (SafetensorError, zlib.error)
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
    """An earlier model there is replaced whole or not at all."""
    make_folder(folder)
    checksums = {}
    with atomic_files(folder / "model.json") as new:
        for name, tensors in weights.items():
            contents = save({key: tensor.contiguous() for key, tensor in tensors.items()})
            checksums[name] = zlib.crc32(contents)
            write_file(new / f"{name}.safetensors", contents)
        text = json.dumps({"version": VERSION, **settings, "crc32": checksums}, indent=2)
        write_file(new / "model.json", f"{text}\n".encode())


@contextmanager
def open_model(folder: Path, packing: int = 1) -> Iterator[tuple[dict[str, Any], Weights]]:
    """Settings and weights. Whatever goes wrong while they are put to use is reported as a damaged model.

    One stored number may stand for up to `packing` parameters.
    """
    if not os.path.isfile(folder / "model.json"):  # noqa: PTH113 (pathlib's raises for a name that is too long)
        raise HumanDiffError(f"There is no model in {folder}. Give a folder that `humandiff train` has finished.")
    try:
        settings = _read_settings(folder / "model.json")
        weights = _read_weights(folder, settings["crc32"])
        stored = sum(each.numel() for file in weights.values() for each in file.values())
        with _parameters_within(_SPARE * packing * stored):
            yield settings, weights
    except _DAMAGE as error:
        cause = f"{type(error).__name__}: {str(error)[:200].partition(chr(10))[0]}"
        raise HumanDiffError(f"The model in {folder} is damaged ({cause}). Reinstall it or copy it again.") from error


def check_setting(where: str, name: str, value: Any) -> None:
    """Refuse a size or a sampler's setting that is outside its range."""
    if name in RANGES:
        low, high = RANGES[name]
        whole = isinstance(high, int)
        if type(value) not in ((int,) if whole else (int, float)) or not low <= value <= high:
            kind = "a whole number" if whole else "a number"
            raise HumanDiffError(f"{where} is {value!r:.40}. Make it {kind} from {low:g} to {high:g}.")


def _read_settings(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_SETTINGS:
        raise ValueError(f"model.json is over {LARGEST_SETTINGS >> 20} MB")
    try:
        settings: dict[str, Any] = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise HumanDiffError(f"{path} is not valid JSON ({error}). Correct it, or copy it again.") from error
    if type(settings["version"]) is not int:
        raise ValueError("its version is not a whole number")
    if settings["version"] > VERSION:
        raise HumanDiffError(f"The model in {path.parent} is of version {settings['version']}. Upgrade humandiff.")
    texts = [settings.get(name, "") for name in ("architecture", "name", "text_encoder")] + settings.get("words", [])
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("its name, architecture, text_encoder or a word is not text")
    _check_settings(path, {name: value for name, value in settings.items() if name not in ("words", "crc32")}, [])
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise ValueError(f"it gives {repeated[0]!r:.40} twice")
    return dict(pairs)


def _check_settings(path: Path, settings: Mapping[str, Any], above: list[str]) -> None:
    if len(above) >= DEEPEST_NESTING:
        raise ValueError(f"model.json is nested over {DEEPEST_NESTING} deep")
    for name, value in settings.items():
        for each in value if isinstance(value, list) and name in ("widths", "blocks") else [value]:
            if name != "steps" or "sampling" in above:
                check_setting(f"{path}: {'.'.join([*above, name])!r:.80}", name, each)
        if isinstance(value, dict):
            _check_settings(path, value, [*above, name])


def _read_weights(folder: Path, checksums: Mapping[str, int]) -> Weights:
    paths = {name: folder / f"{name}.safetensors" for name in checksums}
    if any(path.parent != folder or not path.is_file() for path in paths.values()):
        raise ValueError(f"it lacks one of {', '.join(path.name for path in paths.values())}")
    if sum(path.stat().st_size for path in paths.values()) > LARGEST_WEIGHTS:
        raise ValueError(f"its weights are over {LARGEST_WEIGHTS >> 30} GB")
    weights = {}
    for name, path in paths.items():
        contents = path.read_bytes()
        if zlib.crc32(contents) != checksums[name]:
            raise ValueError(f"{path.name} fails its checksum")
        weights[name] = load(contents)
    return weights


@contextmanager
def _parameters_within(most: int) -> Iterator[None]:
    """Stop building networks as soon as they outgrow the weights that are to fill them."""
    thread = threading.get_ident()

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal most
        if threading.get_ident() == thread and (most := most - parameter.numel()) < 0:
            raise ValueError("model.json declares larger networks than its files hold")

    with register_module_parameter_registration_hook(count):
        yield
