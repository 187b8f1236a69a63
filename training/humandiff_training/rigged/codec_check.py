"""How well held-out figures survive the codec. No denoiser can do better."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from humandiff.camera import orbit_camera
from humandiff.files import atomic_path
from humandiff.rendering import render
from humandiff.rigged.codec import Codec
from humandiff.sheet import contact_sheet
from humandiff_training.dataset import Dataset

_SIZE = 512
_AZIMUTHS = (0, 120, 240)
_SHOWN = 6


def check_codec(codec: Codec, codes: Tensor, dataset: Dataset, indices: Sequence[int], sheet: Path) -> dict[str, float]:
    """PSNR in dB over the figure's own pixels, and a sheet of originals beside their decoded twins."""
    scores = []
    rows: list[list[np.ndarray]] = []
    for index in indices:
        palette = torch.tensor(dataset.entries[index].palette)
        pair = [figure.gaussians(palette) for figure in (dataset.figure(index)[0], codec.decode(codes[index]))]
        errors = []
        for azimuth in _AZIMUTHS:
            camera = orbit_camera((0, 0, 0.95), 3.9, azimuth, _SIZE, _SIZE, fov_degrees=30)
            images, alphas = map(torch.stack, zip(*(render(gaussians, camera) for gaussians in pair), strict=True))
            images = images + 0.5 * (1 - alphas[..., None])  # over grey, where black clothes have an outline too
            errors.append((images[0] - images[1])[alphas.amax(0) > 0.5].square().mean())
            if azimuth == 0 and len(rows) < _SHOWN:
                rows.append(list((images[:, :, _SIZE // 5 : -_SIZE // 5].clamp(0, 1) * 255).byte().numpy()))
        scores.append(-10 * torch.stack(errors).mean().log10().item())
    with atomic_path(sheet) as temporary:
        contact_sheet(rows, [f"original, decoded: {score:.1f} dB" for score in scores[:_SHOWN]], 3).save(temporary)
    return {"figures": len(scores), "mean_psnr": sum(scores) / len(scores), "worst_psnr": min(scores)}
