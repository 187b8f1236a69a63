"""A training run's settings: presets, and TOML files that change one."""

import tomllib
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from humandiff.diffusion import SamplingSettings
from humandiff.errors import HumanDiffError
from humandiff.rigged.look import LookSettings
from humandiff.rigged.motion_denoiser import MotionSettings
from humandiff.text import DEFAULT_ENCODER
from humandiff_training.rigged.codec_fitting import CodecSettings
from humandiff_training.trainer import TrainerSettings


@dataclass(frozen=True)
class RiggedConfig:
    captions: int  # each takes about 30 kB of the training device's memory
    look_training: TrainerSettings
    motion_training: TrainerSettings
    text_encoder: str = DEFAULT_ENCODER
    previews: bool = True
    codec: CodecSettings = field(default_factory=CodecSettings)
    look: LookSettings = field(default_factory=LookSettings)
    motion: MotionSettings = field(default_factory=MotionSettings)
    look_sampling: SamplingSettings = field(default_factory=lambda: SamplingSettings(20, 2.0, 0.3))
    motion_sampling: SamplingSettings = field(default_factory=lambda: SamplingSettings(12, 2.0, 0.3))


PRESETS = {
    "rigged": RiggedConfig(40_000, TrainerSettings(9000, 64), TrainerSettings(7000, 32)),
    "rigged-gpu": RiggedConfig(
        300_000,
        TrainerSettings(14_000, 1024, 1.5e-3, checkpoint_every=2000),
        TrainerSettings(14_000, 768, checkpoint_every=2000),
    ),
    "rigged-tiny": RiggedConfig(
        400,
        TrainerSettings(400, 32, 3e-3, warmup_steps=20, log_every=20, checkpoint_every=200),
        TrainerSettings(200, 16, 3e-3, warmup_steps=20, log_every=20, checkpoint_every=100),
        codec=CodecSettings(body_components=6, most_components=12, most_opacity_components=6),
        look=LookSettings(width=64, depth=2),
        motion=MotionSettings(width=64, depth=2, window=64),
    ),
}


def read_config(name: str) -> RiggedConfig:
    if name in PRESETS:
        return PRESETS[name]
    try:
        changes = tomllib.loads(Path(name).read_text("utf-8-sig"))
    except OSError as error:
        raise HumanDiffError(
            f"{name} is neither a preset nor a readable file. Give a .toml file or one of {', '.join(PRESETS)}."
        ) from error
    except ValueError as error:
        raise HumanDiffError(f"{name} is not valid UTF-8 TOML ({error}). Correct it there.") from error
    preset = changes.pop("preset", "rigged")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise HumanDiffError(f"{name} starts from the preset {preset!r}. Choose one of {', '.join(PRESETS)}.")
    return _changed(PRESETS[preset], changes, f"{name}: ")


def _changed(settings: Any, changes: dict[str, Any], where: str) -> Any:
    names, values = [each.name for each in fields(settings)], {}
    for name, value in changes.items():
        if name not in names:
            raise HumanDiffError(f"{where}{name} is not a setting. Choose from {', '.join(names)}.")
        current = getattr(settings, name)
        if is_dataclass(current) and isinstance(value, dict):
            values[name] = _changed(current, value, f"{where}{name}.")
        elif type(value) is type(current) or (type(value), type(current)) == (int, float):
            if type(value) in (int, float) and not (value > 0 or (value == 0 and name in _MAY_BE_ZERO)):
                raise HumanDiffError(f"{where}{name} is {value}. Make it positive.")
            if name in _MULTIPLES and value % _MULTIPLES[name]:
                raise HumanDiffError(f"{where}{name} is {value}. Make it a multiple of {_MULTIPLES[name]}.")
            values[name] = type(current)(value)
        else:
            expected = "a [table]" if is_dataclass(current) else f"a value like {current!r}"
            raise HumanDiffError(f"{where}{name} is {value!r}. Give {expected}.")
    return replace(settings, **values)


_MULTIPLES = {"width": 32, "window": 16}
_MAY_BE_ZERO = ("seed", "warmup_steps", "weight_decay", "final_learning_rate", "guide_until", "smoothing", "tolerance")
