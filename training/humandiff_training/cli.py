"""The commands that the `training` extra adds to `humandiff`. Each imports its work only when it runs."""

import math
import time
from pathlib import Path
from typing import Annotated

import typer

from humandiff.errors import HumanDiffError
from humandiff_training.evaluation.command import evaluate

Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]
Data = Annotated[Path, typer.Option(help="A folder made by `dataset build`.")]
Device = Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")]


def build(
    wardrobe: Annotated[Path, typer.Option(help="A folder of MakeHuman assets with a catalog.csv.")],
    motions: Annotated[Path, typer.Option(help="A folder of BVH files with a captions.csv.")],
    output: Output = Path("data"),
    figures: Annotated[int, typer.Option(help="How many people; each takes 0.46 MB.")] = 10_000,
    seed: int = 0,
    pairs: Annotated[
        str | None, typer.Option(help="Also write the text and 4DGS pairs of this unet4d preset or .toml file.")
    ] = None,
) -> None:
    """Dress bodies, turn them into Gaussians, retarget motions and write captions. Run it again to resume."""
    from humandiff_training import processes
    from humandiff_training.build import build_dataset
    from humandiff_training.config import read_config
    from humandiff_training.unet4d.config import UNet4DConfig
    from humandiff_training.unet4d.pairs import build_pairs

    config = None if pairs is None else read_config(pairs)
    if not isinstance(config, UNet4DConfig | None):
        raise HumanDiffError(f"{pairs} trains on no pairs. Give --pairs a unet4d preset, or leave it out.")
    with processes.joined():
        build_dataset(wardrobe, motions, output, figures, seed)
        if config is not None:
            build_pairs(output, config.structure, config.clips)
        if processes.is_first():
            typer.echo(output)


def preview(
    dataset: Path,
    output: Output,
    first: Annotated[int, typer.Option(min=0, help="The first entry to show.")] = 0,
    count: Annotated[int, typer.Option(min=1, max=120)] = 12,
) -> None:
    """Write a contact sheet of entries in mid-motion, with their captions."""
    from humandiff_training.dataset import Dataset
    from humandiff_training.preview import write_sheet

    data = Dataset(dataset)
    if first >= len(data):
        raise HumanDiffError(f"{dataset} has {len(data)} entries. Choose --first below that.")
    write_sheet(map(data.clip, range(first, min(first + count, len(data)))), output)
    typer.echo(output)


def example(output: Output) -> None:
    """Write a tiny wardrobe and a few motions, made in code, to try `dataset build` and `train` on."""
    from humandiff_training.example import write_example

    write_example(output)
    typer.echo(output)


def train(
    config: Annotated[
        str,
        typer.Argument(
            help="A .toml file or a preset: rigged, rigged-gpu, rigged-tiny, unet4d-paper, -small or -tiny."
        ),
    ],
    data: Data,
    output: Output,
    device: Device = "cpu",
    only: Annotated[str | None, typer.Option(help="Run one stage of a rigged model: codec, motion, look or plan.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0, help="Save a unet4d run and stop after this long.")] = None,
) -> None:
    """Train a model into OUTPUT, which `generate --model` then takes. Run it again to resume."""
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes

    from humandiff_training import processes
    from humandiff_training.config import read_config
    from humandiff_training.rigged.config import RiggedConfig
    from humandiff_training.rigged.run import train_rigged
    from humandiff_training.unet4d.run import train_unet4d

    settings, finished = read_config(config), True
    if (minutes if isinstance(settings, RiggedConfig) else only) is not None:
        raise HumanDiffError("--only is for rigged models and --minutes for unet4d models. Leave the other out.")
    with processes.joined(device) as own_device:
        if isinstance(settings, RiggedConfig):
            train_rigged(settings, data, output, own_device, only)
        else:
            finished = train_unet4d(settings, data, output, own_device, deadline)
        if processes.is_first():
            typer.echo(output if finished else f"The time is up. Run the same command to go on with {output}.")


def add_commands(app: typer.Typer) -> None:
    dataset = typer.Typer(help="Build and look at training data.", no_args_is_help=True)
    for command in (build, preview, example):
        dataset.command()(command)
    app.add_typer(dataset, name="dataset")
    app.command()(train)
    app.command()(evaluate)
