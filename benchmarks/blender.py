"""The extension in real Blender, and the rasteriser beside Blender's engines on one picture."""

import math
import os
import pickle
import shlex
import subprocess
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import ROOT
from benchmarks.report import Report, timed
from benchmarks.subjects import dancer
from humandiff import Camera, Clip, render

_PYTHON = ROOT / ".venv-blender" / "bin" / "python"


def in_blender(part: str, clip: Clip) -> Any:
    """What `measure` in benchmarks/in_blender/PART.py returns. It works in the current folder."""
    if not _PYTHON.exists():
        sys.exit(f"There is no Blender in {_PYTHON.parents[1]}. Run scripts/test_blender once, which installs it.")
    clip.save("dancer.npz")
    variables = {
        "BLENDER_USER_RESOURCES": str(Path("profile").resolve()),
        "HUMANDIFF_BACKEND": shlex.join([str(Path(sys.executable).with_name("humandiff")), "serve"]),
        "HUMANDIFF_PYTHON": sys.executable,
        "PYTHONPATH": str(ROOT),
    }
    Path("profile").mkdir()
    command = [str(_PYTHON), "-m", "benchmarks.in_blender", part]
    subprocess.run(command, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)  # Blender prints much
    return pickle.loads(Path("result.pickle").read_bytes())


def blender(options: Namespace) -> Report:
    clip = dancer()
    report, frame, view, engines = in_blender("timing", clip)
    camera = Camera(torch.tensor(view["viewmat"]), torch.tensor(view["K"]), view["width"], view["height"])
    draw = partial(render, clip.frame(frame), camera)
    image, alpha = (tensor.numpy() for tensor in draw())
    ours = report.add("`humandiff.render`, a 512 px picture, outside Blender", timed(draw, 100))
    for engine, timing in engines.items():
        error = np.square(np.load(f"{engine}.npy")[..., :3] - image)[alpha > 0.02].mean()
        report.baseline(f"{engine}, one sample, the same to {-10 * math.log10(error):.0f} dB", timing, ours)
    faster = min(timing.seconds for timing in engines.values())
    report.at_least("Rasterising, beside the faster of Blender's engines", faster / ours.seconds, 20, "times as fast")
    return report
