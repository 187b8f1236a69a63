"""High detail beside standard: time, faults in motion, pictures, and agreement with the source meshes."""

import argparse
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks import ROOT
from benchmarks.report import timed, timed_command

PROMPTS = (
    "a woman with long black hair in a red blouse and jeans waves",
    "an old man with grey hair in a black suit walks",
    "a young woman with a blonde ponytail in a striped t-shirt and shorts runs",
    "a bearded man with glasses in a checked shirt stretches",
    "a dark-skinned woman with an afro in a yellow dress dances",
    "a man with short red hair in a denim jacket boxes",
)
_FIGURES = 20
_POP_DEGREES, _POP = 0.1, 0.04  # the camera's step, and the jump in a pixel's rate of change that counts


def speed() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("humandiff"), "generate", PROMPTS[0], "-o", Path(folder, "a.npz")]
        cold = {level: timed_command([*command, "--detail", level], 5).seconds for level in ("standard", "high")}
    import humandiff

    generator = humandiff.load()
    generator.generate("walks", detail="high")
    for level, seconds in cold.items():
        warm = timed(partial(generator.generate, PROMPTS[0], detail=level), 7).seconds
        print(f"{level}: {warm:.2f} s warm, {seconds:.2f} s cold")


def generated(model: Path | None, pictures: Path) -> None:
    """Prompt i has seed i, and every picture is of the middle frame."""
    import numpy as np
    import torch

    import humandiff
    from humandiff.sheet import contact_sheet
    from humandiff.skinning import Motion
    from humandiff_training.detail import scores
    from humandiff_training.evaluation.surface_measures import holes, strays

    generator, heads, hands = humandiff.load(), list[list[np.ndarray]](), list[list[np.ndarray]]()
    found: dict[tuple[str, str], list[float]] = {}
    for seed, prompt in enumerate(PROMPTS):
        standard = generator.generate(prompt, seed, detail="standard")
        heads.append([])
        hands.append([])
        for level, clip in (("standard", standard), ("high", humandiff.refine(standard, model))):
            rotations, roots = clip.skinning.motion.rotations, clip.skinning.motion.root_positions
            sparse, still = (
                replace(clip, deformation=replace(clip.skinning, motion=Motion(rotations[f], roots[f])))
                for f in (slice(None, None, 10), [len(clip) // 2])
            )
            turned = [scores.draw(still, scores.portrait(still, 15 + step * _POP_DEGREES)) for step in (-1, 0, 1)]
            jumps = scores.over_grey(turned[0]) - 2 * scores.over_grey(turned[1]) + scores.over_grey(turned[2])
            for rows, picture in ((heads, turned[1]), (hands, scores.draw(still, scores.hand_close_up(still)))):
                rows[-1].append((255 * scores.over_grey(picture).clamp(0, 1)).to(torch.uint8).numpy())
            visible = clip.canonical.opacities > 0.3
            for name, value in {
                "Gaussians": len(clip.canonical),
                "holes %": 100 * holes(clip),
                "strays %": 100 * strays(sparse),
                "longest deviation, mm": 1000 * clip.canonical.scales[visible].max().item(),
                "popping %": 100 * (jumps.abs().amax(2) > _POP)[turned[1][..., 3] > 0.5].float().mean().item(),
            }.items():
                found.setdefault((name, level), []).append(float(value))
    for (name, level), values in sorted(found.items()):
        print(f"{name}, {level}: {mean(values):.4g}, from {min(values):.5g} to {max(values):.5g}")
    pictures.mkdir(parents=True, exist_ok=True)
    labels = [f"seed {seed}: {prompt}" for seed, prompt in enumerate(PROMPTS)]
    contact_sheet(heads, labels, 1).save(pictures / "detail-heads.jpg", quality=82)
    contact_sheet(hands, labels, 2).save(pictures / "detail-hands.jpg", quality=82)


def agreement(data: Path, wardrobe: Path, run: Path, tiles: int, coded: bool) -> None:
    import torch

    from humandiff.detail.refiner import load_refiner
    from humandiff_training.detail.scores import Levels, score
    from humandiff_training.detail.studio import Studio
    from humandiff_training.unet4d.perceptual import VGG_16, Perceptual, read_vgg

    studio, refiner = Studio(data, wardrobe, run / "detail" / "meshes", run if coded else None), load_refiner(run)
    levels: Levels = {"standard": lambda clip: clip}
    if refiner.knows(studio.dataset.clip(0)):  # the bundled one knows no unpolished figures
        levels = {**levels, "high": refiner.refine}
    vgg = Perceptual(read_vgg(VGG_16), 5, torch.device("cpu")) if tiles else None
    for key, value in sorted(score(studio, studio.dataset.indices("test")[:_FIGURES], levels, vgg, tiles).items()):
        print(f"{', '.join(key)}: {value:.4g}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks detail", description=__doc__)
    parser.add_argument("study", choices=("speed", "generated", "agreement"))
    parser.add_argument("--run", type=Path, help="a rigged run; its own detail is used, if it has one")
    parser.add_argument("--data", type=Path, help="for agreement: the run's data set")
    parser.add_argument("--wardrobe", type=Path, help="for agreement: the data set's wardrobe")
    parser.add_argument("--tiles", type=int, default=16, help="for the perceptual distance; 0 leaves it out")
    parser.add_argument("--uncoded", action="store_true", help="for agreement: skip the run's codec")
    options = parser.parse_args()
    if options.study == "speed":
        speed()
    elif options.study == "generated":
        generated(options.run, ROOT / "dist" / "pictures")
    elif options.run and options.data and options.wardrobe:
        agreement(options.data, options.wardrobe, options.run, options.tiles, not options.uncoded)
    else:
        parser.error("agreement needs --run, --data and --wardrobe")


if __name__ == "__main__":
    main()
