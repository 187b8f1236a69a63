"""A whole clip as one time-sampled ParticleField3DGaussianSplat in a binary USD file. See docs/formats.md."""

from pathlib import Path

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom, UsdVol, Vt

from humandiff.clip import Clip
from humandiff.files import atomic_path, check_room
from humandiff.formats.splats import Progress, Splats
from humandiff.stored_frames import StoredFrames

_BYTES_BETWEEN_SAVES = 64 * 2**20  # saving appends the new samples to the file, and frees their memory


def write_usd(clip: Clip, path: Path, frame: int | None = None, on_progress: Progress | None = None) -> None:
    with atomic_path(path) as temporary:
        try:
            _write(clip, temporary, range(len(clip)) if frame is None else range(frame, frame + 1), on_progress)
        except Tf.ErrorException as error:
            raise OSError(error.args[0].commentary) from error


def _write(clip: Clip, path: Path, frames: range, on_progress: Progress | None) -> None:
    first = Splats.of(clip, frames[0])
    scales_change = isinstance(clip.deformation, StoredFrames)
    frame_bytes = first.means.nbytes + first.quats.nbytes + scales_change * first.scales.nbytes
    check_room(path, frame_bytes * len(frames))
    stage = Usd.Stage.Open(Sdf.Layer.CreateNew(str(path.absolute())))
    field = _define(stage, clip, first)
    if len(frames) > 1:
        stage.SetStartTimeCode(0)
        stage.SetEndTimeCode(len(frames) - 1)
        quats = first.quats_xyzw
        for frame in frames:
            splats = Splats.of(clip, frame)
            quats = _nearest_sign(splats.quats_xyzw, quats)
            _pose(field, splats, quats, Usd.TimeCode(frame))
            if scales_change:
                field.GetScalesAttr().Set(Vt.Vec3fArray.FromNumpy(splats.scales), frame)
            if (frame + 1) % (_BYTES_BETWEEN_SAVES // frame_bytes + 1) == 0:
                stage.Save()
            if on_progress:
                on_progress((frame + 1) / len(frames))
    elif on_progress:
        on_progress(1.0)
    stage.Save()


def _define(stage: Usd.Stage, clip: Clip, first: Splats) -> UsdVol.ParticleField3DGaussianSplat:
    """The first frame is also every attribute's default, for readers that ask for no time."""
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, UsdGeom.LinearUnits.meters)
    stage.SetTimeCodesPerSecond(clip.fps)
    stage.SetFramesPerSecond(clip.fps)
    prompt = clip.prompt.replace("\0", " ").encode(errors="replace").decode()  # USD's strings are C's, in UTF-8
    stage.GetRootLayer().customLayerData = {"creator": "humandiff", "prompt": prompt}
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/Human").GetPrim())
    field = UsdVol.ParticleField3DGaussianSplat.Define(stage, "/Human/Gaussians")
    _pose(field, first, first.quats_xyzw, Usd.TimeCode.Default())
    field.CreateScalesAttr(Vt.Vec3fArray.FromNumpy(first.scales))
    field.CreateOpacitiesAttr(Vt.FloatArray.FromNumpy(first.opacities))
    field.CreateRadianceSphericalHarmonicsDegreeAttr(0)
    colors = field.CreateRadianceSphericalHarmonicsCoefficientsAttr(Vt.Vec3fArray.FromNumpy(first.sh_dc))
    colors.SetMetadata("interpolation", UsdGeom.Tokens.vertex)
    colors.SetMetadata("elementSize", 1)
    return field


def _pose(field: UsdVol.ParticleField3DGaussianSplat, splats: Splats, quats: np.ndarray, time: Usd.TimeCode) -> None:
    field.GetPositionsAttr().Set(Vt.Vec3fArray.FromNumpy(splats.means), time)
    field.GetOrientationsAttr().Set(Vt.QuatfArray.FromNumpy(quats), time)
    axes, reach = np.ascontiguousarray(splats.means.T), 3 * splats.scales.max()
    field.GetExtentAttr().Set(Vt.Vec3fArray.FromNumpy(np.stack([axes.min(1) - reach, axes.max(1) + reach])), time)


def _nearest_sign(quats: np.ndarray, previous: np.ndarray) -> np.ndarray:  # [N, 4]
    """So that motion blur between two samples takes the short way."""
    return quats * np.copysign(np.float32(1), np.einsum("ni,ni->n", quats, previous))[:, None]
