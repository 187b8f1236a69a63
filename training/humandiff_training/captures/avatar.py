"""What a fit optimises: canonical Gaussians, their skinning, each frame's pose, and a residual for cloth."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from humandiff.gaussians import Gaussians
from humandiff.rotations import make_continuous
from humandiff.skinning import INFLUENCES, Motion, Rig, Skinning
from humandiff_training.captures.pose import MOVES, Performer

_NODES, _COARSE_NODES, _NEIGHBOURS = 960, 120, 6
_BROAD = 0.15  # metres over which a node's coarse offset spreads


class Avatar(nn.Module):
    """Has N slots from the start. An empty one is transparent, and densifying fills it.

    Cloth offsets and corrections of the skin weights live on a few nodes, so that both are smooth.
    """

    alive: Tensor  # [N], bool
    first_weights: Tensor  # [N, 4], logarithms
    skin_joints: Tensor  # [N, 4]
    nodes: Tensor  # [M, 3]
    blur: Tensor  # [M, coarse nodes], which are the first and the farthest apart
    edges: Tensor  # [M, 6], each node's nearest
    near_nodes: Tensor  # [N, 6]
    node_shares: Tensor  # [N, 6]

    def __init__(self, seeds: Gaussians, weights: Tensor, performer: Performer, count: int) -> None:
        super().__init__()
        slots = torch.arange(count) % len(seeds)
        self.means, self.quats = nn.Parameter(seeds.means[slots]), nn.Parameter(seeds.quats[slots])
        self.log_scales = nn.Parameter(seeds.scales[slots].log())
        self.opacity_logits = nn.Parameter(seeds.opacities[slots].logit(1e-4))
        self.colors = nn.Parameter(seeds.colors[slots])
        self.rest_joints = nn.Parameter(performer.rest_joints.clone())
        nodes = _farthest_points(seeds.means, min(_NODES, len(seeds) // 4))
        self.weight_changes = nn.Parameter(torch.zeros(len(nodes), weights.shape[1]))
        # A tensor for each frame, so that Adam moves only the frame that it has just seen.
        motion = performer.poses.to_motion()
        self.rotations = nn.ParameterList(each.clone() for each in motion.rotations)
        self.roots = nn.ParameterList(each.clone() for each in motion.root_positions)
        self.cloth = nn.ParameterList(torch.zeros(2, len(nodes), 3) for _ in range(len(motion)))  # coarse and fine

        strongest, joints = weights[slots].topk(INFLUENCES)
        distances = torch.cdist(nodes, nodes)
        buffers = {"alive": torch.arange(count) < len(seeds), "nodes": nodes, "skin_joints": joints}
        buffers |= {
            "first_weights": strongest.clamp_min(1e-4).log(),
            "edges": distances.argsort(1)[:, 1:7].contiguous(),
        }
        buffers |= {"blur": (-((distances[:, :_COARSE_NODES] / _BROAD) ** 2)).clamp_min(-30).softmax(1)}
        buffers |= {"near_nodes": torch.empty(0), "node_shares": torch.empty(0)}
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        self.bind()

    def of_gaussians(self) -> list[nn.Parameter]:
        return [self.means, self.quats, self.log_scales, self.opacity_logits, self.colors]

    def bind(self) -> None:
        """Tie each Gaussian to its nearest nodes, by shares that reach 0 before a node drops out of them."""
        found = KDTree(self.nodes.numpy(force=True)).query(self.means.numpy(force=True), _NEIGHBOURS + 1)
        distances, indices = (torch.from_numpy(np.ascontiguousarray(each)).to(self.nodes.device) for each in found)
        shares = (1.001 - distances[:, :-1] / distances[:, -1:]).square().float()
        self.near_nodes, self.node_shares = indices[:, :-1].contiguous(), normalize(shares, p=1, dim=1)

    def canonical(self) -> Gaussians:
        opacities = self.opacity_logits.sigmoid() * self.alive
        return Gaussians(self.means, self.quats, self.log_scales.exp(), opacities, self.colors)

    def rig(self) -> Rig:
        places = self.near_nodes[:, :, None] * self.weight_changes.shape[1] + self.skin_joints[:, None]
        changes = self.weight_changes.flatten().gather(0, places.flatten()).view_as(places)
        logits = self.first_weights + (self.node_shares[..., None] * changes).sum(1)
        return Rig(self.rest_joints, self.skin_joints, logits.T.contiguous().softmax(0).T.contiguous())

    def node_offsets(self, frame: int) -> Tensor:  # [M, 3], metres
        coarse, fine = self.cloth[frame]
        return self.blur @ coarse[:_COARSE_NODES] + fine

    def skinning(self, frames: list[int], rig: Rig) -> Skinning:
        rotations = torch.stack([self.rotations[frame] for frame in frames])
        moves = MOVES.to(rotations)
        rotations = normalize(moves * rotations + pad(1 - moves, (0, 3)), dim=-1)
        motion = Motion(make_continuous(rotations), torch.stack([self.roots[frame] for frame in frames]))
        return Skinning(rig, motion, torch.stack([self._interpolated(self.node_offsets(frame)) for frame in frames]))

    def _interpolated(self, values: Tensor) -> Tensor:  # [M, 3] -> [N, 3]
        near = values.T.gather(1, self.near_nodes.T.reshape(1, -1).expand(3, -1)).view(3, _NEIGHBOURS, -1)
        return (near * self.node_shares.T).sum(1).T


def _farthest_points(points: Tensor, count: int) -> Tensor:
    chosen, distances, columns = [0], torch.full((len(points),), torch.inf), points.T.contiguous()
    while len(chosen) < count:
        distances = distances.minimum((columns - columns[:, chosen[-1:]]).square().sum(0))
        chosen.append(int(distances.argmax()))
    return points[chosen]
