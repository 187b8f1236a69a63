"""The settings of a `unet4d` run, and its presets."""

from dataclasses import dataclass, field, replace

from humandiff.diffusion import SamplingSettings
from humandiff.errors import HumanDiffError
from humandiff.figure import CUBE_SIDE
from humandiff.text import DEFAULT_ENCODER
from humandiff.unet4d.network import NetworkSettings
from humandiff_training.trainer import TrainerSettings
from humandiff_training.unet4d.perceptual import VGG_16
from humandiff_training.unet4d.rendered_loss import RenderedSettings
from humandiff_training.unet4d.structuring import Structure

_PAPER_TRAINING = TrainerSettings(
    200_000, 8, 5e-5, 1e-6, warmup_steps=0, weight_decay=0.0, ema_decay=0.9999, checkpoint_every=2000, pieces=8
)


@dataclass(frozen=True)
class UNet4DConfig:
    """The defaults are the paper's."""

    structure: Structure = field(default_factory=Structure)
    clips: int = 60_000  # the most that are trained on
    posed_figures: int = 0  # if set, clips are not read from disk but posed on the device, from this many figures
    statistics_clips: int = 60_000
    text_encoder: str = "timm/vit_large_patch14_clip_224.openai"
    network: NetworkSettings = field(default_factory=NetworkSettings)
    cube_weight: float = 1.0  # of Eq. 6; 0 in Table 2
    position_weight: float = 1.0  # of the positions within Eq. 6
    noise_spread: float = 1.0  # multiplies the log signal-to-noise ratios that training draws
    rendered: RenderedSettings = field(default_factory=RenderedSettings)
    pretraining: bool = True  # Table 6
    spatial_training: TrainerSettings = _PAPER_TRAINING
    temporal_training: TrainerSettings = replace(_PAPER_TRAINING, steps=100_000, seed=1)  # noqa: RUF009
    activation_checkpointing: bool = True
    sampling: SamplingSettings = field(default_factory=lambda: SamplingSettings(50, 3.5, 0.0))
    previews: int = 4  # captions shown at each checkpoint

    def __post_init__(self) -> None:
        side, cell = self.structure.side, self.network.coarsest_cell
        if side % cell:
            raise HumanDiffError(f"The network cannot halve a cube of side {side}. Make it a multiple of {cell}.")
        if self.posed_figures and (self.structure.layout, side) != ("template", CUBE_SIDE):
            raise HumanDiffError(f'Posed figures need layout "template" and side {CUBE_SIDE}. Set posed_figures = 0.')
        if not (self.cube_weight or (self.rendered.weight and self.renders_in(first_stage=self.pretraining))):
            raise HumanDiffError("A stage has no loss. Make cube_weight positive, or render in both stages.")

    def renders_in(self, first_stage: bool) -> bool:
        return self.rendered.weight > 0 and (self.rendered.in_first_stage or not first_stage)


_QUICK_NETWORK = NetworkSettings(
    widths=(96, 192),
    blocks=(1, 2),
    kernels=(3, 1),
    attention_levels=1,
    head_width=32,
    condition_width=192,
    group_norm=False,
    residual_resizing=False,
    patch=2,
    voxel_width=64,
    signal=0.04,
)
_QUICK_TRAINING = TrainerSettings(6000, 128, 2e-3, 4e-4, 100, 0.02, 0.997, muon=True)
_TINY_TRAINING = TrainerSettings(300, 16, 6e-3, 1e-3, 20, 0.0, 0.98, log_every=20, checkpoint_every=150, muon=True)

PRESETS = {
    "unet4d-paper": UNet4DConfig(),
    "unet4d-small": UNet4DConfig(
        structure=Structure(frames=10, layout="template", in_place=True),
        posed_figures=1000,
        statistics_clips=1024,
        text_encoder=DEFAULT_ENCODER,
        network=_QUICK_NETWORK,
        position_weight=4.0,
        noise_spread=1.35,
        rendered=RenderedSettings(
            weight=2.0,
            size=320,
            patch=32,
            vgg=VGG_16,
            vgg_blocks=2,
            most_patches=256,
            share=1 / 6,
            in_first_stage=False,
        ),
        spatial_training=_QUICK_TRAINING,
        temporal_training=replace(
            _QUICK_TRAINING, batch_size=12, learning_rate=1.2e-3, final_learning_rate=1e-5, seed=1
        ),
        activation_checkpointing=False,
        sampling=SamplingSettings(30, 2.0, 0.3),
    ),
    "unet4d-tiny": UNet4DConfig(
        structure=Structure(side=8, frames=4, in_place=True),
        clips=8,
        text_encoder=DEFAULT_ENCODER,
        network=replace(_QUICK_NETWORK, widths=(64, 64), blocks=(1, 1), kernels=(1, 1), condition_width=64, signal=0.2),
        position_weight=4.0,
        rendered=RenderedSettings(size=48, patch=16, vgg=VGG_16, vgg_blocks=2, most_patches=4, share=0.125),
        spatial_training=_TINY_TRAINING,
        temporal_training=replace(_TINY_TRAINING, batch_size=8, final_learning_rate=1e-5, seed=1),
        activation_checkpointing=False,
        sampling=SamplingSettings(12, 1.5, 0.3),
    ),
}
