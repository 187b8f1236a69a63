"""The refinement's presets."""

from dataclasses import dataclass, field

from humandiff.detail.network import SplitSettings
from humandiff_training.trainer import TrainerSettings


@dataclass(frozen=True)
class DetailConfig:
    figures: int = 500
    views: int = 15  # of each figure
    size: int = 224  # pixels
    network: SplitSettings = field(default_factory=SplitSettings)
    training: TrainerSettings = field(
        default_factory=lambda: TrainerSettings(
            6500, 4, 3e-3, 1e-4, warmup_steps=50, weight_decay=0.02, ema_decay=0.99, checkpoint_every=500, muon=True
        )
    )


PRESETS = {
    "detail": DetailConfig(),
    "detail-tiny": DetailConfig(
        figures=2,
        views=8,
        size=96,
        network=SplitSettings(width=32, depth=1, slot_code=4, style_code=4),
        training=TrainerSettings(40, 2, 1e-2, 1e-3, warmup_steps=2, ema_decay=0.5, log_every=10),
    ),
}
