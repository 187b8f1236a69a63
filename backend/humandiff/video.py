"""Pictures and videos of a clip. See docs/rendering.md."""

import io
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import TypeVar

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, check_writable
from humandiff.rendering import render
from humandiff.rendering.backdrop import over_backdrop
from humandiff.rendering.framing import CameraPath
from humandiff.sequences import is_pattern, mark, write_sequence

SUFFIXES = (".mp4", ".gif", ".png")
MIN_SIZE, MAX_SIZE = 16, 4096  # pixels
_GIF_TICKS = 100  # a second
_GIF_MAX_FPS = 50  # browsers slow down anything faster
_PALETTE_PICTURES = 6
_MOST_WORKERS = 4  # each holds a picture, which is 0.4 GB at the largest size
_Made = TypeVar("_Made")


class Studio:
    """Square pictures of one clip, framed and lit as in its videos."""

    def __init__(self, clip: Clip, size: int = 512) -> None:
        _check_size(size)
        self.clip, self.size, self.path = clip, size, CameraPath(clip)

    @torch.no_grad()
    def picture(self, frame: int = 0, azimuth: float = 0.0, transparent: bool = False) -> np.ndarray:
        """[size, size, 3] in uint8; or, if `transparent`, [size, size, 4] with straight alpha and no backdrop."""
        _check_azimuth(azimuth)
        gaussians = self.clip.frame(frame)
        camera = self.path.camera(frame, azimuth, self.size)
        image, alpha = render(gaussians, camera)
        if transparent:
            straight = torch.dstack([image / alpha.clamp_min(1e-6)[..., None], alpha])
            return straight.mul_(255).round_().clamp_(0, 255).byte().numpy(force=True)
        return over_backdrop(image, alpha, gaussians, camera, self.path.targets[frame, :2])


def check_options(
    path: Path,
    size: int = 512,
    azimuth: float = 0.0,
    orbit: bool = False,
    frame: int | None = None,
    transparent: bool = False,
) -> None:
    """Refuse the options that `render_clip` would, before there is a clip."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise HumanDiffError(f"Cannot render to {path}. End its name in one of {', '.join(SUFFIXES)}.")
    _check_size(size)
    _check_azimuth(azimuth)
    if suffix == ".mp4" and size % 2:
        raise HumanDiffError(f"An .mp4 cannot have an odd size. Choose {size - 1} or {size + 1}.")
    if suffix != ".png" and transparent:
        raise HumanDiffError(f"{path.name} cannot be transparent. Write a PNG sequence, such as walk_####.png.")
    if suffix != ".png" and is_pattern(path):
        raise HumanDiffError(f"One {suffix} file holds the whole clip. Take the # signs out of {path.name}.")
    if is_still(path) and orbit:
        raise HumanDiffError("A .png holds one picture, so it cannot orbit. Write an .mp4, a .gif or walk_####.png.")
    if frame is not None and not is_still(path) and not orbit:
        raise HumanDiffError("A video of one frame would stand still. Write a .png, orbit the frame, or leave it out.")


def is_still(path: Path) -> bool:
    return path.suffix.lower() == ".png" and not is_pattern(path)


def render_clip(
    clip: Clip,
    path: str | Path,  # .mp4, .gif, .png, or a pattern such as walk_####.png for a sequence
    size: int = 512,
    azimuth: float = 0.0,  # degrees; where an orbit starts
    orbit: bool = False,  # once around, over the clip's length
    frame: int | None = None,  # a .png's frame, the first by default; or the frame that an orbit holds still
    on_progress: Callable[[float], None] | None = None,  # gets 0..1 after each picture, and aborts by raising
    transparent: bool = False,  # for PNG files: the figure alone
) -> list[Path]:
    """Returns the files written."""
    path = Path(path)
    check_options(path, size, azimuth, orbit, frame, transparent)
    check_writable(path)
    studio, suffix = Studio(clip, size), path.suffix.lower()

    def picture(index: int) -> np.ndarray:
        return studio.picture(index if frame is None else frame, azimuth + orbit * 360 * index / len(clip), transparent)

    if is_pattern(path):
        with _ahead(lambda index: _png(picture(index), mark(index)), range(len(clip)), on_progress) as contents:
            return write_sequence(path, len(clip), contents)
    with atomic_path(path) as temporary:
        if suffix == ".png":
            with _ahead(picture, range(1), on_progress) as (still,):
                temporary.write_bytes(_png(still, "humandiff single frame."))
        elif suffix == ".mp4":
            with _ahead(picture, range(len(clip)), on_progress) as pictures:
                _write_mp4(temporary, pictures, size, clip.fps)
        else:
            samples = [picture(index) for index in range(0, len(clip), math.ceil(len(clip) / _PALETTE_PICTURES))]
            step = math.ceil(clip.fps / _GIF_MAX_FPS)
            with _ahead(picture, range(0, len(clip), step), on_progress) as pictures:
                _write_gif(temporary, pictures, size, clip.fps / step, _palette(samples))
    return [path]


@contextmanager
def _ahead(
    make: Callable[[int], _Made], indices: range, on_progress: Callable[[float], None] | None
) -> Iterator[Iterator[_Made]]:
    """Yield `make(index)` for each index in order, making the next few meanwhile.

    Cores stay busier with a picture each than when they share every small step of one.
    """
    threads = torch.get_num_threads()
    workers = min(threads, _MOST_WORKERS, len(indices))

    def results(pool: ThreadPoolExecutor) -> Iterator[_Made]:
        submitted = (pool.submit(make, index) for index in indices)
        pending = deque(islice(submitted, workers))
        for done in range(1, len(indices) + 1):
            pending.extend(islice(submitted, 1))
            yield pending.popleft().result()
            if on_progress:
                on_progress(done / len(indices))

    def share_threads() -> None:
        torch.get_num_threads()  # a thread's first call resets its count
        torch.set_num_threads(threads // workers)

    try:
        with ThreadPoolExecutor(workers, initializer=share_threads) as pool:
            yield results(pool)
    finally:
        torch.set_num_threads(threads)  # new threads start with the count that was set last


def _png(picture: np.ndarray, comment: str) -> bytes:
    file, text = io.BytesIO(), PngInfo()
    text.add_text("Comment", comment)
    Image.fromarray(picture).save(file, "PNG", pnginfo=text, compress_level=2)
    return file.getvalue()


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
        stream.thread_type = "FRAME"  # so that encoding goes on while the next picture is made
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
