"""The `humandiff` command. Each subcommand imports its work only when it runs, so `--help` and `info` are quick."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Annotated

import typer

from humandiff.errors import HumanDiffError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

ClipPath = Annotated[Path, typer.Argument(metavar="CLIP", help="A .npz made by `generate`.")]
Size = Annotated[int, typer.Option(help="The picture's width and height in pixels.")]
Azimuth = Annotated[float | None, typer.Option(help="A fixed camera, in degrees from the front.")]
_PICTURES = (".mp4", ".gif", ".png")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("humandiff"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Text to a rigged, animated human made of 3D Gaussians."""


@app.command()
def generate(
    prompt: Annotated[str, typer.Argument(help="Who they are, what they wear and what they do, in quotes.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A clip (.npz), .mp4, .gif, .png or .ply sequence.")],
    seed: Annotated[int, typer.Option(help="Another seed gives another person and another take.")] = 0,
    seconds: Annotated[float | None, typer.Option(help="4 by default; a unet4d model has its own length.")] = None,
    fps: Annotated[float | None, typer.Option(help="30 by default; for a unet4d model, see --interpolation.")] = None,
    interpolation: Annotated[
        int | None, typer.Option(help="For a unet4d model: frames from each generated one to the next, 8 by default.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A model folder; the bundled model by default.")] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
    size: Size = 512,
    azimuth: Azimuth = None,
) -> None:
    """Generate a human. A video orbits them, unless --azimuth is given."""
    from humandiff.files import check_writable
    from humandiff.request import LOWEST_FPS, SHORTEST_SECONDS, check_request

    # What is left out is the model's to choose.
    check_request(prompt, seed, SHORTEST_SECONDS if seconds is None else seconds, LOWEST_FPS if fps is None else fps)
    if fps is not None and interpolation is not None:
        raise HumanDiffError("--fps and --interpolation both set the frame rate. Give only one.")
    suffix = output.suffix.lower()
    if suffix not in (".npz", ".ply", *_PICTURES):
        raise HumanDiffError(f"Cannot write {output}. End its name in .npz, .ply, {', '.join(_PICTURES)}.")
    check_writable(output)
    orbit = azimuth is None and suffix != ".png"
    if suffix in _PICTURES:
        from humandiff.video import check_options, render_clip

        check_options(output, size, azimuth or 0.0, orbit)

    from humandiff.generator import load

    clip = load(model, device).generate(prompt, seed=seed, seconds=seconds, fps=fps, interpolation=interpolation)
    if suffix == ".npz":
        clip.save(output)
    elif suffix == ".ply":
        from humandiff.formats.ply import export_ply

        export_ply(clip, output)
    else:
        with _progress("Rendering") as advance:
            render_clip(
                clip, output, size, azimuth or 0.0, orbit, len(clip) // 2 if suffix == ".png" else None, advance
            )


@app.command()
def render(
    clip: ClipPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="An .mp4, .gif or .png.")],
    size: Size = 512,
    azimuth: Azimuth = None,
    orbit: Annotated[bool, typer.Option("--orbit", help="Circle the figure once.")] = False,
    frame: Annotated[int | None, typer.Option(help="The frame of a .png, or the one that an orbit holds.")] = None,
) -> None:
    """Render a clip to a video or a picture."""
    from humandiff.clip import Clip
    from humandiff.video import render_clip

    with _progress("Rendering") as advance:
        render_clip(Clip.load(clip), output, size, azimuth or 0.0, orbit, frame, advance)


@app.command()
def export(
    clip: ClipPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="NAME.ply; a sequence is NAME_0000.ply onwards.")],
    frame: Annotated[int | None, typer.Option(help="Write only this frame, to NAME.ply itself.")] = None,
) -> None:
    """Export a clip as standard 3D Gaussian splatting PLY files."""
    from humandiff.clip import Clip
    from humandiff.formats.ply import export_ply

    export_ply(Clip.load(clip), output, frame)


@app.command()
def info(clip: ClipPath, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show what a clip holds and how it was made."""
    from humandiff import clip_file

    facts = clip_file.summary(clip)
    if as_json:
        typer.echo(json.dumps(facts, indent=2))
    else:  # JSON's quoting keeps a prompt's control characters out of the terminal
        typer.echo("\n".join(f"{name:<12}{json.dumps(fact, ensure_ascii=False)}" for name, fact in facts.items()))


@app.command()
def serve() -> None:
    """Answer requests on standard input and output, as the Blender extension needs."""
    from humandiff.serve import serve

    serve()


@contextmanager
def _progress(description: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(description, total=1)
        yield lambda share: progress.update(bar, completed=share)


def main() -> None:
    for entry_point in entry_points(group="humandiff.commands"):
        entry_point.load()(app)
    try:
        sys.exit(app(standalone_mode=False))
    except HumanDiffError as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        message = error.format_message()
        _fail(message and f"{message} See `humandiff --help`.", 2)
    except ModuleNotFoundError as error:
        _fail(f"This command needs the package {error.name}. Install humandiff with its [training] extra.", 1)


def _fail(message: str, status: int) -> None:
    if message:
        typer.echo(f"humandiff: {' '.join(message.split())}", err=True)
    sys.exit(status)
