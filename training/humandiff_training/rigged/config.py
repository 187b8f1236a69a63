"""The settings of a `rigged` run, and its presets."""

from dataclasses import dataclass, field

from humandiff.rigged.code_denoiser import CodeSettings
from humandiff.rigged.model import RiggedSampling
from humandiff.rigged.motion_denoiser import MotionSettings
from humandiff.text import DEFAULT_ENCODER
from humandiff_training.rigged.codec_fitting import CodecSettings
from humandiff_training.trainer import TrainerSettings


@dataclass(frozen=True)
class RiggedConfig:
    captions: int  # each takes about 5 kB of memory
    motion_training: TrainerSettings
    look_training: TrainerSettings
    plan_training: TrainerSettings
    text_encoder: str = DEFAULT_ENCODER
    previews: bool = True
    codec: CodecSettings = field(default_factory=CodecSettings)
    motion: MotionSettings = field(default_factory=MotionSettings)
    look: CodeSettings = field(default_factory=CodeSettings)
    plan: CodeSettings = field(default_factory=CodeSettings)
    sampling: RiggedSampling = field(default_factory=RiggedSampling)


def _muon(steps: int, batch_size: int) -> TrainerSettings:
    return TrainerSettings(steps, batch_size, 3e-3, warmup_steps=100, log_every=50, checkpoint_every=500, muon=True)


def _tiny(steps: int, batch_size: int) -> TrainerSettings:
    return TrainerSettings(steps, batch_size, 5e-3, warmup_steps=10, log_every=20, checkpoint_every=steps // 2)


PRESETS = {
    "rigged": RiggedConfig(
        160_000,
        _muon(12_000, 64),
        _muon(3000, 96),
        _muon(2500, 96),
        motion=MotionSettings(width=192, depth=5),
        look=CodeSettings(width=160),
        plan=CodeSettings(width=160, depth=3),
    ),
    "rigged-gpu": RiggedConfig(
        1_000_000,
        TrainerSettings(14_000, 768, 2e-3, checkpoint_every=2000, muon=True),
        TrainerSettings(14_000, 1024, 2e-3, checkpoint_every=2000, muon=True),
        TrainerSettings(8000, 1024, 2e-3, checkpoint_every=2000, muon=True),
    ),
    "rigged-tiny": RiggedConfig(
        300,
        _tiny(160, 16),
        _tiny(300, 32),
        _tiny(160, 32),
        codec=CodecSettings(body_components=6, most_components=12),
        motion=MotionSettings(width=64, depth=2, window=64, plan_size=8),
        look=CodeSettings(width=64, depth=2, reader_width=64, reader_depth=1),
        plan=CodeSettings(width=64, depth=1, reader_width=64, reader_depth=1),
    ),
}
