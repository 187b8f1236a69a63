"""Name the family of action in a motion, from its joint positions alone.

The judge is a forest over statistics of body-relative signals. It shares no weights or features with the generator.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.ensemble import ExtraTreesClassifier
from torch import Tensor

from humandiff.rigged.poses import FPS, Poses
from humandiff.skeleton import JOINT
from humandiff_training.motions.takes import Take, Takes

_CLIPS_PER_FAMILY = 200
_HELD_OUT_FRAMES = 120
_LIMB_POINTS = ("Hand", "ForeArm", "Foot", "Leg")


@dataclass(frozen=True)
class JudgeAccuracy:
    overall: float  # share of takes
    balanced: float  # mean over families
    by_family: dict[str, float]
    takes: int


class ActionJudge:
    def __init__(self, takes: Takes, seed: int = 0) -> None:
        """Fit on clips of 1 to 10 s cut from the train takes."""
        self._takes = takes
        rng = random.Random(seed)
        train = [take for take in takes if take.split == "train"]
        counts = Counter(take.family for take in train)
        rows, families = [], []
        for take in train:
            signals = _signals(_positions(take))
            for _ in range(max(_CLIPS_PER_FAMILY // counts[take.family], 4, len(take.captured) // 80)):
                frames = min(round(FPS * 10 ** rng.random()), len(signals))
                last_start = len(signals) if take.kind.cyclic else max(len(take.captured) - frames, 0)
                start = rng.randint(0, min(last_start, len(signals) - frames))
                rows.append(_statistics(signals[start : start + frames]))
                families.append(take.family)
        self._forest = ExtraTreesClassifier(200, class_weight="balanced", random_state=seed).fit(rows, families)
        self.families: list[str] = self._forest.classes_.tolist()

    def probabilities(self, joint_positions: Tensor) -> dict[str, float]:  # [T, J, 3], metres, 30 frames a second
        (shares,) = self._forest.predict_proba([_statistics(_signals(joint_positions))])
        return dict(zip(self.families, shares.tolist(), strict=True))

    def family(self, joint_positions: Tensor) -> str:
        shares = self.probabilities(joint_positions)
        return max(shares, key=shares.__getitem__)

    def accuracy(self, splits: tuple[str, ...] = ("validation", "test")) -> JudgeAccuracy | None:
        """On four seconds from the middle of each real take of `splits`. None if they hold no takes."""
        hits: dict[str, list[bool]] = defaultdict(list)
        for take in self._takes:
            if take.split in splits:
                start = max(len(take.captured) - _HELD_OUT_FRAMES, 0) // 2
                hits[take.family].append(self.family(_positions(take)[start : start + _HELD_OUT_FRAMES]) == take.family)
        if not hits:
            return None
        by_family = {family: float(np.mean(each)) for family, each in sorted(hits.items())}
        every = [hit for each in hits.values() for hit in each]
        return JudgeAccuracy(float(np.mean(every)), float(np.mean(list(by_family.values()))), by_family, len(every))


def _positions(take: Take) -> Tensor:
    return Poses.from_motion(take.motion).positions(take.rest_joints)


def _signals(joint_positions: Tensor) -> np.ndarray:  # [T, S]
    """Curves that do not depend on where the figure is, which way it faces, or its size."""
    # Smoothed, so that the judge cannot tell actions apart by the noise of their capture.
    positions = gaussian_filter1d(joint_positions.numpy(force=True), 1.0, axis=0, mode="nearest")

    def at(name: str) -> np.ndarray:
        return positions[:, JOINT[name]]

    def distance(one: str, other: str) -> np.ndarray:
        return np.linalg.norm(at(one) - at(other), axis=-1)

    positions /= (distance("LeftUpLeg", "LeftLeg") + distance("LeftLeg", "LeftFoot")).mean()
    across = at("LeftUpLeg") - at("RightUpLeg")
    angles = np.unwrap(np.arctan2(across[:, 1], across[:, 0]))

    def facing(vectors: np.ndarray) -> list[np.ndarray]:
        turned = (vectors[:, 0] + 1j * vectors[:, 1]) * np.exp(-1j * angles)
        return [turned.real, turned.imag, vectors[:, 2]]

    sideways, forwards, upwards = facing(np.gradient(at("Hips"), axis=0))
    lean, stoop, _ = facing(at("Neck") - at("Hips"))
    _, twist, tilt = facing(at("LeftArm") - at("RightArm"))
    signals = [abs(sideways), forwards, upwards, np.hypot(sideways, forwards), abs(np.gradient(angles))]
    signals += [at("Hips")[:, 2], at("Head")[:, 2], stoop, abs(lean), abs(twist), abs(tilt)]
    signals += [distance(f"Left{name}", f"Right{name}") for name in _LIMB_POINTS]

    sides = []
    for side, outwards in (("Left", 1), ("Right", -1)):
        curves = [distance(f"{side}Hand", "Head"), distance(f"{side}Hand", f"{side}Arm"), at(f"{side}ToeBase")[:, 2]]
        curves += [distance(f"{side}Foot", f"{side}UpLeg")]
        curves += [np.linalg.norm(np.gradient(at(f"{side}Foot"), axis=0), axis=-1)]
        for name, origin in zip(_LIMB_POINTS, ("Arm", "Arm", "UpLeg", "UpLeg"), strict=True):
            offsets = at(side + name) - at(side + origin)
            x, y, z = facing(offsets)
            curves += [outwards * x, y, z, np.linalg.norm(np.gradient(offsets, axis=0), axis=-1)]
        sides.append(curves)
    # Either side may be the one that acts.
    return np.concatenate([signals, np.max(sides, axis=0), np.min(sides, axis=0)]).T


def _statistics(signals: np.ndarray) -> np.ndarray:  # [T, S] -> [7 · S]
    spread, pace = signals.std(0), np.abs(np.diff(signals, axis=0)).mean(0)
    trend = signals[-5:].mean(0) - signals[:5].mean(0)
    return np.concatenate(
        [signals.mean(0), signals.min(0), signals.max(0), spread, pace, pace / (spread + 1e-3), trend]
    )
