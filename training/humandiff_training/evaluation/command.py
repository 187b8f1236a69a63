"""The `evaluate` command. It imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from humandiff.errors import HumanDiffError

PARTS = ("prompts", "surface", "novelty", "videos", "sequences", "loops", "swaps", "seeds")
_QUICK, _PREVIEWS = "prompts,sequences", 60


def evaluate(
    data: Annotated[Path, typer.Option(help="The model's data set, which the judges learn from.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the report.")],
    model: Annotated[str | None, typer.Option(help="A model folder; the bundled model by default.")] = None,
    prompts: Annotated[
        str, typer.Option(help="test, tuning, test-templates, tuning-templates or a .toml file.")
    ] = "test",
    quick: Annotated[bool, typer.Option("--quick", help=f"Adherence and motion alone: --only {_QUICK}.")] = False,
    only: Annotated[str | None, typer.Option(help=f"Some of {', '.join(PARTS)}, with commas.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many prompts of each kind.")] = None,
    videos: Annotated[int, typer.Option(min=0, help="How many results to film for VBench and score.")] = 8,
    previews: Annotated[
        int | None, typer.Option(min=0, help="How many of the worst results play on the page: 60, or 0 with --quick.")
    ] = None,
    cache: Annotated[Path | None, typer.Option(help="A folder to keep the judges' data in between runs.")] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
) -> None:
    """Measure a model on held-out prompts; write report.json, and report.html with the worst results first."""
    if quick and only is not None:
        raise HumanDiffError("--quick and --only both choose what to measure. Leave one out.")
    parts = PARTS if only is None and not quick else [part.strip() for part in (only or _QUICK).split(",")]
    if unknown := [part for part in parts if part not in PARTS]:
        raise HumanDiffError(f"There is nothing to measure called {unknown[0]!r}. Choose from {', '.join(PARTS)}.")

    from humandiff.generator import load
    from humandiff_training.dataset import Dataset
    from humandiff_training.evaluation.page import print_tables
    from humandiff_training.evaluation.prompts import read_prompts
    from humandiff_training.evaluation.report import evaluate_model
    from humandiff_training.evaluation.templates import SPLITS, template_prompts

    dataset = Dataset(data)
    chosen = template_prompts(dataset, prompts) if prompts in SPLITS else read_prompts(prompts)
    generator = load(model, device, detail="standard")
    chosen = chosen if limit is None else chosen.limited(limit)
    previews = (0 if quick else _PREVIEWS) if previews is None else previews
    print_tables(evaluate_model(generator, dataset, chosen, output, parts, videos, previews, cache))
    typer.echo(output / "report.html")
