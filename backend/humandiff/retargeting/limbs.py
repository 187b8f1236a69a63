"""Find two legs and two arms in a tree of joints, by how human their proportions and their movement are.

A cost is a sum of squared distances from the usual, each in units of its spread. Names only tip close cases.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from humandiff.errors import HumanDiffError
from humandiff.retargeting.bvh import Bvh
from humandiff.retargeting.shape import Shape

SIDES = ("Left", "Right")
_MOST_BONES = 4  # in one segment of a limb: twist joints split it
_LONGLIST, _SHORTLIST = 400, 48  # of limbs and of pairs, which bound the time for any skeleton
_WORST_LIMB, _WORST_PAIR, _WORST_BODY = 20.0, 32.0, 45.0
_CLEAR_LEAD = 1.0  # by which the best reading must beat one that uses other limbs
_EXTRA = re.compile(r"twist|roll|skirt|hair|tail|wing|cloth|cape|coat|finger|thumb|(?<![a-z])ik(?![a-z])")


class Limb(NamedTuple):
    top: int  # the hip or the shoulder
    middle: int
    end: int


@dataclass(frozen=True, eq=False)
class Kind:
    """What is usual for a leg or an arm. Sizes are shares of its length from top to end; pairs are mean and spread."""

    parts: tuple[str, str, str]  # our names, less the side
    hints: tuple[str, str, str]  # patterns of names that mean the same in every family
    lower_to_upper: tuple[float, float]
    longest_extremity: float
    width: tuple[float, float]  # between the two tops
    wobble: float  # of that width

    @property
    def names(self) -> list[str]:
        return [side + part for side in SIDES for part in self.parts]

    def is_in(self, pins: Mapping[str, int]) -> bool:
        return any(name in pins for name in self.names)


LEG = Kind(
    ("UpLeg", "Leg", "Foot"),
    ("thigh|up(per)?.?leg|femur", "knee|calf|shin|low(er)?.?leg|tibia", "ankle|foot"),
    (1.0, 0.22),
    0.4,
    (0.24, 0.13),
    0.03,
)
ARM = Kind(
    ("Arm", "ForeArm", "Hand"),
    ("up(per)?.?arm|humerus", "elbow|fore.?arm|low(er)?.?arm|radius", "wrist|hand"),
    (0.85, 0.3),
    0.55,
    (0.68, 0.25),
    0.08,
)


class _Fit(NamedTuple):
    limbs: tuple[Limb, ...]
    cost: float  # of the shape alone
    hint: float  # what names and size add to it

    @property
    def total(self) -> float:
        return self.cost + self.hint


def find_limbs(shape: Shape, pins: Mapping[str, int]) -> tuple[Limb, ...]:
    """Two legs, then two arms. A pair comes left first only if `pins`, the joint map, names one of its joints."""
    legs, arms = (_pairs(shape, kind, pins) for kind in (LEG, ARM))
    pinned = LEG.is_in(pins), ARM.is_in(pins)
    bodies = sorted(filter(None, (_body(shape, *pair) for pair in product(legs, arms))), key=lambda fit: fit.total)
    bodies = [body for body in bodies if body.cost < _WORST_BODY or any(pinned)]
    if not bodies:
        found = [
            (not own, fits[0].total, kind.names)
            for own, fits, kind in zip(pinned, (legs, arms), (LEG, ARM), strict=True)
            if fits
        ]
        known = [*(min(found)[2] if found else []), *pins]
        missing = [name for name in LEG.names + ARM.names if name not in known]
        raise not_found(shape.bvh, missing or LEG.names + ARM.names, "Its skeleton is not shaped like a person's")
    best = bodies[0]
    if not any(pinned) and _is_four_legged(shape, best.limbs):
        raise not_found(shape.bvh, ARM.names, "Its skeleton is shaped like a four-legged animal's")
    for rival in bodies[1:]:
        if rival.total < best.total + _CLEAR_LEAD:
            _refuse_rival(shape.bvh, best.limbs, rival.limbs)
    return best.limbs


def not_found(bvh: Bvh, names: list[str], cause: str) -> HumanDiffError:
    return HumanDiffError(f"Cannot find {', '.join(names)} in {bvh.path}. {cause}. Name them in a joint map.")


def _refuse_rival(bvh: Bvh, best: tuple[Limb, ...], rival: tuple[Limb, ...]) -> None:
    """Readings that differ by a joint within the same limbs are no rivals."""
    others = [
        (LEG if place < 2 else ARM, limb)
        for place, limb in enumerate(rival)
        if not any(_overlap(bvh, limb, each) for each in best)
    ]
    if others:
        names = [name for kind in (LEG, ARM) if kind in dict(others) for name in kind.names]
        raise not_found(bvh, names, f"More limbs fit than a person has, such as {bvh.joints[others[0][1].top].name!r}")


def _overlap(bvh: Bvh, one: Limb, other: Limb) -> bool:
    return bvh.is_under(one.top, other.top) or bvh.is_under(other.top, one.top)


def _off(value: float, usual: float, spread: float) -> float:
    return ((value - usual) / spread) ** 2


def _ratio_off(value: float, usual: float, spread: float) -> float:
    return _off(math.log(max(value, 1e-9)), math.log(usual), spread)


def _length(shape: Shape, limb: Limb) -> float:
    return shape.distance(limb.top, limb.middle) + shape.distance(limb.middle, limb.end)


def _chains(shape: Shape) -> Iterator[Limb]:
    """Every three joints down a branch that are far enough apart to span a limb."""

    @cache
    def tops(end: int) -> list[int]:
        bones = [joint for joint in shape.bvh.lineages[end][1:] if not shape.is_point(joint)][-_MOST_BONES:]
        starts = (shape.bvh.joints[bone].parent for bone in bones)
        return [start for start in starts if shape.distance(start, end) > 0.04 * shape.size]

    for end in range(len(shape.bvh.joints)):
        if not shape.is_point(end):
            yield from (Limb(top, middle, end) for middle in tops(end) for top in tops(middle))


def _candidates(shape: Shape, kind: Kind) -> list[_Fit]:
    bvh = shape.bvh

    @cache
    def slackness(start: int, end: int) -> float:
        """A segment keeps its length, and the joints inside it twist without bending."""
        cost = _off(float(shape.distances(start, end).std()) / shape.distance(start, end), 0, 0.05)
        for inner in bvh.way(start, end)[1:-1]:
            if min(shape.distance(start, inner), shape.distance(inner, end)) > 0.02 * shape.distance(start, end):
                bends = shape.bends(start, inner, end)
                # One that is close to the end, or from which fingers fan out, is more likely the true end.
                cost += 0.3 if shape.distance(inner, end) > 0.3 * shape.distance(start, end) else 2
                cost += 6 * (len(bvh.children[inner]) > 2)
                cost += _off(float(bends.mean()), 0, 0.3) + _off(float(bends.std()), 0, 0.08)
        return cost

    names = [joint.name.lower() for joint in bvh.joints]
    extras = [1.5 * bool(_EXTRA.search(name)) for name in names]
    hints = [
        [extra - 1.5 * bool(re.search(pattern, name)) for name, extra in zip(names, extras, strict=True)]
        for pattern in kind.hints
    ]
    rough = []
    for limb in _chains(shape):
        upper, lower = shape.distance(limb.top, limb.middle), shape.distance(limb.middle, limb.end)
        extremity = shape.reach[limb.end] / (upper + lower)
        cost = _ratio_off(lower / upper, *kind.lower_to_upper)
        cost += min(_off(max(extremity, kind.longest_extremity), kind.longest_extremity, 0.15), 4)  # it may hold a prop
        if cost < _WORST_LIMB:
            hint = sum(hints[place][joint] for place, joint in enumerate(limb))
            hint += 3 * bvh.joints[limb.end].is_tip + (extremity < 0.05) - 3 * math.log((upper + lower) / shape.size)
            rough.append(_Fit((limb,), cost, hint))
    fits = []
    for (limb,), cost, hint in sorted(rough, key=lambda fit: fit.total)[:_LONGLIST]:
        cost += slackness(*limb[:2]) + slackness(*limb[1:])
        if cost < _WORST_LIMB:
            fits.append(_Fit((limb,), cost, hint + 3 * (float(shape.bends(*limb).std()) < 0.01)))
    return sorted(fits, key=lambda fit: fit.total)


def _obeying(shape: Shape, fits: list[_Fit], names: list[str], pins: Mapping[str, int]) -> list[_Fit]:
    """The candidates for one limb that agree with the joint map. A limb that it names in full needs no proof."""
    if all(name in pins for name in names):
        limb = Limb(*(pins[name] for name in names))
        for (start, end), name in zip(pairwise(limb), names[1:], strict=True):
            if not shape.bvh.is_under(end, start) or shape.distance(start, end) < 1e-3 * shape.size:
                raise HumanDiffError(
                    f"The joint map gives {shape.bvh.joints[end].name!r} as {name}, but in {shape.bvh.path} no bone "
                    f"leads there from {shape.bvh.joints[start].name!r}. Name a joint further down that limb."
                )
        return [_Fit((limb,), 0, 0)]
    if pinned := [(place, pins[name]) for place, name in enumerate(names) if name in pins]:
        fits = [fit for fit in fits if all(shape.same_place(fit.limbs[0][place], pin) for place, pin in pinned)]
    else:  # fingers have the proportions of limbs, and there are many
        fits = [fit for fit in fits if _length(shape, fit.limbs[0]) > 0.2 * _length(shape, fits[0].limbs[0])]
    return fits[: 2 * _SHORTLIST]


def _pairs(shape: Shape, kind: Kind, pins: Mapping[str, int]) -> list[_Fit]:
    fits, bvh = _candidates(shape, kind), shape.bvh
    lefts, rights = (_obeying(shape, fits, names, pins) for names in (kind.names[:3], kind.names[3:]))
    pinned = kind.is_in(pins)
    pairs = []
    for left, right in product(lefts, rights):
        (one,), (other,) = left.limbs, right.limbs
        if (one > other and not pinned) or _overlap(bvh, one, other):
            continue
        cost = left.cost + right.cost + 2 * (len(bvh.lineages[one.end]) != len(bvh.lineages[other.end]))
        for ones, others in zip(pairwise(one), pairwise(other), strict=True):
            cost += _ratio_off(shape.distance(*ones) / shape.distance(*others), 1, 0.1)
        if (cost > _WORST_PAIR and not pinned) or (fork := bvh.fork(one.top, other.top)) < 0:
            continue
        length, stems = _length(shape, one), [shape.distance(fork, limb.top) for limb in (one, other)]
        cost += _off(stems[0], stems[1], 0.06 * length) + min(_off(stems[0] / length, 0.75 * kind.width[0], 0.2), 5)
        widths = shape.distances(one.top, other.top) / length
        cost += _off(float(widths.mean()), *kind.width) + _off(float(widths.std()), 0, kind.wobble)
        if cost < _WORST_PAIR or pinned:
            pairs.append(_Fit((one, other), cost, left.hint + right.hint))
    return sorted(pairs, key=lambda fit: fit.total)[:_SHORTLIST]


def _body(shape: Shape, legs: _Fit, arms: _Fit) -> _Fit | None:
    bvh, limbs = shape.bvh, legs.limbs + arms.limbs
    if any(_overlap(bvh, *pair) for pair in product(legs.limbs, arms.limbs)):
        return None
    if bvh.fork(limbs[0].top, limbs[2].top) < 0:
        return None
    leg, arm = _length(shape, limbs[0]), _length(shape, limbs[2])
    torsos = np.linalg.norm(torsos_of(shape, limbs), axis=-1) / leg
    cost = legs.cost + arms.cost + _ratio_off(arm / leg, 0.63, 0.22) + _ratio_off(float(torsos.mean()), 0.58, 0.3)
    return _Fit(limbs, cost + _off(float(torsos.std()), 0, 0.08), legs.hint + arms.hint)


def torsos_of(shape: Shape, limbs: Sequence[Limb]) -> np.ndarray:  # [S, 3], from between the hips to the shoulders
    return (shape.between(limbs[0].top, limbs[2].top) + shape.between(limbs[1].top, limbs[3].top)) / 2


def _is_four_legged(shape: Shape, limbs: tuple[Limb, ...]) -> bool:
    """A crawling person has the posture and a cartoon may have the proportions, but neither has both."""
    torsos, leg = torsos_of(shape, limbs), _length(shape, limbs[0])
    torso = float(np.linalg.norm(torsos, axis=-1).mean())
    trailing = -np.mean([(shape.between(limb.top, limb.end) * torsos).sum(-1) for limb in limbs[:2]]) / (torso * leg)
    return bool(torso > 0.9 * leg and _length(shape, limbs[2]) > 0.7 * leg and trailing < 0.55)
