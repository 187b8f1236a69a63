"""Contact sheets of clips, for looking at data sets, training runs and results."""

from collections.abc import Iterable
from pathlib import Path

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, check_writable
from humandiff.sheet import contact_sheet
from humandiff.skeleton import JOINT
from humandiff.video import Studio

_FRONT_SIDE_BACK = (0.0, 90.0, 180.0)
_OVER_TIME = (0.0, 40.0, 90.0, 180.0)


def write_sheet(clips: Iterable[Clip], path: Path, size: int = 320, columns: int = 3) -> None:
    """Each clip from the front, the side and the back, above its prompt and seed."""
    if path.suffix.lower() not in (".png", ".jpg"):
        raise HumanDiffError(f"Cannot write a contact sheet to {path}. End its name in .png or .jpg.")
    check_writable(path)
    rows, labels = [], []
    for clip in clips:
        studio = Studio(clip, size)
        pictures = [studio.picture(frame, azimuth) for frame, azimuth in _views(clip)]
        rows.append([picture[:, size // 6 : -size // 6] for picture in pictures])
        labels.append(f"{clip.prompt} (seed {clip.seeds['look']})" if clip.seeds else clip.prompt)
    with atomic_path(path) as temporary:
        contact_sheet(rows, labels, columns).save(temporary, quality=90)


def _views(clip: Clip) -> list[tuple[int, float]]:
    """Frames and azimuths. A rig is shown in mid-motion; stored frames at their start, a third, two thirds and end."""
    if clip.joint_positions is None:
        return [((len(clip) - 1) * third // 3, azimuth) for third, azimuth in enumerate(_OVER_TIME)]
    frame = len(clip) // 2
    x, y, _ = clip.joint_positions[frame, JOINT["LeftUpLeg"]] - clip.joint_positions[frame, JOINT["RightUpLeg"]]
    return [(frame, float(y.atan2(x).rad2deg()) + azimuth) for azimuth in _FRONT_SIDE_BACK]
