"""The refinement's presets."""

from dataclasses import dataclass, field

from humandiff.detail.network import SplitSettings
from humandiff_training.trainer import TrainerSettings


def muon_training(steps: int, batch_size: int, rate: float, decay: float) -> TrainerSettings:
    return TrainerSettings(steps, batch_size, rate, 1e-4, 50, decay, ema_decay=0.99, checkpoint_every=500, muon=True)


@dataclass(frozen=True)
class DetailConfig:
    figures: int = 500
    views: int = 10  # of each figure
    size: int = 224  # pixels
    portraits: int = 14  # of each figure: small squares of a much larger picture
    portrait_size: int = 192  # pixels
    network: SplitSettings = field(default_factory=SplitSettings)
    training: TrainerSettings = field(default_factory=lambda: muon_training(16_000, 3, 2e-3, 0.003))


PRESETS = {
    "detail": DetailConfig(),
    "detail-tiny": DetailConfig(
        figures=2,
        views=8,
        size=96,
        portraits=4,
        portrait_size=64,
        network=SplitSettings(8, 8, 6, 6, width=32, depth=1, slot_code=4, style_code=4),
        training=TrainerSettings(40, 2, 1e-2, 1e-3, warmup_steps=2, ema_decay=0.5, log_every=10),
    ),
}
