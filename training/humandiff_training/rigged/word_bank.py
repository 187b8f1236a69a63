"""Training captions as CLIP's feature of each word alone. A word is encoded once, so captions cost next to nothing."""

import itertools
import random
from collections.abc import Sequence

import torch
from torch import Tensor

from humandiff.text import TextEncoder, TextFeatures, split_words
from humandiff_training.caption_bank import NULL_SHARE

# A word that no caption has lies near its synonyms in CLIP's space, so words are blurred by about that distance.
_BLURRED_SHARE, _BLUR, _LEAST_BLUR = 0.35, 0.8, 0.15  # the blurs are shares of the words' own spread
_STRANGER_SHARE = 0.25  # of captions that get a word with no meaning, and of those, that get another
_NOISES, _WORDS_IN_NOISE = 8192, 8


class WordBank:
    def __init__(self, captions: Sequence[str], encoder: TextEncoder) -> None:
        texts, rng, device = [split_words(caption) for caption in captions], random.Random(0), encoder.device
        row_of = {word: row for row, word in enumerate(dict.fromkeys(itertools.chain(*texts)), 1)}
        table = encoder.encode_words(list(row_of))
        self._mean = table.mean(0)
        self._table = torch.cat([torch.zeros_like(table[:1]), table - self._mean])  # row 0 is a stranger: all noise
        mixed = torch.randint(len(table), (_NOISES, _WORDS_IN_NOISE), generator=torch.Generator().manual_seed(0))
        signs = torch.tensor([1.0, -1.0], device=device).repeat(_WORDS_IN_NOISE // 2)
        self._noises = signs @ table[mixed] / _WORDS_IN_NOISE**0.5
        rows = [[row_of[word] for word in text] for text in texts]
        for each in rows:
            while rng.random() < _STRANGER_SHARE:
                each.insert(rng.randint(1, len(each)), 0)
        self._rows = torch.tensor(list(itertools.chain(*rows)), device=device)
        self._lengths = torch.tensor([len(each) for each in rows], device=device)
        self._starts, self._by_length = self._lengths.cumsum(0) - self._lengths, self._lengths.argsort(stable=True)

    def __len__(self) -> int:
        return len(self._lengths)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, TextFeatures]:
        """Random captions for one training step: their indices [B], and their features, some made null."""
        indices, (text,) = self.draw_groups(count, 1, generator)
        return indices, text

    def draw_groups(self, count: int, groups: int, generator: torch.Generator) -> tuple[Tensor, list[TextFeatures]]:
        """The same in `groups` of similar length, so that one paragraph does not pad the whole batch."""
        ranks = torch.randint(len(self), (count,), generator=generator, device=self._rows.device).sort().values
        cuts = [round(count * (1 - 0.5**group)) for group in range(1, groups)]
        indices = self._by_length[ranks]
        return indices, [self._features(group, generator) for group in indices.tensor_split(cuts) if len(group)]

    def _features(self, indices: Tensor, generator: torch.Generator) -> TextFeatures:
        device, lengths = self._rows.device, self._lengths[indices, None]
        positions = torch.arange(int(lengths.max()), device=device)
        mask = positions < lengths
        rows = self._rows[self._starts[indices, None] + positions * mask]
        chance, amount = torch.rand(2, *rows.shape, generator=generator, device=device)
        blur = torch.where(chance < _BLURRED_SHARE, _BLUR * amount, 0).clamp_min(_LEAST_BLUR)
        blur = (blur.where(rows > 0, 1) * (positions > 0))[..., None]
        noise = self._noises[torch.randint(_NOISES, rows.shape, generator=generator, device=device)]
        tokens = self._table[rows].mul_((1 - blur.square()).sqrt()).addcmul_(noise, blur).add_(self._mean)
        drop = torch.rand(len(indices), generator=generator, device=device) < NULL_SHARE
        return TextFeatures(tokens, mask).dropped(drop)
