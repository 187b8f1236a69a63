"""What a `rigged` model learns from. This is a wardrobe's data set; `captures.rigged_source` adds captured people."""

import torch
from torch import Tensor

from humandiff.rigged.codec import Codec
from humandiff.rigged.model import RiggedModel
from humandiff_training.captioning import draw_examples
from humandiff_training.dataset import Dataset, Entry
from humandiff_training.motions.takes import Takes
from humandiff_training.progress import track
from humandiff_training.rigged.codec_fitting import CodecSettings, fit_codec

_ENCODING_BATCH = 50


class Source:
    lender: RiggedModel | None = None  # gives its plans and motion, where the data has none to learn

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.build = dataset, dataset.build

    @property
    def takes(self) -> Takes:
        return self.dataset.takes

    def fit_codec(self, settings: CodecSettings) -> tuple[Codec, Tensor]:
        """The codec, and the code of every figure [figures, D]."""
        encoder, batches = fit_codec(self.dataset, settings), torch.arange(len(self.dataset)).split(_ENCODING_BATCH)
        figures = ([self.dataset.figure(index) for index in batch.tolist()] for batch in batches)
        codes = torch.cat([encoder.encode(batch) for batch in track(figures, "Encoding figures", len(batches))])
        return encoder.codec, codes

    def examples(self, split: str, count: int) -> list[tuple[int, Entry]]:
        """A figure's index, and an entry that captions it."""
        return draw_examples(self.dataset, split, count, seed=0)
