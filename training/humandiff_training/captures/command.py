"""`humandiff fit`, and the options that `dataset build --captures` shares with it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from humandiff_training.captures.settings import FitSettings

USUAL = FitSettings()


def option(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Captures", **limits)


Frames = Annotated[int, option("Frames in a clip.")]
Rate = Annotated[float, option("A clip's frames a second.")]
Fps = Annotated[float | None, option("The footage's frames a second; by default 5 for MVHumanNet, otherwise 30.")]
Size = Annotated[int, option("Shrink images until two metres span at most this many pixels.")]
HoldOut = Annotated[int, option("Cameras that only score the fit.")]
StepsAFrame = Annotated[int, option("Optimisation steps for each frame.")]


def fit(
    capture: Annotated[Path, typer.Argument(help="An MVHumanNet, EasyMocap or ZJU-MoCap folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The rigged clip, .npz.")],
    baked: Annotated[Path | None, typer.Option(help="Also write stored frames, which keep the cloth's motion.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Also write held-out photographs beside the fit.")] = None,
    first: Annotated[
        int | None, option("The first frame, counted from 0; by default where the person moves most.", min=0)
    ] = None,
    frames: Frames = USUAL.frames,
    rate: Rate = USUAL.rate,
    fps: Fps = None,
    gaussians: Annotated[int, option("How many Gaussians the clip has.")] = USUAL.gaussians,
    size: Size = USUAL.size,
    hold_out: HoldOut = USUAL.hold_out,
    steps_a_frame: StepsAFrame = USUAL.steps_a_frame,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
) -> None:
    """Turn multi-view footage of a person into a rigged clip, which `generate --look` gives new motions."""
    settings = FitSettings(frames, rate, fps, gaussians, size, hold_out, steps_a_frame)

    from humandiff.devices import find_device
    from humandiff_training.captures.fitting import fit_capture

    for path, score in fit_capture(capture, output, settings, find_device(device), first, baked, sheet).items():
        typer.echo(f"{path}: {score}, on {'held-out' if hold_out else 'the fitted'} cameras")


def finetune(
    data: Annotated[Path, typer.Option(help="A folder made by `dataset build --captures`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The new model's folder.")],
    model: Annotated[str, typer.Option(help="The rigged model to start from: a name or a folder.")] = "rigged",
    steps: Annotated[int, typer.Option(min=1, help="For each denoiser.")] = 300,
    reminders: Annotated[
        int, typer.Option(min=1, help="Ordinary prompts whose results should stay as they are.")
    ] = 192,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
) -> None:
    """Teach a rigged model captured people, and their movement if the frame rate allows. Run it again to resume."""
    from humandiff_training import processes
    from humandiff_training.captures import finetuning

    with processes.joined(device) as own_device:
        finetuning.finetune(model, data, output, steps, reminders, own_device)
        if processes.is_first():
            typer.echo(output)
