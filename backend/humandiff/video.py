"""Pictures and videos of a clip. See docs/rendering.md."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from numbers import Integral
from pathlib import Path

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, check_writable
from humandiff.rendering import render
from humandiff.rendering.backdrop import over_backdrop
from humandiff.rendering.framing import CameraPath

SUFFIXES = (".mp4", ".gif", ".png")
MIN_SIZE, MAX_SIZE = 16, 4096  # pixels
_GIF_TICKS = 100  # a second
_GIF_MAX_FPS = 50  # browsers slow down anything faster
_PALETTE_PICTURES = 6


class Studio:
    """Square pictures of one clip, framed and lit as in its videos."""

    def __init__(self, clip: Clip, size: int = 512) -> None:
        _check_size(size)
        self.clip, self.size, self.path = clip, size, CameraPath(clip)

    @torch.no_grad()
    def picture(self, frame: int = 0, azimuth: float = 0.0) -> np.ndarray:  # [size, size, 3], uint8
        _check_azimuth(azimuth)
        gaussians = self.clip.frame(frame)
        camera = self.path.camera(frame, azimuth, self.size)
        return over_backdrop(*render(gaussians, camera), gaussians, camera, self.path.targets[frame, :2])


def check_options(path: str | Path, size: int = 512, azimuth: float = 0.0, orbit: bool = False) -> None:
    """Refuse what `render_clip` would, before there is a clip."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise HumanDiffError(f"Cannot render to {path}. End its name in one of {', '.join(SUFFIXES)}.")
    _check_size(size)
    _check_azimuth(azimuth)
    if suffix == ".mp4" and size % 2:
        raise HumanDiffError(f"An .mp4 cannot have an odd size. Choose {size - 1} or {size + 1}.")
    if suffix == ".png" and orbit:
        raise HumanDiffError("A .png holds one picture, so it cannot orbit. Give an azimuth, or write an .mp4 or .gif.")
    check_writable(Path(path))


def render_clip(
    clip: Clip,
    path: str | Path,
    size: int = 512,
    azimuth: float = 0.0,  # degrees; where an orbit starts
    orbit: bool = False,  # once around, over the clip's length
    frame: int | None = None,  # a .png's frame, the first by default; or the frame that an orbit holds still
    on_progress: Callable[[float], None] | None = None,  # gets 0..1 after each picture, and aborts by raising
) -> None:
    check_options(path, size, azimuth, orbit)
    suffix = Path(path).suffix.lower()
    if frame is not None and suffix != ".png" and not orbit:
        raise HumanDiffError("A video of one frame would stand still. Write a .png, orbit the frame, or leave it out.")
    studio = Studio(clip, size)

    def picture(index: int) -> np.ndarray:
        return studio.picture(index if frame is None else frame, azimuth + orbit * 360 * index / len(clip))

    def pictures(indices: range) -> Iterator[np.ndarray]:
        for done, index in enumerate(indices, start=1):
            yield picture(index)
            if on_progress:
                on_progress(done / len(indices))

    with atomic_path(path) as temporary:
        if suffix == ".png":
            (still,) = pictures(range(1))
            Image.fromarray(still).save(temporary, "PNG")
        elif suffix == ".mp4":
            _write_mp4(temporary, pictures(range(len(clip))), size, clip.fps)
        else:
            samples = [picture(index) for index in range(0, len(clip), math.ceil(len(clip) / _PALETTE_PICTURES))]
            step = math.ceil(clip.fps / _GIF_MAX_FPS)
            _write_gif(temporary, pictures(range(0, len(clip), step)), size, clip.fps / step, _palette(samples))


def _check_size(size: int) -> None:
    if not (isinstance(size, Integral) and MIN_SIZE <= size <= MAX_SIZE):
        raise HumanDiffError(f"Cannot render at size {size}. Choose a whole number from {MIN_SIZE} to {MAX_SIZE}.")


def _check_azimuth(azimuth: float) -> None:
    if not math.isfinite(azimuth):
        raise HumanDiffError(f"Cannot look from azimuth {azimuth}. Give an angle in degrees.")


def _write_mp4(path: Path, pictures: Iterable[np.ndarray], size: int, fps: float) -> None:
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        # Untagged, players guess the colours' encoding from the picture's size.
        tags = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "iec61966-2-1", "color_range": "tv"}
        options = {"crf": "18", "preset": "veryfast", **tags}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.width, stream.height, stream.pix_fmt = size, size, "yuv420p"
        converter = VideoReformatter()
        for picture in pictures:
            rgb = av.VideoFrame.from_numpy_buffer(picture, format="rgb24")
            yuv = converter.reformat(
                rgb, format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            container.mux(stream.encode(yuv))
        container.mux(stream.encode())


def _palette(samples: list[np.ndarray]) -> av.VideoFrame:
    """One palette for a whole GIF, so that its colours do not flicker."""
    mosaic = av.VideoFrame.from_ndarray(np.concatenate([s[:: len(s) // 512 + 1] for s in samples]), format="rgb24")
    graph = av.filter.Graph()
    graph.link_nodes(_source(graph, mosaic.width, mosaic.height), graph.add("palettegen"), graph.add("buffersink"))
    graph.configure()
    graph.vpush(mosaic)
    graph.vpush(None)
    return graph.vpull()


def _write_gif(path: Path, pictures: Iterable[np.ndarray], size: int, fps: float, palette: av.VideoFrame) -> None:
    graph = av.filter.Graph()
    picture_source, palette_source = _source(graph, size, size), _source(graph, 16, 16, palette.format.name)
    mapper = graph.add("paletteuse", dither="none")
    graph.link_nodes(picture_source, mapper, graph.add("buffersink"))
    palette_source.link_to(mapper, 0, 1)
    graph.configure()
    palette.pts = 0
    palette_source.push(palette)
    palette_source.push(None)
    options = {"final_delay": str(round(_GIF_TICKS / fps))}
    with av.open(str(path.absolute()), "w", format="gif", options=options) as container:
        stream = container.add_stream("gif", _GIF_TICKS)
        stream.width, stream.height, stream.pix_fmt = size, size, "pal8"
        for index, picture in enumerate(pictures):
            rgb = av.VideoFrame.from_numpy_buffer(picture, format="rgb24")
            rgb.pts = round(index * _GIF_TICKS / fps)
            picture_source.push(rgb)
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode())


def _source(graph: av.filter.Graph, width: int, height: int, format: str = "rgb24") -> av.filter.context.FilterContext:
    return graph.add("buffer", video_size=f"{width}x{height}", pix_fmt=format, time_base=f"1/{_GIF_TICKS}")
