"""A `rigged` run's folder: what its stages have left there."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff.rigged.code_denoiser import CodeDenoiser
from humandiff.rigged.codec import Codec
from humandiff.rigged.look import look_parts
from humandiff.rigged.motion_denoiser import MotionDenoiser, plan_parts
from humandiff_training.checkpoint import finished_network
from humandiff_training.rigged.config import RiggedConfig
from humandiff_training.trainer import TrainerSettings


class Stages:
    def __init__(self, config: RiggedConfig, folder: Path) -> None:
        self.config, self.folder = config, folder

    def training(self, stage: str) -> TrainerSettings:
        settings: TrainerSettings = getattr(self.config, f"{stage}_training")
        return settings

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def write(self, name: str, tensors: Mapping[str, Tensor]) -> None:  # name: "stage/file"
        make_folder(self._path(name).parent)
        with atomic_path(self._path(name)) as temporary:
            temporary.write_bytes(save({key: tensor.contiguous() for key, tensor in tensors.items()}))

    def read(self, name: str) -> dict[str, Tensor]:
        path = self._path(name)
        try:
            return load(path.read_bytes())
        except (OSError, SafetensorError) as error:
            raise HumanDiffError(f"Cannot read {path}. Delete {path.parent} and run that stage.") from error

    @cached_property
    def codec(self) -> Codec:
        return Codec.from_tensors(self.read("codec/decoder"))

    def part_sizes(self, stage: str) -> list[int]:
        return (
            look_parts(self.read("codec/codes")["sizes"].tolist())
            if stage == "look"
            else plan_parts(self.config.motion)
        )

    def finished(self, stage: str) -> nn.Module | None:
        settings = asdict(getattr(self.config, stage))
        network = MotionDenoiser(**settings) if stage == "motion" else CodeDenoiser(self.part_sizes(stage), **settings)
        return finished_network(self.folder / stage, network, self.training(stage).steps)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"
