"""Every model's presets, and TOML files that change one."""

from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from humandiff.diffusion import SamplingSettings
from humandiff.errors import HumanDiffError
from humandiff.model_folder import check_setting
from humandiff_training.detail import config as detail
from humandiff_training.rigged import config as rigged
from humandiff_training.tables import read_toml
from humandiff_training.unet4d import config as unet4d

Config = rigged.RiggedConfig | unet4d.UNet4DConfig | detail.DetailConfig
PRESETS: dict[str, Config] = {**rigged.PRESETS, **unet4d.PRESETS, **detail.PRESETS}


def read_config(name: str) -> Config:
    if name in PRESETS:
        return PRESETS[name]
    try:
        changes = read_toml(Path(name))
    except OSError as error:
        raise HumanDiffError(
            f"{name} is neither a preset nor a readable file. Give a .toml file or one of {', '.join(PRESETS)}."
        ) from error
    preset = changes.pop("preset", "rigged")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise HumanDiffError(f"{name} starts from the preset {preset!r}. Choose one of {', '.join(PRESETS)}.")
    return _changed(PRESETS[preset], changes, f"{name}: ")


def _changed(settings: Any, changes: dict[str, Any], where: str) -> Any:
    names, values = [each.name for each in fields(settings)], {}
    for name, value in changes.items():
        if name not in names:
            raise HumanDiffError(f"{where}{repr(name)[1:-1]} is not a setting. Choose from {', '.join(names)}.")
        current = getattr(settings, name)
        if is_dataclass(current) and isinstance(value, dict):
            values[name] = _changed(current, value, f"{where}{name}.")
        elif isinstance(current, tuple | list):
            if not (isinstance(value, list) and value and all(type(each) is int and each > 0 for each in value)):
                raise HumanDiffError(f"{where}{name} is {value!r}. Give positive whole numbers, like {list(current)}.")
            for each in value:
                _check_number(settings, name, each, where)
            values[name] = tuple(value)
        elif type(value) is type(current) or (type(value), type(current)) == (int, float):
            if type(value) in (int, float):
                _check_number(settings, name, value, where)
            values[name] = type(current)(value)
        else:
            expected = "a [table]" if is_dataclass(current) else f"a value like {current!r}"
            raise HumanDiffError(f"{where}{name} is {value!r}. Give {expected}.")
    try:
        return replace(settings, **values)
    except HumanDiffError as error:  # the settings disagree with one another
        raise HumanDiffError(f"{where.partition(': ')[0]}: {error}") from error


def _check_number(settings: Any, name: str, value: float, where: str) -> None:
    if not (0 < value < _LARGEST_NUMBER or (value == 0 and name in _MAY_BE_ZERO)):
        raise HumanDiffError(f"{where}{name} is {value}. Make it positive, and under {_LARGEST_NUMBER:,}.")
    if name in _MULTIPLES and value % _MULTIPLES[name]:
        raise HumanDiffError(f"{where}{name} is {value}. Make it a multiple of {_MULTIPLES[name]}.")
    if name != "steps" or isinstance(settings, SamplingSettings):  # or the finished model could not be loaded
        check_setting(f"{where}{name}", name, value)


_LARGEST_NUMBER = 2**32
_MULTIPLES = {"width": 32, "window": 16}
_MAY_BE_ZERO = (
    "weight",
    "cube_weight",
    "posed_figures",
    "previews",
    "voxel_width",
    "seed",
    "warmup_steps",
    "weight_decay",
    "final_learning_rate",
    "guide_until",
    "tolerance",
)
