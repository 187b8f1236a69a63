"""Imported once by the process that `faults.py` forks from, so that no case pays for torch or anny again."""

import importlib

import torch

from figures import walking_clip
from humandiff.video import Studio
from humandiff_training import workers
from humandiff_training.captures import finetuning
from humandiff_training.evaluation import look_judge, pictures
from humandiff_training.rigged import run
from humandiff_training.wardrobe.body import reference_body

torch.set_num_threads(1)  # threads would not survive the fork
for name in ("outputs", "retargeting", "formats.usd"):
    importlib.import_module(f"humandiff.{name}")
for name in ("build", "captures.fitting", "config", "evaluation.report"):
    importlib.import_module(f"humandiff_training.{name}")
torch.optim.AdamW([torch.zeros(1)])  # imports torch's compiler
Studio(walking_clip(1, count=10), 16).picture()
reference_body()

workers._START_METHOD = "fork"
# Less work between the same writes.
finetuning._WORDINGS, look_judge._REFERENCES, pictures._PREVIEW_FPS, run._CHECKED_FIGURES = 2, 20, 1, 1
