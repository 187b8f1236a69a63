"""The paper's five metrics, by VBench's definitions, and the amount of motion beside them.

Of the networks that VBench uses, only DINO is on the model hub in a form that needs no code of its own.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean

import av
import cv2
import numpy as np
import open_clip
import timm
import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from humandiff.errors import HumanDiffError
from humandiff.text import DEFAULT_ENCODER, download
from humandiff_training.evaluation.adherence import Table
from humandiff_training.evaluation.cache import spread

DINO = "vit_base_patch16_224.dino"
FRAMES = 8  # that the networks see of each video
_SIDE = 224
_CLIP = "CLIP ViT-B/32"
_FLOW = "DIS optical flow"
# What each is measured with here, and what VBench uses where that differs.
_METHODS = {
    "imaging quality": (f"CLIP-IQA on {_CLIP}, {FRAMES} frames", "MUSIQ"),
    "subject consistency": (f"DINO ViT-B/16, {FRAMES} frames", "every frame"),
    "motion smoothness": (f"midpoints by {_FLOW}", "AMT-S"),
    "overall consistency": (f"{_CLIP}, mean of {FRAMES} frames", "ViCLIP"),
    "multi-view consistency": ("DINO ViT-B/16, 8 views", "the paper's views, which it does not give"),
    "dynamic degree": (_FLOW, "RAFT"),
    "flow in pixels": (f"{_FLOW}: the fastest 5% of pixels, in an eighth of a second", None),
}


class VideoMetrics:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        try:
            self._dino = timm.create_model(DINO, pretrained=True, num_classes=0).to(device).eval()
        except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
            raise HumanDiffError(
                f"Cannot download timm/{DINO} from huggingface.co ({type(error).__name__}). "
                "Check the network, or give --videos 0."
            ) from error
        _, weights = download(DEFAULT_ENCODER)
        self._clip = open_clip.create_model("ViT-B-32-quickgelu", str(weights), device=device).eval()
        self._qualities = self._read(["Good photo.", "Bad photo."])

    @torch.no_grad()
    def measure(self, video: Path, views: Path, prompt: str) -> dict[str, float]:
        frames, fps = read_video(video)
        shown = frames[spread(len(frames), FRAMES)]
        looks = self._features(
            self._clip.encode_image, shown, open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD
        )
        subject, around = (
            self._features(self._dino, pictures, timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
            for pictures in (shown, read_video(views)[0])
        )
        return {
            "imaging quality": float((100 * looks @ self._qualities.T).softmax(1)[:, 0].mean()),
            "subject consistency": consistency(subject),
            "motion smoothness": smoothness(frames),
            "overall consistency": float(normalize(looks.mean(0), dim=0) @ self._read([prompt])[0]),
            "multi-view consistency": consistency(around),
            **amount_of_motion(frames, fps),
        }

    @torch.no_grad()
    def _read(self, texts: list[str]) -> Tensor:
        return self._clip.encode_text(open_clip.tokenize(texts).to(self._device), normalize=True)

    def _features(
        self, network: Callable[[Tensor], Tensor], pictures: np.ndarray, centre: Sequence[float], scale: Sequence[float]
    ) -> Tensor:
        x = interpolate(torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255, _SIDE, mode="bicubic", antialias=True)
        x = (x - torch.tensor(centre)[:, None, None]) / torch.tensor(scale)[:, None, None]
        return normalize(network(x.to(self._device)), dim=1)


def summary(videos: Sequence[Mapping[str, float]]) -> Table:
    return {
        name: {
            "score": mean(video[name] for video in videos),
            "videos": len(videos),
            "with": ours,
            "in_place_of": theirs,
        }
        for name, (ours, theirs) in _METHODS.items()
    }


def read_video(path: Path) -> tuple[np.ndarray, float]:  # [T, H, W, 3] uint8, and frames a second
    with av.open(str(path)) as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
        return frames, float(container.streams.video[0].guessed_rate or 0)


def consistency(features: Tensor) -> float:  # [T, C], of unit length
    with_first, with_last = features[1:] @ features[0], (features[1:] * features[:-1]).sum(1)
    return float((with_first.clamp_min(0) + with_last.clamp_min(0)).mean() / 2)


def smoothness(frames: np.ndarray) -> float:
    """How well each odd frame is predicted by moving its two neighbours half way along their flow."""
    pixels = np.dstack(np.meshgrid(np.arange(frames.shape[2]), np.arange(frames.shape[1]))).astype(np.float32)
    errors = []
    for before, middle, after in zip(frames[::2], frames[1::2], frames[2::2], strict=False):
        half = _flow(before, after) / 2
        ends = [
            cv2.remap(frame, pixels + sign * half, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for frame, sign in ((before, -1), (after, 1))
        ]
        errors.append(cv2.norm(cv2.addWeighted(ends[0], 0.5, ends[1], 0.5, 0), middle, cv2.NORM_L1) / middle.size)
    return 1 - mean(errors) / 255


def amount_of_motion(frames: np.ndarray, fps: float) -> dict[str, float]:
    kept = frames[:: max(round(fps / 8), 1)]
    fastest = []
    for before, after in pairwise(kept):
        lengths = cv2.magnitude(*cv2.split(_flow(before, after))).ravel()
        count = len(lengths) // 20
        fastest.append(float(np.partition(lengths, -count)[-count:].mean()))
    moving = sum(length > 6 * min(frames.shape[1:3]) / 256 for length in fastest)
    return {"dynamic degree": float(moving >= max(round(len(kept) / 4), 1)), "flow in pixels": mean(fastest)}


def _flow(before: np.ndarray, after: np.ndarray) -> np.ndarray:  # [H, W, 2], pixels
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (before, after))
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(*greys, None)  # type: ignore[call-overload]
