"""The settings of a fit, and of which clips are chosen. The defaults give the paper's clips."""

from dataclasses import dataclass

from humandiff.errors import HumanDiffError

_LIMITS = {"frames": (1, 300), "rate": (0.1, 240), "gaussians": (500, 200_000), "size": (32, 2048), "hold_out": (0, 8)}
_LIMITS |= {"steps_a_frame": (1, 10_000)}


@dataclass(frozen=True)
class FitSettings:
    frames: int = 16
    rate: float = 5.0  # the clip's frames a second
    fps: float | None = None  # the footage's, if it is not its layout's usual one
    gaussians: int = 24**3
    size: int = 512  # the most pixels to two metres at the person
    hold_out: int = 2  # cameras that only score the fit
    steps_a_frame: int = 225

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise HumanDiffError(f"--{name.replace('_', '-')} cannot be {value:g}. Choose {low:g} to {high:,}.")

    @property
    def steps(self) -> int:
        """Few frames still need the steps that the Gaussians themselves take."""
        return self.steps_a_frame * max(self.frames, 8)


@dataclass(frozen=True)
class Choice:
    clips: int = 1  # the most from one capture
    least_motion: float = 0.15  # the limbs' mean speed, in metres a second
