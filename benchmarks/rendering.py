"""The CPU rasteriser, and the pictures and videos that it makes."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from torch import Tensor

from benchmarks.report import Report, Timing, figure, timed
from benchmarks.subjects import dancer, lasting
from humandiff import Camera, Clip, Gaussians, refine, render
from humandiff.rendering.framing import CameraPath
from humandiff.video import Studio, render_clip
from humandiff.video_files import write_mp4

Renderer = Callable[[Gaussians, Camera], tuple[Tensor, Tensor]]
_TENTH_OF_4K = 1296  # pixels a side


def rendering(options: Namespace) -> Report:
    clip = dancer()
    report = Report("Rendering", f"A generated dancer of {len(clip.canonical):,} Gaussians, once warm. Videos orbit.")
    _rasterise(report, clip)
    report.add("Posing one frame", _warm(partial(clip.frame, 60), 50))

    usual = report.add("120 frames at 512 px, `.mp4`", _video(clip, "a.mp4", 512, 3))
    report.at_most("A 120-frame 512 px video, once warm", usual.seconds, 2, "s")
    studio = Studio(clip)
    pictures = [studio.picture(frame, 3 * frame) for frame in range(len(clip))]
    encoding = timed(partial(write_mp4, Path("a.mp4"), pictures, studio.size, clip.fps))
    report.baseline("only encoding those pictures", encoding, usual)
    pictures.clear()
    report.add("120 frames at 512 px, `.gif`", _video(clip, "a.gif", 512))
    report.add("120 frames at 512 px, PNG files", _video(clip, "a_####.png", 512))
    report.add("120 frames at 512 px, `.mp4`, at high detail", _video(refine(clip), "a.mp4", 512))
    _lengths(report, clip, 4)
    long = lasting(clip, 600)
    report.add("A 256 px picture from a 10-minute clip", timed(partial(render_clip, long, "a.png", 256, frame=9000)))
    few = lasting(clip, 0.4)
    small, large = (
        report.add(f"{len(few)} frames at {size:,} px, `.mp4`", _video(few, "a.mp4", size))
        for size in (_TENTH_OF_4K, 4096)
    )
    report.ten_times(f"video, {_TENTH_OF_4K:,} to 4,096 px", small, large)
    _beside_torch(report, clip)  # last, as it takes much memory
    return report


def long_video(options: Namespace) -> Report:
    report, clip = Report("Long videos", "The dancer, played to and fro."), dancer()
    Studio(clip).picture()
    _lengths(report, clip, 60)
    return report


def _rasterise(report: Report, clip: Clip) -> None:
    gaussians, path, timings = clip.frame(60), CameraPath(clip), {}
    for size, repeats in ((256, 100), (512, 100), (_TENTH_OF_4K, 20), (4096, 5)):
        timings[size] = _warm(partial(render, gaussians, path.camera(60, 0, size)), repeats)
        report.add(f"Rasterising at {size:,} px", timings[size], f"{figure(1 / timings[size].seconds)} frames a second")
    report.at_least(f"Rasterising {len(gaussians):,} Gaussians at 512 px", 1 / timings[512].seconds, 150, "a second")
    report.ten_times(f"rasterising, {_TENTH_OF_4K:,} to 4,096 px", timings[_TENTH_OF_4K], timings[4096])


def _lengths(report: Report, clip: Clip, seconds: int) -> None:
    short, long = (
        report.add(f"{len(each):,} frames at 256 px, `.mp4`", _video(each, "a.mp4", 256))
        for each in (lasting(clip, seconds), lasting(clip, 10 * seconds))
    )
    report.ten_times(f"video, {seconds} to {10 * seconds} s", short, long)


def _beside_torch(report: Report, clip: Clip) -> None:
    view = clip.frame(60), CameraPath(clip).camera(60, 0, 256)
    ours = report.add("Forward and backward at 256 px", _warm(partial(_forward_and_backward, render, *view), 50))

    from benchmarks.torch_rasteriser import render_with_torch

    theirs = _warm(partial(_forward_and_backward, render_with_torch, *view), 3)
    difference = (render(*view)[0] - render_with_torch(*view)[0]).abs().mean()
    report.baseline(f"a vectorised PyTorch tile rasteriser, within {difference:.0e} on average", theirs, ours)


def _forward_and_backward(renderer: Renderer, gaussians: Gaussians, camera: Camera) -> None:
    leaves = {name: tensor.detach().requires_grad_() for name, tensor in gaussians.tensors().items()}
    image, alpha = renderer(Gaussians(**leaves), camera)
    (image.sum() + alpha.sum()).backward()


def _video(clip: Clip, name: str, size: int, repeats: int = 1) -> Timing:
    return timed(partial(render_clip, clip, name, size, orbit=True), repeats)


def _warm(job: Callable[[], object], repeats: int) -> Timing:
    job()
    return timed(job, repeats)
