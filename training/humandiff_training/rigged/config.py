"""The settings of a `rigged` run, and its presets."""

from dataclasses import dataclass, field

from humandiff.diffusion import SamplingSettings
from humandiff.rigged.look import LookSettings
from humandiff.rigged.motion_denoiser import MotionSettings
from humandiff.text import DEFAULT_ENCODER
from humandiff_training.rigged.codec_fitting import CodecSettings
from humandiff_training.trainer import TrainerSettings


@dataclass(frozen=True)
class RiggedConfig:
    look_captions: int  # each takes about 30 kB of the training device's memory
    motion_captions: int
    look_training: TrainerSettings
    motion_training: TrainerSettings
    text_encoder: str = DEFAULT_ENCODER
    previews: bool = True
    codec: CodecSettings = field(default_factory=CodecSettings)
    look: LookSettings = field(default_factory=LookSettings)
    motion: MotionSettings = field(default_factory=MotionSettings)
    look_sampling: SamplingSettings = field(default_factory=lambda: SamplingSettings(28, 2.5, 0.3))
    motion_sampling: SamplingSettings = field(default_factory=lambda: SamplingSettings(16, 3.5, 0.3, 2.0))


PRESETS = {
    "rigged": RiggedConfig(
        20_000,
        11_000,
        TrainerSettings(5500, 96, 3e-3, warmup_steps=100, checkpoint_every=500, muon=True),
        TrainerSettings(5000, 40, 3e-3, warmup_steps=100, checkpoint_every=500, muon=True),
        look=LookSettings(width=160),
        motion=MotionSettings(width=192, depth=4),
    ),
    "rigged-gpu": RiggedConfig(
        250_000,
        250_000,
        TrainerSettings(14_000, 1024, 2e-3, checkpoint_every=2000, muon=True),
        TrainerSettings(14_000, 768, 2e-3, checkpoint_every=2000, muon=True),
    ),
    "rigged-tiny": RiggedConfig(
        300,
        300,
        TrainerSettings(400, 32, 3e-3, warmup_steps=20, log_every=20, checkpoint_every=200),
        TrainerSettings(200, 16, 3e-3, warmup_steps=20, log_every=20, checkpoint_every=100),
        codec=CodecSettings(body_components=6, most_components=12),
        look=LookSettings(width=64, depth=2),
        motion=MotionSettings(width=64, depth=2, window=64),
    ),
}
