"""The commands that the `training` extra adds to `humandiff`. Each imports its work only when it runs."""

import math
import time
from pathlib import Path
from typing import Annotated

import typer

from humandiff.errors import HumanDiffError
from humandiff_training.captures import command as footage
from humandiff_training.captures.command import USUAL, option
from humandiff_training.captures.settings import Choice, FitSettings
from humandiff_training.evaluation.command import evaluate

Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]
Data = Annotated[Path, typer.Option(help="A folder made by `dataset build`.")]
Device = Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")]


def build(
    wardrobe: Annotated[Path | None, typer.Option(help="A folder of MakeHuman assets with a catalog.csv.")] = None,
    motions: Annotated[Path | None, typer.Option(help="A folder of BVH files with a captions.csv.")] = None,
    output: Output = Path("data"),
    figures: Annotated[int, typer.Option(help="How many people; each takes 0.46 MB.")] = 10_000,
    seed: int = 0,
    pairs: Annotated[
        str | None, typer.Option(help="Also write the text and 4DGS pairs of this unet4d preset or .toml file.")
    ] = None,
    captures: Annotated[Path | None, option("A multi-view capture, or a folder of them, in place of both.")] = None,
    limit: Annotated[int | None, option("Take only the first so many captures.", min=1)] = None,
    estimate: Annotated[bool, option("Only print the time and disk needed.")] = False,
    clips: Annotated[int, option("The most clips from one capture.", min=1)] = Choice.clips,
    least_motion: Annotated[float, option("A clip's least mean limb speed, in m/s.", min=0)] = Choice.least_motion,
    captions: Annotated[Path | None, option("A .csv or .json of captions, in place of a model.")] = None,
    caption_url: Annotated[str | None, option("An OpenAI-compatible endpoint, which is sent footage.")] = None,
    caption_model: Annotated[str | None, option("The endpoint's model, or a local one.")] = None,
    mix: Annotated[Path | None, option("Add the first --figures entries of this wardrobe data set.")] = None,
    frames: footage.Frames = USUAL.frames,
    rate: footage.Rate = USUAL.rate,
    fps: footage.Fps = None,
    size: footage.Size = USUAL.size,
    hold_out: footage.HoldOut = USUAL.hold_out,
    steps_a_frame: footage.StepsAFrame = USUAL.steps_a_frame,
    device: Annotated[str, option("Where to fit: cpu, cuda or cuda:N.")] = "cpu",
) -> None:
    """Make captioned, animated Gaussians from a wardrobe and motions, or from captures. Run it again to resume."""
    if (wardrobe is None) != (motions is None) or (wardrobe is None) == (captures is None):
        raise HumanDiffError("A data set has one source. Give --wardrobe and --motions, or --captures.")
    if captures is None and any((limit, estimate, captions, caption_url, caption_model, mix)):
        raise HumanDiffError("--limit, --estimate, --mix and the captions' options need --captures. Leave them out.")
    settings = FitSettings(frames, rate, fps, USUAL.gaussians, size, hold_out, steps_a_frame)

    from humandiff_training import processes
    from humandiff_training.build import build_dataset
    from humandiff_training.config import read_config
    from humandiff_training.unet4d.config import UNet4DConfig
    from humandiff_training.unet4d.pairs import build_pairs

    config = None if pairs is None else read_config(pairs)
    if not isinstance(config, UNet4DConfig | None):
        raise HumanDiffError(f"{pairs} trains on no pairs. Give --pairs a unet4d preset, or leave it out.")
    with processes.joined(device) as own_device:
        if wardrobe and motions:
            build_dataset(wardrobe, motions, output, figures, seed)
        elif captures:
            from humandiff_training.captures import build as source
            from humandiff_training.captures.captions import choose_captioner
            from humandiff_training.captures.mixing import open_wardrobe

            found, choice = source.find_captures(captures)[:limit], Choice(clips, least_motion)
            if estimate:
                typer.echo(source.estimate(len(found) * clips, settings)[0])
                return
            captioner = choose_captioner(captions, caption_url, caption_model)
            mixed = open_wardrobe(mix, figures) if mix else None
            source.build_from_captures(found, output, settings, choice, captioner, own_device, typer.echo, mixed)
        if config is not None:
            build_pairs(output, config.structure, config.clips)
        if processes.is_first():
            typer.echo(output)


def polish(
    dataset: Path,
    wardrobe: Annotated[Path, typer.Option(help="The wardrobe that built the data set.")],
    output: Output,
    figures: Annotated[int, typer.Option(min=1, help="How many people to learn from; all are polished.")] = 500,
    steps: Annotated[int, typer.Option(min=1)] = 2000,
) -> None:
    """Copy a data set, with its Gaussians fitted to pictures of their source meshes. Run it again to resume."""
    from humandiff_training import processes
    from humandiff_training.polish.run import PolishSettings, polish_dataset

    with processes.joined():
        polish_dataset(dataset, wardrobe, output, PolishSettings(figures, steps))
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
            help="A .toml file or a preset: rigged, rigged-gpu, rigged-tiny, detail, unet4d-paper, -small or -tiny."
        ),
    ],
    data: Data,
    output: Output,
    device: Device = "cpu",
    only: Annotated[
        str | None, typer.Option(help="Run one stage of a rigged model: codec, motion, look or plan.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(min=0, help="Save a unet4d run and stop after this long.")] = None,
    wardrobe: Annotated[Path | None, typer.Option(help="For `detail`: the wardrobe that built the data set.")] = None,
) -> None:
    """Train a model into OUTPUT, which `generate --model` then takes. Run it again to resume."""
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes

    from humandiff_training import processes
    from humandiff_training.captures.rigged_source import captured_source
    from humandiff_training.config import read_config
    from humandiff_training.dataset import Dataset
    from humandiff_training.detail.config import DetailConfig
    from humandiff_training.detail.run import train_detail
    from humandiff_training.rigged.config import RiggedConfig
    from humandiff_training.rigged.run import train_rigged
    from humandiff_training.rigged.source import Source
    from humandiff_training.unet4d.config import UNet4DConfig
    from humandiff_training.unet4d.run import train_unet4d

    settings, finished = read_config(config), True
    for name, given, kind, kinds_name in (
        ("--only", only, RiggedConfig, "rigged"),
        ("--minutes", minutes, UNet4DConfig, "unet4d"),
        ("--wardrobe", wardrobe, DetailConfig, "detail"),
    ):
        if given is not None and not isinstance(settings, kind):
            raise HumanDiffError(f"{name} is for {kinds_name} models. Leave it out.")
    with processes.joined(device) as own_device:
        if isinstance(settings, DetailConfig):
            train_detail(settings, data, wardrobe, output, own_device)
        elif isinstance(settings, RiggedConfig):
            dataset = Dataset(data)
            source = captured_source(dataset, settings.text_encoder) if dataset.is_captured else Source(dataset)
            train_rigged(settings, source, output, own_device, only)
        else:
            finished = train_unet4d(settings, data, output, own_device, deadline)
        if processes.is_first():
            typer.echo(output if finished else f"The time is up. Run the same command to go on with {output}.")


def add_commands(app: typer.Typer) -> None:
    dataset = typer.Typer(help="Build and look at training data.", no_args_is_help=True)
    for command in (build, polish, preview, example):
        dataset.command()(command)
    app.add_typer(dataset, name="dataset")
    app.command()(footage.fit)
    app.command()(train)
    app.command()(footage.finetune)
    app.command()(evaluate)
