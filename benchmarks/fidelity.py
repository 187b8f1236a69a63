"""Each export's PSNR, against our own 512 px render, of the middle frame as an independent reader returns it."""

import tempfile
from functools import partial
from pathlib import Path

import splat_readers as readers
from benchmarks.subjects import dancer
from humandiff import Clip, Gaussians, export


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(", ".join(f"{suffix} {psnr:.1f} dB" for suffix, psnr in fidelity(dancer(), Path(folder)).items()))
