"""Writing and reading clips, splat files and BVH."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.report import Report, Timing, duration, timed
from benchmarks.subjects import dancer, lasting
from humandiff import Clip, export, refine
from humandiff.retargeting import motion_from_bvh

_SPLAT_NAMES = ("a_####.ply", "a_####.splat", "a_####.spz", "a_####.glb", "a.usdc")


def files(options: Namespace) -> Report:
    method = "The dancer, played to and fro. The baseline is a plain write of as many bytes, flushed to the disk."
    report, clip = Report("Files", method), dancer()

    def write(
        name: str, writer: Callable[[Clip, Path], object], seconds: int, repeats: int, high: bool = False
    ) -> Timing:
        subject, numbers = lasting(refine(clip) if high else clip, seconds), count()
        folders = [Path(f"written/{number}") for number in range(repeats)]
        for folder in folders:
            folder.mkdir(parents=True)
        timing = timed(lambda: writer(subject, folders[next(numbers)] / name), repeats)
        size = sum(file.stat().st_size for file in folders[0].iterdir())
        shutil.rmtree("written")
        note = f"{size / 1e6:,.1f} MB; baseline {duration(timed(partial(_write_zeros, size)).seconds)}"
        return report.add(f"Writing {seconds} s as `{Path(name).suffix}`{' at high detail' * high}", timing, note)

    def lengths(name: str, writer: Callable[[Clip, Path], object], seconds: int) -> None:
        short, long = write(name, writer, seconds, 5), write(name, writer, 10 * seconds, 3)
        report.ten_times(f"`{Path(name).suffix}`, {seconds} to {10 * seconds} s", short, long)

    for name in _SPLAT_NAMES:
        lengths(name, export, 1)
    report.at_most("A 120-frame PLY sequence", write(_SPLAT_NAMES[0], export, 4, 3).seconds, 1, "s")
    write(_SPLAT_NAMES[0], export, 4, 1, high=True)
    lengths("a.npz", Clip.save, 60)
    lengths("a.bvh", export, 60)

    read_bvh = partial(motion_from_bvh, "a.bvh", clip.skinning.rig.rest_joints, clip.fps)
    readings = []
    for seconds, repeats in ((60, 3), (600, 1)):
        lasting(clip, seconds).save("a.npz")
        report.add(f"Reading {seconds} s of `.npz`", timed(partial(Clip.load, "a.npz"), 5))
        export(lasting(clip, seconds), "a.bvh")
        readings.append(report.add(f"Reading and retargeting {seconds} s of `.bvh`", timed(read_bvh, repeats)))
    report.ten_times("reading `.bvh`, 60 to 600 s", *readings)
    return report


def _write_zeros(size: int) -> None:
    block = bytes(1 << 20)
    with Path("zeros").open("wb") as file:
        file.writelines(block[: size - done] for done in range(0, size, len(block)))
        file.flush()
        os.fsync(file.fileno())
