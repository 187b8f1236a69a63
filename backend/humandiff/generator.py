"""From a prompt to a clip."""

from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Unpack, overload

import torch

from humandiff import lexicon
from humandiff.clip import Clip
from humandiff.devices import find_device
from humandiff.directing.brief import RiggedOptions, write_brief
from humandiff.directing.clips import direct
from humandiff.errors import HumanDiffError
from humandiff.model_folder import open_model
from humandiff.request import HIGHEST_FPS, LARGEST_SEED, LONGEST_SECONDS, SHORTEST_SECONDS, check_detail, check_request
from humandiff.rigged import model as rigged
from humandiff.text import TextEncoder
from humandiff.unet4d import model as unet4d

MODELS = ("rigged",)
_BUNDLED = Path(__file__).parent / "weights"
_INTERPOLATION = 8  # the paper's W
Model = rigged.RiggedModel | unet4d.UNet4DModel
Progress = Callable[[float], None]
_ARCHITECTURES: dict[str, type[Model]] = {
    rigged.ARCHITECTURE: rigged.RiggedModel,
    unet4d.ARCHITECTURE: unet4d.UNet4DModel,
}


class Generator:
    def __init__(
        self,
        name: str,
        model: Model,
        encoder: TextEncoder,
        words: Sequence[str] | None = None,
        folder: Path | None = None,
        detail: str | None = "standard",
    ) -> None:
        self.name, self.model, self.encoder = name, model, encoder
        self._words, self._folder, self._detail = words, folder, detail

    @property
    def stores_frames(self) -> bool:
        """Whether its clips are stored frames of one length, and not rigged."""
        return isinstance(self.model, unet4d.UNet4DModel)

    @property
    def longest_seconds(self) -> float:
        if isinstance(self.model, unet4d.UNet4DModel):
            return self.model.network.frames / self.model.fps
        return LONGEST_SECONDS

    def unknown_words(self, prompt: str) -> list[str]:
        """What the model has not learnt and cannot honour, as it was typed. Empty for a model with no word list."""
        return [] if self._words is None else lexicon.unknown_words(prompt, self._words)

    @overload
    def generate(
        self,
        prompt: str,
        seed: int = ...,
        seconds: float | None = ...,
        fps: float | None = ...,
        on_progress: Progress | None = ...,
        interpolation: int | None = ...,
        *,
        count: None = ...,
        detail: str | None = ...,
        **options: Unpack[RiggedOptions],
    ) -> Clip: ...

    @overload
    def generate(
        self,
        prompt: str,
        seed: int = ...,
        seconds: float | None = ...,
        fps: float | None = ...,
        on_progress: Progress | None = ...,
        interpolation: int | None = ...,
        *,
        count: int,
        detail: str | None = ...,
        **options: Unpack[RiggedOptions],
    ) -> list[Clip]: ...

    def generate(
        self,
        prompt: str,
        seed: int = 0,
        seconds: float | None = None,  # 4 for each action; or all of a kept motion, or of a model's stored frames
        fps: float | None = None,  # 30; or a kept clip's, or as `interpolation` gives
        on_progress: Progress | None = None,  # gets 0..1 after each step, and aborts by raising
        interpolation: int | None = None,  # Eq. 10's W, for a model of stored frames: 8. It overrides `fps`
        *,
        count: int | None = None,  # a list of clips, for the seeds from `seed` on
        detail: str | None = None,  # "standard" or "high"; by default as `load` was told
        **options: Unpack[RiggedOptions],
    ) -> Clip | list[Clip]:
        """A clip's tensors are on the CPU, wherever the networks ran."""
        people = 1 if count is None else count
        check_request(
            prompt, seed, SHORTEST_SECONDS if seconds is None else seconds, 30 if fps is None else fps, people
        )
        check_detail(detail := self._detail if detail is None else detail)
        seeds = [(int(seed) + person) % (LARGEST_SEED + 1) for person in range(people)]
        on_progress = on_progress or (lambda _: None)
        with torch.no_grad():
            if isinstance(self.model, unet4d.UNet4DModel):
                if given := [name for name, value in options.items() if value is not None and value is not False]:
                    raise HumanDiffError(f"The model {self.name} stores frames. Use a rigged model for {given[0]}.")
                if detail == "high":
                    raise HumanDiffError(f"The model {self.name} stores frames. Use a rigged model for high detail.")
                clips = self._stored_frames(self.model, prompt, seeds, seconds, fps, on_progress, interpolation)
            elif interpolation is not None:
                raise HumanDiffError(f"The model {self.name} is rigged, and interpolates nothing. Give a frame rate.")
            else:
                brief = write_brief(prompt, seconds, fps, self.model.codec, **options)
                check_request(prompt, seed, brief.seconds, brief.shot.fps, people)
                made = direct(self.model, self.encoder, self.name, brief, seeds, on_progress)
                clips = [self._detailed(clip, detail, is_kept=brief.look is not None) for clip in made]
        return clips[0] if count is None else clips

    def _detailed(self, clip: Clip, detail: str | None, is_kept: bool) -> Clip:
        """Unless a level is asked for, a kept person stays as they are, and a new one is refined if they can be."""
        if detail == "standard" or (detail is None and is_kept):
            return clip
        from humandiff.detail.refiner import load_refiner  # standard detail does not wait for its imports

        refiner = load_refiner(self._folder)
        return refiner.refine(clip) if detail == "high" or refiner.knows(clip) else clip

    def _stored_frames(
        self,
        model: unet4d.UNet4DModel,
        prompt: str,
        seeds: Sequence[int],
        seconds: float | None,
        fps: float | None,
        on_progress: Progress,
        interpolation: int | None,
    ) -> list[Clip]:
        seconds = self.longest_seconds if seconds is None else seconds
        if seconds > self.longest_seconds + 1e-4:
            raise HumanDiffError(
                f"The model {self.name} makes clips of {self.longest_seconds:g} seconds, not {seconds:g}. "
                "Ask for that duration or less."
            )
        if interpolation is not None or fps is None:
            fps = _interpolated_fps(model.fps, _INTERPOLATION if interpolation is None else interpolation)
        text, clips = self.encoder.encode(prompt), list[Clip]()
        for seed in seeds:
            canonical, frames = model.sample(text, seed, lambda share: on_progress((len(clips) + share) / len(seeds)))
            frames = frames.interpolated(fps / model.fps).first(max(round(seconds * fps), 1))
            clips.append(Clip(canonical, frames, float(fps), prompt, {"look": seed, "motion": seed}, self.name))
        return clips


def _interpolated_fps(stored_fps: float, interpolation: int) -> float:
    """W counts both ends of an interval, so 2 adds no frames. Nor does 1, for which Eq. 10 is not defined."""
    most = int(HIGHEST_FPS / stored_fps) + 1
    if not isinstance(interpolation, Integral) or not 1 <= interpolation <= most:
        raise HumanDiffError(f"The interpolation cannot be {interpolation}. Choose a whole number from 1 to {most}.")
    return stored_fps * max(interpolation - 1, 1)


def load(model: str | Path | None = None, device: str | torch.device = "cpu", detail: str | None = None) -> Generator:
    """A bundled model by name, or a folder that `humandiff train` wrote. The first call downloads CLIP (605 MB).

    `detail` is the level that `generate` gives unless it is asked for another. None is high wherever that can be had.
    """
    check_detail(detail)
    device = find_device(device)
    model = MODELS[0] if model is None else model
    folder = _BUNDLED / model if model in MODELS else Path(model)
    with open_model(folder) as (settings, weights):
        if settings["architecture"] == "detail":
            raise HumanDiffError(f"{folder} holds only a refinement. Give the rigged model's folder, which holds it.")
        if settings["architecture"] not in _ARCHITECTURES:
            raise HumanDiffError(f"{folder} holds a {settings['architecture']!r} model. Upgrade humandiff to use it.")
        name, repository = settings["name"], settings["text_encoder"]
        words = tuple(settings["words"]) if "words" in settings else None
        restored = _ARCHITECTURES[settings["architecture"]].restore(settings, weights, device)
    return Generator(name, restored, TextEncoder(repository, device), words, folder, detail)
