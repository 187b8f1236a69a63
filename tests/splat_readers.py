"""Exported files read by other people's code, as Gaussians in humandiff's axes."""

import math
import shutil
import subprocess

import numpy as np
import pytest
import torch
from plyfile import PlyData
from pxr import Usd, UsdGeom, UsdVol
from pygltflib import GLTF2
from scipy.spatial.transform import Rotation
from scipy.special import expit

from humandiff import Gaussians, render
from humandiff.rendering.framing import CameraPath

PACKAGES = ["@playcanvas/splat-transform@3.7.0", "gltf-validator@2.0.0-dev.3.10"]


def psnr(gaussians, clip, frame, size=192):
    """Against our own render, over the pixels that either figure covers."""
    camera = CameraPath(clip).camera(frame, 40, size)
    ours, theirs = (torch.dstack(render(these, camera)) for these in (clip.frame(frame), gaussians))
    covered = (ours[..., 3] + theirs[..., 3]) > 0
    return -10 * (ours - theirs)[covered].square().mean().log10().item()


def install_node_packages(folder):
    """Returns their node_modules. `folder` keeps them from run to run."""
    if not shutil.which("npm"):
        pytest.skip("needs Node.js and npm, for splat-transform")
    stamp = folder / "installed"
    if not stamp.exists() or stamp.read_text() != str(PACKAGES):
        options = ["--prefix", folder, "--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"]
        subprocess.run([shutil.which("npm"), "install", *options, *PACKAGES], check=True)
        stamp.write_text(str(PACKAGES))
    return folder / "node_modules"


def splat_transform(node_modules, path, suffix=".ply"):
    converted = path.with_name(path.name + suffix)
    subprocess.run(
        ["node", node_modules / "@playcanvas/splat-transform/bin/cli.mjs", "--quiet", path, converted], check=True
    )
    return converted


def read_ply(path, up=(0, -1, 0), front=(0, 0, -1)):
    """`up` and `front` are the figure's, in the file's axes."""
    vertices = PlyData.read(path, mmap=False)["vertex"]

    def columns(names):
        return np.column_stack([vertices[name] for name in names.split()])

    return _gaussians(
        columns("x y z"),
        columns("rot_1 rot_2 rot_3 rot_0"),
        np.exp(columns("scale_0 scale_1 scale_2")),
        expit(vertices["opacity"]),
        columns("f_dc_0 f_dc_1 f_dc_2"),
        up,
        front,
    )


def read_glb(path, front=(0, 0, 1)):
    document = GLTF2.load_binary(path)
    (primitive,) = document.meshes[0].primitives
    assert primitive.mode == 0 and document.extensionsUsed == ["KHR_gaussian_splatting"]
    assert primitive.extensions["KHR_gaussian_splatting"]["colorSpace"] == "srgb_rec709_display"

    def attribute(name):
        accessor = document.accessors[getattr(primitive.attributes, name)]
        view = document.bufferViews[accessor.bufferView]
        floats = np.frombuffer(document.binary_blob(), "<f4", view.byteLength // 4, view.byteOffset)
        return floats.reshape(accessor.count, -1).squeeze()

    names = "ROTATION", "SCALE", "OPACITY", "SH_DEGREE_0_COEF_0"
    return _gaussians(
        attribute("POSITION"), *(attribute(f"KHR_gaussian_splatting:{n}") for n in names), (0, 1, 0), front
    )


def read_usd(path, time=None):
    stage = Usd.Stage.Open(str(path))
    (field,) = (UsdVol.ParticleField3DGaussianSplat(p) for p in stage.Traverse() if p.IsA(UsdVol.ParticleField))
    assert UsdGeom.GetStageUpAxis(stage) == "Z" and UsdGeom.GetStageMetersPerUnit(stage) == 1
    assert field.GetRadianceSphericalHarmonicsDegreeAttr().Get() == 0
    time = Usd.TimeCode.Default() if time is None else time
    means = np.array(field.GetPositionsAttr().Get(time))
    low, high = np.array(field.GetExtentAttr().Get(time))
    assert (low < means.min(0)).all() and (means.max(0) < high).all()
    return _gaussians(
        means,
        [(*quat.imaginary, quat.real) for quat in field.GetOrientationsAttr().Get(time)],
        field.GetScalesAttr().Get(time),
        field.GetOpacitiesAttr().Get(time),
        field.GetRadianceSphericalHarmonicsCoefficientsAttr().Get(time),
        up=(0, 0, 1),
        front=(0, -1, 0),
    )


def _gaussians(means, quats_xyzw, scales, opacities, sh_dc, up, front):
    turn = Rotation.from_matrix([np.cross(up, front), np.negative(front), up])
    quats = np.roll((turn * Rotation.from_quat(quats_xyzw)).as_quat(), 1, axis=1)
    colors = 0.5 + np.array(sh_dc) / (2 * math.sqrt(math.pi))
    arrays = turn.apply(np.array(means)), quats, scales, opacities, colors
    return Gaussians(*(torch.from_numpy(np.array(array, np.float32)) for array in arrays))
