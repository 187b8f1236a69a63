"""From a prompt to a clip."""

from collections.abc import Callable
from pathlib import Path

import torch

from humandiff.clip import Clip
from humandiff.devices import find_device
from humandiff.errors import HumanDiffError
from humandiff.model_folder import open_model
from humandiff.request import check_request
from humandiff.rigged.model import ARCHITECTURE, RiggedModel
from humandiff.text import TextEncoder

MODELS = ("rigged",)
_BUNDLED = Path(__file__).parent / "weights"


class Generator:
    stores_frames = False

    def __init__(self, name: str, model: RiggedModel, encoder: TextEncoder) -> None:
        self.name, self.model, self.encoder = name, model, encoder

    @torch.no_grad()
    def generate(
        self,
        prompt: str,
        seed: int = 0,
        seconds: float = 4.0,
        fps: float = 30.0,
        on_progress: Callable[[float], None] | None = None,  # gets 0..1 after each step, and aborts by raising
    ) -> Clip:
        """The clip's tensors are on the CPU, wherever the networks ran."""
        check_request(prompt, seed, seconds, fps)
        text = self.encoder.encode(prompt)
        canonical, deformation = self.model.sample(text, int(seed), seconds, fps, on_progress or (lambda _: None))
        return Clip(canonical, deformation, float(fps), prompt, {"look": int(seed), "motion": int(seed)}, self.name)


def load(model: str | Path | None = None, device: str | torch.device = "cpu") -> Generator:
    """A bundled model by name, or a folder that `humandiff train` wrote. The first call downloads CLIP (605 MB)."""
    device = find_device(device)
    model = MODELS[0] if model is None else model
    folder = _BUNDLED / model if model in MODELS else Path(model)
    with open_model(folder) as (settings, weights):
        if settings["architecture"] != ARCHITECTURE:
            raise HumanDiffError(f"{folder} holds a {settings['architecture']!r} model. Upgrade humandiff to use it.")
        name, repository = settings["name"], settings["text_encoder"]
        restored = RiggedModel.restore(settings, weights, device)
    return Generator(name, restored, TextEncoder(repository, device))
