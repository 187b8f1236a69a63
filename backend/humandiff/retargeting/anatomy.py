"""Which of a file's joints play which part in a person."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from humandiff.retargeting.bvh import Posed
from humandiff.retargeting.limbs import ARM, LEG, SIDES, Limb, find_limbs, not_found, torsos_of
from humandiff.retargeting.shape import Shape
from humandiff.rotations import matrices_from_axes

_CLEAR_FACING = 0.1  # how far toes and knees must point one way, in shin lengths, to show the front


@dataclass(frozen=True)
class Member:
    """An arm or a leg."""

    limb: Limb
    upper: int  # the joint that turns the upper segment, twist included
    extremity: int  # the one that turns the hand or the foot
    base: int | None  # the collar joint, or the joint that a thigh hangs from where that is not the pelvis
    pointer: tuple[int, int] | None  # from the ankle to the toe, or across the knuckles towards the thumb


@dataclass(frozen=True)
class Anatomy:
    legs: list[Member]  # left, right
    arms: list[Member]
    spine: list[int]  # from the pelvis to the chest
    head: int  # the chest again if there is none
    leg_length: float  # in the file's unit
    mirrored: bool  # the joint map puts left where the shape has right

    @property
    def joints(self) -> set[int]:
        members = [
            (*each.limb, each.upper, each.extremity, each.base, *(each.pointer or ())) for each in self.legs + self.arms
        ]
        return {joint for group in (*members, self.spine, [self.head]) for joint in group if joint is not None}

    def hips(self, posed: Posed) -> Tensor:  # [T, 3], between the hip joints
        return _middle(posed, self.legs)

    def torsos(self, posed: Posed) -> Tensor:  # [T, 3], from there to between the shoulders
        return _middle(posed, self.arms) - self.hips(posed)

    def statures(self, posed: Posed) -> Tensor:  # [T, 3], from between the ankles to between the shoulders
        return _middle(posed, self.arms) - torch.stack([posed.positions[leg.limb.end] for leg in self.legs]).mean(0)

    def across(self, posed: Posed) -> tuple[Tensor, Tensor]:  # [T, 3] twice
        """From right to left, at the hips and at the shoulders. Either stands in where the other has no width."""
        hips, shoulders = (posed.between(right.limb.top, left.limb.top) for left, right in (self.legs, self.arms))
        return hips + 1e-3 * shoulders, shoulders + 1e-3 * hips


def upright_frames(ups: Tensor, lefts: Tensor) -> Tensor:  # [..., 3] twice -> [..., 3, 3]
    """The rotations whose Z follows `ups`, with X towards `lefts`."""
    return matrices_from_axes(ups, lefts).roll(-1, -1)


def _middle(posed: Posed, members: list[Member]) -> Tensor:
    return torch.stack([posed.positions[member.limb.top] for member in members]).mean(0)


def find_anatomy(shape: Shape, pins: Mapping[str, int]) -> Anatomy:
    bvh = shape.bvh
    limbs = find_limbs(shape, pins)
    pelvis, chest = bvh.fork(limbs[0].top, limbs[1].top), bvh.fork(limbs[2].top, limbs[3].top)
    legs, arms, mirrored = _sort_sides(shape, list(limbs[:2]), list(limbs[2:]), pins)
    waist = bvh.fork(pelvis, chest)
    spine = [pins.get("Hips", pelvis), *bvh.way(waist, chest)[1:-1], pins.get("Spine1", chest)]
    ups = _unit(torsos_of(shape, limbs))
    toes = [pins.get(f"{side}ToeBase", _toe(shape, leg)) for side, leg in zip(SIDES, legs, strict=True)]
    return Anatomy(
        [
            _member(shape, leg, pelvis, None if toe is None else (leg.end, toe))
            for leg, toe in zip(legs, toes, strict=True)
        ],
        [_member(shape, arm, chest, _knuckles(shape, arm)) for arm in arms],
        spine,
        pins["Head"] if "Head" in pins else _head(shape, chest, legs, arms, ups),
        sum(shape.distance(leg.top, leg.middle) + shape.distance(leg.middle, leg.end) for leg in legs) / 2,
        mirrored,
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)


def _member(shape: Shape, limb: Limb, trunk: int, pointer: tuple[int, int] | None) -> Member:
    bvh = shape.bvh
    upper = bvh.joints[max(bvh.way(limb.top, limb.middle)[1:], key=lambda j: (not shape.is_point(j), j))].parent
    bases = [joint for joint in bvh.way(trunk, limb.top)[1:] if not shape.same_place(joint, limb.top)]
    return Member(limb, upper, _outermost(shape, limb.end), bases[0] if bases else None, pointer)


def _outermost(shape: Shape, joint: int) -> int:
    """Of joints that share a place, the last one carries all their rotation."""
    while (child := shape.longest_child(joint)) is not None and shape.is_point(child):
        joint = child
    return joint


def _toe(shape: Shape, leg: Limb) -> int | None:
    return shape.longest_child(_outermost(shape, leg.end))


def _knuckles(shape: Shape, arm: Limb) -> tuple[int, int] | None:
    """Where the little finger and the index finger start, if they are named."""
    fingers = {
        match[0]: index
        for index, joint in reversed(list(enumerate(shape.bvh.joints)))
        if (match := re.search("pinky|little|index", joint.name.lower())) and shape.bvh.is_under(index, arm.end)
    }
    little, first = fingers.get("pinky", fingers.get("little")), fingers.get("index")
    if little is None or first is None or shape.distance(little, first) < 0.01 * shape.distance(arm.middle, arm.end):
        return None
    return little, first


def _sort_sides(
    shape: Shape, legs: list[Limb], arms: list[Limb], pins: Mapping[str, int]
) -> tuple[list[Limb], list[Limb], bool]:
    """Each pair with its left first, and whether the file must be mirrored for that to be true."""
    pinned_legs, pinned_arms = LEG.is_in(pins), ARM.is_in(pins)
    hips, shoulders = (shape.between(right.top, left.top) for left, right in (legs, arms))
    hips = _unit(hips + 1e-3 * shape.between(legs[1].middle, legs[0].middle))
    if (hips * shoulders).sum() < 0:
        if pinned_legs and pinned_arms:
            raise not_found(shape.bvh, ["LeftUpLeg", "LeftArm"], "The joint map has them on different sides")
        legs, arms, hips = (legs[::-1], arms, -hips) if pinned_arms else (legs, arms[::-1], hips)

    facing = 0.0  # positive if the first of each pair is on the left: knees fold backwards, and toes point forwards
    for leg in legs:
        thighs, shins = _unit(shape.between(leg.top, leg.middle)), shape.between(leg.middle, leg.end)
        folds = np.cross(thighs, _unit(shins))
        if (toe := _toe(shape, leg)) is not None:
            folds += np.cross(shape.between(leg.end, toe), shins) / shape.distance(leg.middle, leg.end) ** 2
        facing += float((folds * hips).sum(-1).mean()) / 2
    if pinned_legs or pinned_arms:
        return legs, arms, facing < -_CLEAR_FACING
    if abs(facing) < _CLEAR_FACING:
        votes = [[_named_side(shape.bvh.joints[joint].name) for joint in pair[0]] for pair in (legs, arms)]
        facing = float(np.sum(votes))
    if facing == 0:
        raise not_found(shape.bvh, ["LeftUpLeg"], "Neither its toes, its knees nor its names show which side is left")
    return (legs, arms, False) if facing > 0 else (legs[::-1], arms[::-1], False)


def _named_side(name: str) -> int:
    """1 for left, −1 for right, 0 if the name does not say."""
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    left, right = (side[0] in words or side in name.lower() for side in ("left", "right"))
    return left - right


def _head(shape: Shape, chest: int, legs: list[Limb], arms: list[Limb], ups: np.ndarray) -> int:
    bvh = shape.bvh
    branches = [bvh.way(chest, limb.top)[1] for limb in legs + arms if bvh.is_under(limb.top, chest)]
    heights = {
        index: float((shape.between(chest, index) * ups).sum(-1).mean())
        for index in range(chest + 1, len(bvh.joints))
        if bvh.is_under(index, chest) and not any(bvh.is_under(index, branch) for branch in branches)
    }
    if not heights or max(heights.values()) < 0:
        return chest
    way = bvh.way(chest, max(heights, key=lambda index: (heights[index], index)))[1:]
    named = [joint for joint in way if "head" in bvh.joints[joint].name.lower()]
    forks = [joint for joint in way if len(bvh.children[joint]) > 1]  # eyes, a jaw or hair start at the head
    return (named or forks or way[-1:])[0]
