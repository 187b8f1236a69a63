"""Training captions as CLIP's token features, encoded once and kept on the training device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from humandiff.text import TextEncoder, TextFeatures
from humandiff_training.progress import track

NULL_SHARE = 0.1  # of samples trained without their text, for classifier-free guidance
# Noise on the features keeps the denoiser from leaning on details that another wording would change.
FEATURE_NOISE = 0.15
_SHARD = 2000  # captions


class CaptionBank:
    def __init__(self, captions: Sequence[str], encoder: TextEncoder) -> None:
        shards = [captions[first : first + _SHARD] for first in range(0, len(captions), _SHARD)]
        encoded = [_encode(shard, encoder) for shard in track(shards, "Encoding captions", len(shards))]
        # [all tokens, C], without padding, and [captions]
        self._tokens, self._lengths = (torch.cat([each[name] for each in encoded]) for name in ("tokens", "lengths"))
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._positions = torch.arange(-(-int(self._lengths.max()) // 8) * 8, device=encoder.device)

    def __len__(self) -> int:
        return len(self._lengths)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, TextFeatures]:
        """Random captions for one training step: their indices [B], and their features, some made null."""
        indices = torch.randint(len(self), (count,), generator=generator, device=self._tokens.device)
        return indices, self._features(indices, generator)

    def _features(self, indices: Tensor, generator: torch.Generator) -> TextFeatures:
        device, lengths = self._tokens.device, self._lengths[indices, None]
        # A GPU prefers one shape, and the CPU less work.
        positions = self._positions[: int(lengths.max())] if device.type == "cpu" else self._positions
        mask = positions < lengths
        tokens = self._tokens[self._starts[indices, None] + positions * mask].float()
        noise = torch.rand(tokens.shape, generator=generator, device=device)  # uniform, as that is quicker to draw
        tokens.add_(noise.sub_(0.5), alpha=FEATURE_NOISE * 12**0.5)
        drop = torch.rand(len(indices), generator=generator, device=device) < NULL_SHARE
        return TextFeatures(tokens, mask).dropped(drop)


def _encode(captions: Sequence[str], encoder: TextEncoder) -> dict[str, Tensor]:
    pieces_of = encoder.pieces(captions)
    pieces, device = [piece for each in pieces_of for piece in each], encoder.device
    by_length = sorted(range(len(pieces)), key=lambda index: len(pieces[index]))
    size, tokens = 1024 if device.type == "cuda" else 32, dict[int, Tensor]()
    for batch in (by_length[first : first + size] for first in range(0, len(pieces), size)):
        with torch.autocast(device.type, torch.float16, enabled=device.type == "cuda"):
            features = encoder.encode_ids([pieces[index] for index in batch]).tokens.half()
        tokens |= {index: row[: len(pieces[index]) + 2] for index, row in zip(batch, features, strict=True)}
    lengths = torch.tensor([sum(len(piece) + 2 for piece in each) for each in pieces_of], device=device)
    return {"tokens": torch.cat([tokens[index] for index in range(len(pieces))]), "lengths": lengths}
