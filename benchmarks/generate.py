"""Time generation through Python and the command line: python benchmarks/generate.py [--device cuda] [--model DIR]

The baseline is the least that any program built on these libraries pays: importing torch and open_clip, loading
CLIP and encoding the prompt.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

PROMPTS = (
    "a tall man in a grey cardigan and brown trousers stretches",
    "an elderly woman with a white bun, in a long purple dress, walks backwards",
    "boxing",
    "a young woman with short pink hair wearing a denim jacket, black leggings and white sneakers does a cartwheel",
    "someone in overalls mops the floor",
)
BASELINE = """
import open_clip, torch
from humandiff.text import download
model = open_clip.create_model("ViT-B-32-quickgelu", pretrained=str(download()[1]))
with torch.no_grad():
    model.encode_text(open_clip.tokenize("boxing"))
"""


def time_command(label: str, command: list[str], repeats: int = 3) -> None:
    seconds, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit(f"{label} failed")
        seconds.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    print(f"{label:<52}{median(seconds):7.2f} s {peak / 1e9:6.2f} GB")


def time_commands(options: list[str]) -> None:
    command = str(Path(sys.executable).parent / "humandiff")
    with tempfile.TemporaryDirectory() as folder:
        clip, video = f"{folder}/clip.npz", f"{folder}/clip.mp4"
        time_command("cold: generate to a clip", [command, "generate", PROMPTS[0], "-o", clip, *options])
        time_command("cold: generate to an orbiting video", [command, "generate", PROMPTS[1], "-o", video, *options])
        time_command("cold: info", [command, "info", clip])
        time_command("cold: --help", [command, "--help"])
    time_command("cold baseline: open_clip encodes one prompt", [sys.executable, "-c", BASELINE])


def time_python(model: str | None, device: str) -> None:
    import humandiff

    generator = humandiff.load(model, device)
    generator.generate("a man")
    kept = generator.generate("a woman dances")
    cases: dict[str, dict[str, Any]] = {f"{seconds} s": {"seconds": seconds} for seconds in (1, 4, 10, 60, 600)}
    cases |= {"a loop": {"loop": True}, "a kept look": {"look": kept}, "a kept motion": {"motion": kept}}
    cases |= {f"a crowd of {count}": {"count": count} for count in (20, 200)}
    for label, options in cases.items():
        times = []
        for seed, prompt in enumerate(PROMPTS):
            start = time.perf_counter()
            generator.generate(prompt, seed=seed, **options)
            times.append(time.perf_counter() - start)
            if times[0] > 5:
                break
        print(f"{f'warm: {label}':<52}{median(times):7.2f} s   (slowest {max(times):.2f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="rigged")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    time_commands(["--model", arguments.model, "--device", arguments.device])  # first, while this process is small
    time_python(arguments.model, arguments.device)
