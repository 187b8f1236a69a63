"""Training captions, encoded once and kept on the training device."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff.text import TextEncoder, TextFeatures
from humandiff_training.progress import track

NULL_SHARE = 0.1  # of samples trained without their text, for classifier-free guidance
# Noise on the features keeps the denoiser from leaning on details that another wording would change.
FEATURE_NOISE = 0.15
_SHARD = 2000  # captions


class CaptionBank:
    def __init__(self, captions: Sequence[str], encoder: TextEncoder, cache: Path | None = None) -> None:
        """With a `cache` folder, which must serve one encoder only, a run that resumes does not encode them again."""
        shards = [captions[first : first + _SHARD] for first in range(0, len(captions), _SHARD)]
        encoded = [_cached(shard, encoder, cache) for shard in track(shards, "Encoding captions", len(shards))]
        # [all tokens, C], without padding, and [captions]
        self._tokens, self._lengths = (torch.cat([each[name] for each in encoded]) for name in ("tokens", "lengths"))
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._by_length = self._lengths.argsort(stable=True)
        self._positions = torch.arange(-(-int(self._lengths.max()) // 8) * 8, device=encoder.device)

    def __len__(self) -> int:
        return len(self._lengths)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, TextFeatures]:
        """Random captions for one training step: their indices [B], and their features, some made null."""
        indices = torch.randint(len(self), (count,), generator=generator, device=self._tokens.device)
        return indices, self._features(indices, generator)

    def draw_groups(self, count: int, groups: int, generator: torch.Generator) -> tuple[Tensor, list[TextFeatures]]:
        """The same in `groups` of similar length, so that one paragraph does not pad the whole batch."""
        ranks = torch.randint(len(self), (count,), generator=generator, device=self._tokens.device).sort().values
        cuts = [round(count * (1 - 0.45**group)) for group in range(1, groups)]
        indices = self._by_length[ranks]
        return indices, [self._features(group, generator) for group in indices.tensor_split(cuts) if len(group)]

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


def _cached(captions: Sequence[str], encoder: TextEncoder, cache: Path | None) -> dict[str, Tensor]:
    if cache is None:
        return _encode(captions, encoder)
    path = cache / f"{zlib.crc32(chr(0).join(captions).encode()):08x}.safetensors"
    if not path.exists():
        make_folder(cache)
        with atomic_path(path) as temporary:
            save_file(_encode(captions, encoder), temporary)
    try:
        return load_file(path, str(encoder.device))
    except SafetensorError as error:
        raise HumanDiffError(f"{path} is damaged. Delete it, and its captions will be encoded again.") from error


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
