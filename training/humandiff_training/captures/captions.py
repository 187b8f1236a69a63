"""Captions for clips: from a local vision-language model, an endpoint that the user names, or a file."""

import base64
import io
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
import urllib3
from PIL import Image, ImageOps

from humandiff.errors import HumanDiffError
from humandiff_training.captures.keypoints import Track
from humandiff_training.captures.sources import mapping, read_json, reading
from humandiff_training.captures.views import View
from humandiff_training.tables import read_table

QUESTION = (  # the paper's, from section 3.2
    "Please provide a detailed description of the person's appearance and body motions in this video, including "
    "clothing, pose, and action dynamics over time. Focus on the human subject and avoid unnecessary background "
    "details."
)
LOCAL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
KEY_VARIABLE = "HUMANDIFF_CAPTION_KEY"
_PICTURE = (512, 512)
_BACKDROP = 0.85  # grey, against which both black and white clothes show
_MOST_TOKENS = 70  # a small model soon starts to invent
_OPENING = "The person is wearing"  # begun for a small model, which otherwise describes the backdrop
_EMPTY_TRIES = 3
_RETRY = urllib3.Retry(
    total=8,
    connect=2,
    redirect=False,  # footage goes to the named address only
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=1,
    raise_on_status=False,
)


class CaptionerFailure(HumanDiffError):
    """The next clip would fare no better, so a build stops instead of skipping this one."""


class Captioner(Protocol):
    source: str  # recorded with each caption

    def caption(self, capture: str, first: int, video: Sequence[Image.Image]) -> str: ...


def choose_captioner(file: Path | None, url: str | None, model: str | None) -> Captioner:
    if file is not None:
        if url or model:
            raise HumanDiffError("--captions replaces the model. Leave out --caption-url and --caption-model.")
        return CaptionFile(file)
    if url is None:
        return LocalModel(model or LOCAL_MODEL)
    if not model or not url.startswith(("http://", "https://")):
        raise HumanDiffError("An endpoint needs an address and a model. Give --caption-url https://… --caption-model.")
    return Endpoint(url, model)


def front_video(views: Sequence[View], keypoints: Track) -> list[Image.Image]:
    """The frames of the camera that the person faces most."""
    forward, by_camera = np.cross(keypoints.across(), [0, 0, 1]), dict[str, list[View]]()
    for view in views:
        by_camera.setdefault(view.recorder, []).append(view)
    front = max(
        by_camera.values(), key=lambda own: sum(-v.camera.viewmat[2, :3].numpy() @ forward[v.frame] for v in own)
    )
    pictures = ((255 * (image + _BACKDROP * (1 - mask[..., None]))).byte() for image, mask in map(View.target, front))
    return [
        ImageOps.pad(Image.fromarray(each.numpy()), _PICTURE, color=(int(255 * _BACKDROP),) * 3) for each in pictures
    ]


class CaptionFile:
    """A table of capture, caption and optionally first; or a JSON object by capture, as MVHumanNet's are."""

    def __init__(self, path: Path) -> None:
        self.source, self._path = path.name, path
        self._captions: dict[tuple[str, int | None], str] = {}
        for where, row in _json_rows(path) if path.suffix.lower() == ".json" else _table_rows(path):
            first = re.fullmatch(r"(\d*)(\.0)?", row.get("first", ""))
            if first is None:
                raise HumanDiffError(f"{path}, {where} has {row['first']!r} as first. Give a frame's number, or none.")
            if (key := (_plain(row["capture"]), int(first[1]) if first[1] else None)) in self._captions:
                raise HumanDiffError(f"{path}, {where} repeats an earlier clip. Remove one of them.")
            self._captions[key] = _plain(row["caption"])

    def find(self, capture: str, first: int) -> str | None:
        return self._captions.get((_plain(capture), first)) or self._captions.get((_plain(capture), None))

    def caption(self, capture: str, first: int, video: Sequence[Image.Image]) -> str:
        if text := self.find(capture, first):
            return text
        raise HumanDiffError(f"{self._path} has no caption for {capture}. Add one.")


def _table_rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    return ((f"line {line}", row) for line, row in read_table(path, ("capture", "caption")))


def _json_rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    with reading(path):
        for capture, text in mapping(read_json(path)).items():
            parts = list(text.values()) if isinstance(text, dict) else [text]
            if not all(isinstance(part, str) for part in parts):
                raise ValueError(f"the caption of {capture} is not text")
            yield f"entry {capture}", {"capture": capture, "caption": " ".join(parts)}


def _plain(text: str) -> str:
    """macOS spells a folder's accents in another way than a spreadsheet does."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


class LocalModel:
    def __init__(self, name: str, frames: int = 3, most_tokens: int = _MOST_TOKENS) -> None:
        self.source, self._frames, self._most_tokens = name, frames, most_tokens

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForImageTextToText, AutoProcessor  # slow to import

        try:
            model = AutoModelForImageTextToText.from_pretrained(self.source, dtype=torch.float32, use_safetensors=True)
            return AutoProcessor.from_pretrained(self.source, do_image_splitting=False), model
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise CaptionerFailure(
                f"Cannot load {self.source} ({cause}). Check its name, or use --captions."
            ) from error

    def caption(self, capture: str, first: int, video: Sequence[Image.Image]) -> str:
        (processor, model), shown = self._loaded, _spread(video, self._frames)
        turn = {"role": "user", "content": [*({"type": "image"} for _ in shown), {"type": "text", "text": QUESTION}]}
        text = processor.apply_chat_template([turn], add_generation_prompt=True) + f" {_OPENING}"
        inputs = processor(text=text, images=[shown], return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=self._most_tokens, do_sample=False, no_repeat_ngram_size=4)
        reply = " ".join(processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).split())
        if not reply:
            raise HumanDiffError(f"{self.source} said nothing about {capture}. Caption it with --captions.")
        return f"{_OPENING} {reply[: reply.rfind('.') + 1] or reply}"  # less the sentence that was cut short


class Endpoint:
    """OpenAI's chat completions, which Gemini, vLLM, Ollama and llama.cpp also serve."""

    _FRAMES = 8

    def __init__(self, url: str, model: str) -> None:
        self.source, self._url = model, url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"

    def caption(self, capture: str, first: int, video: Sequence[Image.Image]) -> str:
        pictures = [
            {"type": "image_url", "image_url": {"url": _data_url(each)}} for each in _spread(video, self._FRAMES)
        ]
        turn = {"role": "user", "content": [*pictures, {"type": "text", "text": QUESTION}]}
        for _ in range(_EMPTY_TRIES):
            if text := self._ask({"model": self.source, "messages": [turn]}):
                return text
        raise HumanDiffError(f"{self._url} gave {_EMPTY_TRIES} empty replies for {capture}. Try another model.")

    def _ask(self, request: dict[str, Any]) -> str:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            reply = urllib3.request(
                "POST", self._url, json=request, headers=headers, retries=_RETRY, redirect=False, timeout=180
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise CaptionerFailure(f"Cannot reach {self._url} ({cause}). Check it, and run this again.") from error
        said = " ".join(reply.data.decode(errors="replace").split())
        said = (said.replace(key, "…") if key else said)[:200]
        if reply.status != 200:
            remedy = {401: f"Set {KEY_VARIABLE}", 403: f"Check {KEY_VARIABLE}", 429: "Wait for the quota"}
            raise CaptionerFailure(
                f"{self._url} answered {reply.status} ({said}). "
                f"{remedy.get(reply.status, 'Check the address and the model')}, and run this again."
            )
        try:
            choice = (json.loads(reply.data)["choices"] or [{}])[0]
            content = (choice.get("message") or {}).get("content") or ""
            return " ".join((content if isinstance(content, str) else " ".join(p["text"] for p in content)).split())
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise CaptionerFailure(f"{self._url} sent no chat completion ({said}). Check the address.") from error


def _spread(video: Sequence[Image.Image], count: int) -> list[Image.Image]:
    return [video[index] for index in sorted({(2 * i + 1) * len(video) // (2 * count) for i in range(count)})]


def _data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
