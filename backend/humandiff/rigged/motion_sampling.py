"""From text to a motion of any length, on a given figure's skeleton."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from humandiff.diffusion import SamplingSettings, sample
from humandiff.rigged.footlock import lock_feet
from humandiff.rigged.motion_denoiser import MotionDenoiser
from humandiff.rigged.motion_features import CONTACTS, FEATURES, YAW_RATE, decode
from humandiff.rigged.poses import ANKLES, FPS, UP, smooth, steps
from humandiff.rigged.resampling import resample
from humandiff.skinning import Motion
from humandiff.text import TextFeatures


def frame_count(seconds: float, fps: float) -> int:
    return max(round(seconds * fps), 1)


def window_count(network: MotionDenoiser, seconds: float, fps: float) -> int:
    """How many times `generate_motion` runs the sampler, each of which calls `on_step` once a step."""
    window = network.settings.window
    needed = math.ceil((frame_count(seconds, fps) - 1) * FPS / fps) + 1
    return 1 + max(math.ceil((needed - window) / (window - _overlap(window))), 0)


def _overlap(window: int) -> int:
    return window // 4


@torch.no_grad()
def generate_motion(
    network: MotionDenoiser,
    text: TextFeatures,  # a batch of one, on the network's device
    rest_joints: Tensor,  # [J, 3], metres, with the soles at z = 0
    seconds: float,
    fps: float,
    generator: torch.Generator,  # on the CPU
    sampling: SamplingSettings,
    on_step: Callable[[], None] | None = None,
) -> Motion:
    """A motion on the CPU that starts at the origin, facing −Y."""
    features = _sample_features(network, text, window_count(network, seconds, fps), generator, sampling, on_step)
    if network.settings.smoothing > 0:
        features = smooth(features, network.settings.smoothing)
    return resample(features_to_motion(features, rest_joints.float().cpu()), FPS / fps, frame_count(seconds, fps))


def _sample_features(
    network: MotionDenoiser,
    text: TextFeatures,
    windows: int,
    generator: torch.Generator,
    sampling: SamplingSettings,
    on_step: Callable[[], None] | None,
) -> Tensor:  # [T, FEATURES], on the CPU
    """Each window after the first is told the end of the one before, and goes on from it."""
    window, device = network.settings.window, network.mean.device
    overlap = _overlap(window)
    fade = (1 - torch.cos(torch.linspace(0, math.pi, overlap, device=device)))[:, None] / 2
    clean = torch.zeros(1, window, FEATURES, device=device)
    known = torch.zeros(1, window, dtype=torch.bool, device=device)
    finished = []
    for index in range(windows):
        noise = torch.randn(1, window, FEATURES, generator=generator)
        (x,) = sample(partial(network, clean=clean, known=known), noise, text, sampling, on_step)
        if index > 0:
            x[:overlap] = clean[0, :overlap].lerp(x[:overlap], fade)
        finished.append(x[:-overlap])
        clean[0, :overlap], known[0, :overlap] = x[-overlap:], True
    return network.denormalise(torch.cat([*finished, clean[0, :overlap]])).cpu()


def features_to_motion(features: Tensor, rest_joints: Tensor) -> Motion:  # [T, FEATURES], [J, 3]
    poses, contacts = decode(_without_spin(features, rest_joints), rest_joints)
    poses = lock_feet(poses, contacts, rest_joints)
    return poses.moved(-poses.root_positions[0] * (1 - UP)).to_motion()


def _without_spin(features: Tensor, rest_joints: Tensor) -> Tensor:
    """The least bias in the yaw rate adds up, and would turn a standing figure as if on a turntable."""
    across = decode(features, rest_joints)[0].rotations[:, ANKLES, :, 0]  # [T, 2, 3], each foot's X axis
    spins = torch.linalg.cross(across, steps(across))[..., 2]
    # Feet that turn together are that bias, where one foot turning alone is a pivot.
    shared = spins.gather(1, spins.abs().argmin(1, keepdim=True)) * (features[:, CONTACTS] > 0.5).all(1, keepdim=True)
    features = features.clone()
    features[:, YAW_RATE] -= smooth(shared, 4)
    return features
