"""The text reader of the look and plan denoisers."""

import torch

from humandiff.rigged.reader import Reader
from humandiff.text import TextFeatures


def reading(tokens, length):
    torch.manual_seed(0)
    return Reader(3, 32, 16, 64, 2)(TextFeatures(tokens, torch.arange(tokens.shape[1])[None] < length))


def test_padding_changes_nothing():
    tokens = torch.randn(1, 9, 16)
    torch.testing.assert_close(reading(tokens, 5), reading(tokens[:, :5], 5))


def test_the_order_of_words_matters():
    tokens = torch.randn(1, 5, 16)
    assert (reading(tokens, 5) - reading(tokens[:, [0, 3, 2, 1, 4]], 5)).abs().max() > 0.01
