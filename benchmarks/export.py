"""Time each export beside a plain write of as many bytes, then with ten times the frames, and measure its fidelity.

Fidelity is the PSNR, against our own 512 px render, of the middle frame as an independent reader returns it.
"""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
from subject import clip_from_command_line

from humandiff import Clip, Gaussians, export
from humandiff.skinning import Motion, Skinning
from humandiff.video import render_clip

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import splat_readers as readers

WRITERS: dict[str, Callable[..., list[Path]]] = {
    "a.ply": export,
    "a_####.splat": export,
    "a_####.spz": export,
    "a_####.glb": export,
    "a.usdc": export,
    "a_####.png": partial(render_clip, transparent=True),
    "a.mp4": partial(render_clip, orbit=True),
}


def measure(name: str, clip: Clip, repeats: int) -> tuple[float, int, int]:
    """The median time in seconds, the bytes written, and how far the process grew in bytes."""
    process, times = psutil.Process(), []
    memory = [process.memory_info().rss]
    write = partial(WRITERS[name], clip, on_progress=lambda _: memory.append(process.memory_info().rss))
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            times.append(timeit.timeit(partial(write, Path(folder, name)), number=1))
            size = sum(file.stat().st_size for file in Path(folder).iterdir())
    return statistics.median(times), size, max(memory) - memory[0]


def plain_write(size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return timeit.timeit(partial(Path(folder, "zeros").write_bytes, bytes(size)), number=1)


def ten_times(clip: Clip) -> Clip:
    motion = clip.skinning.motion
    longer = Motion(motion.rotations.repeat(10, 1, 1), motion.root_positions.repeat(10, 1))
    return replace(clip, deformation=Skinning(clip.skinning.rig, longer))


def fidelity(clip: Clip, folder: Path) -> dict[str, float]:
    frame, node_modules = len(clip) // 2, readers.install_node_packages(folder)
    convert = partial(readers.splat_transform, node_modules)
    read: dict[str, Gaussians] = {
        ".ply": readers.read_ply(*export(clip, folder / "a.ply", frame)),
        ".splat": readers.read_ply(convert(*export(clip, folder / "a.splat", frame))),
        ".spz": readers.read_ply(convert(*export(clip, folder / "a.spz", frame)), up=(0, 1, 0), front=(0, 0, 1)),
        ".glb": readers.read_glb(*export(clip, folder / "a.glb", frame)),
        ".usdc": readers.read_usd(*export(clip, folder / "a.usdc"), frame),
    }
    return {suffix: readers.psnr(gaussians, clip, frame, 512) for suffix, gaussians in read.items()}


def main() -> None:
    clip = clip_from_command_line(__doc__)
    print(f"{len(clip)} frames of {len(clip.canonical):,} Gaussians")
    for name in WRITERS:
        seconds, size, _ = measure(name, clip, 3)
        longer, _, growth = measure(name, ten_times(clip), 1)
        print(
            f"{name}: {seconds:.2f} s for {size / 1e6:.1f} MB (a plain write: {plain_write(size):.2f} s); "
            f"ten times the frames: {longer / seconds:.1f} times as long, and {growth / 1e6:.0f} MB more memory"
        )
    with tempfile.TemporaryDirectory() as folder:
        print(", ".join(f"{suffix} {psnr:.1f} dB" for suffix, psnr in fidelity(clip, Path(folder)).items()))


if __name__ == "__main__":
    main()
