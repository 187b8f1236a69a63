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
from humandiff_training.evaluation.cache import NO_CACHE, Arrays, Cache
from humandiff_training.motions.actions import describe
from humandiff_training.motions.takes import Take, Takes
from humandiff_training.progress import track

NO_GESTURE = "none"
_CLIPS_PER_FAMILY = 200
_HELD_OUT_FRAMES = 120
_SPINNING = np.pi  # radians a second
_TRAVELLING = 0.25  # leg lengths a second
_LIMB_POINTS = ("Hand", "ForeArm", "Foot", "Leg")


@dataclass(frozen=True)
class JudgeAccuracy:
    """On held-out takes. A mirror image looks the same to the judge, and is not counted again."""

    overall: float  # share of captured takes
    balanced: float  # mean over families
    by_family: dict[str, float]
    takes: int
    variations: float | None  # share of variations with both the family and the gesture right


class ActionJudge:
    def __init__(self, takes: Takes, cache: Cache = NO_CACHE) -> None:
        """Fit on clips of 1 to 10 s cut from the train takes and their variations."""
        self._takes = [take for take in takes if not take.is_mirrored]
        arrays = cache.arrays(lambda: _study(self._takes), "actions", cache.takes)
        self._rows, self._sources = arrays["rows"], [self._takes[index] for index in arrays["sources"]]
        train = np.array([take.split == "train" for take in self._sources])
        families, gestures = (np.array(labels) for labels in zip(*map(_truth, self._sources), strict=True))
        self._forest = _fit(200, self._rows[train], families[train])
        self.families: list[str] = self._forest.classes_.tolist()
        self._carriers = set(families[train & (gestures != NO_GESTURE)])  # the families that can carry a gesture
        self.gestures = set(gestures[train]) - {NO_GESTURE}
        carrying = train & np.isin(families, list(self._carriers))
        self._gesture_forest = _fit(60, self._rows[carrying], gestures[carrying]) if carrying.any() else None

    def see(self, joint_positions: Tensor) -> tuple[str, str]:  # [T, J, 3], metres, 30 frames a second
        """The family, and the family of any gesture that the arms make meanwhile."""
        return self._name(_statistics(_signals(joint_positions))[None])[0]

    def family(self, joint_positions: Tensor) -> str:
        return self.see(joint_positions)[0]

    def accuracy(self) -> JudgeAccuracy | None:
        """On four seconds from the middle of each held-out take. None if there is none."""
        held_out = [index for index, take in enumerate(self._sources) if take.split != "train"]
        if not held_out:
            return None
        hits: dict[str, list[bool]] = defaultdict(list)
        variations = []
        for index, seen in zip(held_out, self._name(self._rows[held_out]), strict=True):
            take = self._sources[index]
            if take.recipe:
                variations.append(seen == _truth(take))
            else:
                hits[take.family].append(seen[0] == take.family)
        by_family = {family: float(np.mean(each)) for family, each in sorted(hits.items())}
        every = [hit for each in hits.values() for hit in each]
        overall, balanced = float(np.mean(every)), float(np.mean(list(by_family.values())))
        return JudgeAccuracy(
            overall, balanced, by_family, len(every), float(np.mean(variations)) if variations else None
        )

    def _name(self, rows: np.ndarray) -> list[tuple[str, str]]:
        forest, names = self._gesture_forest, []
        for row, family in zip(rows, map(_refined, self._forest.predict(rows).tolist(), rows), strict=True):
            names.append((family, str(forest.predict([row])[0]) if forest and family in self._carriers else NO_GESTURE))
        return names


def _refined(family: str, row: np.ndarray) -> str:
    """Two differences that the forest cannot learn: the spins lie within dances, and one file walks backwards."""
    backwards, turning = row[:2] * FPS  # the first signals' means
    if family == "dance" and turning > _SPINNING:
        return "spin"
    if family in ("walk", "walk_backward") and abs(backwards) > _TRAVELLING:
        return "walk_backward" if backwards > 0 else "walk"
    return family


def positions_of(take: Take) -> Tensor:  # [T, J, 3], metres
    return Poses.from_motion(take.motion).positions(take.rest_joints)


def _truth(take: Take) -> tuple[str, str]:
    """A captured take has a gesture where its description moves it to another family, as with talking seated."""
    gesture = describe((take.gesture or take).action, "").family
    return take.family, NO_GESTURE if gesture == take.family else gesture


def _fit(trees: int, rows: np.ndarray, labels: np.ndarray) -> ExtraTreesClassifier:
    return ExtraTreesClassifier(trees, class_weight="balanced", random_state=0).fit(rows, labels)


def _study(takes: list[Take]) -> Arrays:
    """The statistics of many clips from each train take and of one from each other, and the take of each."""
    rng = random.Random(0)
    counts = Counter((_truth(take), bool(take.recipe)) for take in takes if take.split == "train")
    rows = []
    sources: list[int] = []
    for index, take in enumerate(track(takes, "Fitting the action judge", len(takes))):
        positions, captured = positions_of(take), round(len(take.captured) / take.pace)
        if take.split != "train":
            start = max(captured - _HELD_OUT_FRAMES, 0) // 2 * (not take.recipe)
            rows.append(_statistics(_signals(positions[start : start + _HELD_OUT_FRAMES])))
        else:
            signals, fair_share = _signals(positions), _CLIPS_PER_FAMILY // counts[_truth(take), bool(take.recipe)]
            for _ in range(max(fair_share // 2, 4) if take.recipe else max(fair_share, 8, captured // 40)):
                frames = min(round(FPS * 10 ** rng.random()), len(signals))
                last_start = len(signals) if take.kind.cyclic else max(captured - frames, 0)
                start = rng.randint(0, min(last_start, len(signals) - frames))
                rows.append(_statistics(signals[start : start + frames]))
        sources += [index] * (len(rows) - len(sources))
    return {"rows": np.array(rows, np.float32), "sources": np.array(sources)}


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

    sideways, backwards, upwards = facing(np.gradient(at("Hips"), axis=0))
    lean, stoop, _ = facing(at("Neck") - at("Hips"))
    _, twist, tilt = facing(at("LeftArm") - at("RightArm"))
    turns = np.gradient(angles)
    signals = [backwards, abs(gaussian_filter1d(turns, FPS / 2)), abs(turns)]
    signals += [abs(sideways), upwards, np.hypot(sideways, backwards)]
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
