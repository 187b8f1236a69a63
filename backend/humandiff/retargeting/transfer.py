"""Turn the figure's bones as an actor's turn, whatever axes the actor's joints have.

Limbs take their directions from joint positions, and their twist from the plane in which they bend. The trunk, head,
hands and feet take their rotation away from a neutral one: the rest pose's if that stands, or else the clip's mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.linalg import cross
from torch.nn.functional import normalize

from humandiff.retargeting.anatomy import Anatomy, Member, upright_frames
from humandiff.retargeting.bones import (
    FORWARD,
    LEFT,
    align,
    bone,
    eased,
    hang_from_hips,
    hinged,
    join_wrist,
    shrug,
    split_wrist,
)
from humandiff.retargeting.bvh import Posed
from humandiff.retargeting.limbs import SIDES
from humandiff.rigged.poses import THIGHS, UP, Poses, both_sides, rotate, smooth, swing
from humandiff.rotations import matrices_from_axes, rotvecs_to_matrices
from humandiff.skeleton import JOINT

_SPINE = [JOINT[name] for name in ("Hips", "LowerBack", "Spine", "Spine1")]
_TELLING_BEND = 0.25  # radians; a limb that bends less does not show its hinge
_WRIST_BEND_LIMIT = 1.4  # radians


@dataclass(frozen=True, eq=False)
class Actor:
    """Metres at the figure's size, with Z up."""

    anatomy: Anatomy
    motion: Posed
    reference: Posed  # a rest pose that stands, or else frames from all over the motion
    has_rest_pose: bool

    @cached_property
    def bones_lie_on_axes(self) -> bool:
        """Then the joints' other axes are square to the body too."""
        members = self.anatomy.legs + self.anatomy.arms
        bones = [self.local(each.upper, self.reference.between(*each.limb[:2])) for each in members]
        return all(direction.abs().max() > 0.995 for direction in bones)

    @cached_property
    def trunk(self) -> tuple[Tensor, Tensor]:  # [R, 3, 3] twice
        """How the pelvis and the chest are turned in the reference, going by joint positions."""
        hips, shoulders = self.anatomy.across(self.reference)
        if not self.has_rest_pose:
            ups = self.anatomy.torsos(self.reference)
            return upright_frames(ups, hips), upright_frames(ups, shoulders)
        frame = upright_frames(self.anatomy.statures(self.reference), hips)[0]
        frame = square if (frame * (square := _squared(frame))).sum() > 2.95 else frame  # within 13°
        return frame[None], frame[None]

    def local(self, joint: int, vectors: Tensor) -> Tensor:  # [R, 3] in the reference -> [3]
        """Their mean direction in the joint's own axes."""
        return normalize(rotate(self.reference.rotations[joint].mT, normalize(vectors, dim=-1)).mean(0), dim=0)

    def neutral(self, joint: int, frames: Tensor) -> Tensor:  # [R, 3, 3] in the reference -> [3, 3]
        """The frame that is fixed to the joint and stays nearest to `frames`."""
        mean = _orthonormal((self.reference.rotations[joint].mT @ frames).mean(0))
        return _squared(mean) if self.bones_lie_on_axes and not self.has_rest_pose else mean

    def follow(self, joint: int, frames: Tensor) -> Tensor:  # [R, 3, 3] -> [T, 3, 3]
        return self.motion.rotations[joint] @ self.neutral(joint, frames)


def transfer(actor: Actor, arms: Actor, rest_joints: Tensor) -> Poses:
    """`arms` is the same actor, with the reference that holds for the arms."""
    hips = actor.anatomy.hips(actor.motion)
    rotations = torch.zeros(len(hips), len(rest_joints), 3, 3)
    _copy_trunk(rotations, actor, rest_joints)
    for side, leg, arm in zip(SIDES, actor.anatomy.legs, actor.anatomy.arms, strict=True):
        _copy_leg(rotations, side, leg, actor, rest_joints)
        _copy_arm(rotations, side, arm, arms, rest_joints)
    return hang_from_hips(rotations, hips, rest_joints)


def _squared(rotation: Tensor) -> Tensor:
    """The nearest of the 24 rotations that take axes to axes."""
    from scipy.spatial.transform import Rotation  # slow to import, and a kept clip does without it

    square = torch.from_numpy(Rotation.create_group("O").as_matrix().round()).float()
    return square[(square * rotation).sum((1, 2)).argmax()]


def _orthonormal(matrices: Tensor) -> Tensor:  # [..., 3, 3]
    return upright_frames(matrices[..., 2], matrices[..., 0])


def _middles(starts: list[float]) -> np.ndarray:
    """Of the spine's bones, from where they start on the way from the hips (0) to the shoulders (1)."""
    ends = np.maximum.accumulate(np.clip([0, *starts[1:], 1], 0, 1))
    return (ends[1:] + ends[:-1]) / 2 + 1e-6 * np.arange(len(starts))


def _copy_trunk(rotations: Tensor, actor: Actor, rest_joints: Tensor) -> None:
    anatomy, (pelvis, chest) = actor.anatomy, actor.trunk
    hips, torsos = anatomy.hips(actor.reference), anatomy.torsos(actor.reference)
    heights = [
        ((actor.reference.positions[joint] - hips) * torsos).sum() / torsos.square().sum() for joint in anatomy.spine
    ]
    theirs = _middles([float(height) for height in heights])
    bones = [
        actor.follow(joint, _orthonormal(pelvis.lerp(chest, place / (len(theirs) - 1))))
        for place, joint in enumerate(anatomy.spine)
    ]
    bottom, top = rest_joints[THIGHS, 2].mean(), rest_joints[both_sides("Arm"), 2].mean()
    ours = _middles(((rest_joints[_SPINE, 2] - bottom) / (top - bottom)).tolist())
    for joint, middle in zip(_SPINE[1:-1], ours[1:-1], strict=True):
        shares = [np.interp(middle, theirs, row) for row in np.eye(len(bones))]
        rotations[:, joint] = _orthonormal(torch.stack(bones, dim=-1) @ torch.tensor(shares).float())
    # Some rigs swing the hip joints on bones of their own, so their line counts for more than the pelvis's rotation.
    rotations[:, 0] = swing(bones[0][..., 0], anatomy.across(actor.motion)[0]) @ bones[0]
    rotations[:, _SPINE[-1]] = bones[-1]
    head = actor.follow(anatomy.head, chest)
    for name, share in (("Neck", 0.3), ("Neck1", 0.65), ("Head", 1.0)):
        rotations[:, JOINT[name]] = _orthonormal(bones[-1].lerp(head, share))


def _directions(posed: Posed, member: Member) -> tuple[Tensor, Tensor]:  # [T, 3] twice
    return normalize(posed.between(*member.limb[:2]), dim=-1), normalize(posed.between(*member.limb[1:]), dim=-1)


def _hinges(actor: Actor, member: Member, usual: Tensor) -> Tensor:  # usual: [R, 3] in the reference -> [T, 3]
    """The axis of a knee or an elbow. It is read from the motion, and `usual` serves a limb that never bends."""
    (uppers, lowers), frames = _directions(actor.motion, member), actor.motion.rotations[member.upper]
    folds = cross(uppers, lowers)
    seen = (rotate(frames.mT, folds) * folds.square().sum(-1, keepdim=True)).mean(0)
    hinges = rotate(frames, seen + _TELLING_BEND**3 * actor.local(member.upper, usual))
    # Motion solved from positions bends its joints any way. A well-bent limb turns so that its hinge fits the bend.
    strays = torch.atan2((cross(hinges, folds) * uppers).sum(-1), (hinges * folds).sum(-1))
    trust = (folds.norm(dim=-1) / _TELLING_BEND - 1).clamp(0, 2) / 2
    return rotate(rotvecs_to_matrices(smooth(trust * eased(strays), 1)[:, None] * uppers), hinges)


def _neutral_foot(actor: Actor, leg: Member, shins: Tensor) -> Tensor:  # [T, 3, 3], the figure's -> [3, 3]
    """In the foot's own axes: the world's, when it stands flat and faces forward."""
    if actor.has_rest_pose:
        frame, shin = actor.trunk[0], _directions(actor.reference, leg)[1]
        splayed = (shin * frame[..., 0]).sum().abs() > 0.25  # then the foot has tipped with the leg
        return actor.neutral(leg.extremity, upright_frames(-shin, frame[..., 0]) if splayed else frame)
    feet = actor.motion.rotations[leg.extremity]
    sole = _orthonormal((feet.mT @ shins).mean(0))
    # A foot is flat when its ankle is lowest, under an upright shin.
    ankles = torch.stack([actor.motion.positions[each.limb.end][:, 2] for each in actor.anatomy.legs])
    low = actor.motion.positions[leg.limb.end][:, 2] < ankles.amin(0).quantile(0.1) + 0.015
    if (flat := low & (shins[:, 2, 2] > 0.8)).any():
        up = normalize(feet[flat, 2].median(0).values, dim=0)
        sole = swing(sole[:, 2], up) @ sole if up @ sole[:, 2] > 0.7 else sole
    return sole


def _copy_leg(rotations: Tensor, side: str, leg: Member, actor: Actor, rest_joints: Tensor) -> None:
    thigh, shin, foot = (JOINT[side + name] for name in ("UpLeg", "Leg", "Foot"))
    thighs, shins = _directions(actor.motion, leg)
    hinges = _hinges(actor, leg, actor.trunk[0][..., 0])
    rotations[:, thigh] = align(bone(rest_joints, thigh), LEFT, thighs, hinges)
    rotations[:, shin] = hinged(rotations[:, thigh], bone(rest_joints, shin), shins)

    sole = _neutral_foot(actor, leg, rotations[:, shin])
    if leg.pointer is not None:
        toe = actor.local(leg.extremity, actor.reference.between(*leg.pointer)) @ sole
        if toe @ FORWARD > 0.5:
            sole = sole @ align(UP, bone(rest_joints, foot), UP, toe)
    rotations[:, foot] = actor.motion.rotations[leg.extremity] @ sole


def _neutral_hand(actor: Actor, arm: Member, hinges: Tensor) -> Tensor:  # [R, 3] in the reference -> [3, 3]
    """In the hand's own axes: X along the fingers, and Y where the elbow's hinge is when the wrist is not twisted."""
    arms, forearms = _directions(actor.reference, arm)
    square = actor.bones_lie_on_axes and not actor.has_rest_pose
    if square:  # the hand's axes are the upper arm's, which spares hands that lean on the floor from seeming straight
        along, across = actor.local(arm.upper, arms), actor.local(arm.upper, hinges)
    else:
        along, across, _ = actor.neutral(arm.extremity, matrices_from_axes(forearms, hinges)).T
    if arm.pointer is not None and not actor.has_rest_pose:
        across = cross(along, actor.local(arm.extremity, actor.reference.between(*arm.pointer)))
    return _squared(matrices_from_axes(along, across)) if square else matrices_from_axes(along, across)


def _copy_arm(rotations: Tensor, side: str, arm: Member, actor: Actor, rest_joints: Tensor) -> None:
    collar, upper, forearm, hand = (JOINT[side + name] for name in ("Shoulder", "Arm", "ForeArm", "Hand"))
    rest_arm, rest_forearm = bone(rest_joints, upper), bone(rest_joints, forearm)
    rest_hinge = cross(rest_arm, rest_forearm)
    usual_arms, usual_forearms = _directions(actor.reference, arm)
    usual = cross(usual_arms, usual_forearms + 0.3 * rotate(actor.trunk[1], FORWARD))
    arms, forearms = _directions(actor.motion, arm)
    rotations[:, upper] = align(rest_arm, rest_hinge, arms, _hinges(actor, arm, usual))
    lower = hinged(rotations[:, upper], rest_forearm, forearms)

    neutral = _neutral_hand(actor, arm, usual)
    hands = actor.motion.rotations[arm.extremity] @ neutral @ matrices_from_axes(rest_forearm, rest_hinge).T
    bends, twists = split_wrist(lower.mT @ hands, rest_forearm)
    bends *= (_WRIST_BEND_LIMIT / bends.norm(dim=-1, keepdim=True)).clamp_max(1)
    rotations[:, forearm], rotations[:, hand] = join_wrist(lower, bends, twists)

    chest, outwards = rotations[:, _SPINE[-1]], 1.0 if side == "Left" else -1.0
    rotations[:, collar] = chest @ shrug(rotate(chest.mT, arms), outwards)
    if arm.base is not None:
        to_chest = actor.follow(actor.anatomy.spine[-1], actor.trunk[1]).mT
        collars = rotate(to_chest, normalize(actor.motion.between(arm.base, arm.limb.top), dim=-1))
        if (collars - collars[0]).norm(dim=-1).max() > 0.02:  # else they were not captured
            level, raised = (
                normalize(rotate(actor.trunk[1].mT, vectors).mean(0), dim=0)
                for vectors in (actor.reference.between(arm.base, arm.limb.top), usual_arms)
            )
            rotations[:, collar] = chest @ swing(level, collars) @ shrug(raised, outwards) @ shrug(rest_arm, outwards).T
