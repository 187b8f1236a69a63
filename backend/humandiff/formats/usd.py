"""A whole clip as one time-sampled ParticleField3DGaussianSplat in a binary USD file. See docs/formats.md."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom, UsdVol, Vt

from humandiff.clip import Clip
from humandiff.files import atomic_path, check_room
from humandiff.formats.splats import Progress, Splats
from humandiff.stored_frames import StoredFrames

_BYTES_BETWEEN_SAVES = 64 * 2**20  # saving appends the new samples to the file, and frees their memory


def write_usd(clip: Clip, path: Path, frame: int | None = None, on_progress: Progress | None = None) -> None:
    first, animated = Splats.of(clip, frame or 0), frame is None and len(clip) > 1
    with atomic_path(path) as temporary:
        check_room(path, _bytes_a_frame(clip) * len(clip) * animated)
        try:
            stage = Usd.Stage.Open(Sdf.Layer.CreateNew(str(temporary.absolute())))
            field = _define(stage, clip, first)
            for done in _animate(stage, field, clip, first) if animated else [1.0]:
                if on_progress:
                    on_progress(done)
            stage.Save()
        except Tf.ErrorException as error:
            raise OSError(error.args[0].commentary) from error
        finally:
            stage = None  # closes the file, which Windows could not otherwise move or remove


def _bytes_a_frame(clip: Clip) -> int:
    return 4 * len(clip.canonical) * (3 + 4 + 3 * isinstance(clip.deformation, StoredFrames))


def _animate(
    stage: Usd.Stage, field: UsdVol.ParticleField3DGaussianSplat, clip: Clip, first: Splats
) -> Iterator[float]:
    """Yields the share that is done."""
    stage.SetStartTimeCode(0)
    stage.SetEndTimeCode(len(clip) - 1)
    quats, frames_between_saves = first.quats_xyzw, _BYTES_BETWEEN_SAVES // _bytes_a_frame(clip) + 1
    for frame in range(len(clip)):
        splats = Splats.of(clip, frame)
        quats = _nearest_sign(splats.quats_xyzw, quats)
        _pose(field, splats, quats, Usd.TimeCode(frame))
        if isinstance(clip.deformation, StoredFrames):
            field.GetScalesAttr().Set(Vt.Vec3fArray.FromNumpy(splats.scales), frame)
        if (frame + 1) % frames_between_saves == 0:
            stage.Save()
        yield (frame + 1) / len(clip)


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
