"""From a prompt to a clip."""

from collections.abc import Callable
from numbers import Integral
from pathlib import Path

import torch

from humandiff.clip import Clip
from humandiff.devices import find_device
from humandiff.errors import HumanDiffError
from humandiff.model_folder import open_model
from humandiff.request import HIGHEST_FPS, LONGEST_SECONDS, check_request
from humandiff.rigged import model as rigged
from humandiff.text import TextEncoder
from humandiff.unet4d import model as unet4d

MODELS = ("rigged",)
_BUNDLED = Path(__file__).parent / "weights"
_SECONDS, _FPS = 4.0, 30.0
_INTERPOLATION = 8  # the paper's W
Model = rigged.RiggedModel | unet4d.UNet4DModel
_ARCHITECTURES: dict[str, type[Model]] = {
    rigged.ARCHITECTURE: rigged.RiggedModel,
    unet4d.ARCHITECTURE: unet4d.UNet4DModel,
}


class Generator:
    def __init__(self, name: str, model: Model, encoder: TextEncoder) -> None:
        self.name, self.model, self.encoder = name, model, encoder

    @property
    def stores_frames(self) -> bool:
        """Whether its clips are stored frames of one length, and not rigged."""
        return isinstance(self.model, unet4d.UNet4DModel)

    @property
    def longest_seconds(self) -> float:
        if isinstance(self.model, unet4d.UNet4DModel):
            return self.model.network.frames / self.model.fps
        return LONGEST_SECONDS

    @torch.no_grad()
    def generate(
        self,
        prompt: str,
        seed: int = 0,
        seconds: float | None = None,  # 4, or all that a model of stored frames makes
        fps: float | None = None,  # 30, or as `interpolation` gives
        on_progress: Callable[[float], None] | None = None,  # gets 0..1 after each step, and aborts by raising
        interpolation: int | None = None,  # Eq. 10's W, for a model of stored frames: 8. It overrides `fps`
    ) -> Clip:
        """The clip's tensors are on the CPU, wherever the networks ran."""
        if seconds is None:
            seconds = self.longest_seconds if self.stores_frames else _SECONDS
        check_request(prompt, seed, seconds, _FPS if fps is None else fps)
        seed, on_progress = int(seed), on_progress or (lambda _: None)
        if isinstance(self.model, rigged.RiggedModel):
            if interpolation is not None:
                raise HumanDiffError(f"The model {self.name} is rigged, and interpolates nothing. Give a frame rate.")
            fps = float(fps or _FPS)
            canonical, skinning = self.model.sample(self.encoder.encode(prompt), seed, seconds, fps, on_progress)
            return Clip(canonical, skinning, fps, prompt, {"look": seed, "motion": seed}, self.name)

        if seconds > self.longest_seconds + 1e-4:
            raise HumanDiffError(
                f"The model {self.name} makes clips of {self.longest_seconds:g} seconds, not {seconds:g}. "
                "Ask for that duration or less."
            )
        if interpolation is not None or fps is None:
            fps = _interpolated_fps(self.model.fps, _INTERPOLATION if interpolation is None else interpolation)
        canonical, frames = self.model.sample(self.encoder.encode(prompt), seed, on_progress)
        frames = frames.interpolated(fps / self.model.fps).first(max(round(seconds * fps), 1))
        return Clip(canonical, frames, float(fps), prompt, {"look": seed, "motion": seed}, self.name)


def _interpolated_fps(stored_fps: float, interpolation: int) -> float:
    """W counts both ends of an interval, so 2 adds no frames. Nor does 1, for which Eq. 10 is not defined."""
    most = int(HIGHEST_FPS / stored_fps) + 1
    if not isinstance(interpolation, Integral) or not 1 <= interpolation <= most:
        raise HumanDiffError(f"The interpolation cannot be {interpolation}. Choose a whole number from 1 to {most}.")
    return stored_fps * max(interpolation - 1, 1)


def load(model: str | Path | None = None, device: str | torch.device = "cpu") -> Generator:
    """A bundled model by name, or a folder that `humandiff train` wrote. The first call downloads CLIP (605 MB)."""
    device = find_device(device)
    model = MODELS[0] if model is None else model
    folder = _BUNDLED / model if model in MODELS else Path(model)
    with open_model(folder) as (settings, weights):
        if settings["architecture"] not in _ARCHITECTURES:
            raise HumanDiffError(f"{folder} holds a {settings['architecture']!r} model. Upgrade humandiff to use it.")
        name, repository = settings["name"], settings["text_encoder"]
        restored = _ARCHITECTURES[settings["architecture"]].restore(settings, weights, device)
    return Generator(name, restored, TextEncoder(repository, device))
