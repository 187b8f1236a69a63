"""MVHumanNet, EasyMocap and ZJU-MoCap folders, as they are distributed."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from humandiff.errors import HumanDiffError
from humandiff_training.captures.capture import KEYPOINTS, Capture, KeypointSource, Recorder
from humandiff_training.captures.sources import (
    image_size,
    main_person,
    mapping,
    numbers,
    read_json,
    read_opencv_yaml,
    read_pickle,
    reading,
)

FEWEST_CAMERAS = 4
_VIDEO_FPS = 30.0  # no layout records its rate
_PICTURES = (".jpg", ".jpeg", ".png")
_MASK_FOLDERS = ("mask", "masks", "mask_cihp", "mask-schp")


@dataclass(frozen=True, eq=False)
class _Calibration:
    K: np.ndarray
    distortion: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray  # metres


def is_capture(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in _READERS)


def read_capture(folder: Path, fps: float | None = None) -> Capture:
    if fps is not None and not 0.1 <= fps <= 1000:
        raise HumanDiffError(f"Footage cannot have {fps:g} frames a second. Give --fps from 0.1 to 1000.")
    for marker, read in _READERS.items():
        if (folder / marker).exists():
            capture = read(folder)
            return replace(capture, fps=fps or capture.fps)
    raise HumanDiffError(f"{folder} holds none of {', '.join(_READERS)}. Give the folder of one capture.")


def _read_mvhumannet(folder: Path) -> Capture:
    inner, outer, units = (folder / f"camera_{name}" for name in ("intrinsics.json", "extrinsics.json", "scale.pkl"))
    with reading(inner):
        lens = read_json(inner)
        full, distortion = numbers(lens["intrinsics"], 3, 3), _distortion(lens.get("dist") or [0] * 4)
    with reading(units):
        (scale,) = numbers(read_pickle(units), 1)
    half = np.diag([0.5, 0.5, 1]) @ full - np.array([[0, 0, 0.25], [0, 0, 0.25], [0, 0, 0]])
    with reading(outer):
        cameras = {
            Path(key).stem.rpartition("_")[2]: _Calibration(
                half, distortion, numbers(pose["rotation"], 3, 3), numbers(pose["translation"], 3) / 1000 * scale
            )
            for key, pose in sorted(mapping(read_json(outer)).items())
        }
    pictures, mattes = _first_folder(folder, "images_lr", "images"), _first_folder(folder, "fmask_lr", "fmask")
    images = {name: _numbered(pictures / name) for name in cameras}
    recorders, frames = _recorders(pictures, cameras, images, {name: _numbered(mattes / name) for name in cameras})

    def keypoints_of(recorder: Recorder, image: Path) -> np.ndarray:
        path = folder / "annots" / recorder.name / f"{image.stem}.json"
        return _read_2d(path) * [0.5, 0.5, 1] - [0.25, 0.25, 0]

    keypoints = _from_3d(folder / "smplx" / "keypoints3d", [number // 5 - 1 for number in frames])
    keypoints = keypoints or _from_2d(folder / "annots", recorders, keypoints_of)
    return Capture(folder, recorders, keypoints, 5.0, outer, inner, units)


def _read_easymocap(folder: Path) -> Capture:
    inner, outer = folder / "intri.yml", folder / "extri.yml"
    with reading(inner):
        nodes = read_opencv_yaml(inner)
        lenses = {
            name: (numbers(nodes[f"K_{name}"], 3, 3), _distortion(nodes.get(f"D_{name}") or nodes[f"dist_{name}"]))
            for name in nodes["names"]
            if name != "none"
        }
        sizes = {n: (int(nodes.get(f"W_{n}", -1)), int(nodes.get(f"H_{n}", -1))) for n in lenses}
    with reading(outer):
        nodes, cameras = read_opencv_yaml(outer), {}
        for name, lens in lenses.items():
            rotation = Rotation.from_rotvec(numbers(nodes[f"R_{name}"], 3)).as_matrix()
            cameras[name] = _Calibration(*lens, rotation, numbers(nodes[f"T_{name}"], 3))
    if (folder / "videos").is_dir() and not (folder / "images").is_dir():
        raise HumanDiffError(f"{folder} has videos but no images. Run EasyMocap's extract_video.py on it first.")
    pictures, mattes = _first_folder(folder, "images"), _first_folder(folder, *_MASK_FOLDERS)
    images = {name: _numbered(pictures / name) for name in cameras}
    recorders, frames = _recorders(pictures, cameras, images, {name: _numbered(mattes / name) for name in cameras})
    for recorder in recorders:
        if min(sizes[recorder.name]) > 0 and sizes[recorder.name] != recorder.size:
            raise HumanDiffError(
                f"{inner} is for images of {size_text(sizes[recorder.name])}, but those in {pictures / recorder.name} "
                f"are {size_text(recorder.size)}. Use the original images, or scale K, W and H to match."
            )
    results = [folder / "keypoints3d", *sorted(folder.glob("output*/keypoints3d"))]
    keypoints = next(filter(None, (_from_3d(result, frames) for result in results)), None) or _from_2d(
        folder / "annots", recorders, lambda camera, image: _read_2d(folder / f"annots/{camera.name}/{image.stem}.json")
    )
    return Capture(folder, recorders, keypoints, _VIDEO_FPS, outer, inner, outer)


def _read_zju(folder: Path) -> Capture:
    path, mattes = folder / "annots.npy", _first_folder(folder, *_MASK_FOLDERS)
    with reading(path):
        annots = read_pickle(path)
        frames, cams = annots["ims"], annots["cams"]
        names = [Path(file).parent.name for file in frames[0]["ims"]]
        cameras = {
            name: _Calibration(numbers(K, 3, 3), _distortion(D), numbers(R, 3, 3), numbers(T, 3) / 1000)
            for name, K, D, R, T in zip(names, cams["K"], cams["D"], cams["R"], cams["T"], strict=True)
        }
        images: dict[str, dict[int, Path]] = {name: {} for name in names}
        masks: dict[str, dict[int, Path]] = {name: {} for name in names}
        for number, frame in enumerate(frames):
            for name, file in zip(names, map(Path, frame["ims"]), strict=True):
                below = Path(name, file.name)  # the refined release keeps its cameras under images/
                for found, each in ((images, folder / file), (masks, mattes / below.with_suffix(".png"))):
                    if each.exists():
                        found[name][number] = each
    recorders, kept = _recorders(folder, cameras, images, masks)

    def stored(frame: int) -> np.ndarray:
        with reading(path):
            return np.stack([main_person([frames[kept[frame]]["kpts2d"][names.index(r.name)]], 3) for r in recorders])

    def keypoints_of(recorder: Recorder, image: Path) -> np.ndarray:
        return _read_2d(folder / "keypoints2d" / recorder.name / f"{image.stem}_keypoints.json")

    keypoints = KeypointSource(path, stored, in_3d=False) if "kpts2d" in frames[0] else None
    keypoints = keypoints or _from_3d(folder / "keypoints3d", kept)
    keypoints = keypoints or _from_2d(folder / "keypoints2d", recorders, keypoints_of)
    return Capture(folder, recorders, keypoints, _VIDEO_FPS, path, path, path)


# ZJU-MoCap's folders may hold EasyMocap's files too.
_READERS = {"camera_extrinsics.json": _read_mvhumannet, "annots.npy": _read_zju, "extri.yml": _read_easymocap}


def size_text(size: tuple[int, int]) -> str:
    return f"{size[0]} × {size[1]}"


def _distortion(values: object) -> np.ndarray:
    coefficients = numbers(values, -1)
    if len(coefficients) not in (4, 5, 8, 12, 14):
        raise ValueError(f"a lens has {len(coefficients)} distortion coefficients, and OpenCV's have 4 or 5")
    return coefficients


def _first_folder(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_dir():
            return folder / name
    raise HumanDiffError(f"{folder} has no folder {' or '.join(names)}. Add one, with a folder for each camera.")


def _numbered(folder: Path) -> dict[int, Path]:
    """A folder's pictures by the number that their names start with."""
    files = (path for path in sorted(folder.glob("*")) if path.suffix.lower() in _PICTURES)
    return {int(match[0]): path for path in files if (match := re.match(r"\d+", path.name))}


def _recorders(
    folder: Path,
    cameras: Mapping[str, _Calibration],
    images: Mapping[str, Mapping[int, Path]],  # by camera and the frame's number
    masks: Mapping[str, Mapping[int, Path]],
) -> tuple[list[Recorder], list[int]]:
    """The cameras that filmed something, and the numbers of the frames."""
    names = [name for name in cameras if images[name].keys() & masks[name].keys()]
    if len(names) < FEWEST_CAMERAS:
        raise HumanDiffError(
            f"In {folder}, {len(names)} of the {len(cameras)} calibrated cameras have images with masks. "
            f"Give {FEWEST_CAMERAS} or more, in folders named as the calibration names them."
        )
    frames, recorders = sorted({number for name in names for number in images[name].keys() & masks[name].keys()}), []
    for name in names:
        camera, viewmat = cameras[name], np.eye(4)
        viewmat[:3, :3], viewmat[:3, 3] = camera.rotation, camera.translation
        files = ([each[name].get(number) for number in frames] for each in (images, masks))
        size = image_size(next(iter(images[name].values())))
        recorders.append(Recorder(name, camera.K, camera.distortion, viewmat, size, *files))
    return recorders, frames


def _from_3d(folder: Path, frames: Sequence[int]) -> KeypointSource | None:
    def read(frame: int) -> np.ndarray:
        path = folder / f"{frames[frame]:06d}.json"
        with reading(path):
            return main_person([person["keypoints3d"] for person in read_json(path)] if path.exists() else [], 4)

    return KeypointSource(folder, read, in_3d=True) if any(folder.glob("*.json")) else None


def _from_2d(
    folder: Path, recorders: Sequence[Recorder], keypoints_of: Callable[[Recorder, Path], np.ndarray]
) -> KeypointSource:
    def read(frame: int) -> np.ndarray:
        unseen = np.zeros((KEYPOINTS, 3))
        return np.stack([keypoints_of(r, image) if (image := r.images[frame]) else unseen for r in recorders])

    if not any(folder.glob("*/*.json")):
        raise HumanDiffError(
            f"{folder} holds no 2D keypoints, and there is no keypoints3d folder. Run OpenPose's BODY_25 on the images."
        )
    return KeypointSource(folder, read, in_3d=False)


def _read_2d(path: Path) -> np.ndarray:  # [25, 3]
    """EasyMocap's file, or OpenPose's own. A missing one is a missed detection."""
    with reading(path):
        contents = read_json(path) if path.exists() else []
        if isinstance(contents, dict) and "people" in contents:
            return main_person([person["pose_keypoints_2d"] for person in contents["people"]], 3)
        people = contents["annots"] if isinstance(contents, dict) else contents
        return main_person([person["keypoints"] for person in people], 3)
