"""CLIP's text tower, as the features of a text's tokens, or of its words one by one.

It runs straight from open_clip's weight file: importing open_clip and building its model would double
start-up time and memory. The tests hold the two equal.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from humandiff.errors import HumanDiffError

DEFAULT_ENCODER = "timm/vit_base_patch32_clip_224.openai"
_FILES = ("tokenizer.json", "open_clip_model.safetensors")
_TEXT_TOWER = ("token_embedding", "positional_embedding", "transformer", "ln_final")
_HEAD_WIDTH = 64
_CONTEXT = 75  # CLIP's 77 positions, less the start and end tokens
_WORD = re.compile(r"[^\W\d_]+|\d+|[^\w\s-]|(?<!\w)-(?!\w)")  # or a mark; a hyphen that joins words is a space
_LONGEST_WORD, _WORDS_AT_ONCE = 8, 64  # tokens; words


@dataclass(frozen=True, eq=False)
class TextFeatures:
    tokens: Tensor  # [B, L, C]
    mask: Tensor  # [B, L], True at real tokens

    @property
    def device(self) -> torch.device:
        return self.tokens.device

    def dropped(self, drop: Tensor) -> "TextFeatures":  # drop: [B], bool
        """The null condition, where `drop` is set: only the start token, which is the same for every text."""
        is_start = torch.arange(self.mask.shape[1], device=self.mask.device) == 0
        return TextFeatures(self.tokens, self.mask & (is_start | ~drop[:, None]))

    def with_null(self) -> "TextFeatures":
        """This batch followed by as many null conditions, for classifier-free guidance."""
        count = len(self.mask)
        both = TextFeatures(self.tokens.repeat(2, 1, 1), self.mask.repeat(2, 1))
        return both.dropped(torch.arange(2 * count, device=self.mask.device) >= count)


def split_words(text: str) -> list[str]:
    """After an empty word, which stands for the start token."""
    return ["", *_WORD.findall(text.lower().replace("’", "'"))]


def download(repository: str = DEFAULT_ENCODER) -> list[Path]:
    """The tokenizer and weights. Once they are cached, the network is not touched."""
    return [_fetch(repository, name) for name in _FILES]


def _fetch(repository: str, name: str) -> Path:
    cached = try_to_load_from_cache(repository, name)
    if isinstance(cached, str):
        return Path(cached)
    try:
        get_hf_file_metadata(hf_hub_url(repository, name))  # offline, the download itself would retry for 20 s, loudly
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise HumanDiffError(
            f"Cannot download the CLIP text encoder {repository} from huggingface.co ({type(error).__name__}). "
            "Check the network and free disk space, and try again; it is needed only once."
        ) from error


class TextEncoder:
    def __init__(self, repository: str = DEFAULT_ENCODER, device: str | torch.device = "cpu") -> None:
        tokenizer_path, weights_path = download(repository)
        try:
            self._tokenizer = Tokenizer.from_buffer(tokenizer_path.read_bytes())
            with safe_open(weights_path, "pt", device=str(device)) as file:
                names = file.keys()
                self._weights = {name: file.get_tensor(name) for name in names if name.startswith(_TEXT_TOWER)}
        except (OSError, ValueError, SafetensorError) as error:
            raise HumanDiffError(
                f"The downloaded CLIP text encoder is damaged ({error}). "
                f"Delete {weights_path.parents[2]} to download it again."
            ) from error
        self._start, self._end = self._tokenizer.encode("").ids
        self._depth = sum(name.endswith("in_proj_weight") for name in self._weights)
        self.width = self._weights["positional_embedding"].shape[1]
        self.device = torch.device(device)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Token ids, without the start and end tokens."""
        return [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts), add_special_tokens=False)]

    def pieces(self, texts: Sequence[str]) -> list[list[list[int]]]:
        """Each text's ids, in runs that fit CLIP's context. Their features, one after another, are the text's."""
        return [
            [ids[start : start + _CONTEXT] for start in range(0, max(len(ids), 1), _CONTEXT)]
            for ids in self.tokenize(texts)
        ]

    def encode(self, text: str) -> TextFeatures:
        """A batch of one."""
        pieces = self.encode_ids(self.pieces([text])[0])
        tokens = pieces.tokens[pieces.mask][None]
        return TextFeatures(tokens, torch.ones(tokens.shape[:2], dtype=torch.bool, device=self.device))

    def encode_by_word(self, text: str) -> TextFeatures:
        """A batch of one, in which each word was read alone. In a sentence, CLIP mixes up whose colour is whose."""
        words = split_words(text)
        row_of = {word: row for row, word in enumerate(dict.fromkeys(words))}
        tokens = self.encode_words(list(row_of))[None, [row_of[word] for word in words]]
        return TextFeatures(tokens, torch.ones(tokens.shape[:2], dtype=torch.bool, device=self.device))

    def encode_words(self, words: Sequence[str]) -> Tensor:  # [N, C]
        """Each word alone: the sum of its last token's feature and the end token's, as each confuses other words."""
        ids = [[*each[:_LONGEST_WORD], self._end] for each in self.tokenize(words)]
        return torch.cat(
            [self._encode_packed(ids[at : at + _WORDS_AT_ONCE]) for at in range(0, len(ids), _WORDS_AT_ONCE)]
        )

    def _encode_packed(self, rows: Sequence[list[int]]) -> Tensor:  # [rows, C]
        """They lie end to end after one start token, and each sees only that and itself."""
        places = [(token, at, row) for row, ids in enumerate(rows) for at, token in enumerate(ids, 1)]
        ids, positions, owners = torch.tensor([(self._start, 0, -1), *places], device=self.device).T
        sees = ((owners[:, None] == owners) | (positions == 0)).tril()
        ends = torch.tensor([len(row) for row in rows]).cumsum(0)
        (features,) = self._tower(ids[None], positions, sees)
        return (features[ends - 1] + features[ends]) * 0.5**0.5

    def encode_ids(self, batch: Sequence[list[int]]) -> TextFeatures:
        """Attention is causal, so the batch is only as long as its longest text and padding changes nothing."""
        rows = [torch.tensor([self._start, *ids[:_CONTEXT], self._end]) for ids in batch]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.device)
        return TextFeatures(self._tower(ids, torch.arange(ids.shape[1], device=self.device)), ids >= 0)

    @torch.no_grad()
    def _tower(self, ids: Tensor, positions: Tensor, sees: Tensor | None = None) -> Tensor:  # [B, L], [L], [L, L]
        x = self._weights["token_embedding.weight"][ids] + self._weights["positional_embedding"][positions]
        for layer in range(self._depth):
            block = f"transformer.resblocks.{layer}"
            qkv = self._linear(self._norm(x, f"{block}.ln_1."), f"{block}.attn.in_proj_")
            query, key, value = qkv.unflatten(-1, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(query, key, value, sees, is_causal=sees is None)
            x = x + self._linear(attended.transpose(1, 2).flatten(2), f"{block}.attn.out_proj.")
            hidden = self._linear(self._norm(x, f"{block}.ln_2."), f"{block}.mlp.c_fc.")
            x = x + self._linear(hidden * torch.sigmoid(1.702 * hidden), f"{block}.mlp.c_proj.")
        return self._norm(x, "ln_final.")

    def _linear(self, x: Tensor, prefix: str) -> Tensor:
        return functional.linear(x, self._weights[f"{prefix}weight"], self._weights[f"{prefix}bias"])

    def _norm(self, x: Tensor, prefix: str) -> Tensor:
        return functional.layer_norm(x, (self.width,), self._weights[f"{prefix}weight"], self._weights[f"{prefix}bias"])
