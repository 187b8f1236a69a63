"""How near each level of detail comes to pictures of held-out figures' source meshes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from scipy.ndimage import binary_erosion
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.camera import Camera
from humandiff.clip import Clip
from humandiff.rendering import render
from humandiff.skeleton import JOINT
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.views import camera_on
from humandiff_training.progress import track
from humandiff_training.unet4d.perceptual import Perceptual

SIZE = 1024
_TILE = 256
_HEAD_METRES, _HEAD_AZIMUTHS = 0.32, (0, 30, -60, -20, 90)
_FIGURE_AZIMUTHS = (0, 45, 180, -45, -90)
_RIM = 3  # pixels
Levels = Mapping[str, Callable[[Clip], Clip]]
Scores = dict[tuple[str, str, str], float]  # by framing, level and measure


def over_grey(picture: Tensor) -> Tensor:  # [H, W, 4] -> [H, W, 3]
    return picture[..., :3] + 0.5 * (1 - picture[..., 3:])


def draw(clip: Clip, camera: Camera) -> Tensor:  # [H, W, 4]
    image, alpha = render(clip.frame(0), camera)
    return torch.cat([image, alpha[..., None]], 2)


def framings(clip: Clip, number: int, size: int) -> Iterator[tuple[str, Camera]]:
    """The head and the whole figure, from a side that changes with `number`."""
    means = clip.frame(0).means[clip.canonical.opacities > 0.5]
    azimuth = _HEAD_AZIMUTHS[number % len(_HEAD_AZIMUTHS)]
    yield "head", camera_on(clip, _middle(clip, ["Head"]), "Head", _HEAD_METRES, azimuth, 0, size)
    centre, azimuth = (means.amin(0) + means.amax(0)) / 2, _FIGURE_AZIMUTHS[number % len(_FIGURE_AZIMUTHS)]
    yield "figure", camera_on(clip, centre, "Hips", 2.1 * float((means - centre).norm(dim=1).max()), azimuth, 5, size)


def portrait(clip: Clip, azimuth: float) -> Camera:
    """Head and shoulders."""
    assert clip.joint_positions is not None
    return camera_on(clip, clip.joint_positions[0, JOINT["Head"]], "Head", 0.48, azimuth, 0, SIZE)


def hand_close_up(clip: Clip) -> Camera:
    """The back of the left hand."""
    target = _middle(clip, ["LeftHand", "LeftFingerBase", "LeftHandIndex1", "LThumb"])
    return camera_on(clip, target, "LeftHand", 0.24, 60, 0, SIZE // 2)


def _middle(clip: Clip, joints: list[str]) -> Tensor:  # [3]
    """Of the Gaussians that these joints carry."""
    shares = clip.skinning.rig.dense_weights()[:, [JOINT[name] for name in joints]].sum(1)
    means = clip.frame(0).means[(clip.canonical.opacities > 0.5) & (shares > 0.9)]
    return (means.amin(0) + means.amax(0)) / 2


@torch.no_grad()
def score(
    studio: Studio, indices: Sequence[int], levels: Levels, vgg: Perceptual | None, tiles: int = 16, size: int = SIZE
) -> Scores:
    """Means over the figures. The perceptual distance is taken on up to `tiles` of each picture's squares."""
    found = defaultdict(list)
    studio.prepare(indices)
    for number, index in enumerate(track(indices, "Scoring", len(indices))):
        sitting = studio.sitting(index)
        clips = {name: level(sitting.clip) for name, level in levels.items()}
        for framing, camera in framings(sitting.clip, number, size):
            real = torch.from_numpy(sitting.reference.photograph(camera)[0])
            pictures = {name: draw(clip, camera) for name, clip in clips.items()}
            covered = torch.stack([real, *pictures.values()])[..., 3].amax(0) > 0.05
            inside = torch.from_numpy(binary_erosion(real[..., 3].numpy() > 0.99, iterations=_RIM))
            shown = (_tiled(real)[..., 3].mean((1, 2)) > 0.05).nonzero()[:, 0]
            shown = shown[torch.randperm(len(shown), generator=torch.Generator().manual_seed(index))[:tiles]]
            wanted = _features(vgg, real, shown) if vgg else []
            for name, picture in pictures.items():
                errors = (over_grey(picture) - over_grey(real)).square()
                measures = {"PSNR": _decibels(errors[covered]), "PSNR inside": _decibels(errors[inside])}
                measures["holes"] = float((picture[..., 3][inside] < 0.9).float().mean())
                if vgg:
                    pairs = zip(_features(vgg, picture, shown), wanted, strict=True)
                    measures["perceptual"] = float(sum((a - b).square().sum(1).mean() for a, b in pairs))
                for measure, value in measures.items():
                    found[framing, name, measure].append(value)
    return {key: sum(values) / len(values) for key, values in found.items()}


def _decibels(errors: Tensor) -> float:
    return float(-10 * errors.mean().log10())


def _tiled(picture: Tensor) -> Tensor:  # [H, W, C] -> [tiles, h, w, C]
    side = min(_TILE, len(picture))
    return picture.unfold(0, side, side).unfold(1, side, side).flatten(0, 1).movedim(1, -1)


def _features(vgg: Perceptual, picture: Tensor, tiles: Tensor) -> list[Tensor]:
    """Of unit length at each place, as in LPIPS."""
    return [normalize(block, dim=1) for block in vgg.features(_tiled(over_grey(picture))[tiles])]
