"""The `humandiff` command. Each subcommand imports its work only when it runs, so `--help` and `info` are quick."""

import atexit
import gc
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Annotated, Any

import typer

from humandiff.errors import HumanDiffError, ending_cleanly

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

ClipPath = Annotated[Path, typer.Argument(metavar="CLIP", help="A .npz made by `generate`.")]
Size = Annotated[int, typer.Option(help="The picture's width and height in pixels.")]
Azimuth = Annotated[float | None, typer.Option(help="A fixed camera, in degrees from the front.")]
Transparent = Annotated[bool, typer.Option("--transparent", help="For PNG files: the figure alone, with alpha.")]
YDown = Annotated[bool, typer.Option("--y-down", help="For an .spz: the axes that SuperSplat expects.")]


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
    output: Annotated[Path, typer.Option("--output", "-o", help="A clip (.npz), or what render or export writes.")],
    seed: Annotated[int, typer.Option(help="Another seed gives another person and another take.")] = 0,
    seconds: Annotated[float | None, typer.Option(help="By default 4 for each action, or all of --motion.")] = None,
    fps: Annotated[float | None, typer.Option(help="30 by default; for a unet4d model, see --interpolation.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Make a seamless cycle.")] = False,
    in_place: Annotated[bool, typer.Option("--in-place", help="Remove travel.")] = False,
    look: Annotated[Path | None, typer.Option(metavar="CLIP", help="Keep this clip's person.")] = None,
    motion: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep the motion of this clip or .bvh.")] = None,
    joint_map: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a .bvh whose limbs are not found: lines of OURS = THEIRS.")
    ] = None,
    count: Annotated[int | None, typer.Option(help="Make this many people, as NAME_seed0 onwards.")] = None,
    detail: Annotated[str | None, typer.Option(help="standard, or high for close-ups.")] = None,
    interpolation: Annotated[
        int | None, typer.Option(help="For a unet4d model: frames from each generated one to the next, 8 by default.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A model folder; the bundled model by default.")] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
    size: Size = 512,
    azimuth: Azimuth = None,
    transparent: Transparent = False,
    y_down: YDown = False,
) -> None:
    """Generate a human. A video orbits them, unless --azimuth is given."""
    from humandiff.request import LARGEST_SEED, LOWEST_FPS, SHORTEST_SECONDS, check_detail, check_request

    # What is left out is the model's to choose.
    least = SHORTEST_SECONDS if seconds is None else seconds, LOWEST_FPS if fps is None else fps
    people = 1 if count is None else count
    check_request(prompt, seed, *least, people)
    check_detail(detail)
    if fps is not None and interpolation is not None:
        raise HumanDiffError("--fps and --interpolation both set the frame rate. Give only one.")

    from humandiff.outputs import Output, write_together

    outputs = [Output(output, size, azimuth, transparent, y_down)]
    if count is not None:
        outputs = [outputs[0].for_seed((seed + person) % (LARGEST_SEED + 1)) for person in range(count)]
    for each in outputs:
        each.check_place()
    kept = _read_kept(look, motion, joint_map)

    from humandiff.generator import load

    generator = load(model, device)
    if unknown := generator.unknown_words(prompt):
        _say(f"warning: The model does not know {', '.join(map(repr, unknown))}, and may ignore that.")
    with _job("Generating") as advance:
        request = prompt, seed, seconds, fps, advance, interpolation
        clips = generator.generate(*request, count=people, loop=loop, in_place=in_place, detail=detail, **kept)
    with _job("Writing") as advance:
        write_together(outputs, clips, advance)


def _read_kept(look: Path | None, motion: Path | None, joint_map: Path | None) -> dict[str, Any]:
    """Open what is to be kept, so that a fault in it shows before the model loads."""
    from humandiff.directing.kept_motion import is_bvh, rigged_clip

    person = look and rigged_clip(look)
    if motion and is_bvh(motion):
        from humandiff.retargeting.bvh_reader import read_bvh
        from humandiff.retargeting.joint_map import read_joint_map

        read_joint_map(joint_map, read_bvh(motion, with_frames=False))
        return {"look": person, "motion": motion, "joint_map": joint_map}
    if joint_map:
        raise HumanDiffError("--joint-map is for a BVH file. Give one as --motion, or leave the map out.")
    return {"look": person, "motion": motion and rigged_clip(motion)}


@app.command()
def refine(
    clip: ClipPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="A clip (.npz), or what render or export writes.")],
    model: Annotated[Path | None, typer.Option(help="The folder of the model that made it, unless bundled.")] = None,
) -> None:
    """Give a saved clip high detail. The person and the motion stay."""
    from humandiff.clip import Clip
    from humandiff.detail import refiner
    from humandiff.outputs import Output

    (target := Output(output)).check_place()
    with _job("Refining") as advance:
        target.write(refiner.refine(Clip.load(clip), model), advance)


@app.command()
def render(
    clip: ClipPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="An .mp4, .gif or .png. NAME_####.png is a sequence.")],
    size: Size = 512,
    azimuth: Azimuth = None,
    orbit: Annotated[bool, typer.Option("--orbit", help="Circle the figure once.")] = False,
    frame: Annotated[int | None, typer.Option(help="The frame of a .png, or the one that an orbit holds.")] = None,
    transparent: Transparent = False,
) -> None:
    """Render a clip to a video, a picture or a sequence of pictures."""
    from humandiff.clip import Clip
    from humandiff.video import render_clip

    with _job("Rendering") as advance:
        render_clip(Clip.load(clip), output, size, azimuth or 0.0, orbit, frame, advance, transparent)


@app.command()
def export(
    clip: ClipPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .ply, .splat, .spz, .glb, .usdc or .bvh.")],
    frame: Annotated[int | None, typer.Option(help="Write only this frame, under the name given.")] = None,
    y_down: YDown = False,
) -> None:
    """Export a clip for other programs.

    A .usdc or .bvh holds the whole clip. NAME.ply becomes NAME_0000.ply onwards.

    A .splat, .spz or .glb holds one frame; a name such as NAME_####.spz gives a file for each.
    """
    from humandiff.clip import Clip
    from humandiff.formats import exporting

    with _job("Exporting") as advance:
        loaded = Clip.load(clip)
        exporting.export(loaded, output, frame, advance, y_down=y_down)
    if frame is None and exporting.is_still(output) and len(loaded) > 1:
        _say(f"{output.name} holds frame 0. Choose another with --frame, or all as {output.stem}_####{output.suffix}.")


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
def _job(description: str) -> Iterator[Callable[[float], None]]:
    """Show progress on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(description, total=1)
        yield lambda share: progress.update(bar, completed=share)


def main() -> None:
    # Importing torch makes a million lasting objects. Searching them for cycles, then and at exit, takes 0.7 s.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for entry_point in entry_points(group="humandiff.commands"):
        entry_point.load()(app)
    try:
        with ending_cleanly():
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
        _say(message)
    sys.exit(status)


def _say(message: str) -> None:
    line = "".join(character if character.isprintable() else "?" for character in " ".join(message.split()))
    typer.echo(f"humandiff: {line}", err=True)
