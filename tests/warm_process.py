"""Imported once by the process that `faults.py` forks from, so that no case pays for torch or anny again."""

import importlib

import numpy as np
import torch

from figures import walking_clip
from humandiff.video import Studio
from humandiff_training import workers
from humandiff_training.captures import codec_extension, finetuning
from humandiff_training.evaluation import action_judge, look_judge, pictures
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
look_judge._REFERENCES, action_judge._CLIPS_PER_FAMILY, pictures._PREVIEW_FPS = 20, 8, 1
finetuning._WORDINGS, run._CHECKED_FIGURES = 2, 1
codec_extension.assign = lambda points, _: np.arange(len(points))
