"""Training captions, encoded once and kept on the training device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from humandiff.text import TextEncoder, TextFeatures
from humandiff_training.progress import track

NULL_SHARE = 0.1  # of samples trained without their text, for classifier-free guidance
# Noise on the features keeps the denoiser from leaning on details that another wording would change.
FEATURE_NOISE = 0.15


class CaptionBank:
    def __init__(self, captions: Sequence[str], encoder: TextEncoder) -> None:
        device = encoder.device
        ids = encoder.tokenize(captions)
        by_length = sorted(range(len(ids)), key=lambda index: len(ids[index]))
        size = 4096 if device.type == "cuda" else 128
        batches = [by_length[start : start + size] for start in range(0, len(ids), size)]
        tokens, lengths = [], []
        for batch in track(batches, "Encoding captions", len(batches)):
            with torch.autocast(device.type, torch.float16, enabled=device.type == "cuda"):
                features = encoder.encode_ids([ids[index] for index in batch])
            tokens.append(features.tokens[features.mask].half())
            lengths.append(features.mask.sum(1))
        self._tokens = torch.cat(tokens)  # [all tokens, C], without padding
        sorted_lengths, place = torch.cat(lengths), torch.tensor(by_length, device=device).argsort()
        self._lengths = sorted_lengths[place]
        self._starts = (sorted_lengths.cumsum(0) - sorted_lengths)[place]
        self._positions = torch.arange(-(-int(sorted_lengths.max()) // 8) * 8, device=device)

    def __len__(self) -> int:
        return len(self._lengths)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, TextFeatures]:
        """Random captions for one training step: their indices [B], and their features, some made null."""
        device = self._tokens.device
        indices = torch.randint(len(self), (count,), generator=generator, device=device)
        mask = self._positions < self._lengths[indices, None]
        tokens = self._tokens[self._starts[indices, None] + self._positions * mask].float()
        if device.type == "cpu":  # a GPU prefers one shape, and the CPU less work
            longest = int(self._lengths[indices].max())
            tokens, mask = tokens[:, :longest], mask[:, :longest]
        tokens.add_(torch.randn(tokens.shape, generator=generator, device=device), alpha=FEATURE_NOISE)
        drop = torch.rand(count, generator=generator, device=device) < NULL_SHARE
        return indices, TextFeatures(tokens, mask).dropped(drop)
