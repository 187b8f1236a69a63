"""What a BVH file does not state: which way is up, and which of its poses is a neutral one."""

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from humandiff.retargeting.anatomy import Anatomy
from humandiff.retargeting.bvh import Bvh, Posed

_AXES = torch.cat([torch.eye(3), -torch.eye(3)])  # in the order of the joint map's UP_AXES
_CUSTOM = torch.tensor([0.0, 1.1, 0.3, 0.0, 0.0, 0.0])  # how likely each is to be up, for want of other signs


def starts_with_a_rest_pose(bvh: Bvh, anatomy: Anatomy) -> bool:
    """Whether frame 0 is a T-pose or the like that was put in front of the motion, which jumps away from it."""
    if len(bvh.values) < 5:
        return False
    posed = bvh.posed(bvh.values[:8], anatomy.joints)
    jolts = torch.stack(list(posed.positions.values())).diff(n=2, dim=1).norm(dim=-1).amax(0) / anatomy.leg_length
    if jolts[0] < 0.1 + 3 * jolts[1:].median():
        return False
    return stands(bvh.posed(bvh.values[:1], anatomy.joints), anatomy) or not (bvh.values[0] - bvh.zero_pose()).any()


def stands(pose: Posed, anatomy: Anatomy) -> bool:
    """Whether a single pose has straight legs under a square torso, whatever its arms do."""
    torso, (hips, shoulders) = anatomy.torsos(pose), anatomy.across(pose)
    bones = [pose.between(*bone) for leg in anatomy.legs for bone in (leg.limb[:2], leg.limb[1:])]
    return bool(
        all(cosine_similarity(bone, -torso) > 0.85 for bone in bones)
        and cosine_similarity(anatomy.statures(pose), torso) > 0.98
        and cosine_similarity(hips, shoulders) > 0.98
    )


def rests_its_arms(pose: Posed, anatomy: Anatomy) -> bool:
    """Whether a pose that stands has its arms out or down. Some rigs leave them along the spine's axis."""
    bones = [pose.between(*bone) for arm in anatomy.arms for bone in (arm.limb[:2], arm.limb[1:])]
    return all(cosine_similarity(bone, anatomy.torsos(pose)) < 0.5 for bone in bones)


def find_up(samples: Posed, rest: Posed | None, anatomy: Anatomy) -> int:
    """No one sign will do: people lie and swim, floors are not always at zero, and rest poses can lie on their back."""
    points = torch.stack([samples.positions[joint] for joint in anatomy.joints]) / anatomy.leg_length
    lowest = (points @ _AXES.T).amin(0)  # [S, 6]
    floor = lowest.quantile(0.25, dim=0)
    upright = normalize(anatomy.statures(samples), dim=-1) @ _AXES.T
    flat = torch.zeros_like(upright, dtype=torch.bool)
    for leg in anatomy.legs:
        slopes = normalize(samples.between(*(leg.pointer or (leg.limb.end, leg.limb.end))), dim=-1) @ _AXES.T
        flat |= (slopes > -0.7) & (slopes < 0.1)
    custom = _CUSTOM if rest is None else (normalize(anatomy.statures(rest), dim=-1) @ _AXES.T)[0].clamp_min(0)
    hips = (anatomy.hips(samples) @ _AXES.T).mean(0) / anatomy.leg_length
    on_floor = (floor > -0.06) & (floor < 0.15) & (hips > 0.06)
    scores = custom + 0.7 * upright.mean(0) + (flat & (upright > 0.7)).float().mean(0) + on_floor
    return int((scores - 0.5 * (lowest - floor).abs().mean(0).clamp_max(1)).argmax())


def axes_with_up(up: int, mirrored: bool) -> Tensor:  # [3, 3]
    """From the file's axes to ones with Z up."""
    side = _AXES[(up + 1) % 3]
    return torch.stack([side * (-1 if mirrored else 1), torch.linalg.cross(_AXES[up], side), _AXES[up]])
