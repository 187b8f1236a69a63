"""Making room for captured people in a trained look codec and its denoiser."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.figure import GAUSSIANS, Figure
from humandiff.rigged.code_denoiser import CodeDenoiser
from humandiff.rigged.codec import CHANNEL_COUNT, OPACITY_RIPPLE, Codec
from humandiff.rigged.look import look_parts
from humandiff_training.dataset import Dataset
from humandiff_training.rigged.codec_fitting import flatten, quantise
from humandiff_training.transport import assign

MOST_PEOPLE = 64  # each adds 0.4 MB to the model
_STRENGTH = 5.0  # of a person's own number: the sampler then settles it early, as it does a garment
_JOINT_RIDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Widening:
    """A code that has gained numbers."""

    parts: list[int]  # the sizes of its denoiser's tokens
    old: Tensor  # [old size], where the old code's numbers now stand

    def widened(self, codes: Tensor) -> Tensor:  # [B, old size] -> [B, size]
        gained = sum(self.parts) - len(self.old)
        places = self.old[: codes.shape[1]].to(codes.device)  # a look may come without its palette
        return codes.new_zeros(len(codes), codes.shape[1] + gained).index_copy(1, places, codes)

    def network(self, trained: CodeDenoiser) -> CodeDenoiser:
        network = CodeDenoiser(self.parts, **asdict(trained.settings))
        state, fresh = {name: tensor.cpu() for name, tensor in trained.state_dict().items()}, network.state_dict()
        for name, gain in (("embed", 1), ("head.weight", 0), ("head.bias", 0)):
            state[name] = (gain * fresh[name]).index_copy(0, self.old, state[name])
        network.load_state_dict(state)
        return network


@dataclass(frozen=True, eq=False)
class Extension(Widening):
    """The look gains a number for each person, which adds all that a look of the old codec lacks to be them."""

    codec: Codec
    looks: Tensor  # [people, size], in the new code


def people_of(dataset: Dataset) -> list[int]:
    """The captured entries that a codec is extended by."""
    people = dataset.indices("train") if dataset.is_captured else []
    if not 1 <= len(people) <= MOST_PEOPLE:
        raise HumanDiffError(
            f"{dataset.folder} has {len(people)} captured clips to train on, and a codec gains 1 to {MOST_PEOPLE}. "
            "Build it with --captures, and --limit."
        )
    return people


def extend(codec: Codec, people: Sequence[Figure], likenesses: Tensor) -> Extension:  # likenesses: [people, size]
    size, likenesses, rows = sum(codec.sizes), likenesses.clone(), []
    bones = codec.joint_basis.flatten(1)
    to_body = torch.linalg.solve(bones @ bones.T + _JOINT_RIDGE * torch.eye(len(bones)), bones)
    for person, look in zip(people, likenesses, strict=True):
        look[: len(bones)] = to_body @ (person.rest_joints - codec.mean_joints).flatten()
        likeness, start = codec.decode(look[:size]), torch.zeros(GAUSSIANS * CHANNEL_COUNT)
        for block in codec.blocks:
            start.index_add_(0, block.columns, block.decode(look))
        # Matched to the likeness's slots, the difference is small, and so is the harm of a number that is not quite 0.
        order = torch.from_numpy(assign(person.means.numpy(), likeness.means.numpy()))
        opacities = OPACITY_RIPPLE + (1 - 2 * OPACITY_RIPPLE) * person.opacities  # as decoding undoes
        channels = person.means, person.spreads, opacities, person.albedo, person.dyes, person.weights
        means, spreads, opacities, albedo, dyes, weights = (channel[order] for channel in channels)
        target = Figure(means, spreads, opacities, albedo, dyes, weights, likeness.rest_joints)
        rows.append((flatten(target, codec.mean_joints) - start) / _STRENGTH)
    basis = torch.stack(rows)
    columns = basis.abs().amax(0).nonzero()[:, 0]

    # They join the largest part, the upper body's, whose token already attends to the clothes in a prompt.
    part, count = int(np.argmax(codec.sizes)), len(people)
    place, sizes = sum(codec.sizes[: part + 1]), [each + count * (i == part) for i, each in enumerate(codec.sizes)]
    blocks = [replace(block, first=block.first + count * (block.first >= place)) for block in codec.blocks]
    blocks.append(quantise(place, columns, torch.zeros(1), basis[:, columns]))
    old = torch.arange(sum(look_parts(codec.sizes)))
    looks = torch.cat([likenesses[:, :place], _STRENGTH * torch.eye(count), likenesses[:, place:]], dim=1)
    return Extension(look_parts(sizes), old + count * (old >= place), replace(codec, sizes=sizes, blocks=blocks), looks)
