"""Where the face meets the hair and the neck. Parts are generated apart, and sharp children show how they overlap."""

from dataclasses import replace

import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.detail.layout import Layout
from humandiff.detail.parents import Parents
from humandiff.gaussians import Gaussians

# Metres. Hair that grazes the skin is raised to its clearance; what is buried deeper stays hidden.
_CLEARANCE, _BURIED, _REACH = 0.003, 0.005, 0.012
_RIM, _RIM_OPACITY = 0.012, 0.1  # the face's lowest metres, which lie on the neck, fade to this
_THROAT = 0.02  # metres in front of its lowest point; the chin, further on, can be nearly as low


def mend_seams(children: Gaussians, owners: Tensor, parents: Parents, layout: Layout) -> Gaussians:
    is_face = torch.isin(parents.slots, layout.slots["face"])
    if not is_face.any():
        return children
    lifts = _hair_lifts(parents, is_face, torch.isin(parents.slots, layout.slots["hair"]))
    skin = parents.means[is_face]
    _, behind, above = (children.means - skin[skin[:, 2].argmin()]).T
    fading = torch.where(is_face[owners] & (behind > -_THROAT), (above / _RIM).clamp(_RIM_OPACITY, 1), 1)
    return replace(children, means=children.means + lifts[owners], opacities=children.opacities * fading)


def _hair_lifts(parents: Parents, is_face: Tensor, is_hair: Tensor) -> Tensor:  # [P, 3], metres
    skin, hair = parents.means[is_face], parents.means[is_hair]
    nearest = torch.from_numpy(KDTree(skin.numpy()).query(hair.numpy())[1])
    normals, offsets = normalize(parents.spans[is_face, 2][nearest], dim=1), hair - skin[nearest]
    heights = (offsets * normals).sum(1)
    grazes = (heights > -_BURIED) & (offsets.norm(dim=1) < _REACH)
    lifts = torch.zeros_like(parents.means)
    lifts[is_hair] = normals * ((_CLEARANCE - heights).clamp_min(0) * grazes)[:, None]
    return lifts
