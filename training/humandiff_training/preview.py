"""Contact sheets of clips, for looking at data sets, training runs and results."""

from collections.abc import Iterable
from pathlib import Path

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, check_writable
from humandiff.sheet import contact_sheet
from humandiff.video import Studio

_FRONT_SIDE_BACK = (0.0, 90.0, 180.0)


def write_sheet(clips: Iterable[Clip], path: Path, size: int = 320, columns: int = 3) -> None:
    """Each clip in mid-motion from the front, the side and the back, above its prompt and seed."""
    if path.suffix.lower() not in (".png", ".jpg"):
        raise HumanDiffError(f"Cannot write a contact sheet to {path}. End its name in .png or .jpg.")
    check_writable(path)
    rows, labels = [], []
    for clip in clips:
        studio, frame = Studio(clip, size), len(clip) // 2
        pictures = [studio.picture(frame, _facing(clip, frame) + azimuth) for azimuth in _FRONT_SIDE_BACK]
        rows.append([picture[:, size // 6 : -size // 6] for picture in pictures])
        labels.append(f"{clip.prompt} (seed {clip.seeds['look']})" if clip.seeds else clip.prompt)
    with atomic_path(path) as temporary:
        contact_sheet(rows, labels, columns).save(temporary, quality=90)


def _facing(clip: Clip, frame: int) -> float:
    """The azimuth, in degrees, from which the figure is seen from the front."""
    left, right = (clip.joint_positions[frame, clip.joint_names.index(name)] for name in ("LeftUpLeg", "RightUpLeg"))
    return float((left - right)[1].atan2((left - right)[0]).rad2deg())
