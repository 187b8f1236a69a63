"""Time `humandiff fit` on 16 cameras and 16 frames at 512 px, for trousers and for a skirt, and score its clips."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from humandiff import Clip
from humandiff_training.captures.fitting import load_shot, open_capture
from humandiff_training.captures.scoring import score
from humandiff_training.captures.settings import FitSettings

_COMMAND = Path(sys.executable).with_name("humandiff")
_MAKE = Path(__file__).parents[1] / "scripts" / "make_capture.py"
_SUBJECTS = {
    "trousers": ("male", "a man dances", "young_caucasian_male male_striped_shirt male_jeans shoes02 short02"),
    "skirt": (
        "female",
        "a woman dances salsa",
        "young_asian_female female_tshirt a_line_skirt:diamonds shoes05 ponytail01",
    ),
}


def film(name: str, wardrobe: Path, capture: Path) -> None:
    (sex, prompt, wear), motion = _SUBJECTS[name], capture.with_suffix(".motion.npz")
    subprocess.run([_COMMAND, "generate", prompt, "-o", motion], check=True)
    options = ["--wardrobe", wardrobe, "--motion", motion, "--sex", sex, "--layout", "easymocap"]
    subprocess.run(
        [sys.executable, _MAKE, capture, *map(str, options), "--wear", *wear.split(), "eyes_brown"], check=True
    )


def fit(capture: Path) -> None:
    options = ["-o", str(capture.with_suffix(".npz")), "--sheet", str(capture.with_suffix(".png"))]
    start, process = time.perf_counter(), subprocess.Popen([_COMMAND, "fit", capture, "--fps", "5", *options])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Fitting {capture} failed.")
    seconds, busy = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{capture.name}: {seconds:.0f} s, {busy:.0f} s of CPU time, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)
    clip, settings = Clip.load(capture.with_suffix(".npz")), FitSettings(fps=5)
    bare = replace(clip, deformation=replace(clip.skinning, offsets=None))
    print(
        f"Without the cloth residual: {score(bare, load_shot(*open_capture(capture, settings), 0, settings).held_out)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wardrobe", type=Path, help="the bundled model's")
    parser.add_argument("--keep", type=Path, help="a folder for the captures, which a later run reuses, and the fits")
    parser.add_argument("--only", choices=_SUBJECTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in [arguments.only] if arguments.only else _SUBJECTS:
            if not (folder / name).exists():
                film(name, arguments.wardrobe, folder / name)
            fit(folder / name)


if __name__ == "__main__":
    main()
