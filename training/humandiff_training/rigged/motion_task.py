"""Training the motion denoiser: windows drawn on the device, and losses on what a viewer notices."""

import math
from dataclasses import asdict

import torch
from torch import Tensor, nn

from humandiff import skeleton
from humandiff.diffusion import add_noise
from humandiff.errors import HumanDiffError
from humandiff.rigged.footlock import sole_points
from humandiff.rigged.motion_denoiser import MotionDenoiser, MotionSettings
from humandiff.rigged.motion_features import AXES, CONTACTS, DRIVERS, FEATURES, HEIGHT, RATES, VELOCITY, YAW_RATE
from humandiff.rigged.poses import ANKLES, KNEES, Poses, both_sides, leg_length
from humandiff_training.caption_bank import CaptionBank
from humandiff_training.motions.takes import SHORTEST_TAKE, Take, Takes
from humandiff_training.progress import track

# A window's frames repeat each other, so its action shows through all but the heaviest noise, and only there is the
# text needed. This skew puts a quarter of the samples there.
_NOISE_SKEW = 2.0
_RETIMING = 0.1  # windows play up to this much faster or slower
_LEAD_IN = 6  # frames of a short action that a clip may open without
# Shares of windows with known frames. The rest are drawn from text alone.
_PREFIX, _BOTH_ENDS, _SUFFIX, _SCATTERED = 0.27, 0.06, 0.03, 0.04
_WATCHED = [*KNEES, *ANKLES, *both_sides("ForeArm"), *both_sides("HandIndex1"), skeleton.JOINT["Head"]]
_SOLES = slice(0, 4)  # the first of the watched points, in the order of the contacts
# The error at which each loss reaches 1: metres, metres a frame, and metres a frame².
_POSITION_UNIT, _VELOCITY_UNIT, _ACCELERATION_UNIT, _SLIP_UNIT = 0.15, 0.022, 0.012, 0.012


class MotionTask:
    def __init__(
        self,
        takes: Takes,
        take_of_caption: Tensor,  # [C], the index of the take that each caption describes
        captions: CaptionBank,
        settings: MotionSettings,
        device: str | torch.device,
    ) -> None:
        longest_window = int((SHORTEST_TAKE - 4) / (1 + _RETIMING)) // 16 * 16
        if settings.window % 16 or not 16 <= settings.window <= longest_window:
            raise HumanDiffError(
                f"The motion window is {settings.window} frames. Make it a multiple of 16, up to {longest_window}."
            )
        self._captions, self._settings = captions, settings
        indices, slots, counts = take_of_caption.cpu().unique(return_inverse=True, return_counts=True)
        used = [takes[index] for index in indices.tolist()]
        features = [take.features for take in track(used, "Preparing motions", len(used))]
        self._mean, self._spread = _statistics(features, counts / counts.sum())
        self._frames = torch.cat(features).to(device)

        lengths = torch.tensor([len(each) for each in features])
        self._firsts = (lengths.cumsum(0) - lengths)[slots].to(device)
        self._lengths = lengths[slots].to(device)
        self._openings = torch.tensor([_last_opening(take, settings.window) for take in used])[slots].to(device)

        self._leg = leg_length(takes.rest_joints)
        self._levers = _levers(takes.rest_joints).to(device)
        self._positions = torch.arange(settings.window, device=device)
        self._emphasis = torch.ones(FEATURES, device=device)
        self._emphasis[: AXES.start] = 3  # a few channels carry the whole body's travel and footing

    def create_network(self) -> nn.Module:
        network = MotionDenoiser(**asdict(self._settings))
        network.mean.copy_(self._mean)
        network.spread.copy_(self._spread)
        return network

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        assert isinstance(network, MotionDenoiser)
        indices, text = self._captions.draw(batch_size, generator)
        known = self.draw_known(batch_size, generator)
        features = self.draw_windows(indices, known.any(1), generator)
        clean = network.normalise(features)
        noisy, times = add_noise(clean, generator, _NOISE_SKEW)
        x0 = network(noisy, times, text, clean, known)
        with torch.autocast(features.device.type, enabled=False):
            # Fine detail cannot be known under heavy noise, where asking for it only adds noise to the gradient.
            clarity = torch.cos(times * math.pi / 2)[:, None, None] ** 2
            errors = (x0 - clean) / self._settings.signal
            drift = errors[..., RATES].cumsum(1) / self._settings.window
            return {
                "x0": (errors.square() * self._emphasis * (0.6 + 1.2 * clarity)).mean(),
                "drift": 10 * (drift.square() * clarity).mean(),
                **self._geometric_losses(network.denormalise(x0), features, clarity),
            }

    def draw_known(self, count: int, generator: torch.Generator) -> Tensor:  # [B, window], bool
        """Which frames the denoiser is given: none, a prefix, both ends, a suffix, or scattered ones."""
        window = self._settings.window
        kind, head, tail, density = self._uniform(generator, 4, count, 1)
        suffixes_end = _PREFIX + _BOTH_ENDS + _SUFFIX
        prefix = (kind < _PREFIX + _BOTH_ENDS) & (self._positions <= head * 0.4 * window)
        suffix = (kind >= _PREFIX) & (kind < suffixes_end) & (window - 1 - self._positions <= tail * 0.4 * window)
        scattered = (kind > 1 - _SCATTERED) & (self._uniform(generator, count, window) < 0.15 * density)
        return prefix | suffix | scattered

    def draw_windows(self, captions: Tensor, anywhere: Tensor, generator: torch.Generator) -> Tensor:
        """A retimed window [B, window, FEATURES] of each caption's take: at an opening, or `anywhere` [B] in it."""
        pace, place = self._uniform(generator, 2, len(captions))
        pace = 1 + _RETIMING * (2 * pace - 1)
        last_start = self._lengths[captions] - 4 - pace * (self._settings.window - 1)
        starts = 1 + place * torch.where(anywhere, last_start, last_start.minimum(self._openings[captions]))
        times = starts[:, None] + pace[:, None] * self._positions
        rows, t = self._firsts[captions, None] + times.long(), times.frac()[..., None]
        # Catmull-Rom: linear interpolation would put a kink at every source frame.
        windows = self._frames[rows - 1] * (-t * (1 - t) ** 2 / 2)
        windows.addcmul_(self._frames[rows], 1 + t**2 * (1.5 * t - 2.5))
        windows.addcmul_(self._frames[rows + 1], t * (0.5 + t * (2 - 1.5 * t)))
        windows.addcmul_(self._frames[rows + 2], -(t**2) * (1 - t) / 2)
        windows[..., RATES] *= pace[:, None, None]
        windows[..., CONTACTS].clamp_(0, 1)
        return windows

    def _uniform(self, generator: torch.Generator, *shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, device=self._frames.device)

    def watched_points(self, features: Tensor) -> Tensor:  # [B, T, FEATURES] -> [B, T, 3, P], metres
        """Soles and joints in the heading frame, each up to a constant height."""
        axes = features[..., AXES].unflatten(-1, (-1, 2, 3))
        y_axes = torch.linalg.cross(axes[..., 1, :], axes[..., 0, :]).flatten(-2)
        inputs = torch.cat([features[..., AXES], y_axes, features[..., HEIGHT]], dim=-1)
        return (inputs @ self._levers).unflatten(-1, (3, -1))

    def _geometric_losses(self, predicted: Tensor, real: Tensor, clarity: Tensor) -> dict[str, Tensor]:
        points, real_points = self.watched_points(predicted), self.watched_points(real)
        errors = (points - real_points).flatten(2)
        velocities = errors.diff(dim=1)
        contacts = real[:, 1:, None, CONTACTS] * real[:, :-1, None, CONTACTS]
        slips = (self._sole_steps(predicted, points) - self._sole_steps(real, real_points)).square() * contacts
        return {
            "positions": errors.square().mean() / _POSITION_UNIT**2,
            "velocities": (velocities.square() * (0.3 + clarity)).mean() / _VELOCITY_UNIT**2,
            "accelerations": (velocities.diff(dim=1).square() * clarity).mean() / _ACCELERATION_UNIT**2,
            "planted_feet": (slips.flatten(2) * clarity).mean() / _SLIP_UNIT**2,
        }

    def _sole_steps(self, features: Tensor, points: Tensor) -> Tensor:  # [B, T - 1, 2, 4], metres
        """How far each heel and toe moves along the floor to the next frame."""
        soles = points[:, :, :2, _SOLES]
        x, y = soles[:, 1:].unbind(2)
        cos, sin = features[:, :-1, YAW_RATE].cos(), features[:, :-1, YAW_RATE].sin()
        turned = torch.stack([cos * x - sin * y, sin * x + cos * y], dim=2)
        return turned - soles[:, :-1] + self._leg * features[:, :-1, VELOCITY, None]


def _last_opening(take: Take, window: int) -> int:
    """The last frame at which a clip may open: a short action has to happen in the window, not just before it."""
    if take.kind.cyclic:
        return len(take.features)
    return _LEAD_IN if take.kind.ends else max(len(take.captured) - window, _LEAD_IN)


def _statistics(features: list[Tensor], weights: Tensor) -> tuple[Tensor, Tensor]:  # [FEATURES] twice
    mean = weights @ torch.stack([each.mean(0) for each in features])
    spread = (weights @ torch.stack([(each - mean).square().mean(0) for each in features])).sqrt()
    # Without a floor, a channel that hardly moves would have its noise blown up.
    floor = torch.full((FEATURES,), 0.2)
    floor[RATES], floor[HEIGHT] = 0.01, 0.05
    return mean, spread.maximum(floor)


def _levers(rest_joints: Tensor) -> Tensor:  # [9 · M + 1, 3 · P]
    """Forward kinematics as one matrix, found by putting each of `watched_points`' inputs through it alone."""
    moving = max(DRIVERS) + 1
    inputs = torch.cat([torch.eye(9 * moving + 1), torch.zeros(1, 9 * moving + 1)])
    x_and_z, y_axes, heights = inputs.split([6 * moving, 3 * moving, 1], dim=1)
    x_axes, z_axes = x_and_z.unflatten(1, (moving, 2, 3)).unbind(2)
    rotations = torch.stack([x_axes, y_axes.unflatten(1, (moving, 3)), z_axes], dim=-1)
    poses = Poses(rotations[:, DRIVERS], nn.functional.pad(heights * leg_length(rest_joints), (2, 0)))
    points = torch.cat([sole_points(poses, rest_joints).flatten(1, 2), poses.positions(rest_joints)[:, _WATCHED]], 1)
    return (points[:-1] - points[-1]).mT.flatten(1)
