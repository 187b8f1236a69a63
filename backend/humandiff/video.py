"""Pictures and videos of a clip. See docs/rendering.md."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from humandiff.clip import Clip
from humandiff.files import atomic_path, check_writable
from humandiff.rendering import render
from humandiff.rendering.backdrop import over_backdrop
from humandiff.rendering.framing import CameraPath
from humandiff.sequences import is_pattern, mark, write_sequence
from humandiff.video_files import encode_png, gif_palette, write_gif, write_mp4
from humandiff.video_options import check_azimuth, check_options, check_size

_GIF_MAX_FPS = 50  # browsers slow down anything faster
_PALETTE_PICTURES = 6
_MOST_WORKERS = 4  # each holds a picture, which is 0.4 GB at the largest size
_Made = TypeVar("_Made")


class Studio:
    """Square pictures of one clip, framed and lit as in its videos."""

    def __init__(self, clip: Clip, size: int = 512) -> None:
        check_size(size)
        self.clip, self.size, self.path = clip, size, CameraPath(clip)

    @torch.no_grad()
    def picture(self, frame: int = 0, azimuth: float = 0.0, transparent: bool = False) -> np.ndarray:
        """[size, size, 3] in uint8; or, if `transparent`, [size, size, 4] with straight alpha and no backdrop."""
        check_azimuth(azimuth)
        gaussians = self.clip.frame(frame)
        camera = self.path.camera(frame, azimuth, self.size)
        image, alpha = render(gaussians, camera)
        if transparent:
            straight = torch.dstack([image / alpha.clamp_min(1e-6)[..., None], alpha])
            return straight.mul_(255).round_().clamp_(0, 255).byte().numpy(force=True)
        return over_backdrop(image, alpha, gaussians, camera, self.path.targets[frame, :2])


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
        with _ahead(lambda index: encode_png(picture(index), mark(index)), range(len(clip)), on_progress) as contents:
            return write_sequence(path, len(clip), contents)
    with atomic_path(path) as temporary:
        if suffix == ".png":
            with _ahead(picture, range(1), on_progress) as (still,):
                temporary.write_bytes(encode_png(still, "humandiff single frame."))
        elif suffix == ".mp4":
            with _ahead(picture, range(len(clip)), on_progress) as pictures:
                write_mp4(temporary, pictures, size, clip.fps)
        else:
            samples = [picture(index) for index in range(0, len(clip), math.ceil(len(clip) / _PALETTE_PICTURES))]
            step = math.ceil(clip.fps / _GIF_MAX_FPS)
            with _ahead(picture, range(0, len(clip), step), on_progress) as pictures:
                write_gif(temporary, pictures, size, clip.fps / step, gif_palette(samples))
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
