"""Spoiling footage as a real studio does, and writing it as MVHumanNet, EasyMocap and ZJU-MoCap are distributed."""

import json
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from test_capture.actor import OTHER_SIDE
from test_capture.filming import OVERSAMPLING, Footage

_LENS = np.array([-0.28, 0.12, 0.002, -0.001, 0.0])  # k1 k2 p1 p2 k3
# In pixels of a 512 px picture, as standard deviations.
_MASK_ERROR, _KEYPOINT_ERROR = 0.7, 2.0
_MISSED, _WILD, _SIDES_SWAPPED, _NOBODY = 0.1, 0.03, 0.05, 0.03  # shares of keypoints, then of pictures
_MVHUMANNET_SCALE = 120 / 65
# Each layout's world, from ours: none has the same up axis, heading or origin.
_WORLDS = {
    "mvhumannet": ((180, 0, 40), (0.2, -0.1, 0.0)),
    "easymocap": ((0, 0, -110), (0.5, 0.3, 0.0)),
    "zju": ((-90, 25, 0), (0.0, 0.4, 3.0)),
}


def write_mvhumannet(footage: Footage, folder: Path) -> None:
    """Calibrated at twice the images' size, without distortion, and with 3D keypoints. One camera has no images."""
    names = [f"CC32871A{camera:03d}" for camera in range(len(footage.viewmats) + 1)]
    world, viewmats = _world("mvhumannet", footage)
    full = np.diag([2.0, 2.0, 1.0]) @ footage.K + np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
    _json(folder / "camera_intrinsics.json", {"intrinsics": full, "dist": []})
    extrinsics = {
        f"1_{name}.png": {"rotation": viewmat[:3, :3], "translation": viewmat[:3, 3] * 1000 / _MVHUMANNET_SCALE}
        for name, viewmat in zip(names, [*viewmats, np.eye(4)], strict=True)
    }
    _json(folder / "camera_extrinsics.json", extrinsics)
    (folder / "camera_scale.pkl").write_bytes(pickle.dumps(_MVHUMANNET_SCALE))
    for camera, frame, image, mask, keypoints in _shots(footage, 0 * _LENS):
        stem = f"{names[camera]}/{5 * frame + 5:04d}_img"
        _image(folder / f"images_lr/{stem}.jpg", image)
        _image(folder / f"fmask_lr/{stem}_fmask.png", mask * 255)
        people = [{"personID": 0, "keypoints": keypoints * [2, 2, 1] + [0.5, 0.5, 0]}] * int(keypoints.any())
        _json(folder / f"annots/{stem}.json", {"height": 2 * footage.size, "width": 2 * footage.size, "annots": people})
    rng = np.random.default_rng(1)
    for frame, points in enumerate(footage.actor.keypoints @ world[:3, :3].T + world[:3, 3]):
        errors = rng.normal(0, 0.006, (25, 3)) + rng.normal(0, 0.2, (25, 3)) * (rng.random((25, 1)) < _WILD / 2)
        points = np.column_stack([points + errors, np.ones(25)]) * (rng.random((25, 1)) > _MISSED / 2)
        _json(folder / f"smplx/keypoints3d/{frame:06d}.json", [{"id": 0, "keypoints3d": points}])


def write_easymocap(footage: Footage, folder: Path) -> None:
    """OpenCV's YAML with CRLF, cameras named by bare numbers, and 2D keypoints only."""
    names = [str(camera + 1) for camera in range(len(footage.viewmats))]
    intri, extri = [], []
    for name, viewmat in zip(names, _world("easymocap", footage)[1], strict=True):
        intri += [_matrix(f"K_{name}", footage.K), _matrix(f"dist_{name}", _LENS[None])]
        extri += [_matrix(f"R_{name}", Rotation.from_matrix(viewmat[:3, :3]).as_rotvec()[:, None])]
        extri += [_matrix(f"Rot_{name}", viewmat[:3, :3]), _matrix(f"T_{name}", viewmat[:3, 3:])]
    folder.mkdir(parents=True, exist_ok=True)
    for file, nodes in (("intri.yml", intri), ("extri.yml", extri)):
        lines = ["%YAML:1.0", "---", "names:", *(f"  - {name}" for name in [*names, "none"]), *nodes, ""]
        (folder / file).write_text("\n".join(lines), newline="\r\n")
    for camera, frame, image, mask, keypoints in _shots(footage, _LENS):
        stem = f"{names[camera]}/{frame:06d}"
        _image(folder / f"images/{stem}.jpg", image)
        _image(folder / f"mask/{stem}.png", mask)
        people = [{"personID": 0, "keypoints": keypoints}] * int(keypoints.any())
        _json(folder / f"annots/{stem}.json", {"annots": people})


def write_zju(footage: Footage, folder: Path) -> None:
    """As subjects 313 and 315 are: millimetres, long names that count from 1, and masks that hold body parts."""
    viewmats = _world("zju", footage)[1]
    cams = {"K": [footage.K] * len(viewmats), "D": [_LENS[:, None]] * len(viewmats)}
    cams |= {"R": list(viewmats[:, :3, :3]), "T": list(1000 * viewmats[:, :3, 3:])}
    ims: list[dict[str, list]] = [{"ims": [], "kpts2d": []} for _ in footage.pictures[0]]
    for camera, frame, image, mask, keypoints in _shots(footage, _LENS):
        stem = f"Camera ({camera + 1})/CoreView_313_Camera_({camera + 1})_{frame + 1:04d}_2019-08-23_16-08-50.{camera}"
        _image(folder / f"{stem}.jpg", image)
        _image(folder / f"mask_cihp/{stem}.png", mask * (1 + np.arange(len(mask))[:, None] * 19 // len(mask)))
        ims[frame]["ims"].append(f"{stem}.jpg")
        ims[frame]["kpts2d"].append(keypoints.tolist())
    np.save(folder / "annots.npy", np.array({"cams": cams, "ims": ims}))


WRITERS = {"mvhumannet": write_mvhumannet, "easymocap": write_easymocap, "zju": write_zju}


def _world(layout: str, footage: Footage) -> tuple[np.ndarray, np.ndarray]:
    """The move from our world to the layout's, and the cameras there."""
    world = np.eye(4)
    world[:3, :3] = Rotation.from_euler("xyz", _WORLDS[layout][0], degrees=True).as_matrix()
    world[:3, 3] = _WORLDS[layout][1]
    return world, footage.viewmats @ np.linalg.inv(world)


def _shots(footage: Footage, lens: np.ndarray) -> Iterator[tuple[int, int, np.ndarray, np.ndarray, np.ndarray]]:
    """Camera, frame, the image before a backdrop, its mask of 0 and 1, and detected keypoints [25, 3]."""
    size, rng, pixel = footage.size, np.random.default_rng(0), footage.size / 512
    grid = (np.indices((OVERSAMPLING * size,) * 2, np.float32)[::-1].transpose(1, 2, 0) + 0.5) / OVERSAMPLING - 0.5
    straight = cv2.undistortPoints(grid.reshape(-1, 1, 2), footage.K, lens, P=footage.K).reshape(grid.shape)
    sources = (straight + 0.5) * OVERSAMPLING - 0.5
    pixels = np.indices((size, size), np.float32)[::-1]
    for camera, viewmat in enumerate(footage.viewmats):
        backdrop = 70 + 25 * _smooth_noise(rng, size, size / 10)[..., None] * np.array([0.8, 1, 0.9])
        for frame, picture in enumerate(footage.pictures[camera]):
            bent = cv2.remap(picture, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR)
            bent = cv2.resize(bent, (size, size), interpolation=cv2.INTER_AREA)
            image = bent[..., :3] + (1 - bent[..., 3:] / 255) * backdrop + rng.normal(0, 1.5, (size, size, 1))
            x, y = (axis + _MASK_ERROR * pixel * _smooth_noise(rng, size, 3) for axis in pixels)
            mask = cv2.remap(bent[..., 3], x, y, cv2.INTER_LINEAR) > 127
            points = footage.actor.keypoints[frame]
            points = cv2.projectPoints(points, cv2.Rodrigues(viewmat[:3, :3])[0], viewmat[:3, 3], footage.K, lens)[0]
            errors = np.where(rng.random((25, 1)) < _WILD, size / 8, _KEYPOINT_ERROR * pixel)
            keypoints = np.column_stack([rng.normal(points[:, 0], errors), rng.uniform(0.5, 0.95, 25)])
            keypoints *= (rng.random((25, 1)) > _MISSED) * (rng.random() > _NOBODY)
            swapped = rng.random() < _SIDES_SWAPPED
            yield camera, frame, image, mask.astype(np.uint8), keypoints[OTHER_SIDE] if swapped else keypoints


def _smooth_noise(rng: np.random.Generator, size: int, width: float) -> np.ndarray:
    coarse = gaussian_filter(rng.standard_normal((int(size / width) + 2,) * 2, np.float32), 0.7)
    return cv2.resize(coarse / coarse.std(), (size, size), interpolation=cv2.INTER_CUBIC)


def _matrix(name: str, values: np.ndarray) -> str:
    (rows, columns), data = values.shape, ", ".join(f"{value:.6f}" for value in values.flat)
    return f"{name}: !!opencv-matrix\n  rows: {rows}\n  cols: {columns}\n  dt: d\n  data: [{data}]"


def _json(path: Path, contents: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(contents, default=np.ndarray.tolist))


def _image(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(path, quality=90)
