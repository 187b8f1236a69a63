"""The commands that the `training` extra adds to `humandiff`. Each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from humandiff.errors import HumanDiffError

Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]
Data = Annotated[Path, typer.Option(help="A folder made by `dataset build`.")]
Device = Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")]


def build(
    wardrobe: Annotated[Path, typer.Option(help="A folder of MakeHuman assets with a catalog.csv.")],
    motions: Annotated[Path, typer.Option(help="A folder of BVH files with a captions.csv.")],
    output: Output = Path("data"),
    figures: Annotated[int, typer.Option(help="How many people; each takes 0.46 MB.")] = 12_000,
    seed: int = 0,
) -> None:
    """Dress bodies, turn them into Gaussians, retarget motions and write captions. Run it again to resume."""
    from humandiff_training.build import build_dataset

    build_dataset(wardrobe, motions, output, figures, seed)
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
    config: Annotated[str, typer.Argument(help="A preset (rigged, rigged-gpu, rigged-tiny) or a .toml file.")],
    data: Data,
    output: Output,
    device: Device = "cpu",
    only: Annotated[str | None, typer.Option(help="Run one stage: codec, look or motion.")] = None,
) -> None:
    """Train a model into OUTPUT, which `generate --model` then takes. Run it again to resume."""
    from humandiff_training.rigged.config import read_config
    from humandiff_training.rigged.run import train_rigged

    train_rigged(read_config(config), data, output, device, only)
    typer.echo(output)


def evaluate(
    data: Data,
    output: Output,
    model: Annotated[str | None, typer.Option(help="A model folder; the bundled model by default.")] = None,
    split: Annotated[str, typer.Option(help="test, or validation while tuning.")] = "test",
    prompts: Annotated[int, typer.Option(min=1, max=10_000)] = 200,
    device: Device = "cpu",
) -> None:
    """Measure a model on held-out prompts; write report.json and a contact sheet."""
    from humandiff_training.evaluation.report import evaluate_model

    typer.echo(evaluate_model(model, data, output, split, prompts, device))


def add_commands(app: typer.Typer) -> None:
    dataset = typer.Typer(help="Build and look at training data.", no_args_is_help=True)
    for command in (build, preview, example):
        dataset.command()(command)
    app.add_typer(dataset, name="dataset")
    app.command()(train)
    app.command()(evaluate)
