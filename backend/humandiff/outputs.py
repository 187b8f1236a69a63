"""What `humandiff generate -o` writes: a clip, or anything that `render` or `export` does, for one or more people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from humandiff import video_options
from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_files, check_writable
from humandiff.formats import exporting
from humandiff.formats.ply import ply_target
from humandiff.sequences import check_sequence, is_pattern, tagged

SUFFIXES = (".npz", *video_options.SUFFIXES, *exporting.SUFFIXES)


@dataclass(frozen=True)
class Output:
    path: Path
    size: int = 512
    azimuth: float | None = None  # degrees; without it, a video orbits
    transparent: bool = False
    y_down: bool = False

    def __post_init__(self) -> None:
        if self.suffix not in SUFFIXES:
            raise HumanDiffError(f"Cannot write {self.path}. End its name in one of {', '.join(SUFFIXES)}.")
        if self.transparent and self.suffix not in video_options.SUFFIXES:
            raise HumanDiffError("--transparent is for PNG files. Leave it out, or write walk_####.png.")
        if self.y_down and self.suffix not in exporting.SUFFIXES:
            raise HumanDiffError("--y-down is for .spz files. Leave it out.")
        if self.suffix in video_options.SUFFIXES:
            video_options.check_options(self.path, self.size, self.azimuth or 0.0, self._orbits, None, self.transparent)
        elif self.suffix in exporting.SUFFIXES:
            exporting.check_options(self.path, None, self.y_down)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def _orbits(self) -> bool:
        return self.azimuth is None and not video_options.is_still(self.path)

    def for_seed(self, seed: int) -> "Output":
        return replace(self, path=tagged(self.path, f"seed{seed}"))

    def check_place(self) -> list[Path]:
        """Refuse a path that cannot be written. Returns the files of an earlier sequence that this would replace."""
        path = ply_target(self.path, None) if self.suffix == ".ply" else self.path
        if is_pattern(path) and self.suffix != ".npz":
            return check_sequence(path)
        check_writable(path)
        return []

    def write(self, clip: Clip, on_progress: Callable[[float], None]) -> None:
        """A file that holds one frame gets the middle one, where the action is under way."""
        frame = len(clip) // 2 if video_options.is_still(self.path) or exporting.is_still(self.path) else None
        if self.suffix in video_options.SUFFIXES:
            from humandiff.video import render_clip  # slow to import

            view = self.size, self.azimuth or 0.0, self._orbits
            render_clip(clip, self.path, *view, frame, on_progress, self.transparent)
        elif self.suffix in exporting.SUFFIXES:
            exporting.export(clip, self.path, frame, on_progress, y_down=self.y_down)
        else:
            clip.save(self.path)


def write_together(outputs: Sequence[Output], clips: Sequence[Clip], on_progress: Callable[[float], None]) -> None:
    """Write all of these, or none."""
    if len(outputs) == 1:
        return outputs[0].write(clips[0], on_progress)

    def earlier_frames() -> list[Path]:
        return [file for output in outputs for file in output.check_place()]

    def report(share: float) -> None:
        on_progress((index + share) / len(clips))

    with atomic_files(outputs[0].path, earlier_frames) as folder:
        for index, output in enumerate(outputs):
            replace(output, path=folder / output.path.name).write(clips[index], report)
