"""Filming an actor with Blender from a ring of cameras."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from humandiff.camera import orbit_camera
from test_capture.actor import Actor

OVERSAMPLING = 2
BLENDER = next((Path(__file__).parents[2] / ".venv-blender").glob("*/python"), None)
_TEXTURE_SIDE = 1024  # Cycles does not filter textures, so finer ones would be noise at two samples


@dataclass(frozen=True, eq=False)
class Footage:
    """Flawless pinhole pictures, and the truth behind them."""

    pictures: list[list[np.ndarray]]  # by camera and frame: RGBA, colour times alpha, OVERSAMPLING times the size
    viewmats: np.ndarray  # [C, 4, 4], metres, Z up
    K: np.ndarray  # [3, 3], in OpenCV's convention, at the final size
    size: int
    actor: Actor

    def picture(self, camera: int, frame: int) -> np.ndarray:  # [size, size, 4], uint8
        return cv2.resize(self.pictures[camera][frame], (self.size, self.size), interpolation=cv2.INTER_AREA)


def film(actor: Actor, cameras: int, size: int) -> Footage:
    rng = np.random.default_rng(0)
    ring = [
        orbit_camera(
            rng.normal((0, 0, 0.95), 0.03).tolist(), 3.6, 360 * i / cameras + 7, size, size, (-3, 14)[i % 2], 36
        )
        for i in range(cameras)
    ]
    viewmats, side = np.stack([camera.viewmat.double().numpy() for camera in ring]), OVERSAMPLING * size
    focal, centre = OVERSAMPLING * float(ring[0].K[0, 0]), side * np.array([0.51, 0.495])
    points = np.concatenate([v[:, np.unique(m.faces)] for v, m in zip(actor.vertices, actor.meshes, strict=True)], 1)
    windows = np.empty((len(points), cameras, 4), int)  # only the part of each picture that shows the actor is rendered
    for camera, viewmat in enumerate(viewmats):
        seen = points @ viewmat[:3, :3].T + viewmat[:3, 3]
        pixels = focal * seen[..., :2] / seen[..., 2:] + centre
        low, high = ((edge.astype(int)).clip(0, side) for edge in (pixels.min(1) - 3, pixels.max(1) + 3))
        windows[:, camera] = np.concatenate([low, high - low], axis=1)
    stage = {"viewmats": viewmats, "focal": focal, "centre": centre, "windows": windows, "meshes": len(actor.meshes)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i, (mesh, vertices) in enumerate(zip(actor.meshes, actor.vertices, strict=True)):
            stage |= {f"vertices{i}": vertices, f"faces{i}": mesh.faces, f"uvs{i}": mesh.uvs.astype(np.float32)}
            texture = Image.fromarray((255 * mesh.texture).round().astype(np.uint8))
            texture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
            texture.save(folder / f"texture{i}.png", compress_level=1)
        np.savez(folder / "stage.npz", threads=torch.get_num_threads(), **stage)
        command = [BLENDER or sys.executable, Path(__file__).with_name("in_blender.py"), folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        pictures = [[np.zeros((side, side, 4), np.uint8) for _ in points] for _ in ring]
        for frame, camera in np.ndindex(windows.shape[:2]):
            left, top, width, height = windows[frame, camera]
            with Image.open(folder / f"{camera}_{frame}.png") as image:
                pictures[camera][frame][top : top + height, left : left + width] = np.asarray(image.convert("RGBa"))
    cx, cy = centre / OVERSAMPLING - 0.5
    intrinsics = np.array([[focal / OVERSAMPLING, 0, cx], [0, focal / OVERSAMPLING, cy], [0, 0, 1]])
    return Footage(pictures, viewmats, intrinsics, size, actor)
